#include "weights/parameter_io.h"

#include <assert.h>

#include "base/alloc.h"
#include "base/numbers.h"

const char *fsl_slot_prefix(fsl_slot slot)
{
    static const char *const prefixes[] = {
        [FSL_SLOT_VALUE] = "",
        [FSL_SLOT_FIRST_MOMENT] = FSL_OPTIMIZER_PREFIX "first_moment.",
        [FSL_SLOT_SECOND_MOMENT] = FSL_OPTIMIZER_PREFIX "second_moment.",
    };
    assert(slot < FSL_COUNT(prefixes));
    return prefixes[slot];
}

fsl_stored_shape fsl_parameter_shape(const fsl_parameter *parameter)
{
    fsl_stored_shape shape = {.rank = parameter->rank};
    for (int d = 0; d < parameter->rank; d++)
        shape.sizes[d] = (size_t)parameter->dims[d];
    return shape;
}

bool fsl_parameter_fits(const fsl_parameter *parameter, const fsl_stored_tensor *tensor)
{
    fsl_stored_shape shape = fsl_parameter_shape(parameter);
    return tensor && tensor->type != FSL_STORED_OTHER && fsl_stored_shapes_equal(&shape, &tensor->shape);
}

size_t fsl_parameter_io_bytes(const fsl_graph *graph)
{
    return fsl_graph_largest_parameter(graph) * sizeof(float);
}

static int slots_saved(const fsl_network *net, int parameter, fsl_saved_part part)
{
    if (part == FSL_SAVE_BACKBONE && fsl_network_graph(net)->parameters[parameter].layer == FSL_NONE)
        return 0;
    return part == FSL_SAVE_OPTIMIZER ? fsl_network_slots(net, parameter) : 1;
}

bool fsl_parameters_declare(fsl_safetensors_writer *writer, const fsl_network *net, fsl_saved_part part,
                            fsl_error *err)
{
    const fsl_graph *graph = fsl_network_graph(net);
    for (int i = 0; i < graph->parameter_count; i++) {
        fsl_stored_shape shape = fsl_parameter_shape(&graph->parameters[i]);
        for (int slot = 0; slot < slots_saved(net, i, part); slot++)
            if (!fsl_safetensors_declare(writer, fsl_slot_prefix(slot), graph->parameters[i].name, &shape,
                                         err))
                return false;
    }
    return true;
}

static bool write_one(fsl_safetensors_writer *writer, fsl_network *net, int index, fsl_slot slot,
                      float *values, fsl_error *err)
{
    const fsl_parameter *parameter = &fsl_network_graph(net)->parameters[index];
    if (!fsl_network_read(net, index, slot, values, err)) return false;
    if (!fsl_all_finite(values, parameter->count))
        return fsl_diverged(err, "'%s%s' is no longer finite, so training has diverged; lower train.lr",
                            fsl_slot_prefix(slot), parameter->name);
    return fsl_safetensors_write(writer, values, parameter->count, err);
}

bool fsl_parameters_write_values(fsl_safetensors_writer *writer, fsl_network *net, fsl_saved_part part,
                                 fsl_error *err)
{
    const fsl_graph *graph = fsl_network_graph(net);
    float *values = fsl_calloc(fsl_parameter_io_bytes(graph), 1, err);
    bool ok = values != NULL;
    for (int i = 0; ok && i < graph->parameter_count; i++)
        for (int slot = 0; ok && slot < slots_saved(net, i, part); slot++)
            ok = write_one(writer, net, i, slot, values, err);
    free(values);
    return ok;
}

bool fsl_parameters_write(fsl_safetensors_writer *writer, fsl_network *net, fsl_saved_part part,
                          fsl_error *err)
{
    return fsl_parameters_declare(writer, net, part, err) &&
           fsl_parameters_write_values(writer, net, part, err);
}

bool fsl_read_finite(float *to, fsl_tensor_file *file, const fsl_stored_tensor *tensor, fsl_error *err)
{
    if (!fsl_tensor_file_read(file, to, tensor, err)) return false;
    if (fsl_all_finite(to, fsl_stored_count(&tensor->shape))) return true;
    return fsl_reject(err, "%s: '%s' has values that are not finite; use weights from before they diverged",
                      file->path, tensor->name);
}

bool fsl_parameter_load(fsl_network *net, int parameter, fsl_slot slot, fsl_tensor_file *file,
                        const fsl_stored_tensor *tensor, fsl_error *err)
{
    const fsl_parameter *wanted = &fsl_network_graph(net)->parameters[parameter];
    assert(fsl_parameter_fits(wanted, tensor));
    float *values = fsl_calloc(wanted->count, sizeof *values, err);
    bool ok = values && fsl_read_finite(values, file, tensor, err);
    if (ok) ok = fsl_network_write(net, parameter, slot, values, err);
    free(values);
    return ok;
}
