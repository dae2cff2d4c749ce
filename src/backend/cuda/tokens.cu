/* The layers of a transformer that take each token alone: LayerNorm and GELU. */
#include "backend/cuda/rows.cuh"
#include "backend/cuda/tiling.cuh"

namespace
{

/* A thread meets every channel of its share anew in each row, so gamma and beta are read as vectors too. */
template <int W> __device__ floats<W> parameters(const float *from, int channel)
{
    return *reinterpret_cast<const floats<W> *>(from + channel);
}

template <typename V> KERNEL(four_blocks) layer_norm(fsl_layer_norm_args args, row_sharing sharing)
{
    constexpr int W = V::width;
    for (shared_row row(sharing); row.block_has_rows(); row.advance()) {
        token<V> pixel(args, row);
        row.each_vector<W>([&](int channel) {
            floats<W> values = pixel.read_xhat(args.x, channel);
            floats<W> gamma = parameters<W>(args.gamma, channel);
            floats<W> beta = parameters<W>(args.beta, channel);
            for (int i = 0; i < W; i++)
                values[i] = fmaf(values[i], gamma[i], beta[i]);
            pixel.write(args.out, channel, values);
        });
    }
}

template <typename V> KERNEL(four_blocks) layer_norm_grad(fsl_layer_norm_args args, row_sharing sharing)
{
    constexpr int W = V::width;
    for (shared_row row(sharing); row.block_has_rows(); row.advance()) {
        token<V> pixel(args, row);
        auto read_xhat_grad = [&](int channel) {
            floats<W> grad = pixel.read(args.grad, channel);
            floats<W> gamma = parameters<W>(args.gamma, channel);
            for (int i = 0; i < W; i++)
                grad[i] *= gamma[i];
            return grad;
        };
        float mean_grad = 0;
        float tilt = 0;
        row.each_vector<W>([&](int channel) {
            floats<W> grad = read_xhat_grad(channel);
            floats<W> xhat = pixel.read_xhat(args.x, channel);
            for (int i = 0; i < W; i++) {
                mean_grad += grad[i];
                tilt += grad[i] * xhat[i];
            }
        });
        mean_grad = row.sum(mean_grad) / static_cast<float>(sharing.length);
        tilt = row.sum(tilt) / static_cast<float>(sharing.length);
        row.each_vector<W>([&](int channel) {
            floats<W> grad = read_xhat_grad(channel);
            floats<W> xhat = pixel.read_xhat(args.x, channel);
            for (int i = 0; i < W; i++) /* that product must not be fused with the sum below */
                grad[i] = __fmul_rn(pixel.inv_std, grad[i] - mean_grad - xhat[i] * tilt);
            if (args.other_grad.data) {
                floats<W> other = pixel.read(args.other_grad, channel);
                grad = widen(narrow<V>(grad));
                for (int i = 0; i < W; i++)
                    grad[i] += other[i];
            }
            pixel.write(args.out, channel, grad);
        });
    }
}

using row_kernel = void (*)(fsl_layer_norm_args, row_sharing);

bool launch_per_token(fsl_backend *be, const char *name, fsl_error *err,
                      const row_kernel (&kernels)[FSL_PRECISION_COUNT][2], const fsl_layer_norm_args &args)
{
    fsl_extent extent = args.extent;
    int width = is_vector_aligned(args.gamma) && is_vector_aligned(args.beta)
                    ? usable_width(extent.channels, {args.x, args.out, args.grad, args.other_grad})
                    : 1;
    row_sharing sharing =
        share_rows(static_cast<int64_t>(extent.images) * extent.pixels, extent.channels, width);
    return launch(be, name, err, blocks_for(be, sharing), kernels[args.x.precision][width > 1], args,
                  sharing);
}

__device__ float normal_distribution(float x)
{
    constexpr float inverse_root_2 = 0.70710678F;
    return fmaf(0.5F, erff(x * inverse_root_2), 0.5F);
}

__device__ float normal_density(float x)
{
    constexpr float inverse_root_2_pi = 0.39894228F;
    return inverse_root_2_pi * expf(-0.5F * x * x);
}

template <typename V> KERNEL(four_blocks) gelu(fsl_gelu_args args, tiling tiles)
{
    cursor at(tiles);
    auto fetch = [&](const cursor &row) { return row.read<V>(args.x); };
    for_each_row<four_blocks>(at, fetch, [&](V loaded) {
        floats<V::width> x = widen(loaded);
        for (int i = 0; i < V::width; i++)
            x[i] *= normal_distribution(x[i]);
        at.write(args.out, narrow<V>(x));
    });
}

template <typename V> KERNEL(four_blocks) gelu_grad(fsl_gelu_args args, tiling tiles)
{
    struct operands {
        V x, grad;
    };
    cursor at(tiles);
    auto fetch = [&](const cursor &row) { return operands{row.read<V>(args.x), row.read<V>(args.grad)}; };
    for_each_row<four_blocks>(at, fetch, [&](operands loaded) {
        floats<V::width> x = widen(loaded.x);
        floats<V::width> grad = widen(loaded.grad);
        for (int i = 0; i < V::width; i++)
            grad[i] *= fmaf(x[i], normal_density(x[i]), normal_distribution(x[i]));
        at.write(args.out, narrow<V>(grad));
    });
}

} // namespace

bool fsl_cuda_layer_norm(fsl_backend *be, const fsl_layer_norm_args *args, fsl_error *err)
{
    return launch_per_token(be, "layer_norm", err, EACH_VECTOR_TYPE(layer_norm), *args);
}

bool fsl_cuda_layer_norm_grad(fsl_backend *be, const fsl_layer_norm_args *args, fsl_error *err)
{
    return launch_per_token(be, "layer_norm_grad", err, EACH_VECTOR_TYPE(layer_norm_grad), *args);
}

bool fsl_cuda_gelu(fsl_backend *be, const fsl_gelu_args *args, fsl_error *err)
{
    return launch_per_pixel(be, "gelu", err, EACH_VECTOR_TYPE(gelu), *args, args->extent,
                            {args->out, args->x});
}

bool fsl_cuda_gelu_grad(fsl_backend *be, const fsl_gelu_args *args, fsl_error *err)
{
    return launch_per_pixel(be, "gelu_grad", err, EACH_VECTOR_TYPE(gelu_grad), *args, args->extent,
                            {args->out, args->x, args->grad});
}
