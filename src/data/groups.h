/* Photos that belong together, such as those of one patient or one part. They resemble each other, so a score
 * is flattered if some are learnt from and the rest are scored. */
#ifndef FSL_DATA_GROUPS_H
#define FSL_DATA_GROUPS_H

#include "data/dataset.h"

/* The name of the image's group, or NULL. */
static inline const char *fsl_item_group(const fsl_item *item)
{
    return item->group_at ? item->path + item->group_at : NULL;
}

/* The same for all that must stay together: the images of a group, or the turns of an image that has none. It
 * does not depend on where the set lies. */
uint64_t fsl_item_group_key(const fsl_item *item);

/* For a file. An empty name is none. */
bool fsl_item_set_group(fsl_item *item, const char *name, size_t length, fsl_error *err);

/* Unless a column has given the groups, finds them by options->groups as a regular expression. Warns of
 * images that are left with none. If all are, it refuses a training set. */
bool fsl_dataset_find_groups(fsl_dataset *set, const fsl_dataset_options *options, fsl_error *err);

bool fsl_dataset_has_groups(const fsl_dataset *set);

typedef struct {
    size_t count;        /* of the groups that have images in both sets */
    const char *example; /* the name of one; the second set owns it */
} fsl_shared_groups;

bool fsl_dataset_shared_groups(fsl_shared_groups *out, const fsl_dataset *first, const fsl_dataset *second,
                               fsl_error *err);

#endif
