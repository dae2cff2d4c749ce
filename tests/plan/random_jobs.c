#include "random_jobs.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/random.h"
#include "runtime/heads.h"
#include "testing.h"

typedef struct {
    fsl_random random;
    fsl_buffer text;
    fsl_shape shape; /* of the last layer */
    int count;
    bool joins_images; /* it may have BatchNorm */
} sketch;

static int between(sketch *s, int least, int most)
{
    return least + (int)fsl_random_below(&s->random, (uint64_t)most - (uint64_t)least + 1);
}

/* Layers are named l1, l2 and so on; l0 stands for the input. */
FSL_PRINTF(3) static int add(sketch *s, int from, const char *format, ...)
{
    char rest[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(rest, sizeof rest, format, arguments);
    va_end(arguments);
    fsl_buffer_add(&s->text, "- {name: l%d, %s", ++s->count, rest);
    if (from != FSL_NONE) fsl_buffer_add(&s->text, from ? ", from: l%d" : ", from: input", from);
    fsl_buffer_add(&s->text, "}\n");
    return s->count;
}

static int add_conv(sketch *s, int from, int channels, int stride, int groups)
{
    int kernel = between(s, 0, 1) ? 3 : 1;
    return add(s, from, "op: conv, channels: %d, kernel: %d, stride: %d, padding: %d, groups: %d, bias: %s",
               channels, kernel, stride, kernel / 2, groups, between(s, 0, 3) ? "false" : "true");
}

static int add_elementwise(sketch *s, int from)
{
    static const char *const norms[] = {"layer_norm, epsilon: 0.1", "scale, start: 0.7",
                                        "position_embedding"};
    static const char *const activations[] = {
        "relu", "relu", "relu",    "relu, slope: 0.2", "relu, slope: 0.2",
        "gelu", "silu", "sigmoid", "hardswish",        "hard_sigmoid"};
    if (between(s, 0, 4))
        from = add(s, from, "op: %s",
                   s->joins_images && between(s, 0, 4) ? "batch_norm" : norms[between(s, 0, 2)]);
    if (between(s, 0, 2))
        from = add(s, from, "op: %s", activations[between(s, 0, FSL_COUNT(activations) - 1)]);
    return from;
}

static int add_pair(sketch *s, const char *op, int a, int b)
{
    return add(s, FSL_NONE, "op: %s, from: [l%d, l%d]", op, a, b);
}

/* Some layers that end in the shape that they started from. */
static int add_branch(sketch *s, int from, int other)
{
    int channels = s->shape.channels;
    switch (between(s, 0, 9)) {
    case 0: return add_conv(s, from, channels, 1, channels);
    case 1: return add_conv(s, add_conv(s, from, 2 * channels, 1, channels), channels, 1, channels);
    case 2: return add(s, add_pair(s, "concat", from, other), "op: linear, channels: %d", channels);
    case 3: return add_pair(s, "multiply", from, add(s, add(s, other, "op: average_pool"), "op: sigmoid"));
    case 4:
        return add(s, add(s, from, "op: linear, channels: %d", 3 * channels), "op: attention, heads: %d",
                   2 - channels % 2);
    case 5: return add(s, from, "op: average_pool, kernel: 3, stride: 1, padding: 1");
    default: return add_conv(s, from, channels, 1, 1);
    }
}

/* Sums and chains among values of one shape; any of them may be read again, by any number of layers. */
static int add_tangle(sketch *s, int first)
{
    int alike[16] = {first}, count = 1, last = first;
    for (int links = between(s, 0, 4); links > 0; links--) {
        if (between(s, 0, 3)) {
            last = add_branch(s, last, alike[between(s, 0, count - 1)]);
            alike[count++] = last;
            last = add_elementwise(s, last);
            alike[count++] = last;
        }
        if (between(s, 0, 2)) {
            int other = alike[between(s, 0, count - 1)];
            last = between(s, 0, 1) ? add_pair(s, "add", last, other) : add_pair(s, "add", other, last);
        }
        alike[count++] = last;
        if (between(s, 0, 1)) last = add_elementwise(s, last);
    }
    return last;
}

static int add_ending(sketch *s, int last)
{
    if (between(s, 0, 3)) return add(s, last, between(s, 0, 1) ? "op: average_pool" : "op: flatten");
    last = add(s, add(s, last, "op: class_token"), "op: linear, channels: %d", 3 * s->shape.channels);
    return add(s, add_tangle(s, add(s, last, "op: attention, heads: 1")), "op: first_token");
}

static char *sketch_model(sketch *s)
{
    fsl_error err;
    s->joins_images = between(s, 0, 4);
    fsl_buffer_add(&s->text, "layers:\n");
    int last = between(s, 0, 4) ? 0 : add_elementwise(s, 0);
    if (between(s, 0, 7) == 0) last = add(s, last, "op: patch_embedding, channels: 4, kernel: 1");
    for (int stages = between(s, 1, 3); stages > 0; stages--) {
        s->shape.channels = between(s, 2, 7);
        last = add_tangle(s, add_conv(s, last, s->shape.channels, between(s, 0, 3) ? 1 : 2, 1));
        if (between(s, 0, 2) > 0) continue;
        if (between(s, 0, 1)) last = add_elementwise(s, last);
        last = add(s, last,
                   between(s, 0, 3) ? "op: max_pool, kernel: 3, stride: 2, padding: 1"
                                    : "op: average_pool, kernel: 2, ceil_mode: true");
    }
    last = add_ending(s, last);
    if (between(s, 0, 3) == 0) add_conv(s, last, between(s, 3, 9), 1, 1);
    char *text = fsl_buffer_finish(&s->text, &err);
    REQUIRE(text, "%s", err.message);
    return text;
}

random_job random_job_open(uint64_t seed, fsl_precision precision)
{
    fsl_error err;
    sketch s = {.random = fsl_random_for(seed, "job", 0)};
    random_job job = {.seed = seed, .device = quirky_device_open(seed)};
    char *text = sketch_model(&s), frozen[3][16];
    fsl_graph_options options = {.precision = precision,
                                 .freeze = (const char *[]){frozen[0], frozen[1], frozen[2]}};
    options.input.height = between(&s, 5, 13);
    options.input.width = between(&s, 5, 13);
    options.input.channels = between(&s, 0, 1) ? 3 : 1;
    options.freeze_bn = between(&s, 0, 5) == 0;
    options.clip_norm = between(&s, 0, 5) ? 0 : 0.5F;
    options.spare_biases = between(&s, 0, 5) == 0;
    for (int count = between(&s, -3, 3); count > 0; count--)
        snprintf(frozen[options.freeze_count++], sizeof frozen[0], "l%d", between(&s, 1, s.count));
    if (between(&s, 0, 1)) {
        options.head = fsl_head_of(FSL_HEAD_LINEAR);
        options.classes = between(&s, 2, 6);
        job.batch.images = between(&s, 6, 21);
    } else {
        options.head = fsl_head_of(FSL_HEAD_PROTO);
        job.batch.ways = between(&s, 2, 5);
        job.batch.shots = between(&s, 1, 2);
        job.batch.images = job.batch.ways * (job.batch.shots + between(&s, 2, 3));
    }
    REQUIRE(fsl_graph_parse(&job.graph, "random", text, &options, &err), "%s in\n%s", err.message, text);
    free(text);
    REQUIRE_OK(fsl_planner_create(&job.planner, job.graph, &job.device->costs, 1, &err));
    return job;
}

void random_job_close(random_job *job)
{
    fsl_planner_free(job->planner);
    fsl_graph_free(job->graph);
    job->device->close(job->device);
}

fsl_plan *random_job_plan(random_job *job, fsl_plan_kind kind, size_t budget)
{
    fsl_error err;
    fsl_plan *plan;
    REQUIRE(fsl_planner_plan(job->planner, &plan, job->batch, (fsl_plan_request){kind, budget}, &err),
            "seed %d, %s: %s", (int)job->seed, fsl_plan_kind_name(kind), err.message);
    return plan;
}
