/* Carves training, validation and test sets from one. */
#ifndef FSL_DATA_SPLIT_H
#define FSL_DATA_SPLIT_H

#include "data/dataset.h"

typedef enum { FSL_SPLIT_BY_CLASS, FSL_SPLIT_BY_IMAGE } fsl_split_unit;

/* The parts depend on the names of the classes or files and on no seed, so every command finds the same
 * test set. The turns of an image stay together, and so do the images of a group. A share of 0 gives NULL,
 * and the first part that there is has the set's omissions. The caller frees the parts whether or not this
 * succeeds. */
bool fsl_dataset_split(fsl_dataset *parts[FSL_SET_COUNT], const fsl_dataset *set,
                       const double shares[FSL_SET_COUNT], fsl_split_unit unit, fsl_error *err);

/* The same for a test set of `share` of each class's images, rounded down or as near as its groups allow. A
 * class keeps 2 for training, so a small one gives none, and if none gives any the test part is NULL. */
bool fsl_dataset_hold_out(fsl_dataset *parts[FSL_SET_COUNT], const fsl_dataset *set, double share,
                          fsl_error *err);

#endif
