/* Writes the parts of an ONNX graph as they come. A graph's length stands before it in the file, so it is
 * written twice: first with no stream, which only counts. Whoever owns the stream checks it for errors. */
#ifndef FSL_EXPORT_ONNX_GRAPH_H
#define FSL_EXPORT_ONNX_GRAPH_H

#include <stdio.h>

#include "graph/graph.h"
#include "store/protobuf.h"

enum { FSL_ONNX_LOWEST_OPSET = 13 };

/* The sizes that a file leaves open. */
enum { FSL_ONNX_BATCH = -1, FSL_ONNX_HEIGHT = -2, FSL_ONNX_WIDTH = -3, FSL_ONNX_CHANNELS = -4 };

/* Numbered as in onnx.proto. */
typedef enum {
    FSL_ONNX_FLOAT32 = 1,
    FSL_ONNX_UINT8 = 2,
    FSL_ONNX_INT64 = 7,
    FSL_ONNX_FLOAT64 = 11
} fsl_onnx_element;

typedef struct {
    FILE *stream;
    size_t bytes;
    int values; /* named so far */
    int opset;
} fsl_onnx_graph;

/* For a node that is newer than the lowest opset. Reductions have another form from 18 on, so that one or a
 * later one must be required before any of them is written. */
static inline void fsl_onnx_require_opset(fsl_onnx_graph *graph, int opset)
{
    if (graph->opset < opset) graph->opset = opset;
}

/* The name of a tensor in the graph. */
typedef struct {
    char text[FSL_NAME_SIZE + 32];
} fsl_onnx_value;

typedef struct {
    size_t count;
    int64_t items[4];
} fsl_onnx_list;

#define FSL_ONNX_LIST(...)                                                                                   \
    ((fsl_onnx_list){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

typedef struct {
    const char *name;
    enum { FSL_ONNX_FLOAT = 1, FSL_ONNX_INT = 2, FSL_ONNX_STRING = 3, FSL_ONNX_INTS = 7 } type;
    float real;
    int64_t integer;
    const char *text;
    fsl_onnx_list integers;
} fsl_onnx_attribute;

/* An input with no name is left out. Attributes end at the first with no name. */
typedef struct {
    const char *op;
    fsl_onnx_value inputs[5];
    fsl_onnx_attribute attributes[4];
    const char *label; /* optional: what its output's name starts with, in place of the op */
} fsl_onnx_node;

fsl_onnx_value fsl_onnx_add_node(fsl_onnx_graph *graph, const fsl_onnx_node *node);

/* For an op with no attributes. */
fsl_onnx_value fsl_onnx_unary(fsl_onnx_graph *graph, const char *op, fsl_onnx_value x);
fsl_onnx_value fsl_onnx_binary(fsl_onnx_graph *graph, const char *op, fsl_onnx_value a, fsl_onnx_value b);

/* ReduceMean, ReduceL2 and their like, but not ReduceSum, in the form that the graph's opset has. */
fsl_onnx_value fsl_onnx_reduce(fsl_onnx_graph *graph, const char *op, fsl_onnx_value x, int axis,
                               bool keep_axis);

/* Constants. No two arrays of floats may share a name. While the graph only counts, `values` is not read. */
fsl_onnx_value fsl_onnx_floats(fsl_onnx_graph *graph, const char *name, fsl_onnx_list shape,
                               const float *values);
fsl_onnx_value fsl_onnx_scalar(fsl_onnx_graph *graph, float value);
fsl_onnx_value fsl_onnx_integers(fsl_onnx_graph *graph, fsl_onnx_list values);
fsl_onnx_value fsl_onnx_integer_array(fsl_onnx_graph *graph, fsl_onnx_list shape, const void *int64s);

/* Sizes may be open. Outputs are float32. */
fsl_onnx_value fsl_onnx_input(fsl_onnx_graph *graph, const char *name, fsl_onnx_element element,
                              fsl_onnx_list shape);
void fsl_onnx_output(fsl_onnx_graph *graph, const char *name, fsl_onnx_list shape, fsl_onnx_value value);

void fsl_onnx_name_graph(fsl_onnx_graph *graph, const char *name);

#endif
