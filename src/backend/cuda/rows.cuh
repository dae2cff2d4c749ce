/* For kernels that reduce along rows, as LayerNorm and softmax do. Some adjacent threads of a warp share a
 * row. They pass over it several times, and find it in the cache from the second on. */
#ifndef FSL_BACKEND_CUDA_ROWS_CUH
#define FSL_BACKEND_CUDA_ROWS_CUH

#include "backend/cuda/launch.cuh"

constexpr int warp_threads = 32;

struct row_sharing {
    int64_t rows;
    int length;
    int lanes; /* the threads of one row: a power of two, up to a warp */
};

/* Each thread gets a few vectors of `width`, so that several loads are under way. */
inline row_sharing share_rows(int64_t rows, int length, int width)
{
    constexpr int vectors_each = 4;
    int lanes = 1;
    while (lanes < warp_threads && lanes * vectors_each * width < length)
        lanes *= 2;
    return {rows, length, lanes};
}

inline unsigned blocks_for(const fsl_backend *be, row_sharing sharing)
{
    return blocks_for(be, sharing.rows, block_threads / sharing.lanes);
}

/* One thread's walk over its rows. A shuffle needs the whole warp, so a thread goes on for as long as any of
 * its block has a row, and sees a row past the last as empty. */
class shared_row
{
  public:
    int64_t index;
    int lane;

    __device__ shared_row(row_sharing shared, unsigned block, unsigned blocks) : sharing(shared)
    {
        int rows_of_block = block_threads / sharing.lanes;
        lane = static_cast<int>(threadIdx.x) % sharing.lanes;
        row_in_block = static_cast<int>(threadIdx.x) / sharing.lanes;
        index = static_cast<int64_t>(block) * rows_of_block + row_in_block;
        step = static_cast<int>(blocks) * rows_of_block;
    }

    __device__ explicit shared_row(row_sharing shared) : shared_row(shared, blockIdx.x, gridDim.x)
    {
    }

    __device__ bool block_has_rows() const
    {
        return index - row_in_block < sharing.rows;
    }

    __device__ bool exists() const
    {
        return index < sharing.rows;
    }

    __device__ void advance()
    {
        index += step;
    }

    /* Calls body(column) for the first column of each of this thread's vectors. */
    template <int W, typename Body> __device__ void each_vector(Body body) const
    {
        int end = exists() ? sharing.length : 0;
#pragma unroll 2
        for (int column = lane * W; column < end; column += sharing.lanes * W)
            body(column);
    }

    /* All threads call these, and those of one row get the same bits. */
    __device__ float sum(float own) const
    {
        for (int distance = sharing.lanes / 2; distance > 0; distance /= 2)
            own += __shfl_xor_sync(whole_warp, own, distance);
        return own;
    }

    __device__ float largest(float own) const
    {
        for (int distance = sharing.lanes / 2; distance > 0; distance /= 2)
            own = fmaxf(own, __shfl_xor_sync(whole_warp, own, distance));
        return own;
    }

  private:
    static constexpr unsigned whole_warp = 0xffffffff;
    row_sharing sharing;
    int row_in_block, step;
};

/* A row that is one pixel of a call of LayerNorm, with its statistics. All threads make one together. */
template <typename V> class token
{
  public:
    static constexpr int W = V::width;
    float mean, inv_std;

    __device__ token(const fsl_layer_norm_args &args, const shared_row &row)
        : image(static_cast<int>(row.index / args.extent.pixels)),
          start(row.index % args.extent.pixels * args.extent.channels)
    {
        /* Summed about its first value, a constant row has exactly that mean, however small epsilon is. */
        using first = single<typename V::element>;
        float pivot = row.exists() ? widen(load<first>(args.x.data, offset(args.x, 0)))[0] : 0;
        float channels = static_cast<float>(args.extent.channels);
        float deviations = 0;
        row.each_vector<W>([&](int channel) {
            floats<W> x = read(args.x, channel);
            for (int i = 0; i < W; i++)
                deviations += x[i] - pivot;
        });
        mean = pivot + row.sum(deviations) / channels;
        float squares = 0;
        row.each_vector<W>([&](int channel) {
            floats<W> x = read(args.x, channel);
            for (int i = 0; i < W; i++)
                squares += (x[i] - mean) * (x[i] - mean);
        });
        inv_std = 1 / sqrtf(row.sum(squares) / channels + args.epsilon);
    }

    __device__ floats<W> read(fsl_images images, int channel) const
    {
        return widen(load<V>(images.data, offset(images, channel)));
    }

    __device__ floats<W> read_xhat(fsl_images x, int channel) const
    {
        floats<W> values = read(x, channel);
        for (int i = 0; i < W; i++)
            values[i] = (values[i] - mean) * inv_std;
        return values;
    }

    __device__ void write(fsl_images images, int channel, floats<W> values) const
    {
        store(images.data, offset(images, channel), narrow<V>(values));
    }

  private:
    int image;
    int64_t start;

    __device__ int64_t offset(fsl_images images, int channel) const
    {
        return image * images.stride + start + channel;
    }
};

#endif
