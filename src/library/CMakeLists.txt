add_library(fsl_library OBJECT classifier.c jobs.c trainer.c visit.c)
target_compile_definitions(fsl_library PRIVATE FSL_VERSION="${PROJECT_VERSION}")
target_link_libraries(fsl_library PUBLIC fsl_classifier fsl_trainer)

include(GNUInstallDirs)
add_library(fsl_shared SHARED)
target_link_libraries(fsl_shared PRIVATE fsl_library)
target_include_directories(fsl_shared INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                                $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(fsl_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# The libraries that a wheel bundles find each other by our search path, which the loader hands down and ld does not.
target_link_options(fsl_shared INTERFACE $<INSTALL_INTERFACE:LINKER:--allow-shlib-undefined>)
# SOVERSION changes only if a program built against an earlier header would break.
set_target_properties(fsl_shared PROPERTIES
  OUTPUT_NAME fsltrain EXPORT_NAME fsltrain SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map INSTALL_RPATH_USE_LINK_PATH ON)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fsltrain)
file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(fsltrain.pc.in fsltrain.pc @ONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(fsltrain-config-version.cmake COMPATIBILITY SameMajorVersion)

install(TARGETS fsl_shared EXPORT fsltrain COMPONENT program)
install(FILES fsltrain.h TYPE INCLUDE COMPONENT program)
install(EXPORT fsltrain NAMESPACE fsltrain:: FILE fsltrain-config.cmake DESTINATION ${cmake_folder} COMPONENT program)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/fsltrain-config-version.cmake DESTINATION ${cmake_folder} COMPONENT program)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/fsltrain.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT program)
