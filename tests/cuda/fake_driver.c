/* As much of libcuda.so.1 as `device: auto` asks. FAKE_DRIVER_STATUS is what cuInit returns. */
#include <stdlib.h>

int cuInit(unsigned flags);
int cuDeviceGetCount(int *count);

int cuInit(unsigned flags)
{
    (void)flags;
    const char *status = getenv("FAKE_DRIVER_STATUS");
    return status ? (int)strtol(status, NULL, 10) : 0;
}

int cuDeviceGetCount(int *count)
{
    *count = 1;
    return 0;
}
