#include "export/onnx_backbone.h"

#include <string.h>

#include "base/alloc.h"

enum { OPSET_WITH_LAYER_NORM = 17 };

/* A value stays in the layout that its last op wanted, until another wants the other. */
typedef enum {
    PLANES, /* [batch, channels, height, width] */
    ROWS,   /* [batch, height * width, channels] */
} layout;

typedef struct {
    fsl_onnx_value name;
    layout layout;
} tensor;

/* One layer, as it is written. */
typedef struct {
    fsl_onnx_graph *graph;
    const fsl_graph *model;
    const fsl_layer *layer;
    const tensor *outputs; /* of the earlier layers */
    fsl_onnx_value parameters[FSL_ROLE_COUNT];
} writer;

static bool add_parameters(fsl_onnx_graph *graph, fsl_onnx_value names[FSL_ROLE_COUNT],
                           const int indexes[FSL_ROLE_COUNT], fsl_network *network, fsl_error *err)
{
    bool ok = true;
    for (int role = 0; ok && role < FSL_ROLE_COUNT; role++) {
        if (indexes[role] == FSL_NONE) continue;
        const fsl_parameter *parameter = &fsl_network_graph(network)->parameters[indexes[role]];
        fsl_onnx_list shape = {.count = parameter->rank};
        memcpy(shape.items, parameter->dims, parameter->rank * sizeof *shape.items);
        float *values = NULL;
        if (graph->stream) {
            values = fsl_calloc(parameter->count, sizeof *values, err);
            ok = values && fsl_network_read(network, indexes[role], FSL_SLOT_VALUE, values, err);
        }
        if (ok) names[role] = fsl_onnx_floats(graph, parameter->name, shape, values);
        free(values);
    }
    return ok;
}

static tensor input(const writer *w, int index)
{
    return w->outputs[w->layer->inputs[index]];
}

static fsl_onnx_value reshape(const writer *w, fsl_onnx_value x, fsl_onnx_list shape)
{
    return fsl_onnx_binary(w->graph, "Reshape", x, fsl_onnx_integers(w->graph, shape));
}

static fsl_onnx_value transpose(const writer *w, fsl_onnx_value x, fsl_onnx_list order)
{
    fsl_onnx_node node = {
        .op = "Transpose", .inputs = {x}, .attributes = {{"perm", FSL_ONNX_INTS, .integers = order}}};
    return fsl_onnx_add_node(w->graph, &node);
}

static tensor input_in(const writer *w, int index, layout wanted)
{
    tensor x = input(w, index);
    if (x.layout == wanted) return x;
    fsl_shape s = w->model->layers[w->layer->inputs[index]].shape;
    fsl_onnx_list swap = FSL_ONNX_LIST(0, 2, 1);
    if (wanted == ROWS)
        return (tensor){
            transpose(w, reshape(w, x.name, FSL_ONNX_LIST(-1, s.channels, (int64_t)s.height * s.width)),
                      swap),
            ROWS};
    return (tensor){reshape(w, transpose(w, x.name, swap), FSL_ONNX_LIST(-1, s.channels, s.height, s.width)),
                    PLANES};
}

static tensor image(const writer *w, int index)
{
    return input_in(w, index, PLANES);
}

/* The node that gives the layer's value, in the layout of `x`, its first input. */
static tensor apply(const writer *w, tensor x, fsl_onnx_node node)
{
    node.inputs[0] = x.name;
    node.label = w->layer->name;
    x.name = fsl_onnx_add_node(w->graph, &node);
    return x;
}

/* ONNX takes parameters in the order of their roles, after the node's first input. */
static fsl_onnx_node with_parameters(const writer *w, fsl_onnx_node node)
{
    memcpy(&node.inputs[1], w->parameters, sizeof w->parameters);
    return node;
}

static fsl_onnx_node window_node(const char *op, const fsl_layer *layer)
{
    int64_t kernel = layer->kernel, stride = layer->stride, padding = layer->padding;
    return (fsl_onnx_node){
        .op = op,
        .attributes = {{"kernel_shape", FSL_ONNX_INTS, .integers = {2, {kernel, kernel}}},
                       {"strides", FSL_ONNX_INTS, .integers = {2, {stride, stride}}},
                       {"pads", FSL_ONNX_INTS, .integers = {4, {padding, padding, padding, padding}}}}};
}

static tensor write_input(const writer *w)
{
    return w->outputs[0];
}

static tensor write_conv(const writer *w)
{
    return apply(w, image(w, 0), with_parameters(w, window_node("Conv", w->layer)));
}

static tensor write_batch_norm(const writer *w)
{
    fsl_onnx_node node = {.op = "BatchNormalization",
                          .attributes = {{"epsilon", FSL_ONNX_FLOAT, .real = w->layer->epsilon}}};
    return apply(w, image(w, 0), with_parameters(w, node));
}

static tensor write_relu(const writer *w)
{
    fsl_onnx_node leaky = {.op = "LeakyRelu",
                           .attributes = {{"alpha", FSL_ONNX_FLOAT, .real = w->layer->slope}}};
    return apply(w, input(w, 0), w->layer->slope == 0 ? (fsl_onnx_node){.op = "Relu"} : leaky);
}

static tensor write_add(const writer *w)
{
    tensor x = input(w, 0);
    return apply(w, x, (fsl_onnx_node){.op = "Add", .inputs[1] = input_in(w, 1, x.layout).name});
}

static tensor write_max_pool(const writer *w)
{
    return apply(w, image(w, 0), window_node("MaxPool", w->layer));
}

static tensor write_average_pool(const writer *w)
{
    return apply(w, image(w, 0), (fsl_onnx_node){.op = "GlobalAveragePool"});
}

/* To an image of one pixel, since any layer may follow. */
static tensor write_flatten(const writer *w)
{
    fsl_onnx_value shape = fsl_onnx_integers(w->graph, FSL_ONNX_LIST(-1, w->layer->shape.channels, 1, 1));
    return apply(w, image(w, 0), (fsl_onnx_node){.op = "Reshape", .inputs[1] = shape});
}

static tensor write_layer_norm(const writer *w)
{
    fsl_onnx_require_opset(w->graph, OPSET_WITH_LAYER_NORM);
    fsl_onnx_node node = {.op = "LayerNormalization",
                          .attributes = {{"epsilon", FSL_ONNX_FLOAT, .real = w->layer->epsilon}}};
    return apply(w, input_in(w, 0, ROWS), with_parameters(w, node));
}

bool fsl_onnx_backbone(fsl_onnx_graph *graph, fsl_onnx_value *value, fsl_network *network, fsl_error *err)
{
    static tensor (*const writers[])(const writer *w) = {
#define FSL_OP(NAME, name) write_##name,
#include "graph/ops.def"
    };
    const fsl_graph *model = fsl_network_graph(network);
    tensor *outputs = fsl_calloc(model->layer_count, sizeof *outputs, err);
    if (!outputs) return false;
    outputs[0].name = *value;
    bool ok = true;
    for (int i = 0; ok && i < model->layer_count; i++) {
        writer w = {.graph = graph, .model = model, .layer = &model->layers[i], .outputs = outputs};
        ok = add_parameters(graph, w.parameters, w.layer->parameters, network, err);
        if (ok) outputs[i] = writers[w.layer->op](&w);
    }
    *value = fsl_onnx_unary(graph, "Flatten", outputs[model->layer_count - 1].name);
    free(outputs);
    return ok;
}

bool fsl_onnx_linear_head(fsl_onnx_graph *graph, fsl_onnx_value *value, fsl_network *network, fsl_error *err)
{
    fsl_onnx_node node = {
        .op = "Gemm", .inputs = {*value}, .attributes = {{"transB", FSL_ONNX_INT, .integer = 1}}};
    if (!add_parameters(graph, &node.inputs[1], fsl_network_graph(network)->classifier, network, err))
        return false;
    *value = fsl_onnx_add_node(graph, &node);
    return true;
}
