pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libpng>=1.6.31 libjpeg libtiff-4>=4.1 libwebp libwebpdemux)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
find_package(GIF 5.1 REQUIRED)

add_library(fsl_data STATIC
  cache.c dataset.c dataset_open.c deal.c doubts.c given.c glyphs.c groups.c loader.c overlap.c preview.c render.c sampler.c
  fingerprint.c split.c split_root.c threads.c
  image/augment.c image/bmp.c image/decode.c image/decoding.c image/exif.c image/formats.c image/framing.c
  image/gif.c image/jpeg.c image/lab.c image/png.c image/resample.c image/samples.c image/scratch.c image/tiff.c
  image/tiff_converted.c image/tiff_samples.c image/webp.c
  index/builder.c index/csv_fields.c index/csv_header.c index/csv_list.c index/depth.c index/exclude.c index/folders.c
  index/json_list.c index/line_list.c index/listed.c index/lists.c index/lookup.c index/metadata.c index/nesting.c
  index/packs.c index/path_ends.c index/probe.c index/survey.c)
target_link_libraries(fsl_data PUBLIC fsl_base PRIVATE PkgConfig::CODECS GIF::GIF PkgConfig::UTF8PROC PkgConfig::ZLIB Threads::Threads)

# Only libheif's header is needed here, since the library is opened at run time.
option(FSL_HEIF "Read HEIC and AVIF, if libheif is found" ON)
if(FSL_HEIF)
  pkg_check_modules(HEIF libheif>=1.6)
endif()
if(FSL_HEIF AND HEIF_FOUND)
  target_sources(fsl_data PRIVATE image/heif.c)
  target_include_directories(fsl_data SYSTEM PRIVATE ${HEIF_INCLUDE_DIRS})
  target_link_libraries(fsl_data PRIVATE ${CMAKE_DL_LIBS})
else()
  message(STATUS "Without libheif, HEIC and AVIF images will be refused")
  target_sources(fsl_data PRIVATE image/heif_absent.c)
endif()

# Pixel loops are vectorised only at -O3. A fused multiply-add would round otherwise than Pillow does.
set(pixel_options $<$<CONFIG:Release>:-O3> -fno-math-errno -fno-trapping-math -ffp-contract=off)
target_compile_options(fsl_data PRIVATE ${pixel_options})

function(fsl_add_pixel_loops isa)
  add_library(fsl_pixel_loops_${isa} OBJECT image/loops.c)
  target_compile_definitions(fsl_pixel_loops_${isa} PRIVATE FSL_LOOPS=fsl_pixel_loops_${isa})
  target_compile_options(fsl_pixel_loops_${isa} PRIVATE ${pixel_options} ${ARGN})
  target_sources(fsl_data PRIVATE $<TARGET_OBJECTS:fsl_pixel_loops_${isa}>)
endfunction()

fsl_add_pixel_loops(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  fsl_add_pixel_loops(avx2 -mavx2)
endif()
