/* The search against the best schedules. Work is that of the convolutions plus 12 multiply-adds for each
 * element written, over the same with nothing repeated. */
#include "testing.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "plan/search.h"

typedef struct {
    double shelf_mib, work;
} known_schedule;

/* Returns their sum. */
static double set_costs(double *costs, const fsl_step *step)
{
    double least = 0;
    for (int i = 0; i < step->node_count; i++) {
        const fsl_node *node = &step->nodes[i];
        size_t written = fsl_node_reduces(node) ? 0 : fsl_shape_elements(node->shape);
        costs[i] = fsl_node_multiply_adds(step, node) + 12.0 * (double)written;
        least += costs[i];
    }
    return least;
}

static double least_work_within(const fsl_schedules *found, const double *costs, double shelf_bytes)
{
    double best = INFINITY;
    for (const fsl_schedule *schedule = found->items; schedule < found->items + found->count; schedule++) {
        double work = 0;
        for (int i = 0; i < schedule->step->node_count; i++)
            work += costs[i] * fsl_schedule_times_computed(schedule, i);
        if ((double)schedule->shelf_bytes <= shelf_bytes) best = fmin(best, work);
    }
    return best;
}

static void require_as_good(const char *model, const known_schedule *known, size_t count)
{
    fsl_error err;
    fsl_graph *graph;
    fsl_step step;
    fsl_schedules found = {0};
    double costs[256];
    REQUIRE_OK(fsl_graph_load(&graph, model, &(fsl_graph_options){.input = {224, 224, 3}}, &err));
    REQUIRE_OK(fsl_step_build(&step, graph, FSL_STEP_TRAIN, &err));
    double least = set_costs(costs, &step);
    REQUIRE_OK(fsl_search(&found, &step, costs, FSL_SEARCH_ALL, FSL_SHELF_BY_IMAGE, &err));
    assert_int_equal(found.items[0].shelf_bytes, 0);
    REQUIRE_OK(fsl_search(&found, &step, costs, FSL_SEARCH_MODEST, FSL_SHELF_BY_IMAGE, &err));
    for (const known_schedule *target = known; target < known + count; target++) {
        double best = least_work_within(&found, costs, target->shelf_mib * FSL_MIB) / least;
        REQUIRE(best <= 1.05 * target->work, "%s in %g MiB: %.2f, not %.2f", model, target->shelf_mib, best,
                target->work);
    }
    fsl_schedules_release(&found);
    fsl_step_release(&step);
    fsl_graph_free(graph);
}

enum { MOST_PASSES = 8 };

/* Tries every schedule, by deciding for each pass and each value that it reads whether to load or to compute
 * it. */
typedef struct {
    const fsl_step *step;
    const double *costs;
    bool computed[64][MOST_PASSES];
    int64_t most_bytes;
    double best;
} enumeration;

static bool is_read(const enumeration *e, int value, int pass)
{
    for (int node = value + 1; node < e->step->node_count; node++)
        for (int i = 0; e->computed[node][pass] && i < FSL_NODE_INPUTS; i++)
            if (e->step->nodes[node].inputs[i] == value) return true;
    return false;
}

/* `stored` is what the values after `node` leave on the shelf after each pass. */
static void enumerate(enumeration *e, int node, const int64_t stored[MOST_PASSES], double work)
{
    if (work >= e->best) return;
    if (node < 0) {
        e->best = work;
        return;
    }
    const fsl_node *own = &e->step->nodes[node];
    unsigned needed = fsl_node_reduces(own) ? 1U << own->pass : 0;
    for (int pass = 0; pass < MOST_PASSES; pass++)
        needed |= (unsigned)is_read(e, node, pass) << pass;
    unsigned loadable = own->inputs[0] == FSL_NONE ? 0 : needed & (needed - 1), loads = loadable;
    do {
        int64_t more[MOST_PASSES] = {0}, bytes = (int64_t)fsl_round_up(fsl_node_bytes(own), FSL_ALIGNMENT);
        bool is_kept = false, fits = true;
        for (int pass = MOST_PASSES - 1; pass >= 0; pass--) {
            more[pass] = stored[pass] + is_kept * bytes;
            fits &= more[pass] <= e->most_bytes;
            e->computed[node][pass] = (needed & ~loads) >> pass & 1;
            if (needed >> pass & 1) is_kept = loads >> pass & 1;
        }
        if (fits) enumerate(e, node - 1, more, work + e->costs[node] * __builtin_popcount(needed & ~loads));
        loads = (loads - 1) & loadable;
    } while (loads != loadable);
}

TEST(on_a_small_network_the_search_is_within_5_percent_of_the_best)
{
    fsl_error err;
    fsl_graph *graph;
    fsl_step step;
    fsl_schedules found = {0};
    double costs[64];
    REQUIRE_OK(
        fsl_graph_parse(&graph, "small",
                        "blocks_from: resnet18\nlayers: [{name: a, op: conv, channels: 16, kernel: 3}, "
                        "{name: b, block: basic, width: 16}, {name: c, op: average_pool}]",
                        &(fsl_graph_options){.input = {18, 18, 3}}, &err));
    REQUIRE_OK(fsl_step_build(&step, graph, FSL_STEP_TRAIN, &err));
    assert_in_range(step.pass_count, 1, MOST_PASSES);
    set_costs(costs, &step);
    for (fsl_search_kind kind = 0; kind < FSL_SEARCH_KIND_COUNT; kind++)
        REQUIRE_OK(fsl_search(&found, &step, costs, kind, FSL_SHELF_BY_IMAGE, &err));
    for (int64_t values = 0; values <= 5; values++) {
        enumeration e = {&step, costs, .most_bytes = values * 16 * 16 * 16 * 4 + 1024, .best = INFINITY};
        enumerate(&e, step.node_count - 1, (int64_t[MOST_PASSES]){0}, 0);
        double ratio = least_work_within(&found, costs, (double)e.most_bytes) / e.best;
        REQUIRE(ratio >= 1 - 1e-9 && ratio <= 1.05, "with %d values: %.3f times the best", (int)values,
                ratio);
    }
    fsl_schedules_release(&found);
    fsl_step_release(&step);
    fsl_graph_free(graph);
}

/* These constants are data, and no bound. An integer programme, which is not part of the project, found
 * schedules with this shelf (less 0.57 MiB for the input, which is resident here) and this work at 224
 * pixels. They keep the search from getting worse on networks that are too large for the test above. */
TEST(the_search_is_within_5_percent_of_known_schedules)
{
    static const known_schedule fsl[] = {{109.43, 1.01}, {79.43, 1.05}, {61.43, 1.09}, {37.43, 1.23},
                                         {25.43, 1.57},  {18.43, 1.81}, {12.43, 2.13}, {6.43, 4.0}};
    static const known_schedule standard[] = {{11.43, 1.00}, {7.43, 1.03}, {5.43, 1.08}, {3.93, 1.21},
                                              {3.13, 1.27},  {2.43, 1.41}, {1.63, 1.58}, {0.83, 2.36}};
    require_as_good("resnet18-fsl", fsl, FSL_COUNT(fsl));
    require_as_good("resnet18", standard, FSL_COUNT(standard));
}

/* A ResNet of 284 convolutions, on which single moves find next to nothing. */
static fsl_graph *deep_resnet(void)
{
    fsl_error err;
    fsl_buffer yaml = {0};
    fsl_buffer_add(&yaml,
                   "blocks_from: resnet18\nlayers:\n- {name: stem, op: conv, channels: 16, kernel: 3}\n");
    for (int block = 0; block < 140; block++)
        fsl_buffer_add(&yaml, "- {name: block%d, block: %s, width: %d}\n", block,
                       block && block % 35 == 0 ? "halving" : "basic", 16 << (block / 35));
    fsl_buffer_add(&yaml, "- {name: features, op: average_pool}\n");
    char *text = fsl_buffer_finish(&yaml, &err);
    fsl_graph *graph;
    REQUIRE_OK(text &&
               fsl_graph_parse(&graph, "deep", text, &(fsl_graph_options){.input = {34, 34, 3}}, &err));
    free(text);
    return graph;
}

TEST(a_deep_network_needs_a_fraction_of_its_activations_for_one_more_forward_pass)
{
    static double costs[4096];
    fsl_error err;
    fsl_graph *graph = deep_resnet();
    fsl_step step;
    fsl_schedules found = {0};
    REQUIRE_OK(fsl_step_build(&step, graph, FSL_STEP_TRAIN, &err));
    assert_in_range(step.node_count, 1, FSL_COUNT(costs));
    double least = set_costs(costs, &step), convolution_bytes = 0;
    for (int i = 0; i < step.node_count; i++)
        convolution_bytes += step.nodes[i].kind == FSL_NODE_CONV ? (double)fsl_node_bytes(&step.nodes[i]) : 0;
    REQUIRE_OK(fsl_search(&found, &step, costs, FSL_SEARCH_MODEST, FSL_SHELF_BY_IMAGE, &err));
    double work = least_work_within(&found, costs, 0.25 * convolution_bytes) / least;
    REQUIRE(work <= 1.3, "%.2f times the work", work);
    fsl_schedules_release(&found);
    fsl_step_release(&step);
    fsl_graph_free(graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_a_small_network_the_search_is_within_5_percent_of_the_best),
        cmocka_unit_test(the_search_is_within_5_percent_of_known_schedules),
        cmocka_unit_test(a_deep_network_needs_a_fraction_of_its_activations_for_one_more_forward_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
