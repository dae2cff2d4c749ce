pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

include(fingerprint.cmake)

add_library(fsl_base STATIC accents.c alloc.c buffer.c document.c error.c files.c files_output.c json_parse.c log.c module.c
                            monitor.c option.c precision.c random.c system.c text.c threads.c units.c)
target_link_libraries(fsl_base PUBLIC m Threads::Threads PkgConfig::JANSSON
                      PRIVATE PkgConfig::UTF8PROC PkgConfig::YAML ${CMAKE_DL_LIBS})
