#include "cuda/standin/convolve.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { N, C, H, W };

static bool read_numbers(int64_t *out, size_t count, const json_t *object, const char *key)
{
    const json_t *list = json_object_get(object, key);
    for (size_t i = 0; i < count; i++)
        out[i] = json_integer_value(json_array_get(list, i));
    return json_array_size(list) == count;
}

static bool has_text(const json_t *object, const char *key, const char *expected)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && strcmp(text, expected) == 0;
}

static bool read_tensor(standin_tensor *out, const json_t *tensors, const char *uid)
{
    for (size_t i = 0; uid && i < json_array_size(tensors); i++) {
        const json_t *tensor = json_array_get(tensors, i);
        if (!has_text(tensor, "name", uid)) continue;
        out->uid = strtoll(uid, NULL, 10);
        out->alignment = json_integer_value(json_object_get(tensor, "ptrAlignment"));
        return has_text(tensor, "dataType", "CUDNN_DATA_FLOAT") &&
               read_numbers(out->size, 4, tensor, "dim") && read_numbers(out->stride, 4, tensor, "stride");
    }
    return false;
}

static bool read_graph(standin_convolution *out, const json_t *graph)
{
    static const struct {
        const char *mode, *keys[STANDIN_TENSORS];
    } by_output[] = {
        [STANDIN_X] = {"CONV_BWD_DATA", {"dX", "W", "dY"}},
        [STANDIN_W] = {"CONV_BWD_FILTER", {"X", "dW", "dY"}},
        [STANDIN_Y] = {"CONV_FORWARD", {"X", "W", "Y"}},
    };
    for (out->output = 0; !has_text(graph, "finalizeMode", by_output[out->output].mode);)
        if (++out->output == STANDIN_TENSORS) return false;
    const json_t *node = json_array_get(json_object_get(graph, "nodes"), 0);
    for (int i = 0; i < STANDIN_TENSORS; i++)
        if (!read_tensor(&out->tensors[i], json_object_get(graph, "tensors"),
                         json_string_value(json_object_get(node, by_output[out->output].keys[i]))))
            return false;
    out->alpha = (float)json_number_value(json_object_get(node, "alpha"));
    out->beta = (float)json_number_value(json_object_get(node, "beta"));
    return has_text(node, "mode", "CUDNN_CROSS_CORRELATION") &&
           has_text(node, "mathPrec", "CUDNN_DATA_FLOAT") && read_numbers(out->padding, 2, node, "pad") &&
           read_numbers(out->stride, 2, node, "stride") && read_numbers(out->dilation, 2, node, "dilation");
}

bool standin_parse_plan(standin_convolution *out, const char *json)
{
    json_t *plan = json_loads(json, 0, NULL);
    bool ok = read_graph(out, json_object_get(plan, "operationGraph"));
    json_decref(plan);
    return STANDIN_RULE(ok, "the plan is no float32 cross-correlation that the stand-in can read: %s", json);
}

static int64_t pixel_count(const standin_tensor *tensor)
{
    return tensor->size[N] * tensor->size[H] * tensor->size[W];
}

/* The first channel of a pixel, with the pixels counted through all the images. */
static float *pixel_of(const standin_tensor *tensor, int64_t pixel)
{
    int64_t row = pixel / tensor->size[W];
    return tensor->data + row / tensor->size[H] * tensor->stride[N] +
           row % tensor->size[H] * tensor->stride[H] + pixel % tensor->size[W] * tensor->stride[W];
}

/* Tensor cores keep 10 of a float's 23 bits. */
static float round_to_tf32(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + 0x1000) & ~UINT32_C(0x1fff);
    float rounded;
    memcpy(&rounded, &bits, sizeof rounded);
    return isnan(value) ? value : rounded;
}

static bool is_dense(const standin_tensor *t)
{
    return t->stride[C] == 1 && t->stride[W] == t->size[C] && t->stride[H] == t->size[W] * t->stride[W] &&
           t->stride[N] == t->size[H] * t->stride[H];
}

static void gather(float *dense, const standin_tensor *tensor, bool tf32)
{
    for (int64_t pixel = 0; pixel < pixel_count(tensor); pixel++) {
        const float *from = pixel_of(tensor, pixel);
        for (int64_t c = 0; c < tensor->size[C]; c++)
            *dense++ = tf32 ? round_to_tf32(from[c * tensor->stride[C]]) : from[c * tensor->stride[C]];
    }
}

/* With a beta of 0 the old output is not read, so a NaN there does not survive. */
static void scatter(const standin_tensor *tensor, const float *dense, float alpha, float beta)
{
    for (int64_t pixel = 0; pixel < pixel_count(tensor); pixel++) {
        float *to = pixel_of(tensor, pixel);
        for (int64_t c = 0; c < tensor->size[C]; c++, to += tensor->stride[C])
            *to = alpha * *dense++ + (beta == 0 ? 0 : beta * *to);
    }
}

/* One input pixel, one tap of one filter, and one output value. */
static void multiply(int output, float *x, float *w, float *y, int64_t channels)
{
    if (output == STANDIN_Y) {
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t c = 0; c < channels; c++)
            sum += x[c] * w[c];
        *y += sum;
        return;
    }
    float *to = output == STANDIN_X ? x : w;
    const float *from = output == STANDIN_X ? w : x;
    float factor = *y;
#pragma omp simd
    for (int64_t c = 0; c < channels; c++)
        to[c] += factor * from[c];
}

static void convolve_dense(const standin_convolution *conv, float *const dense[STANDIN_TENSORS])
{
    const int64_t *in = conv->tensors[STANDIN_X].size;
    const int64_t *filter = conv->tensors[STANDIN_W].size;
    const int64_t *out = conv->tensors[STANDIN_Y].size;
    int64_t taps = filter[H] * filter[W];
    for (int64_t tap = 0; tap < taps; tap++)
        for (int64_t pixel = 0; pixel < out[N] * out[H] * out[W]; pixel++) {
            int64_t image = pixel / (out[H] * out[W]);
            int64_t row = pixel / out[W] % out[H] * conv->stride[0] - conv->padding[0] +
                          tap / filter[W] * conv->dilation[0];
            int64_t column =
                pixel % out[W] * conv->stride[1] - conv->padding[1] + tap % filter[W] * conv->dilation[1];
            if (row < 0 || row >= in[H] || column < 0 || column >= in[W]) continue;
            float *x = dense[STANDIN_X] + ((image * in[H] + row) * in[W] + column) * in[C];
            for (int64_t k = 0; k < out[C]; k++)
                multiply(conv->output, x, dense[STANDIN_W] + (k * taps + tap) * in[C],
                         dense[STANDIN_Y] + pixel * out[C] + k, in[C]);
        }
}

static void run_convolution(void *job)
{
    const standin_convolution *conv = job;
    /* All that the plan asked for, whatever the caller set aside, so a short workspace ruins its neighbour.
     */
    if (conv->workspace_bytes) memset(conv->workspace, 0xff, conv->workspace_bytes);
    float *dense[STANDIN_TENSORS];
    float *copies[STANDIN_TENSORS] = {NULL};
    for (int i = 0; i < STANDIN_TENSORS; i++) {
        const standin_tensor *tensor = &conv->tensors[i];
        dense[i] = tensor->data;
        if (i != conv->output && !conv->tf32 && is_dense(tensor)) continue;
        dense[i] = copies[i] = standin_alloc(sizeof(float) * pixel_count(tensor) * tensor->size[C]);
        if (i != conv->output) gather(dense[i], tensor, conv->tf32);
    }
    convolve_dense(conv, dense);
    scatter(&conv->tensors[conv->output], dense[conv->output], conv->alpha, conv->beta);
    for (int i = 0; i < STANDIN_TENSORS; i++)
        free(copies[i]);
}

bool standin_convolve(cudaStream_t stream, const standin_convolution *convolution)
{
    static const char *const names[] = {[STANDIN_X] = "x", [STANDIN_W] = "w", [STANDIN_Y] = "y"};
    standin_operand operands[] = {[STANDIN_TENSORS] = {"the workspace", convolution->workspace,
                                                       convolution->workspace_bytes, 256, true}};
    for (int i = 0; i < STANDIN_TENSORS; i++) {
        const standin_tensor *tensor = &convolution->tensors[i];
        int64_t floats = 1;
        for (int axis = N; axis <= W; axis++)
            floats += (tensor->size[axis] - 1) * tensor->stride[axis];
        operands[i] = (standin_operand){names[i], tensor->data, sizeof(float) * floats, tensor->alignment,
                                        i == convolution->output};
    }
    return standin_check_operands("cudnnBackendExecute", operands, FSL_COUNT(operands)) &&
           standin_enqueue(stream, run_convolution, convolution, sizeof *convolution);
}
