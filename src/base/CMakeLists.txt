pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)

add_library(fsl_base STATIC alloc.c buffer.c document.c error.c files.c log.c random.c system.c text.c units.c)
target_link_libraries(fsl_base PUBLIC m PRIVATE PkgConfig::YAML)
