fsl_add_fingerprint(cuda backend/cuda/module.h)
target_link_libraries(fsl_backend PRIVATE fsl_cuda_fingerprint)

set(FSL_CUDA AUTO CACHE STRING "Build the CUDA module: ON, OFF, or AUTO to build it if it can be built")
set_property(CACHE FSL_CUDA PROPERTY STRINGS AUTO ON OFF)
if(NOT FSL_CUDA)
  message(STATUS "CUDA module: not built, because FSL_CUDA is OFF")
  return()
endif()

macro(fsl_without_cuda reason)
  if(NOT FSL_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "The CUDA module cannot be built: ${reason}")
  endif()
  message(STATUS "CUDA module: not built, because ${reason}")
  return()
endmacro()

find_package(CUDAToolkit 12.0 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  fsl_without_cuda("no CUDA toolkit of version 12 or later was found (set CUDAToolkit_ROOT)")
endif()

list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_SOURCE_DIR})
find_package(CuDNN 9.8 QUIET)
if(NOT CuDNN_FOUND)
  fsl_without_cuda("cuDNN 9.8 or later, with cuBLAS, was not found (set CUDNN_ROOT)")
endif()

# A toolkit may refuse this machine's C++ compiler, which must not stop the rest of the build.
if(NOT FSL_NVCC_WORKS)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/empty.cu "")
  if(CMAKE_CUDA_HOST_COMPILER)
    set(host_compiler -ccbin ${CMAKE_CUDA_HOST_COMPILER})
  endif()
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} ${host_compiler} -c empty.cu
                  WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                  RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(failed)
    fsl_without_cuda("nvcc does not work here (set CMAKE_CUDA_HOST_COMPILER):\n\${output}")
  endif()
  set(FSL_NVCC_WORKS TRUE CACHE INTERNAL "")
endif()

# Machine code also runs on the later cards of its generation; the PTX covers every other card.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  if(CUDAToolkit_VERSION VERSION_LESS 12.8)
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  else()
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90 100-real 120)
  endif()
endif()
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
enable_language(CUDA)
message(STATUS "CUDA module: CUDA ${CUDAToolkit_VERSION}, cuDNN ${CuDNN_VERSION} (${CuDNN_LIBRARY}), "
               "cuBLAS (${CuDNN_CUBLAS_LIBRARY}), for ${CMAKE_CUDA_ARCHITECTURES}")

pkg_check_modules(CARD_JSON REQUIRED IMPORTED_TARGET GLOBAL jansson)

add_library(fsl_cuda MODULE
  algorithms.c card.c card_names.c conv_plan.c convolution.c descriptors.c device.c engines.c known_cards.c
  matmul.c memory.c module.c nvml.c recording.c timing.c
  attention.cu branches.cu elementwise.cu features.cu heads.cu optimizer.cu pooling.cu statistics.cu tokens.cu weights.cu)

# NCCL is opened only when processes join, so building needs no more than its header.
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${NCCL_ROOT} $ENV{NCCL_ROOT} ${CUDAToolkit_INCLUDE_DIRS}
          ${CuDNN_INCLUDE_DIR} ${CuDNN_INCLUDE_DIR}/../../nccl PATH_SUFFIXES include)
if(NCCL_INCLUDE_DIR)
  target_sources(fsl_cuda PRIVATE nccl_exchange.c nccl_library.c)
  target_include_directories(fsl_cuda SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  find_file(NCCL_LIBRARY libnccl.so.2 HINTS ${NCCL_INCLUDE_DIR}/.. PATH_SUFFIXES lib lib64 NO_DEFAULT_PATH)
  if(NCCL_LIBRARY)
    set_source_files_properties(nccl_library.c PROPERTIES COMPILE_DEFINITIONS FSL_NCCL_PATH="${NCCL_LIBRARY}")
  endif()
else()
  message(STATUS "CUDA module: without NCCL, so for one GPU only, because nccl.h was not found (set NCCL_ROOT)")
  target_sources(fsl_cuda PRIVATE nccl_absent.c)
endif()

target_link_libraries(fsl_cuda PRIVATE
  fsl_ranks fsl_cuda_fingerprint CuDNN::cudnn CuDNN::cublas PkgConfig::CARD_JSON ${CMAKE_DL_LIBS})
target_compile_definitions(fsl_cuda PRIVATE CUDNN_WARN_DEPRECATED)
target_compile_options(fsl_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
if(FSL_WERROR)
  # A kernel that outgrows the registers that its launch bounds allow would silently spill them to memory.
  target_compile_options(fsl_cuda PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings;-Xcompiler=-Werror;-Xptxas=--warn-on-local-memory-usage>")
endif()
target_link_options(fsl_cuda PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# CMake leaves the toolkit's folder out of the run path unless it is told.
set_target_properties(fsl_cuda PROPERTIES
  OUTPUT_NAME fsltrain-cuda LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "${CuDNN_RUNPATH}")

include(GNUInstallDirs)
install(TARGETS fsl_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/fsltrain COMPONENT cuda)
