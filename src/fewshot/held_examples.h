/* A support set whose features lie in memory, for a classifier that changes while it is in use. */
#ifndef FSL_FEWSHOT_HELD_EXAMPLES_H
#define FSL_FEWSHOT_HELD_EXAMPLES_H

#include "fewshot/support.h"

/* All is borrowed. */
typedef struct {
    const char *class_name;
    const float *features;
    fsl_fingerprint print;
} fsl_example;

/* A support set with copies of these, of which there may be none. A class's examples keep their order.
 * `name` is borrowed. Release *support whether or not this succeeds. */
bool fsl_support_hold(fsl_support *support, const char *name, const fsl_example *examples, size_t count,
                      size_t width, fsl_error *err);

#endif
