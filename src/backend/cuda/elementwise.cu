/* Kernels that treat each element alone. */
#include "backend/cuda/curves.cuh"
#include "backend/cuda/tiling.cuh"

namespace
{

/* A thread has one channel, or else a whole pixel with its zero channels. */
template <typename V> KERNEL(four_blocks) unpack(fsl_unpack_args args, tiling tiles)
{
    constexpr int most_channels = FSL_MIN(V::width, FSL_MAX_IMAGE_CHANNELS);
    using bytes = packed<int, most_channels == 1 ? 1 : 4>;
    cursor at(tiles);
    int channels = args.extent.channels - at.channel; /* of the image, from this thread's first on */
    floats<V::width> scale = {};
    floats<V::width> shift = {};
    for (int c = 0; c < FSL_MAX_IMAGE_CHANNELS; c++) /* a varying index would move `args` out to memory */
        for (int i = 0; i < most_channels; i++)
            if (at.channel + i == c && i < channels) {
                scale[i] = args.scale[c];
                shift[i] = args.shift[c];
            }
    auto fetch = [&](const cursor &row) {
        int64_t pixel = static_cast<int64_t>(row.image) * args.extent.pixels + row.pixel;
        int64_t first = pixel * args.extent.channels + row.channel;
        bytes loaded = {};
        for (int i = 0; i < most_channels; i++)
            if (i < channels) loaded[i] = load<single<uint8_t>>(args.pixels, first + i)[0];
        return loaded;
    };
    for_each_row<four_blocks>(at, fetch, [&](bytes loaded) {
        floats<V::width> values = {};
        for (int i = 0; i < most_channels; i++)
            values[i] = fmaf(static_cast<float>(loaded[i]), scale[i], shift[i]);
        at.write(args.out, narrow<V>(values));
    });
}

struct blocked_image {
    fsl_unpack_args image;
    int blocks_across;
};

/* A thread has W of a block's channels. Each row of a block is one run of the image's bytes. */
template <int W> KERNEL(two_blocks) unpack_blocks(blocked_image args, tiling tiles)
{
    const fsl_unpack_args &image = args.image;
    const fsl_window &window = image.in_blocks_for;
    int run = window.stride * window.in_channels;
    int row_bytes = window.in_width * window.in_channels;
    cursor at(tiles);
    packed<int, W> rows, columns; /* of each channel's byte, for the first block */
    floats<W> scale = {};
    floats<W> shift = {};
    for (int i = 0; i < W; i++) {
        int channel = at.channel + i;
        bool is_zero = channel >= window.stride * run;
        rows[i] = is_zero ? window.in_height : channel / run - window.padding;
        columns[i] = channel % run - window.padding * window.in_channels;
        for (int c = 0; c < FSL_MAX_IMAGE_CHANNELS; c++)
            if (channel % window.in_channels == c) {
                scale[i] = image.scale[c];
                shift[i] = image.shift[c];
            }
    }
    auto fetch = [&](const cursor &block) {
        int top = block.pixel / args.blocks_across * window.stride;
        int left = block.pixel % args.blocks_across * run;
        packed<int, W> bytes;
        for (int i = 0; i < W; i++) {
            int row = top + rows[i];
            int column = left + columns[i];
            bool inside = row >= 0 && row < window.in_height && column >= 0 && column < row_bytes;
            int64_t offset =
                (static_cast<int64_t>(block.image) * window.in_height + row) * row_bytes + column;
            bytes[i] = inside ? load<single<uint8_t>>(image.pixels, offset)[0] : -1;
        }
        return bytes;
    };
    for_each_row<two_blocks>(at, fetch, [&](packed<int, W> bytes) {
        floats<W> values;
        for (int i = 0; i < W; i++)
            values[i] = bytes[i] < 0 ? 0 : fmaf(static_cast<float>(bytes[i]), scale[i], shift[i]);
        store_rounded(image.out.precision, image.out.data, at.offset(image.out, at.pixel), values);
    });
}

template <typename V> KERNEL(four_blocks) copy(fsl_unary_args args, tiling tiles)
{
    cursor at(tiles);
    for_each_row<four_blocks>(
        at, [&](const cursor &row) { return row.read_optional<V>(args.in); },
        [&](V values) { at.write(args.out, values); });
}

template <int W> KERNEL(four_blocks) convert(fsl_unary_args args, tiling tiles)
{
    for (cursor at(tiles); at.valid(); at.advance())
        store_rounded(args.out.precision, args.out.data, at.offset(args.out, at.pixel),
                      load_as_floats<W>(args.in.precision, args.in.data, at.offset(args.in, at.pixel)));
}

template <typename V, bool Curved> KERNEL(four_blocks) normalize(fsl_normalize_args args, tiling tiles)
{
    constexpr int W = V::width;
    struct operands {
        V x, residual;
    };
    cursor at(tiles);
    if (!at.valid()) return;
    floats<W> scale = load_channels<W>(args.map.scale, at.channel, 1);
    floats<W> shift = load_channels<W>(args.map.shift, at.channel, 0);
    activation_function<Curved> activation(args.map.activation, args.map.slope);
    auto fetch = [&](const cursor &row) {
        return operands{row.read<V>(args.x), row.read_optional<V>(args.residual)};
    };
    for_each_row<four_blocks>(at, fetch, [&](operands loaded) {
        floats<W> values = widen(loaded.x);
        floats<W> residual = widen(loaded.residual);
        for (int i = 0; i < W; i++)
            values[i] = activation.at(fmaf(values[i], scale[i], shift[i]) + residual[i]);
        at.write(args.out, narrow<V>(values));
    });
}

template <typename V, bool Curved>
KERNEL(four_blocks)
activation_grad(fsl_activation_grad_args args, tiling tiles)
{
    constexpr int W = V::width;
    struct operands {
        V grad, other_grad, input;
    };
    activation_function<Curved> activation(args.activation, args.slope);
    cursor at(tiles);
    auto fetch = [&](const cursor &row) {
        return operands{row.read<V>(args.grad), row.read_optional<V>(args.other_grad), row.read<V>(args.at)};
    };
    for_each_row<four_blocks>(at, fetch, [&](operands loaded) {
        floats<W> grad = widen(loaded.grad);
        floats<W> other = widen(loaded.other_grad);
        floats<W> input = widen(loaded.input);
        for (int i = 0; i < W; i++)
            grad[i] = activation.times_derivative(grad[i] + other[i], input[i]);
        at.write(args.out, narrow<V>(grad));
    });
}

} // namespace

bool fsl_cuda_unpack(fsl_backend *be, const fsl_unpack_args *args, fsl_error *err)
{
    fsl_extent extent = fsl_unpacked_extent(args);
    if (!args->in_blocks_for.stride)
        return launch_per_pixel(be, "unpack", err, EACH_VECTOR_TYPE(unpack), *args, extent, {args->out});
    int width = usable_width(mixed_width, extent.channels, {args->out});
    blocked_image blocked = {*args, fsl_window_in_blocks(args->in_blocks_for).in_width};
    return launch_tiled(be, "unpack_blocks", err, width > 1 ? unpack_blocks<mixed_width> : unpack_blocks<1>,
                        blocked, tile(extent, width), two_blocks);
}

bool fsl_cuda_copy(fsl_backend *be, const fsl_unary_args *args, fsl_error *err)
{
    if (!args->in.data || args->out.precision == args->in.precision)
        return launch_per_pixel(be, "copy", err, EACH_VECTOR_TYPE(copy), *args, args->extent,
                                {args->out, args->in});
    return launch_mixed(be, "convert", err, {convert<1>, convert<mixed_width>}, *args, args->extent);
}

bool fsl_cuda_normalize(fsl_backend *be, const fsl_normalize_args *args, fsl_error *err)
{
    return launch_per_pixel(be, "normalize", err,
                            FOR_ACTIVATION(normalize, fsl_normalize_args, args->map.activation), *args,
                            args->extent, {args->out, args->x, args->residual});
}

bool fsl_cuda_activation_grad(fsl_backend *be, const fsl_activation_grad_args *args, fsl_error *err)
{
    return launch_per_pixel(be, "activation_grad", err,
                            FOR_ACTIVATION(activation_grad, fsl_activation_grad_args, args->activation),
                            *args, args->extent, {args->out, args->grad, args->other_grad, args->at});
}
