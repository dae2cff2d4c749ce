/* What the stand-in's parts share. */
#ifndef FSL_TESTS_CUDA_STANDIN_INTERNAL_H
#define FSL_TESTS_CUDA_STANDIN_INTERNAL_H

#include <cuda_runtime_api.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "base/error.h"
#include "cuda/standin/standin.h"

/* device.c */
bool standin_reversed(void);
const char *standin_card_json(void);
size_t standin_card_bytes(void);
bool standin_has_tf32_and_bfloat16(void);
size_t standin_held_by_others(void);
bool standin_has_context(void);
bool standin_capture_fails(void);
int standin_device(void);
bool standin_setting_is(const char *name, const char *value);
void *standin_alloc(size_t bytes); /* zeroed; aborts if there is none */

/* Records the first broken rule. */
void standin_violation(const char *format, ...) FSL_PRINTF(1);
#define STANDIN_RULE(condition, ...) ((condition) || (standin_violation(__VA_ARGS__), fsl_false()))

/* For an error that leaves the device usable, and that cudaGetLastError gives once. Returns `error`. */
cudaError_t standin_raise(cudaError_t error, const char *message);

/* Starts each call that can fail. False if a test wants this one to, or if a rule has been broken. */
bool standin_enter(const char *call);

/* The same for a call that is made again and again, which counts only the first time with each `kind`. */
bool standin_enter_once(const char *call, int kind);

/* memory.c */
typedef struct {
    const char *name;
    const void *start;
    size_t bytes, alignment;
    bool written;
} standin_operand;

size_t standin_allocated_bytes(void);
bool standin_on_device(const void *start, size_t bytes);
bool standin_device_offset(size_t *offset, size_t *allocated, const void *start); /* in its allocation */
bool standin_is_pinned(const void *start, size_t bytes);

/* Each must be on the device and aligned, and none that is written may overlap another. */
bool standin_check_operands(const char *call, const standin_operand *operands, size_t count);
void standin_check_argument(const void *argument, size_t bytes);

/* Device memory can be touched only in between, so host code that follows a device pointer crashes. */
void standin_expose_memory(bool exposed);

/* streams.c: `run` is called when something waits for the stream. `job` is copied. */
bool standin_enqueue(cudaStream_t stream, void (*run)(void *job), const void *job, size_t job_bytes);
void standin_finish_all_work(void);
bool standin_check_stream(cudaStream_t stream);

/* For work that waits for another process. It may run only under cudaStreamQuery, and if it stalls there, it
 * is run again by the next. */
bool standin_check_polled(void);
void standin_stall(void);

/* nvml.c and nccl.c. A list ends with a zeroed entry. */
typedef struct {
    const char *name;
    void (*address)(void);
} standin_symbol;
extern const standin_symbol standin_nvml_symbols[], standin_nccl_symbols[];

/* graphs.c */
bool standin_is_captured(cudaStream_t stream);
bool standin_capture(void (*run)(void *job), const void *job, size_t job_bytes);

/* For a call that is illegal while a stream is captured. It then fails, and spoils the capture. */
bool standin_outside_capture(const char *call);

/* traffic.c */
void standin_note_access(const void *start, size_t bytes, bool written);
void standin_forget_accesses(void); /* when a kernel ends */

/* fibers.c */
extern uint3 threadIdx, blockIdx, gridDim;
void standin_run_grid(const cudaLaunchConfig_t *config, void (*thread)(void *context), void *context);
void standin_barrier(int line);

#ifdef __cplusplus
}
#endif

#endif
