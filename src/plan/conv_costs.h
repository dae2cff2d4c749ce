/* The back end's answers about a graph's convolutions, asked once for each shape and call size, and the
 * choice of an algorithm from them. */
#ifndef FSL_PLAN_CONV_COSTS_H
#define FSL_PLAN_CONV_COSTS_H

#include "plan/plan.h"

enum { FSL_CONV_DIRECTIONS = FSL_CONV_WEIGHT_GRAD + 1 };

typedef struct {
    fsl_conv_cost by_number[FSL_MAX_CONV_ALGORITHMS];
} fsl_conv_algorithms;

/* Every convolution at one call size. */
typedef struct fsl_conv_table {
    struct fsl_conv_table *next;
    const int *shape_of_layer;
    int images;
    fsl_conv_algorithms algorithms[]; /* [shape][direction] */
} fsl_conv_table;

typedef struct {
    fsl_costs *device;
    const fsl_step *step;
    int *shape_of_layer;
    int shape_count;
    fsl_conv_table *tables;
} fsl_conv_costs;

/* Covers the convolutions of `step`, and of any step of its graph that has no others. Release *costs whether
 * or not this succeeds. */
bool fsl_conv_costs_init(fsl_conv_costs *costs, const fsl_step *step, fsl_costs *device, fsl_error *err);
void fsl_conv_costs_release(fsl_conv_costs *costs);

/* *out lives as long as `costs`. */
bool fsl_conv_costs_table(fsl_conv_costs *costs, const fsl_conv_table **out, int images, fsl_error *err);

static inline const fsl_conv_algorithms *fsl_conv_algorithms_of(const fsl_conv_table *table,
                                                                const fsl_node *node)
{
    return &table->algorithms[table->shape_of_layer[node->layer] * FSL_CONV_DIRECTIONS +
                              (int)fsl_node_direction(node)];
}

static inline size_t fsl_conv_need(const fsl_conv_cost *cost)
{
    return cost->packed_bytes + cost->workspace_bytes;
}

/* Whether the algorithm can apply a normalisation as it reads or writes. */
static inline bool fsl_conv_takes(const fsl_conv_cost *cost, const fsl_node *normalization)
{
    return cost->fuses && (cost->fuses_curves || !fsl_is_curve(normalization->activation));
}

typedef struct {
    size_t allowance;       /* for prepared weights and workspace together */
    double packs_per_call;  /* 1, or less where calls share one preparation */
    double unfused_seconds; /* what an algorithm that cannot fuse adds to each call */
} fsl_conv_criteria;

/* The fastest algorithm within the allowance, or else the one that needs least. */
int fsl_conv_choose(const fsl_conv_algorithms *algorithms, fsl_conv_criteria criteria);

#endif
