/* The zip archive that torch.save writes: FOLDER/data.pkl lists the tensors, and each storage is a file
 * FOLDER/data/NUMBER. */
#ifndef FSL_STORE_TORCH_ARCHIVE_H
#define FSL_STORE_TORCH_ARCHIVE_H

#include "store/tensor_file.h"

/* For fsl_tensor_file_open. */
bool fsl_torch_archive_read(fsl_tensor_file *file, fsl_error *err);

#endif
