/* A transformer's kernels, and the shapes in which its embeddings use the others. */
#include <math.h>

#include "selftest/cases.h"

/* With one or two channels, LayerNorm's gradient is nothing but rounding. */
static const fsl_extent extents[] = {
    {1, 1, 5}, {3, 5, 3}, {2, 35, 19}, {2, 9, 64}, {3, 2, 384}, {2, 3, 2101}, {3, 131, 56}, {16, 257, 384},
};

enum { EXTENTS = FSL_COUNT(extents) - 1 }; /* the last is large */

static fsl_extent labelled(fsl_trial *trial, const fsl_case *a_case, fsl_extent extent)
{
    trial->strided = (a_case->form + a_case->shape) % 2;
    fsl_trial_label(trial, "%d images of %d tokens of %d channels, form %d", extent.images, extent.pixels,
                    extent.channels, a_case->form);
    return extent;
}

static fsl_images input(fsl_trial *trial, const char *name, fsl_extent extent, fsl_trial_values values)
{
    return fsl_trial_input(trial, name, extent.images, fsl_image_elements(extent), values);
}

static fsl_images output(fsl_trial *trial, const char *name, fsl_extent extent)
{
    return fsl_trial_output(trial, name, extent.images, fsl_image_elements(extent));
}

static float *channel_input(fsl_trial *trial, const char *name, int channels)
{
    return fsl_trial_float_input(trial, name, 1, channels, FSL_SIGNED).data;
}

static void put_nan(fsl_trial *trial, fsl_images operand)
{
    trial->expects_nan = true;
    fsl_trial_poke(trial, operand.data, 0, 1, NAN);
}

/* Ends an accumulator as the gradients of a shift and, if it `has_scale`, of a scale. */
static void finish_sums(fsl_trial *trial, const void *sums, int channels, bool has_scale)
{
    fsl_finish_norm_sums_args finish = {.channels = channels, .count = 1, .sums = sums};
    finish.beta_grad = fsl_trial_float_output(trial, "beta_grad", 1, channels).data;
    if (has_scale) finish.gamma_grad = fsl_trial_float_output(trial, "gamma_grad", 1, channels).data;
    FSL_TRIAL_CALL(trial, finish_norm_sums, &finish);
}

/* Where the output goes, and what else a form may try. */
enum { APART, OVER_X, WITH_NAN, OVER_GRAD, WITH_CONSTANT_TOKEN = OVER_GRAD, FORMS };

static fsl_images place_output(fsl_trial *trial, fsl_extent extent, int form, fsl_images x, fsl_images grad)
{
    if (form == WITH_NAN) put_nan(trial, x);
    if (form == OVER_X) return fsl_trial_overwritten(trial, x);
    return form == OVER_GRAD && grad.data ? fsl_trial_overwritten(trial, grad) : output(trial, "out", extent);
}

/* An epsilon this large shows whether it is used. */
static fsl_layer_norm_args layer_norm_args(fsl_trial *trial, const fsl_case *a_case, fsl_trial_values values)
{
    fsl_layer_norm_args args = {.extent = labelled(trial, a_case, extents[a_case->shape]), .epsilon = 0.01F};
    args.x = input(trial, "x", args.extent, values);
    args.gamma = channel_input(trial, "gamma", args.extent.channels);
    return args;
}

static void play_layer_norm_of(fsl_trial *trial, const fsl_case *a_case, fsl_trial_values values)
{
    fsl_layer_norm_args args = layer_norm_args(trial, a_case, values);
    /* A parameter need not start a vector. */
    args.beta = channel_input(trial, "beta", args.extent.channels + 1) + (a_case->form == WITH_NAN);
    if (a_case->form == WITH_CONSTANT_TOKEN) {
        args.epsilon = 1e-12F;
        fsl_trial_poke(trial, args.x.data, 0, args.extent.channels, 1.7F);
    }
    args.out = place_output(trial, args.extent, a_case->form, args.x, args.grad);
    FSL_TRIAL_CALL(trial, layer_norm, &args);
}

static void play_layer_norm(fsl_trial *trial, const void *spec)
{
    play_layer_norm_of(trial, spec, FSL_BETWEEN(-1, 2));
}

static void play_far_layer_norm(fsl_trial *trial, const void *spec)
{
    /* A deviation of 1, unless the precision's values lie too far apart for that. */
    float spread = fmaxf(1.7F, 2000 * (float)fsl_precision_definition(trial->precision)->unit_roundoff);
    play_layer_norm_of(trial, spec, FSL_BETWEEN(1000 - spread, 1000 + spread));
}

static fsl_layer_norm_args layer_norm_grad_args(fsl_trial *trial, const fsl_case *a_case)
{
    fsl_layer_norm_args args = layer_norm_args(trial, a_case, FSL_BETWEEN(-1, 2));
    args.grad = input(trial, "grad", args.extent, FSL_BETWEEN(-1, 2));
    return args;
}

static void play_layer_norm_grad(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_layer_norm_args args = layer_norm_grad_args(trial, a_case);
    args.out = place_output(trial, args.extent, a_case->form, args.x, args.grad);
    FSL_TRIAL_CALL(trial, layer_norm_grad, &args);
}

/* The sum with another gradient must have the bits that two calls give. A rounding that falls the other way
 * in the reference would survive that sum, so the results are held to each other and not to it. */
static void play_added_layer_norm_grad(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_layer_norm_args args = layer_norm_grad_args(trial, a_case);
    fsl_images other = input(trial, "other_grad", args.extent, FSL_SIGNED);
    fsl_images in_two_calls = args.out = output(trial, "separate", args.extent);
    FSL_TRIAL_CALL(trial, layer_norm_grad, &args);
    fsl_normalize_args add = {.extent = args.extent, .out = args.out, .x = args.out, .residual = other};
    FSL_TRIAL_CALL(trial, normalize, &add);

    const fsl_images operands[] = {args.x, args.grad, other};
    args.other_grad = other;
    args.out = a_case->form ? operands[a_case->form - 1] : output(trial, "out", args.extent);
    FSL_TRIAL_CALL(trial, layer_norm_grad, &args);
    fsl_trial_set_role(trial, in_two_calls.data, FSL_ROLE_OPAQUE);
    fsl_trial_set_role(trial, args.out.data, FSL_ROLE_OPAQUE);
    fsl_trial_set_twins(trial, args.out.data, in_two_calls.data, 0);
}

static void play_layer_norm_sums(fsl_trial *trial, const void *spec)
{
    fsl_layer_norm_args args = layer_norm_grad_args(trial, spec);
    args.sums = fsl_trial_sums(trial, args.extent.channels);
    FSL_TRIAL_CALL(trial, add_layer_norm_sums, &args);
    args.extent.images = 1; /* a second chunk */
    FSL_TRIAL_CALL(trial, add_layer_norm_sums, &args);
    finish_sums(trial, args.sums, args.extent.channels, true);
}

static fsl_gelu_args gelu_args(fsl_trial *trial, const fsl_case *a_case, bool backward)
{
    fsl_gelu_args args = {.extent = labelled(trial, a_case, extents[a_case->shape])};
    args.x = input(trial, "x", args.extent, FSL_BETWEEN(-4, 4));
    if (backward) args.grad = input(trial, "grad", args.extent, FSL_SIGNED);
    if (a_case->form == WITH_NAN) { /* and both far ends */
        fsl_trial_poke(trial, args.x.data, 1, 1, -60000);
        fsl_trial_poke(trial, args.x.data, 2, 1, backward ? 60000 : 20);
    }
    args.out = place_output(trial, args.extent, a_case->form, args.x, args.grad);
    return args;
}

static void play_gelu(fsl_trial *trial, const void *spec)
{
    fsl_gelu_args args = gelu_args(trial, spec, false);
    FSL_TRIAL_CALL(trial, gelu, &args);
}

static void play_gelu_grad(fsl_trial *trial, const void *spec)
{
    fsl_gelu_args args = gelu_args(trial, spec, true);
    FSL_TRIAL_CALL(trial, gelu_grad, &args);
}

enum { FROM_NOTHING, FROM_ONE_FLOAT_IMAGE, FROM_ONE_IMAGE, FILL_FORMS };

static void play_fill(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_unary_args args = {.extent = labelled(trial, a_case, extents[a_case->shape])};
    int64_t elements = fsl_image_elements(args.extent);
    if (a_case->form == FROM_ONE_IMAGE) args.in = fsl_trial_input(trial, "in", 1, elements, FSL_SIGNED);
    if (a_case->form == FROM_ONE_FLOAT_IMAGE)
        args.in = fsl_trial_float_input(trial, "in", 1, elements, FSL_SIGNED);
    args.in.stride = 0;
    args.out = output(trial, "out", args.extent);
    FSL_TRIAL_CALL(trial, copy, &args);
}

static void play_scale_sums(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_norm_grad_args args = {.extent = labelled(trial, a_case, extents[a_case->shape])};
    args.grad = input(trial, "grad", args.extent, FSL_BETWEEN(-1, 2));
    args.x = input(trial, "x", args.extent, FSL_BETWEEN(-2, 3));
    args.sums = fsl_trial_sums(trial, args.extent.channels);
    FSL_TRIAL_CALL(trial, add_norm_sums, &args);
    finish_sums(trial, args.sums, args.extent.channels, true);
}

static const fsl_extent embeddings[] = {{3, 5, 7}, {2, 17, 96}, {2, 173, 383}, {5, 1370, 384}};

enum { OF_CLASS_TOKEN, OF_POSITIONS, EMBEDDING_FORMS };

/* Each image is one pixel: all of its tokens, or only the first. */
static void play_embedding(fsl_trial *trial, const void *spec)
{
    const fsl_case *a_case = spec;
    fsl_extent tokens = labelled(trial, a_case, embeddings[a_case->shape]);
    bool whole = a_case->form == OF_POSITIONS;
    fsl_extent extent = {tokens.images, 1, whole ? tokens.pixels * tokens.channels : tokens.channels};
    fsl_images x = input(trial, "x", tokens, FSL_BETWEEN(-1, 2));
    fsl_normalize_args add = {.extent = extent, .out = output(trial, "out", extent), .x = x};
    add.map.shift = channel_input(trial, "embedding", extent.channels);
    FSL_TRIAL_CALL(trial, normalize, &add);
    fsl_norm_grad_args sum = {.extent = extent, .grad = x, .sums = fsl_trial_sums(trial, extent.channels)};
    FSL_TRIAL_CALL(trial, add_norm_sums, &sum);
    finish_sums(trial, sum.sums, extent.channels, false);
}

const fsl_check fsl_token_checks[] = {
    {"layer_norm", play_layer_norm, EXTENTS, FORMS, 5e-6, 1},
    {"layer_norm, far from 0", play_far_layer_norm, EXTENTS, 1, 1e-3, 0},
    {"layer_norm_grad", play_layer_norm_grad, EXTENTS, FORMS, 1e-5, 1},
    {"layer_norm_grad, added", play_added_layer_norm_grad, EXTENTS, 4, 0, 0},
    {"layer_norm_sums", play_layer_norm_sums, EXTENTS, 2, 1e-5, 1},
    {"gelu", play_gelu, EXTENTS, WITH_NAN + 1, 2e-6, 1},
    {"gelu_grad", play_gelu_grad, EXTENTS, FORMS, 2e-6, 1},
    {"fill", play_fill, EXTENTS, FILL_FORMS, 0, 0},
    {"scale_sums", play_scale_sums, EXTENTS, 1, 1e-5, 0},
    {"embedding", play_embedding, FSL_COUNT(embeddings) - 1, EMBEDDING_FORMS, 2e-6, 1},
    {0},
};

/* Images, tokens, heads and their width. A GPU takes 135 heads in two groups, which part within an image. */
static const int attentions[][4] = {
    {1, 1, 1, 1},   {2, 5, 3, 7},    {45, 3, 3, 2},    {2, 17, 2, 64},   {1, 32, 1, 16},
    {1, 41, 1, 83}, {1, 150, 2, 12}, {12, 257, 6, 64}, {1, 1370, 2, 64},
};

enum { LARGE_ATTENTIONS = 2, ATTENTIONS = FSL_COUNT(attentions) - LARGE_ATTENTIONS };
enum { ALSO_BY_IMAGES, ORDINARY, LARGE_SCORES, NAN_IN_A_QUERY, ATTENTION_FORMS };

static void call_attention(fsl_trial *trial, fsl_attention_args args)
{
    const fsl_costs *costs = &trial->be->costs;
    args.workspace =
        fsl_trial_opaque(trial, "workspace", costs->attention(costs, &args.problem).workspace_bytes);
    if (args.problem.backward)
        FSL_TRIAL_CALL(trial, attention_grad, &args);
    else
        FSL_TRIAL_CALL(trial, attention, &args);
}

static void play_attention_as(fsl_trial *trial, const fsl_case *a_case, bool backward)
{
    const int *shape = attentions[a_case->shape];
    fsl_attention_args args = {
        .problem = {shape[0], shape[1], shape[2], shape[3], trial->precision, backward}};
    fsl_trial_label(trial, "%d images of %d tokens, %d heads of %d, form %d", shape[0], shape[1], shape[2],
                    shape[3], a_case->form);
    trial->strided = (a_case->form + a_case->shape) % 2;
    fsl_extent narrow = {shape[0], shape[1], shape[2] * shape[3]};
    fsl_extent wide = {narrow.images, narrow.pixels, 3 * narrow.channels};

    /* Whole numbers lose nothing to TF32. Their scores have a deviation of 50, and would overflow exp. */
    args.qkv = input(trial, "qkv", wide,
                     a_case->form == LARGE_SCORES ? FSL_WHOLE_BETWEEN(-12, 13) : FSL_BETWEEN(-2, 2));
    if (a_case->form == NAN_IN_A_QUERY) put_nan(trial, args.qkv);
    if (backward) args.grad = input(trial, "grad", narrow, FSL_WHOLE_BETWEEN(-3, 4));
    fsl_images *result = backward ? &args.qkv_grad : &args.y;
    *result = output(trial, backward ? "qkv_grad" : "y", backward ? wide : narrow);
    call_attention(trial, args);
    if (a_case->form != ALSO_BY_IMAGES || a_case->tested->bits_depend_on_call_size) return;

    /* The first image alone, and then the others. */
    fsl_images together = *result;
    *result = output(trial, "by images", backward ? wide : narrow);
    fsl_trial_set_twins(trial, result->data, together.data, 0);
    args.problem.images = 1;
    call_attention(trial, args);
    args.problem.images = narrow.images - 1;
    args.qkv = fsl_trial_skip(trial, args.qkv, 1);
    args.grad = fsl_trial_skip(trial, args.grad, 1);
    *result = fsl_trial_skip(trial, *result, 1);
    if (args.problem.images) call_attention(trial, args);
}

static void play_attention(fsl_trial *trial, const void *spec)
{
    play_attention_as(trial, spec, false);
}

static void play_attention_grad(fsl_trial *trial, const void *spec)
{
    play_attention_as(trial, spec, true);
}

const fsl_check fsl_attention_checks[] = {
    {"attention", play_attention, ATTENTIONS, ATTENTION_FORMS, 2e-5, LARGE_ATTENTIONS},
    {"attention_grad", play_attention_grad, ATTENTIONS, ATTENTION_FORMS, 5e-5, LARGE_ATTENTIONS},
    {0},
};
