/* The pool's gradient works on patches of an image. These windows meet the patches' edges in every way. */
#include "backend/reference/reference.h"
#include "base/random.h"
#include "cuda/fixture.h"

enum { IMAGES = 2, HEIGHT = 35, WIDTH = 19, MOST_CHANNELS = 72 };
enum {
    MOST_VALUES = IMAGES * (HEIGHT + 1) * (WIDTH + 1) * MOST_CHANNELS,
    BUFFER_BYTES = MOST_VALUES * sizeof(float)
};

static float x[MOST_VALUES], grad[MOST_VALUES];

/* Small whole numbers give many ties, and sums that are exact in any order. */
static void draw(void *values, fsl_precision precision, uint64_t seed)
{
    fsl_random random = fsl_random_for(seed, "values", 0);
    for (int i = 0; i < MOST_VALUES; i++)
        fsl_precision_store(precision, values, i, (float)fsl_random_below(&random, 41) - 20);
}

static void run_gradient(void *out, fsl_backend *be, fsl_window window, fsl_precision precision)
{
    fsl_error err;
    void *arena;
    REQUIRE_OK(be->arena_alloc(be, &arena, be->costs.reserved_bytes + 3 * (size_t)BUFFER_BYTES, 0, &err));
    char *buffer = (char *)arena + be->costs.reserved_bytes;
    int64_t in_stride = (int64_t)HEIGHT * WIDTH * window.in_channels;
    int64_t out_stride = (int64_t)window.out_height * window.out_width * window.in_channels;
    const fsl_pool_args args = {window, IMAGES, .out = {buffer, in_stride, precision},
                                .x = {buffer + BUFFER_BYTES, in_stride, precision},
                                .grad = {buffer + 2 * (size_t)BUFFER_BYTES, out_stride, precision}};
    REQUIRE_OK(
        be->upload(be, args.x.data, x, BUFFER_BYTES, &err) &&
        be->upload(be, args.grad.data, grad, BUFFER_BYTES, &err) &&
        be->kernels->max_pool_grad(be, &args, &err) &&
        be->download(be, out, args.out.data, IMAGES * in_stride * fsl_precision_bytes(precision), &err));
    be->arena_free(be, arena);
}

static void compare(fsl_backend *gpu, fsl_backend *reference, fsl_window window, fsl_precision precision)
{
    static float found[MOST_VALUES], expected[MOST_VALUES];
    run_gradient(found, gpu, window, precision);
    run_gradient(expected, reference, window, precision);
    for (int i = 0; i < IMAGES * HEIGHT * WIDTH * window.in_channels; i++)
        REQUIRE(fsl_precision_load(precision, found, i) == fsl_precision_load(precision, expected, i),
                "kernel %d, stride %d, padding %d, %d channels, %s: element %d differs", window.kernel,
                window.stride, window.padding, window.in_channels, fsl_precision_name(precision), i);
}

TEST(the_gradient_matches_the_reference_for_any_window)
{
    static const struct {
        int kernel, stride, padding, channels;
    } pools[] = {
        {3, 2, 1, MOST_CHANNELS}, /* more channels than a patch has */
        {3, 2, 0, 8},             /* as many windows as a patch can hold */
        {2, 2, 0, 8},             /* a last row and column that no window holds */
        {2, 2, 1, 3},             /* no vectors */
        {3, 1, 1, 8},             /* a smaller patch */
        {2, 5, 0, 8},             /* gaps between the windows */
        {1, 18, 0, 8},            /* a patch with no window */
        {9, 1, 4, 1},             /* a patch of one pixel */
        {16, 3, 8, 8},            /* the last tap that fits a byte */
        {10, 1, 0, 1},            /* too many windows for a patch */
        {17, 9, 8, 2},            /* too many taps */
    };
    for (fsl_precision precision = 0; precision < FSL_PRECISION_COUNT; precision++) {
        fsl_error err;
        fsl_backend *reference;
        REQUIRE_OK(fsl_reference_open(&reference, &err));
        setenv("STANDIN_ORDER", precision == FSL_BFLOAT16 ? "reverse" : "forward", 1);
        fsl_backend *gpu = open_standin(false);
        draw(x, precision, 1);
        draw(grad, precision, 2);
        for (size_t i = 0; i < FSL_COUNT(pools); i++) {
            int kernel = pools[i].kernel, stride = pools[i].stride, padding = pools[i].padding;
            int rows = (HEIGHT + 2 * padding - kernel) / stride + 1;
            int columns = (WIDTH + 2 * padding - kernel) / stride + 1;
            int channels = pools[i].channels;
            compare(
                gpu, reference,
                (fsl_window){HEIGHT, WIDTH, channels, rows, columns, channels, kernel, stride, padding, 1},
                precision);
        }
        close_standin(gpu);
        reference->close(reference);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST_ON_STANDIN(the_gradient_matches_the_reference_for_any_window)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
