/* SGD, Adam and AdamW, undoing a loss scale, and clipping. Factors that are the same for every weight are
 * worked out on the host, in double. */
#include "backend/cuda/launch.cuh"

namespace
{

constexpr int float_width = full_vector<float>::width;

template <int W> KERNEL(four_blocks) unscale_gradients(fsl_unscale_args args)
{
    float factor = 1 / *args.loss_scale;
    bool finite = true;
    for (int64_t at = first_item() * W; at < args.count; at += item_step() * W) {
        floats<W> grad = load<floats<W>>(args.gradients, at);
        for (int i = 0; i < W; i++) {
            grad[i] *= factor;
            finite &= isfinite(grad[i]);
        }
        store(args.gradients, at, grad);
    }
    if (!finite) args.score->overflowed = 1; /* all who write, write the same */
}

/* All threads call this, and all get the total. */
__device__ double block_total(double own)
{
    __shared__ double parts[block_threads];
    parts[threadIdx.x] = own;
    for (unsigned half = block_threads / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) parts[threadIdx.x] += parts[threadIdx.x + half];
    }
    __syncthreads(); /* the total is complete */
    return parts[0];
}

/* Each block leaves its part in the workspace. */
template <int W> KERNEL(four_blocks) sum_squares(fsl_clip_args args)
{
    double squares = 0;
    for (int64_t at = first_item() * W; at < args.count; at += item_step() * W) {
        floats<W> grad = load<floats<W>>(args.gradients, at);
        for (int i = 0; i < W; i++) {
            double value = grad[i];
            squares += value * value;
        }
    }
    squares = block_total(squares);
    if (threadIdx.x == 0) static_cast<double *>(args.workspace)[blockIdx.x] = squares;
}

/* It has the grid of sum_squares, and each block adds up all the parts in the same order. */
template <int W> KERNEL(four_blocks) scale_to_norm(fsl_clip_args args)
{
    double squares = 0;
    for (unsigned part = threadIdx.x; part < gridDim.x; part += block_threads)
        squares += static_cast<const double *>(args.workspace)[part];
    float factor = static_cast<float>(args.max_norm / (sqrt(block_total(squares)) + 1e-6));
    if (factor > 1) factor = 1; /* not fminf, which would hide a NaN */
    for (int64_t at = first_item() * W; at < args.count; at += item_step() * W) {
        floats<W> grad = load<floats<W>>(args.gradients, at);
        for (int i = 0; i < W; i++)
            grad[i] *= factor;
        store(args.gradients, at, grad);
    }
}

struct fold_factors {
    float decay, momentum, first_rate, second_rate;
};

template <int W> KERNEL(four_blocks) fold_gradient(fsl_optimizer_args args, fold_factors factors)
{
    bool adam = args.optimizer.kind != FSL_OPTIMIZER_SGD;
    for (int64_t at = first_item() * W; at < args.count; at += item_step() * W) {
        floats<W> grad = load<floats<W>>(args.grad, at);
        floats<W> weights = factors.decay != 0 ? load<floats<W>>(args.weights, at) : floats<W>{};
        floats<W> first = load<floats<W>>(args.first, at);
        floats<W> second = adam ? load<floats<W>>(args.second, at) : floats<W>{};
        for (int i = 0; i < W; i++) {
            float g = grad[i] + factors.decay * weights[i];
            first[i] =
                adam ? first[i] + factors.first_rate * (g - first[i]) : factors.momentum * first[i] + g;
            second[i] += factors.second_rate * (g * g - second[i]);
        }
        store(args.first, at, first);
        if (adam) store(args.second, at, second);
    }
}

struct update_factors {
    float keep, rate, second_correction, epsilon;
};

template <int W> KERNEL(four_blocks) update_weights(fsl_optimizer_args args, update_factors factors)
{
    bool adam = args.optimizer.kind != FSL_OPTIMIZER_SGD;
    for (int64_t at = first_item() * W; at < args.count; at += item_step() * W) {
        floats<W> weights = load<floats<W>>(args.weights, at);
        floats<W> step = load<floats<W>>(args.first, at);
        if (adam) {
            floats<W> second = load<floats<W>>(args.second, at);
            for (int i = 0; i < W; i++)
                step[i] /= sqrtf(second[i] * factors.second_correction) + factors.epsilon;
        }
        for (int i = 0; i < W; i++)
            weights[i] = factors.keep * weights[i] - factors.rate * step[i];
        store(args.weights, at, weights);
    }
}

template <typename Factors> using optimizer_kernel = void (*)(fsl_optimizer_args, Factors);

template <typename Factors>
bool launch_per_weight(fsl_backend *be, const char *name, fsl_error *err,
                       const optimizer_kernel<Factors> (&kernels)[2], const fsl_optimizer_args &args,
                       Factors factors)
{
    bool vectors = args.count % float_width == 0 && is_vector_aligned(args.weights) &&
                   is_vector_aligned(args.first) && is_vector_aligned(args.second) &&
                   is_vector_aligned(args.grad);
    unsigned blocks = blocks_for(be, vectors ? args.count / float_width : args.count);
    return launch(be, name, err, blocks, kernels[vectors], args, factors);
}

} // namespace

bool fsl_cuda_unscale_gradients(fsl_backend *be, const fsl_unscale_args *args, fsl_error *err)
{
    bool vectors = args->count % float_width == 0 && is_vector_aligned(args->gradients);
    return launch(be, "unscale_gradients", err,
                  blocks_for(be, vectors ? args->count / float_width : args->count),
                  vectors ? unscale_gradients<float_width> : unscale_gradients<1>, *args);
}

bool fsl_cuda_clip_gradients(fsl_backend *be, const fsl_clip_args *args, fsl_error *err)
{
    constexpr unsigned most_parts = FSL_CLIP_WORKSPACE_BYTES / sizeof(double);
    bool vectors = args->count % float_width == 0 && is_vector_aligned(args->gradients);
    unsigned blocks = FSL_MIN(blocks_for(be, vectors ? args->count / float_width : args->count), most_parts);
    return launch(be, "sum_squares", err, blocks, vectors ? sum_squares<float_width> : sum_squares<1>,
                  *args) &&
           launch(be, "scale_to_norm", err, blocks, vectors ? scale_to_norm<float_width> : scale_to_norm<1>,
                  *args);
}

bool fsl_cuda_fold_gradient(fsl_backend *be, const fsl_optimizer_args *args, fsl_error *err)
{
    const fsl_optimizer &optimizer = args->optimizer;
    fold_factors factors = {
        static_cast<float>(optimizer.kind == FSL_OPTIMIZER_ADAMW ? 0 : optimizer.weight_decay),
        static_cast<float>(optimizer.momentum),
        static_cast<float>(1 - optimizer.momentum),
        static_cast<float>(1 - optimizer.beta2),
    };
    return launch_per_weight(be, "fold_gradient", err, {fold_gradient<1>, fold_gradient<float_width>}, *args,
                             factors);
}

bool fsl_cuda_update_weights(fsl_backend *be, const fsl_optimizer_args *args, fsl_error *err)
{
    const fsl_optimizer &optimizer = args->optimizer;
    bool adam = optimizer.kind != FSL_OPTIMIZER_SGD;
    double step = static_cast<double>(optimizer.step);
    update_factors factors = {
        static_cast<float>(optimizer.kind == FSL_OPTIMIZER_ADAMW ? 1 - optimizer.lr * optimizer.weight_decay
                                                                 : 1),
        static_cast<float>(adam ? optimizer.lr / (1 - pow(optimizer.momentum, step)) : optimizer.lr),
        static_cast<float>(adam ? 1 / (1 - pow(optimizer.beta2, step)) : 1),
        static_cast<float>(optimizer.epsilon),
    };
    return launch_per_weight(be, "update_weights", err, {update_weights<1>, update_weights<float_width>},
                             *args, factors);
}
