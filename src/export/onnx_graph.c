#include "export/onnx_graph.h"

#include "base/numbers.h"

/* The fields' numbers in onnx.proto. */
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_NAME = 3, NODE_OP = 4, NODE_ATTRIBUTE = 5 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_FLOAT = 2, ATTRIBUTE_INT = 3, ATTRIBUTE_STRING = 4 };
enum { ATTRIBUTE_INTS = 8, ATTRIBUTE_TYPE = 20 };
enum { TENSOR_DIMS = 1, TENSOR_TYPE = 2, TENSOR_NAME = 8, TENSOR_RAW_DATA = 9 };
enum { INFO_NAME = 1, INFO_TYPE = 2, TYPE_TENSOR = 1, TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE = 2 };
enum { SHAPE_DIMENSION = 1, DIMENSION_VALUE = 1, DIMENSION_NAME = 2 };

static void write_message(fsl_onnx_graph *graph, const fsl_message *message, const void *owed)
{
    graph->bytes += message->size + message->owed;
    if (!graph->stream) return;
    fwrite(message->bytes, 1, message->size, graph->stream);
    if (owed) fwrite(owed, 1, message->owed, graph->stream);
}

static void write_field(fsl_onnx_graph *graph, int field, const fsl_message *inner, const void *owed)
{
    fsl_message message = {0};
    fsl_message_nest(&message, field, inner);
    write_message(graph, &message, owed);
}

static fsl_onnx_value named(const char *name)
{
    fsl_onnx_value value;
    snprintf(value.text, sizeof value.text, "%s", name);
    return value;
}

static fsl_onnx_value numbered(fsl_onnx_graph *graph, const char *label)
{
    fsl_onnx_value value;
    snprintf(value.text, sizeof value.text, "%s:%d", label, graph->values++);
    return value;
}

static void add_attribute(fsl_message *node, const fsl_onnx_attribute *attribute)
{
    fsl_message message = {0};
    fsl_message_text(&message, ATTRIBUTE_NAME, attribute->name);
    if (attribute->type == FSL_ONNX_FLOAT) fsl_message_float(&message, ATTRIBUTE_FLOAT, attribute->real);
    if (attribute->type == FSL_ONNX_INT) fsl_message_integer(&message, ATTRIBUTE_INT, attribute->integer);
    if (attribute->type == FSL_ONNX_STRING) fsl_message_text(&message, ATTRIBUTE_STRING, attribute->text);
    for (size_t i = 0; i < attribute->integers.count; i++)
        fsl_message_integer(&message, ATTRIBUTE_INTS, attribute->integers.items[i]);
    fsl_message_integer(&message, ATTRIBUTE_TYPE, attribute->type);
    fsl_message_nest(node, NODE_ATTRIBUTE, &message);
}

static void write_node(fsl_onnx_graph *graph, const fsl_onnx_node *node, const char *output)
{
    fsl_message message = {0};
    size_t inputs = FSL_COUNT(node->inputs);
    while (inputs && !*node->inputs[inputs - 1].text)
        inputs--;
    for (size_t i = 0; i < inputs; i++)
        fsl_message_text(&message, NODE_INPUT, node->inputs[i].text);
    fsl_message_text(&message, NODE_OUTPUT, output);
    fsl_message_text(&message, NODE_NAME, output);
    fsl_message_text(&message, NODE_OP, node->op);
    for (size_t i = 0; i < FSL_COUNT(node->attributes) && node->attributes[i].name; i++)
        add_attribute(&message, &node->attributes[i]);
    write_field(graph, GRAPH_NODE, &message, NULL);
}

fsl_onnx_value fsl_onnx_add_node(fsl_onnx_graph *graph, const fsl_onnx_node *node)
{
    fsl_onnx_value output = numbered(graph, node->label ? node->label : node->op);
    write_node(graph, node, output.text);
    return output;
}

fsl_onnx_value fsl_onnx_unary(fsl_onnx_graph *graph, const char *op, fsl_onnx_value x)
{
    return fsl_onnx_add_node(graph, &(fsl_onnx_node){.op = op, .inputs = {x}});
}

fsl_onnx_value fsl_onnx_binary(fsl_onnx_graph *graph, const char *op, fsl_onnx_value a, fsl_onnx_value b)
{
    return fsl_onnx_add_node(graph, &(fsl_onnx_node){.op = op, .inputs = {a, b}});
}

fsl_onnx_value fsl_onnx_reduce(fsl_onnx_graph *graph, const char *op, fsl_onnx_value x, int axis,
                               bool keep_axis)
{
    enum { OPSET_WITH_AXES_AS_INPUT = 18 };
    fsl_onnx_node node = {
        .op = op, .inputs = {x}, .attributes = {{"keepdims", FSL_ONNX_INT, .integer = keep_axis}}};
    if (graph->opset >= OPSET_WITH_AXES_AS_INPUT)
        node.inputs[1] = fsl_onnx_integers(graph, FSL_ONNX_LIST(axis));
    else
        node.attributes[1] = (fsl_onnx_attribute){"axes", FSL_ONNX_INTS, .integers = {1, {axis}}};
    return fsl_onnx_add_node(graph, &node);
}

static fsl_onnx_value write_constant(fsl_onnx_graph *graph, fsl_onnx_value name, fsl_onnx_list shape,
                                     fsl_onnx_element element, const void *values)
{
    fsl_message tensor = {0};
    size_t bytes = element == FSL_ONNX_FLOAT32 ? sizeof(float) : sizeof(int64_t);
    for (size_t i = 0; i < shape.count; i++) {
        fsl_message_integer(&tensor, TENSOR_DIMS, shape.items[i]);
        bytes *= shape.items[i];
    }
    fsl_message_integer(&tensor, TENSOR_TYPE, element);
    fsl_message_text(&tensor, TENSOR_NAME, name.text);
    fsl_message_open(&tensor, TENSOR_RAW_DATA, bytes);
    write_field(graph, GRAPH_INITIALIZER, &tensor, values);
    return name;
}

fsl_onnx_value fsl_onnx_floats(fsl_onnx_graph *graph, const char *name, fsl_onnx_list shape,
                               const float *values)
{
    return write_constant(graph, named(name), shape, FSL_ONNX_FLOAT32, values);
}

fsl_onnx_value fsl_onnx_scalar(fsl_onnx_graph *graph, float value)
{
    return write_constant(graph, numbered(graph, "scalar"), (fsl_onnx_list){0}, FSL_ONNX_FLOAT32, &value);
}

fsl_onnx_value fsl_onnx_integers(fsl_onnx_graph *graph, fsl_onnx_list values)
{
    return fsl_onnx_integer_array(graph, FSL_ONNX_LIST((int64_t)values.count), values.items);
}

fsl_onnx_value fsl_onnx_integer_array(fsl_onnx_graph *graph, fsl_onnx_list shape, const void *int64s)
{
    return write_constant(graph, numbered(graph, "integers"), shape, FSL_ONNX_INT64, int64s);
}

static void declare(fsl_onnx_graph *graph, int field, const char *name, fsl_onnx_element element,
                    fsl_onnx_list sizes)
{
    static const char *const open_sizes[] = {[-FSL_ONNX_BATCH] = "batch",
                                             [-FSL_ONNX_HEIGHT] = "height",
                                             [-FSL_ONNX_WIDTH] = "width",
                                             [-FSL_ONNX_CHANNELS] = "channels"};
    fsl_message shape = {0}, tensor_type = {0}, type = {0}, info = {0};
    for (size_t i = 0; i < sizes.count; i++) {
        fsl_message dimension = {0};
        if (sizes.items[i] < 0)
            fsl_message_text(&dimension, DIMENSION_NAME, open_sizes[-sizes.items[i]]);
        else
            fsl_message_integer(&dimension, DIMENSION_VALUE, sizes.items[i]);
        fsl_message_nest(&shape, SHAPE_DIMENSION, &dimension);
    }
    fsl_message_integer(&tensor_type, TENSOR_TYPE_ELEMENT, element);
    fsl_message_nest(&tensor_type, TENSOR_TYPE_SHAPE, &shape);
    fsl_message_nest(&type, TYPE_TENSOR, &tensor_type);
    fsl_message_text(&info, INFO_NAME, name);
    fsl_message_nest(&info, INFO_TYPE, &type);
    write_field(graph, field, &info, NULL);
}

fsl_onnx_value fsl_onnx_input(fsl_onnx_graph *graph, const char *name, fsl_onnx_element element,
                              fsl_onnx_list shape)
{
    declare(graph, GRAPH_INPUT, name, element, shape);
    return named(name);
}

void fsl_onnx_output(fsl_onnx_graph *graph, const char *name, fsl_onnx_list shape, fsl_onnx_value value)
{
    write_node(graph, &(fsl_onnx_node){.op = "Identity", .inputs = {value}}, name);
    declare(graph, GRAPH_OUTPUT, name, FSL_ONNX_FLOAT32, shape);
}

void fsl_onnx_name_graph(fsl_onnx_graph *graph, const char *name)
{
    fsl_message message = {0};
    fsl_message_text(&message, GRAPH_NAME, name);
    write_message(graph, &message, NULL);
}
