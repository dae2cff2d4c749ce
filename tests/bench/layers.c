/* Prints the rate of each convolution of a workload, by each algorithm, against the processor's measured
 * peak and against oneDNN. Rates count the operations of direct convolution, so Winograd's pass the peak. */
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "backend/host.h"
#include "base/random.h"
#include "base/system.h"
#include "base/units.h"
#include "bench.h"

static const char usage[] =
    "usage: bench_layers [options] WORKLOAD...\n"
    "  WORKLOAD      fsl224, standard224, episode84, resnet18-64, conv4-28, resnet50-224 or dinov2-small\n"
    "  --threads N   the default is the cores available\n"
    "  --isa NAME    baseline, AVX2 or AVX-512; the default is the widest here\n"
    "  --images N    in one call; the default is the workload's batch\n"
    "  --layer TEXT  only the lines whose layer and pass contain this\n"
    "  --rounds N    take the best of this many turns of each side; the default is 1\n"
    "  --bfloat16    give our side activations in bfloat16; the peak and oneDNN stay float32\n"
    "  --model       print milliseconds, measured and modelled, in place of rates\n";

typedef struct {
    int side, ins, outs, kernel, stride;
} layer;

/* Whose images are one line of tokens, but for the first layer's, and are never padded. */
#define TRANSFORMER "dinov2-small"

#define STAGE(side, ins)                                                                                     \
    {side, ins, 2 * (ins), 3, 2}, {side, ins, 2 * (ins), 1, 2},                                              \
    {                                                                                                        \
        ((side) + 1) / 2, 2 * (ins), 2 * (ins), 3, 1                                                         \
    }
#define STAGES(side)                                                                                         \
    {side, 64, 64, 3, 1}, STAGE(side, 64), STAGE(((side) + 1) / 2, 128), STAGE(((side) + 3) / 4, 256)
/* A stage of ResNet-50 that halves its input's side, with the layers that ResNet-18 does not have. */
#define BOTTLENECKS(side, width)                                                                             \
    {side, 2 * (width), width, 1, 1}, {side, width, width, 3, 2}, {side, 2 * (width), 4 * (width), 1, 2},    \
        {(side) / 2, width, 4 * (width), 1, 1},                                                              \
    {                                                                                                        \
        (side) / 2, 4 * (width), width, 1, 1                                                                 \
    }

typedef struct {
    const char *name;
    int batch;
    layer layers[19]; /* each shape once, then zeros */
} workload;

static const workload workloads[] = {
    {"fsl224", 6, {{224, 3, 64, 3, 1}, STAGES(224)}},
    {"standard224", 64, {{224, 3, 64, 7, 2}, STAGES(56)}},
    {"episode84", 75, {{84, 3, 64, 3, 1}, STAGES(84)}},
    {"resnet18-64", 100, {{64, 3, 64, 7, 2}, STAGES(16)}},
    {"conv4-28", 600, {{28, 1, 64, 3, 1}, {14, 64, 64, 3, 1}, {7, 64, 64, 3, 1}, {3, 64, 64, 3, 1}}},
    {"resnet50-224",
     16,
     {{56, 64, 64, 1, 1},
      {56, 64, 256, 1, 1},
      {56, 256, 64, 1, 1},
      BOTTLENECKS(56, 128),
      BOTTLENECKS(28, 256),
      BOTTLENECKS(14, 512)}},
    {TRANSFORMER,
     16,
     {{224, 3, 384, 14, 14},
      {257, 384, 1152, 1, 1},
      {257, 384, 384, 1, 1},
      {257, 384, 1536, 1, 1},
      {257, 1536, 384, 1, 1}}},
};

typedef struct {
    int threads, images, rounds;
    fsl_isa isa;
    fsl_precision precision;
    const char *layer;
    bool model;
    fsl_backend *be;
    double peak;
    fsl_error err;
} benchmark;

typedef struct {
    benchmark *bench;
    fsl_conv_args args;
    fsl_conv_pack_args pack;
    bool ok;
} call;

static void run_call(void *context)
{
    call *c = context;
    c->ok = c->ok && c->bench->be->kernels->conv_run(c->bench->be, &c->args, &c->bench->err);
}

static void pack_call(void *context)
{
    call *c = context;
    const fsl_kernels *kernels = c->bench->be->kernels;
    bool finishes = c->pack.problem.direction == FSL_CONV_WEIGHT_GRAD;
    c->ok = c->ok &&
            (finishes ? kernels->conv_finish : kernels->conv_prepare)(c->bench->be, &c->pack, &c->bench->err);
}

enum { X, Y, WEIGHTS, PACKED, WORKSPACE, BUFFERS };

/* One arena, with room for every algorithm in turn. Timings depend a little on the values, so they are
 * random. */
static bool allocate(float *buffers[BUFFERS], benchmark *bench, fsl_conv_problem problem)
{
    const fsl_window *w = &problem.window;
    size_t padded_filters = fsl_round_up(w->in_channels, 64) * fsl_round_up(w->out_channels, 64);
    size_t sizes[BUFFERS] = {
        [X] = sizeof(float) * problem.images * w->in_height * w->in_width * w->in_channels,
        [Y] = sizeof(float) * problem.images * w->out_height * w->out_width * w->out_channels,
        [WEIGHTS] = sizeof(float) * padded_filters * w->kernel * w->kernel};
    fsl_costs *costs = &bench->be->costs;
    for (problem.algorithm = 0; problem.algorithm < costs->conv_algorithms; problem.algorithm++) {
        fsl_conv_cost cost;
        if (!costs->conv(costs, &cost, &problem, &bench->err)) return false;
        sizes[PACKED] = FSL_MAX(sizes[PACKED], cost.packed_bytes);
        sizes[WORKSPACE] = FSL_MAX(sizes[WORKSPACE], cost.workspace_bytes);
    }
    size_t starts[BUFFERS + 1] = {0};
    for (int i = 0; i < BUFFERS; i++)
        starts[i + 1] = starts[i] + fsl_round_up(sizes[i], FSL_ALIGNMENT);
    void *arena;
    if (!bench->be->arena_alloc(bench->be, &arena, starts[BUFFERS], 0, &bench->err)) return false;
    for (int i = 0; i < BUFFERS; i++)
        buffers[i] = (float *)((char *)arena + starts[i]);
    fsl_random random = fsl_random_for(0, "benchmark", 0);
    for (float *value = buffers[X]; value < buffers[PACKED]; value++)
        *value = (float)fsl_random_uniform(&random, -1, 1);
    /* Two of these also make a float of the same size. */
    for (size_t i = 0; problem.precision == FSL_BFLOAT16 && i < starts[WEIGHTS] / sizeof(uint16_t); i++)
        fsl_precision_store(FSL_BFLOAT16, arena, (int64_t)i, (float)fsl_random_uniform(&random, -1, 1));
    return true;
}

typedef struct {
    fsl_conv_cost cost;
    double run, pack; /* the least seconds so far; infinite if the algorithm does not apply */
} timing;

static bool measure(timing *best, benchmark *bench, const fsl_conv_problem *problem,
                    float *const buffers[BUFFERS])
{
    const fsl_window *w = &problem->window;
    const fsl_conv_cost *cost = &best->cost;
    if (!bench->be->costs.conv(&bench->be->costs, &best->cost, problem, &bench->err)) return false;
    if (!cost->supported) return true;
    call c = {bench,
              {.problem = *problem,
               .x = {buffers[X], (int64_t)w->in_height * w->in_width * w->in_channels, problem->precision},
               .y = {buffers[Y], (int64_t)w->out_height * w->out_width * w->out_channels, problem->precision},
               .weights = buffers[cost->packed_bytes ? PACKED : WEIGHTS],
               .workspace = buffers[WORKSPACE],
               .workspace_bytes = cost->workspace_bytes,
               .first = true},
              {*problem, buffers[PACKED], buffers[WEIGHTS]},
              bench->be->kernels->conv_build(bench->be, problem, &bench->err)};
    best->pack = fmin(best->pack, cost->packed_bytes ? bench_seconds(pack_call, &c) : 0);
    best->run = fmin(best->run, bench_seconds(run_call, &c));
    return c.ok;
}

static void print_figures(const benchmark *bench, const fsl_conv_problem *problem, const timing *ours,
                          double onednn)
{
    const fsl_window *w = &problem->window;
    double operations =
        2.0 * (double)fsl_conv_weight_count(w) * w->out_height * w->out_width * problem->images;
    double least = INFINITY;
    for (const timing *t = ours; t < ours + bench->be->costs.conv_algorithms; t++) {
        least = fmin(least, t->run);
        if (!t->cost.supported)
            printf(" %*s", bench->model ? 27 : 14, "-");
        else if (bench->model)
            printf(" %7.2f %7.2f %5.2f %5.2f", 1e3 * t->run, 1e3 * t->cost.seconds, 1e3 * t->pack,
                   1e3 * t->cost.pack_seconds);
        else
            printf(" %14.0f", 1e-9 * operations / t->run);
    }
    if (!bench->model)
        printf(" %7.0f %9.2f %11.2f", 1e-9 * operations / onednn, operations / least / bench->peak,
               onednn / least);
    printf("\n");
}

static bool print_line(benchmark *bench, fsl_conv_problem problem)
{
    static const char *const passes[] = {"forward", "data", "weights"};
    const fsl_window *w = &problem.window;
    char label[64];
    snprintf(label, sizeof label, "%3d px %4d>%-4d %dx%d/%d %s", w->in_width, w->in_channels, w->out_channels,
             w->kernel, w->kernel, w->stride, passes[problem.direction]);
    if (bench->layer && !strstr(label, bench->layer)) return true;
    float *buffers[BUFFERS];
    if (!allocate(buffers, bench, problem)) return false;
    timing ours[FSL_MAX_CONV_ALGORITHMS];
    for (size_t i = 0; i < FSL_COUNT(ours); i++)
        ours[i] = (timing){.run = INFINITY, .pack = INFINITY};
    double onednn = INFINITY;
    bool ok = true;
    for (int round = 0; ok && round < bench->rounds; round++) {
        for (problem.algorithm = 0; ok && problem.algorithm < bench->be->costs.conv_algorithms;
             problem.algorithm++)
            ok = measure(&ours[problem.algorithm], bench, &problem, buffers);
        if (ok && !bench->model)
            onednn = fmin(onednn, bench_onednn_seconds(&problem, buffers[X], buffers[Y], buffers[WEIGHTS]));
    }
    if (ok) {
        printf("%-32s", label);
        print_figures(bench, &problem, ours, onednn);
    }
    bench->be->arena_free(bench->be, buffers[X]);
    return ok;
}

static bool print_heading(benchmark *bench, const char *name, int images)
{
    printf("\n%s, %d images a call; %s; peak %.0f GFLOP/s\n%-32s", name, images, bench->be->description,
           1e-9 * bench->peak, bench->model ? "ms: run, model, pack, model" : "GFLOP/s");
    fsl_conv_problem any = {{4, 4, 1, 4, 4, 1, 3, 1, 1, 1}, .images = 1, .precision = FSL_BFLOAT16};
    for (; any.algorithm < bench->be->costs.conv_algorithms; any.algorithm++) {
        fsl_conv_cost cost;
        if (!bench->be->costs.conv(&bench->be->costs, &cost, &any, &bench->err)) return false;
        printf(" %*s", bench->model ? 27 : 14, cost.supported ? cost.name : "other");
    }
    printf("%s\n", bench->model ? "" : "  oneDNN best/peak best/oneDNN");
    return true;
}

static fsl_window window_of(const layer *l, bool transformer)
{
    int side = FSL_CEIL_DIV(l->side, l->stride);
    fsl_window w = {
        l->side, l->side, l->ins, side, side, l->outs, l->kernel, l->stride, transformer ? 0 : l->kernel / 2,
        1};
    if (transformer && l->kernel == 1) w.in_height = w.out_height = 1;
    return w;
}

static bool print_workload(benchmark *bench, const char *name)
{
    const workload *chosen = NULL;
    for (size_t i = 0; i < FSL_COUNT(workloads); i++)
        if (strcmp(workloads[i].name, name) == 0) chosen = &workloads[i];
    if (!chosen) return fsl_reject(&bench->err, "there is no workload '%s'\n%s", name, usage);
    int images = bench->images ? bench->images : chosen->batch;
    if (!print_heading(bench, name, images)) return false;
    for (const layer *l = chosen->layers; l->side; l++) {
        fsl_window window = window_of(l, strcmp(name, TRANSFORMER) == 0);
        for (int direction = FSL_CONV_FORWARD; direction <= FSL_CONV_WEIGHT_GRAD; direction++) {
            if (direction == FSL_CONV_DATA_GRAD && l->ins <= FSL_MAX_IMAGE_CHANNELS)
                continue; /* images need none */
            if (!print_line(bench, (fsl_conv_problem){window, (fsl_conv_direction)direction, .images = images,
                                                      .precision = bench->precision}))
                return false;
        }
    }
    return true;
}

static bool parse_count(int *out, const char *text)
{
    int64_t value = 0;
    bool ok = fsl_parse_integer(&value, text) && value >= 1 && value <= 4096;
    *out = (int)value;
    return ok;
}

static bool parse_isa(fsl_isa *out, const char *text)
{
    for (*out = 0; *out < FSL_ISA_COUNT; (*out)++)
        if (strcasecmp(text, fsl_isa_name(*out)) == 0) return true;
    return false;
}

static bool parse_options(benchmark *bench, int argc, char **argv)
{
    static const struct option options[] = {
        {"threads", required_argument, NULL, 't'}, {"isa", required_argument, NULL, 'i'},
        {"images", required_argument, NULL, 'n'},  {"layer", required_argument, NULL, 'l'},
        {"rounds", required_argument, NULL, 'r'},  {"bfloat16", no_argument, NULL, 'b'},
        {"model", no_argument, NULL, 'm'},         {0}};
    bool ok = true;
    for (int option; ok && (option = getopt_long(argc, argv, "", options, NULL)) != -1;)
        switch (option) {
        case 't': ok = parse_count(&bench->threads, optarg); break;
        case 'n': ok = parse_count(&bench->images, optarg); break;
        case 'r': ok = parse_count(&bench->rounds, optarg); break;
        case 'i': ok = parse_isa(&bench->isa, optarg); break;
        case 'l': bench->layer = optarg; break;
        case 'b': bench->precision = FSL_BFLOAT16; break;
        case 'm': bench->model = true; break;
        default: ok = false;
        }
    return (ok && optind < argc) || fsl_reject(&bench->err, "%s", usage);
}

int main(int argc, char **argv)
{
    benchmark bench = {.threads = fsl_cores_available(), .rounds = 1, .isa = fsl_widest_isa()};
    bool ok = parse_options(&bench, argc, argv) &&
              fsl_cpu_open_isa(&bench.be, bench.threads, bench.isa, &bench.err);
    if (ok) {
        bench_onednn_limit(bench.isa, bench.threads);
        bench.peak = bench_peak(bench.isa, bench.threads);
    }
    for (int i = optind; ok && i < argc; i++)
        ok = print_workload(&bench, argv[i]);
    if (bench.be) bench.be->close(bench.be);
    if (!ok) fprintf(stderr, "%s\n", bench.err.message);
    return ok ? 0 : bench.err.status;
}
