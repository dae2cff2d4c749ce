/* A network's forward graph: its layers, their shapes, and its parameters under PyTorch's names. */
#ifndef FSL_GRAPH_GRAPH_H
#define FSL_GRAPH_GRAPH_H

#include <stddef.h>
#include <stdint.h>

#include "base/activation.h"
#include "base/error.h"
#include "base/precision.h"

enum {
    FSL_NONE = -1, /* in place of an index */
    FSL_NAME_SIZE = 96,
    FSL_MAX_RANK = 4,
    FSL_MAX_LAYERS = 1024,
    FSL_MAX_CHANNELS = 1 << 16,
    FSL_MAX_TENSOR_ELEMENTS = 1 << 30, /* of one image's activation, or of one parameter */
};

#define FSL_NORM_MOMENTUM 0.1F
#define FSL_HEAD_NAME "fc" /* unless the model file gives another */

typedef struct {
    int height, width, channels;
} fsl_shape;

static inline size_t fsl_shape_elements(fsl_shape shape)
{
    return (size_t)shape.height * (size_t)shape.width * (size_t)shape.channels;
}

typedef enum {
#define FSL_OP(NAME, name) FSL_OP_##NAME,
#include "graph/ops.def"
    FSL_OP_COUNT,
} fsl_op;

/* The places for a layer's parameters. The op's row gives each its name. */
typedef enum {
    FSL_ROLE_WEIGHT, /* it multiplies */
    FSL_ROLE_BIAS,   /* it is added */
    FSL_ROLE_RUNNING_MEAN,
    FSL_ROLE_RUNNING_VAR,
    FSL_ROLE_COUNT,
} fsl_role;

typedef struct {
    char name[FSL_NAME_SIZE];
    fsl_op op;
    int inputs[2]; /* earlier layers, or FSL_NONE */
    fsl_shape shape;
    int channels, kernel, stride, padding;
    int groups, heads;
    bool bias;
    bool ceil_mode, count_padding;  /* of an average pool */
    float start;                    /* of a scale */
    fsl_activation activation;      /* that the layer is */
    float slope;                    /* of a ReLU below 0 */
    float epsilon;                  /* that a norm adds to the variance */
    int parameters[FSL_ROLE_COUNT]; /* or FSL_NONE */
} fsl_layer;

/* As BatchNorm does. Such a layer also has coefficients in the arena. */
static inline bool fsl_layer_keeps_statistics(const fsl_layer *layer)
{
    return layer->parameters[FSL_ROLE_RUNNING_MEAN] != FSL_NONE;
}

/* A parameter's first values: `size` is the constant, the bound or the standard deviation. */
typedef struct {
    enum { FSL_START_CONSTANT, FSL_START_UNIFORM, FSL_START_NORMAL } kind;
    double size;
} fsl_start;

/* What an op or a head declares of a parameter. */
typedef struct {
    const char *suffix;         /* after its layer's name; NULL if that is its whole name */
    int64_t dims[FSL_MAX_RANK]; /* as in a file, up to the first 0; all 0 if there is no such parameter */
    fsl_start start;
} fsl_parameter_spec;

/* An entry of a state dict, running statistics included. */
typedef struct {
    char name[FSL_NAME_SIZE + 16];
    fsl_role role;
    int layer; /* FSL_NONE for the head's own, such as fc.weight */
    int rank;
    int64_t dims[FSL_MAX_RANK]; /* PyTorch's: a convolution is [out][in][row][column] */
    size_t count;
    fsl_start start;
    bool trained; /* so it has optimiser state */
    bool decays;
} fsl_parameter;

typedef enum { FSL_INIT_KAIMING_NORMAL, FSL_INIT_UNIFORM, FSL_INIT_NORMAL } fsl_init;

typedef struct fsl_head fsl_head; /* graph/head.h */

typedef struct {
    char *name;        /* a built-in model's, or a file's without its folder and extension */
    char *source;      /* the model file's text */
    fsl_layer *layers; /* the input first, the features last */
    int layer_count;
    fsl_parameter *parameters;
    int parameter_count;
    fsl_init init;                  /* of convolutions and linear layers */
    int feature_width;              /* the backbone's output, per image */
    fsl_precision precision;        /* of activations and their gradients */
    const fsl_head *head;           /* NULL for a backbone alone, which cannot be trained */
    int classes;                    /* of a head that is not episodic; else 0 */
    char head_name[FSL_NAME_SIZE];  /* what the names of the head's parameters start with */
    int classifier[FSL_ROLE_COUNT]; /* the head's parameters, or FSL_NONE */
    bool frozen_statistics;         /* BatchNorm uses and keeps its running statistics */
    float clip_norm;                /* the most that all gradients together may have; 0 for no limit */
} fsl_graph;

typedef struct {
    fsl_shape input;
    fsl_precision precision;
    const fsl_head *head; /* or NULL */
    int classes;          /* read only if the head is not episodic */
    float norm_epsilon;   /* of every LayerNorm; 0 for the model file's */
    float clip_norm;
    bool spare_biases; /* only matrices and filters decay */
    bool freeze_bn;
    const char *const *freeze; /* layers, or prefixes of their names up to a dot; "fc" is the head */
    size_t freeze_count;
} fsl_graph_options;

/* `model` is a built-in model's name or a model file's path. The caller frees *out. */
bool fsl_graph_load(fsl_graph **out, const char *model, const fsl_graph_options *options, fsl_error *err);

/* The same from a model file's text, such as the one that a weight file carries. */
bool fsl_graph_parse(fsl_graph **out, const char *name, const char *text, const fsl_graph_options *options,
                     fsl_error *err);

/* Accepts NULL. */
void fsl_graph_free(fsl_graph *graph);

/* The `count` of its largest parameter. */
size_t fsl_graph_largest_parameter(const fsl_graph *graph);

/* The sum of the counts of its trained parameters. */
size_t fsl_graph_trained_count(const fsl_graph *graph);

/* The built-in models' names by index, then NULL. */
const char *fsl_builtin_model_name(size_t index);

/* A built-in model's file, or NULL if there is none of that name. */
const char *fsl_builtin_model_text(const char *name);

#endif
