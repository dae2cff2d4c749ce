# The fibers are written for x86-64, and the search for host pointers needs GCC's __builtin_clear_padding.
enable_language(CXX)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU"
   OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  message(STATUS "The GPU stand-in is not built, because it needs x86-64 and g++ 11 or later")
  return()
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-unknown-pragmas;$<$<BOOL:${FSL_WERROR}>:-Werror>>")
# Without this, each fused multiply-add is a call into libm.
include(CheckCSourceRuns)
check_c_source_runs("int main(void) { return !(__builtin_cpu_supports(\"avx2\") && __builtin_cpu_supports(\"fma\")); }"
                    FSL_HOST_HAS_FMA)
if(FSL_HOST_HAS_FMA)
  add_compile_options(-mavx2 -mfma)
endif()
# The kernels must find our cuda_runtime.h before the toolkit's.
include_directories(BEFORE include)

get_target_property(backend_folder fsl_cuda SOURCE_DIR)
get_target_property(backend_sources fsl_cuda SOURCES)
list(TRANSFORM backend_sources PREPEND ${backend_folder}/)
set(kernel_sources ${backend_sources})
list(FILTER kernel_sources INCLUDE REGEX "\\.cu$")
set_source_files_properties(${kernel_sources} PROPERTIES LANGUAGE CXX)

# The back end's own sources, with the stand-in in place of the CUDA runtime and cuBLAS.
add_library(fsl_standin STATIC ${backend_sources}
            blas.c convolve.c device.c dnn.c fibers.c graphs.c libraries.c memory.c nvml.c plan_text.c product.c
            streams.c traffic.c)
if(NCCL_INCLUDE_DIR)
  target_sources(fsl_standin PRIVATE nccl.c)
  target_compile_definitions(fsl_standin PRIVATE STANDIN_HAS_NCCL)
  target_include_directories(fsl_standin SYSTEM PUBLIC ${NCCL_INCLUDE_DIR})
endif()
target_include_directories(fsl_standin SYSTEM PUBLIC ${CuDNN_CUBLAS_INCLUDE_DIR})
target_link_libraries(fsl_standin PUBLIC
  fsl_ranks fsl_cuda_fingerprint CuDNN::cudnn PkgConfig::CARD_JSON ${CMAKE_DL_LIBS} stdc++)
# Convolutions' operands are checked beforehand, and sanitising their loops would only slow every test.
set_source_files_properties(convolve.c product.c PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-sanitize=all")
# A shadow stack would not follow the fibers.
set_source_files_properties(fibers.c PROPERTIES COMPILE_OPTIONS -fcf-protection=none)
set(wrapped cudnnCreate cudnnDestroy cudnnSetStream cudnnBackendCreateDescriptor cudnnBackendDestroyDescriptor
            cudnnBackendSetAttribute cudnnBackendGetAttribute cudnnBackendFinalize cudnnBackendExecute
            dlopen dlsym)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(fsl_standin INTERFACE ${wrapped})

# A module for FSLTRAIN_CUDA_MODULE. `source` takes the place of the library's file with the same symbols.
function(add_standin_module name source)
  add_library(standin_${name} MODULE ${source})
  target_link_libraries(standin_${name} PRIVATE fsl_standin)
  target_link_options(standin_${name} PRIVATE LINKER:--undefined=fsl_cuda_module_table LINKER:--no-undefined
                      LINKER:--version-script=${backend_folder}/exports.map)
  set_target_properties(standin_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name})
endfunction()

add_standin_module(standin ${backend_folder}/module.c)

# Builds the back end with one piece of its source replaced; test_planted_faults.sh expects each to be caught.
function(plant_fault name file right wrong)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${backend_folder}/${file})
  file(READ ${backend_folder}/${file} text)
  string(REPLACE "${right}" "${wrong}" faulty "${text}")
  if(faulty STREQUAL text)
    message(WARNING "The fault ${name} is not planted, so its test will fail: ${file} lacks '${right}'")
  endif()
  string(REGEX REPLACE "\\.cu$" ".cpp" copy ${CMAKE_CURRENT_BINARY_DIR}/${name}_${file})
  file(WRITE ${copy}.new "${faulty}")
  configure_file(${copy}.new ${copy} COPYONLY)
  # It is wrong on purpose, and sanitisers would only double the time that it takes to compile.
  set_source_files_properties(${copy} PROPERTIES COMPILE_OPTIONS "-w;-fno-sanitize=all")
  add_standin_module(${name} ${copy})
  set_target_properties(standin_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

plant_fault(swapped_strides engines.c "1, width * channels, channels}" "1, channels, height * channels}")
plant_fault(beta_zero engines.c "beta = accumulates ? 1 : 0" "beta = 0")
plant_fault(short_workspace engines.c "fsl_round_up((size_t)bytes," "fsl_round_up((size_t)bytes / 2,")
plant_fault(leading_dimension matmul.c "a_transposed ? args->rows : args->inner" "a_transposed ? args->inner : args->rows")
plant_fault(missing_barrier statistics.cu "__syncthreads(); /* every part is written */" "")
plant_fault(missing_second_barrier statistics.cu "__syncthreads(); /* and read," "/*")
plant_fault(missing_wait memory.c "cudaStreamWaitEvent, gpu->compute" "cudaStreamWaitEvent, gpu->copies")
plant_fault(early_copy memory.c "cudaStreamWaitEvent, gpu->copies" "cudaStreamWaitEvent, gpu->compute")
plant_fault(host_pointer elementwise.cu "EACH_VECTOR_TYPE(unpack), *args"
            "EACH_VECTOR_TYPE(unpack), fsl_unpack_args{args->extent, args->out, (const uint8_t *)args}")
plant_fault(wrong_type engines.c "[FSL_BFLOAT16] = CUDNN_DATA_BFLOAT16" "[FSL_BFLOAT16] = CUDNN_DATA_HALF")
plant_fault(sum_in_16_bits weights.cu "store(forms.plain, to, total);"
            "store_rounded(forms.precision, forms.converted, at, total);
             store(forms.plain, to, load_as_floats<W>(forms.precision, forms.converted, at));")
# The input's address is an argument, so a recording made for one slot must not serve the other.
plant_fault(frozen_argument recording.c "cudaGraphLaunch, gpu->recordings[slot]"
            "cudaGraphLaunch, gpu->recordings[gpu->recordings[0] ? 0 : 1]")

# For tests/ranks/test_nccl.sh. Each of the first three is wrong in rank 1 alone.
if(NCCL_INCLUDE_DIR)
  set(second "(fsl_group_process(gpu->base.group).rank == 1)")
  plant_fault(nccl_count nccl_exchange.c "values, values, count," "values, values, count - (count > 1 && ${second}),")
  plant_fault(nccl_type nccl_exchange.c "count, type," "count, ${second} ? ncclFloat32 : type,")
  plant_fault(nccl_order nccl_exchange.c "values, counts[i]," "values, counts[i ^ ${second}],")
  plant_fault(nccl_stream nccl_exchange.c "nccl->communicator, gpu->compute" "nccl->communicator, gpu->copies")
  plant_fault(nccl_blocking_wait memory.c "return fsl_gpu_await_exchanges(gpu, err) &&" "return")
endif()
