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
    {{38, 35, 3, 19, 18, 64, 7, 2, 3}, .images = 3},   {{26, 23, 64, 26, 23, 80, 3, 1, 1}, .images = 4},
    {{21, 18, 80, 11, 9, 144, 3, 2, 1}, .images = 9},  {{2, 2, 272, 2, 2, 192, 3, 1, 1}, .images = 70},
    {{9, 10, 288, 5, 5, 96, 1, 2, 0}, .images = 12},   {{7, 9, 144, 7, 9, 600, 1, 1, 0}, .images = 5},
    {{11, 10, 37, 11, 10, 150, 3, 1, 1}, .images = 3}, {{7, 105, 5, 5, 103, 20, 5, 1, 1}, .images = 2},
};

static float *random_floats(size_t count, uint64_t seed)
{
    fsl_error err;
    float *values = fsl_calloc(count, sizeof *values, &err);
    REQUIRE_OK(values != NULL);
    fsl_random random = fsl_random_for(seed, "test", 0);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)fsl_random_uniform(&random, -1, 1);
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
    float *values; /* NULL if the algorithm does not apply */
    size_t count;
} result;

static result convolve(fsl_conv_problem problem, int threads)
{
    fsl_error err;
    fsl_backend *be;
    fsl_conv_cost cost;
    REQUIRE_OK(fsl_cpu_open(&be, threads, &err));
    REQUIRE_OK(be->costs.conv(&be->costs, &cost, &problem, &err));
    if (!cost.supported) {
        be->close(be);
        return (result){0};
    }
    const fsl_window *w = &problem.window;
    int64_t x_floats = (int64_t)w->in_height * w->in_width * w->in_channels;
    int64_t y_floats = (int64_t)w->out_height * w->out_width * w->out_channels;
    result operands[] = {[FSL_CONV_FORWARD].count = y_floats * problem.images,
                         [FSL_CONV_DATA_GRAD].count = x_floats * problem.images,
                         [FSL_CONV_WEIGHT_GRAD].count = fsl_conv_weight_count(w)};
    for (size_t i = 0; i < FSL_COUNT(operands); i++)
        operands[i].values = i == problem.direction ? scratch(sizeof(float) * operands[i].count)
                                                    : random_floats(operands[i].count, i);
    fsl_conv_pack_args pack = {problem, scratch(cost.packed_bytes), operands[FSL_CONV_WEIGHT_GRAD].values};
    fsl_conv_args args = {problem,
                          {operands[FSL_CONV_DATA_GRAD].values, x_floats, FSL_FLOAT32},
                          {operands[FSL_CONV_FORWARD].values, y_floats, FSL_FLOAT32},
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

static double relative_error(result got, result wanted)
{
    double difference = 0;
    double scale = 0;
    for (size_t i = 0; i < wanted.count; i++) {
        if (!isfinite(got.values[i]) || !isfinite(wanted.values[i])) return INFINITY;
        difference = fmax(difference, fabs((double)got.values[i] - wanted.values[i]));
        scale = fmax(scale, fabsf(wanted.values[i]));
    }
    return difference / scale;
}

static void require_agreement(fsl_conv_problem problem, size_t layer, result direct)
{
    static const int thread_counts[] = {3, 64};
    result single = convolve(problem, 1);
    for (size_t t = 0; single.values && t < FSL_COUNT(thread_counts); t++) {
        result shared = convolve(problem, thread_counts[t]);
        REQUIRE(shared.values, "support depends on the threads");
        double error = fmax(relative_error(shared, direct), relative_error(single, direct));
        bool same_bits = problem.direction == FSL_CONV_WEIGHT_GRAD || relative_error(shared, single) == 0;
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

/* The planner holds one packed buffer across chunks of different sizes. */
TEST(packed_sizes_do_not_depend_on_the_call)
{
    for (int threads = 1; threads <= 64; threads += 3) {
        fsl_error err;
        fsl_backend *be;
        REQUIRE_OK(fsl_cpu_open(&be, threads, &err));
        for (size_t i = 0; i < FSL_COUNT(layers) * 3 * be->costs.conv_algorithms; i++) {
            fsl_conv_problem problem = {layers[i % FSL_COUNT(layers)].window,
                                        (fsl_conv_direction)(i / FSL_COUNT(layers) % 3),
                                        (int)(i / FSL_COUNT(layers) / 3),
                                        1,
                                        FSL_FLOAT32,
                                        0};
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
        cmocka_unit_test(packed_sizes_do_not_depend_on_the_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
