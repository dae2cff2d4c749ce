/* What a network's side branches need: averages over windows, and joining channels. */
#include "backend/cuda/tiling.cuh"
#include "backend/cuda/windows.cuh"

namespace
{

/* The rows or columns, of `size`, under a window. */
__device__ span under_window(const fsl_window &window, int index, int size)
{
    int start = index * window.stride - window.padding;
    return {FSL_MAX(start, 0), FSL_MIN(start + window.kernel, size)};
}

__device__ float share_of_a_pixel(const fsl_window_average_args &args, int row, int column)
{
    const fsl_window &window = args.window;
    span rows = under_window(window, row, window.in_height);
    span columns = under_window(window, column, window.in_width);
    int pixels = args.counts_padding ? window.kernel * window.kernel
                                     : (rows.end - rows.begin) * (columns.end - columns.begin);
    return __fdividef(1, static_cast<float>(pixels));
}

/* Either way a pixel of `out` gathers from some rows and columns of `in`. */
template <int W, bool Backward>
KERNEL(four_blocks)
average_windows(fsl_window_average_args args, tiling tiles)
{
    const fsl_window &window = args.window;
    int out_width = Backward ? window.in_width : window.out_width;
    int in_width = Backward ? window.out_width : window.in_width;
    for (cursor at(tiles); at.valid(); at.advance()) {
        int row = at.pixel / out_width;
        int column = at.pixel % out_width;
        span rows = Backward ? covering_windows(window, row, row, window.out_height)
                             : under_window(window, row, window.in_height);
        span columns = Backward ? covering_windows(window, column, column, in_width)
                                : under_window(window, column, in_width);
        floats<W> total = {};
        for (int down = rows.begin; down < rows.end; down++)
#pragma unroll 1
            for (int across = columns.begin; across < columns.end; across++) {
                floats<W> term = load_as_floats<W>(args.in.precision, args.in.data,
                                                   at.offset(args.in, down * in_width + across));
                float share =
                    Backward ? share_of_a_pixel(args, down, across) : share_of_a_pixel(args, row, column);
                for (int i = 0; i < W; i++)
                    total[i] = fmaf(term[i], share, total[i]);
            }
        store_rounded(args.out.precision, args.out.data, at.offset(args.out, at.pixel), total);
    }
}

template <bool Backward>
bool launch_average(fsl_backend *be, const char *name, fsl_error *err, const fsl_window_average_args &args,
                    fsl_extent extent)
{
    int width = usable_width(mixed_width, extent.channels, {args.out, args.in});
    return launch_tiled(be, name, err,
                        width > 1 ? average_windows<mixed_width, Backward> : average_windows<1, Backward>,
                        args, tile(extent, width));
}

/* The tiling is of the channels that move, which start at channel `first` of the whole. */
struct channel_move {
    fsl_concatenation_args operands;
    int first;
    bool joins;
};

template <typename V> KERNEL(four_blocks) move_channels(channel_move move, tiling tiles)
{
    const fsl_concatenation_args &args = move.operands;
    cursor at(tiles);
    int channel = move.first + at.channel;
    bool in_first = channel < args.first_channels;
    void *part = in_first ? args.first.data : args.second.data;
    int64_t part_stride = in_first ? args.first.stride : args.second.stride;
    int part_channels = in_first ? args.first_channels : args.extent.channels - args.first_channels;
    int part_channel = in_first ? channel : channel - args.first_channels;
    auto in_whole = [&](const cursor &row) {
        return row.image * args.whole.stride + (row.pixel * args.extent.channels + channel);
    };
    auto in_part = [&](const cursor &row) {
        return row.image * part_stride + (row.pixel * part_channels + part_channel);
    };
    auto fetch = [&](const cursor &row) {
        return load<V>(move.joins ? part : args.whole.data, move.joins ? in_part(row) : in_whole(row));
    };
    for_each_row<four_blocks>(at, fetch, [&](V values) {
        store(move.joins ? args.whole.data : part, move.joins ? in_whole(at) : in_part(at), values);
    });
}

bool launch_move(fsl_backend *be, const char *name, fsl_error *err, const fsl_concatenation_args &args,
                 bool joins)
{
    const tiled_kernels<channel_move> kernels = EACH_VECTOR_TYPE(move_channels);
    int width = FSL_MIN(usable_width(args.extent.channels, {args.whole, args.first, args.second}),
                        usable_width(args.first_channels, {args.whole}));
    int first = args.first.data ? 0 : args.first_channels;
    int end = args.second.data ? args.extent.channels : args.first_channels;
    return launch_tiled(be, name, err, kernels[args.whole.precision][width > 1],
                        channel_move{args, first, joins},
                        tile({args.extent.images, args.extent.pixels, end - first}, width));
}

} // namespace

bool fsl_cuda_window_average(fsl_backend *be, const fsl_window_average_args *args, fsl_error *err)
{
    return launch_average<false>(be, "window_average", err, *args,
                                 fsl_window_output(&args->window, args->images));
}

bool fsl_cuda_window_average_grad(fsl_backend *be, const fsl_window_average_args *args, fsl_error *err)
{
    return launch_average<true>(be, "window_average_grad", err, *args,
                                fsl_window_input(&args->window, args->images));
}

bool fsl_cuda_concatenate(fsl_backend *be, const fsl_concatenation_args *args, fsl_error *err)
{
    return launch_move(be, "concatenate", err, *args, true);
}

bool fsl_cuda_split(fsl_backend *be, const fsl_concatenation_args *args, fsl_error *err)
{
    return launch_move(be, "split", err, *args, false);
}
