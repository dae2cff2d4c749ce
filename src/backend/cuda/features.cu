/* Between images and a value for each of their channels: global average pooling, the gates of
 * squeeze-and-excite, and the transpose that flattens. The images may have 16 bits while the features are
 * float32. */
#include "backend/cuda/tiling.cuh"

namespace
{

/* out[c] = the sum over the pixels of x, times `weights` if there are any, over `divisor`. */
struct pixel_sum {
    fsl_extent extent;
    fsl_images out, x, weights;
    float divisor;
};

/* A block takes a few vectors of one image's channels, and its rows of threads share out the pixels. Their
 * number is fixed, so that a sum's order depends on neither the call's size nor the operands' alignment. */
constexpr int sum_lanes = 8;
constexpr int sum_rows = block_threads / sum_lanes;

template <int W> __device__ floats<W> sum_of_own_pixels(const pixel_sum &args, int64_t image, int channel)
{
    floats<W> total = {};
    with_vector_type<W>(args.x.precision, [&](auto type) {
        using V = decltype(type);
#pragma unroll 4
        for (int pixel = static_cast<int>(threadIdx.x) / sum_lanes; pixel < args.extent.pixels;
             pixel += sum_rows) {
            int at = pixel * args.extent.channels + channel;
            floats<W> x = widen(load<V>(args.x.data, image * args.x.stride + at));
            floats<W> weights =
                widen(args.weights.data ? load<V>(args.weights.data, image * args.weights.stride + at) : V{});
            for (int i = 0; i < W; i++)
                total[i] = fmaf(x[i], args.weights.data ? weights[i] : 1, total[i]);
        }
    });
    return total;
}

template <int W> KERNEL(two_blocks) sum_pixels(pixel_sum args, int blocks_across)
{
    constexpr int columns = sum_lanes * W;
    __shared__ float parts[sum_rows * columns];
    int thread = static_cast<int>(threadIdx.x);
    for (int64_t index = blockIdx.x; index < static_cast<int64_t>(args.extent.images) * blocks_across;
         index += gridDim.x) {
        int64_t image = index / blocks_across;
        int first = static_cast<int>(index % blocks_across) * columns;
        int channel = first + thread % sum_lanes * W;
        floats<W> own =
            channel < args.extent.channels ? sum_of_own_pixels<W>(args, image, channel) : floats<W>{};
        for (int i = 0; i < W; i++)
            parts[thread * W + i] = own[i];
        __syncthreads(); /* each thread's part is there */
        if (thread < columns && first + thread < args.extent.channels) {
            floats<1> total = {};
            for (int row = 0; row < sum_rows; row++)
                total[0] += parts[row * columns + thread];
            total[0] /= args.divisor;
            store_rounded(args.out.precision, args.out.data, image * args.out.stride + first + thread, total);
        }
        __syncthreads(); /* and has been added */
    }
}

bool launch_sum(fsl_backend *be, const char *name, fsl_error *err, const pixel_sum &sum)
{
    int width = usable_width(mixed_width, sum.extent.channels, {sum.x, sum.weights});
    int across = FSL_CEIL_DIV(sum.extent.channels, sum_lanes * width);
    int64_t blocks = FSL_MIN(static_cast<int64_t>(sum.extent.images) * across, full_grid(be, two_blocks));
    return launch(be, name, err, static_cast<unsigned>(blocks),
                  width > 1 ? sum_pixels<mixed_width> : sum_pixels<1>, sum, across);
}

template <typename V> KERNEL(four_blocks) gate(fsl_gate_args args, tiling tiles)
{
    struct operands {
        V x, gates;
    };
    cursor at(tiles);
    auto fetch = [&](const cursor &row) {
        return operands{row.read<V>(args.x), load<V>(args.gates.data, row.offset(args.gates, 0))};
    };
    for_each_row<four_blocks>(at, fetch, [&](operands loaded) {
        floats<V::width> x = widen(loaded.x);
        floats<V::width> gates = widen(loaded.gates);
        for (int i = 0; i < V::width; i++)
            x[i] *= gates[i];
        at.write(args.out, narrow<V>(x));
    });
}

template <int W> KERNEL(four_blocks) average_pool_grad(fsl_unary_args args, tiling tiles)
{
    for (cursor at(tiles); at.valid(); at.advance()) {
        floats<W> grad = load_as_floats<W>(args.in.precision, args.in.data, at.offset(args.in, 0));
        for (int i = 0; i < W; i++)
            grad[i] /= static_cast<float>(args.extent.pixels);
        store_rounded(args.out.precision, args.out.data, at.offset(args.out, at.pixel), grad);
    }
}

constexpr int square_side = 16;
static_assert(square_side * square_side == block_threads, "a thread moves one element of a square");

__host__ __device__ int64_t squares_along(int length)
{
    return FSL_CEIL_DIV(static_cast<int64_t>(length), square_side);
}

/* Squares pass through shared memory, so that both the reads and the writes are coalesced. */
KERNEL(four_blocks) transpose(fsl_unary_args args, int64_t squares)
{
    __shared__ floats<1> square[square_side][square_side + 1];
    fsl_extent extent = args.extent;
    int64_t across = squares_along(extent.channels);
    int64_t down = squares_along(extent.pixels);
    unsigned row = threadIdx.x / square_side;
    unsigned column = threadIdx.x % square_side;
    for (int64_t index = blockIdx.x; index < squares; index += gridDim.x) {
        int64_t image = index / (across * down);
        int64_t pixel = index / across % down * square_side;
        int64_t channel = index % across * square_side;
        int64_t from = image * args.in.stride + (pixel + row) * extent.channels + channel + column;
        int64_t to = image * args.out.stride + (channel + row) * extent.pixels + pixel + column;
        if (pixel + row < extent.pixels && channel + column < extent.channels)
            square[row][column] = load_as_floats<1>(args.in.precision, args.in.data, from);
        __syncthreads();
        if (channel + row < extent.channels && pixel + column < extent.pixels)
            store_rounded(args.out.precision, args.out.data, to, square[column][row]);
        __syncthreads();
    }
}

} // namespace

bool fsl_cuda_average_pool(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    return launch_sum(be, "average_pool", err,
                      {args->extent, args->out, args->in, {}, static_cast<float>(args->extent.pixels)});
}

bool fsl_cuda_gate(fsl_backend *be, const fsl_gate_args *args, fsl_error *err)
{
    return launch_per_pixel(be, "gate", err, EACH_VECTOR_TYPE(gate), *args, args->extent,
                            {args->out, args->x, args->gates});
}

bool fsl_cuda_gate_grad(fsl_backend *be, const fsl_gate_args *args, fsl_error *err)
{
    return launch_sum(be, "gate_grad", err, {args->extent, args->out, args->x, args->grad, 1});
}

bool fsl_cuda_average_pool_grad(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    return launch_mixed(be, "average_pool_grad", err, {average_pool_grad<1>, average_pool_grad<mixed_width>},
                        *args, args->extent);
}

bool fsl_cuda_transpose(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    fsl_extent extent = args->extent;
    int64_t squares = extent.images * squares_along(extent.pixels) * squares_along(extent.channels);
    return launch(be, "transpose", err, blocks_for(be, squares, 1), transpose, *args, squares);
}
