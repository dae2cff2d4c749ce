/* Loading and storing adjacent values, of any precision, in one instruction. Arithmetic is on floats. */
#ifndef FSL_BACKEND_CUDA_VECTORS_CUH
#define FSL_BACKEND_CUDA_VECTORS_CUH

#include <cuda_runtime.h>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <string.h>
#include <type_traits>

#include "backend/cuda/gpu.h"
#include "base/numbers.h"

constexpr size_t vector_bytes = 16;

template <typename T, int W, bool Paired = sizeof(T) == 2 && (W > 1)>
struct alignas(FSL_MIN(W * sizeof(T), vector_bytes)) packed {
    using element = T;
    static constexpr int width = W;

    T lane[W];

    __device__ T &operator[](int i)
    {
        return lane[i];
    }
};

/* Left as separate 16-bit values, each would take a register of its own. */
template <typename T, int W> struct alignas(W * sizeof(T)) packed<T, W, true> {
    using element = T;
    static constexpr int width = W;

    uint32_t pair[W / 2];
};

template <int W> using floats = packed<float, W>;
template <typename T> using single = packed<T, 1>;
template <typename T> using full_vector = packed<T, vector_bytes / sizeof(T)>;

inline int vector_width(fsl_precision precision)
{
    return static_cast<int>(vector_bytes / fsl_precision_bytes(precision));
}

inline bool is_vector_aligned(const void *pointer)
{
    return reinterpret_cast<uintptr_t>(pointer) % vector_bytes == 0;
}

/* `offset` counts elements. The hint about the address is also where the tests' stand-in counts traffic. */
template <typename V> __device__ V load(const void *array, int64_t offset)
{
    const V *from = reinterpret_cast<const V *>(static_cast<const typename V::element *>(array) + offset);
    __builtin_assume(__isGlobal(from));
    return *from;
}

template <typename V> __device__ void store(void *array, int64_t offset, V values)
{
    V *to = reinterpret_cast<V *>(static_cast<typename V::element *>(array) + offset);
    __builtin_assume(__isGlobal(to));
    *to = values;
}

template <typename To, typename From> __device__ To same_bits(From from)
{
    static_assert(sizeof(To) == sizeof(From), "only the type changes");
    To to;
    memcpy(static_cast<void *>(&to), &from, sizeof to);
    return to;
}

template <typename T> __device__ float2 widen_pair(uint32_t pair)
{
    if constexpr (std::is_same_v<T, __half>)
        return __half22float2(same_bits<__half2>(pair));
    else /* a bfloat16 is a float's upper half */
        return {same_bits<float>(pair << 16), same_bits<float>(pair & 0xffff0000U)};
}

template <typename T> __device__ uint32_t narrow_pair(float low, float high)
{
    if constexpr (std::is_same_v<T, __half>)
        return same_bits<uint32_t>(__floats2half2_rn(low, high));
    else
        return same_bits<uint32_t>(__floats2bfloat162_rn(low, high));
}

template <typename T, int W, bool Paired> __device__ floats<W> widen(packed<T, W, Paired> values)
{
    floats<W> wide;
    for (int i = 0; i < W; i += Paired ? 2 : 1)
        if constexpr (Paired) {
            float2 pair = widen_pair<T>(values.pair[i / 2]);
            wide[i] = pair.x;
            wide[i + 1] = pair.y;
        } else {
            wide[i] = static_cast<float>(values[i]);
        }
    return wide;
}

/* Rounds to the nearest, ties to even. */
template <typename V> __device__ V narrow(floats<V::width> values)
{
    using T = typename V::element;
    if constexpr (std::is_same_v<T, float>) {
        return values;
    } else if constexpr (V::width == 1) {
        return {{static_cast<T>(values[0])}};
    } else {
        V narrowed;
        for (int i = 0; i < V::width; i += 2)
            narrowed.pair[i / 2] = narrow_pair<T>(values[i], values[i + 1]);
        return narrowed;
    }
}

/* A kernel that takes little of a step looks at its operands' precisions as it runs, instead of being
 * compiled for each pair of them. Its vectors are this wide in every precision. */
constexpr int mixed_width = 8;

/* Calls `body` with an empty vector of that precision, for the sake of its type. */
template <int W, typename Body> __device__ void with_vector_type(fsl_precision precision, Body body)
{
    if (precision == FSL_BFLOAT16)
        body(packed<__nv_bfloat16, W>{});
    else if (precision == FSL_FLOAT16)
        body(packed<__half, W>{});
    else
        body(floats<W>{});
}

template <int W>
__device__ floats<W> load_as_floats(fsl_precision precision, const void *array, int64_t offset)
{
    floats<W> values;
    with_vector_type<W>(precision, [&](auto type) { values = widen(load<decltype(type)>(array, offset)); });
    return values;
}

template <int W>
__device__ void store_rounded(fsl_precision precision, void *array, int64_t offset, floats<W> values)
{
    with_vector_type<W>(precision, [&](auto type) { store(array, offset, narrow<decltype(type)>(values)); });
}

/* Per-channel values are read once by each thread, and need no alignment. */
template <int W> __device__ floats<W> load_channels(const float *from, int channel, float absent)
{
    floats<W> values;
    for (int i = 0; i < W; i++)
        values[i] = from ? from[channel + i] : absent;
    return values;
}

/* A kernel template's instances, as [precision][whether the operands allow vectors]. */
#define EACH_VECTOR_TYPE(kernel)                                                                             \
    {                                                                                                        \
        {kernel<single<float>>, kernel<full_vector<float>>},                                                 \
            {kernel<single<__nv_bfloat16>>, kernel<full_vector<__nv_bfloat16>>},                             \
            {kernel<single<__half>>, kernel<full_vector<__half>>},                                           \
    }
#define EACH_VECTOR_TYPE_WITH(kernel, more)                                                                  \
    {                                                                                                        \
        {kernel<single<float>, more>, kernel<full_vector<float>, more>},                                     \
            {kernel<single<__nv_bfloat16>, more>, kernel<full_vector<__nv_bfloat16>, more>},                 \
            {kernel<single<__half>, more>, kernel<full_vector<__half>, more>},                               \
    }
static_assert(FSL_FLOAT32 == 0 && FSL_BFLOAT16 == 1 && FSL_FLOAT16 == 2 && FSL_PRECISION_COUNT == 3,
              "the order of EACH_VECTOR_TYPE");

#endif
