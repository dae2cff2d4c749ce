# Finds cuDNN and the cuBLAS that goes with it: under CUDNN_ROOT, in the toolkit, in a conda environment, among
# the system's packages, or in NVIDIA's Python wheels, which have only versioned library names.
#
# Defines the targets CuDNN::cudnn and CuDNN::cublas, CuDNN_VERSION and CuDNN_RUNPATH.
include(FindPackageHandleStandardArgs)

execute_process(
  COMMAND python3 -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
  OUTPUT_VARIABLE wheel_folders ERROR_QUIET)
set(wheel_roots)
foreach(folder IN LISTS wheel_folders)
  list(APPEND wheel_roots ${folder}/cudnn ${folder}/cu${CUDAToolkit_VERSION_MAJOR} ${folder}/cublas)
endforeach()

get_filename_component(toolkit_root "${CUDAToolkit_BIN_DIR}" DIRECTORY)
set(library_folders lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE})

find_path(CuDNN_INCLUDE_DIR cudnn_version.h
          HINTS ${CUDNN_ROOT} ENV CUDNN_ROOT ${CUDAToolkit_INCLUDE_DIRS} ENV CONDA_PREFIX
          PATHS ${wheel_roots} PATH_SUFFIXES include)
if(CuDNN_INCLUDE_DIR)
  file(STRINGS ${CuDNN_INCLUDE_DIR}/cudnn_version.h defines REGEX "^#define CUDNN_(MAJOR|MINOR|PATCHLEVEL) ")
  string(REGEX MATCHALL "[0-9]+" numbers "${defines}")
  list(JOIN numbers "." CuDNN_VERSION)
  list(GET numbers 0 major)
  # The library must come from the same place as the header.
  string(REGEX REPLACE "/include(/[^/]*)?$" "" root ${CuDNN_INCLUDE_DIR})
  find_library(CuDNN_LIBRARY NAMES cudnn libcudnn.so.${major} NAMES_PER_DIR
               PATHS ${root} PATH_SUFFIXES ${library_folders} NO_DEFAULT_PATH)
endif()

find_path(CuDNN_CUBLAS_INCLUDE_DIR cublas_v2.h
          HINTS ${CUDAToolkit_INCLUDE_DIRS} PATHS ${wheel_roots} PATH_SUFFIXES include)
find_library(CuDNN_CUBLAS_LIBRARY NAMES cublas libcublas.so.${CUDAToolkit_VERSION_MAJOR} NAMES_PER_DIR
             HINTS ${CUDAToolkit_LIBRARY_DIR} ${toolkit_root} PATHS ${wheel_roots}
             PATH_SUFFIXES ${library_folders})

find_package_handle_standard_args(CuDNN VERSION_VAR CuDNN_VERSION REQUIRED_VARS
                                  CuDNN_LIBRARY CuDNN_INCLUDE_DIR CuDNN_CUBLAS_LIBRARY CuDNN_CUBLAS_INCLUDE_DIR)
if(NOT CuDNN_FOUND)
  # Or a cuDNN that is too old would be kept after CUDNN_ROOT has been set.
  unset(CuDNN_INCLUDE_DIR CACHE)
  unset(CuDNN_LIBRARY CACHE)
  return()
endif()

add_library(CuDNN::cudnn SHARED IMPORTED GLOBAL)
set_target_properties(CuDNN::cudnn PROPERTIES IMPORTED_LOCATION ${CuDNN_LIBRARY}
                      INTERFACE_INCLUDE_DIRECTORIES "${CuDNN_INCLUDE_DIR};${CUDAToolkit_INCLUDE_DIRS}")
add_library(CuDNN::cublas SHARED IMPORTED GLOBAL)
set_target_properties(CuDNN::cublas PROPERTIES IMPORTED_LOCATION ${CuDNN_CUBLAS_LIBRARY}
                      INTERFACE_INCLUDE_DIRECTORIES ${CuDNN_CUBLAS_INCLUDE_DIR})

set(CuDNN_RUNPATH)
foreach(library ${CuDNN_LIBRARY} ${CuDNN_CUBLAS_LIBRARY})
  get_filename_component(folder ${library} DIRECTORY)
  list(APPEND CuDNN_RUNPATH ${folder})
endforeach()
list(REMOVE_DUPLICATES CuDNN_RUNPATH)
