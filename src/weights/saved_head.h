/* A linear head in a weight file, in the forms that PyTorch's users give it. */
#ifndef FSL_WEIGHTS_SAVED_HEAD_H
#define FSL_WEIGHTS_SAVED_HEAD_H

#include "runtime/network.h"
#include "store/tensor_file.h"

/* What a message says of a head that is not taken. */
#define FSL_SAVED_HEAD_RULE                                                                                  \
    "a head is taken only if it is one linear layer with a bias, as fc, or as fc.1 behind a dropout"

/* The weight and the bias, by role, of the linear layer that `module` is, or that is all of its parameters.
 * `module` ends with a dot. Without one, both are NULL and it is false. */
bool fsl_saved_head_find(const fsl_stored_tensor *out[2], const fsl_tensor_file *file, const char *module);

/* The classes of a head with this weight. Others' heads of one logit have two, since they are trained as
 * sigmoids. */
size_t fsl_saved_head_classes(const fsl_tensor_file *file, const fsl_stored_tensor *weight);

bool fsl_saved_head_fits(const fsl_stored_tensor *const head[2], const fsl_tensor_file *file,
                         const fsl_graph *graph);

/* The head fits. One logit z becomes the two logits 0 and z, whose softmax is its sigmoid. */
bool fsl_saved_head_load(fsl_network *net, const fsl_stored_tensor *const head[2], fsl_tensor_file *file,
                         fsl_error *err);

/* The names that a file from elsewhere gives its head's classes, or NULL. Free them as a name list. */
bool fsl_saved_head_read_names(char ***out, const fsl_tensor_file *file, size_t classes, fsl_error *err);

#endif
