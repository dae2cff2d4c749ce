#include "data/index/survey.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/files.h"
#include "base/hash.h"
#include "data/index/lists.h"

static fsl_set_role set_of_path(const fsl_list_entry *entry)
{
    const char *slash = strchr(entry->path, '/');
    if (!slash || strchr(slash + 1, '/')) return FSL_SET_COUNT;
    return fsl_set_role_named(entry->path, slash - entry->path);
}

fsl_set_role fsl_set_of_entry(const char *list, const fsl_list_entry *entry)
{
    const char *value = entry->set;
    if (!value) return fsl_is_metadata(list) ? set_of_path(entry) : FSL_SET_COUNT;
    if (strcasecmp(value, "training") == 0) return FSL_SET_TRAIN;
    if (strcasecmp(value, "dev") == 0) return FSL_SET_VAL;
    if (strcasecmp(value, "testing") == 0) return FSL_SET_TEST;
    return fsl_set_role_named(value, strlen(value));
}

bool fsl_survey_has_sets(const fsl_list_survey *survey)
{
    int sets = 0;
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++)
        sets += survey->rows[role] > 0;
    /* Folders that each hold one class are those classes, whatever they are called. */
    return sets > 1 && (!survey->has_set_folders || survey->mixes_classes);
}

typedef struct {
    const char *list;
    fsl_list_survey found;
    uint64_t last_folder, last_class; /* hashes */
} surveyor;

static bool note_entry(void *context, const fsl_list_entry *entry, fsl_error *err)
{
    (void)err;
    surveyor *self = context;
    fsl_set_role set = fsl_set_of_entry(self->list, entry);
    self->found.rows[set]++;
    self->found.has_set_folders |= set != FSL_SET_COUNT && !entry->set;
    self->found.has_groups |= entry->group != NULL;
    if (!entry->class_name) return true;
    const char *slash = strrchr(entry->path, '/');
    uint64_t folder = fsl_hash_bytes(0, entry->path, slash ? slash - entry->path : 0);
    uint64_t label = fsl_hash_text(entry->class_name);
    self->found.mixes_classes |=
        self->found.has_classes && folder == self->last_folder && label != self->last_class;
    self->found.has_classes = true;
    self->last_folder = folder;
    self->last_class = label;
    return true;
}

/* A list's faults are for whoever reads it in earnest to report. */
bool fsl_survey_text(fsl_list_survey *out, const char *name, const char *text,
                     const fsl_dataset_options *options, fsl_error *err)
{
    *out = (fsl_list_survey){0};
    for (int files_only = 0; files_only <= 1; files_only++) {
        surveyor self = {.list = name};
        fsl_list_reader reader = {name, note_entry, &self, options->columns, files_only, options->groups};
        if (!fsl_list_has_columns(&reader, text)) continue;
        if (fsl_list_parse(&reader, text, err)) {
            *out = self.found;
            out->lacks_classes = !out->has_classes;
            return true;
        }
        if (err->status != FSL_BAD_INPUT) return false;
    }
    return true;
}

bool fsl_survey_file(fsl_list_survey *out, const char *path, const fsl_dataset_options *options,
                     fsl_error *err)
{
    *out = (fsl_list_survey){0};
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode)) return true;
    char *text;
    if (!fsl_file_read_text(&text, path, FSL_LIST_MAX_BYTES, err)) return err->status == FSL_BAD_INPUT;
    bool ok = fsl_survey_text(out, path, text, options, err);
    free(text);
    return ok;
}
