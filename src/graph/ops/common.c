#include "graph/ops/common.h"

bool fsl_same_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    (void)err;
    layer->shape = inputs[0];
    return true;
}

bool fsl_one_pixel_shape(fsl_layer *layer, const fsl_shape *inputs, fsl_error *err)
{
    (void)err;
    layer->shape = (fsl_shape){1, 1, inputs[0].channels};
    return true;
}

bool fsl_window_shape(fsl_layer *layer, fsl_shape in, int channels, fsl_error *err)
{
    int slack = 2 * layer->padding - layer->kernel;
    if (in.height + slack < 0 || in.width + slack < 0)
        return fsl_reject(err, "its %dx%d window is larger than its %dx%d input; raise data.image_size",
                          layer->kernel, layer->kernel, in.height, in.width);
    layer->shape = (fsl_shape){(in.height + slack) / layer->stride + 1,
                               (in.width + slack) / layer->stride + 1, channels};
    return true;
}

fsl_parameter_spec fsl_by_channel(const char *suffix, const fsl_layer *layer, double start)
{
    return (fsl_parameter_spec){suffix, {layer->shape.channels}, {FSL_START_CONSTANT, start}};
}
