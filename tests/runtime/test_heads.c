#include "testing.h"

#include "runtime/heads.h"

enum { WIDTH = 512, CLASSES = 100 };

static fsl_head_needs needs_of(fsl_head_kind kind, fsl_batch_shape batch, bool backbone_learns)
{
    fsl_error err;
    fsl_graph *graph;
    fsl_graph_options options = {.input = {32, 32, 3}, .head = fsl_head_of(kind), .classes = CLASSES};
    REQUIRE_OK(fsl_graph_load(&graph, "resnet18", &options, &err));
    fsl_head_needs needs = graph->head->needs(&(fsl_head_task){graph, batch, backbone_learns, 1024, false});
    fsl_graph_free(graph);
    return needs;
}

TEST(each_row_has_the_name_that_configs_give_it)
{
    for (fsl_head_kind kind = 0; kind < FSL_HEAD_COUNT; kind++)
        assert_string_equal(fsl_head_of(kind)->name, fsl_head_names[kind]);
}

TEST(a_rehearsal_finds_a_heads_arithmetic_and_memory)
{
    const fsl_batch_shape batch = {.images = 64}, episode = {.images = 75, .ways = 5, .shots = 5};
    const double product = 64.0 * WIDTH * CLASSES;
    assert_true(needs_of(FSL_HEAD_LINEAR, batch, true).multiply_adds == 3 * product);
    assert_true(needs_of(FSL_HEAD_LINEAR, batch, false).multiply_adds == 2 * product);
    assert_true(needs_of(FSL_HEAD_LINEAR, batch, true).workspace_bytes > sizeof(float) * WIDTH * CLASSES);
    assert_true(needs_of(FSL_HEAD_PROTO, episode, true).workspace_bytes > sizeof(float) * WIDTH * 5);
    assert_int_equal(needs_of(FSL_HEAD_PROTO, episode, true).calls,
                     needs_of(FSL_HEAD_PROTO, episode, false).calls + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_has_the_name_that_configs_give_it),
        cmocka_unit_test(a_rehearsal_finds_a_heads_arithmetic_and_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
