/* The reference's gradients against finite differences of its own forward kernels. */
#include <math.h>
#include <string.h>

#include "backend/reference/reference.h"
#include "base/random.h"
#include "testing.h"

enum { MOST = 512 };

static fsl_backend *be;
static fsl_error err;

#define CALL(kernel, args_type, ...) REQUIRE_OK(be->kernels->kernel(be, &(args_type){__VA_ARGS__}, &err))

/* The loss is the sum of out * out_grad, so `out_grad` is its gradient at `out`. */
static struct {
    float in[MOST], parameters[MOST], out[MOST];
    float in_grad[MOST], parameter_grad[MOST], out_grad[MOST];
} t;

static void randomize(void)
{
    fsl_random random = fsl_random_for(1, "test", 0);
    memset(&t, 0, sizeof t);
    for (int i = 0; i < MOST; i++) {
        t.in[i] = (float)fsl_random_uniform(&random, -1, 1);
        t.parameters[i] = (float)fsl_random_uniform(&random, 0.3, 1);
        t.out_grad[i] = (float)fsl_random_uniform(&random, -1, 1);
    }
}

static double loss_with(void (*forward)(void), float *value, float replacement)
{
    float kept = *value;
    *value = replacement;
    forward();
    *value = kept;
    double loss = 0;
    for (int i = 0; i < MOST; i++)
        loss += (double)t.out[i] * t.out_grad[i];
    return loss;
}

static void require_gradient(const char *name, void (*forward)(void), float *values, const float *grads,
                             int count)
{
    const float step = 0x1p-10F;
    double largest = 0;
    double worst = 0;
    for (int i = 0; i < count; i++) {
        float above = values[i] + step;
        float below = values[i] - step;
        double slope =
            (loss_with(forward, &values[i], above) - loss_with(forward, &values[i], below)) / (above - below);
        REQUIRE(isfinite(slope) && isfinite(grads[i]), "%s[%d] is not finite", name, i);
        largest = fmax(largest, fabs(slope));
        worst = fmax(worst, fabs(slope - grads[i]));
    }
    REQUIRE(largest > 0 && worst <= 1e-3 * largest, "%s is off by %g of %g", name, worst, largest);
}

enum { IMAGES = 2, HEIGHT = 5, WIDTH = 6, CHANNELS = 3, PIXELS = HEIGHT * WIDTH, IMAGE = PIXELS * CHANNELS };
static const fsl_extent extent = {IMAGES, PIXELS, CHANNELS};
static const fsl_window window = {HEIGHT, WIDTH, CHANNELS, 3, 3, CHANNELS, 3, 2, 1, 1};

static fsl_images images(float *data)
{
    return (fsl_images){data, IMAGE, FSL_FLOAT32};
}

static void convolve(void)
{
    CALL(conv_run, fsl_conv_args, {window, FSL_CONV_FORWARD, .images = IMAGES}, images(t.in), images(t.out),
         .weights = t.parameters);
}

TEST(convolution)
{
    randomize();
    CALL(conv_run, fsl_conv_args, {window, FSL_CONV_DATA_GRAD, .images = IMAGES}, images(t.in_grad),
         images(t.out_grad), .weights = t.parameters);
    CALL(conv_run, fsl_conv_args, {window, FSL_CONV_WEIGHT_GRAD, .images = IMAGES}, images(t.in),
         images(t.out_grad), t.parameter_grad, .first = true);
    require_gradient("dx", convolve, t.in, t.in_grad, IMAGES * IMAGE);
    require_gradient("dw", convolve, t.parameters, t.parameter_grad, CHANNELS * 9 * CHANNELS);
}

static const float leak = 0.1F;
static float coefficients[FSL_NORM_ROWS][CHANNELS];

/* BatchNorm, whose gamma and beta are the first parameters, then a leaky ReLU. */
static void normalize(void)
{
    double sums[64] = {0};
    float running[2][CHANNELS] = {0};
    REQUIRE(be->costs.sums_bytes(&be->costs, CHANNELS) <= sizeof sums, "the sums have grown");
    CALL(add_moments, fsl_moments_args, extent, images(t.in), sums);
    CALL(finish_moments, fsl_finish_moments_args, CHANNELS, (int64_t)IMAGES * PIXELS, sums, t.parameters,
         t.parameters + CHANNELS, running[0], running[1], coefficients[0], 1e-5F, 0.1F);
    CALL(normalize, fsl_normalize_args, extent, images(t.out), images(t.in),
         .map = {coefficients[FSL_NORM_SCALE], coefficients[FSL_NORM_SHIFT], FSL_RELU, leak});
}

static void require_norm_gradients(float *grad, bool masked)
{
    double sums[64] = {0};
    fsl_norm_grad_args args = {extent,
                               images(t.in_grad),
                               images(grad),
                               images(t.in),
                               coefficients[0],
                               masked ? FSL_RELU : FSL_IDENTITY,
                               leak,
                               sums};
    REQUIRE_OK(be->kernels->add_norm_sums(be, &args, &err));
    CALL(finish_norm_sums, fsl_finish_norm_sums_args, CHANNELS, (int64_t)IMAGES * PIXELS, sums,
         coefficients[0], t.parameter_grad, t.parameter_grad + CHANNELS);
    REQUIRE_OK(be->kernels->norm_grad(be, &args, &err));
    require_gradient("dx", normalize, t.in, t.in_grad, IMAGES * IMAGE);
    require_gradient("gamma and beta", normalize, t.parameters, t.parameter_grad, 2 * CHANNELS);
}

/* The loss ignores outputs at the ReLU's corner, where a difference is no slope. */
static void set_up_norm(void)
{
    randomize();
    normalize();
    for (int i = 0; i < MOST; i++)
        if (fabsf(t.out[i]) < 0.01F) t.out_grad[i] = 0;
}

TEST(batch_norm_with_its_own_mask)
{
    set_up_norm();
    require_norm_gradients(t.out_grad, true);
}

TEST(batch_norm_after_the_activations_gradient)
{
    set_up_norm();
    float grad[MOST];
    CALL(activation_grad, fsl_activation_grad_args, extent, images(grad), images(t.out_grad),
         .at = images(t.out), .activation = FSL_RELU, .slope = leak);
    require_norm_gradients(grad, false);
}

static void max_pool(void)
{
    CALL(max_pool, fsl_pool_args, window, IMAGES, images(t.out), .x = images(t.in));
}

static void average_pool(void)
{
    CALL(average_pool, fsl_unary_args, extent, images(t.out), images(t.in));
}

TEST(pools)
{
    randomize();
    for (int i = 0; i < MOST; i++)
        t.in[i] = (float)(i * 77 % MOST) / 128; /* no two are within a step of each other */
    CALL(max_pool_grad, fsl_pool_args, window, IMAGES, images(t.in_grad), images(t.in),
         .grad = images(t.out_grad));
    require_gradient("max", max_pool, t.in, t.in_grad, IMAGES * IMAGE);
    randomize();
    CALL(average_pool_grad, fsl_unary_args, extent, images(t.in_grad), images(t.out_grad));
    require_gradient("average", average_pool, t.in, t.in_grad, IMAGES * IMAGE);
}

enum { WAYS = 3, SHOTS = 2, QUERIES = 4, FEATURES = 5 };
static float prototypes[WAYS * FEATURES], distances[QUERIES * WAYS], logits[QUERIES * WAYS],
    workspace[2 * QUERIES + WAYS];
static fsl_proto_args episode = {WAYS,      SHOTS,    QUERIES,    FEATURES,  FSL_DISTANCE_EUCLIDEAN,
                                 1.5F,      t.in,     prototypes, distances, logits,
                                 workspace, t.in_grad};

static float label_smoothing;

static void score_episode(void)
{
    static const int32_t labels[QUERIES] = {2, 0, 1, 2};
    float rows[2 * QUERIES];
    fsl_score score;
    REQUIRE_OK(be->kernels->proto_logits(be, &episode, &err));
    CALL(cross_entropy, fsl_cross_entropy_args, QUERIES, WAYS, logits, labels, rows, &score, label_smoothing,
         .loss_scale = NULL);
    t.out[0] = score.loss;
}

TEST(prototypes_and_loss)
{
    for (int distance = FSL_DISTANCE_EUCLIDEAN; distance <= FSL_DISTANCE_COSINE; distance++) {
        randomize();
        t.out_grad[0] = 1;
        episode.distance = (fsl_distance)distance;
        label_smoothing = 0.2F * (float)distance;
        score_episode();
        REQUIRE_OK(be->kernels->proto_grad(be, &episode, &err));
        require_gradient("features", score_episode, t.in, t.in_grad, (WAYS * SHOTS + QUERIES) * FEATURES);
    }
}

/* Softmax gives 1/4 and 3/4, and smoothing makes the targets 0.1 and 0.9. */
TEST(a_smoothed_and_scaled_loss_by_hand)
{
    float row[] = {0, logf(3)}, scratch[2];
    const float loss_scale = 8;
    fsl_score score = {.overflowed = 1};
    CALL(cross_entropy, fsl_cross_entropy_args, 1, 2, row, (int32_t[]){1}, scratch, &score, 0.2F,
         .loss_scale = &loss_scale);
    REQUIRE(fabs(score.loss + 0.1 * log(0.25) + 0.9 * log(0.75)) < 1e-6, "the loss is %g", score.loss);
    REQUIRE(fabs(row[0] - 8 * 0.15) < 1e-5 && fabs(row[1] + 8 * 0.15) < 1e-5, "%g and %g", row[0], row[1]);
    CALL(unscale_gradients, fsl_unscale_args, 2, row, &loss_scale, &score);
    REQUIRE(fabs(row[0] - 0.15) < 1e-6 && score.overflowed == 0, "%g, %g", row[0], score.overflowed);
    row[1] = INFINITY;
    CALL(unscale_gradients, fsl_unscale_args, 2, row, &loss_scale, &score);
    REQUIRE(score.overflowed == 1, "an infinite gradient went unnoticed");
}

/* In bfloat16, 256 + 1 rounds back to 256, but 256 + 1 + 1 does not. */
TEST(overlapping_windows_are_summed_before_they_are_rounded)
{
    const float xs[] = {0, 1, 0}, grads[] = {256, 1, 1};
    uint16_t x[3], grad[3], out[3];
    for (int i = 0; i < 3; i++) {
        fsl_precision_store(FSL_BFLOAT16, x, i, xs[i]);
        fsl_precision_store(FSL_BFLOAT16, grad, i, grads[i]);
    }
    CALL(max_pool_grad, fsl_pool_args, {1, 3, 1, 1, 3, 1, 3, 1, 1, 1}, 1, {out, 3, FSL_BFLOAT16},
         {x, 3, FSL_BFLOAT16}, .grad = {grad, 3, FSL_BFLOAT16});
    float won = fsl_precision_load(FSL_BFLOAT16, out, 1);
    REQUIRE(won == 258 && out[0] == 0 && out[2] == 0, "the winner got %g", won);
}

static int open_reference(void **state)
{
    (void)state;
    return !fsl_reference_open(&be, &err);
}

static int close_reference(void **state)
{
    (void)state;
    be->close(be);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolution),
        cmocka_unit_test(batch_norm_with_its_own_mask),
        cmocka_unit_test(batch_norm_after_the_activations_gradient),
        cmocka_unit_test(pools),
        cmocka_unit_test(prototypes_and_loss),
        cmocka_unit_test(a_smoothed_and_scaled_loss_by_hand),
        cmocka_unit_test(overlapping_windows_are_summed_before_they_are_rounded),
    };
    return cmocka_run_group_tests(tests, open_reference, close_reference);
}
