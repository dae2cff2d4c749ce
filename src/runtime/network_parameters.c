/* A network's parameters between PyTorch's layout and the arena's, and their first values. */
#include <assert.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/random.h"
#include "runtime/network_state.h"

/* Each filter is [in][row][column] in PyTorch, and [row][column][in] in the arena. */
static bool transpose_filters(const fsl_parameter *parameter, float *values, bool into_arena, fsl_error *err)
{
    if (parameter->rank != 4) return true;
    size_t channels = (size_t)parameter->dims[1], taps = (size_t)(parameter->dims[2] * parameter->dims[3]);
    size_t rows = into_arena ? channels : taps, columns = into_arena ? taps : channels;
    float *copy = fsl_calloc(rows * columns, sizeof *copy, err);
    if (!copy) return false;
    for (float *filter = values; filter < values + parameter->count; filter += rows * columns) {
        memcpy(copy, filter, rows * columns * sizeof *copy);
        for (size_t row = 0; row < rows; row++)
            for (size_t column = 0; column < columns; column++)
                filter[column * rows + row] = copy[row * columns + column];
    }
    free(copy);
    return true;
}

bool fsl_network_read(fsl_network *net, int parameter, fsl_slot slot, float *values, fsl_error *err)
{
    assert((int)slot < fsl_network_slots(net, parameter));
    const fsl_arena *arena = &net->executor.arena;
    const fsl_parameter *own = &arena->plan->graph->parameters[parameter];
    return arena->backend->download(arena->backend, values, fsl_arena_parameter(arena, parameter, slot),
                                    own->count * sizeof *values, err) &&
           transpose_filters(own, values, false, err);
}

bool fsl_network_write(fsl_network *net, int parameter, fsl_slot slot, float *values, fsl_error *err)
{
    assert((int)slot < fsl_network_slots(net, parameter));
    const fsl_arena *arena = &net->executor.arena;
    const fsl_parameter *own = &arena->plan->graph->parameters[parameter];
    net->executor.is_prepared = false;
    return transpose_filters(own, values, true, err) &&
           arena->backend->upload(arena->backend, fsl_arena_parameter(arena, parameter, slot), values,
                                  own->count * sizeof *values, err);
}

static void draw(const fsl_parameter *parameter, uint64_t seed, float *values)
{
    fsl_start start = parameter->start;
    fsl_random random = fsl_random_for(seed, parameter->name, 0);
    for (size_t i = 0; i < parameter->count; i++) {
        double unit = 1;
        if (start.kind == FSL_START_UNIFORM) unit = fsl_random_uniform(&random, -1, 1);
        if (start.kind == FSL_START_NORMAL) unit = fsl_random_normal(&random);
        values[i] = (float)(start.size * unit);
    }
}

bool fsl_network_initialize(fsl_network *net, uint64_t seed, fsl_error *err)
{
    const fsl_graph *graph = fsl_network_graph(net);
    float *values = fsl_calloc(fsl_graph_largest_parameter(graph), sizeof *values, err);
    bool ok = values != NULL;
    for (int i = 0; ok && i < graph->parameter_count; i++) {
        draw(&graph->parameters[i], seed, values);
        ok = fsl_network_write(net, i, FSL_SLOT_VALUE, values, err);
    }
    free(values);
    return ok;
}

bool fsl_network_follow_leader(fsl_network *net, bool *changed, fsl_error *err)
{
    const fsl_graph *graph = fsl_network_graph(net);
    fsl_group *group = fsl_network_group(net);
    *changed = false;
    if (!group) return true;
    float *values = fsl_calloc(fsl_graph_largest_parameter(graph), sizeof *values, err);
    bool ok = values != NULL;
    for (int i = 0; ok && i < graph->parameter_count; i++) {
        size_t bytes = graph->parameters[i].count * sizeof *values;
        ok = fsl_network_read(net, i, FSL_SLOT_VALUE, values, err);
        uint64_t own = fsl_hash_bytes(0, values, bytes);
        ok = ok && fsl_group_broadcast(group, values, bytes, err);
        if (!ok || fsl_hash_bytes(0, values, bytes) == own) continue;
        *changed = true;
        ok = fsl_network_write(net, i, FSL_SLOT_VALUE, values, err);
    }
    free(values);
    return ok;
}
