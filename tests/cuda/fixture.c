#include "cuda/fixture.h"

fsl_backend *open_standin(bool tf32)
{
    fsl_error err;
    fsl_backend *be;
    REQUIRE_OK(fsl_cuda_module_table.open(&be, 0, tf32, &err));
    return be;
}

void close_standin(fsl_backend *be)
{
    be->close(be);
    REQUIRE(!*standin.violation, "%s", standin.violation);
    REQUIRE(standin.live_objects == 0, "%d objects are left on the device", standin.live_objects);
}

int reset_standin(void **state)
{
    (void)state;
    static const char *const settings[] = {"STANDIN_ORDER", "STANDIN_CARD", "STANDIN_MEMORY", "STANDIN_HELD",
                                           "STANDIN_NVML"};
    for (size_t i = 0; i < FSL_COUNT(settings); i++)
        unsetenv(settings[i]);
    standin = (standin_state){0};
    return 0;
}
