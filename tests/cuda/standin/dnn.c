/* Stands between the back end and the real cuDNN, by the linker's --wrap. A handle becomes a description of
 * the card, with which cuDNN plans, and execution is taken over. */
#include <cudnn.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cuda/standin/convolve.h"

typedef cudnnBackendDescriptor_t descriptor;

#define WRAPPED(name) __typeof__(name) __wrap_##name, __real_##name
WRAPPED(cudnnCreate);
WRAPPED(cudnnDestroy);
WRAPPED(cudnnSetStream);
WRAPPED(cudnnBackendCreateDescriptor);
WRAPPED(cudnnBackendDestroyDescriptor);
WRAPPED(cudnnBackendSetAttribute);
WRAPPED(cudnnBackendGetAttribute);
WRAPPED(cudnnBackendFinalize);
WRAPPED(cudnnBackendExecute);

struct cudnnContext {
    descriptor properties;
    cudaStream_t stream;
};

/* What cuDNN does not give back of a descriptor. */
typedef struct record {
    struct record *next;
    descriptor of;
    cudnnBackendDescriptorType_t type;
    bool finalized;
    cudnnHandle_t handle;     /* of a graph */
    standin_convolution plan; /* of an execution plan; a variant pack uses its `workspace` */
    int64_t uids[STANDIN_TENSORS];
    void *pointers[STANDIN_TENSORS];

    /* Of an execution plan too. */
    int64_t engine;
    bool varies, has_run;
} record;

static record *buckets[4093];

static record **link_to(descriptor of)
{
    record **link = &buckets[(uintptr_t)of % FSL_COUNT(buckets)];
    while (*link && (*link)->of != of)
        link = &(*link)->next;
    return link;
}

static record *record_of(descriptor of)
{
    record *found = *link_to(of);
    if (!STANDIN_RULE(found, "a descriptor was used after it was destroyed")) abort();
    return found;
}

static cudnnStatus_t status_of(bool ok)
{
    return ok ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_INTERNAL_ERROR;
}

static bool get(descriptor from, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                int64_t *count, void *out)
{
    return STANDIN_RULE(__real_cudnnBackendGetAttribute(from, name, type, *count, count, out) == 0,
                        "cuDNN does not give attribute %d", (int)name);
}

static cudnnStatus_t describe_card(descriptor properties)
{
    const char *json = standin_card_json();
    return __real_cudnnBackendSetAttribute(properties, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                           CUDNN_TYPE_CHAR, (int64_t)strlen(json), json);
}

cudnnStatus_t __wrap_cudnnCreate(cudnnHandle_t *handle)
{
    descriptor properties;
    if (standin_held_by_others() + standin_allocated_bytes() + 64 * FSL_MIB > standin_card_bytes())
        return CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    if (!standin_enter("cudnnCreate") ||
        __real_cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &properties) ||
        describe_card(properties) || __real_cudnnBackendFinalize(properties))
        return status_of(false);
    *handle = standin_alloc(sizeof **handle);
    (*handle)->properties = properties;
    standin.live_objects++;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t __wrap_cudnnDestroy(cudnnHandle_t handle)
{
    cudnnStatus_t status = __real_cudnnBackendDestroyDescriptor(handle->properties);
    free(handle);
    standin.live_objects--;
    return status;
}

cudnnStatus_t __wrap_cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream)
{
    handle->stream = stream;
    return status_of(standin_enter("cudnnSetStream"));
}

cudnnStatus_t __wrap_cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, descriptor *out)
{
    if (!standin_enter_once("cudnnBackendCreateDescriptor", (int)type)) return status_of(false);
    cudnnStatus_t status = __real_cudnnBackendCreateDescriptor(type, out);
    if (status != CUDNN_STATUS_SUCCESS) return status;
    record *made = standin_alloc(sizeof *made);
    *made = (record){.of = *out, .type = type};
    *link_to(*out) = made;
    standin.live_objects++;
    return status;
}

cudnnStatus_t __wrap_cudnnBackendDestroyDescriptor(descriptor of)
{
    record *found = record_of(of);
    *link_to(of) = found->next;
    free(found);
    standin.live_objects--;
    return __real_cudnnBackendDestroyDescriptor(of);
}

/* Notes whether a plan's engine uses tensor cores and is deterministic, and holds it to being precompiled. */
static bool inspect_engine(record *plan, descriptor config)
{
    descriptor engine;
    if (__real_cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine)) return false;
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t one = 1;
    int64_t count = FSL_COUNT(notes);
    bool ok = get(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, &one, &engine) &&
              get(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, &one, &plan->engine) &&
              get(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, &count, notes);
    for (int64_t i = 0; ok && i < count; i++) {
        plan->plan.tensor_cores |= notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
        plan->varies |= notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
        ok = STANDIN_RULE(notes[i] != CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
                          "an engine sums in less than float32");
    }
    cudnnBackendBehaviorNote_t behaviours[CUDNN_BEHAVIOR_NOTE_TYPE_COUNT];
    count = FSL_COUNT(behaviours);
    ok = ok && get(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, &count, behaviours);
    for (int64_t i = 0; ok && i < count; i++)
        ok = STANDIN_RULE(behaviours[i] != CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION, "an engine needs NVRTC");
    __real_cudnnBackendDestroyDescriptor(engine);
    return ok;
}

static bool keep_list(void *to, size_t bytes, const void *values, int64_t count)
{
    if (!STANDIN_RULE(count == STANDIN_TENSORS, "a variant pack has %d operands", (int)count)) return false;
    memcpy(to, values, bytes);
    return true;
}

static bool note_attribute(record *of, cudnnBackendAttributeName_t name, int64_t count, const void *values)
{
    switch (name) {
    case CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH: {
        cudnnHandle_t handle = record_of(*(const descriptor *)values)->handle;
        return !handle ||
               !__real_cudnnBackendSetAttribute(of->of, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
                                                CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &handle->properties);
    }
    case CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG: return inspect_engine(of, *(const descriptor *)values);
    case CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS: return keep_list(of->uids, sizeof of->uids, values, count);
    case CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS:
        return keep_list(of->pointers, sizeof of->pointers, values, count);
    case CUDNN_ATTR_VARIANT_PACK_WORKSPACE: of->plan.workspace = *(void *const *)values; return true;
    default: return true;
    }
}

cudnnStatus_t __wrap_cudnnBackendSetAttribute(descriptor of, cudnnBackendAttributeName_t name,
                                              cudnnBackendAttributeType_t type, int64_t count,
                                              const void *values)
{
    if (!standin_enter_once("cudnnBackendSetAttribute", (int)name)) return status_of(false);
    if (name == CUDNN_ATTR_DEVICEPROP_DEVICE_ID && type == CUDNN_TYPE_INT32) return describe_card(of);
    if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE && type == CUDNN_TYPE_HANDLE) {
        record_of(of)->handle = *(const cudnnHandle_t *)values;
        return CUDNN_STATUS_SUCCESS;
    }
    cudnnStatus_t status = __real_cudnnBackendSetAttribute(of, name, type, count, values);
    return status ? status : status_of(note_attribute(record_of(of), name, count, values));
}

cudnnStatus_t __wrap_cudnnBackendGetAttribute(descriptor of, cudnnBackendAttributeName_t name,
                                              cudnnBackendAttributeType_t type, int64_t capacity,
                                              int64_t *count, void *out)
{
    if (!standin_enter_once("cudnnBackendGetAttribute", 2 * (int)name + (capacity > 0)))
        return status_of(false);
    return __real_cudnnBackendGetAttribute(of, name, type, capacity, count, out);
}

static bool read_plan(record *of)
{
    const cudnnBackendAttributeName_t text = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
    int64_t one = 1;
    int64_t workspace_bytes;
    int64_t length = 0;
    if (!get(of->of, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, &one, &workspace_bytes) ||
        !get(of->of, text, CUDNN_TYPE_CHAR, &length, NULL))
        return false;
    of->plan.workspace_bytes = (size_t)workspace_bytes;
    char *json = standin_alloc((size_t)length + 1);
    bool ok = get(of->of, text, CUDNN_TYPE_CHAR, &length, json) && standin_parse_plan(&of->plan, json);
    free(json);
    standin.plans_built++;
    return ok;
}

cudnnStatus_t __wrap_cudnnBackendFinalize(descriptor of)
{
    record *found = record_of(of);
    bool is_plan = found->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
    if (!standin_enter_once("cudnnBackendFinalize", (int)found->type)) return status_of(false);
    if (is_plan && standin.plans_to_refuse > 0) {
        standin.plans_to_refuse--;
        return CUDNN_STATUS_NOT_SUPPORTED;
    }
    cudnnStatus_t status = __real_cudnnBackendFinalize(of);
    if (status != CUDNN_STATUS_SUCCESS) return status;
    found->finalized = !is_plan || read_plan(found);
    return status_of(found->finalized);
}

/* Each of the plan's tensors must be in the pack under a number of its own. */
static bool bind_operands(standin_convolution *job, const record *pack)
{
    bool taken[STANDIN_TENSORS] = {false};
    for (int i = 0; i < STANDIN_TENSORS; i++) {
        standin_tensor *tensor = &job->tensors[i];
        int slot = 0;
        while (slot < STANDIN_TENSORS && pack->uids[slot] != tensor->uid)
            slot++;
        if (!STANDIN_RULE(slot < STANDIN_TENSORS && !taken[slot],
                          "tensor %d is missing from the pack or repeated", (int)tensor->uid))
            return false;
        taken[slot] = true;
        tensor->data = pack->pointers[slot];
    }
    job->workspace = pack->plan.workspace;
    return true;
}

cudnnStatus_t __wrap_cudnnBackendExecute(cudnnHandle_t handle, descriptor plan, descriptor pack)
{
    if (!standin_enter("cudnnBackendExecute") ||
        !STANDIN_RULE(record_of(plan)->finalized && record_of(pack)->finalized,
                      "a descriptor is not finalised"))
        return status_of(false);
    if (standin.engines_to_refuse > 0) {
        standin.engines_to_refuse--;
        return CUDNN_STATUS_NOT_SUPPORTED_SHARED_MEMORY_INSUFFICIENT;
    }
    /* cuDNN checks its launches by the runtime's last error. A plan's first run may load and allocate. */
    record *known = record_of(plan);
    bool unfit_for_capture = !known->has_run || standin_capture_fails();
    if (cudaGetLastError() != cudaSuccess ||
        (unfit_for_capture && !standin_outside_capture("cudnnBackendExecute")))
        return CUDNN_STATUS_EXECUTION_FAILED_CUDART;
    known->has_run = true;
    standin.last_engine = (int)known->engine;
    standin_convolution job = known->plan;
    standin.executions++;
    standin.tensor_core_executions += job.tensor_cores;
    standin.varying_executions += known->varies;
    return status_of(bind_operands(&job, record_of(pack)) && standin_convolve(handle->stream, &job));
}
