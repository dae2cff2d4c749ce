/* A batch as one picture, for a person to look at. */
#ifndef FSL_DATA_PREVIEW_H
#define FSL_DATA_PREVIEW_H

#include "data/loader.h"

/* Writes a PNG of the batch's own pixels, or of as many images as make a sheet of about 4096 pixels a side.
 * An episode has a row for each class: its support, a gap, then its queries. */
bool fsl_preview_write(const char *path, const fsl_batch *batch, const fsl_loader_settings *settings,
                       fsl_error *err);

#endif
