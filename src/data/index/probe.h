/* Looks into files, to tell images from strays and to find damage before training starts. */
#ifndef FSL_DATA_INDEX_PROBE_H
#define FSL_DATA_INDEX_PROBE_H

#include <stdio.h>

#include "data/index/builder.h"

/* Gives each image its key, and makes omissions of the other files. With `files_are_promised`, a file that
 * is no image is unreadable, whatever its name. */
bool fsl_probe_files(fsl_builder *builder, bool files_are_promised, const fsl_dataset_options *options,
                     fsl_error *err);

/* Decodes each file in full, and makes omissions of those that fail. A set with no classes keeps its order.
 */
bool fsl_probe_pixels(fsl_builder *builder, const fsl_dataset_options *options, const fsl_monitor *monitor,
                      fsl_error *err);

/* Marks the deep images, and leaves every file in. */
bool fsl_probe_depths(fsl_dataset *set, int threads, fsl_error *err);

/* From `first` on, makes omissions of the files that neither name nor content shows to be images. */
bool fsl_probe_drop_strays(fsl_builder *builder, size_t first, fsl_error *err);

enum { FSL_KEY_BYTES = 4096 };

/* An item's `key`, from the start of its file, which is left in `start`. */
uint32_t fsl_read_key(uint8_t start[FSL_KEY_BYTES], FILE *file, size_t size);

#endif
