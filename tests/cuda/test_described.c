/* The real module and the real cuDNN, asked about cards that are not here. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/open.h"
#include "testing.h"

static const char *const cards[] = {"t4", "rtx3060", "a100", "h100"};

/* ResNet-18's stem, its first and last stages, and a shortcut. */
static const fsl_window windows[] = {
    {224, 224, 3, 112, 112, 64, 7, 2, 3, 1},
    {56, 56, 64, 56, 56, 64, 3, 1, 1, 1},
    {7, 7, 512, 7, 7, 512, 3, 1, 1, 1},
    {28, 28, 128, 14, 14, 256, 1, 2, 0, 1},
};

static bool open_card(fsl_backend **out, const char *card, bool tf32, fsl_error *err)
{
    fsl_backend_options options = {
        .device = "auto", .described_card = card, .threads = 1, .tf32 = tf32, .deterministic = true};
    return fsl_backend_open(out, &options, err);
}

static fsl_conv_cost cost_of(fsl_backend *be, fsl_conv_problem problem)
{
    fsl_error err;
    fsl_conv_cost cost;
    REQUIRE_OK(be->costs.conv(&be->costs, &cost, &problem, &err));
    return cost;
}

static void check_algorithms(fsl_backend *be, fsl_conv_problem problem)
{
    fsl_conv_cost first = cost_of(be, problem);
    REQUIRE(first.supported && first.seconds > 0, "%s: the first algorithm takes %g s", be->name,
            first.seconds);
    for (problem.algorithm = 1; problem.algorithm < be->costs.conv_algorithms; problem.algorithm++) {
        fsl_conv_cost cost = cost_of(be, problem);
        bool same = cost.rank == first.rank && cost.workspace_bytes == first.workspace_bytes;
        bool trades = cost.workspace_bytes < first.workspace_bytes && cost.seconds > first.seconds;
        REQUIRE(cost.supported && (same || trades), "%s: %s takes %zu bytes and %g s, against %zu and %g",
                be->name, cost.name, cost.workspace_bytes, cost.seconds, first.workspace_bytes,
                first.seconds);
    }
}

TEST(every_algorithm_trades_time_for_workspace)
{
    fsl_error err;
    for (size_t i = 0; i < 2 * FSL_COUNT(cards); i++) {
        fsl_precision precision = i % 2 && i > 1 ? FSL_BFLOAT16 : FSL_FLOAT16;
        fsl_backend *be;
        REQUIRE_OK(open_card(&be, cards[i / 2], i % 2, &err));
        assert_true(be->predicted);
        assert_string_equal(be->name, cards[i / 2]);
        for (size_t w = 0; w < FSL_COUNT(windows); w++)
            for (int direction = FSL_CONV_FORWARD; direction <= FSL_CONV_WEIGHT_GRAD; direction++) {
                check_algorithms(be, (fsl_conv_problem){windows[w], direction, .images = 37});
                check_algorithms(
                    be, (fsl_conv_problem){windows[w], direction, .images = 37, .precision = precision});
            }
        fsl_backend_close(be);
    }
}

/* One card of each compute capability. */
TEST(sixteen_bits_reach_the_tensor_cores_of_every_generation)
{
    static const char *const generations[] = {"rtx2070", "a100", "a10", "rtx4090", "h200", "rtx5090"};
    fsl_error err;
    for (size_t i = 0; i < FSL_COUNT(generations); i++) {
        fsl_backend *be;
        REQUIRE_OK(open_card(&be, generations[i], false, &err));
        assert_int_equal(be->auto_precision, i == 0 ? FSL_FLOAT16 : FSL_BFLOAT16);
        assert_true(be->costs.runs_precision[FSL_FLOAT16]);
        assert_int_equal(be->costs.runs_precision[FSL_BFLOAT16], i > 0);
        for (size_t w = 1; w < FSL_COUNT(windows); w++)
            for (int direction = FSL_CONV_FORWARD; direction <= FSL_CONV_WEIGHT_GRAD; direction++) {
                fsl_conv_problem problem = {windows[w], direction, .images = 64};
                fsl_conv_cost full = cost_of(be, problem);
                problem.precision = be->auto_precision;
                fsl_conv_cost half = cost_of(be, problem);
                REQUIRE(half.tensor_cores && !full.tensor_cores && half.seconds < full.seconds,
                        "%s, window %zu, direction %d: %g s against %g s", be->name, w, direction,
                        half.seconds, full.seconds);
            }
        fsl_backend_close(be);
    }
}

TEST(zero_channels_spare_the_stem_a_copy_of_its_images)
{
    fsl_error err;
    fsl_backend *be;
    REQUIRE_OK(open_card(&be, "h100", true, &err));
    fsl_conv_problem stem = {windows[0], FSL_CONV_WEIGHT_GRAD, .images = 256, .precision = FSL_BFLOAT16};
    size_t plain = cost_of(be, stem).workspace_bytes;
    stem.zero_channels = be->costs.input_channel_multiple - windows[0].in_channels;
    size_t padded = cost_of(be, stem).workspace_bytes;
    REQUIRE(padded < plain / 10, "the workspace is %zu bytes with them, and %zu without", padded, plain);
    fsl_backend_close(be);
}

/* Without them, the patch embedding's weight gradient gets no tensor cores on an H100. */
TEST(blocks_make_a_strided_first_layer_faster)
{
    const struct {
        fsl_window window;
        int zero_channels; /* in blocks */
    } layers[] = {{windows[0], 4},
                  {{224, 224, 3, 16, 16, 384, 14, 14, 0, 1}, 4},
                  {{224, 224, 3, 14, 14, 384, 16, 16, 0, 1}, 0}};
    fsl_error err;
    for (size_t card = 0; card < FSL_COUNT(cards); card++) {
        fsl_backend *be;
        REQUIRE_OK(open_card(&be, cards[card], true, &err));
        for (size_t i = 0; i < 2 * FSL_COUNT(layers); i++) {
            fsl_conv_problem problem = {layers[i / 2].window, i % 2 ? FSL_CONV_WEIGHT_GRAD : FSL_CONV_FORWARD,
                                        .images = 256, .precision = be->auto_precision, .zero_channels = 5};
            fsl_conv_cost padded = cost_of(be, problem);
            problem.block = problem.window.stride;
            problem.zero_channels = layers[i / 2].zero_channels;
            fsl_conv_cost blocked = cost_of(be, problem);
            REQUIRE(blocked.tensor_cores && blocked.seconds < padded.seconds,
                    "%s, case %zu: %g s in blocks, and %g s without", be->name, i, blocked.seconds,
                    padded.seconds);
        }
        fsl_backend_close(be);
    }
}

static void require_modest_workspaces(fsl_backend *be, fsl_conv_problem problem)
{
    const fsl_window *w = &problem.window;
    size_t input =
        fsl_precision_bytes(problem.precision) * problem.images * w->in_height * w->in_width * w->in_channels;
    for (; problem.algorithm < be->costs.conv_algorithms; problem.algorithm++) {
        fsl_conv_cost cost = cost_of(be, problem);
        REQUIRE(cost.supported && cost.workspace_bytes <= input,
                "%s, %s, %d images of %d channels, direction %d: %s takes %zu bytes for an input of %zu",
                be->name, fsl_precision_name(problem.precision), problem.images, w->in_channels,
                problem.direction, cost.name, cost.workspace_bytes, input);
    }
}

TEST(no_depthwise_convolution_takes_more_workspace_than_its_input)
{
    static const fsl_window layers[] = {
        {112, 112, 32, 112, 112, 32, 3, 1, 1, 32}, {112, 112, 96, 56, 56, 96, 3, 2, 1, 96},
        {56, 56, 144, 28, 28, 144, 5, 2, 2, 144},  {7, 7, 1152, 7, 7, 1152, 5, 1, 2, 1152},
        {56, 56, 96, 56, 56, 96, 7, 1, 3, 96},     {7, 7, 768, 7, 7, 768, 7, 1, 3, 768},
    };
    fsl_error err;
    for (int card = 0; card < 2; card++) {
        fsl_backend *be;
        REQUIRE_OK(open_card(&be, card ? "h100" : "t4", true, &err));
        for (size_t i = 0; i < 2 * FSL_COUNT(layers); i++)
            for (int direction = FSL_CONV_FORWARD; direction <= FSL_CONV_WEIGHT_GRAD; direction++)
                for (int images = 1; images <= 32; images *= 32)
                    require_modest_workspaces(
                        be, (fsl_conv_problem){layers[i / 2], direction, .images = images,
                                               .precision = i % 2 ? be->auto_precision : FSL_FLOAT32});
        fsl_backend_close(be);
    }
}

/* In float32 on a T4, cuDNN's first choice for this weight gradient is not deterministic. */
TEST(an_engine_keeps_its_rank_when_better_ones_are_ruled_out)
{
    const fsl_conv_problem problem = {windows[1], FSL_CONV_WEIGHT_GRAD, .images = 64};
    fsl_conv_cost costs[2];
    for (int deterministic = 0; deterministic < 2; deterministic++) {
        fsl_error err;
        fsl_backend *be;
        fsl_backend_options options = {.described_card = "t4", .threads = 1, .deterministic = deterministic};
        REQUIRE_OK(fsl_backend_open(&be, &options, &err));
        costs[deterministic] = cost_of(be, problem);
        fsl_backend_close(be);
    }
    assert_int_equal(costs[false].rank, 0);
    REQUIRE(costs[true].rank > 0 && costs[true].seconds > costs[false].seconds,
            "the deterministic engine has rank %d", costs[true].rank);
}

/* cuDNN lists two engines without them first. */
TEST(tensor_cores_are_preferred_where_they_are_allowed)
{
    const fsl_conv_problem shortcut = {
        {56, 56, 64, 28, 28, 128, 1, 2, 0, 1}, FSL_CONV_WEIGHT_GRAD, .images = 256};
    for (int tf32 = 0; tf32 < 2; tf32++) {
        fsl_error err;
        fsl_backend *be;
        REQUIRE_OK(open_card(&be, "h100", tf32, &err));
        assert_int_equal(cost_of(be, shortcut).tensor_cores, tf32);
        fsl_backend_close(be);
    }
}

TEST(small_calls_are_modelled_as_wasteful)
{
    fsl_error err;
    fsl_backend *be;
    REQUIRE_OK(open_card(&be, "h100", true, &err));
    double one = cost_of(be, (fsl_conv_problem){windows[2], FSL_CONV_FORWARD, .images = 1}).seconds;
    double many = cost_of(be, (fsl_conv_problem){windows[2], FSL_CONV_FORWARD, .images = 256}).seconds;
    REQUIRE(many > one && 256 * one > 10 * many, "one image takes %g s, and 256 take %g s", one, many);
    fsl_backend_close(be);
}

/* From 2^31 values on, cuDNN has only its slowest engine for a 16-bit weight gradient, and on a T4 for some
 * other calls too. Here x, y or both are on either side of that. */
TEST(an_image_takes_no_longer_in_a_huge_call)
{
    static const struct {
        fsl_window window;
        int below, above;
    } layers[] = {
        {{115, 115, 16, 112, 112, 64, 4, 1, 0, 1}, 2674, 2675},
        {{56, 56, 64, 28, 28, 128, 1, 2, 0, 1}, 10699, 33000},
        {{16, 16, 64, 16, 16, 64, 1, 1, 0, 1}, 131071, 131072},
    };
    fsl_error err;
    for (int i = 0; i < 4; i++) {
        fsl_backend *be;
        REQUIRE_OK(open_card(&be, i < 2 ? "h200" : "t4", true, &err));
        for (size_t layer = 0; layer < FSL_COUNT(layers); layer++)
            for (int direction = FSL_CONV_FORWARD; direction <= FSL_CONV_WEIGHT_GRAD; direction++) {
                fsl_conv_problem problem = {layers[layer].window, direction, .images = layers[layer].below,
                                            .precision = i % 2 ? be->auto_precision : FSL_FLOAT32};
                double below = cost_of(be, problem).seconds / problem.images;
                problem.images = layers[layer].above;
                double above = cost_of(be, problem).seconds / problem.images;
                REQUIRE(above <= 1.1 * below && above >= 0.7 * below,
                        "%s in %s, layer %zu, direction %d: %g s an image, against %g", be->name,
                        fsl_precision_name(problem.precision), layer, direction, above, below);
            }
        fsl_backend_close(be);
    }
}

static char *description_of(const char *card)
{
    fsl_error err;
    fsl_backend *be;
    char *text;
    REQUIRE_OK(open_card(&be, card, true, &err));
    REQUIRE_OK(fsl_backend_describe_card(&text, be, &err));
    fsl_backend_close(be);
    return text;
}

TEST(an_exported_description_gives_the_same_answers)
{
    fsl_error err;
    char *text = description_of("a100");
    test_write_text("card.json", text);
    free(text);
    fsl_backend *known;
    fsl_backend *exported;
    REQUIRE_OK(open_card(&known, "a100", true, &err));
    REQUIRE_OK(open_card(&exported, "card.json", true, &err));
    assert_string_equal(exported->description, known->description);
    fsl_conv_problem problem = {windows[1], FSL_CONV_WEIGHT_GRAD, .images = 64};
    fsl_conv_cost a = cost_of(known, problem);
    fsl_conv_cost b = cost_of(exported, problem);
    assert_true(a.workspace_bytes == b.workspace_bytes && a.seconds == b.seconds);
    fsl_backend_close(known);
    fsl_backend_close(exported);
}

static void write_changed_description(const char *from, const char *to)
{
    char *text = description_of("t4");
    char *place = strstr(text, from);
    REQUIRE(place && strlen(from) == strlen(to), "the description lacks %s", from);
    memcpy(place, to, strlen(from));
    test_write_text("card.json", text);
    free(text);
}

TEST(a_bad_description_is_refused)
{
    fsl_error err;
    fsl_backend *be;
    REQUIRE_ERROR(open_card(&be, "h1000", true, &err), FSL_BAD_INPUT, "t4, rtx3060, a100, h100");
    test_write_text("card.json", "{\n\"deviceVer\": ");
    REQUIRE_ERROR(open_card(&be, "card.json", true, &err), FSL_BAD_INPUT, "line 2");
    test_write_text("card.json", "[]");
    REQUIRE_ERROR(open_card(&be, "card.json", true, &err), FSL_BAD_INPUT, "'deviceVer'");
    write_changed_description("Count\": 40", "Count\":  0");
    REQUIRE_ERROR(open_card(&be, "card.json", true, &err), FSL_BAD_INPUT, "'multiProcessorCount'");
    write_changed_description("maxGridSize", "maxGridSiz_");
    REQUIRE_ERROR(open_card(&be, "card.json", true, &err), FSL_BAD_INPUT, "cuDNN does not accept");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_trades_time_for_workspace),
        cmocka_unit_test(sixteen_bits_reach_the_tensor_cores_of_every_generation),
        cmocka_unit_test(zero_channels_spare_the_stem_a_copy_of_its_images),
        cmocka_unit_test(blocks_make_a_strided_first_layer_faster),
        cmocka_unit_test(no_depthwise_convolution_takes_more_workspace_than_its_input),
        cmocka_unit_test(an_engine_keeps_its_rank_when_better_ones_are_ruled_out),
        cmocka_unit_test(tensor_cores_are_preferred_where_they_are_allowed),
        cmocka_unit_test(small_calls_are_modelled_as_wasteful),
        cmocka_unit_test(an_image_takes_no_longer_in_a_huge_call),
        TEST_IN_FOLDER(an_exported_description_gives_the_same_answers),
        TEST_IN_FOLDER(a_bad_description_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
