/* What the branches of a network need: gates, averages over windows, and concatenation. */
#include "selftest/cases.h"

static fsl_images input(fsl_trial *trial, const char *name, fsl_extent extent)
{
    return fsl_trial_input(trial, name, extent.images, fsl_image_elements(extent), FSL_BETWEEN(-1, 2));
}

static fsl_images output(fsl_trial *trial, fsl_extent extent)
{
    return fsl_trial_output(trial, "out", extent.images, fsl_image_elements(extent));
}

static fsl_extent one_pixel(fsl_extent extent)
{
    return (fsl_extent){extent.images, 1, extent.channels};
}

static void play_gate(fsl_trial *trial, const void *spec)
{
    fsl_gate_args args = {.extent = fsl_case_extent(trial, spec)};
    args.x = input(trial, "x", args.extent);
    args.gates = input(trial, "gates", one_pixel(args.extent));
    args.out = output(trial, args.extent);
    FSL_TRIAL_CALL(trial, gate, &args);
}

static void play_gate_grad(fsl_trial *trial, const void *spec)
{
    fsl_gate_args args = {.extent = fsl_case_extent(trial, spec)};
    args.x = input(trial, "x", args.extent);
    args.grad = input(trial, "grad", args.extent);
    args.out = output(trial, one_pixel(args.extent));
    FSL_TRIAL_CALL(trial, gate_grad, &args);
}

/* The last windows of the second and of the last reach past the image. */
static const fsl_window pools[] = {
    {2, 2, 1, 1, 1, 1, .kernel = 2, .stride = 2},
    {7, 9, 19, 4, 5, 19, .kernel = 2, .stride = 2},
    {5, 6, 32, 5, 6, 32, .kernel = 3, .stride = 1, .padding = 1},
    {11, 8, 5, 4, 3, 5, .kernel = 2, .stride = 3},
    {1, 1, 8, 1, 1, 8, .kernel = 3, .stride = 2, .padding = 1},
    {18, 23, 72, 9, 11, 72, .kernel = 3, .stride = 2},
};

static fsl_window_average_args average_args(fsl_trial *trial, const fsl_case *a_case, bool backward)
{
    fsl_window_average_args args = {pools[a_case->shape], 3, .counts_padding = a_case->form};
    const fsl_window *w = &args.window;
    fsl_trial_label(trial, "%d x %d x %d, window %d, stride %d, form %d", w->in_height, w->in_width,
                    w->in_channels, w->kernel, w->stride, a_case->form);
    trial->strided = (a_case->form + a_case->shape) % 2;
    fsl_extent whole = fsl_window_input(w, args.images), pooled = fsl_window_output(w, args.images);
    args.in = input(trial, "in", backward ? pooled : whole);
    args.out = output(trial, backward ? whole : pooled);
    return args;
}

static void play_window_average(fsl_trial *trial, const void *spec)
{
    fsl_window_average_args args = average_args(trial, spec, false);
    FSL_TRIAL_CALL(trial, window_average, &args);
}

static void play_window_average_grad(fsl_trial *trial, const void *spec)
{
    fsl_window_average_args args = average_args(trial, spec, true);
    FSL_TRIAL_CALL(trial, window_average_grad, &args);
}

/* The first part has the case's extent, and the second whole vectors or not. */
typedef struct {
    fsl_extent whole, first, second;
} parts;

static parts parts_of(fsl_trial *trial, const fsl_case *a_case)
{
    fsl_extent first = fsl_case_extent(trial, a_case);
    parts p = {first, first, first};
    p.second.channels = a_case->form < 2 ? 24 : 5;
    p.whole.channels += p.second.channels;
    return p;
}

static void play_concatenate(fsl_trial *trial, const void *spec)
{
    parts p = parts_of(trial, spec);
    fsl_concatenation_args args = {p.whole, .first_channels = p.first.channels};
    args.first = input(trial, "first", p.first);
    args.second = input(trial, "second", p.second);
    args.whole = output(trial, p.whole);
    FSL_TRIAL_CALL(trial, concatenate, &args);
}

static void play_split(fsl_trial *trial, const void *spec)
{
    parts p = parts_of(trial, spec);
    fsl_concatenation_args first = {p.whole, input(trial, "whole", p.whole),
                                    .first_channels = p.first.channels};
    fsl_concatenation_args second = first;
    first.first = output(trial, p.first);
    second.second = output(trial, p.second);
    FSL_TRIAL_CALL(trial, split, &first);
    FSL_TRIAL_CALL(trial, split, &second);
}

const fsl_check fsl_branch_checks[] = {
    {"gate", play_gate, FSL_CASE_EXTENTS, 2, 0, 1},
    {"gate_grad", play_gate_grad, FSL_CASE_EXTENTS, 2, 2e-6, 1},
    {"window_average", play_window_average, FSL_COUNT(pools), 2, 2e-6, 0},
    {"window_average_grad", play_window_average_grad, FSL_COUNT(pools), 2, 2e-6, 0},
    {"concatenate", play_concatenate, FSL_CASE_EXTENTS, 3, 0, 0},
    {"split", play_split, FSL_CASE_EXTENTS, 3, 0, 0},
    {0},
};
