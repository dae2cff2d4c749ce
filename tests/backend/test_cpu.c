/* The CPU's kernels against the reference, for each instruction set that this processor runs. */
#include <stdio.h>
#include <string.h>

#include "backend/cpu/cpu.h"
#include "selftest/check.h"
#include "testing.h"

/* Tighter than the harness, which must also admit a GPU library's algorithms. Only products of pairs round
 * the weights, and nothing their gradients, so in bfloat16 only they or a fused map carry a rounding further.
 */
static void require_precise_convolutions(void *context, const fsl_check_result *result)
{
    const fsl_backend *be = context;
    REQUIRE(result->passed, "%s: %s: %s", be->description, result->name, result->failure);
    bool rounds_within = strstr(result->name, "bfloat16") &&
                         (strstr(result->name, "conv forward") || strstr(result->name, "conv weight") ||
                          strstr(result->name, "conv data gradient, direct, paired") ||
                          strstr(result->name, "conv data gradient, direct, tiled"));
    if (strstr(result->name, "conv") && !rounds_within)
        REQUIRE(result->worst_error <= 5e-6, "%s: %s is off by %g", be->description, result->name,
                result->worst_error);
}

static void check_backend(fsl_isa isa, int threads, fsl_precision precision)
{
    fsl_error err;
    fsl_backend *be;
    REQUIRE_OK(fsl_cpu_open_isa(&be, threads, isa, &err));
    fsl_check_options options = {
        .precision = precision, .report = require_precise_convolutions, .context = be};
    fsl_check_summary summary;
    REQUIRE_OK(fsl_check_backend(&summary, be, &options, &err));
    REQUIRE(summary.checks > 0 && summary.failures == 0, "%d of %d checks failed", summary.failures,
            summary.checks);
    be->close(be);
}

static void check_isa(fsl_isa isa)
{
    static const int thread_counts[] = {1, 2, 3, 7, 64};
    if (isa > fsl_widest_isa()) skip();
    for (size_t i = 0; i < FSL_COUNT(thread_counts); i++)
        check_backend(isa, thread_counts[i], FSL_FLOAT32);
    /* Work is shared out as it is in float32. */
    check_backend(isa, 1, FSL_BFLOAT16);
    check_backend(isa, 3, FSL_BFLOAT16);
}

TEST(baseline_matches_the_reference)
{
    check_isa(FSL_ISA_BASELINE);
}

TEST(avx2_matches_the_reference)
{
    check_isa(FSL_ISA_AVX2);
}

TEST(avx512_matches_the_reference)
{
    check_isa(FSL_ISA_AVX512);
}

static void count_paired_checks(void *context, const fsl_check_result *result)
{
    REQUIRE(result->passed, "%s: %s", result->name, result->failure);
    *(int *)context += strstr(result->name, "paired") != NULL;
}

TEST(products_of_pairs_match_the_reference_on_the_stand_in)
{
    fsl_error err;
    fsl_backend *be;
    REQUIRE_OK(fsl_cpu_open(&be, 3, &err));
    fsl_cpu_imitate_bfloat16(be, FSL_PAIRS);
    int paired = 0;
    fsl_check_options options = {
        .precision = FSL_BFLOAT16, .only = "conv", .report = count_paired_checks, .context = &paired};
    fsl_check_summary summary;
    REQUIRE_OK(fsl_check_backend(&summary, be, &options, &err));
    REQUIRE(paired >= 3, "only %d checks were of products of pairs", paired);
    be->close(be);
}

static void count_tiled_checks(void *context, const fsl_check_result *result)
{
    REQUIRE(result->passed, "%s: %s", result->name, result->failure);
    *(int *)context += strstr(result->name, "tiled") || strstr(result->name, "attention");
}

static void check_tiles(fsl_backend *be)
{
    fsl_error err;
    int tiled = 0;
    fsl_check_options options = {.precision = FSL_BFLOAT16, .report = count_tiled_checks, .context = &tiled};
    for (const char *const *only = (const char *const[]){"conv", "attention", NULL}; *only; only++) {
        fsl_check_summary summary;
        options.only = *only;
        REQUIRE_OK(fsl_check_backend(&summary, be, &options, &err));
    }
    REQUIRE(tiled >= 5, "only %d checks were of products on tiles", tiled);
    be->close(be);
}

TEST(tiles_match_the_reference_on_the_stand_in)
{
    fsl_error err;
    fsl_backend *be;
    REQUIRE_OK(fsl_cpu_open(&be, 3, &err));
    fsl_cpu_imitate_bfloat16(be, FSL_TILES);
    check_tiles(be);
}

TEST(amx_matches_the_reference)
{
    if (fsl_best_bfloat16_unit() != FSL_TILES) skip();
    fsl_error err;
    fsl_backend *be;
    REQUIRE_OK(fsl_cpu_open(&be, 3, &err));
    check_tiles(be);
}

TEST(pairs_are_offered_only_with_the_instruction)
{
    for (fsl_isa isa = 0; isa <= fsl_widest_isa(); isa++) {
        fsl_error err;
        fsl_backend *be;
        REQUIRE_OK(fsl_cpu_open_isa(&be, 1, isa, &err));
        bool offered = false;
        fsl_conv_problem problem = {{4, 4, 64, 4, 4, 64, 1, 1, 0, 1}, .images = 1, .precision = FSL_BFLOAT16};
        for (; problem.algorithm < be->costs.conv_algorithms; problem.algorithm++) {
            fsl_conv_cost cost;
            REQUIRE_OK(be->costs.conv(&be->costs, &cost, &problem, &err));
            if (cost.supported && strstr(cost.name, "paired")) offered = true;
        }
        REQUIRE(offered == (isa == FSL_ISA_AVX512 && fsl_best_bfloat16_unit() != FSL_NO_UNIT), "%s",
                be->description);
        be->close(be);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(baseline_matches_the_reference),
        cmocka_unit_test(avx2_matches_the_reference),
        cmocka_unit_test(avx512_matches_the_reference),
        cmocka_unit_test(products_of_pairs_match_the_reference_on_the_stand_in),
        cmocka_unit_test(tiles_match_the_reference_on_the_stand_in),
        cmocka_unit_test(amx_matches_the_reference),
        cmocka_unit_test(pairs_are_offered_only_with_the_instruction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
