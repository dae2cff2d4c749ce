/* Max pooling and global average pooling. */
#include "backend/cuda/launch.cuh"

namespace
{

template <int W> struct winners {
    floats<W> value;
    int pixel[W];
};

/* The first largest value of the window at this output row and column, or its first NaN. */
template <int W>
__device__ winners<W> find_winners(const fsl_pool_args &args, const cursor<W> &at, int out_row,
                                   int out_column)
{
    const fsl_window &window = args.window;
    int top = out_row * window.stride - window.padding;
    int left = out_column * window.stride - window.padding;
    winners<W> best;
    for (int i = 0; i < W; i++) {
        best.value[i] = -INFINITY;
        best.pixel[i] = FSL_MAX(top, 0) * window.in_width + FSL_MAX(left, 0);
    }
    for (int row = FSL_MAX(top, 0); row < FSL_MIN(top + window.kernel, window.in_height); row++)
        for (int column = FSL_MAX(left, 0); column < FSL_MIN(left + window.kernel, window.in_width);
             column++) {
            int pixel = row * window.in_width + column;
            floats<W> x = at.read(args.x, pixel);
            for (int i = 0; i < W; i++)
                if (!(x[i] <= best.value[i]) && !isnan(best.value[i])) {
                    best.value[i] = x[i];
                    best.pixel[i] = pixel;
                }
        }
    return best;
}

template <int W> __global__ void max_pool(fsl_pool_args args, tiling tiles)
{
    int width = args.window.out_width;
    for (cursor<W> at(tiles); at.valid(); at.advance())
        at.write(args.out, find_winners(args, at, at.pixel / width, at.pixel % width).value);
}

struct span {
    int begin, end;
};

/* The windows along one axis that contain `position`. */
__device__ span covering_windows(const fsl_window &window, int position, int window_count)
{
    int padded = position + window.padding;
    return {padded < window.kernel ? 0 : (padded - window.kernel) / window.stride + 1,
            FSL_MIN(padded / window.stride + 1, window_count)};
}

/* Each input pixel gathers from the windows that it won. Scattering would need atomics. */
template <int W> __global__ void max_pool_grad(fsl_pool_args args, tiling tiles)
{
    const fsl_window &window = args.window;
    for (cursor<W> at(tiles); at.valid(); at.advance()) {
        span rows = covering_windows(window, at.pixel / window.in_width, window.out_height);
        span columns = covering_windows(window, at.pixel % window.in_width, window.out_width);
        floats<W> total = {};
        for (int row = rows.begin; row < rows.end; row++)
            for (int column = columns.begin; column < columns.end; column++) {
                winners<W> best = find_winners(args, at, row, column);
                floats<W> grad = at.read(args.grad, row * window.out_width + column);
                for (int i = 0; i < W; i++)
                    if (best.pixel[i] == at.pixel) total[i] += grad[i];
            }
        at.write(args.out, total);
    }
}

template <int W> __global__ void average_pool(fsl_unary_args args, tiling tiles)
{
    for (cursor<W> at(tiles); at.valid(); at.advance()) {
        floats<W> total = {};
        for (int pixel = 0; pixel < args.extent.pixels; pixel++) {
            floats<W> x = at.read(args.in, pixel);
            for (int i = 0; i < W; i++)
                total[i] += x[i];
        }
        for (int i = 0; i < W; i++)
            total[i] /= static_cast<float>(args.extent.pixels);
        at.write(args.out, total);
    }
}

template <int W> __global__ void average_pool_grad(fsl_unary_args args, tiling tiles)
{
    for (cursor<W> at(tiles); at.valid(); at.advance()) {
        floats<W> grad = at.read(args.in, 0);
        for (int i = 0; i < W; i++)
            grad[i] /= static_cast<float>(args.extent.pixels);
        at.write(args.out, grad);
    }
}

} // namespace

bool fsl_cuda_max_pool(fsl_backend *be, const fsl_pool_args *args, fsl_error *err)
{
    const fsl_window &window = args->window;
    return launch_per_pixel(be, "max_pool", err, {max_pool<1>, max_pool<vector_width>}, *args,
                            {args->images, window.out_height * window.out_width, window.in_channels},
                            {args->out, args->x});
}

bool fsl_cuda_max_pool_grad(fsl_backend *be, const fsl_pool_args *args, fsl_error *err)
{
    const fsl_window &window = args->window;
    return launch_per_pixel(be, "max_pool_grad", err, {max_pool_grad<1>, max_pool_grad<vector_width>}, *args,
                            {args->images, window.in_height * window.in_width, window.in_channels},
                            {args->out, args->x, args->grad});
}

bool fsl_cuda_average_pool(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    return launch_per_pixel(be, "average_pool", err, {average_pool<1>, average_pool<vector_width>}, *args,
                            {args->extent.images, 1, args->extent.channels}, {args->out, args->in});
}

bool fsl_cuda_average_pool_grad(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    return launch_per_pixel(be, "average_pool_grad", err,
                            {average_pool_grad<1>, average_pool_grad<vector_width>}, *args, args->extent,
                            {args->out, args->in});
}
