#include "export/onnx_backbone.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"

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
    fsl_onnx_node node = window_node("Conv", w->layer);
    if (w->layer->groups > 1)
        node.attributes[3] = (fsl_onnx_attribute){"group", FSL_ONNX_INT, .integer = w->layer->groups};
    return apply(w, image(w, 0), with_parameters(w, node));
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

static int64_t end_padding(const fsl_layer *layer, int side, int windows)
{
    return FSL_MAX(layer->padding, (windows - 1) * layer->stride + layer->kernel - layer->padding - side);
}

/* Runtimes differ on ceil_mode, so it is written as more padding that is not counted. */
static tensor write_average_pool(const writer *w)
{
    const fsl_layer *layer = w->layer;
    if (!layer->kernel) return apply(w, image(w, 0), (fsl_onnx_node){.op = "GlobalAveragePool"});
    fsl_shape in = w->model->layers[layer->inputs[0]].shape;
    fsl_onnx_node node = window_node("AveragePool", layer);
    node.attributes[2].integers.items[2] = end_padding(layer, in.height, layer->shape.height);
    node.attributes[2].integers.items[3] = end_padding(layer, in.width, layer->shape.width);
    node.attributes[3] =
        (fsl_onnx_attribute){"count_include_pad", FSL_ONNX_INT, .integer = layer->count_padding};
    return apply(w, image(w, 0), node);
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

static int64_t tokens_of(const writer *w)
{
    return (int64_t)w->layer->shape.height * w->layer->shape.width;
}

static tensor tokens(const writer *w)
{
    return input_in(w, 0, ROWS);
}

static tensor combine(const writer *w, const char *op, tensor x, fsl_onnx_value other)
{
    return apply(w, x, (fsl_onnx_node){.op = op, .inputs[1] = other});
}

static fsl_onnx_value with_number(const writer *w, const char *op, fsl_onnx_value x, float number)
{
    return fsl_onnx_binary(w->graph, op, x, fsl_onnx_scalar(w->graph, number));
}

static fsl_onnx_value slice(const writer *w, fsl_onnx_value x, int axis, int64_t first, int64_t count)
{
    fsl_onnx_node node = {.op = "Slice", .inputs = {x}};
    node.inputs[1] = fsl_onnx_integers(w->graph, FSL_ONNX_LIST(first));
    node.inputs[2] = fsl_onnx_integers(w->graph, FSL_ONNX_LIST(first + count));
    node.inputs[3] = fsl_onnx_integers(w->graph, FSL_ONNX_LIST(axis));
    return fsl_onnx_add_node(w->graph, &node);
}

static fsl_onnx_node concat_node(fsl_onnx_value second)
{
    return (fsl_onnx_node){
        .op = "Concat", .inputs[1] = second, .attributes = {{"axis", FSL_ONNX_INT, .integer = 1}}};
}

/* Gemm takes the weights as PyTorch lays them out, but only a matrix for its input. */
static tensor write_linear(const writer *w)
{
    tensor x = tokens(w);
    x.name = reshape(w, x.name, FSL_ONNX_LIST(-1, w->model->layers[w->layer->inputs[0]].shape.channels));
    fsl_onnx_node node = {.op = "Gemm", .attributes = {{"transB", FSL_ONNX_INT, .integer = 1}}};
    x = apply(w, x, with_parameters(w, node));
    x.name = reshape(w, x.name, FSL_ONNX_LIST(-1, tokens_of(w), w->layer->channels));
    return x;
}

static tensor write_patch_embedding(const writer *w)
{
    return write_conv(w);
}

/* Zeros from the first patch give the token the batch's size, with no arithmetic on shapes. */
static tensor write_class_token(const writer *w)
{
    tensor x = tokens(w);
    fsl_onnx_value zeros = with_number(w, "Mul", slice(w, x.name, 1, 0, 1), 0);
    tensor token = {fsl_onnx_binary(w->graph, "Add", zeros, w->parameters[FSL_ROLE_BIAS]), ROWS};
    return apply(w, token, concat_node(x.name));
}

static tensor write_position_embedding(const writer *w)
{
    return combine(w, "Add", tokens(w), w->parameters[FSL_ROLE_BIAS]);
}

static tensor write_first_token(const writer *w)
{
    return (tensor){slice(w, tokens(w).name, 1, 0, 1), ROWS};
}

/* q, k or v, from [batch, token, head, channel] into this order. */
static fsl_onnx_value heads_of(const writer *w, fsl_onnx_value qkv, int64_t part, fsl_onnx_list order)
{
    int width = w->layer->shape.channels, heads = w->layer->heads;
    fsl_onnx_value own = slice(w, qkv, 2, part * width, width);
    return transpose(w, reshape(w, own, FSL_ONNX_LIST(-1, tokens_of(w), heads, width / heads)), order);
}

static tensor write_attention(const writer *w)
{
    fsl_onnx_value qkv = tokens(w).name;
    fsl_onnx_list by_head = FSL_ONNX_LIST(0, 2, 1, 3);
    int head_width = w->layer->shape.channels / w->layer->heads;
    fsl_onnx_value q = with_number(w, "Mul", heads_of(w, qkv, 0, by_head), 1 / sqrtf((float)head_width));
    fsl_onnx_value scores =
        fsl_onnx_binary(w->graph, "MatMul", q, heads_of(w, qkv, 1, FSL_ONNX_LIST(0, 2, 3, 1)));
    fsl_onnx_node softmax = {
        .op = "Softmax", .inputs = {scores}, .attributes = {{"axis", FSL_ONNX_INT, .integer = 3}}};
    tensor y = {fsl_onnx_add_node(w->graph, &softmax), ROWS};
    y = combine(w, "MatMul", y, heads_of(w, qkv, 2, by_head));
    y.name =
        reshape(w, transpose(w, y.name, by_head), FSL_ONNX_LIST(-1, tokens_of(w), w->layer->shape.channels));
    return y;
}

/* In the order in which ONNX Runtime knows it, and makes one node of it. */
static tensor write_gelu(const writer *w)
{
    tensor x = input(w, 0);
    fsl_onnx_value curve = fsl_onnx_unary(w->graph, "Erf", with_number(w, "Div", x.name, sqrtf(2)));
    x.name = fsl_onnx_binary(w->graph, "Mul", x.name, with_number(w, "Add", curve, 1));
    return combine(w, "Mul", x, fsl_onnx_scalar(w->graph, 0.5F));
}

static tensor write_scale(const writer *w)
{
    return combine(w, "Mul", tokens(w), w->parameters[FSL_ROLE_WEIGHT]);
}

static tensor write_sigmoid(const writer *w)
{
    return apply(w, input(w, 0), (fsl_onnx_node){.op = "Sigmoid"});
}

static tensor write_silu(const writer *w)
{
    return combine(w, "Mul", input(w, 0), write_sigmoid(w).name);
}

/* OpenCV 4 takes any product with a HardSigmoid for a hardswish, and would so spoil a squeeze-and-excite. */
static tensor write_hard_sigmoid(const writer *w)
{
    tensor x = input(w, 0);
    x.name = with_number(w, "Add", with_number(w, "Mul", x.name, 1.0F / 6), 0.5F);
    fsl_onnx_node node = {.op = "Clip"};
    node.inputs[1] = fsl_onnx_scalar(w->graph, 0);
    node.inputs[2] = fsl_onnx_scalar(w->graph, 1);
    return apply(w, x, node);
}

static tensor write_hardswish(const writer *w)
{
    tensor x = input(w, 0);
    fsl_onnx_node gate = {
        .op = "HardSigmoid",
        .inputs = {x.name},
        .attributes = {{"alpha", FSL_ONNX_FLOAT, .real = 1.0F / 6}, {"beta", FSL_ONNX_FLOAT, .real = 0.5F}}};
    return combine(w, "Mul", x, fsl_onnx_add_node(w->graph, &gate));
}

static tensor write_multiply(const writer *w)
{
    tensor x = image(w, 0);
    return combine(w, "Mul", x, image(w, 1).name);
}

static tensor write_concat(const writer *w)
{
    tensor x = image(w, 0);
    return apply(w, x, concat_node(image(w, 1).name));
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
