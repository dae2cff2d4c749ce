#include "backend/cpu/bfloat16_unit.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Of arch_prctl, since Linux 5.16; and CPUID's bits for AMX-BF16 and AMX-TILE. */
enum { GET_SUPPORTED_STATES = 0x1021, REQUEST_STATE = 0x1023, TILE_STATE = 18, AMX_BITS = 1 << 22 | 1 << 24 };

fsl_bfloat16_unit fsl_best_bfloat16_unit(void)
{
    if (!__builtin_cpu_supports("avx512bf16")) return FSL_NO_UNIT;
    unsigned unused, features = 0;
    uint64_t states = 0;
    __get_cpuid_count(7, 0, &unused, &unused, &unused, &features);
    syscall(SYS_arch_prctl, GET_SUPPORTED_STATES, &states);
    return (features & AMX_BITS) == AMX_BITS && (states >> TILE_STATE & 1) ? FSL_TILES : FSL_PAIRS;
}

bool fsl_ask_for_tiles(fsl_error *err)
{
    return syscall(SYS_arch_prctl, REQUEST_STATE, TILE_STATE) == 0 ||
           fsl_fail(err, "the system does not let this process use AMX (%s); use precision: float32",
                    strerror(errno));
}

#else

fsl_bfloat16_unit fsl_best_bfloat16_unit(void)
{
    return FSL_NO_UNIT;
}

#endif
