/* The sums over the batch that BatchNorm and LayerNorm take, and BatchNorm's backward pass.
 *
 * An accumulator is double[slots][2][channels]. Each row of blocks adds into a slot of its own, and a
 * finishing kernel adds the slots in a fixed order. So a chunk takes one launch and no atomics, and the bits
 * never depend on the order in which blocks run. */
#include "backend/cuda/curves.cuh"
#include "backend/cuda/rows.cuh"
#include "backend/cuda/tiling.cuh"

namespace
{

constexpr int block_channels = 64;

/* A thread sums this many values in float before it adds them in double, which is slow on most cards. */
constexpr int run_length = 32;

struct pair {
    double first, second;
};

/* One for each row of blocks that a grid can have. */
int slot_count(const fsl_backend *be, int channels)
{
    return most_row_blocks(be, two_blocks, FSL_CEIL_DIV(channels, block_channels));
}

/* A finishing block has a row of threads for each of some slots. Wide accumulators have few. */
__host__ __device__ int finish_rows(int slots)
{
    return FSL_MIN(slots, 64);
}

__host__ __device__ int finish_lanes(int slots)
{
    return block_threads / finish_rows(slots);
}

unsigned finish_blocks(const fsl_backend *be, int channels)
{
    return FSL_CEIL_DIV(channels, finish_lanes(slot_count(be, channels)));
}

__device__ int64_t slot_offset(int64_t slot, int channels, int channel)
{
    return 2 * slot * channels + channel;
}

/* All threads call this, each with W adjacent cells of a matrix. Thread n gets the total of column n. */
template <int W> __device__ double column_total(const double (&own)[W], int columns, int rows)
{
    __shared__ double parts[block_threads * W];
    for (int i = 0; i < W; i++)
        parts[threadIdx.x * W + i] = own[i];
    __syncthreads(); /* every part is written */
    double total = 0;
    if (static_cast<int>(threadIdx.x) < columns)
        for (int row = 0; row < rows; row++)
            total += parts[row * columns + threadIdx.x];
    __syncthreads(); /* and read, before the next call overwrites it */
    return total;
}

/* One thread's two sums for each of its channels. */
template <int W> struct thread_sums {
    double first[W] = {}, second[W] = {};

    /* All threads call this. The second sum is multiplied by its channel's factor, if there are any. */
    __device__ void add_to_slot(void *sums, const tiling &tiles, const float *factors) const
    {
        int columns = tiles.lanes * W;
        pair total = {column_total(first, columns, tiles.rows), column_total(second, columns, tiles.rows)};
        int channels = tiles.extent.channels;
        int channel = static_cast<int>(blockIdx.x * columns + threadIdx.x);
        if (static_cast<int>(threadIdx.x) >= columns || channel >= channels) return;
        double *slot = static_cast<double *>(sums) + slot_offset(blockIdx.y, channels, channel);
        slot[0] += total.first;
        slot[channels] += factors ? total.second * factors[channel] : total.second;
    }
};

/* Adds up the slots. True for the one thread that then holds the totals of *channel. */
__device__ bool total_of_slots(pair *total, int *channel, const void *sums, int slots, int channels)
{
    *channel = static_cast<int>(blockIdx.x * finish_lanes(slots) + threadIdx.x % finish_lanes(slots));
    thread_sums<1> own;
    if (sums && *channel < channels)
        for (int slot = static_cast<int>(threadIdx.x) / finish_lanes(slots); slot < slots;
             slot += finish_rows(slots)) {
            const double *values = static_cast<const double *>(sums) + slot_offset(slot, channels, *channel);
            own.first[0] += values[0];
            own.second[0] += values[channels];
        }
    *total = {column_total(own.first, finish_lanes(slots), finish_rows(slots)),
              column_total(own.second, finish_lanes(slots), finish_rows(slots))};
    return static_cast<int>(threadIdx.x) < finish_lanes(slots) && *channel < channels;
}

struct accumulator {
    double *sums;
    int channels;
};

/* Only this block touches its channels, and it has read them all by the barriers of total_of_slots. */
KERNEL(four_blocks) collapse_sums(accumulator args, int slots)
{
    pair total;
    int channel;
    bool holds_total = total_of_slots(&total, &channel, args.sums, slots, args.channels);
    if (channel >= args.channels) return;
    for (int slot = static_cast<int>(threadIdx.x) / finish_lanes(slots); slot < slots;
         slot += finish_rows(slots)) {
        double *values = args.sums + slot_offset(slot, args.channels, channel);
        values[0] = holds_total && slot == 0 ? total.first : 0;
        values[args.channels] = holds_total && slot == 0 ? total.second : 0;
    }
}

/* Takes `at` over one run, with `Rows` loads under way at a time. */
template <int Rows, typename Load, typename Use> __device__ void visit_run(cursor &at, Load load, Use use)
{
#pragma unroll 1
    for (int row = 0; row < run_length && at.valid(); row += Rows)
        visit_rows<Rows>(at, load, use);
}

/* A run is summed about its first value, so float32 holds deviations and never the square of a large mean. */
template <typename V> KERNEL(two_blocks) add_moments(fsl_moments_args args, tiling tiles)
{
    constexpr int W = V::width;
    cursor at(tiles);
    thread_sums<W> own;
    auto load = [&](const cursor &row) { return row.read<V>(args.x); };
    while (at.valid()) {
        floats<W> pivots = widen(load(at));
        floats<W> sum = {};
        floats<W> squares = {};
        int count = 0;
        visit_run<rows_in_flight(two_blocks)>(at, load, [&](V loaded) {
            floats<W> x = widen(loaded);
            for (int i = 0; i < W; i++) {
                float deviation = x[i] - pivots[i];
                sum[i] += deviation;
                squares[i] += deviation * deviation;
            }
            count++;
        });
        for (int i = 0; i < W; i++) {
            double pivot = pivots[i];
            double run_total = count * pivot + sum[i];
            own.first[i] += run_total;
            own.second[i] += pivot * (run_total + sum[i]) + squares[i];
        }
    }
    own.add_to_slot(args.sums, tiles, nullptr);
}

__device__ float blend(float running, double batch, float momentum)
{
    return static_cast<float>(running + momentum * (batch - running));
}

KERNEL(four_blocks) finish_moments(fsl_finish_moments_args args, int slots)
{
    pair total;
    int channel;
    if (!total_of_slots(&total, &channel, args.sums, slots, args.channels)) return;
    double mean = args.running_mean[channel];
    double variance = args.running_var[channel];
    if (args.sums) {
        double count = static_cast<double>(args.count);
        mean = total.first / count;
        variance = total.second / count - mean * mean;
        if (variance < 0) variance = 0; /* not fmax, which would hide a NaN */
        double unbiased = args.count > 1 ? variance * count / (count - 1) : variance;
        args.running_mean[channel] = blend(args.running_mean[channel], mean, args.momentum);
        args.running_var[channel] = blend(args.running_var[channel], unbiased, args.momentum);
    }
    double inv_std = 1 / sqrt(variance + args.epsilon);
    double scale = args.gamma[channel] * inv_std;
    double rows[FSL_NORM_ROWS] = {};
    rows[FSL_NORM_MEAN] = mean;
    rows[FSL_NORM_INV_STD] = inv_std;
    rows[FSL_NORM_SCALE] = scale;
    rows[FSL_NORM_SHIFT] = args.beta[channel] - mean * scale;
    for (int row = 0; row < FSL_NORM_ROWS; row++)
        args.coefficients[row * args.channels + channel] = static_cast<float>(rows[row]);
}

/* NULL for a bias or a scale, which have no coefficients. */
__device__ const float *coefficient_row(const fsl_norm_grad_args &args, int row)
{
    return args.coefficients ? args.coefficients + row * args.extent.channels : nullptr;
}

template <int W> __device__ floats<W> coefficients(const fsl_norm_grad_args &args, const cursor &at, int row)
{
    return load_channels<W>(at.valid() ? coefficient_row(args, row) : nullptr, at.channel, 0);
}

/* What both backward kernels make of a row: the masked gradient g, and x less its mean. */
template <typename V, bool Curved> class backward_terms
{
  public:
    static constexpr int W = V::width;
    struct operands {
        V grad, x;
    };
    floats<W> scale, grad, centred;

    __device__ backward_terms(const fsl_norm_grad_args &args, const cursor &at)
        : scale(coefficients<W>(args, at, FSL_NORM_SCALE)), shift(coefficients<W>(args, at, FSL_NORM_SHIFT)),
          mean(coefficients<W>(args, at, FSL_NORM_MEAN)), activation(args.activation, args.slope)
    {
    }

    __device__ static operands load(const fsl_norm_grad_args &args, const cursor &at)
    {
        return {at.read<V>(args.grad), at.read_optional<V>(args.x)};
    }

    __device__ void take(operands loaded)
    {
        grad = widen(loaded.grad);
        floats<W> x = widen(loaded.x);
        for (int i = 0; i < W; i++) {
            grad[i] = activation.times_derivative(grad[i], fmaf(x[i], scale[i], shift[i]));
            centred[i] = x[i] - mean[i];
        }
    }

  private:
    floats<W> shift, mean;
    activation_function<Curved> activation;
};

template <typename V, bool Curved> KERNEL(two_blocks) add_norm_sums(fsl_norm_grad_args args, tiling tiles)
{
    constexpr int W = V::width;
    cursor at(tiles);
    backward_terms<V, Curved> terms(args, at);
    thread_sums<W> own;
    auto load = [&](const cursor &row) { return backward_terms<V, Curved>::load(args, row); };
    while (at.valid()) {
        floats<W> grads = {};
        floats<W> products = {};
        /* It has two operands, so half the rows keep as much under way, and leave registers for the sums. */
        visit_run<rows_in_flight(two_blocks) / 2>(at, load, [&](auto loaded) {
            terms.take(loaded);
            for (int i = 0; i < W; i++) {
                grads[i] += terms.grad[i];
                products[i] += terms.grad[i] * terms.centred[i];
            }
        });
        for (int i = 0; i < W; i++) {
            own.first[i] += grads[i];
            own.second[i] += products[i];
        }
    }
    own.add_to_slot(args.sums, tiles, coefficient_row(args, FSL_NORM_INV_STD));
}

/* Each block of channels finds its rows' statistics again, mostly from the cache. A block for whole rows
 * would need a slot of its own, and there are too few to fill the card. */
template <typename V> KERNEL(two_blocks) add_layer_norm_sums(fsl_layer_norm_args args, tiling tiles)
{
    constexpr int W = V::width;
    fsl_extent extent = args.extent;
    shared_row row({static_cast<int64_t>(extent.images) * extent.pixels, extent.channels, tiles.lanes},
                   blockIdx.y, gridDim.y);
    int channel = (static_cast<int>(blockIdx.x) * tiles.lanes + row.lane) * W;
    thread_sums<W> own;
    while (row.block_has_rows()) {
        floats<W> grads = {};
        floats<W> products = {};
        for (int count = 0; count < run_length && row.block_has_rows(); count++, row.advance()) {
            token<V> pixel(args, row);
            if (!row.exists() || channel >= extent.channels) continue;
            floats<W> grad = pixel.read(args.grad, channel);
            floats<W> xhat = pixel.read_xhat(args.x, channel);
            for (int i = 0; i < W; i++) {
                grads[i] += grad[i];
                products[i] += grad[i] * xhat[i];
            }
        }
        for (int i = 0; i < W; i++) {
            own.first[i] += grads[i];
            own.second[i] += products[i];
        }
    }
    own.add_to_slot(args.sums, tiles, nullptr);
}

KERNEL(four_blocks) finish_norm_sums(fsl_finish_norm_sums_args args, int slots)
{
    pair total;
    int channel;
    if (!total_of_slots(&total, &channel, args.sums, slots, args.channels)) return;
    if (args.beta_grad) args.beta_grad[channel] = static_cast<float>(total.first);
    if (args.gamma_grad) args.gamma_grad[channel] = static_cast<float>(total.second);
    if (!args.coefficients) return;
    double count = static_cast<double>(args.count);
    float *column = args.coefficients + channel;
    column[FSL_NORM_MEAN_GRAD * args.channels] = static_cast<float>(total.first / count);
    column[FSL_NORM_MEAN_GRAD_XHAT * args.channels] = static_cast<float>(total.second / count);
}

template <typename V, bool Curved> KERNEL(two_blocks) norm_grad(fsl_norm_grad_args args, tiling tiles)
{
    constexpr int W = V::width;
    cursor at(tiles);
    backward_terms<V, Curved> terms(args, at);
    floats<W> mean_grad = coefficients<W>(args, at, FSL_NORM_MEAN_GRAD);
    floats<W> inv_std = coefficients<W>(args, at, FSL_NORM_INV_STD);
    floats<W> per_centred = coefficients<W>(args, at, FSL_NORM_MEAN_GRAD_XHAT);
    for (int i = 0; i < W; i++)
        per_centred[i] *= -inv_std[i];
    auto load = [&](const cursor &row) { return backward_terms<V, Curved>::load(args, row); };
    for_each_row<two_blocks>(at, load, [&](auto loaded) {
        terms.take(loaded);
        floats<W> out;
        for (int i = 0; i < W; i++)
            out[i] = terms.scale[i] * fmaf(terms.centred[i], per_centred[i], terms.grad[i] - mean_grad[i]);
        at.write(args.out, narrow<V>(out));
    });
}

template <typename Args>
bool launch_sums(fsl_backend *be, const char *name, fsl_error *err, const tiled_kernels<Args> &kernels,
                 const Args &args, std::initializer_list<fsl_images> operands)
{
    int width = usable_width(args.extent.channels, operands);
    return launch_tiled(be, name, err, kernels[operands.begin()->precision][width > 1], args,
                        tile(args.extent, width, block_channels / width), two_blocks);
}

} // namespace

size_t fsl_cuda_sums_bytes(const fsl_costs *self, int channels)
{
    return 2 * sizeof(double) * channels * slot_count(reinterpret_cast<const fsl_backend *>(self), channels);
}

bool fsl_cuda_collapse_sums(fsl_backend *be, void *sums, int channels, fsl_error *err)
{
    return launch(be, "collapse_sums", err, finish_blocks(be, channels), collapse_sums,
                  accumulator{static_cast<double *>(sums), channels}, slot_count(be, channels));
}

bool fsl_cuda_add_moments(fsl_backend *be, const fsl_moments_args *args, fsl_error *err)
{
    return launch_sums(be, "add_moments", err, EACH_VECTOR_TYPE(add_moments), *args, {args->x});
}

bool fsl_cuda_finish_moments(fsl_backend *be, const fsl_finish_moments_args *args, fsl_error *err)
{
    return launch(be, "finish_moments", err, finish_blocks(be, args->channels), finish_moments, *args,
                  slot_count(be, args->channels));
}

bool fsl_cuda_add_norm_sums(fsl_backend *be, const fsl_norm_grad_args *args, fsl_error *err)
{
    return launch_sums(be, "add_norm_sums", err,
                       FOR_ACTIVATION(add_norm_sums, fsl_norm_grad_args, args->activation), *args,
                       {args->grad, args->x});
}

bool fsl_cuda_add_layer_norm_sums(fsl_backend *be, const fsl_layer_norm_args *args, fsl_error *err)
{
    const tiled_kernels<fsl_layer_norm_args> kernels = EACH_VECTOR_TYPE(add_layer_norm_sums);
    int width = usable_width(args->extent.channels, {args->x, args->grad});
    int lanes = FSL_MIN(block_channels / width, warp_threads);
    tiling tiles = {args->extent, width, lanes, block_threads / lanes,
                    FSL_CEIL_DIV(args->extent.channels, lanes * width)};
    return launch_tiled(be, "add_layer_norm_sums", err, kernels[args->x.precision][width > 1], *args, tiles,
                        two_blocks);
}

bool fsl_cuda_finish_norm_sums(fsl_backend *be, const fsl_finish_norm_sums_args *args, fsl_error *err)
{
    return launch(be, "finish_norm_sums", err, finish_blocks(be, args->channels), finish_norm_sums, *args,
                  slot_count(be, args->channels));
}

bool fsl_cuda_norm_grad(fsl_backend *be, const fsl_norm_grad_args *args, fsl_error *err)
{
    return launch_per_pixel(be, "norm_grad", err,
                            FOR_ACTIVATION(norm_grad, fsl_norm_grad_args, args->activation), *args,
                            args->extent, {args->out, args->grad, args->x}, two_blocks);
}
