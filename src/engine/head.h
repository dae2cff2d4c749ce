/* The two heads, over the whole batch's features. */
#ifndef FSL_ENGINE_HEAD_H
#define FSL_ENGINE_HEAD_H

#include "engine/executor.h"

/* The score, the features' gradient, and the linear head's own gradients. */
bool fsl_head_train(const fsl_executor *executor, char *workspace, fsl_error *err);

/* The linear head's logits for the first `rows` images. */
bool fsl_head_classify(const fsl_executor *executor, int rows, fsl_error *err);

#endif
