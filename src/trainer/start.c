/* The weights that training starts from, and with train.blend goes back towards. */
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "job/saved_weights.h"
#include "trainer/state.h"

bool fsl_trainer_open_start(fsl_trainer *trainer, fsl_error *err)
{
    fsl_config *config = &trainer->config;
    const fsl_checkpoint *resumed = fsl_trainer_resumed(trainer);
    if (resumed) trainer->model_text = resumed->weights->model_text;
    if (!config->model.weights) return true;
    /* A checkpoint repeats the defaults that model.weights gave, and that file may be gone by now. */
    if (resumed)
        return fsl_config_inherit(config, resumed->weights->settings, resumed->weights->file->path, err);

    if (!fsl_saved_weights_open(&trainer->weights, config, config->model.weights, err)) return false;
    trainer->model_text = fsl_saved_model_text(trainer->weights, config);
    return true;
}

static int32_t label_of_row(const fsl_trainer *trainer, const fsl_weights *saved, int row)
{
    return fsl_dataset_find_class(trainer->sources.sets[FSL_SET_TRAIN], saved->class_names[row]);
}

bool fsl_trainer_has_classes_of(const fsl_trainer *trainer, const fsl_weights *saved)
{
    if (saved->classes != trainer->classes || (trainer->classes && !saved->class_names)) return false;
    for (int row = 0; row < trainer->classes; row++) {
        int32_t label = label_of_row(trainer, saved, row);
        if (label < 0) return false;
        /* Two spellings of one name would give a label twice. */
        for (int other = 0; label != row && other < trainer->classes; other++)
            if (other != row && strcmp(saved->class_names[other], saved->class_names[row]) == 0) return false;
    }
    return true;
}

static bool order_rows(const fsl_trainer *trainer, const fsl_weights *saved, int parameter, fsl_error *err)
{
    size_t count = trainer->model.graph->parameters[parameter].count,
           width = count / (size_t)trainer->classes;
    float *loaded = fsl_calloc(2 * count, sizeof *loaded, err);
    bool ok = loaded != NULL;
    for (int slot = 0; ok && slot < fsl_network_slots(trainer->model.network, parameter); slot++) {
        float *ordered = loaded + count;
        ok = fsl_network_read(trainer->model.network, parameter, (fsl_slot)slot, loaded, err);
        for (int row = 0; ok && row < trainer->classes; row++)
            memcpy(ordered + label_of_row(trainer, saved, row) * width, loaded + row * width,
                   width * sizeof *loaded);
        if (ok) ok = fsl_network_write(trainer->model.network, parameter, (fsl_slot)slot, ordered, err);
    }
    free(loaded);
    return ok;
}

/* A saved head has a row for each class, in the order that its training set then had. That need not be
 * today's: classes are sorted with their accents composed, and were once sorted as they were spelt. So once
 * the head is loaded, each row and the optimiser's state for it move to their class's place. */
static bool order_head(const fsl_trainer *trainer, const fsl_weights *saved, fsl_error *err)
{
    if (!fsl_trainer_has_classes_of(trainer, saved)) return true;
    bool in_order = true;
    for (int row = 0; row < trainer->classes; row++)
        in_order &= label_of_row(trainer, saved, row) == row;
    for (fsl_role role = 0; !in_order && role < FSL_ROLE_COUNT; role++)
        if (trainer->model.graph->classifier[role] != FSL_NONE &&
            !order_rows(trainer, saved, trainer->model.graph->classifier[role], err))
            return false;
    return true;
}

bool fsl_trainer_load_start(fsl_trainer *trainer, fsl_error *err)
{
    fsl_network *network = trainer->model.network;
    const fsl_checkpoint *resumed = fsl_trainer_resumed(trainer);
    if (resumed) {
        if (!fsl_checkpoint_load(resumed, network, err)) return false;
        return order_head(trainer, resumed->weights, err);
    }

    const fsl_weights *initial = trainer->weights;
    if (!fsl_network_initialize(network, (uint64_t)trainer->config.seed, err)) return false;
    if (!initial) return true;
    bool keeps_head = fsl_weights_fit_classifier(initial, trainer->model.graph) &&
                      (!initial->class_names || fsl_trainer_has_classes_of(trainer, initial));
    if (trainer->classes && initial->classes && !keeps_head)
        fsl_note("%s: its linear head is for other classes, so a new one is trained", initial->file->path);
    if (!fsl_weights_load(initial, network, keeps_head, err)) return false;
    return keeps_head ? order_head(trainer, initial, err) : true;
}

bool fsl_trainer_load_saved(fsl_trainer *trainer, const char *path, fsl_error *err)
{
    const fsl_model *model = &trainer->model;
    fsl_weights *saved;
    if (!fsl_weights_open(&saved, path, err)) return false;
    bool ok = fsl_weights_load(saved, model->network, fsl_weights_fit_classifier(saved, model->graph), err);
    if (ok) ok = order_head(trainer, saved, err);
    fsl_weights_close(saved);
    return ok;
}

/* The file may have moved, since it is known by its checksum. */
static bool reopen_first_weights(fsl_trainer *trainer, uint64_t checksum, fsl_error *err)
{
    const fsl_config *config = &trainer->config;
    if (!fsl_saved_weights_open_file(&trainer->weights, config->model.weights, config->model.prefix, err))
        return false;
    if (!fsl_weights_checksum(&trainer->run.blend.checksum, trainer->weights, trainer->model.graph, err))
        return false;
    if (trainer->run.blend.checksum == checksum) return true;
    return fsl_reject(err,
                      "%s has changed since the run began; put it back, or set model.weights to a copy of it",
                      trainer->weights->file->path);
}

bool fsl_trainer_prepare_blend(fsl_trainer *trainer, fsl_error *err)
{
    const fsl_config *config = &trainer->config;
    const fsl_checkpoint *resumed = fsl_trainer_resumed(trainer);
    fsl_blend_notes *notes = &trainer->run.blend;
    int steps = config->train.steps;
    if (config->train.blend > 0 && !config->model.weights)
        fsl_warn("%s has no effect without model.weights",
                 fsl_config_where(config, &config->train.blend).text);
    if (fsl_config_blend(config) == 0) return true;

    notes->step = steps;
    if (!resumed) return fsl_weights_checksum(&notes->checksum, trainer->weights, trainer->model.graph, err);
    if (resumed->state.last.step < steps) {
        if (reopen_first_weights(trainer, resumed->blend.checksum, err)) return true;
        return fsl_context(err, "%s needs model.weights again for the last step",
                           fsl_config_where(config, &config->train.blend).text);
    }
    *notes = resumed->blend;
    if (resumed->blend.step == steps || steps == 0) return true;
    return fsl_reject(err,
                      "%s is %d, where the run stopped, but train.blend is part of a last step; set it to %d",
                      fsl_config_where(config, &config->train.steps).text, steps, steps + 1);
}
