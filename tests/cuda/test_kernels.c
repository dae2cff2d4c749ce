/* The CUDA kernels on the stand-in, by the checks that the CPU back end passes. */
#include "backend/cuda/gpu.h"
#include "cuda/fixture.h"
#include "selftest/check.h"

static void check_and_close(fsl_backend *be, const char *only, fsl_precision precision)
{
    fsl_error err;
    fsl_check_options options = {.tf32 = be->tf32, .small = true, .only = only, .precision = precision};
    fsl_check_summary summary;
    REQUIRE_OK(fsl_check_backend(&summary, be, &options, &err));
    REQUIRE(summary.checks > 0 && summary.failures == 0, "%d of %d checks failed; %s: %s", summary.failures,
            summary.checks, summary.first_failure.name, summary.first_failure.failure);
    close_standin(be);
}

static void check_kernels(const char *only, fsl_precision precision, bool tf32)
{
    check_and_close(open_standin(tf32), only, precision);
}

TEST(kernels_match_the_reference_with_threads_running_upwards)
{
    check_kernels(NULL, FSL_FLOAT32, false);
    REQUIRE(standin.tensor_core_executions == 0, "tensor cores were used with TF32 off");
}

TEST(kernels_match_the_reference_with_threads_running_downwards_and_tf32)
{
    setenv("STANDIN_ORDER", "reverse", 1);
    check_kernels(NULL, FSL_FLOAT32, true);
    REQUIRE(standin.tensor_core_executions > 0, "no tensor core was used with TF32 on");
}

TEST(kernels_match_the_reference_in_16_bits_where_tf32_has_no_say)
{
    check_kernels(NULL, FSL_BFLOAT16, false);
    REQUIRE(standin.tensor_core_executions > 0, "no tensor core was used in bfloat16");
    setenv("STANDIN_ORDER", "reverse", 1);
    check_kernels(NULL, FSL_FLOAT16, false);
    REQUIRE(standin.tensor_core_executions > 0, "no tensor core was used in float16");
}

TEST(convolutions_match_with_the_engines_of_the_other_cards)
{
    static const char *const cards[] = {"t4", "rtx3060", "a100"};
    for (size_t i = 0; i < FSL_COUNT(cards); i++) {
        setenv("STANDIN_CARD", cards[i], 1);
        check_kernels("conv", i % 2 ? FSL_BFLOAT16 : FSL_FLOAT16, true);
        check_kernels("conv", FSL_FLOAT32, true);
    }
}

/* The checks' calls have two or three images. With room for 100 values, some stay whole, some have equal
 * parts, some a shorter last one, and some must keep two images together for the next part's alignment. */
TEST(a_convolution_with_too_many_values_is_made_in_parts)
{
    static const char *const checks[] = {"conv forward, cudnn-first", "conv data gradient, cudnn-first",
                                         "conv weight gradient, cudnn-first",
                                         "conv gradient over calls, cudnn-first"};
    for (size_t i = 0; i < 2 * FSL_COUNT(checks); i++) {
        fsl_precision precision = i % 2 ? FSL_BFLOAT16 : FSL_FLOAT32;
        check_kernels(checks[i / 2], precision, false);
        int whole = standin.executions;
        fsl_backend *be = open_standin(false);
        fsl_gpu_of(be)->cudnn.most_values = 100;
        check_and_close(be, checks[i / 2], precision);
        REQUIRE(standin.executions > whole, "%s: no call was split", checks[i / 2]);
    }
}

/* The stand-in maps a large arena without touching it, so this costs a few pages. */
TEST(images_may_lie_more_than_two_billion_floats_apart)
{
    enum { IMAGES = 3, PIXELS = 4, CHANNELS = 4, FLOATS = PIXELS * CHANNELS };
    const int64_t stride = (INT64_C(1) << 31) + 64;
    setenv("STANDIN_MEMORY", "24 GiB", 1);
    fsl_error err;
    fsl_backend *be = open_standin(false);
    void *arena;
    REQUIRE_OK(be->arena_alloc(be, &arena, 17 * FSL_GIB, 0, &err));
    float *near = (float *)((char *)arena + be->costs.reserved_bytes);
    fsl_images dense = {near, FLOATS, FSL_FLOAT32};
    fsl_images far = {near + 1024, stride, FSL_FLOAT32};
    fsl_extent extent = {IMAGES, PIXELS, CHANNELS};

    float values[IMAGES][FLOATS];
    for (int i = 0; i < IMAGES * FLOATS; i++)
        values[i / FLOATS][i % FLOATS] = (float)i;
    REQUIRE_OK(be->upload(be, near, values, sizeof values, &err));
    REQUIRE_OK(be->kernels->copy(be, &(fsl_unary_args){extent, far, dense}, &err));
    fsl_normalize_args doubling = {.extent = extent, .out = far, .x = far, .residual = far};
    REQUIRE_OK(be->kernels->normalize(be, &doubling, &err));
    REQUIRE_OK(be->kernels->transpose(be, &(fsl_unary_args){extent, dense, far}, &err));

    float last[FLOATS];
    REQUIRE_OK(be->download(be, last, (float *)far.data + (IMAGES - 1) * stride, sizeof last, &err));
    REQUIRE_OK(be->download(be, values, near, sizeof values, &err));
    for (int i = 0; i < FLOATS; i++) {
        float expected = 2 * (float)((IMAGES - 1) * FLOATS + i);
        float transposed = values[IMAGES - 1][i % CHANNELS * PIXELS + i / CHANNELS];
        REQUIRE(last[i] == expected && transposed == expected, "element %d: %g and %g", i, last[i],
                transposed);
    }
    be->arena_free(be, arena);
    close_standin(be);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_STANDIN(kernels_match_the_reference_with_threads_running_upwards),
        TEST_ON_STANDIN(kernels_match_the_reference_with_threads_running_downwards_and_tf32),
        TEST_ON_STANDIN(kernels_match_the_reference_in_16_bits_where_tf32_has_no_say),
        TEST_ON_STANDIN(convolutions_match_with_the_engines_of_the_other_cards),
        TEST_ON_STANDIN(a_convolution_with_too_many_values_is_made_in_parts),
        TEST_ON_STANDIN(images_may_lie_more_than_two_billion_floats_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
