target_sources(fsl_backend PRIVATE bfloat16_unit.c cpu.c team.c threads.c)

set(simd_sources attention.c average.c direct.c direct_weight_grad.c elementwise.c gather.c gemm.c grouped.c
                 matmul.c norm.c optimizer.c pack.c pool.c split.c table.c tiles.c tokens.c winograd.c winograd_read.c
                 winograd_tiles.c winograd_write.c winograd_weight_grad.c)
list(TRANSFORM simd_sources PREPEND simd/)

if(FSL_SANITIZE AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  include(CheckCSourceRuns)
  check_c_source_runs("int main(void) { return !__builtin_cpu_supports(\"avx512f\"); }" FSL_HOST_HAS_AVX512)
endif()

# The same sources once for each instruction set. Only the fused multiply-adds that are written out may be
# used, or two kernels could round one formula differently.
function(fsl_add_simd isa)
  add_library(fsl_simd_${isa} OBJECT ${simd_sources})
  string(TOUPPER ${isa} upper)
  target_compile_definitions(fsl_simd_${isa} PRIVATE FSL_SIMD_${upper})
  target_compile_options(fsl_simd_${isa} PRIVATE -ffp-contract=off -fno-math-errno ${ARGN})
  if(FSL_FUZZ OR (FSL_SANITIZE AND isa STREQUAL "avx512" AND NOT FSL_HOST_HAS_AVX512))
    # These are linked but never run, and take minutes to instrument.
    target_compile_options(fsl_simd_${isa} PRIVATE -O0 -g0 -fno-sanitize=all)
  elseif(FSL_SANITIZE)
    # Unrolled and instrumented, these take minutes each at -O2 with full debugging information.
    target_compile_options(fsl_simd_${isa} PRIVATE -O1 -g1)
  endif()
  target_sources(fsl_backend PRIVATE $<TARGET_OBJECTS:fsl_simd_${isa}>)
endfunction()

fsl_add_simd(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  fsl_add_simd(avx2 -mavx2 -mfma)
  fsl_add_simd(avx512 -mavx512f -mavx512dq -mfma)
endif()
