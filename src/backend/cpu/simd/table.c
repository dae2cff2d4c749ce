/* The table of kernels, and the convolution algorithms that the planner chooses from. */
#include <assert.h>
#include <limits.h>

#include "backend/cpu/bfloat16_unit.h"
#include "backend/cpu/simd.h"
#include "backend/cpu/simd/conv.h"
#include "backend/cpu/simd/layers.h"
#include "backend/reference/loops.h"

typedef struct {
    const char *name;
    bool lean;
    const conv_method *method, *weight_grad_method;
    bool (*supports)(const fsl_window *window);
    fsl_bfloat16_unit unit;
} algorithm;

static bool is_grouped(const fsl_window *window)
{
    return window->groups > 1;
}

static bool is_ungrouped(const fsl_window *window)
{
    return !is_grouped(window);
}

static bool winograd_supports(const fsl_window *window)
{
    return is_ungrouped(window) && window->kernel == 3 &&
           (window->stride == 1 || (window->stride == 2 && window->padding == 1));
}

static const algorithm algorithms[] = {
    {"direct, lean", true, &direct_method, &direct_weight_grad_method, is_ungrouped, FSL_NO_UNIT},
    {"direct", false, &direct_method, NULL, is_ungrouped, FSL_NO_UNIT},
    {"winograd, lean", true, &winograd_method, &winograd_weight_grad_method, winograd_supports, FSL_NO_UNIT},
    {"winograd", false, &winograd_method, &winograd_weight_grad_method, winograd_supports, FSL_NO_UNIT},
    {"grouped", false, &grouped_method, &grouped_method, is_grouped, FSL_NO_UNIT},
    /* Last, since most processors are not told of them. Winograd's method would lose too much in bfloat16. */
    {"direct, paired", false, &direct_method, &direct_weight_grad_method, is_ungrouped, FSL_PAIRS},
    {"direct, tiled", false, &direct_method, &direct_weight_grad_method, is_ungrouped, FSL_TILES},
};
_Static_assert(FSL_COUNT(algorithms) <= FSL_MAX_CONV_ALGORITHMS, "the planner has no room for them all");

/* Where each output pixel takes just the input pixel under it, an image may as well be one long line. The
 * kernels do some work for each line. */
static fsl_window flattened(fsl_window w)
{
    int64_t line_elements = (int64_t)w.in_height * w.in_width * FSL_MAX(w.in_channels, w.out_channels);
    if (w.kernel > 1 || w.stride > 1 || w.padding > 0 || is_grouped(&w) || line_elements > INT_MAX) return w;
    w.in_width = w.out_width = w.in_height * w.in_width;
    w.in_height = w.out_height = 1;
    return w;
}

/* NULL if the problem's algorithm does not support it. */
static const conv_method *method_for(conv_task *task, const fsl_conv_problem *problem, int threads)
{
    assert(problem->algorithm >= 0 && problem->algorithm < (int)FSL_COUNT(algorithms));
    assert(problem->precision != FSL_FLOAT16 && problem->zero_channels == 0);
    const algorithm *a = &algorithms[problem->algorithm];
    *task = (conv_task){*problem, a->lean, a->unit != FSL_NO_UNIT, a->unit == FSL_TILES, threads};
    task->problem.window = flattened(problem->window);
    if (task->paired && problem->precision != FSL_BFLOAT16) return NULL;
    if (!a->supports(&problem->window)) return NULL;
    return problem->direction == FSL_CONV_WEIGHT_GRAD ? a->weight_grad_method : a->method;
}

static void conv_cost(fsl_conv_cost *out, const fsl_conv_problem *problem, int threads)
{
    conv_task task;
    const conv_method *method = method_for(&task, problem, threads);
    *out = (fsl_conv_cost){0};
    if (!method) return;
    *out = (fsl_conv_cost){.supported = true, .name = algorithms[problem->algorithm].name, .fuses = true};
    method->cost(out, &task);
    out->seconds += fsl_call_seconds(threads);
}

bool simd_conv_build(fsl_backend *be, const fsl_conv_problem *problem, fsl_error *err)
{
    conv_task task;
    if (!method_for(&task, problem, fsl_host_threads(be)))
        return fsl_fail(err, "the algorithm '%s' cannot run this convolution",
                        algorithms[problem->algorithm].name);
    return !task.tiled || open_tiles(err);
}

bool simd_conv_prepare(fsl_backend *be, const fsl_conv_pack_args *args, fsl_error *err)
{
    (void)err;
    conv_task task;
    const conv_method *method = method_for(&task, &args->problem, fsl_host_threads(be));
    assert(method && !task.lean);
    method->pack(be, &task, args);
    return true;
}

bool simd_conv_run(fsl_backend *be, const fsl_conv_args *args, fsl_error *err)
{
    (void)err;
    conv_task task;
    const conv_method *method = method_for(&task, &args->problem, fsl_host_threads(be));
    assert(method);
    fsl_conv_args call = *args;
    call.problem = task.problem;
    method->run(be, &task, &call);
    return true;
}

/* A weight gradient's method packs the other way round. */
#define simd_conv_finish simd_conv_prepare

/* Its problem says which pass it is. */
#define simd_attention_grad simd_attention

/* These have too little work to vectorise. */
#define simd_finish_moments fsl_reference_finish_moments
#define simd_finish_norm_sums fsl_reference_finish_norm_sums
#define simd_proto_logits fsl_reference_proto_logits
#define simd_proto_grad fsl_reference_proto_grad
#define simd_cross_entropy fsl_reference_cross_entropy
#define simd_unscale_gradients fsl_reference_unscale_gradients

extern const fsl_simd simd_table SIMD_SYMBOL(table);

const fsl_simd simd_table = {
#define FSL_KERNEL(name, args_type) .kernels.name = simd_##name,
#include "backend/kernels.def"
    .conv_algorithms = FSL_COUNT(algorithms),
    .conv_cost = conv_cost,
    .attention_cost = attention_cost,
};
