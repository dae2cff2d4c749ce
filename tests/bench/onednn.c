/* oneDNN 2 and 3, which differ in how a primitive is described. */
#include <math.h>
#include <omp.h>
#include <oneapi/dnnl/dnnl.h>

#include "bench.h"

#if DNNL_VERSION_MAJOR >= 3
#define layout_create dnnl_memory_desc_create_with_tag
#define layout_destroy dnnl_memory_desc_destroy
#else
#define layout_create dnnl_memory_desc_init_by_tag
#define layout_destroy(l) ((void)(l))
#endif

void bench_onednn_limit(fsl_isa isa, int threads)
{
    omp_set_num_threads(threads);
    if (isa != fsl_widest_isa())
        dnnl_set_max_cpu_isa(isa == FSL_ISA_AVX2 ? dnnl_cpu_isa_avx2 : dnnl_cpu_isa_sse41);
}

typedef struct {
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_memory_desc_t x, weights, y;
    dnnl_dims_t strides, padding;
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t args[3];
} convolution;

/* NULL on failure. A backward primitive takes the forward one as a `hint`. */
static dnnl_primitive_desc_t describe(const convolution *c, fsl_conv_direction direction,
                                      dnnl_primitive_desc_t hint)
{
    dnnl_primitive_desc_t out = NULL;
    const dnnl_alg_kind_t direct = dnnl_convolution_direct;
#if DNNL_VERSION_MAJOR >= 3
    if (direction == FSL_CONV_FORWARD)
        dnnl_convolution_forward_primitive_desc_create(&out, c->engine, dnnl_forward_training, direct, c->x,
                                                       c->weights, NULL, c->y, c->strides, NULL, c->padding,
                                                       c->padding, NULL);
    else if (direction == FSL_CONV_DATA_GRAD)
        dnnl_convolution_backward_data_primitive_desc_create(&out, c->engine, direct, c->x, c->weights, c->y,
                                                             c->strides, NULL, c->padding, c->padding, hint,
                                                             NULL);
    else
        dnnl_convolution_backward_weights_primitive_desc_create(&out, c->engine, direct, c->x, c->weights,
                                                                NULL, c->y, c->strides, NULL, c->padding,
                                                                c->padding, hint, NULL);
#else
    dnnl_convolution_desc_t op;
    dnnl_status_t status;
    if (direction == FSL_CONV_FORWARD)
        status = dnnl_convolution_forward_desc_init(&op, dnnl_forward_training, direct, &c->x, &c->weights,
                                                    NULL, &c->y, c->strides, c->padding, c->padding);
    else if (direction == FSL_CONV_DATA_GRAD)
        status = dnnl_convolution_backward_data_desc_init(&op, direct, &c->x, &c->weights, &c->y, c->strides,
                                                          c->padding, c->padding);
    else
        status = dnnl_convolution_backward_weights_desc_init(&op, direct, &c->x, &c->weights, NULL, &c->y,
                                                             c->strides, c->padding, c->padding);
    if (status == dnnl_success) dnnl_primitive_desc_create(&out, &op, NULL, c->engine, hint);
#endif
    return out;
}

static bool bind_operands(convolution *c, dnnl_primitive_desc_t description, fsl_conv_direction direction,
                          float *const buffers[3])
{
    static const int roles[][3] = {
        [FSL_CONV_FORWARD] = {DNNL_ARG_SRC, DNNL_ARG_DST, DNNL_ARG_WEIGHTS},
        [FSL_CONV_DATA_GRAD] = {DNNL_ARG_DIFF_SRC, DNNL_ARG_DIFF_DST, DNNL_ARG_WEIGHTS},
        [FSL_CONV_WEIGHT_GRAD] = {DNNL_ARG_SRC, DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_WEIGHTS},
    };
    for (int i = 0; i < 3; i++) {
        c->args[i].arg = roles[direction][i];
        if (dnnl_memory_create(
                &c->args[i].memory,
                dnnl_primitive_desc_query_md(description, dnnl_query_exec_arg_md, c->args[i].arg), c->engine,
                buffers[i]) != dnnl_success)
            return false;
    }
    return true;
}

static bool execute(const convolution *c)
{
    return dnnl_primitive_execute(c->primitive, c->stream, 3, c->args) == dnnl_success &&
           dnnl_stream_wait(c->stream) == dnnl_success;
}

static void execute_again(void *context)
{
    execute(context);
}

double bench_onednn_seconds(const fsl_conv_problem *problem, float *x, float *y, float *weights)
{
    const fsl_window *w = &problem->window;
    convolution c = {.strides = {w->stride, w->stride}, .padding = {w->padding, w->padding}};
    layout_create(&c.x, 4, (dnnl_dims_t){problem->images, w->in_channels, w->in_height, w->in_width},
                  dnnl_f32, dnnl_nhwc);
    layout_create(&c.y, 4, (dnnl_dims_t){problem->images, w->out_channels, w->out_height, w->out_width},
                  dnnl_f32, dnnl_nhwc);
    layout_create(&c.weights, 4, (dnnl_dims_t){w->out_channels, w->in_channels, w->kernel, w->kernel},
                  dnnl_f32, dnnl_format_tag_any);
    dnnl_engine_create(&c.engine, dnnl_cpu, 0);
    dnnl_stream_create(&c.stream, c.engine, dnnl_stream_default_flags);
    dnnl_primitive_desc_t hint = describe(&c, FSL_CONV_FORWARD, NULL);
    dnnl_primitive_desc_t description = hint ? describe(&c, problem->direction, hint) : NULL;
    bool works = description && dnnl_primitive_create(&c.primitive, description) == dnnl_success &&
                 bind_operands(&c, description, problem->direction, (float *[]){x, y, weights}) &&
                 execute(&c);
    double seconds = works ? bench_seconds(execute_again, &c) : NAN;
    for (int i = 0; i < 3; i++)
        dnnl_memory_destroy(c.args[i].memory);
    dnnl_primitive_destroy(c.primitive);
    dnnl_primitive_desc_destroy(description);
    dnnl_primitive_desc_destroy(hint);
    layout_destroy(c.x);
    layout_destroy(c.y);
    layout_destroy(c.weights);
    dnnl_stream_destroy(c.stream);
    dnnl_engine_destroy(c.engine);
    return seconds;
}
