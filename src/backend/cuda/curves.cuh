/* Activations and their derivatives. A kernel is compiled apart for the curves, so that a ReLU does not pay
 * for their registers. Each curve is a step from 0 to 1, soft or hard, or its input times that. */
#ifndef FSL_BACKEND_CUDA_CURVES_CUH
#define FSL_BACKEND_CUDA_CURVES_CUH

#include "backend/cuda/vectors.cuh"

template <bool Curved> class activation_function;

template <> class activation_function<false>
{
  public:
    __device__ activation_function(fsl_activation activation, float relu_slope)
        : slope(activation == FSL_RELU ? relu_slope : 1)
    {
    }

    __device__ float at(float v) const
    {
        return v > 0 ? v : slope * v;
    }

    __device__ float times_derivative(float grad, float v) const
    {
        return v > 0 ? grad : slope * grad;
    }

  private:
    float slope;
};

template <> class activation_function<true>
{
  public:
    __device__ activation_function(fsl_activation curve, float /* a ReLU's slope */)
        : hard(curve == FSL_HARD_SIGMOID || curve == FSL_HARDSWISH),
          swish(curve == FSL_SILU || curve == FSL_HARDSWISH)
    {
    }

    __device__ float at(float v) const
    {
        return swish ? v * step_at(v) : step_at(v);
    }

    __device__ float times_derivative(float grad, float v) const
    {
        float step = step_at(v);
        float rise = !hard ? step * (1 - step) : fabsf(v) < 3 ? 1.0F / 6 : 0;
        return grad * (swish ? fmaf(v, rise, step) : rise);
    }

  private:
    bool hard, swish;

    /* The quick division is good to 2 units in the last place, and gives 0 for a divisor that overflowed. */
    __device__ float step_at(float v) const
    {
        if (!hard) return __fdividef(1, 1 + expf(-v));
        return v < -3 ? 0 : v > 3 ? 1 : (v + 3) * (1.0F / 6);
    }
};

/* The instances of a kernel that is a template of its vectors and of `Curved`, for this activation. */
#define FOR_ACTIVATION(kernel, args_type, activation)                                                        \
    [](bool curved) -> const tiled_kernels<args_type> & {                                                    \
        static const tiled_kernels<args_type> instances[] = {EACH_VECTOR_TYPE_WITH(kernel, false),           \
                                                             EACH_VECTOR_TYPE_WITH(kernel, true)};           \
        return instances[curved];                                                                            \
    }(fsl_is_curve(activation))

#endif
