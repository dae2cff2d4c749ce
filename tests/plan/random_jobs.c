#include "random_jobs.h"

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
} sketch;

static int between(sketch *s, int least, int most)
{
    return least + (int)fsl_random_below(&s->random, (uint64_t)most - (uint64_t)least + 1);
}

/* Layers are named l1, l2 and so on; l0 stands for the input. */
static int add(sketch *s, int from, const char *rest)
{
    fsl_buffer_add(&s->text, "- {name: l%d, %s", ++s->count, rest);
    if (from != FSL_NONE) fsl_buffer_add(&s->text, from ? ", from: l%d" : ", from: input", from);
    fsl_buffer_add(&s->text, "}\n");
    return s->count;
}

static int add_conv(sketch *s, int from, int channels, int stride)
{
    char rest[128];
    int kernel = between(s, 0, 1) ? 3 : 1;
    snprintf(rest, sizeof rest, "op: conv, channels: %d, kernel: %d, stride: %d, padding: %d, bias: %s",
             channels, kernel, stride, kernel / 2, between(s, 0, 3) ? "false" : "true");
    return add(s, from, rest);
}

static int add_elementwise(sketch *s, int from)
{
    if (between(s, 0, 4))
        from = add(s, from, between(s, 0, 4) ? "op: batch_norm" : "op: layer_norm, epsilon: 0.1");
    if (between(s, 0, 2)) from = add(s, from, between(s, 0, 1) ? "op: relu" : "op: relu, slope: 0.2");
    return from;
}

static int add_sum(sketch *s, int a, int b)
{
    char rest[64];
    snprintf(rest, sizeof rest, "op: add, from: [l%d, l%d]", a, b);
    return add(s, FSL_NONE, rest);
}

/* Sums and chains among values of one shape; any of them may be read again, by any number of layers. */
static int add_tangle(sketch *s, int first)
{
    int last = first;
    for (int links = between(s, 0, 4); links > 0; links--) {
        if (between(s, 0, 3)) last = add_elementwise(s, add_conv(s, last, s->shape.channels, 1));
        if (between(s, 0, 2)) {
            int other = between(s, first, s->count);
            last = between(s, 0, 1) ? add_sum(s, last, other) : add_sum(s, other, last);
        }
        if (between(s, 0, 1)) last = add_elementwise(s, last);
    }
    return last;
}

static char *sketch_model(sketch *s)
{
    fsl_error err;
    fsl_buffer_add(&s->text, "layers:\n");
    int last = between(s, 0, 4) ? 0 : add_elementwise(s, 0);
    for (int stages = between(s, 1, 3); stages > 0; stages--) {
        s->shape.channels = between(s, 2, 7);
        last = add_tangle(s, add_conv(s, last, s->shape.channels, between(s, 0, 3) ? 1 : 2));
        if (between(s, 0, 2) > 0) continue;
        if (between(s, 0, 1)) last = add_elementwise(s, last);
        last = add(s, last, "op: max_pool, kernel: 3, stride: 2, padding: 1");
    }
    last = add(s, last, between(s, 0, 1) ? "op: average_pool" : "op: flatten");
    if (between(s, 0, 3) == 0) add_conv(s, last, between(s, 3, 9), 1);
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
