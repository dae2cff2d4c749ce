/* A plan: where every byte of the arena lies, and the instructions of a step.
 *
 *     arena = resident | shelf | scratch
 *
 * The shelf holds the values that one pass leaves for a later one. Its sizes and offsets are one image's.
 */
#ifndef FSL_PLAN_PLAN_H
#define FSL_PLAN_PLAN_H

#include "backend/costs.h"
#include "base/numbers.h"
#include "graph/step.h"
#include "plan/request.h"

typedef enum {
    FSL_USE_WEIGHTS,
    FSL_USE_OPTIMIZER,
    FSL_USE_STATISTICS,
    FSL_USE_INPUT,
    FSL_USE_HEAD,
    FSL_USE_STORED, /* on the shelves */
    FSL_USE_ACTIVATIONS,
    FSL_USE_GRADIENTS,
    FSL_USE_WEIGHT_GRADIENTS,
    FSL_USE_PREPARED_WEIGHTS,
    FSL_USE_WORKSPACE,
    FSL_USE_COUNT,
} fsl_use;

/* In scratch, `first` and `last` are instructions of its pass. On the shelf they are boundaries: the value
 * is written in pass `first` and last read in pass `last + 1`. */
typedef struct {
    size_t offset, bytes;
    size_t padding; /* the end of a stored value's `bytes` that is there only for alignment */
    int first, last;
    int node; /* the first that it serves */
    fsl_use use;
} fsl_span;

typedef enum { FSL_NOWHERE, FSL_IN_SCRATCH, FSL_ON_SHELF, FSL_IN_FEATURE_GRADS } fsl_region;

typedef struct {
    fsl_region region;
    int buffer; /* of the pass's scratch, or of the shelf */
} fsl_operand;

typedef enum {
    FSL_DO_RUN,     /* computes a value, or adds a chunk into a reduction */
    FSL_DO_COPY,    /* a value, between the shelf and scratch */
    FSL_DO_CLEAR,   /* a reduction's sums */
    FSL_DO_PREPARE, /* a convolution's weights */
    FSL_DO_FINISH,  /* a reduction; gradients go into the optimiser's state */
} fsl_action;

/* A convolution may take other nodes with it. Its x is then the prologue's input, and with an epilogue its
 * second input is that node's residual and `out` is that node's value. */
typedef struct {
    fsl_action action;
    int node, algorithm;
    bool fuses;                      /* the algorithm does, and takes strides */
    int prologue, epilogue, moments; /* or FSL_NONE */
    fsl_operand out, in[FSL_NODE_INPUTS];
    fsl_operand state; /* prepared weights, or a reduction's accumulator */
    fsl_operand sums;  /* of `moments` */
    fsl_operand workspace;
} fsl_instruction;

/* The instructions from `body_begin` up to `body_end` run for each chunk, and those around them once. */
typedef struct {
    int chunk;
    fsl_instruction *instructions;
    int instruction_count, body_begin, body_end;
    fsl_span *buffers;
    int buffer_count;
    size_t live_bytes; /* the most at once */
    int peak_instruction;
} fsl_pass;

/* Of one process's share of a batch, by the back end's model. */
typedef struct {
    double seconds;
    double multiply_adds, top_ranked_multiply_adds, tensor_core_multiply_adds; /* of convolutions */
    double attention_multiply_adds;
    int64_t calls;

    /* Outside its convolutions a step is bound by the speed of memory. Each operand counts once, and vectors
     * of one number a channel are left out. */
    double moved_bytes, copied_bytes; /* the second is the part of the first that is plain copies */
} fsl_work;

/* Where image i of a stored value lies, in a share of n. */
typedef enum {
    /* At i * shelf_bytes + offset. A new value can take the place of any that die in its pass, so this is the
     * smallest, but a chunk's images are not adjacent. */
    FSL_SHELF_BY_IMAGE,
    /* At n * offset + i * the value's bytes. Every chunk is dense, at the price of fsl_place_stored's rule.
     */
    FSL_SHELF_BY_VALUE,
} fsl_shelf_layout;

typedef struct {
    const fsl_step *step;
    fsl_pass *passes;
    int pass_count;
    fsl_shelf_layout layout;
    fsl_span *shelf;
    int shelf_count;
    size_t shelf_bytes, scratch_bytes; /* as placed; the shelf is one image's */
    size_t lower_bound_bytes;          /* of the shelves and scratch, with no gaps */
    fsl_work work;
} fsl_program;

enum { FSL_MAX_INPUT_SLOTS = 2 };

/* Offsets in the arena. */
typedef struct {
    size_t *parameters;   /* the trained ones lie together, from `trained` */
    size_t *coefficients; /* of each BatchNorm layer */
    size_t trained, trained_bytes;
    int optimizer_slots;   /* copies of that range, which follow it */
    size_t decaying_bytes; /* the start of that range, to which weight decay applies */
    size_t held_gradients; /* if fsl_holds_gradients; laid out as the trained parameters are */
    size_t clip_workspace;
    bool scales_loss; /* only then is the next there */
    size_t loss_scale;
    size_t inputs[FSL_MAX_INPUT_SLOTS];
    int input_slots;
    size_t label_bytes, pixel_bytes; /* a slot holds the one, then the other */
    size_t features, feature_grads, logits, score;
    size_t bytes, bytes_by_use[FSL_USE_COUNT];
} fsl_resident;

/* A gradient goes straight into the optimiser's state, unless all of them must be seen first. */
static inline bool fsl_holds_gradients(const fsl_graph *graph)
{
    return fsl_precision_definition(graph->precision)->scales_loss || graph->clip_norm > 0;
}

typedef struct fsl_plan {
    const fsl_graph *graph;
    fsl_plan_kind kind;
    fsl_batch_share share;
    fsl_resident resident;
    fsl_program training; /* no passes if the plan only embeds */
    fsl_program evaluation;
    size_t peak_bytes, lower_bound_bytes;
    double arithmetic_ratio;
} fsl_plan;

/* Accepts NULL. */
void fsl_plan_free(fsl_plan *plan);
void fsl_program_release(fsl_program *program);

static inline const fsl_program *fsl_plan_main_program(const fsl_plan *plan)
{
    return plan->training.pass_count ? &plan->training : &plan->evaluation;
}

/* A hash of all that decides a step's rounding: each pass's chunk and its instructions. */
uint64_t fsl_plan_fingerprint(const fsl_plan *plan);

/* The value that an instruction reads as `in[index]`, or FSL_NONE, and the one that it writes. */
int fsl_instruction_input(const fsl_step *step, const fsl_instruction *instruction, int index);

static inline int fsl_instruction_output(const fsl_instruction *instruction)
{
    return instruction->epilogue == FSL_NONE ? instruction->node : instruction->epilogue;
}

/* The window of a convolution or a pool. */
fsl_window fsl_layer_window(const fsl_graph *graph, int layer);

fsl_conv_direction fsl_node_direction(const fsl_node *node);

/* The call that computes a node that convolves. */
fsl_conv_problem fsl_node_problem(const fsl_step *step, const fsl_node *node, int algorithm, int images);

fsl_attention_problem fsl_node_attention(const fsl_step *step, const fsl_node *node, int images);

/* The workspace in which a layer's sums are finished holds two of these: the shift's gradient, then the
 * scale's. */
static inline size_t fsl_channel_gradient_bytes(const fsl_node *node)
{
    return fsl_round_up((size_t)node->shape.channels * sizeof(float), FSL_ALIGNMENT);
}

#endif
