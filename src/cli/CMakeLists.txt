# help.c asks each of these for its version.
pkg_check_modules(VERSIONED REQUIRED IMPORTED_TARGET libpng libjpeg libtiff-4 libwebp libutf8proc yaml-0.1 libzip zlib)
find_package(GIF REQUIRED)

file(GLOB commands CONFIGURE_DEPENDS command_*.c)
add_library(fsl_cli STATIC
  ${commands}
  arguments.c
  command.c
  commands.c
  frame.c
  help.c
  processes.c
  signals.c
  sweep_measure.c
  terminal.c
)
target_compile_definitions(fsl_cli PUBLIC FSL_VERSION="${PROJECT_VERSION}" FSL_DESCRIPTION="${PROJECT_DESCRIPTION}")
target_link_libraries(fsl_cli PUBLIC fsl_classifier fsl_trainer fsl_selftest PRIVATE PkgConfig::VERSIONED GIF::GIF)

add_executable(fsltrain main.c)
target_link_libraries(fsltrain PRIVATE fsl_cli)
set_target_properties(fsltrain PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(fsl_manual manual.c)
target_link_libraries(fsl_manual PRIVATE fsl_cli)
