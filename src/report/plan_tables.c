#include "report/plan_tables.h"

#include "base/numbers.h"
#include "base/option.h"
#include "base/units.h"
#include "graph/ops.h"
#include "report/table.h"

enum { BAR_WIDTH = 30 };

static void add_share(fsl_table *table, const char *label, size_t bytes, size_t peak)
{
    static const char bar[BAR_WIDTH + 1] = "##############################";
    double share = (double)bytes / (double)peak;
    if (bytes == 0) return;
    FSL_TABLE_CELLS(table, label, fsl_bytes_text(bytes).text);
    fsl_table_cell(table, "%.0f%%", 100 * share);
    fsl_table_cell(table, "%.*s", (int)lround(BAR_WIDTH * share), bar);
}

bool fsl_print_bytes_by_use(FILE *stream, const fsl_plan *plan, const fsl_plan_summary *summary,
                            fsl_error *err)
{
    fsl_table table = {.align = "lrrl", .indent = 2};
    for (fsl_use use = 0; use < FSL_USE_COUNT; use++)
        add_share(&table, fsl_use_label(use), summary->bytes_by_use[use], plan->peak_bytes);
    add_share(&table, "gaps", summary->unused_bytes, plan->peak_bytes);
    return fsl_table_print(&table, stream, err);
}

static void print_recomputed(FILE *stream, const fsl_plan *plan, const fsl_plan_summary *summary)
{
    enum { NAMED = 6 };
    if (summary->repeated_convolutions == 0) {
        fprintf(stream, "No convolution is repeated.\n");
        return;
    }
    fprintf(stream, "%d of %d convolutions and data gradients are repeated", summary->repeated_convolutions,
            summary->convolutions);
    int found = 0;
    for (int i = 0; i < plan->graph->layer_count; i++) {
        int times = summary->layers[i].times_computed;
        if (summary->layers[i].algorithm && times > 1 && found++ < NAMED)
            fprintf(stream, "%s %s %dx", found == 1 ? ":" : ",", plan->graph->layers[i].name, times);
    }
    if (found > NAMED) fprintf(stream, ", and more (%s)", FSL_OPTION("layers"));
    fputs(".\n", stream);
}

void fsl_print_schedule(FILE *stream, const fsl_plan *plan, const fsl_plan_summary *summary)
{
    const fsl_program *program = fsl_plan_main_program(plan);
    const fsl_node *node = summary->scratch_peak_node;
    const char *layer = plan->graph->layers[node->layer].name, *doing = fsl_node_row(node)->name;
    if (program->pass_count == 1 && summary->least_chunk == plan->share.images) {
        fprintf(stream, "The whole batch runs at once, and memory peaks at the %s of %s.\n", doing, layer);
    } else {
        fprintf(stream, "A step is %d passes, in chunks of %d", program->pass_count, summary->least_chunk);
        if (summary->most_chunk > summary->least_chunk) fprintf(stream, " to %d", summary->most_chunk);
        fprintf(stream, ".\n");
        if (summary->shelf_peak_pass != FSL_NONE)
            fprintf(stream, "Each image stores %s between passes, most after pass %d.\n",
                    fsl_bytes_text(program->shelf_bytes).text, summary->shelf_peak_pass + 1);
        fprintf(stream, "Scratch takes %s, most in pass %d at the %s of %s.\n",
                fsl_bytes_text(program->scratch_bytes).text, summary->scratch_peak_pass + 1, doing, layer);
    }
    print_recomputed(stream, plan, summary);
    fprintf(stream, "%d operations work in place, and reuse by lifetime fits %s of buffers into %s.\n",
            summary->in_place_count, fsl_bytes_text(summary->unshared_bytes).text,
            fsl_bytes_text(plan->peak_bytes - plan->resident.bytes).text);
}

static void add_bytes(fsl_table *table, size_t bytes)
{
    FSL_TABLE_CELLS(table, bytes ? fsl_bytes_text(bytes).text : "");
}

bool fsl_print_layers(FILE *stream, const fsl_plan *plan, const fsl_plan_summary *summary, fsl_error *err)
{
    fsl_table table = {.align = "llrrrrrrl", .indent = 2};
    FSL_TABLE_CELLS(&table, "layer", "op", "output", "an image", "parameters", "stored", "scratch", "runs",
                    "how");
    for (int i = 0; i < plan->graph->layer_count; i++) {
        const fsl_layer *layer = &plan->graph->layers[i];
        const fsl_layer_summary *own = &summary->layers[i];
        FSL_TABLE_CELLS(&table, layer->name, fsl_op_definition(layer->op)->name);
        fsl_table_cell(&table, "%dx%dx%d", layer->shape.height, layer->shape.width, layer->shape.channels);
        add_bytes(&table, own->output_bytes);
        add_bytes(&table, own->parameter_bytes);
        add_bytes(&table, own->stored_bytes);
        add_bytes(&table, own->scratch_bytes);
        if (own->times_computed == 0) {
            FSL_TABLE_CELLS(&table, "", "fused");
            continue;
        }
        fsl_table_cell(&table, "%d", own->times_computed);
        if (own->algorithm)
            fsl_table_cell(&table, "%s, %d at a time", own->algorithm, own->chunk);
        else
            FSL_TABLE_CELLS(&table, own->in_place ? "in place" : "");
    }
    return fsl_table_print(&table, stream, err);
}

static json_t *bytes_json(const fsl_plan_summary *summary)
{
    fsl_json_field fields[FSL_USE_COUNT + 1] = {
        [FSL_USE_COUNT] = {"gaps", fsl_json_size(summary->unused_bytes)}};
    for (fsl_use use = 0; use < FSL_USE_COUNT; use++)
        fields[use] = (fsl_json_field){fsl_use_key(use), fsl_json_size(summary->bytes_by_use[use])};
    return fsl_json_object(fields, FSL_COUNT(fields));
}

bool fsl_summary_put_json(json_t *object, const fsl_plan *plan, const fsl_plan_summary *summary,
                          fsl_error *err)
{
    const fsl_program *program = fsl_plan_main_program(plan);
    const fsl_node *node = summary->scratch_peak_node;
    return FSL_JSON_PUT(
        object, err, {"bytes_by_kind", bytes_json(summary)}, {"passes", json_integer(program->pass_count)},
        {"least_chunk", json_integer(summary->least_chunk)},
        {"most_chunk", json_integer(summary->most_chunk)},
        {"shelf_bytes", fsl_json_size(program->shelf_bytes)},
        {"scratch_bytes", fsl_json_size(program->scratch_bytes)},
        {"peak_at", FSL_JSON_OBJECT({"pass", json_integer(summary->scratch_peak_pass + 1)},
                                    {"layer", fsl_json_text(plan->graph->layers[node->layer].name)},
                                    {"operation", fsl_json_text(fsl_node_row(node)->name)})},
        {"repeated_convolutions", json_integer(summary->repeated_convolutions)},
        {"in_place_operations", json_integer(summary->in_place_count)},
        {"top_ranked_arithmetic", fsl_json_real(summary->top_ranked_share)},
        {"tensor_core_arithmetic", fsl_json_real(summary->tensor_core_share)});
}

static json_t *layer_json(const fsl_layer *layer, const fsl_layer_summary *own)
{
    return FSL_JSON_OBJECT(
        {"name", fsl_json_text(layer->name)}, {"op", fsl_json_text(fsl_op_definition(layer->op)->name)},
        {"height", json_integer(layer->shape.height)}, {"width", json_integer(layer->shape.width)},
        {"channels", json_integer(layer->shape.channels)}, {"output_bytes", fsl_json_size(own->output_bytes)},
        {"parameter_bytes", fsl_json_size(own->parameter_bytes)},
        {"stored_bytes", fsl_json_size(own->stored_bytes)},
        {"scratch_bytes", fsl_json_size(own->scratch_bytes)}, {"runs", json_integer(own->times_computed)},
        {"in_place", json_boolean(own->in_place)}, {"algorithm", fsl_json_text(own->algorithm)});
}

bool fsl_layers_put_json(json_t *object, const fsl_plan *plan, const fsl_plan_summary *summary,
                         fsl_error *err)
{
    json_t *layers = json_array();
    bool ok = FSL_JSON_PUT(object, err, {"layers", layers});
    for (int i = 0; ok && i < plan->graph->layer_count; i++)
        ok = fsl_json_append(layers, layer_json(&plan->graph->layers[i], &summary->layers[i]), err);
    return ok;
}
