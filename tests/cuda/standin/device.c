/* The stand-in's card, its settings, and the failures that it reports. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/card.h"
#include "base/numbers.h"
#include "base/units.h"
#include "cuda/standin/internal.h"

/* So few that small cases already outgrow the grid, and threads have to loop. */
enum { MULTIPROCESSORS = 2 };

standin_state standin;

static struct {
    fsl_card card;
    char *json;
    size_t held;
    int64_t cards;
    int device;
    const char *failing;
    bool reversed, has_context, capture_fails;
    cudaError_t last_error;
    char last_message[128];
    struct {
        const char *call;
        int kind;
    } seen[256];
    size_t seen_count;
} board;

bool standin_reversed(void)
{
    return board.reversed;
}

const char *standin_card_json(void)
{
    return board.json;
}

bool standin_has_tf32_and_bfloat16(void)
{
    return fsl_card_has_tf32_and_bfloat16(&board.card);
}

size_t standin_card_bytes(void)
{
    return board.card.memory_bytes;
}

size_t standin_held_by_others(void)
{
    return board.held;
}

bool standin_has_context(void)
{
    return board.has_context;
}

bool standin_capture_fails(void)
{
    return board.capture_fails;
}

int standin_device(void)
{
    return board.device;
}

void *standin_alloc(size_t bytes)
{
    /* Not fsl_calloc: tests count the back end's allocations, and these are the device's. */
    void *block = calloc(1, bytes);
    if (!block) abort();
    return block;
}

void standin_violation(const char *format, ...)
{
    if (*standin.violation) return;
    va_list args;
    va_start(args, format);
    vsnprintf(standin.violation, sizeof standin.violation, format, args);
    va_end(args);
    fprintf(stderr, "stand-in: %s\n", standin.violation);
}

cudaError_t standin_raise(cudaError_t error, const char *message)
{
    snprintf(board.last_message, sizeof board.last_message, "%s", message);
    return board.last_error = error;
}

bool standin_enter(const char *call)
{
    standin.host_calls++;
    bool is_named = board.failing && strcmp(board.failing, call) == 0;
    if (++standin.calls != standin.failing_call && !is_named) return !*standin.violation;
    standin.failed_call = call;
    return false;
}

bool standin_enter_once(const char *call, int kind)
{
    for (size_t i = 0; i < board.seen_count; i++)
        if (board.seen[i].call == call && board.seen[i].kind == kind) {
            standin.host_calls++;
            return true;
        }
    if (board.seen_count == FSL_COUNT(board.seen)) abort();
    board.seen[board.seen_count].call = call;
    board.seen[board.seen_count++].kind = kind;
    return standin_enter(call);
}

static const char *setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

bool standin_setting_is(const char *name, const char *value)
{
    return strcmp(setting(name, ""), value) == 0;
}

static bool read_settings(void)
{
    fsl_error err;
    const char *order = setting("STANDIN_ORDER", "forward");
    board.capture_fails = standin_setting_is("STANDIN_CAPTURE", "fails");
    board.failing = setting("STANDIN_FAILING", NULL);
    board.reversed = strcmp(order, "reverse") == 0;
    return STANDIN_RULE(board.reversed || strcmp(order, "forward") == 0, "no such order: %s", order) &&
           STANDIN_RULE(fsl_card_load(&board.card, &board.json, setting("STANDIN_CARD", "h100"), &err), "%s",
                        err.message) &&
           STANDIN_RULE(fsl_parse_integer(&board.cards, setting("STANDIN_CARDS", "1")),
                        "STANDIN_CARDS is a number") &&
           STANDIN_RULE(fsl_parse_bytes(&board.card.memory_bytes, setting("STANDIN_MEMORY", "16 GiB")) &&
                            fsl_parse_bytes(&board.held, setting("STANDIN_HELD", "0")),
                        "STANDIN_MEMORY and STANDIN_HELD are sizes");
}

/* The back end's first call, so the device starts afresh here. */
cudaError_t cudaGetDeviceCount(int *count)
{
    free(board.json);
    memset(&board, 0, sizeof board);
    standin = (standin_state){.failing_call = standin.failing_call, .live_objects = standin.live_objects};
    if (!read_settings() || !standin_enter(__func__)) return cudaErrorUnknown;
    *count = (int)board.cards;
    return cudaSuccess;
}

static cudaError_t enter_device(const char *call, int device)
{
    if (!standin_enter(call)) return cudaErrorUnknown;
    return device >= 0 && device < board.cards ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    *prop = (struct cudaDeviceProp){
        .name = "stand-in, not a GPU",
        .major = board.card.version / 100,
        .minor = board.card.version % 100 / 10,
        .multiProcessorCount = MULTIPROCESSORS,
        .memoryBusWidth = board.card.memory_bus_bits,
        .totalGlobalMem = board.card.memory_bytes,
    };
    return enter_device(__func__, device);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device)
{
    if (attr != cudaDevAttrClockRate && attr != cudaDevAttrMemoryClockRate) return cudaErrorInvalidValue;
    *value = attr == cudaDevAttrClockRate ? board.card.clock_khz : board.card.memory_clock_khz;
    return enter_device(__func__, device);
}

cudaError_t cudaDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
    snprintf(pciBusId, (size_t)len, "0000:%02x:00.0", device + 1);
    return enter_device(__func__, device);
}

cudaError_t cudaSetDevice(int device)
{
    if (board.held + STANDIN_CONTEXT_BYTES > board.card.memory_bytes) return cudaErrorMemoryAllocation;
    board.has_context = true;
    board.device = device;
    return enter_device(__func__, device);
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    *driverVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t last = board.last_error;
    board.last_error = cudaSuccess;
    return *standin.violation ? cudaErrorLaunchFailure : last;
}

const char *cudaGetErrorString(cudaError_t error)
{
    (void)error;
    if (*standin.violation) return standin.violation;
    return *board.last_message ? board.last_message : "a failure that the test asked for";
}
