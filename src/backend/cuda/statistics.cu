/* BatchNorm's sums over the batch, and its backward pass.
 *
 * An accumulator is double[slots][2][channels]. Each row of blocks adds into a slot of its own, and a
 * finishing kernel adds the slots in a fixed order. So a chunk takes one launch and no atomics, and the bits
 * never depend on the order in which blocks run. */
#include "backend/cuda/launch.cuh"

namespace
{

constexpr int sum_lanes = 16;

/* A thread sums this many values in float before it adds them in double, which is slow on most cards. */
constexpr int run_length = 8;

constexpr int finish_lanes = 4;
constexpr int finish_rows = block_threads / finish_lanes;

struct pair {
    double first, second;
};

/* Enough for half a full grid, at any width. */
int slot_count(const fsl_backend *be, int channels)
{
    return FSL_CEIL_DIV(full_grid(be) / 2, FSL_CEIL_DIV(channels, sum_lanes * vector_width));
}

__device__ int64_t slot_offset(int64_t slot, int channels, int channel)
{
    return 2 * slot * channels + channel;
}

/* All threads call this. Those of the block's first row get the total of their column. */
__device__ pair column_total(pair own, int lanes, int rows)
{
    __shared__ pair parts[block_threads];
    parts[threadIdx.x] = own;
    __syncthreads(); /* every part is written */
    pair total = {0, 0};
    if (static_cast<int>(threadIdx.x) < lanes)
        for (int row = 0; row < rows; row++) {
            total.first += parts[row * lanes + threadIdx.x].first;
            total.second += parts[row * lanes + threadIdx.x].second;
        }
    __syncthreads(); /* and read, before the next call overwrites it */
    return total;
}

template <int W>
__device__ void add_to_slot(void *sums, const pair (&own)[W], int channel, const tiling &tiles)
{
    int channels = tiles.extent.channels;
    for (int i = 0; i < W; i++) {
        pair total = column_total(own[i], tiles.lanes, tiles.rows);
        if (static_cast<int>(threadIdx.x) >= tiles.lanes || channel >= channels) continue;
        double *slot = static_cast<double *>(sums) + slot_offset(blockIdx.y, channels, channel + i);
        slot[0] += total.first;
        slot[channels] += total.second;
    }
}

/* Adds up the slots. True for the one thread that then holds the totals of *channel. */
__device__ bool total_of_slots(pair *total, int *channel, const void *sums, int slots, int channels)
{
    *channel = static_cast<int>(blockIdx.x * finish_lanes + threadIdx.x % finish_lanes);
    pair own = {0, 0};
    if (sums && *channel < channels)
        for (int slot = static_cast<int>(threadIdx.x) / finish_lanes; slot < slots; slot += finish_rows) {
            const double *values = static_cast<const double *>(sums) + slot_offset(slot, channels, *channel);
            own.first += values[0];
            own.second += values[channels];
        }
    *total = column_total(own, finish_lanes, finish_rows);
    return threadIdx.x < finish_lanes && *channel < channels;
}

/* A run is summed about its first value, so float32 holds deviations and never the square of a large mean. */
template <int W> __global__ void add_moments(fsl_moments_args args, tiling tiles)
{
    cursor<W> at(tiles);
    pair own[W] = {};
    while (at.valid()) {
        floats<W> run[run_length];
        int count = 0;
        for (int row = 0; row < run_length; row++, at.advance()) {
            count += at.valid();
            run[row] = row == 0 || at.valid() ? at.read(args.x) : run[0];
        }
        for (int i = 0; i < W; i++) {
            float sum = 0;
            float squares = 0;
            for (int row = 1; row < run_length; row++) {
                float deviation = run[row][i] - run[0][i];
                sum += deviation;
                squares += deviation * deviation;
            }
            double pivot = run[0][i];
            double run_total = count * pivot + sum;
            own[i].first += run_total;
            own[i].second += pivot * (run_total + sum) + squares;
        }
    }
    add_to_slot(args.sums, own, at.channel, tiles);
}

__device__ float blend(float running, double batch, float momentum)
{
    return static_cast<float>(running + momentum * (batch - running));
}

__global__ void finish_moments(fsl_finish_moments_args args, int slots)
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

/* One thread's part of a layer's coefficients, and the two terms of the backward pass. */
template <int W> struct backward_terms {
    floats<W> rows[FSL_NORM_ROWS];
    floats<W> grad, xhat;

    __device__ backward_terms(const fsl_norm_grad_args &args, const cursor<W> &at)
    {
        bool present = args.coefficients && at.valid();
        for (int row = 0; row < FSL_NORM_ROWS; row++)
            rows[row] = load_channels<W>(present ? args.coefficients + row * args.extent.channels : nullptr,
                                         at.channel, 0);
    }

    __device__ void read(const fsl_norm_grad_args &args, const cursor<W> &at)
    {
        grad = at.read(args.grad);
        floats<W> x = args.x.data ? at.read(args.x) : floats<W>{};
        for (int i = 0; i < W; i++) {
            bool passes = fmaf(x[i], rows[FSL_NORM_SCALE][i], rows[FSL_NORM_SHIFT][i]) > 0;
            if (args.masked && !passes) grad[i] *= args.slope;
            xhat[i] = (x[i] - rows[FSL_NORM_MEAN][i]) * rows[FSL_NORM_INV_STD][i];
        }
    }
};

template <int W> __global__ void add_norm_sums(fsl_norm_grad_args args, tiling tiles)
{
    cursor<W> at(tiles);
    backward_terms<W> terms(args, at);
    pair own[W] = {};
    while (at.valid()) {
        floats<W> grads = {};
        floats<W> products = {};
        for (int row = 0; row < run_length && at.valid(); row++, at.advance()) {
            terms.read(args, at);
            for (int i = 0; i < W; i++) {
                grads[i] += terms.grad[i];
                products[i] += terms.grad[i] * terms.xhat[i];
            }
        }
        for (int i = 0; i < W; i++) {
            own[i].first += grads[i];
            own[i].second += products[i];
        }
    }
    add_to_slot(args.sums, own, at.channel, tiles);
}

__global__ void finish_norm_sums(fsl_finish_norm_sums_args args, int slots)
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

template <int W> __global__ void norm_grad(fsl_norm_grad_args args, tiling tiles)
{
    cursor<W> at(tiles);
    backward_terms<W> terms(args, at);
    for (; at.valid(); at.advance()) {
        terms.read(args, at);
        floats<W> out;
        for (int i = 0; i < W; i++)
            out[i] = terms.rows[FSL_NORM_SCALE][i] * (terms.grad[i] - terms.rows[FSL_NORM_MEAN_GRAD][i] -
                                                      terms.xhat[i] * terms.rows[FSL_NORM_MEAN_GRAD_XHAT][i]);
        at.write(args.out, out);
    }
}

} // namespace

size_t fsl_cuda_sums_bytes(const fsl_costs *self, int channels)
{
    return 2 * sizeof(double) * channels * slot_count(reinterpret_cast<const fsl_backend *>(self), channels);
}

bool fsl_cuda_add_moments(fsl_backend *be, const fsl_moments_args *args, fsl_error *err)
{
    return launch_tiled(be, "add_moments", err, {add_moments<1>, add_moments<vector_width>}, *args,
                        tile(args->extent, {args->x}, sum_lanes), slot_count(be, args->extent.channels));
}

bool fsl_cuda_finish_moments(fsl_backend *be, const fsl_finish_moments_args *args, fsl_error *err)
{
    return launch(be, "finish_moments", err, FSL_CEIL_DIV(args->channels, finish_lanes), finish_moments,
                  *args, slot_count(be, args->channels));
}

bool fsl_cuda_add_norm_sums(fsl_backend *be, const fsl_norm_grad_args *args, fsl_error *err)
{
    return launch_tiled(be, "add_norm_sums", err, {add_norm_sums<1>, add_norm_sums<vector_width>}, *args,
                        tile(args->extent, {args->grad, args->x}, sum_lanes),
                        slot_count(be, args->extent.channels));
}

bool fsl_cuda_finish_norm_sums(fsl_backend *be, const fsl_finish_norm_sums_args *args, fsl_error *err)
{
    return launch(be, "finish_norm_sums", err, FSL_CEIL_DIV(args->channels, finish_lanes), finish_norm_sums,
                  *args, slot_count(be, args->channels));
}

bool fsl_cuda_norm_grad(fsl_backend *be, const fsl_norm_grad_args *args, fsl_error *err)
{
    return launch_per_pixel(be, "norm_grad", err, {norm_grad<1>, norm_grad<vector_width>}, *args,
                            args->extent, {args->out, args->grad, args->x});
}
