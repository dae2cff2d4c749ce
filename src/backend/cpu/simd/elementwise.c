#include <assert.h>

#include "backend/cpu/simd/curves.h"
#include "backend/cpu/simd/layers.h"

static void unpack_run(const void *context, fsl_pixel_run run)
{
    const fsl_unpack_args *args = context;
    int channels = args->extent.channels;
    const uint8_t *bytes = args->pixels + ((int64_t)run.image * args->extent.pixels + run.first) * channels;
    fsl_images out = run_start(args->out, run, channels);
    int64_t count = (int64_t)run.count * channels;
    /* The lanes' channels repeat after `channels` vectors. */
    vec scale[FSL_MAX_IMAGE_CHANNELS] = {0};
    vec shift[FSL_MAX_IMAGE_CHANNELS] = {0};
    for (int i = 0; i < channels * LANES; i++) {
        scale[i / LANES][i % LANES] = args->scale[i % channels];
        shift[i / LANES][i % LANES] = args->shift[i % channels];
    }
    int phase = 0;
    for (int64_t i = 0; i < count; i += LANES) {
        uint8_t __attribute__((vector_size(LANES))) narrow = {0};
        if (count - i >= LANES)
            memcpy(&narrow, bytes + i, LANES);
        else
            memcpy(&narrow, bytes + i, (size_t)(count - i));
        vec x = __builtin_convertvector(__builtin_convertvector(narrow, vec_mask), vec);
        store_activations(out, i, vec_fma(x, scale[phase], shift[phase]), count - i);
        phase = phase + 1 < channels ? phase + 1 : 0;
    }
}

bool simd_unpack(fsl_backend *be, const fsl_unpack_args *args, fsl_error *err)
{
    (void)err;
    assert(args->zero_channels == 0);
    fsl_parallel_pixels(be, args->extent, unpack_run, args);
    return true;
}

static void copy_run(const void *context, fsl_pixel_run run)
{
    const fsl_unary_args *args = context;
    int channels = args->extent.channels;
    fsl_images in = run_start(args->in, run, channels);
    fsl_images out = run_start(args->out, run, channels);
    int64_t count = (int64_t)run.count * channels;
    if (!in.data) {
        memset(out.data, 0, fsl_precision_bytes(out.precision) * count);
        return;
    }
    if (in.precision == out.precision) {
        memcpy(out.data, in.data, fsl_precision_bytes(in.precision) * count);
        return;
    }
    for (int64_t i = 0; i < count; i += LANES)
        store_activations(out, i, load_activations(in, i, count - i), count - i);
}

bool simd_copy(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, copy_run, args);
    return true;
}

static void transpose_run(const void *context, fsl_pixel_run run)
{
    const fsl_unary_args *args = context;
    int channels = args->extent.channels;
    fsl_images in = run_start(args->in, run, channels);
    fsl_images out = run_start(args->out, run, 1);
    for (int64_t pixel = 0; pixel < run.count; pixel += LANES)
        for (int64_t c = 0; c < channels; c += LANES) {
            vec square[LANES] = {0};
            for (int i = 0; i < FSL_MIN(LANES, run.count - pixel); i++)
                square[i] = load_activations(in, (pixel + i) * channels + c, channels - c);
            vec_transpose(square);
            for (int i = 0; i < FSL_MIN(LANES, channels - c); i++)
                store_activations(out, (c + i) * args->extent.pixels + pixel, square[i], run.count - pixel);
        }
}

bool simd_transpose(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, transpose_run, args);
    return true;
}

INLINE void activation_grad_run_as(const fsl_activation_grad_args *args, fsl_pixel_run run,
                                   fsl_precision precision)
{
    int channels = args->extent.channels;
    fsl_images grad = run_start(known_as(precision, args->grad), run, channels);
    fsl_images other = run_start(known_as(precision, args->other_grad), run, channels);
    fsl_images at = run_start(known_as(precision, args->at), run, channels);
    fsl_images out = run_start(known_as(precision, args->out), run, channels);
    vec slope = slope_of(args->activation, args->slope);
    int64_t count = (int64_t)run.count * channels;
    for (int64_t i = 0; i < count; i += LANES) {
        vec sum = load_activations(grad, i, count - i);
        if (other.data) sum += load_activations(other, i, count - i);
        vec v = load_activations(at, i, count - i);
        store_activations(out, i, through_activation(args->activation, slope, v, sum), count - i);
    }
}

FOR_EACH_PRECISION(activation_grad_run, fsl_activation_grad_args, grad)

bool simd_activation_grad(fsl_backend *be, const fsl_activation_grad_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, activation_grad_run, args);
    return true;
}

/* Copies one part, which starts at channel `first` of the whole, into the whole or out of it. */
static void move_part(const fsl_concatenation_args *args, fsl_pixel_run run, bool is_second, bool joins)
{
    int first = is_second ? args->first_channels : 0;
    int channels = is_second ? args->extent.channels - first : args->first_channels;
    char *part = run_start(is_second ? args->second : args->first, run, channels).data;
    fsl_images whole = run_start(args->whole, run, args->extent.channels);
    size_t bytes = fsl_precision_bytes(whole.precision) * channels;
    for (int64_t pixel = 0; part && whole.data && pixel < run.count; pixel++, part += bytes) {
        void *place = fsl_images_from(whole, pixel * args->extent.channels + first).data;
        memcpy(joins ? place : part, joins ? part : place, bytes);
    }
}

static void concatenate_run(const void *args, fsl_pixel_run run)
{
    move_part(args, run, false, true);
    move_part(args, run, true, true);
}

bool simd_concatenate(fsl_backend *be, const fsl_concatenation_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, concatenate_run, args);
    return true;
}

static void split_run(const void *context, fsl_pixel_run run)
{
    const fsl_concatenation_args *args = context;
    move_part(args, run, args->second.data != NULL, false);
}

bool simd_split(fsl_backend *be, const fsl_concatenation_args *args, fsl_error *err)
{
    (void)err;
    fsl_parallel_pixels(be, args->extent, split_run, args);
    return true;
}
