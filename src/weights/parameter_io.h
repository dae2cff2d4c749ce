/* Moves parameters between a network and a file, one at a time, so no second copy of them all is held. */
#ifndef FSL_WEIGHTS_PARAMETER_IO_H
#define FSL_WEIGHTS_PARAMETER_IO_H

#include "runtime/network.h"
#include "store/safetensors.h"

/* In a checkpoint, the names of the optimiser's tensors start with this. */
#define FSL_OPTIMIZER_PREFIX "optimizer."

/* In an enrolled classifier, those of the support set's tensors start with this. */
#define FSL_SUPPORT_PREFIX "support."

/* What stands before a parameter's name for this slot. */
const char *fsl_slot_prefix(fsl_slot slot);

fsl_stored_shape fsl_parameter_shape(const fsl_parameter *parameter);

/* Whether `tensor`, which may be NULL, holds floats in the parameter's shape. */
bool fsl_parameter_fits(const fsl_parameter *parameter, const fsl_stored_tensor *tensor);

/* The memory that saving or loading takes for a moment: that of the largest parameter. */
size_t fsl_parameter_io_bytes(const fsl_graph *graph);

/* How much of a network is saved. Each has all of the one before. */
typedef enum { FSL_SAVE_BACKBONE, FSL_SAVE_WEIGHTS, FSL_SAVE_OPTIMIZER } fsl_saved_part;

/* Declares and writes the parameters. Both directions refuse a value that is not finite. */
bool fsl_parameters_write(fsl_safetensors_writer *writer, fsl_network *net, fsl_saved_part part,
                          fsl_error *err);
bool fsl_parameter_load(fsl_network *net, int parameter, fsl_slot slot, fsl_tensor_file *file,
                        const fsl_stored_tensor *tensor, fsl_error *err);

/* fsl_tensor_file_read, with that refusal. */
bool fsl_read_finite(float *to, fsl_tensor_file *file, const fsl_stored_tensor *tensor, fsl_error *err);

/* The two halves of fsl_parameters_write, for a file with more tensors after the parameters. */
bool fsl_parameters_declare(fsl_safetensors_writer *writer, const fsl_network *net, fsl_saved_part part,
                            fsl_error *err);
bool fsl_parameters_write_values(fsl_safetensors_writer *writer, fsl_network *net, fsl_saved_part part,
                                 fsl_error *err);

#endif
