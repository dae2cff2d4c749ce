/* Finds the state dict in a pickle that torch.save wrote, and lists its tensors. */
#ifndef FSL_STORE_STATE_DICT_H
#define FSL_STORE_STATE_DICT_H

#include "store/tensor.h"

/* Appends to `tensors`. A tensor's `storage` is the number that names its file in the archive's data/. */
bool fsl_state_dict_list(fsl_stored_tensors *tensors, const unsigned char *pickle, size_t size,
                         fsl_error *err);

#endif
