#include "backend/cuda/engines.h"

#include "base/alloc.h"
#include "base/numbers.h"

/* Less would rule out the engines that use tensor cores. */
static const int64_t operand_alignment = 16;

/* The second list is ten times as slow to make, and is asked for only when the first has run out. */
static const cudnnBackendHeurMode_t heuristic_modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};

#define CONV_ATTRIBUTE(name) CUDNN_ATTR_OPERATION_CONVOLUTION_##name
#define CONV_OPERATION(type, prefix, x, weights, y)                                                          \
    {                                                                                                        \
        CUDNN_BACKEND_OPERATION_CONVOLUTION_##type##_DESCRIPTOR, CONV_ATTRIBUTE(prefix##_##x),               \
            CONV_ATTRIBUTE(prefix##_##weights), CONV_ATTRIBUTE(prefix##_##y),                                \
            CONV_ATTRIBUTE(prefix##_CONV_DESC), CONV_ATTRIBUTE(prefix##_ALPHA),                              \
            CONV_ATTRIBUTE(prefix##_BETA)                                                                    \
    }

typedef struct {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t x, weights, y, window, alpha, beta;
} operation_names;

static const operation_names operations[] = {
    [FSL_CONV_FORWARD] = CONV_OPERATION(FORWARD, FORWARD, X, W, Y),
    [FSL_CONV_DATA_GRAD] = CONV_OPERATION(BACKWARD_DATA, BWD_DATA, DX, W, DY),
    [FSL_CONV_WEIGHT_GRAD] = CONV_OPERATION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY),
};

static const cudnnDataType_t data_types[FSL_PRECISION_COUNT] = {
    [FSL_FLOAT32] = CUDNN_DATA_FLOAT,
    [FSL_BFLOAT16] = CUDNN_DATA_BFLOAT16,
    [FSL_FLOAT16] = CUDNN_DATA_HALF,
};

/* cuDNN names the dimensions in NCHW order whatever the layout; the strides make it NHWC. It tells the number
 * of groups from the channels of the weights. */
static bool make_tensor(fsl_descriptor *out, int64_t uid, cudnnDataType_t type, int64_t count, int64_t height,
                        int64_t width, int64_t channels, fsl_error *err)
{
    const int64_t dimensions[] = {count, channels, height, width};
    const int64_t strides[] = {height * width * channels, 1, width * channels, channels};
    const fsl_attribute attributes[] = {
        {CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type},
        {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, FSL_COUNT(dimensions), dimensions},
        {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, FSL_COUNT(strides), strides},
        {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &uid},
        {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &operand_alignment},
    };
    return fsl_descriptor_make(out, CUDNN_BACKEND_TENSOR_DESCRIPTOR, attributes, FSL_COUNT(attributes), err);
}

static bool make_window(fsl_descriptor *out, const fsl_window *window, fsl_error *err)
{
    const cudnnDataType_t type = CUDNN_DATA_FLOAT; /* of the sums, in every precision */
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    const int64_t axes = 2;
    const int64_t padding[] = {window->padding, window->padding};
    const int64_t stride[] = {window->stride, window->stride};
    const int64_t dilation[] = {1, 1};
    const fsl_attribute attributes[] = {
        {CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type},
        {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode},
        {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &axes},
        {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, axes, padding},
        {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, axes, padding},
        {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, axes, stride},
        {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, axes, dilation},
    };
    return fsl_descriptor_make(out, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, attributes, FSL_COUNT(attributes),
                               err);
}

static bool make_operation(fsl_conv_graph *graph, const operation_names *names, bool accumulates,
                           fsl_error *err)
{
    const float alpha = 1;
    const float beta = accumulates ? 1 : 0;
    const fsl_attribute attributes[] = {
        {names->x, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &graph->x},
        {names->weights, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &graph->weights},
        {names->y, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &graph->y},
        {names->window, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &graph->window},
        {names->alpha, CUDNN_TYPE_FLOAT, 1, &alpha},
        {names->beta, CUDNN_TYPE_FLOAT, 1, &beta},
    };
    return fsl_descriptor_make(&graph->operation, names->type, attributes, FSL_COUNT(attributes), err);
}

static bool make_graph(fsl_conv_graph *graph, const fsl_cudnn *cudnn, fsl_error *err)
{
    /* The headers mark this attribute as deprecated, yet it is how NVIDIA's own frontend ties a graph to a
     * card. Plans made without it are documented to run only after a trip through serialisation. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    const cudnnBackendAttributeName_t handle_name = CUDNN_ATTR_OPERATIONGRAPH_HANDLE;
#pragma GCC diagnostic pop
    const fsl_attribute attributes[] = {
        {CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &graph->operation},
        {handle_name, CUDNN_TYPE_HANDLE, cudnn->handle ? 1 : 0, &cudnn->handle},
    };
    return fsl_descriptor_make(&graph->graph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, attributes,
                               FSL_COUNT(attributes), err);
}

bool fsl_conv_graph_build(fsl_conv_graph *graph, const fsl_cudnn *cudnn, const fsl_conv_problem *problem,
                          bool accumulates, fsl_error *err)
{
    *graph =
        (fsl_conv_graph){.precision = problem->precision, .depthwise = fsl_is_depthwise(&problem->window)};
    const fsl_window window = fsl_conv_stored_window(problem);
    const fsl_window *w = &window;
    cudnnDataType_t type = data_types[problem->precision];
    int images = problem->images;
    return make_tensor(&graph->x, FSL_UID_X, type, images, w->in_height, w->in_width, w->in_channels, err) &&
           make_tensor(&graph->weights, FSL_UID_WEIGHTS, type, w->out_channels, w->kernel, w->kernel,
                       fsl_filter_channels(w), err) &&
           make_tensor(&graph->y, FSL_UID_Y, type, images, w->out_height, w->out_width, w->out_channels,
                       err) &&
           make_window(&graph->window, w, err) &&
           make_operation(graph, &operations[problem->direction], accumulates, err) &&
           make_graph(graph, cudnn, err);
}

void fsl_conv_graph_release(fsl_conv_graph *graph)
{
    for (size_t i = 0; i < graph->count; i++)
        fsl_descriptor_free(&graph->engines[i].config);
    free(graph->engines);
    fsl_descriptor *descriptors[] = {&graph->heuristics[1], &graph->heuristics[0],
                                     &graph->graph,         &graph->operation,
                                     &graph->window,        &graph->y,
                                     &graph->weights,       &graph->x};
    for (size_t i = 0; i < FSL_COUNT(descriptors); i++)
        fsl_descriptor_free(descriptors[i]);
    *graph = (fsl_conv_graph){0};
}

static bool read_workspace(size_t *out, fsl_descriptor descriptor, cudnnBackendAttributeName_t name,
                           fsl_error *err)
{
    int64_t bytes = 0;
    int64_t count;
    bool ok = FSL_CUDNN(err, cudnnBackendGetAttribute, descriptor, name, CUDNN_TYPE_INT64, 1, &count, &bytes);
    *out = fsl_round_up((size_t)bytes, FSL_ALIGNMENT);
    return ok;
}

/* Gives one bit for each note. Both kinds of note are enums. */
static bool read_note_bits(uint64_t *out, fsl_descriptor engine, cudnnBackendAttributeName_t name,
                           cudnnBackendAttributeType_t type, fsl_error *err)
{
    unsigned notes[64];
    int64_t count = 0;
    bool ok = FSL_CUDNN(err, cudnnBackendGetAttribute, engine, name, type, FSL_COUNT(notes), &count, notes);
    *out = 0;
    for (int64_t i = 0; ok && i < count; i++)
        *out |= UINT64_C(1) << notes[i];
    return ok;
}

typedef struct {
    int64_t number;
    uint64_t numerical_notes, behaviour_notes;
} engine_facts;

static bool read_facts(engine_facts *out, fsl_descriptor config, fsl_error *err)
{
    int64_t count = 0;
    fsl_descriptor engine;
    bool ok = fsl_descriptor_fill(&engine, CUDNN_BACKEND_ENGINE_DESCRIPTOR, NULL, 0, err) &&
              FSL_CUDNN(err, cudnnBackendGetAttribute, config, CUDNN_ATTR_ENGINECFG_ENGINE,
                        CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine) &&
              FSL_CUDNN(err, cudnnBackendGetAttribute, engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX,
                        CUDNN_TYPE_INT64, 1, &count, &out->number) &&
              read_note_bits(&out->numerical_notes, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                             CUDNN_TYPE_NUMERICAL_NOTE, err) &&
              read_note_bits(&out->behaviour_notes, engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                             CUDNN_TYPE_BEHAVIOR_NOTE, err);
    fsl_descriptor_free(&engine);
    return ok;
}

static bool is_refused(const engine_facts *facts, const fsl_cudnn *cudnn)
{
    const uint64_t imprecise = 1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS |
                               1U << CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION;
    const uint64_t varies = cudnn->deterministic ? 1U << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC : 0;
    /* Such an engine needs NVRTC, which may not be installed, and time to build each plan. */
    const uint64_t compiled_late = 1U << CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
    return facts->numerical_notes & (imprecise | varies) || facts->behaviour_notes & compiled_late;
}

/* Gives the engine its rank, and takes *config if it is eligible. */
static bool consider(fsl_conv_graph *graph, const fsl_cudnn *cudnn, fsl_descriptor *config, fsl_error *err)
{
    engine_facts facts;
    if (!read_facts(&facts, *config, err)) return false;
    bool tensor_cores = facts.numerical_notes & 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    /* TF32 solves another problem than the one that was asked, so it takes no place in the ranking. */
    if (tensor_cores && graph->precision == FSL_FLOAT32 && !cudnn->tf32) return true;
    fsl_engine engine = {.config = *config,
                         .number = (int)facts.number,
                         .rank = graph->ranked++,
                         .tensor_cores = tensor_cores};
    if (is_refused(&facts, cudnn)) return true;

    if (!read_workspace(&engine.workspace_bytes, *config, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, err)) {
        /* A card may list an engine that it cannot set up; the plan would fail too, so go on without it. */
        return true;
    }
    if (!FSL_RESERVE(graph->engines, graph->capacity, graph->count + 1, err)) return false;
    graph->engines[graph->count++] = engine;
    *config = NULL;
    return true;
}

/* cuDNN sometimes lists an old engine without tensor cores first, even for a large layer. Such an engine
 * moves behind those that have them, and is ranked there. A depthwise convolution has no use for them. */
static void prefer_tensor_cores(fsl_engine *engines, size_t begin, size_t end)
{
    for (size_t i = begin; i < end; i++)
        for (size_t j = i; j > begin && engines[j].tensor_cores && !engines[j - 1].tensor_cores; j--) {
            fsl_engine overtaken = engines[j - 1];
            engines[j - 1] = engines[j];
            engines[j] = overtaken;
        }
    for (size_t i = 1; i < end; i++)
        engines[i].rank = FSL_MAX(engines[i].rank, engines[i - 1].rank + 1);
}

static bool read_results(fsl_conv_graph *graph, const fsl_cudnn *cudnn, fsl_descriptor heuristics,
                         fsl_error *err)
{
    int64_t offered = 0;
    if (!FSL_CUDNN(err, cudnnBackendGetAttribute, heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                   CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &offered, NULL))
        return false;
    if (offered == 0) return true;
    fsl_descriptor *configs = fsl_calloc((size_t)offered, sizeof *configs, err);
    if (!configs) return false;
    bool ok = true;
    for (int64_t i = 0; ok && i < offered; i++)
        ok = fsl_descriptor_fill(&configs[i], CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, NULL, 0, err);
    size_t first_new = graph->count;
    int64_t count = 0;
    ok = ok && FSL_CUDNN(err, cudnnBackendGetAttribute, heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                         CUDNN_TYPE_BACKEND_DESCRIPTOR, offered, &count, configs);
    for (int64_t i = 0; ok && i < FSL_MIN(count, offered); i++)
        ok = consider(graph, cudnn, &configs[i], err);
    if (!graph->depthwise) prefer_tensor_cores(graph->engines, first_new, graph->count);
    for (int64_t i = 0; i < offered; i++)
        fsl_descriptor_free(&configs[i]);
    free(configs);
    return ok;
}

static bool report_no_engine(const fsl_cudnn *cudnn, fsl_error *err)
{
    char detail[512] = "";
    cudnnGetLastErrorString(detail, sizeof detail);
    fsl_error_set(err, FSL_FAILED, "cuDNN has no engine that works; try a newer cuDNN%s",
                  cudnn->deterministic ? ", or --set deterministic=false" : "");
    if (*detail) fsl_error_append(err, ". Its last error was: %s", detail);
    return false;
}

bool fsl_conv_graph_reach(fsl_conv_graph *graph, const fsl_cudnn *cudnn, size_t index, fsl_error *err)
{
    while (index >= graph->count) {
        if (graph->lists == FSL_COUNT(heuristic_modes)) return report_no_engine(cudnn, err);
        const fsl_attribute attributes[] = {
            {CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &graph->graph},
            {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &heuristic_modes[graph->lists]},
            {CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, CUDNN_TYPE_BACKEND_DESCRIPTOR, cudnn->properties ? 1 : 0,
             &cudnn->properties},
        };
        fsl_descriptor *heuristics = &graph->heuristics[graph->lists++];
        if (!fsl_descriptor_fill(heuristics, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, attributes,
                                 FSL_COUNT(attributes), err))
            return false;
        cudnnStatus_t status = cudnnBackendFinalize(*heuristics);
        if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) continue;
        if (!fsl_cudnn_check(status, "cudnnBackendFinalize", err) ||
            !read_results(graph, cudnn, *heuristics, err))
            return false;
    }
    return true;
}

bool fsl_engine_plan(fsl_descriptor *plan, const fsl_engine *engine, size_t workspace_limit, fsl_error *err)
{
    const fsl_attribute config = {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                  &engine->config};
    size_t workspace_bytes = 0;
    bool ok = fsl_descriptor_fill(plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, &config, 1, err);
    bool built = ok && cudnnBackendFinalize(*plan) == CUDNN_STATUS_SUCCESS;
    if (built) ok = read_workspace(&workspace_bytes, *plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, err);
    if (!ok || !built || workspace_bytes > workspace_limit) fsl_descriptor_free(plan);
    return ok;
}
