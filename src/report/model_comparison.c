#include "report/model_comparison.h"

#include <string.h>

#include "base/units.h"
#include "report/table.h"

/* A stage is the layers whose names agree up to the first dot. Those with no dot are the stem or, once a
 * block has been seen, the tail. */
typedef struct {
    char name[FSL_NAME_SIZE];
    size_t bytes;    /* of its layers' outputs, for one image */
    fsl_shape shape; /* of the last */
} stage;

static void name_stage(char *out, const fsl_graph *graph, int layer)
{
    const char *name = graph->layers[layer].name, *dot = strchr(name, '.');
    bool after_block = false;
    for (int i = 1; i < layer; i++)
        after_block |= strchr(graph->layers[i].name, '.') != NULL;
    if (dot)
        snprintf(out, FSL_NAME_SIZE, "%.*s", (int)(dot - name), name);
    else
        snprintf(out, FSL_NAME_SIZE, "%s", after_block ? "tail" : "stem");
}

/* No bytes if the graph has no such stage. *first is its first layer. */
static stage measure_stage(const fsl_graph *graph, const char *name, int *first)
{
    stage found = {0};
    for (int i = 1; i < graph->layer_count; i++) {
        name_stage(found.name, graph, i);
        if (strcmp(found.name, name) != 0) continue;
        if (found.bytes == 0) *first = i;
        found.shape = graph->layers[i].shape;
        found.bytes += fsl_shape_elements(found.shape) * sizeof(float);
    }
    snprintf(found.name, sizeof found.name, "%s", name);
    return found;
}

static void add_stage(fsl_table *table, const stage *s)
{
    if (s->bytes == 0) {
        FSL_TABLE_CELLS(table, "", "");
        return;
    }
    fsl_table_cell(table, "%dx%dx%d", s->shape.height, s->shape.width, s->shape.channels);
    FSL_TABLE_CELLS(table, fsl_bytes_text(s->bytes).text);
}

static void add_row(fsl_table *table, const stage *ours, const stage *theirs)
{
    FSL_TABLE_CELLS(table, ours->name);
    add_stage(table, ours);
    add_stage(table, theirs);
    if (ours->bytes && theirs->bytes)
        fsl_table_cell(table, "%.1fx", (double)ours->bytes / (double)theirs->bytes);
    else
        FSL_TABLE_CELLS(table, "");
}

/* The first stage of both that ends in different shapes goes to `parting`. */
static void add_rows(fsl_table *table, const fsl_graph *model, const fsl_graph *reference, stage parting[2])
{
    const fsl_graph *graphs[2] = {model, reference};
    for (int side = 0; side < 2; side++)
        for (int i = 1; i < graphs[side]->layer_count; i++) {
            char name[FSL_NAME_SIZE];
            int first[2] = {0};
            name_stage(name, graphs[side], i);
            stage ours = measure_stage(model, name, &first[0]),
                  theirs = measure_stage(reference, name, &first[1]);
            if (first[side] != i || (side == 1 && ours.bytes)) continue;
            add_row(table, &ours, &theirs);
            if (!parting[0].bytes && ours.bytes && theirs.bytes &&
                memcmp(&ours.shape, &theirs.shape, sizeof ours.shape) != 0) {
                parting[0] = ours;
                parting[1] = theirs;
            }
        }
}

bool fsl_print_model_comparison(FILE *stream, const fsl_graph *model, const fsl_graph *reference,
                                fsl_error *err)
{
    fsl_table table = {.align = "lrrrrr", .indent = 2};
    stage parting[2] = {0};
    fprintf(stream, "Each stage's last shape, and its activations for one image:\n");
    FSL_TABLE_CELLS(&table, "stage", model->name, "", reference->name, "", "ratio");
    add_rows(&table, model, reference, parting);
    if (!fsl_table_print(&table, stream, err)) return false;
    if (parting[0].bytes) {
        fsl_shape ours = parting[0].shape, theirs = parting[1].shape;
        fprintf(stream,
                "The networks part at '%s': it hands on %dx%dx%d against the reference's %dx%dx%d, %.3g "
                "times the "
                "values.\n",
                parting[0].name, ours.height, ours.width, ours.channels, theirs.height, theirs.width,
                theirs.channels, (double)fsl_shape_elements(ours) / (double)fsl_shape_elements(theirs));
    }
    return true;
}
