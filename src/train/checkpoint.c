#include "train/checkpoint.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/units.h"
#include "weights/parameter_io.h"

#define CONFIG_KEY "fsltrain.config"
#define DEVICE_KEY "fsltrain.device"
#define PLAN_KEY "fsltrain.plan"
#define BUDGET_KEY "fsltrain.budget"
#define BLEND_KEY "fsltrain.blend"

typedef enum { COUNT, REAL, SCALE } field_type; /* an int, a double, a float above 0 */

typedef struct {
    const char *key;
    size_t offset;
    field_type type;
    bool scales_loss; /* only a run that has scaled its loss has it */
} state_field;

#define AT(member) offsetof(fsl_training_state, member)
static const state_field state_fields[] = {
    {"fsltrain.step", AT(last.step), COUNT, false},
    {"fsltrain.loss", AT(last.loss), REAL, false},
    {"fsltrain.accuracy", AT(last.accuracy), REAL, false},
    {"fsltrain.lr", AT(last.lr), REAL, false},
    {"fsltrain.val_accuracy", AT(last.val_accuracy), REAL, false},
    {"fsltrain.best_step", AT(best_step), COUNT, false},
    {"fsltrain.best_accuracy", AT(best_accuracy), REAL, false},
    {"fsltrain.loss_scale", AT(loss_scale.scale), SCALE, true},
    {"fsltrain.good_steps", AT(loss_scale.good_steps), COUNT, true},
    {"fsltrain.skipped_steps", AT(loss_scale.skipped_steps), COUNT, true},
};

static double value_of(const fsl_training_state *state, const state_field *field)
{
    const void *member = (const char *)state + field->offset;
    if (field->type == COUNT) return *(const int *)member;
    return field->type == SCALE ? *(const float *)member : *(const double *)member;
}

static bool describe_state(fsl_safetensors_writer *writer, const fsl_training_state *state, fsl_error *err)
{
    bool has_scaled = state->loss_scale.good_steps || state->loss_scale.skipped_steps ||
                      state->loss_scale.scale != fsl_loss_scale_start().scale;
    for (const state_field *field = state_fields; field < state_fields + FSL_COUNT(state_fields); field++) {
        char text[32];
        snprintf(text, sizeof text, "%.17g", value_of(state, field));
        if ((has_scaled || !field->scales_loss) && !fsl_safetensors_set(writer, field->key, text, err))
            return false;
    }
    return true;
}

static bool describe_run(fsl_safetensors_writer *writer, const fsl_run_notes *notes, fsl_error *err)
{
    char budget[32], blend[48];
    snprintf(blend, sizeof blend, "%d %016" PRIx64, notes->blend.step, notes->blend.checksum);
    snprintf(budget, sizeof budget, "%zu", notes->plan.budget);
    if (!fsl_safetensors_set(writer, CONFIG_KEY, notes->config, err)) return false;
    if (!fsl_safetensors_set(writer, DEVICE_KEY, notes->device, err)) return false;
    if (!fsl_safetensors_set(writer, PLAN_KEY, fsl_plan_kind_name(notes->plan.kind), err)) return false;
    if (notes->plan.budget) {
        if (!fsl_safetensors_set(writer, BUDGET_KEY, budget, err)) return false;
    }
    if (!notes->blend.checksum) return true;
    return fsl_safetensors_set(writer, BLEND_KEY, blend, err);
}

bool fsl_checkpoint_save(fsl_network *net, const char *path, const fsl_training_state *state,
                         const fsl_run_notes *notes, fsl_error *err)
{
    fsl_safetensors_writer *writer;
    bool ok = fsl_safetensors_create(&writer, path, err);
    if (ok) ok = fsl_weights_describe(writer, fsl_network_graph(net), &notes->weights, err);
    if (ok) ok = describe_run(writer, notes, err);
    if (ok) ok = describe_state(writer, state, err);
    if (ok) ok = fsl_parameters_write(writer, net, FSL_SAVE_OPTIMIZER, err);
    if (ok) ok = fsl_safetensors_commit(writer, err);
    fsl_safetensors_free(writer);
    return ok;
}

static bool read_field(fsl_training_state *state, const state_field *field, const char *text)
{
    void *member = (char *)state + field->offset;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end) return false;
    if (field->type == REAL)
        *(double *)member = value;
    else if (field->type == COUNT && value >= 0 && value <= INT_MAX)
        *(int *)member = (int)value;
    else if (field->type == SCALE && value >= FLT_MIN && value <= FLT_MAX)
        *(float *)member = (float)value;
    else
        return false;
    return true;
}

static bool read_state(fsl_training_state *state, const fsl_tensor_file *file)
{
    state->loss_scale = fsl_loss_scale_start();
    for (const state_field *field = state_fields; field < state_fields + FSL_COUNT(state_fields); field++) {
        const char *text = fsl_tensor_file_metadata(file, field->key);
        if (text ? !read_field(state, field, text) : !field->scales_loss) return false;
    }
    return state->loss_scale.skipped_steps <= state->last.step;
}

static bool read_blend(fsl_blend_notes *blend, const char *text)
{
    char *end;
    long step = strtol(text, &end, 10);
    *blend = (fsl_blend_notes){(int)step, strtoull(end, &end, 16)};
    return step >= 0 && step <= INT_MAX && !*end;
}

static bool read_run(fsl_checkpoint *checkpoint, const fsl_tensor_file *file)
{
    checkpoint->config = fsl_tensor_file_metadata(file, CONFIG_KEY);
    checkpoint->device = fsl_tensor_file_metadata(file, DEVICE_KEY);
    const char *plan = fsl_tensor_file_metadata(file, PLAN_KEY);
    const char *budget = fsl_tensor_file_metadata(file, BUDGET_KEY);
    const char *blend = fsl_tensor_file_metadata(file, BLEND_KEY);
    return checkpoint->config && checkpoint->device && plan &&
           fsl_plan_kind_parse(&checkpoint->plan.kind, plan) &&
           (!budget || fsl_parse_bytes(&checkpoint->plan.budget, budget)) &&
           (!blend || read_blend(&checkpoint->blend, blend));
}

bool fsl_checkpoint_open(fsl_checkpoint *checkpoint, const char *path, fsl_error *err)
{
    *checkpoint = (fsl_checkpoint){0};
    if (!fsl_weights_open(&checkpoint->weights, path, err)) return false;
    const fsl_tensor_file *file = checkpoint->weights->file;
    if (file->ours && file->checksum_verified && read_run(checkpoint, file) &&
        read_state(&checkpoint->state, file))
        return true;
    return fsl_reject(err, "%s: it is damaged, or is no checkpoint of fsltrain's; restore it from a copy",
                      path);
}

void fsl_checkpoint_close(fsl_checkpoint *checkpoint)
{
    fsl_weights_close(checkpoint->weights);
    *checkpoint = (fsl_checkpoint){0};
}

bool fsl_checkpoint_load(const fsl_checkpoint *checkpoint, fsl_network *net, fsl_error *err)
{
    const fsl_graph *graph = fsl_network_graph(net);
    fsl_tensor_file *file = checkpoint->weights->file;
    for (int i = 0; i < graph->parameter_count; i++)
        for (int slot = 0; slot < fsl_network_slots(net, i); slot++) {
            const fsl_parameter *parameter = &graph->parameters[i];
            const fsl_stored_tensor *tensor =
                fsl_tensor_file_find(file, fsl_slot_prefix(slot), parameter->name);
            if (!fsl_parameter_fits(parameter, tensor))
                return fsl_reject(
                    err,
                    "%s: it has no '%s%s' of this job's shape, so the model file or the classes "
                    "have changed; put them back, or choose another output",
                    file->path, fsl_slot_prefix(slot), parameter->name);
            if (!fsl_parameter_load(net, i, slot, file, tensor, err)) return false;
        }
    return fsl_network_set_loss_scale(net, checkpoint->state.loss_scale, err);
}
