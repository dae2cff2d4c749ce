#include "backend/reference/loops.h"

bool fsl_reference_unscale_gradients(fsl_backend *be, const fsl_unscale_args *args, fsl_error *err)
{
    (void)be, (void)err;
    for (int64_t i = 0; i < args->count; i++) {
        args->gradients[i] /= *args->loss_scale;
        if (!isfinite(args->gradients[i])) args->score->overflowed = 1;
    }
    return true;
}

bool fsl_reference_clip_gradients(fsl_backend *be, const fsl_clip_args *args, fsl_error *err)
{
    (void)be, (void)err;
    double squares = 0;
    for (int64_t i = 0; i < args->count; i++)
        squares += (double)args->gradients[i] * args->gradients[i];
    double factor = args->max_norm / (sqrt(squares) + 1e-6);
    if (factor > 1) factor = 1; /* not fmin, which would hide a NaN */
    for (int64_t i = 0; i < args->count; i++)
        args->gradients[i] = (float)(factor * args->gradients[i]);
    return true;
}

bool fsl_reference_fold_gradient(fsl_backend *be, const fsl_optimizer_args *args, fsl_error *err)
{
    (void)be, (void)err;
    const fsl_optimizer *o = &args->optimizer;
    for (int64_t i = 0; i < args->count; i++) {
        double grad = args->grad[i];
        if (o->kind != FSL_OPTIMIZER_ADAMW) grad += o->weight_decay * args->weights[i];
        if (o->kind == FSL_OPTIMIZER_SGD) {
            args->first[i] = (float)(o->momentum * args->first[i] + grad);
        } else {
            args->first[i] = (float)(args->first[i] + (1 - o->momentum) * (grad - args->first[i]));
            args->second[i] = (float)(args->second[i] + (1 - o->beta2) * (grad * grad - args->second[i]));
        }
    }
    return true;
}

bool fsl_reference_update_weights(fsl_backend *be, const fsl_optimizer_args *args, fsl_error *err)
{
    (void)be, (void)err;
    const fsl_optimizer *o = &args->optimizer;
    double first_bias = 1 - pow(o->momentum, (double)o->step);
    double second_bias = 1 - pow(o->beta2, (double)o->step);
    double kept = o->kind == FSL_OPTIMIZER_ADAMW ? 1 - o->lr * o->weight_decay : 1;
    for (int64_t i = 0; i < args->count; i++) {
        double direction = args->first[i];
        if (o->kind != FSL_OPTIMIZER_SGD)
            direction /= first_bias * (sqrt(args->second[i] / second_bias) + o->epsilon);
        args->weights[i] = (float)(kept * args->weights[i] - o->lr * direction);
    }
    return true;
}
