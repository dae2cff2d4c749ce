#include "job/outputs.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/option.h"
#include "config/settings.h"
#include "data/image/decode.h"
#include "train/run_folder.h"
#include "weights/hub.h"

/* An output that would replace a file. */
typedef struct {
    const fsl_output *output;
    struct stat file;
} target;

/* False for a new file, and for a pipe or a device, which loses nothing. */
static bool replaces_a_file(target *out, const fsl_output *output)
{
    out->output = output;
    return stat(output->path, &out->file) == 0 && S_ISREG(out->file.st_mode);
}

/* Completes a message that says what the output would overwrite. */
static bool refuse(const fsl_output *output, fsl_error *err)
{
    if (output->name)
        fsl_error_append(err, "; put the name of a new file after %s", output->name);
    else
        fsl_error_append(err, "; give the path of a new file");
    return false;
}

static const char *name_of(const fsl_output *output)
{
    return output->name ? output->name : "the path";
}

static bool spare_file(const target *replaced, const char *path, const char *role, fsl_error *err)
{
    struct stat input;
    const fsl_output *output = replaced->output;
    if (!path || stat(path, &input) != 0 || !fsl_same_file(&input, &replaced->file)) return true;
    fsl_error_set(err, FSL_BAD_INPUT, "%s %s would overwrite %s, which is an input (%s)", name_of(output),
                  output->path, path, role);
    return refuse(output, err);
}

typedef struct {
    char text[PATH_MAX + 32];
} long_path;

static long_path file_of_run(const char *folder, fsl_run_file file)
{
    long_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, fsl_run_file_name(file));
    return path;
}

static bool is_run(const char *folder)
{
    return fsl_path_exists(file_of_run(folder, FSL_RUN_CHECKPOINT).text) ||
           (fsl_path_exists(file_of_run(folder, FSL_RUN_CONFIG).text) &&
            fsl_path_exists(file_of_run(folder, FSL_RUN_MODEL).text));
}

static bool spare_hub_folder(const target *replaced, const char *folder, const char *role, fsl_error *err)
{
    DIR *listing = opendir(folder);
    if (!listing) return spare_file(replaced, file_of_run(folder, FSL_RUN_MODEL).text, role, err);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(listing));) {
        long_path path;
        snprintf(path.text, sizeof path.text, "%s/%s", folder, entry->d_name);
        if (fsl_hub_reads(entry->d_name)) ok = spare_file(replaced, path.text, role, err);
    }
    closedir(listing);
    return ok;
}

/* A run's files could not be made again. Of any other folder, only the weights and their settings are read.
 */
static bool spare_folder(const target *replaced, const char *folder, const char *role, fsl_error *err)
{
    if (!is_run(folder)) return spare_hub_folder(replaced, folder, role, err);
    for (fsl_run_file file = 0; file < FSL_RUN_FILE_COUNT; file++)
        if (!spare_file(replaced, file_of_run(folder, file).text, role, err)) return false;
    return true;
}

/* The file may belong to a run. That run is looked for where the output lies, so links to its files count
 * too. */
static bool spare_run_of(const target *replaced, const char *path, const char *role, fsl_error *err)
{
    char folder[PATH_MAX];
    if (!realpath(replaced->output->path, folder)) return true;
    *strrchr(folder, '/') = '\0';
    for (fsl_run_file file = 0; is_run(folder) && file < FSL_RUN_FILE_COUNT; file++)
        if (fsl_paths_lead_to_one_file(path, file_of_run(folder, file).text))
            return spare_folder(replaced, folder, role, err);
    return true;
}

static bool spare_path(const fsl_caller *caller, const char *path, const char *role, fsl_error *err)
{
    for (size_t i = 0; path && i < caller->output_count; i++) {
        target replaced;
        if (!replaces_a_file(&replaced, &caller->outputs[i])) continue;
        if (fsl_path_is_folder(path)) {
            if (!spare_folder(&replaced, path, role, err)) return false;
        } else {
            if (!spare_file(&replaced, path, role, err)) return false;
            if (!spare_run_of(&replaced, path, role, err)) return false;
        }
    }
    return true;
}

bool fsl_outputs_spare_path(const fsl_caller *caller, const char *path, const char *role, fsl_error *err)
{
    if (!path || *path == '/' || !caller->input_folder) return spare_path(caller, path, role, err);
    char *whole = fsl_path_join(caller->input_folder, path, err);
    bool ok = whole != NULL;
    if (ok) ok = spare_path(caller, whole, role, err);
    free(whole);
    return ok;
}

/* Files that a set skips, such as the labels that an earlier command wrote beside the photos, are no inputs.
 */
static bool spare_images(const target *replaced, const fsl_dataset *set, fsl_error *err)
{
    for (size_t i = 0; i < set->count; i++)
        if (!spare_file(replaced, set->items[i].path, "an image", err)) return false;
    for (size_t i = 0; i < set->omission_count; i++) {
        if (set->omissions[i].kind == FSL_OMITTED_STRAY) continue;
        if (!spare_file(replaced, set->omissions[i].path, "an image", err)) return false;
    }
    return true;
}

bool fsl_outputs_spare_set(const fsl_caller *caller, const fsl_dataset *set, fsl_error *err)
{
    for (size_t i = 0; set && i < caller->output_count; i++) {
        target replaced;
        if (!replaces_a_file(&replaced, &caller->outputs[i])) continue;
        if (!spare_images(&replaced, set, err)) return false;
    }
    return true;
}

bool fsl_outputs_spare_sets(const fsl_caller *caller, fsl_dataset *const sets[FSL_SET_COUNT], fsl_error *err)
{
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++)
        if (!fsl_outputs_spare_set(caller, sets[role], err)) return false;
    return true;
}

static bool check_output(const fsl_caller *caller, const fsl_output *output, fsl_error *err)
{
    struct stat file;
    bool exists = stat(output->path, &file) == 0;
    if (exists && !S_ISREG(file.st_mode)) return true;
    for (const fsl_output *earlier = caller->outputs; earlier < output; earlier++)
        if (fsl_paths_lead_to_one_file(earlier->path, output->path))
            return fsl_reject(err, "%s and %s both name %s; give each a file of its own", earlier->name,
                              output->name, output->path);

    /* If an output's name is forgotten before photos/a*.jpg, the first photo is no input, and must not be
     * lost. */
    fsl_error no_image;
    if (!exists || output->is_image || !fsl_image_decode_path(output->path, NULL, NULL, &no_image))
        return true;
    fsl_error_set(err, FSL_BAD_INPUT, "%s %s would overwrite an image", name_of(output), output->path);
    return refuse(output, err);
}

bool fsl_outputs_check(const fsl_caller *caller, const fsl_config *config, fsl_error *err)
{
    for (size_t i = 0; i < caller->output_count; i++)
        if (!check_output(caller, &caller->outputs[i], err)) return false;
    if (!fsl_outputs_spare_path(caller, config->path, FSL_OPTION("config"), err)) return false;
    for (const fsl_setting *setting = fsl_settings; setting < fsl_settings + fsl_setting_count; setting++) {
        fsl_text_list paths = fsl_setting_paths((const char *)config + setting->offset, setting);
        for (size_t i = 0; i < paths.count; i++)
            if (!fsl_outputs_spare_path(caller, paths.items[i], setting->key, err)) return false;
    }
    return true;
}
