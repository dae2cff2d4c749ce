#include "testing.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "graph/graph.h"
#include "runtime/heads.h"

static const fsl_graph_options at_224 = {.input = {224, 224, 3}};

static size_t trained_values(const fsl_graph *graph)
{
    size_t total = 0;
    for (int i = 0; i < graph->parameter_count; i++)
        total += graph->parameters[i].trained ? graph->parameters[i].count : 0;
    return total;
}

TEST(built_in_models_have_their_peers_sizes)
{
    static const struct {
        const char *name;
        size_t parameters;
        int features;
    } models[] = {{"conv4", 113088, 64 * 14 * 14},      {"resnet12", 12424320, 640},
                  {"resnet18", 11176512, 512},          {"resnet18-fsl", 11168832, 512},
                  {"resnet34", 21284672, 512},          {"resnet50", 23508032, 2048},
                  {"resnet101", 42500160, 2048},        {"resnet152", 58143808, 2048},
                  {"dinov2-small", 21628800, 384},      {"dinov2-base", 85724928, 768},
                  {"vit-small", 21665664, 384},         {"vit-base", 85798656, 768},
                  {"convnext-tiny", 27820128, 768},     {"efficientnet-b0", 4007548, 1280},
                  {"mobilenetv3-large", 4202032, 1280}, {"resnext50", 22979904, 2048},
                  {"wide-resnet50", 66834240, 2048},    {"seresnet50", 26039024, 2048},
                  {"resnet18d", 11195744, 512}};
    assert_null(fsl_builtin_model_name(FSL_COUNT(models)));
    for (size_t i = 0; i < FSL_COUNT(models); i++) {
        fsl_error err;
        fsl_graph *graph;
        REQUIRE_OK(fsl_graph_load(&graph, models[i].name, &at_224, &err));
        assert_int_equal(trained_values(graph), models[i].parameters);
        assert_int_equal(graph->feature_width, models[i].features);
        fsl_graph_free(graph);
    }
}

TEST(a_users_file_may_nest_blocks_and_borrow_them)
{
    fsl_error err;
    fsl_graph *graph;
    test_write_text("nets/mine.yaml", "\xef\xbb\xbf"
                                      "blocks_from: resnet18\r\n"
                                      "blocks:\r\n"
                                      "  pair: [{name: [a, b], block: basic, width: $size}]\r\n"
                                      "layers:\r\n"
                                      "  - {name: stem, op: conv, channels: 8, kernel: 3}\r\n"
                                      "  - {name: body, block: pair, size: 8}\r\n"
                                      "  - {name: skip, op: add, from: [stem, body]}\r\n"
                                      "  - {name: out, op: flatten}\r\n");
    REQUIRE_OK(fsl_graph_load(
        &graph, "nets/mine.yaml",
        &(fsl_graph_options){.input = {6, 5, 1}, .head = fsl_head_of(FSL_HEAD_LINEAR), .classes = 3}, &err));
    assert_string_equal(graph->name, "mine");
    assert_int_equal(graph->feature_width, 4 * 3 * 8);
    const fsl_layer *skip = &graph->layers[graph->layer_count - 2];
    assert_string_equal(graph->layers[skip->inputs[1]].name, "body.b.relu2");
    assert_string_equal(graph->parameters[graph->classifier[FSL_ROLE_BIAS]].name, "fc.bias");
    fsl_graph_free(graph);
}

TEST(freezing_takes_whole_names_or_prefixes_up_to_a_dot)
{
    fsl_error err;
    fsl_graph *graph;
    const char *names[] = {"conv1", "bn1", "layer1", "maxpool", "fc"};
    fsl_graph_options options = {.input = at_224.input, .freeze = names, .freeze_count = FSL_COUNT(names)};
    REQUIRE_OK(fsl_graph_load(&graph, "resnet18", &options, &err));
    assert_int_equal(trained_values(graph), 11176512 - 9408 - 128 - 4 * (36864 + 128));
    fsl_graph_free(graph);
    names[0] = "layer";
    REQUIRE_ERROR(fsl_graph_load(&graph, "resnet18", &options, &err), FSL_BAD_INPUT, "no layer 'layer'");
}

TEST(mistakes_are_named_with_their_line)
{
    static const char *const cases[][2] = {
        {"", "needs a list under 'layers'"},
        {"layer: []", "m.yaml:1: unknown key 'layer'; did you mean 'layers'?"},
        {"layers: []", "one or more layers"},
        {"layers: [relu]", "a map with a name"},
        {"layers:\n- {name: a, op: cnov}", "m.yaml:2: unknown op 'cnov'; did you mean 'conv'?"},
        {"layers:\n- {name: a}", "needs 'op' or 'block'"},
        {"layers:\n- {name: a, op: conv, kernel: 3}", "conv needs 'channels'"},
        {"layers:\n- {name: a, op: conv, channels: 4, kernel: 3, strid: 2}", "did you mean 'stride'?"},
        {"layers:\n- {name: a, op: conv, channels: 4x, kernel: 3}", "channels is '4x'"},
        {"layers:\n- {name: a, op: conv, channels: 4, kernel: 1, padding: 1}", "padding 1 must be less"},
        {"layers:\n- {name: a, op: conv, channels: 4, kernel: 9}", "raise data.image_size"},
        {"layers:\n- {name: a, op: max_pool, kernel: 2, padding: 2}", "at most half"},
        {"layers:\n- {name: a, op: relu, slope: -1}", "from 0 to 1"},
        {"layers:\n- {name: [a, a], op: relu}", "'a' is taken"},
        {"layers:\n- {name: fc, op: flatten}", "'fc' is taken"},
        {"layers:\n- {name: a b, op: relu}", "cannot be a name"},
        {"layers:\n- {name: a, op: add}", "two layers"},
        {"layers:\n- {name: a, op: relu, from: b}", "no layer 'b'"},
        {"layers:\n- {name: a, op: max_pool, kernel: 2}\n- {name: b, op: add, from: [a, input]}",
         "cannot add 4x4x3 to 8x8x3"},
        {"layers:\n- {name: a, op: relu}\n- {name: b, op: flatten, from: input}",
         "nothing reads the layer 'a'"},
        {"layers:\n- {name: a, op: relu}", "end with average_pool or flatten"},
        {"layers:\n- {name: a, block: b}", "no block 'b'"},
        {"blocks: {b: [{name: a, block: b}]}\nlayers: [{name: a, block: b}]", "use itself"},
        {"blocks_from: resnet18\nlayers: [{name: a, block: basic}]", "m.yaml:2: $width has no value"},
        {"blocks_from: resnet18\nlayers: [{name: a, block: basic, width: 3, strid: 2}]", "has no $strid"},
        {"blocks_from: resnet18\nlayers: [{name: a, block: basic, width: 4}]", "m.yaml:2: a.add: cannot add"},
        {"layers:\n- {name: a, op: conv, channels: 4, kernel: 1, groups: 2}",
         "2 groups cannot share 3 input"},
        {"layers:\n- {name: a, op: patch_embedding, channels: 4, kernel: 3}", "nearest size that they do, 9"},
        {"layers:\n- {name: a, op: patch_embedding, channels: 4, kernel: 20}",
         "nearest size that they do, 20"},
        {"layers:\n- {name: a, op: attention, heads: 2}", "with a multiple of 6 channels"},
        {"layers:\n- {name: a, op: multiply, from: [input, input]}", "the second must have one pixel"},
        {"layers:\n- {name: a, op: max_pool, kernel: 2}\n- {name: b, op: concat, from: [a, a, input]}",
         "m.yaml:3: b: cannot join the channels of 4x4 and of 8x8"},
        {"layers:\n- {name: a, op: average_pool, stride: 2}", "without 'kernel'"},
        {"layers:\n- {name: a, op: average_pool, kernel: 3, padding: 1, ceil_mode: true}",
         "add count_padding: false"},
        {"layers:\n- {name: a, op: layer_norm}\n- {name: a.weight, op: scale}\n- {name: b, op: flatten}",
         "two parameters are named 'a.weight'"},
        {"head: a\nlayers: [{name: a, op: flatten}]", "the name 'a' is taken"},
        {"head: a b\nlayers: [{name: a, op: flatten}]", "m.yaml:1: 'a b' cannot be a name"},
        {"blocks_from: other.yaml\nlayers: []", "not a built-in model"},
    };
    for (size_t i = 0; i < FSL_COUNT(cases); i++) {
        fsl_error err;
        fsl_graph *graph;
        REQUIRE_ERROR(
            fsl_graph_parse(&graph, "m.yaml", cases[i][0], &(fsl_graph_options){.input = {8, 8, 3}}, &err),
            FSL_BAD_INPUT, cases[i][1]);
    }
}

TEST(a_head_of_another_name_is_frozen_by_either)
{
    for (const char *const *name = (const char *const[]){"fc", "head.fc", NULL}; *name; name++) {
        fsl_graph_options options = {.input = {2, 2, 1},
                                     .head = fsl_head_of(FSL_HEAD_LINEAR),
                                     .classes = 2,
                                     .freeze = name,
                                     .freeze_count = 1};
        fsl_error err;
        fsl_graph *graph;
        assert_true(
            fsl_graph_parse(&graph, "m", "head: head.fc\nlayers: [{name: a, op: flatten}]", &options, &err));
        assert_string_equal(graph->parameters[graph->classifier[FSL_ROLE_WEIGHT]].name, "head.fc.weight");
        assert_int_equal(fsl_graph_trained_count(graph), 0);
        fsl_graph_free(graph);
    }
}

TEST(limits_are_refused)
{
    fsl_error err;
    fsl_graph *graph;
    fsl_buffer text = {0};
    fsl_buffer_add(&text, "layers: [{name: a, block: b0}]\nblocks:\n  b7: [{name: r, op: relu}]\n");
    for (int level = 0; level < 7; level++)
        fsl_buffer_add(&text, "  b%d: [{name: [a, b, c, d, e, f, g, h, i, j], block: b%d}]\n", level,
                       level + 1);
    char *bomb = fsl_buffer_finish(&text, &err);
    REQUIRE_ERROR(fsl_graph_parse(&graph, "m", bomb, &at_224, &err), FSL_BAD_INPUT, "more than 1024 layers");
    free(bomb);
    REQUIRE_ERROR(fsl_graph_parse(&graph, "m", "layers: [{name: a, op: conv, channels: 65536, kernel: 1}]",
                                  &at_224, &err),
                  FSL_BAD_INPUT, "lower data.image_size");
    REQUIRE_ERROR(fsl_graph_load(&graph, "resnet81", &at_224, &err), FSL_BAD_INPUT,
                  "did you mean 'resnet18'?");
}

static bool load_borrowing_model(void *context, fsl_error *err)
{
    fsl_graph *graph;
    bool ok = fsl_graph_load(&graph, "resnet18-fsl", context, err);
    fsl_graph_free(graph);
    return ok;
}

TEST(each_allocation_may_fail)
{
    test_each_allocation_failing(
        load_borrowing_model,
        &(fsl_graph_options){.input = {8, 8, 3}, .head = fsl_head_of(FSL_HEAD_LINEAR), .classes = 2});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(built_in_models_have_their_peers_sizes),
        TEST_IN_FOLDER(a_users_file_may_nest_blocks_and_borrow_them),
        cmocka_unit_test(freezing_takes_whole_names_or_prefixes_up_to_a_dot),
        cmocka_unit_test(mistakes_are_named_with_their_line),
        cmocka_unit_test(a_head_of_another_name_is_frozen_by_either),
        cmocka_unit_test(limits_are_refused),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
