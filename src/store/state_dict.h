/* Lists the tensors in a pickle that torch.save wrote, however they are nested. */
#ifndef FSL_STORE_STATE_DICT_H
#define FSL_STORE_STATE_DICT_H

#include "store/pickle.h"
#include "store/tensor_file.h"

/* Appends to `tensors`. A name is the keys and indexes that lead to the tensor, joined by dots, so
 * {"model": {"conv1.weight": ...}} gives model.conv1.weight. Its `storage` is that storage's number. */
bool fsl_state_dict_list(fsl_stored_tensors *tensors, const fsl_pickle *pickle, fsl_error *err);

/* The checkpoint's `class_to_idx`, if it has one, becomes that key of new *metadata, as the text of a JSON
 * object. */
bool fsl_state_dict_keep_classes(struct json_t **metadata, const fsl_pickle *pickle, fsl_error *err);

#endif
