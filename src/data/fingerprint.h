/* A fingerprint knows an image's file by its bytes, whatever its name and place. Weights and classifiers keep
 * those of the images that they have learnt from, since a score on the same images would flatter them. */
#ifndef FSL_DATA_FINGERPRINT_H
#define FSL_DATA_FINGERPRINT_H

#include "data/dataset.h"

/* The item's key above the CRC-32 of its whole file, so a search reads only files whose keys match. Saved
 * files hold these, so neither half may change. 0 stands for none: a generated image, or a file that has
 * gone.
 */
typedef uint64_t fsl_fingerprint;

typedef struct {
    fsl_fingerprint *items;
    size_t count;
} fsl_fingerprints;

/* Each function that fills a list leaves it to be released, on failure too. */
void fsl_fingerprints_release(fsl_fingerprints *list);

/* Of each item of the set, in order. */
bool fsl_fingerprints_of(fsl_fingerprints *out, const fsl_dataset *set, int threads, fsl_error *err);

/* Pixels have none. */
fsl_fingerprint fsl_fingerprint_of_given(const fsl_given_image *image);

/* Of each of the set's files, or of `most` of them that do not depend on names or places. They are sorted. */
bool fsl_fingerprints_sample(fsl_fingerprints *out, const fsl_dataset *set, size_t most, int threads,
                             fsl_error *err);

/* Adds those of `more` that a sorted list lacks, in their order, until it has `most`. */
bool fsl_fingerprints_extend(fsl_fingerprints *sorted, fsl_fingerprints more, size_t most, fsl_error *err);

/* As text, each is 16 hexadecimal digits. An empty list is NULL. The caller frees *out. */
bool fsl_fingerprints_encode(char **out, fsl_fingerprints list, fsl_error *err);
bool fsl_fingerprints_decode(fsl_fingerprints *out, const char *text, fsl_error *err);

typedef struct {
    size_t count;
    const char *example; /* a path that the set owns */
} fsl_known_images;

/* The set's images that are among `known`. */
bool fsl_fingerprints_find(fsl_known_images *out, fsl_fingerprints known, const fsl_dataset *set, int threads,
                           fsl_error *err);

#endif
