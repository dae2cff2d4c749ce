/* A plan's moved_bytes and copied_bytes, against the bytes that the kernels really load and store. */
#include <cuda_runtime_api.h>

#include "cuda/fixture.h"
#include "plan/planner.h"
#include "plan/resident.h"
#include "runtime/heads.h"
#include "runtime/network.h"

enum { IMAGES = 12, SIDE = 32, CHANNELS = 3 };

static const char model[] = "layers:\n"
                            "  - {name: conv1, op: conv, channels: 16, kernel: 3, stride: 2, padding: 1}\n"
                            "  - {name: norm1, op: batch_norm}\n"
                            "  - {name: relu1, op: relu}\n"
                            "  - {name: pool, op: max_pool, kernel: 3, stride: 2, padding: 1}\n"
                            "  - {name: conv2, op: conv, channels: 16, kernel: 3, padding: 1, bias: true}\n"
                            "  - {name: norm2, op: batch_norm}\n"
                            "  - {name: sum, op: add, from: [norm2, pool]}\n"
                            "  - {name: relu2, op: relu}\n"
                            "  - {name: features, op: average_pool}\n";

typedef struct {
    size_t moved_bytes, copied_bytes;
} traffic;

/* The back end's own kernels, and what became of the stand-in's count during some of them. */
static const fsl_kernels *real;
static size_t in_copies, in_convolutions;

static size_t traffic_so_far(void)
{
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess, "%s", standin.violation);
    return standin.traffic_bytes;
}

#define COUNTED(name, args_type, total)                                                                      \
    static bool name(fsl_backend *be, const args_type *args, fsl_error *err)                                 \
    {                                                                                                        \
        size_t before = traffic_so_far();                                                                    \
        bool ok = real->name(be, args, err);                                                                 \
        (total) += traffic_so_far() - before;                                                                \
        return ok;                                                                                           \
    }

COUNTED(copy, fsl_unary_args, in_copies)
COUNTED(conv_prepare, fsl_conv_pack_args, in_convolutions)
COUNTED(conv_run, fsl_conv_args, in_convolutions)

static traffic watch_a_step(fsl_backend *be, const fsl_plan *plan)
{
    fsl_error err;
    fsl_network *net;
    const fsl_network_options options = {.std = {1, 1, 1}, .scale = 1};
    REQUIRE_OK(fsl_network_create(&net, plan, be, &options, &err) && fsl_network_initialize(net, 0, &err) &&
               fsl_network_set_loss_scale(net, (fsl_loss_scale){.scale = 1}, &err));
    static uint8_t pixels[IMAGES * SIDE * SIDE * CHANNELS];
    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = (uint8_t)(i * i % 251);
    const int32_t labels[IMAGES] = {0, 1};

    real = be->kernels;
    fsl_kernels counted = *real;
    counted.copy = copy;
    counted.conv_prepare = conv_prepare;
    counted.conv_run = conv_run;
    be->kernels = &counted;
    in_copies = in_convolutions = 0;
    size_t before = traffic_so_far();
    standin.counts_traffic = true;

    const fsl_optimizer sgd = {FSL_OPTIMIZER_SGD, .lr = 0.01, .momentum = 0.9, .weight_decay = 1e-4,
                               .step = 1};
    fsl_score score;
    REQUIRE_OK(fsl_network_load_batch(net, pixels, labels, &err) && fsl_network_start_step(net, &sgd, &err) &&
               fsl_network_finish_step(net, &score, &err));
    traffic seen = {.moved_bytes = traffic_so_far() - before - in_convolutions, .copied_bytes = in_copies};
    standin.counts_traffic = false;
    be->kernels = real;
    fsl_network_free(net);
    return seen;
}

static void check_plans(fsl_precision precision)
{
    fsl_error err;
    const fsl_graph_options shape = {
        .input = {SIDE, SIDE, CHANNELS}, .head = fsl_head_of(FSL_HEAD_PROTO), .precision = precision};
    fsl_backend *be = open_standin(true);
    fsl_graph *graph;
    fsl_planner *planner;
    REQUIRE_OK(fsl_graph_parse(&graph, "small", model, &shape, &err) &&
               fsl_planner_create(&planner, graph, &be->costs, 1, &err));
    for (fsl_plan_kind kind = FSL_PLAN_REUSE; kind <= FSL_PLAN_MIN; kind++) {
        fsl_plan *plan;
        const fsl_batch_shape episode = {IMAGES, .ways = 2, .shots = 2};
        REQUIRE_OK(fsl_planner_plan(planner, &plan, episode, (fsl_plan_request){.kind = kind}, &err));
        traffic stated = {(size_t)plan->training.work.moved_bytes, (size_t)plan->training.work.copied_bytes};
        traffic seen = watch_a_step(be, plan);
        /* The stand-in does not see the head's. */
        size_t head = fsl_head_needs_of(plan->training.step, episode, &be->costs).moved_bytes;
        REQUIRE(seen.copied_bytes == stated.copied_bytes && seen.moved_bytes + head == stated.moved_bytes,
                "%s, %s: the plan states %zu bytes moved and %zu copied; the stand-in saw %zu + %zu and %zu",
                fsl_precision_name(precision), fsl_plan_kind_name(kind), stated.moved_bytes,
                stated.copied_bytes, seen.moved_bytes, head, seen.copied_bytes);
        fsl_plan_free(plan);
    }
    fsl_planner_free(planner);
    fsl_graph_free(graph);
    close_standin(be);
}

TEST(a_plan_states_the_traffic_that_its_step_has)
{
    for (fsl_precision precision = 0; precision < FSL_PRECISION_COUNT; precision++)
        check_plans(precision);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST_ON_STANDIN(a_plan_states_the_traffic_that_its_step_has)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
