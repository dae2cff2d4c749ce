/* This program has its own LayerNorm, in which CMakeLists.txt has planted a fault: its row does not finish
 * the gradient of its bias. */
#include "testing.h"

#include <string.h>

#include "graph/step.h"

static bool build_step(const char *frozen, fsl_step_kind kind, fsl_error *err)
{
    fsl_graph *graph;
    fsl_step step;
    fsl_graph_options options = {.input = {4, 4, 3}, .freeze = &frozen, .freeze_count = frozen != NULL};
    REQUIRE(fsl_graph_parse(&graph, "planted",
                            "layers: [{name: norm, op: layer_norm}, {name: end, op: flatten}]", &options,
                            err),
            "%s", err->message);
    bool ok = fsl_step_build(&step, graph, kind, err);
    fsl_step_release(&step);
    fsl_graph_free(graph);
    return ok;
}

TEST(an_op_that_forgets_a_gradient_is_caught)
{
    fsl_error err;
    assert_false(build_step(NULL, FSL_STEP_TRAIN, &err));
    REQUIRE(strstr(err.message, "norm.bias would get 0 gradients"), "%s", err.message);
    assert_false(build_step(NULL, FSL_STEP_TRAIN_UNFUSED, &err));
}

TEST(it_runs_where_that_gradient_is_not_wanted)
{
    fsl_error err;
    REQUIRE_OK(build_step("norm.bias", FSL_STEP_TRAIN, &err));
    REQUIRE_OK(build_step(NULL, FSL_STEP_EVALUATE, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_op_that_forgets_a_gradient_is_caught),
                                       cmocka_unit_test(it_runs_where_that_gradient_is_not_wanted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
