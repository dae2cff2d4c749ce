#include <stdio.h>

#include "graph/step.h"
#include "testing.h"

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

static void require_input(const char *layers, fsl_shape image, fsl_shape stored, int zero_channels,
                          int reader)
{
    fsl_error err;
    fsl_graph *graph;
    fsl_step step;
    char model[512];
    snprintf(model, sizeof model, "layers:\n%s- {name: features, op: average_pool}\n", layers);
    REQUIRE_OK(fsl_graph_parse(&graph, "model", model, &(fsl_graph_options){.input = image}, &err));
    REQUIRE_OK(fsl_step_build(&step, graph, FSL_STEP_TRAIN, &err));
    fsl_step_pad_input(&step, 8);
    assert_memory_equal(&step.nodes[0].shape, &stored, sizeof stored);
    assert_int_equal(step.input_zero_channels, zero_channels);
    assert_int_equal(step.in_blocks_for, reader);
    fsl_step_release(&step);
    fsl_graph_free(graph);
}

#define STEM(window) "- {name: a, op: conv, channels: 4, " window "}\n"

TEST(an_image_is_cut_into_blocks_for_a_strided_convolution_that_reads_it_alone)
{
    const fsl_shape image = {224, 223, 3};
    require_input(STEM("kernel: 7, stride: 2, padding: 3"), image, (fsl_shape){115, 115, 16}, 4, 1);
    require_input(STEM("kernel: 14, stride: 14"), image, (fsl_shape){16, 15, 592}, 4, 1);
    require_input(STEM("kernel: 16, stride: 16"), image, (fsl_shape){14, 13, 768}, 0, 1);
    require_input(STEM("kernel: 3"), image, (fsl_shape){224, 223, 8}, 5, 0);
    require_input(STEM("kernel: 1, stride: 2"), image, (fsl_shape){224, 223, 8}, 5, 0);
    require_input(
        STEM("kernel: 2, stride: 2") "- {name: b, op: conv, from: input, channels: 4, kernel: 2, stride: 2}\n"
                                     "- {name: c, op: add, from: [a, b]}\n",
        image, (fsl_shape){224, 223, 8}, 5, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resnet18_has_36_passes_and_no_gradient_of_its_input),
        cmocka_unit_test(adds_and_relus_fuse_into_batch_norm_unless_told_not_to),
        cmocka_unit_test(only_the_head_couples_images_under_frozen_statistics),
        cmocka_unit_test(gradients_stop_at_the_first_trained_layer),
        cmocka_unit_test(an_image_is_cut_into_blocks_for_a_strided_convolution_that_reads_it_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
