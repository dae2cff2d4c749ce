/* A plan's block of memory on a device, and where things lie in it. */
#ifndef FSL_RUNTIME_ARENA_H
#define FSL_RUNTIME_ARENA_H

#include "backend/backend.h"
#include "plan/plan.h"
#include "runtime/types.h"

typedef struct {
    const fsl_plan *plan;
    fsl_backend *backend;
    fsl_network_options options;
    char *bytes;
    bool guarded; /* see guards.h */

    /* Of the step that is running. */
    int input_slot;
    fsl_optimizer optimizer;
} fsl_arena;

static inline float *fsl_arena_floats(const fsl_arena *arena, size_t offset)
{
    return (float *)(arena->bytes + offset);
}

/* NULL for FSL_NONE. */
static inline float *fsl_arena_parameter(const fsl_arena *arena, int parameter, fsl_slot slot)
{
    const fsl_resident *resident = &arena->plan->resident;
    return parameter == FSL_NONE
               ? NULL
               : fsl_arena_floats(arena, resident->parameters[parameter] + slot * resident->trained_bytes);
}

/* NULL if the layer has none in this role. */
static inline float *fsl_arena_layer_parameter(const fsl_arena *arena, int layer, fsl_role role)
{
    return fsl_arena_parameter(arena, arena->plan->graph->layers[layer].parameters[role], FSL_SLOT_VALUE);
}

/* Of a BatchNorm layer; NULL for FSL_NONE. */
static inline float *fsl_arena_coefficients(const fsl_arena *arena, int layer)
{
    return layer == FSL_NONE ? NULL : fsl_arena_floats(arena, arena->plan->resident.coefficients[layer]);
}

static inline const int32_t *fsl_arena_labels(const fsl_arena *arena)
{
    return (const int32_t *)(arena->bytes + arena->plan->resident.inputs[arena->input_slot]);
}

static inline uint8_t *fsl_arena_pixels(const fsl_arena *arena)
{
    const fsl_resident *resident = &arena->plan->resident;
    return (uint8_t *)arena->bytes + resident->inputs[arena->input_slot] + resident->label_bytes;
}

static inline fsl_score *fsl_arena_score(const fsl_arena *arena)
{
    return (fsl_score *)(arena->bytes + arena->plan->resident.score);
}

/* NULL unless the plan scales its loss. */
static inline float *fsl_arena_loss_scale(const fsl_arena *arena)
{
    const fsl_resident *resident = &arena->plan->resident;
    return resident->scales_loss ? fsl_arena_floats(arena, resident->loss_scale) : NULL;
}

static inline char *fsl_arena_shelf(const fsl_arena *arena)
{
    return arena->bytes + arena->plan->resident.bytes;
}

static inline char *fsl_arena_scratch(const fsl_arena *arena, const fsl_program *program)
{
    return fsl_arena_shelf(arena) + (size_t)arena->plan->share.images * program->shelf_bytes;
}

#endif
