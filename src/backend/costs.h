/* What the planner may ask a back end: sizes and modelled times. Nothing here touches device memory, and
 * the answers are static: the same question always gets the same answer. */
#ifndef FSL_BACKEND_COSTS_H
#define FSL_BACKEND_COSTS_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/precision.h"

enum {
    FSL_ALIGNMENT = 256,      /* of the arena and of every buffer in it */
    FSL_DENSE_ALIGNMENT = 16, /* of the operands of a convolution that does not fuse */
    FSL_MAX_CONV_ALGORITHMS = 7,
};

/* A square window that slides over one NHWC image: a convolution (with no dilation) or a pool. */
typedef struct {
    int in_height, in_width, in_channels;
    int out_height, out_width, out_channels;
    int kernel, stride, padding;
    int groups; /* of a convolution, each with its share of the inputs and of the outputs; 0 counts as 1 */
} fsl_window;

/* The input channels that one output channel sees. */
static inline int fsl_filter_channels(const fsl_window *window)
{
    return window->groups > 1 ? window->in_channels / window->groups : window->in_channels;
}

static inline int64_t fsl_conv_weight_count(const fsl_window *window)
{
    return (int64_t)window->out_channels * window->kernel * window->kernel * fsl_filter_channels(window);
}

/* Space to depth. An image, padding included, is cut into blocks of stride x stride pixels, and each block
 * becomes one pixel whose channels are [row][column][channel]. A strided convolution is then this one, with
 * weights of 0 where its blocks reach past the kernel: 7x7 at stride 2 on 3 channels is 4x4 on 12. */
static inline fsl_window fsl_window_in_blocks(fsl_window window)
{
    window.kernel = (window.kernel + window.stride - 1) / window.stride;
    window.in_height = window.out_height + window.kernel - 1;
    window.in_width = window.out_width + window.kernel - 1;
    window.in_channels *= window.stride * window.stride;
    window.stride = 1;
    window.padding = 0;
    return window;
}

typedef enum {
    FSL_CONV_FORWARD,     /* y = x * w */
    FSL_CONV_DATA_GRAD,   /* dx from dy and w */
    FSL_CONV_WEIGHT_GRAD, /* dw from x and dy */
} fsl_conv_direction;

/* One kind of convolution call. An algorithm's number means the same at every call size. */
typedef struct {
    fsl_window window;
    fsl_conv_direction direction;
    int algorithm;
    int images;
    fsl_precision precision; /* of x and y */

    /* An input image may be stored to suit the device. Neither goes with a data gradient, or with groups. */
    int zero_channels; /* at the end of each pixel of x */
    int block;         /* 0, or the window's stride if x is in blocks and so holds its own padding */
} fsl_conv_problem;

/* The same convolution as a plain one over x as it is stored. */
static inline fsl_window fsl_conv_stored_window(const fsl_conv_problem *problem)
{
    fsl_window window = problem->block ? fsl_window_in_blocks(problem->window) : problem->window;
    window.in_channels += problem->zero_channels;
    return window;
}

typedef struct {
    /* If false, nothing else is set. Must not depend on `images`; some algorithm supports every problem. */
    bool supported;
    const char *name; /* static text, for reports */

    /* The call takes image strides and the optional fusions of fsl_conv_args. Without this, every operand
     * is dense. Must not depend on `images`. */
    bool fuses;
    bool fuses_curves; /* its maps may have any activation, and not only a ReLU */

    /* Prepared weights, or a weight gradient's accumulator. Its size and layout must not depend on `images`.
     * 0 means that the call reads the weights, or adds into the gradient, in their plain layout, and that
     * conv_prepare or conv_finish is not called. */
    size_t packed_bytes;

    size_t workspace_bytes; /* for one conv_run, whether or not it is the first */
    double seconds;         /* of one conv_run, the cost of a call included */
    double pack_seconds;    /* of one conv_prepare or conv_finish */
    int rank;               /* in the library's ranking, before any engine is ruled out; 0 for our own code */
    bool tensor_cores;
} fsl_conv_cost;

/* One call of attention, or of its gradient. */
typedef struct {
    int images, tokens, heads, head_width;
    fsl_precision precision;
    bool backward;
} fsl_attention_problem;

typedef struct {
    size_t workspace_bytes;
    double seconds; /* the cost of its calls included */
} fsl_call_cost;

/* What joins a device to another process's. */
typedef struct {
    double hop_seconds, bytes_per_second;
} fsl_link;

typedef struct fsl_costs fsl_costs;
struct fsl_costs {
    int conv_algorithms; /* numbered from 0; at most FSL_MAX_CONV_ALGORITHMS */

    /* A convolution may round an image differently in calls of different sizes. The planner then
     * keeps one call size for each convolution that it repeats. */
    bool bits_depend_on_call_size;

    /* Its convolutions take no image stride, so the planner stores each value's images together. */
    bool dense_operands;

    /* Its users come for speed, so `fast` gives up none against `reuse`. */
    bool fast_keeps_pace;

    bool runs_precision[FSL_PRECISION_COUNT];

    /* If not 0, convolutions would have a 16-bit input image padded with zeros to a multiple of this many
     * channels, and in blocks (fsl_window_in_blocks) if its one reader is strided. */
    int input_channel_multiple;

    /* Times are those of calls in a replayed step (fsl_backend.replay), whether or not the device may replay,
     * so that a plan and its bits do not depend on that. A call that the host makes takes this much longer.
     */
    double host_call_seconds;
    bool replays;

    int input_slots;       /* 2 where the next batch is uploaded during a step, else 1 */
    size_t reserved_bytes; /* of the arena, for the back end's own use (fsl_backend.arena_alloc) */

    /* For several processes. All are assumptions; docs/distributed.md lists them. */
    int devices_per_machine;
    fsl_link within_machine, between_machines;
    size_t joining_bytes; /* that fsl_backend.join takes outside the arena */

    bool (*conv)(fsl_costs *self, fsl_conv_cost *out, const fsl_conv_problem *problem, fsl_error *err);

    fsl_call_cost (*attention)(const fsl_costs *self, const fsl_attention_problem *problem);

    /* The size of an accumulator of add_moments or add_norm_sums. */
    size_t (*sums_bytes)(const fsl_costs *self, int channels);

    /* The time of one call of any other kernel that reads and writes `bytes` in all. */
    double (*stream_seconds)(const fsl_costs *self, size_t bytes);
};

#endif
