/* The CPU's convolutions at the sizes of real layers, which would take the reference too long. They have many
 * blocks and panels at once, and are shared out in ways that small cases never are. */
#include <math.h>
#include <string.h>

#include "backend/cpu/cpu.h"
#include "backend/host.h"
#include "base/alloc.h"
#include "base/random.h"
#include "testing.h"

static const fsl_conv_problem layers[] = {
    {{38, 35, 3, 19, 18, 64, 7, 2, 3, 1}, .images = 3},   {{26, 23, 64, 26, 23, 80, 3, 1, 1, 1}, .images = 4},
    {{21, 18, 80, 11, 9, 144, 3, 2, 1, 1}, .images = 9},  {{2, 2, 272, 2, 2, 192, 3, 1, 1, 1}, .images = 70},
    {{9, 10, 288, 5, 5, 96, 1, 2, 0, 1}, .images = 12},   {{7, 9, 144, 7, 9, 600, 1, 1, 0, 1}, .images = 5},
    {{11, 10, 37, 11, 10, 150, 3, 1, 1, 1}, .images = 3}, {{7, 105, 5, 5, 103, 20, 5, 1, 1, 1}, .images = 2},
    {{1, 101, 530, 1, 101, 72, 1, 1, 0, 1}, .images = 2}, {{28, 42, 3, 2, 3, 70, 14, 14, 0, 1}, .images = 3},
};

/* Uses the real instruction where there is one. */
static fsl_backend *open_with_pairs(int threads)
{
    fsl_error err;
    fsl_backend *be;
    REQUIRE_OK(fsl_cpu_open(&be, threads, &err));
    if (!be->multiplies_bfloat16) fsl_cpu_imitate_bfloat16(be, FSL_TILES);
    return be;
}

/* Of numbers that `rounding` holds exactly, so that it makes no difference whether an algorithm rounds them.
 */
static void *random_values(size_t count, fsl_precision precision, fsl_precision rounding, uint64_t seed)
{
    fsl_error err;
    void *values = fsl_calloc(count, fsl_precision_bytes(precision), &err);
    REQUIRE_OK(values != NULL);
    fsl_random random = fsl_random_for(seed, "test", 0);
    for (size_t i = 0; i < count; i++)
        fsl_precision_store(precision, values, (int64_t)i,
                            fsl_precision_round(rounding, (float)fsl_random_uniform(&random, -1, 1)));
    return values;
}

/* Exactly as large as was asked for, so that the sanitizer sees past its end, and full of NaN. */
static void *scratch(size_t bytes)
{
    fsl_error err;
    void *memory = fsl_alloc_aligned(bytes, FSL_ALIGNMENT, &err);
    REQUIRE_OK(memory != NULL);
    return memset(memory, 0xff, bytes);
}

typedef struct {
    void *values; /* NULL if the algorithm does not apply */
    size_t count;
    fsl_precision precision;
} result;

static result convolve(fsl_conv_problem problem, int threads)
{
    fsl_error err;
    fsl_backend *be = open_with_pairs(threads);
    fsl_conv_cost cost;
    REQUIRE_OK(be->costs.conv(&be->costs, &cost, &problem, &err));
    if (!cost.supported) {
        be->close(be);
        return (result){0};
    }
    REQUIRE_OK(be->kernels->conv_build(be, &problem, &err));
    const fsl_window *w = &problem.window;
    int64_t x_floats = (int64_t)w->in_height * w->in_width * w->in_channels;
    int64_t y_floats = (int64_t)w->out_height * w->out_width * w->out_channels;
    result operands[] = {[FSL_CONV_FORWARD] = {NULL, y_floats * problem.images, problem.precision},
                         [FSL_CONV_DATA_GRAD] = {NULL, x_floats * problem.images, problem.precision},
                         [FSL_CONV_WEIGHT_GRAD] = {NULL, fsl_conv_weight_count(w), FSL_FLOAT32}};
    for (size_t i = 0; i < FSL_COUNT(operands); i++)
        operands[i].values =
            i == problem.direction
                ? scratch(fsl_precision_bytes(operands[i].precision) * operands[i].count)
                : random_values(operands[i].count, operands[i].precision, problem.precision, i);
    fsl_conv_pack_args pack = {problem, scratch(cost.packed_bytes), operands[FSL_CONV_WEIGHT_GRAD].values};
    fsl_conv_args args = {problem,
                          {operands[FSL_CONV_DATA_GRAD].values, x_floats, problem.precision},
                          {operands[FSL_CONV_FORWARD].values, y_floats, problem.precision},
                          cost.packed_bytes ? pack.packed : pack.plain,
                          scratch(cost.workspace_bytes),
                          cost.workspace_bytes,
                          .first = true};
    bool finishes = problem.direction == FSL_CONV_WEIGHT_GRAD;
    REQUIRE_OK(be->kernels->conv_build(be, &problem, &err));
    if (cost.packed_bytes && !finishes) REQUIRE_OK(be->kernels->conv_prepare(be, &pack, &err));
    REQUIRE_OK(be->kernels->conv_run(be, &args, &err));
    if (cost.packed_bytes && finishes) REQUIRE_OK(be->kernels->conv_finish(be, &pack, &err));
    free(pack.packed);
    free(args.workspace);
    for (size_t i = 0; i < FSL_COUNT(operands); i++)
        if (i != problem.direction) free(operands[i].values);
    be->close(be);
    return operands[problem.direction];
}

/* A difference of up to `slack` times the value itself does not count. */
static double relative_error(result got, result wanted, double slack)
{
    double difference = 0;
    double scale = 0;
    for (size_t i = 0; i < wanted.count; i++) {
        double a = fsl_precision_load(got.precision, got.values, (int64_t)i);
        double b = fsl_precision_load(wanted.precision, wanted.values, (int64_t)i);
        if (!isfinite(a) || !isfinite(b)) return INFINITY;
        difference = fmax(difference, fabs(a - b) - slack * fabs(b));
        scale = fmax(scale, fabs(b));
    }
    return difference / scale;
}

static void require_agreement(fsl_conv_problem problem, size_t layer, result direct)
{
    static const int thread_counts[] = {3, 64};
    /* Sums that differ in their last bits may be stored as neighbouring values. */
    double slack = direct.precision == FSL_BFLOAT16 ? 0x1p-7 : 0;
    result single = convolve(problem, 1);
    for (size_t t = 0; single.values && t < FSL_COUNT(thread_counts); t++) {
        result shared = convolve(problem, thread_counts[t]);
        REQUIRE(shared.values, "support depends on the threads");
        double error = fmax(relative_error(shared, direct, slack), relative_error(single, direct, slack));
        bool same_bits = problem.direction == FSL_CONV_WEIGHT_GRAD || relative_error(shared, single, 0) == 0;
        REQUIRE(error <= 1e-5 && same_bits, "layer %zu, direction %d, algorithm %d, %d threads: off by %g",
                layer, problem.direction, problem.algorithm, thread_counts[t], error);
        free(shared.values);
    }
    free(single.values);
}

TEST(algorithms_and_thread_counts_agree)
{
    fsl_error err;
    fsl_backend *be;
    REQUIRE_OK(fsl_cpu_open(&be, 1, &err));
    for (size_t layer = 0; layer < FSL_COUNT(layers); layer++)
        for (int direction = FSL_CONV_FORWARD; direction <= FSL_CONV_WEIGHT_GRAD; direction++) {
            fsl_conv_problem problem = layers[layer];
            problem.direction = (fsl_conv_direction)direction;
            result direct = convolve(problem, 1);
            REQUIRE(direct.values, "the first algorithm must support every layer");
            for (; problem.algorithm < be->costs.conv_algorithms; problem.algorithm++)
                require_agreement(problem, layer, direct);
            free(direct.values);
        }
    be->close(be);
}

TEST(products_of_pairs_agree_with_those_of_floats)
{
    fsl_backend *be = open_with_pairs(1);
    for (size_t layer = 0; layer < FSL_COUNT(layers); layer++)
        for (int direction = FSL_CONV_FORWARD; direction <= FSL_CONV_WEIGHT_GRAD; direction++) {
            fsl_conv_problem problem = layers[layer];
            problem.direction = (fsl_conv_direction)direction;
            problem.precision = FSL_BFLOAT16;
            result direct = convolve(problem, 1);
            int tried = 0;
            for (; problem.algorithm < be->costs.conv_algorithms; problem.algorithm++) {
                fsl_error err;
                fsl_conv_cost cost;
                REQUIRE_OK(be->costs.conv(&be->costs, &cost, &problem, &err));
                if (!cost.supported || !(strstr(cost.name, "paired") || strstr(cost.name, "tiled"))) continue;
                require_agreement(problem, layer, direct);
                tried++;
            }
            REQUIRE(tried, "layer %zu cannot run in pairs", layer);
            free(direct.values);
        }
    be->close(be);
}

enum { TERMS = 4 };

/* The weight gradient of a layer with one weight, which is the only sum that is stored unrounded. */
static float dot_on_the_stand_in(const float a[TERMS], const float b[TERMS])
{
    fsl_error err;
    fsl_backend *be;
    REQUIRE_OK(fsl_cpu_open(&be, 1, &err));
    fsl_cpu_imitate_bfloat16(be, FSL_PAIRS);
    uint16_t x[TERMS], dy[TERMS];
    for (int i = 0; i < TERMS; i++) {
        fsl_precision_store(FSL_BFLOAT16, x, i, a[i]);
        fsl_precision_store(FSL_BFLOAT16, dy, i, b[i]);
    }
    float sum = NAN;
    fsl_conv_args args = {{{1, TERMS, 1, 1, TERMS, 1, 1, 1, 0, 1},
                           FSL_CONV_WEIGHT_GRAD,
                           be->costs.conv_algorithms - 1,
                           .images = 1,
                           .precision = FSL_BFLOAT16},
                          {x, TERMS, FSL_BFLOAT16},
                          {dy, TERMS, FSL_BFLOAT16},
                          &sum,
                          .first = true};
    fsl_conv_cost cost;
    REQUIRE_OK(be->costs.conv(&be->costs, &cost, &args.problem, &err));
    args.workspace = scratch(cost.workspace_bytes);
    REQUIRE_OK(be->kernels->conv_run(be, &args, &err));
    free(args.workspace);
    be->close(be);
    return sum;
}

TEST(the_stand_in_rounds_as_the_instruction_does)
{
    static const struct {
        const char *rule;
        float a[TERMS], b[TERMS], sum;
    } cases[] = {
        {"sums keep 24 bits", {0x1p23F, 1, 1, 1}, {1, 1, 1, 1}, 0x1p23F + 3},
        {"each term is rounded in, ties to even", {0x1p24F, 0, 1, 1}, {1, 1, 1, 1}, 0x1p24F},
        {"a pair's second term comes first", {0x1p24F, 0, -0x1p24F, 1}, {1, 1, 1, 1}, 0},
        {"a subnormal factor is 0", {0x1p-130F, 0x1p100F}, {0x1p100F, 0x1p-130F}, 0},
        {"a subnormal sum is 0", {0x1p-100F}, {0x1p-30F}, 0},
    };
    for (size_t i = 0; i < FSL_COUNT(cases); i++) {
        float sum = dot_on_the_stand_in(cases[i].a, cases[i].b);
        REQUIRE(sum == cases[i].sum, "%s: got %a", cases[i].rule, sum);
    }
}

/* The planner holds one packed buffer across chunks of different sizes. */
TEST(packed_sizes_do_not_depend_on_the_call)
{
    for (int threads = 1; threads <= 64; threads += 3) {
        fsl_error err;
        fsl_backend *be = open_with_pairs(threads);
        for (size_t i = 0; i < FSL_COUNT(layers) * 3 * be->costs.conv_algorithms; i++) {
            fsl_conv_problem problem = {
                layers[i % FSL_COUNT(layers)].window, (fsl_conv_direction)(i / FSL_COUNT(layers) % 3),
                (int)(i / FSL_COUNT(layers) / 3), .images = 1, .precision = FSL_BFLOAT16};
            fsl_conv_cost one;
            fsl_conv_cost many;
            REQUIRE_OK(be->costs.conv(&be->costs, &one, &problem, &err));
            problem.images = 1000;
            REQUIRE_OK(be->costs.conv(&be->costs, &many, &problem, &err));
            REQUIRE(one.supported == many.supported && one.packed_bytes == many.packed_bytes,
                    "case %zu, %d threads", i, threads);
            REQUIRE(!one.supported || (one.seconds > 0 && many.seconds > one.seconds), "case %zu, %d threads",
                    i, threads);
        }
        be->close(be);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(algorithms_and_thread_counts_agree),
        cmocka_unit_test(products_of_pairs_agree_with_those_of_floats),
        cmocka_unit_test(the_stand_in_rounds_as_the_instruction_does),
        cmocka_unit_test(packed_sizes_do_not_depend_on_the_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
