#include "base/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/numbers.h"

/* From the folder of the program or the shared library: a build tree, then an installed or unpacked one. */
static const char *const folders[] = {
    ".",
    "fsltrain",
    "../lib/fsltrain",
    "../lib64/fsltrain",
    "../lib/x86_64-linux-gnu/fsltrain",
    "../lib/aarch64-linux-gnu/fsltrain",
};

/* The file that holds this code. The loader gives the program itself no name. */
static const char *own_file(void)
{
    Dl_info unused;
    struct link_map *map;
    bool is_library = dladdr1(folders, &unused, (void **)&map, RTLD_DL_LINKMAP) && *map->l_name;
    return is_library ? map->l_name : "/proc/self/exe";
}

static bool find(char path[PATH_MAX], const fsl_module *module)
{
    const char *stated = getenv(module->variable);
    if (stated && *stated) {
        /* Without a slash, dlopen would search the system's folders instead. */
        snprintf(path, PATH_MAX, "%s%s", strchr(stated, '/') ? "" : "./", stated);
        return true;
    }
    char folder[PATH_MAX];
    if (!realpath(own_file(), folder)) return false;
    *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < FSL_COUNT(folders); i++) {
        int length = snprintf(path, PATH_MAX, "%s/%s/%s", folder, folders[i], module->file);
        if (length < PATH_MAX && fsl_path_exists(path)) return true;
    }
    return false;
}

bool fsl_module_exists(const fsl_module *module)
{
    char path[PATH_MAX];
    return find(path, module);
}

bool fsl_module_load(const void **table, const fsl_module *module, fsl_error *err)
{
    char path[PATH_MAX];
    if (!find(path, module))
        return fsl_fail(err, "this fsltrain has no %s module (%s); %s", module->name, module->file,
                        module->advice);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fsl_fail(err,
                        "the %s module does not load: %s; install that library, or add its folder to "
                        "LD_LIBRARY_PATH",
                        module->name, dlerror());
    const uint64_t *fingerprint = *table = dlsym(library, module->symbol);
    if (fingerprint && *fingerprint == module->fingerprint) return true;
    return fsl_fail(err, "%s is not the %s module of this version of fsltrain; install both together", path,
                    module->name);
}
