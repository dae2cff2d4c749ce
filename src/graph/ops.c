#include "graph/ops.h"

#include "base/numbers.h"

static bool same_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    (void)err;
    layer->shape = inputs[0];
    return true;
}

static bool sum_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    fsl_shape a = inputs[0], b = inputs[1];
    if (a.height != b.height || a.width != b.width || a.channels != b.channels)
        return fsl_reject(err,
                          "cannot add %dx%dx%d to %dx%dx%d; give both branches the same strides and channels",
                          a.height, a.width, a.channels, b.height, b.width, b.channels);
    layer->shape = a;
    return true;
}

static bool window_shape(fsl_layer *layer, fsl_shape in, int channels, fsl_error *err)
{
    int slack = 2 * layer->padding - layer->kernel;
    if (in.height + slack < 0 || in.width + slack < 0)
        return fsl_reject(err, "its %dx%d window is larger than its %dx%d input; raise data.image_size",
                          layer->kernel, layer->kernel, in.height, in.width);
    layer->shape = (fsl_shape){(in.height + slack) / layer->stride + 1,
                               (in.width + slack) / layer->stride + 1, channels};
    return true;
}

static bool conv_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    if (layer->stride == 0) layer->stride = 1;
    if (layer->padding >= layer->kernel)
        return fsl_reject(err, "padding %d must be less than the kernel's %d", layer->padding, layer->kernel);
    size_t filter = (size_t)inputs[0].channels * (size_t)(layer->kernel * layer->kernel);
    if (fsl_size_mul(filter, (size_t)layer->channels) > FSL_MAX_TENSOR_ELEMENTS)
        return fsl_reject(err, "it has more than %d weights; use fewer channels", FSL_MAX_TENSOR_ELEMENTS);
    return window_shape(layer, inputs[0], layer->channels, err);
}

static bool max_pool_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    if (layer->stride == 0) layer->stride = layer->kernel;
    if (2 * layer->padding > layer->kernel)
        return fsl_reject(err, "padding %d must be at most half the kernel's %d", layer->padding,
                          layer->kernel);
    return window_shape(layer, inputs[0], inputs[0].channels, err);
}

static bool average_pool_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    (void)err;
    layer->shape = (fsl_shape){1, 1, inputs[0].channels};
    return true;
}

static bool flatten_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    (void)err;
    layer->shape = (fsl_shape){1, 1, (int)fsl_shape_elements(inputs[0])};
    return true;
}

static const fsl_op_def definitions[] = {
    [FSL_OP_INPUT] = {.name = "input"},
    [FSL_OP_CONV] = {.name = "conv",
                     .inputs = 1,
                     .required_keys = FSL_KEY_CHANNELS | FSL_KEY_KERNEL,
                     .optional_keys = FSL_KEY_STRIDE | FSL_KEY_PADDING | FSL_KEY_BIAS,
                     .shape = conv_shape},
    [FSL_OP_BATCH_NORM] = {.name = "batch_norm", .inputs = 1, .shape = same_shape},
    [FSL_OP_RELU] = {.name = "relu", .inputs = 1, .optional_keys = FSL_KEY_SLOPE, .shape = same_shape},
    [FSL_OP_ADD] = {.name = "add", .inputs = 2, .shape = sum_shape},
    [FSL_OP_MAX_POOL] = {.name = "max_pool",
                         .inputs = 1,
                         .required_keys = FSL_KEY_KERNEL,
                         .optional_keys = FSL_KEY_STRIDE | FSL_KEY_PADDING,
                         .shape = max_pool_shape},
    [FSL_OP_AVERAGE_POOL] = {.name = "average_pool", .inputs = 1, .shape = average_pool_shape},
    [FSL_OP_FLATTEN] = {.name = "flatten", .inputs = 1, .shape = flatten_shape},
};
_Static_assert(FSL_COUNT(definitions) == FSL_OP_COUNT, "each op needs a row");

const fsl_op_def *fsl_op_definition(fsl_op op)
{
    return &definitions[op];
}
