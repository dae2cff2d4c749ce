#include "weights/parameter_source.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/units.h"
#include "weights/parameter_io.h"

#define GRID_ROWS_KEY "fsltrain.patch_rows"

enum { COLOURS = 3 };

fsl_stored_shape fsl_parameter_part_shape(const fsl_parameter *parameter, int parts)
{
    fsl_stored_shape shape = fsl_parameter_shape(parameter);
    shape.sizes[0] /= (size_t)parts;
    return shape;
}

static bool has_shape(const fsl_stored_tensor *tensor, fsl_stored_shape shape)
{
    return tensor && tensor->type != FSL_STORED_OTHER && fsl_stored_shapes_equal(&tensor->shape, &shape);
}

static bool reads_a_grey_image(const fsl_graph *graph, const fsl_parameter *parameter)
{
    return graph->layers[0].shape.channels == 1 && graph->layers[parameter->layer].inputs[0] == 0 &&
           parameter->rank == 4;
}

/* Position embeddings are [1][leading + rows * columns][width], where the leading ones are of class tokens.
 */
typedef struct {
    size_t leading, rows, columns;
} patch_grid;

static size_t patches_of(patch_grid grid)
{
    return grid.rows * grid.columns;
}

/* It has no rows if the parameter is anything else. */
static patch_grid grid_of_graph(const fsl_graph *graph, const fsl_parameter *parameter)
{
    if (parameter->layer == FSL_NONE || graph->layers[parameter->layer].op != FSL_OP_POSITION_EMBEDDING)
        return (patch_grid){0};
    const fsl_layer *before = &graph->layers[graph->layers[parameter->layer].inputs[0]];
    size_t leading = 0;
    for (; before->op == FSL_OP_CLASS_TOKEN; leading++)
        before = &graph->layers[before->inputs[0]];
    return (patch_grid){leading, (size_t)before->shape.height, (size_t)before->shape.width};
}

/* Other programs' grids are taken to be square, as timm takes them, unless they can only be the graph's. */
static patch_grid grid_of_file(const fsl_tensor_file *file, const fsl_stored_tensor *tensor, patch_grid ours)
{
    if (!ours.rows || !tensor || tensor->shape.rank != 3 || tensor->shape.sizes[1] <= ours.leading ||
        fsl_stored_count(&tensor->shape) > FSL_MAX_TENSOR_ELEMENTS)
        return (patch_grid){0};
    size_t patches = tensor->shape.sizes[1] - ours.leading, side = (size_t)sqrt((double)patches);
    const char *recorded = fsl_tensor_file_metadata(file, GRID_ROWS_KEY);
    int64_t rows;
    if (recorded && fsl_parse_integer(&rows, recorded) && rows > 0 && patches % (size_t)rows == 0)
        return (patch_grid){ours.leading, (size_t)rows, patches / (size_t)rows};
    if (side * side == patches) return (patch_grid){ours.leading, side, side};
    return patches == patches_of(ours) ? ours : (patch_grid){0};
}

bool fsl_describe_patch_grid(fsl_safetensors_writer *writer, const fsl_graph *graph, fsl_error *err)
{
    for (int i = 0; i < graph->parameter_count; i++) {
        patch_grid grid = grid_of_graph(graph, &graph->parameters[i]);
        if (!grid.rows) continue;
        fsl_short_text rows;
        snprintf(rows.text, sizeof rows.text, "%zu", grid.rows);
        return fsl_safetensors_set(writer, GRID_ROWS_KEY, rows.text, err);
    }
    return true;
}

fsl_source_fit fsl_parameter_source_fit(const fsl_parameter_source *source, const fsl_tensor_file *file,
                                        const fsl_graph *graph, const fsl_parameter *parameter)
{
    fsl_stored_shape shape = fsl_parameter_part_shape(parameter, source->count);
    const fsl_stored_tensor *first = source->parts[0];
    patch_grid ours = grid_of_graph(graph, parameter), theirs = grid_of_file(file, first, ours);
    if (theirs.rows && (theirs.rows != ours.rows || theirs.columns != ours.columns)) {
        shape.sizes[1] = theirs.leading + patches_of(theirs);
        return has_shape(first, shape) ? FSL_SOURCE_ON_ANOTHER_GRID : FSL_SOURCE_UNFIT;
    }
    bool all_fit = parameter->dims[0] % source->count == 0;
    for (int part = 0; part < source->count; part++)
        all_fit &= has_shape(source->parts[part], shape);
    if (all_fit) return FSL_SOURCE_AS_IT_IS;
    shape.sizes[1] = COLOURS;
    bool in_colour = source->count == 1 && reads_a_grey_image(graph, parameter) && has_shape(first, shape);
    return in_colour ? FSL_SOURCE_IN_COLOUR : FSL_SOURCE_UNFIT;
}

static void sum_colours(float *to, const float *from, const fsl_parameter *parameter)
{
    size_t taps = parameter->count / (size_t)parameter->dims[0];
    for (size_t i = 0; i < parameter->count; i++) {
        const float *red = from + i / taps * COLOURS * taps + i % taps;
        to[i] = red[0] + red[taps] + red[2 * taps];
    }
}

/* Keys' cubic with a = -0.5, which PyTorch and Pillow use when they antialias. */
static double cubic(double x)
{
    x = fabs(x);
    if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

/* Along one side, the old places that a new one is made from. Shrinking widens the cubic. */
typedef struct {
    size_t first, end;
    double centre, stretch, total;
} reach;

static double weight_at(const reach *r, size_t place)
{
    return cubic(((double)place + 0.5 - r->centre) / r->stretch);
}

static reach reach_of(size_t place, size_t new_side, size_t old_side)
{
    double scale = (double)old_side / (double)new_side;
    reach r = {.centre = scale * ((double)place + 0.5), .stretch = fmax(scale, 1)};
    r.first = (size_t)fmax(r.centre - 2 * r.stretch + 0.5, 0);
    r.end = (size_t)fmin(r.centre + 2 * r.stretch + 0.5, (double)old_side);
    for (size_t old = r.first; old < r.end; old++)
        r.total += weight_at(&r, old);
    return r;
}

/* As timm's resample_abs_pos_embed does: bicubic and antialiased, and the leading ones stay. */
static void resample(float *to, patch_grid ours, const float *from, patch_grid theirs, size_t width)
{
    memcpy(to, from, ours.leading * width * sizeof *to);
    for (size_t patch = 0; patch < patches_of(ours); patch++) {
        reach down = reach_of(patch / ours.columns, ours.rows, theirs.rows);
        reach across = reach_of(patch % ours.columns, ours.columns, theirs.columns);
        float *sum = to + (ours.leading + patch) * width;
        memset(sum, 0, width * sizeof *sum);
        for (size_t row = down.first; row < down.end; row++)
            for (size_t column = across.first; column < across.end; column++) {
                float weight =
                    (float)(weight_at(&down, row) / down.total * weight_at(&across, column) / across.total);
                const float *old = from + (theirs.leading + row * theirs.columns + column) * width;
                for (size_t c = 0; c < width; c++)
                    sum[c] += weight * old[c];
            }
    }
}

bool fsl_parameter_source_read(float *to, const fsl_parameter_source *source, fsl_tensor_file *file,
                               const fsl_graph *graph, const fsl_parameter *parameter, fsl_error *err)
{
    fsl_source_fit fit = fsl_parameter_source_fit(source, file, graph, parameter);
    assert(fit != FSL_SOURCE_UNFIT);
    if (fit == FSL_SOURCE_AS_IT_IS) {
        size_t each = parameter->count / (size_t)source->count;
        for (int part = 0; part < source->count; part++)
            if (!fsl_read_finite(to + (size_t)part * each, file, source->parts[part], err)) return false;
        return true;
    }
    const fsl_stored_tensor *tensor = source->parts[0];
    float *stored = fsl_calloc(fsl_stored_count(&tensor->shape), sizeof *stored, err);
    bool ok = stored && fsl_read_finite(stored, file, tensor, err);
    patch_grid ours = grid_of_graph(graph, parameter);
    if (ok && fit == FSL_SOURCE_IN_COLOUR) sum_colours(to, stored, parameter);
    if (ok && fit == FSL_SOURCE_ON_ANOTHER_GRID)
        resample(to, ours, stored, grid_of_file(file, tensor, ours), tensor->shape.sizes[2]);
    free(stored);
    return ok;
}
