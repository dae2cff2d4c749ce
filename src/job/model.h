/* A model on a device: its graph, its plan, and at last its network. A trainer has one and a classifier has
 * one, and whoever asks "what if" builds another from a changed spec. One that does not fit is no error here;
 * fit.h refuses it, or gives it its network. */
#ifndef FSL_JOB_MODEL_H
#define FSL_JOB_MODEL_H

#include "job/device.h"
#include "plan/planner.h"
#include "runtime/network.h"

/* It owns nothing. */
typedef struct {
    const fsl_config *config;
    const char *name; /* a built-in model or a model file, */
    const char *text; /* unless this is the model already */
    fsl_precision precision;
    const fsl_head *head;
    int classes; /* of a linear head; 0 for none */
    bool trains;

    /* What the owner holds outside the arena while it runs this graph on this batch; NULL for nothing. */
    size_t (*owner_bytes)(const void *owner, const fsl_graph *graph, fsl_batch_shape batch);
    const void *owner;
    const char *owner_advice; /* completes "Allow more memory, or lower " */
} fsl_model_spec;

typedef struct {
    fsl_model_spec spec;
    const fsl_device *device;
    fsl_graph *graph;
    fsl_planner *planner;

    /* From fsl_model_plan. */
    fsl_plan *plan;
    fsl_plan_request request;
    size_t host_bytes; /* outside the arena */
    bool fits;

    fsl_network *network; /* from fsl_model_allocate */
} fsl_model;

/* The graph alone, which needs no device. The caller frees *out. */
bool fsl_model_graph(fsl_graph **out, const fsl_model_spec *spec, fsl_error *err);

/* The graph, and a planner for this process's share. Release *model whether or not this succeeds. */
bool fsl_model_build(fsl_model *model, const fsl_model_spec *spec, const fsl_device *device, fsl_error *err);

/* Accepts a zeroed or released one. */
void fsl_model_release(fsl_model *model);

/* Gives a model that has no network a plan, in place of any that it had. */
bool fsl_model_plan(fsl_model *model, fsl_batch_shape batch, fsl_plan_request request, fsl_error *err);

/* What memory.plan and memory.budget ask for. */
fsl_plan_request fsl_stated_request(const fsl_config *config);

/* The owner's bytes and a GPU's pinned batches. */
size_t fsl_model_host_bytes(const fsl_model *model, fsl_batch_shape batch);

/* "64 images", or "5-way 5-shot 10-query (75 images)". */
typedef struct {
    char text[96];
} fsl_batch_words;
fsl_batch_words fsl_batch_text(fsl_batch_shape batch);

#endif
