/* The back end reaches NVML and NCCL through dlopen and dlsym; the linker's --wrap sends those here. */
#include <dlfcn.h>
#include <string.h>

#include "base/numbers.h"
#include "cuda/standin/internal.h"

static struct {
    const char *file, *setting;
    const standin_symbol *symbols;
} libraries[] = {
    {"libnvidia-ml.so.1", "STANDIN_NVML", standin_nvml_symbols},
#ifdef STANDIN_HAS_NCCL
    {"libnccl.so.2", "STANDIN_NCCL", standin_nccl_symbols},
#endif
};

__typeof__(dlopen) __wrap_dlopen, __real_dlopen;
__typeof__(dlsym) __wrap_dlsym, __real_dlsym;

void *__wrap_dlopen(const char *name, int flags)
{
    for (size_t i = 0; i < FSL_COUNT(libraries); i++)
        if (strstr(name, libraries[i].file))
            return standin_setting_is(libraries[i].setting, "missing") ? NULL : &libraries[i];
    return __real_dlopen(name, flags);
}

static void *find_symbol(const standin_symbol *symbol, const char *name)
{
    while (symbol->name && strcmp(symbol->name, name) != 0)
        symbol++;
    return *(void *const *)&symbol->address;
}

void *__wrap_dlsym(void *restrict handle, const char *restrict name)
{
    for (size_t i = 0; i < FSL_COUNT(libraries); i++)
        if (handle == &libraries[i]) return find_symbol(libraries[i].symbols, name);
    return __real_dlsym(handle, name);
}
