#include "job/saved_weights.h"

#include <string.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/option.h"
#include "job/foreign_weights.h"
#include "train/run_folder.h"
#include "weights/hub.h"

static bool reject_folder(const char *path, fsl_error *err)
{
    char *checkpoint = fsl_path_join(path, fsl_run_file_name(FSL_RUN_CHECKPOINT), err);
    if (!checkpoint) return false;
    fsl_error_set(err, FSL_BAD_INPUT, "%s: this folder holds no %s; ", path,
                  fsl_run_file_name(FSL_RUN_MODEL));
    if (fsl_path_exists(checkpoint))
        fsl_error_append(err,
                         "give %s, which has the run's last weights, or run its train command again with "
                         "%s to write the file anew",
                         checkpoint, FSL_OPTION("resume"));
    else
        fsl_error_append(err, "give a weight file, a run's folder, or a model's folder from the hub");
    free(checkpoint);
    return false;
}

bool fsl_saved_weights_open_file(fsl_weights **out, const char *path, const char *prefix, fsl_error *err)
{
    if (!fsl_path_is_folder(path)) return fsl_weights_open_at(out, path, prefix, err);
    /* A run's model file has the first of these names. */
    for (size_t i = 0; fsl_hub_weights_name(i); i++) {
        char *inside = fsl_path_join(path, fsl_hub_weights_name(i), err);
        if (!inside) return false;
        bool exists = fsl_path_exists(inside);
        bool ok = exists && fsl_weights_open_at(out, inside, prefix, err);
        free(inside);
        if (exists) return ok;
    }
    return reject_folder(path, err);
}

static bool warn_if_edited(const char *model_path, const fsl_weights *weights, fsl_error *err)
{
    char *text;
    if (!fsl_file_read_text(&text, model_path, FSL_MIB, err)) return err->status == FSL_BAD_INPUT;
    if (strcmp(text, weights->model_text) != 0)
        fsl_warn("%s has changed since %s was made, and the model that the weights carry is used; to use the "
                 "changed one, give it another name",
                 model_path, weights->file->path);
    free(text);
    return true;
}

static bool inherit(fsl_config *config, const fsl_weights *weights, fsl_error *err)
{
    bool named = fsl_config_stated(config, &config->model.name);
    if (!fsl_config_inherit(config, weights->settings, weights->file->path, err)) return false;
    return !named || !fsl_saved_model_text(weights, config) ||
           warn_if_edited(config->model.name, weights, err);
}

bool fsl_saved_weights_open(fsl_weights **out, fsl_config *config, const char *path, fsl_error *err)
{
    *out = NULL;
    if (!fsl_saved_weights_open_file(out, path, config->model.prefix, err)) return false;
    if ((*out)->settings) return inherit(config, *out, err);
    return fsl_foreign_weights_settle(config, *out, err);
}

const char *fsl_saved_model_text(const fsl_weights *weights, const fsl_config *config)
{
    return weights && !fsl_config_stated(config, &config->model.name) ? weights->model_text : NULL;
}
