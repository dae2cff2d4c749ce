#include "testing.h"

#include "graph/step.h"

typedef struct {
    int passes, of_kind[FSL_NODE_KIND_COUNT];
    double forward_multiply_adds;
} census;

static census count(const char *model, fsl_graph_options options, fsl_step_kind kind)
{
    fsl_error err;
    fsl_graph *graph;
    fsl_step step;
    options.input = (fsl_shape){224, 224, 3};
    REQUIRE_OK(fsl_graph_load(&graph, model, &options, &err));
    REQUIRE_OK(fsl_step_build(&step, graph, kind, &err));
    census found = {.passes = step.pass_count};
    for (const fsl_node *node = step.nodes; node < step.nodes + step.node_count; node++) {
        found.of_kind[node->kind]++;
        found.forward_multiply_adds += node->backward ? 0 : fsl_node_multiply_adds(&step, node);
    }
    fsl_step_release(&step);
    fsl_graph_free(graph);
    return found;
}

TEST(resnet18_has_36_passes_and_no_gradient_of_its_input)
{
    census step = count("resnet18", (fsl_graph_options){0}, FSL_STEP_TRAIN);
    assert_int_equal(step.passes, 36);
    assert_int_equal(step.of_kind[FSL_NODE_WEIGHT_GRAD], 20);
    assert_int_equal(step.of_kind[FSL_NODE_CONV_GRAD], 19);
    REQUIRE(fabs(step.forward_multiply_adds / 1.81e9 - 1) <= 0.005, "%g", step.forward_multiply_adds);
}

TEST(adds_and_relus_fuse_into_batch_norm_unless_told_not_to)
{
    assert_int_equal(count("resnet18", (fsl_graph_options){0}, FSL_STEP_EVALUATE).of_kind[FSL_NODE_NORMALIZE],
                     20);
    int with_sums_of_gradients = 20 + 8 + 17 + 8;
    assert_int_equal(
        count("resnet18", (fsl_graph_options){0}, FSL_STEP_TRAIN_UNFUSED).of_kind[FSL_NODE_NORMALIZE],
        with_sums_of_gradients);
}

TEST(only_the_head_couples_images_under_frozen_statistics)
{
    assert_int_equal(count("resnet50", (fsl_graph_options){.freeze_bn = true}, FSL_STEP_TRAIN).passes, 2);
    assert_int_equal(count("resnet50", (fsl_graph_options){0}, FSL_STEP_EVALUATE).passes, 1);
}

TEST(gradients_stop_at_the_first_trained_layer)
{
    const char *names[] = {"conv1", "bn1", "layer1", "layer2", "layer3", "layer4.0"};
    census step = count("resnet18", (fsl_graph_options){.freeze = names, .freeze_count = FSL_COUNT(names)},
                        FSL_STEP_TRAIN);
    assert_int_equal(step.of_kind[FSL_NODE_WEIGHT_GRAD], 2);
    assert_int_equal(step.of_kind[FSL_NODE_CONV_GRAD], 1);
    assert_int_equal(step.of_kind[FSL_NODE_MAX_POOL_GRAD], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resnet18_has_36_passes_and_no_gradient_of_its_input),
        cmocka_unit_test(adds_and_relus_fuse_into_batch_norm_unless_told_not_to),
        cmocka_unit_test(only_the_head_couples_images_under_frozen_statistics),
        cmocka_unit_test(gradients_stop_at_the_first_trained_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
