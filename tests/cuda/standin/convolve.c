/* A convolution is computed in float32, as products of matrices with a row for each output pixel. Its
 * operands are read, and its result is rounded, in the types that the plan names. */
#include "cuda/standin/convolve.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cuda/standin/product.h"

enum { N, C, H, W };
enum { PIXELS_AT_ONCE = 96 };

static int64_t pixel_count(const standin_tensor *tensor)
{
    return tensor->size[N] * tensor->size[H] * tensor->size[W];
}

/* The offset of a pixel's first channel, with the pixels counted through all the images. */
static int64_t pixel_offset(const standin_tensor *tensor, int64_t pixel)
{
    int64_t row = pixel / tensor->size[W];
    return row / tensor->size[H] * tensor->stride[N] + row % tensor->size[H] * tensor->stride[H] +
           pixel % tensor->size[W] * tensor->stride[W];
}

static float load(const standin_tensor *tensor, int64_t offset)
{
    return tensor->type == FSL_FLOAT32 ? ((const float *)tensor->data)[offset]
                                       : fsl_precision_load(tensor->type, tensor->data, offset);
}

static void gather(float *dense, const standin_tensor *tensor, bool tensor_cores)
{
    bool tf32 = tensor_cores && tensor->type == FSL_FLOAT32;
    for (int64_t pixel = 0; pixel < pixel_count(tensor); pixel++) {
        int64_t from = pixel_offset(tensor, pixel);
        for (int64_t c = 0; c < tensor->size[C]; c++, from += tensor->stride[C])
            *dense++ = tf32 ? standin_round_to_tf32(load(tensor, from)) : load(tensor, from);
    }
}

/* With a beta of 0 the old output is not read, so a NaN there does not survive. */
static void scatter(const standin_tensor *tensor, const float *dense, float alpha, float beta)
{
    for (int64_t pixel = 0; pixel < pixel_count(tensor); pixel++) {
        int64_t to = pixel_offset(tensor, pixel);
        for (int64_t c = 0; c < tensor->size[C]; c++, to += tensor->stride[C])
            fsl_precision_store(tensor->type, tensor->data, to,
                                alpha * *dense++ + (beta == 0 ? 0 : beta * load(tensor, to)));
    }
}

/* `x` starts at a group's first channel, and `patch` is the group's part of it under one output pixel's
 * window, laid out as a filter is. For a data gradient it is added into x, and otherwise it is copied from x.
 * Its taps in the padding are passed over. */
static void exchange_patch(const standin_convolution *conv, float *patch, float *x, int64_t pixel)
{
    const int64_t *in = conv->tensors[STANDIN_X].size;
    const int64_t *filter = conv->tensors[STANDIN_W].size;
    const int64_t *out = conv->tensors[STANDIN_Y].size;
    int64_t image = pixel / (out[H] * out[W]);
    int64_t top = pixel / out[W] % out[H] * conv->stride[0] - conv->padding[0];
    int64_t left = pixel % out[W] * conv->stride[1] - conv->padding[1];
    for (int64_t down = 0; down < filter[H]; down++)
        for (int64_t across = 0; across < filter[W]; across++, patch += filter[C]) {
            int64_t row = top + down * conv->dilation[0];
            int64_t column = left + across * conv->dilation[1];
            if (row < 0 || row >= in[H] || column < 0 || column >= in[W]) continue;
            float *channels = x + ((image * in[H] + row) * in[W] + column) * in[C];
            if (conv->output != STANDIN_X) memcpy(patch, channels, sizeof(float) * filter[C]);
            for (int64_t c = 0; conv->output == STANDIN_X && c < filter[C]; c++)
                channels[c] += patch[c];
        }
}

static int64_t group_count(const standin_convolution *conv)
{
    return conv->tensors[STANDIN_X].size[C] / conv->tensors[STANDIN_W].size[C];
}

/* A patch has `depth` values. The rows of `patches` start as zeros. */
static void convolve_pixels(const standin_convolution *conv, float *const dense[STANDIN_TENSORS],
                            float *patches, int64_t depth, int64_t group, int64_t first, int64_t pixels)
{
    int64_t outputs = conv->tensors[STANDIN_Y].size[C];
    int64_t filters = outputs / group_count(conv);
    float *x = dense[STANDIN_X] + group * conv->tensors[STANDIN_W].size[C];
    float *w = dense[STANDIN_W] + group * filters * depth;
    float *y = dense[STANDIN_Y] + first * outputs + group * filters;
    if (conv->output == STANDIN_X)
        standin_add_product((standin_matrix){patches, depth, 1}, (standin_matrix){y, outputs, 1},
                            (standin_matrix){w, depth, 1}, pixels, depth, filters);
    for (int64_t i = 0; i < pixels; i++)
        exchange_patch(conv, patches + i * depth, x, first + i);
    if (conv->output == STANDIN_Y)
        standin_add_product((standin_matrix){y, outputs, 1}, (standin_matrix){patches, depth, 1},
                            (standin_matrix){w, 1, depth}, pixels, filters, depth);
    if (conv->output == STANDIN_W)
        standin_add_product((standin_matrix){w, depth, 1}, (standin_matrix){y, 1, outputs},
                            (standin_matrix){patches, depth, 1}, filters, depth, pixels);
}

static void convolve_dense(const standin_convolution *conv, float *const dense[STANDIN_TENSORS])
{
    const int64_t *filter = conv->tensors[STANDIN_W].size;
    int64_t depth = filter[H] * filter[W] * filter[C];
    int64_t pixels = pixel_count(&conv->tensors[STANDIN_Y]);
    for (int64_t group = 0; group < group_count(conv); group++)
        for (int64_t first = 0; first < pixels; first += PIXELS_AT_ONCE) {
            int64_t count = FSL_MIN(PIXELS_AT_ONCE, pixels - first);
            float *patches = standin_alloc(sizeof(float) * count * depth);
            convolve_pixels(conv, dense, patches, depth, group, first, count);
            free(patches);
        }
}

static void run_convolution(void *job)
{
    const standin_convolution *conv = job;
    /* All that the plan asked for, whatever the caller set aside, so a short workspace ruins its neighbour.
     */
    if (conv->workspace_bytes) memset(conv->workspace, 0xff, conv->workspace_bytes);
    float *dense[STANDIN_TENSORS];
    for (int i = 0; i < STANDIN_TENSORS; i++) {
        const standin_tensor *tensor = &conv->tensors[i];
        dense[i] = standin_alloc(sizeof(float) * pixel_count(tensor) * tensor->size[C]);
        if (i != conv->output) gather(dense[i], tensor, conv->tensor_cores);
    }
    convolve_dense(conv, dense);
    scatter(&conv->tensors[conv->output], dense[conv->output], conv->alpha, conv->beta);
    for (int i = 0; i < STANDIN_TENSORS; i++)
        free(dense[i]);
}

bool standin_convolve(cudaStream_t stream, const standin_convolution *convolution)
{
    static const char *const names[] = {[STANDIN_X] = "x", [STANDIN_W] = "w", [STANDIN_Y] = "y"};
    standin_operand operands[] = {[STANDIN_TENSORS] = {"the workspace", convolution->workspace,
                                                       convolution->workspace_bytes, 256, true}};
    for (int i = 0; i < STANDIN_TENSORS; i++) {
        const standin_tensor *tensor = &convolution->tensors[i];
        int64_t elements = 1;
        for (int axis = N; axis <= W; axis++)
            elements += (tensor->size[axis] - 1) * tensor->stride[axis];
        operands[i] = (standin_operand){names[i], tensor->data, fsl_precision_bytes(tensor->type) * elements,
                                        tensor->alignment, i == convolution->output};
    }
    return standin_check_operands("cudnnBackendExecute", operands, FSL_COUNT(operands)) &&
           standin_enqueue(stream, run_convolution, convolution, sizeof *convolution);
}
