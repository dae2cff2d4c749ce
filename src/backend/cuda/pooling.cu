/* Max pooling and its gradient. */
#include "backend/cuda/tiling.cuh"
#include "backend/cuda/windows.cuh"

namespace
{

/* What x is multiplied by before it is compared. -1, 0 and 1 are exact in every precision. */
template <typename V> __device__ V signs_of(const fsl_pool_args &args, int channel)
{
    floats<V::width> signs = load_channels<V::width>(args.gamma, channel, 1);
    for (int i = 0; i < V::width; i++)
        signs[i] = static_cast<float>((signs[i] > 0) - (signs[i] < 0));
    return narrow<V>(signs);
}

/* For each channel of one window: its first largest x * sign, or its first NaN, and that value's tap. Taps
 * are counted in row order through the whole window, padding included. */
template <int W> struct winners {
    floats<W> value;
    int tap[W];
};

/* `first` is the offset of the thread's channels in its image's first pixel. */
template <typename V>
__device__ winners<V::width> find_winners(const fsl_pool_args &args, V signs, int64_t first, int out_row,
                                          int out_column)
{
    constexpr int loads_at_once = 3; /* a row of the usual window */
    const fsl_window &window = args.window;
    int top = out_row * window.stride - window.padding;
    int left = out_column * window.stride - window.padding;
    int bottom = FSL_MIN(top + window.kernel, window.in_height);
    int right = FSL_MIN(left + window.kernel, window.in_width);
    const void *image = static_cast<const typename V::element *>(args.x.data) + first;
    winners<V::width> best;
    for (int i = 0; i < V::width; i++) {
        best.value[i] = -INFINITY;
        best.tap[i] = FSL_MAX(-top, 0) * window.kernel + FSL_MAX(-left, 0);
    }
    for (int row = FSL_MAX(top, 0); row < bottom; row++)
        for (int column = FSL_MAX(left, 0); column < right; column += loads_at_once) {
            /* Past the window's edge its last pixel is read again, and cannot beat itself. */
            V loaded[loads_at_once];
            for (int n = 0; n < loads_at_once; n++) {
                int pixel = row * window.in_width + FSL_MIN(column + n, right - 1);
                loaded[n] = load<V>(image, pixel * window.in_channels);
            }
            for (int n = 0; n < loads_at_once; n++) {
                floats<V::width> x = widen(loaded[n]);
                floats<V::width> sign = widen(signs);
                int tap = (row - top) * window.kernel + column + n - left;
                for (int i = 0; i < V::width; i++) {
                    x[i] *= sign[i];
                    /* With && the compiler branches for each channel, and the threads go separate ways. */
                    bool wins = !(x[i] <= best.value[i]) & !isnan(best.value[i]);
                    best.value[i] = wins ? x[i] : best.value[i];
                    best.tap[i] = wins ? tap : best.tap[i];
                }
            }
        }
    return best;
}

template <typename V> KERNEL(three_blocks) max_pool(fsl_pool_args args, tiling tiles)
{
    const fsl_window &window = args.window;
    cursor at(tiles);
    if (!at.valid()) return;
    V signs = signs_of<V>(args, at.channel);
    for (; at.valid(); at.advance()) {
        int row = at.pixel / window.out_width;
        int column = at.pixel % window.out_width;
        floats<V::width> best = find_winners(args, signs, at.offset(args.x, 0), row, column).value;
        int corner = FSL_MAX(row * window.stride - window.padding, 0) * window.in_width +
                     FSL_MAX(column * window.stride - window.padding, 0);
        floats<V::width> first = widen(load<V>(args.x.data, at.offset(args.x, corner)));
        floats<V::width> sign = widen(signs);
        /* With a sign of 0 all tie and the first wins; `best` is then 0, or a NaN that must show. */
        for (int i = 0; i < V::width; i++)
            best[i] = sign[i] == 0 ? first[i] + best[i] : best[i] * sign[i];
        at.write(args.out, narrow<V>(best));
    }
}

/* An input pixel's result from the sum of the gradients that it won. `x_offset` is its place in x. The
 * coefficients are read anew from the cache, since there are no registers to keep them in. */
template <typename V>
__device__ V finished(const fsl_pool_args &args, floats<V::width> total, int64_t x_offset, int channel)
{
    if (!args.coefficients) return narrow<V>(total);
    floats<V::width> grad = widen(narrow<V>(total));
    floats<V::width> x = widen(load<V>(args.x.data, x_offset));
    float slope = args.activation == FSL_RELU ? args.slope : 1;
    for (int i = 0; i < V::width; i++) {
        auto coefficient = [&](int row) {
            return args.coefficients[row * args.window.in_channels + channel + i];
        };
        float scale = coefficient(FSL_NORM_SCALE);
        float masked = fmaf(x[i], scale, coefficient(FSL_NORM_SHIFT)) > 0 ? grad[i] : grad[i] * slope;
        float tilt = coefficient(FSL_NORM_INV_STD) * coefficient(FSL_NORM_MEAN_GRAD_XHAT);
        grad[i] =
            scale * fmaf(coefficient(FSL_NORM_MEAN) - x[i], tilt, masked - coefficient(FSL_NORM_MEAN_GRAD));
    }
    return narrow<V>(grad);
}

/* The tap at which a window sees an input pixel. */
__device__ int tap_of(const fsl_window &window, int out_row, int out_column, int row, int column)
{
    return (row + window.padding - out_row * window.stride) * window.kernel + column + window.padding -
           out_column * window.stride;
}

/* The gradient. Each input pixel gathers from the windows that it won, since scattering would need atomics.
 * A block takes a square patch of an image. It first finds the winners of all windows that touch the patch,
 * once each, and keeps them in shared memory with the windows' gradients. */
constexpr int patch_lanes = 8; /* vectors of channels: a line of the cache */
constexpr int patch_places = block_threads / patch_lanes;
constexpr int largest_patch_side = 16;
constexpr int most_windows_across = 9; /* as 3x3 windows of stride 2 need */

struct patching {
    int side;
    int down, across, channel_blocks; /* patches in one image */
    int64_t count;
};

struct patch {
    int image, top, left, channel; /* the channel is this thread's */
    span rows, columns;            /* of windows */
};

template <typename V> struct patch_windows {
    V grad[most_windows_across * most_windows_across][patch_lanes];
    packed<uint8_t, V::width> tap[most_windows_across * most_windows_across][patch_lanes];
};

__device__ patch patch_at(const fsl_window &window, const patching &patches, int64_t index, int width)
{
    int in_image = patches.down * patches.across * patches.channel_blocks;
    int image = static_cast<int>(index / in_image);
    int rest = static_cast<int>(index % in_image);
    int place = rest / patches.channel_blocks;
    int top = place / patches.across * patches.side;
    int left = place % patches.across * patches.side;
    int lane = rest % patches.channel_blocks * patch_lanes + static_cast<int>(threadIdx.x) % patch_lanes;
    return {image,
            top,
            left,
            lane * width,
            covering_windows(window, top, top + patches.side - 1, window.out_height),
            covering_windows(window, left, left + patches.side - 1, window.out_width)};
}

template <typename V>
__device__ void find_patch_winners(patch_windows<V> &found, const fsl_pool_args &args, const patch &own)
{
    const fsl_window &window = args.window;
    unsigned lane = threadIdx.x % patch_lanes;
    int across = FSL_MAX(own.columns.end - own.columns.begin, 0);
    int count = (own.rows.end - own.rows.begin) * across;
    V signs = signs_of<V>(args, own.channel);
    for (int index = static_cast<int>(threadIdx.x) / patch_lanes; index < count; index += patch_places) {
        int row = own.rows.begin + index / across;
        int column = own.columns.begin + index % across;
        auto best = find_winners(args, signs, own.image * args.x.stride + own.channel, row, column);
        packed<uint8_t, V::width> taps;
        for (int i = 0; i < V::width; i++)
            taps[i] = static_cast<uint8_t>(best.tap[i]);
        found.tap[index][lane] = taps;
        int pixel = row * window.out_width + column;
        found.grad[index][lane] = load<V>(args.grad.data, own.image * args.grad.stride +
                                                              (pixel * window.in_channels + own.channel));
    }
}

template <typename V>
__device__ void gather_patch(const patch_windows<V> &found, const fsl_pool_args &args, const patch &own,
                             int side)
{
    const fsl_window &window = args.window;
    unsigned lane = threadIdx.x % patch_lanes;
    int place = static_cast<int>(threadIdx.x) / patch_lanes;
    int column = own.left + place % largest_patch_side;
    if (column >= FSL_MIN(own.left + side, window.in_width)) return;
    span columns = covering_windows(window, column, column, window.out_width);
    int across = own.columns.end - own.columns.begin;
    for (int row = own.top + place / largest_patch_side; row < FSL_MIN(own.top + side, window.in_height);
         row += patch_places / largest_patch_side) {
        span rows = covering_windows(window, row, row, window.out_height);
        floats<V::width> total = {};
        for (int out_row = rows.begin; out_row < rows.end; out_row++)
#pragma unroll 1
            for (int out_column = columns.begin; out_column < columns.end; out_column++) {
                int index = (out_row - own.rows.begin) * across + out_column - own.columns.begin;
                int tap = tap_of(window, out_row, out_column, row, column);
                packed<uint8_t, V::width> taps = found.tap[index][lane];
                floats<V::width> grad = widen(found.grad[index][lane]);
                for (int i = 0; i < V::width; i++)
                    if (taps[i] == tap) total[i] += grad[i];
            }
        int offset = (row * window.in_width + column) * window.in_channels + own.channel;
        store(args.out.data, own.image * args.out.stride + offset,
              finished<V>(args, total, own.image * args.x.stride + offset, own.channel));
    }
}

template <typename V> KERNEL(three_blocks) max_pool_grad(fsl_pool_args args, patching patches)
{
    __shared__ patch_windows<V> found;
    for (int64_t index = blockIdx.x; index < patches.count; index += gridDim.x) {
        patch own = patch_at(args.window, patches, index, V::width);
        bool active = own.channel < args.window.in_channels;
        if (active) find_patch_winners(found, args, own);
        __syncthreads(); /* every winner is known */
        if (active) gather_patch(found, args, own, patches.side);
        __syncthreads(); /* and used, before the next patch's take their place */
    }
}

/* For windows too large for a patch, each pixel finds the winners again. */
KERNEL(four_blocks) max_pool_grad_by_pixel(fsl_pool_args args, tiling tiles)
{
    const fsl_window &window = args.window;
    with_vector_type<1>(args.x.precision, [&](auto type) {
        using V = decltype(type);
        for (cursor at(tiles); at.valid(); at.advance()) {
            int row = at.pixel / window.in_width;
            int column = at.pixel % window.in_width;
            span rows = covering_windows(window, row, row, window.out_height);
            span columns = covering_windows(window, column, column, window.out_width);
            V signs = signs_of<V>(args, at.channel);
            floats<1> total = {};
            for (int out_row = rows.begin; out_row < rows.end; out_row++)
                for (int out_column = columns.begin; out_column < columns.end; out_column++) {
                    int winner = find_winners(args, signs, at.offset(args.x, 0), out_row, out_column).tap[0];
                    int64_t offset = at.offset(args.grad, out_row * window.out_width + out_column);
                    if (winner == tap_of(window, out_row, out_column, row, column))
                        total[0] += widen(load<V>(args.grad.data, offset))[0];
                }
            at.write(args.out, finished<V>(args, total, at.offset(args.x, at.pixel), at.channel));
        }
    });
}

/* The largest patch that few enough windows touch, wherever it lies. Less than 1 if there is none. */
int patch_side(const fsl_window &window)
{
    bool taps_fit_a_byte = window.kernel * window.kernel <= UINT8_MAX + 1;
    int side = most_windows_across * window.stride - window.kernel + 1;
    return taps_fit_a_byte ? FSL_MIN(side, largest_patch_side) : 0;
}

} // namespace

bool fsl_cuda_max_pool(fsl_backend *be, const fsl_pool_args *args, fsl_error *err)
{
    const fsl_window &window = args->window;
    return launch_per_pixel(be, "max_pool", err, EACH_VECTOR_TYPE(max_pool), *args,
                            {args->images, window.out_height * window.out_width, window.in_channels},
                            {args->out, args->x}, three_blocks);
}

bool fsl_cuda_max_pool_grad(fsl_backend *be, const fsl_pool_args *args, fsl_error *err)
{
    const fsl_window &window = args->window;
    int side = patch_side(window);
    if (side < 1)
        return launch_tiled(be, "max_pool_grad_by_pixel", err, max_pool_grad_by_pixel, *args,
                            tile({args->images, window.in_height * window.in_width, window.in_channels}, 1));

    void (*const kernels[][2])(fsl_pool_args, patching) = EACH_VECTOR_TYPE(max_pool_grad);
    int width = usable_width(window.in_channels, {args->out, args->x, args->grad});
    int down = FSL_CEIL_DIV(window.in_height, side);
    int across = FSL_CEIL_DIV(window.in_width, side);
    int channel_blocks = FSL_CEIL_DIV(window.in_channels / width, patch_lanes);
    patching patches = {side, down, across, channel_blocks,
                        static_cast<int64_t>(args->images) * down * across * channel_blocks};
    return launch(be, "max_pool_grad", err,
                  static_cast<unsigned>(FSL_MIN(patches.count, full_grid(be, three_blocks))),
                  kernels[args->out.precision][width > 1], *args, patches);
}
