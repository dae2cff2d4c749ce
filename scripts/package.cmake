# What `cmake --install` installs, and the packages that `cpack` makes of it. The modules install themselves
# as the components `cuda` and `mpi`.
include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
set(shared ${CMAKE_INSTALL_DATADIR}/fsltrain)

# A library from outside the system's folders, such as conda's, must still be found once installed.
set_target_properties(fsltrain PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS fsltrain)
install(DIRECTORY configs models DESTINATION ${shared} FILES_MATCHING PATTERN *.yaml)
install(PROGRAMS models/fetch.sh DESTINATION ${shared}/models)
install(PROGRAMS data/fetch.sh DESTINATION ${shared}/data)
file(GLOB set_lists data/*.files)
install(FILES ${set_lists} DESTINATION ${shared}/data)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT fsltrain.1 fsltrain.bash COMMAND fsl_manual fsltrain.1 fsltrain.bash DEPENDS fsl_manual)
  add_custom_target(manual ALL DEPENDS fsltrain.1 fsltrain.bash)
  install(FILES ${PROJECT_BINARY_DIR}/fsltrain.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${PROJECT_BINARY_DIR}/fsltrain.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
          RENAME fsltrain)
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The fsltrain developers")
set(CPACK_PACKAGE_DESCRIPTION "Trains ResNets with a prototypical or a linear head on the CPU or a GPU,
scores them on few-shot episodes, and labels new images.")
set(CPACK_PACKAGE_FILE_NAME fsltrain-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)

# The CUDA module is a .deb of its own, because NVIDIA's libraries are large and often come from conda or
# pip, where dpkg cannot see them. With no module, CPack ignores what is said of a component, so the
# program's settings are the general ones.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME fsltrain)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "fsltrain-cuda, fsltrain-mpi, curl, unzip")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libheif1) # opened only when a HEIC or AVIF file is met
set(CPACK_DEBIAN_CUDA_PACKAGE_NAME fsltrain-cuda)
set(CPACK_DEBIAN_CUDA_PACKAGE_SHLIBDEPS OFF)
set(CPACK_DEBIAN_CUDA_PACKAGE_SUGGESTS "")
set(CPACK_DEBIAN_CUDA_PACKAGE_RECOMMENDS "")
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "fsltrain (= ${PROJECT_VERSION}), libstdc++6")
set(CPACK_DEBIAN_CUDA_DESCRIPTION "The GPU back end. It needs NVIDIA's driver, cuDNN 9 and cuBLAS.")
set(CPACK_DEBIAN_MPI_PACKAGE_NAME fsltrain-mpi)
set(CPACK_DEBIAN_MPI_PACKAGE_SUGGESTS "")
set(CPACK_DEBIAN_MPI_PACKAGE_RECOMMENDS "openmpi-bin | mpich")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "fsltrain (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_MPI_DESCRIPTION "Lets several processes share one job.")
include(CPack)
