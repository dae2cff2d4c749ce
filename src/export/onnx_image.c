#include "export/onnx_image.h"

#include "base/alloc.h"
#include "data/image/framing.h"

enum { HEIGHT_AXIS = 2, WIDTH_AXIS = 3 };
enum { OPSET_WITH_ANTIALIAS = 18 };

fsl_onnx_value fsl_onnx_sized_images(fsl_onnx_graph *graph, const fsl_transform *transform)
{
    fsl_onnx_list shape =
        FSL_ONNX_LIST(FSL_ONNX_BATCH, transform->channels, transform->height, transform->width);
    return fsl_onnx_input(graph, "image", FSL_ONNX_FLOAT32, shape);
}

static fsl_onnx_value cast(fsl_onnx_graph *graph, fsl_onnx_value x, fsl_onnx_element to)
{
    fsl_onnx_node node = {.op = "Cast", .inputs = {x}, .attributes = {{"to", FSL_ONNX_INT, .integer = to}}};
    return fsl_onnx_add_node(graph, &node);
}

static fsl_onnx_value along(fsl_onnx_graph *graph, const char *op, int axis, fsl_onnx_value a,
                            fsl_onnx_value b)
{
    fsl_onnx_node node = {
        .op = op, .inputs = {a, b}, .attributes = {{"axis", FSL_ONNX_INT, .integer = axis}}};
    return fsl_onnx_add_node(graph, &node);
}

/* The sizes of some of a tensor's axes. */
static fsl_onnx_value sizes_of(fsl_onnx_graph *graph, fsl_onnx_value x, fsl_onnx_list axes)
{
    return along(graph, "Gather", 0, fsl_onnx_unary(graph, "Shape", x), fsl_onnx_integers(graph, axes));
}

static fsl_onnx_value slice(fsl_onnx_graph *graph, fsl_onnx_value x, fsl_onnx_value start, fsl_onnx_value end)
{
    return fsl_onnx_add_node(graph, &(fsl_onnx_node){.op = "Slice", .inputs = {x, start, end}});
}

static fsl_onnx_value lay_on_white(fsl_onnx_graph *graph, fsl_onnx_value colours, fsl_onnx_value alpha)
{
    fsl_onnx_value full = fsl_onnx_scalar(graph, 255);
    colours = cast(graph, colours, FSL_ONNX_FLOAT32);
    alpha = cast(graph, alpha, FSL_ONNX_FLOAT32);
    fsl_onnx_value own = fsl_onnx_binary(graph, "Mul", colours, fsl_onnx_binary(graph, "Div", alpha, full));
    fsl_onnx_value sum = fsl_onnx_binary(graph, "Add", own, fsl_onnx_binary(graph, "Sub", full, alpha));
    return cast(graph, fsl_onnx_unary(graph, "Round", sum), FSL_ONNX_UINT8);
}

/* From grey or RGB, with or without alpha, to [1][3][height][width]. */
static fsl_onnx_value to_rgb(fsl_onnx_graph *graph, fsl_onnx_value picture)
{
    /* These have a row for each number of channels, so a runtime refuses any other. */
    static const int64_t colour_planes[][3] = {{0, 0, 0}, {0, 0, 0}, {0, 1, 2}, {0, 1, 2}};
    static const int64_t alpha_counts[] = {0, 1, 0, 1};
    fsl_onnx_value zero = fsl_onnx_integers(graph, FSL_ONNX_LIST(0));
    fsl_onnx_value one = fsl_onnx_integers(graph, FSL_ONNX_LIST(1));
    fsl_onnx_value row = fsl_onnx_binary(graph, "Sub", sizes_of(graph, picture, FSL_ONNX_LIST(2)), one);
    fsl_onnx_value wanted =
        along(graph, "Gather", 0, fsl_onnx_integer_array(graph, FSL_ONNX_LIST(4, 3), colour_planes), row);
    fsl_onnx_value has_alpha =
        along(graph, "Gather", 0, fsl_onnx_integer_array(graph, FSL_ONNX_LIST(4), alpha_counts), row);

    fsl_onnx_node transpose = {.op = "Transpose",
                               .inputs = {picture},
                               .attributes = {{"perm", FSL_ONNX_INTS, .integers = {3, {2, 0, 1}}}}};
    fsl_onnx_value planes = fsl_onnx_add_node(graph, &transpose);
    fsl_onnx_value colours = along(graph, "Gather", 0, planes, wanted);
    fsl_onnx_value last_plane = along(graph, "Gather", 0, planes, row);

    /* In place of a branch, the picture goes into one of two batches and the other stays empty. So a large
     * opaque photo is never held as floats. */
    fsl_onnx_value clear = slice(graph, colours, zero, has_alpha);
    fsl_onnx_value opaque = slice(graph, colours, has_alpha, one);
    fsl_onnx_value alpha =
        fsl_onnx_binary(graph, "Unsqueeze", slice(graph, last_plane, zero, has_alpha), one);
    return along(graph, "Concat", 0, lay_on_white(graph, clear, alpha), opaque);
}

static fsl_onnx_value to_grey(fsl_onnx_graph *graph, fsl_onnx_value rgb)
{
    static const float shares[] = {FSL_LUMA_RED / 65536.0F, FSL_LUMA_GREEN / 65536.0F,
                                   FSL_LUMA_BLUE / 65536.0F};
    fsl_onnx_value weights = fsl_onnx_floats(graph, "image/luma", FSL_ONNX_LIST(1, 3, 1, 1), shares);
    fsl_onnx_value luma = fsl_onnx_binary(graph, "Conv", cast(graph, rgb, FSL_ONNX_FLOAT32), weights);
    return cast(graph, fsl_onnx_unary(graph, "Round", luma), FSL_ONNX_UINT8);
}

/* The height and width that fsl_framing_fit scales to. Each side is worked out as if the other one set the
 * scale, and the frame then overrules the side that really does. */
static fsl_onnx_value scaled_sides(fsl_onnx_graph *graph, fsl_onnx_value image,
                                   const fsl_transform *transform)
{
    int64_t height = fsl_side_with_margin(transform->height, transform->margin);
    int64_t width = fsl_side_with_margin(transform->width, transform->margin);
    fsl_onnx_value frame = fsl_onnx_integers(graph, FSL_ONNX_LIST(height, width));
    if (transform->fit == FSL_FIT_SQUASH) return frame;

    fsl_onnx_value sides = sizes_of(graph, image, FSL_ONNX_LIST(HEIGHT_AXIS, WIDTH_AXIS));
    fsl_onnx_value others = sizes_of(graph, image, FSL_ONNX_LIST(WIDTH_AXIS, HEIGHT_AXIS));
    fsl_onnx_value scaled_others = fsl_onnx_integers(graph, FSL_ONNX_LIST(width, height));
    if (transform->fit == FSL_FIT_CROP) {
        sides = fsl_onnx_binary(graph, "Div", fsl_onnx_binary(graph, "Mul", sides, scaled_others), others);
        return fsl_onnx_binary(graph, "Max", sides, frame);
    }
    sides = cast(graph, sides, FSL_ONNX_FLOAT64);
    sides = fsl_onnx_binary(graph, "Div", sides, cast(graph, others, FSL_ONNX_FLOAT64));
    sides = fsl_onnx_binary(graph, "Mul", sides, cast(graph, scaled_others, FSL_ONNX_FLOAT64));
    sides = cast(graph, fsl_onnx_unary(graph, "Round", sides), FSL_ONNX_INT64);
    sides = fsl_onnx_binary(graph, "Max", sides, fsl_onnx_integers(graph, FSL_ONNX_LIST(1)));
    return fsl_onnx_binary(graph, "Min", sides, frame);
}

/* On bytes, and with the weights beyond the edge left out, this is Pillow's filter. */
static fsl_onnx_value resize(fsl_onnx_graph *graph, fsl_onnx_value image, fsl_onnx_value sides, int channels)
{
    enum { SIZES_INPUT = 3 };
    fsl_onnx_node node = {.op = "Resize",
                          .inputs = {image},
                          .attributes = {{"mode", FSL_ONNX_STRING, .text = "linear"},
                                         {"antialias", FSL_ONNX_INT, .integer = 1},
                                         {"exclude_outside", FSL_ONNX_INT, .integer = 1}}};
    node.inputs[SIZES_INPUT] =
        along(graph, "Concat", 0, fsl_onnx_integers(graph, FSL_ONNX_LIST(1, channels)), sides);
    return fsl_onnx_add_node(graph, &node);
}

/* Pads with black, or crops where the padding is negative. As in CenterCrop, half of an odd shortfall is
 * rounded down and half of an odd excess to the even side. */
static fsl_onnx_value take_centre(fsl_onnx_graph *graph, fsl_onnx_value image, fsl_onnx_value sides,
                                  const fsl_transform *transform)
{
    fsl_onnx_value wanted = fsl_onnx_integers(graph, FSL_ONNX_LIST(transform->height, transform->width));
    fsl_onnx_value lacking = fsl_onnx_binary(graph, "Sub", wanted, sides);
    fsl_onnx_value half = cast(graph, lacking, FSL_ONNX_FLOAT32);
    half = fsl_onnx_binary(graph, "Div", half, fsl_onnx_scalar(graph, 2));
    fsl_onnx_node choice = {.op = "Where"};
    choice.inputs[0] = fsl_onnx_binary(graph, "Greater", half, fsl_onnx_scalar(graph, 0));
    choice.inputs[1] = fsl_onnx_unary(graph, "Floor", half);
    choice.inputs[2] = fsl_onnx_unary(graph, "Round", half);
    fsl_onnx_value before = cast(graph, fsl_onnx_add_node(graph, &choice), FSL_ONNX_INT64);

    fsl_onnx_node pad = {.op = "Pad", .inputs = {image}};
    pad.inputs[1] = along(graph, "Concat", 0, before, fsl_onnx_binary(graph, "Sub", lacking, before));
    pad.inputs[3] = fsl_onnx_integers(graph, FSL_ONNX_LIST(HEIGHT_AXIS, WIDTH_AXIS));
    return fsl_onnx_add_node(graph, &pad);
}

fsl_onnx_value fsl_onnx_any_picture(fsl_onnx_graph *graph, const fsl_transform *transform)
{
    fsl_onnx_require_opset(graph, OPSET_WITH_ANTIALIAS);
    fsl_onnx_value x = fsl_onnx_input(graph, "image", FSL_ONNX_UINT8,
                                      FSL_ONNX_LIST(FSL_ONNX_HEIGHT, FSL_ONNX_WIDTH, FSL_ONNX_CHANNELS));
    x = to_rgb(graph, x);
    if (transform->channels == 1) x = to_grey(graph, x);
    fsl_onnx_value sides = scaled_sides(graph, x, transform);
    x = resize(graph, x, sides, transform->channels);
    x = cast(graph, take_centre(graph, x, sides, transform), FSL_ONNX_FLOAT32);

    /* The shape is this already, but only now can a runtime know it when it loads the file. */
    fsl_onnx_list shape = FSL_ONNX_LIST(1, transform->channels, transform->height, transform->width);
    x = fsl_onnx_binary(graph, "Reshape", x, fsl_onnx_integers(graph, shape));
    return fsl_onnx_binary(graph, "Div", x, fsl_onnx_scalar(graph, 255));
}

/* By Gather, since OpenCV has no Slice that goes backward. */
bool fsl_onnx_add_mirror_images(fsl_onnx_graph *graph, fsl_onnx_value *images, int width, fsl_error *err)
{
    int64_t *columns = fsl_calloc((size_t)width, sizeof *columns, err);
    if (!columns) return false;
    for (int i = 0; i < width; i++)
        columns[i] = width - 1 - i;
    fsl_onnx_value backward = fsl_onnx_integer_array(graph, FSL_ONNX_LIST(width), columns);
    free(columns);
    *images = along(graph, "Concat", 0, *images, along(graph, "Gather", WIDTH_AXIS, *images, backward));
    return true;
}
