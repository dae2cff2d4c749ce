/* Images that a support set holds more than once, by their fingerprints. */
#ifndef FSL_FEWSHOT_REPEATS_H
#define FSL_FEWSHOT_REPEATS_H

#include "fewshot/support.h"

typedef struct {
    size_t count;              /* of the set's images */
    const fsl_item *example;   /* one of them */
    const char *earlier_class; /* that has it too */
} fsl_repeat;

/* Copies in two classes of the set itself are reported when that is opened. */
typedef struct {
    fsl_repeat enrolled;  /* the classifier has it in the same class */
    fsl_repeat elsewhere; /* the classifier has it only in another */
    fsl_repeat copied;    /* its class of the set has an earlier copy */
} fsl_repeats;

/* `added` has the fingerprints of the set's images. */
bool fsl_support_repeats(fsl_repeats *out, const fsl_support *support, fsl_fingerprints added,
                         fsl_error *err);

#endif
