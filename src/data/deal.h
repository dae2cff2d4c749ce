/* Deals a set's images out to parts, a whole group at a time, so that each class is shared as nearly as its
 * groups allow. An image with no group goes with its own turns. The result depends on names and on no seed.
 */
#ifndef FSL_DATA_DEAL_H
#define FSL_DATA_DEAL_H

#include "data/dataset.h"

/* Writes each image's part, from 0, to `part_of`. `shares` add up to 1; equal ones give folds. A class with
 * enough groups gets an image in every part that has a share, unless classes that share its groups prevent
 * that. */
bool fsl_deal_groups(int *part_of, const fsl_dataset *set, const double *shares, int parts, fsl_error *err);

/* Writes FSL_SET_TEST for about `share` of each class, and FSL_SET_TRAIN for the rest. A class that could
 * spare one image gives at least one group if it can, and every class keeps `least_kept` images. */
bool fsl_hold_out_groups(int *part_of, const fsl_dataset *set, double share, size_t least_kept,
                         fsl_error *err);

/* Gives classes that a chain of groups joins the lowest of their `draws`, of which there is one a class. */
bool fsl_join_classes(uint64_t *draws, const fsl_dataset *set, fsl_error *err);

#endif
