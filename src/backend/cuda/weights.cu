/* Between float32 weights and the form that cuDNN takes: the images' type, their blocks and their zero
 * channels. */
#include "backend/cuda/launch.cuh"

namespace
{

struct weight_forms {
    float *plain;
    void *converted;
    fsl_precision precision;
    int kernel, channels;                     /* of a plain filter */
    int converted_kernel, converted_channels; /* and of a converted one */
    int block;                                /* the side of what one of its taps covers */
    int64_t converted_count;
};

/* Where a converted weight lies among the plain ones, or -1 if it is a 0 that they lack. Vectors are used
 * only where the two forms have one shape. */
template <int W> __device__ int64_t plain_offset(const weight_forms &forms, int64_t offset)
{
    if (W > 1) return offset;
    int channel = static_cast<int>(offset % forms.converted_channels);
    int in_block = channel / forms.channels;
    int taps = forms.converted_kernel * forms.converted_kernel;
    int64_t filter = offset / forms.converted_channels / taps;
    int tap = static_cast<int>(offset / forms.converted_channels - filter * taps);
    int row = tap / forms.converted_kernel * forms.block + in_block / forms.block;
    int column = tap % forms.converted_kernel * forms.block + in_block % forms.block;
    if (in_block >= forms.block * forms.block || row >= forms.kernel || column >= forms.kernel) return -1;
    return ((filter * forms.kernel + row) * forms.kernel + column) * forms.channels +
           channel % forms.channels;
}

template <int W> KERNEL(four_blocks) convert_weights(weight_forms forms)
{
    for (int64_t at = first_item() * W; at < forms.converted_count; at += item_step() * W) {
        int64_t from = plain_offset<W>(forms, at);
        store_rounded(forms.precision, forms.converted, at,
                      from < 0 ? floats<W>{} : load<floats<W>>(forms.plain, from));
    }
}

template <int W> KERNEL(four_blocks) add_weight_gradient(weight_forms forms, bool first)
{
    for (int64_t at = first_item() * W; at < forms.converted_count; at += item_step() * W) {
        int64_t to = plain_offset<W>(forms, at);
        if (to < 0) continue;
        floats<W> total = first ? floats<W>{} : load<floats<W>>(forms.plain, to);
        floats<W> part = load_as_floats<W>(forms.precision, forms.converted, at);
        for (int i = 0; i < W; i++)
            total[i] += part[i];
        store(forms.plain, to, total);
    }
}

template <typename... More>
bool launch_per_weight(fsl_backend *be, const char *name, fsl_error *err,
                       void (*const (&kernels)[2])(weight_forms, More...), const fsl_conv_pack_args &args,
                       More... more)
{
    const fsl_conv_problem &problem = args.problem;
    fsl_window stored = fsl_conv_stored_window(&problem);
    int64_t count = fsl_conv_weight_count(&stored);
    bool same_shape = !problem.zero_channels && !problem.block;
    bool vectors = same_shape && count % mixed_width == 0 && is_vector_aligned(args.plain) &&
                   is_vector_aligned(args.packed);
    weight_forms forms = {args.plain,
                          args.packed,
                          problem.precision,
                          problem.window.kernel,
                          fsl_filter_channels(&problem.window),
                          stored.kernel,
                          fsl_filter_channels(&stored),
                          FSL_MAX(problem.block, 1),
                          count};
    return launch(be, name, err, blocks_for(be, vectors ? count / mixed_width : count), kernels[vectors],
                  forms, more...);
}

} // namespace

bool fsl_cuda_conv_prepare(fsl_backend *be, const fsl_conv_pack_args *args, fsl_error *err)
{
    return launch_per_weight(be, "convert_weights", err, {convert_weights<1>, convert_weights<mixed_width>},
                             *args);
}

bool fsl_cuda_add_weight_gradient(fsl_backend *be, const fsl_conv_pack_args *args, bool first, fsl_error *err)
{
    return launch_per_weight(be, "add_weight_gradient", err,
                             {add_weight_gradient<1>, add_weight_gradient<mixed_width>}, *args, first);
}
