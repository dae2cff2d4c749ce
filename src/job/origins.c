#include "job/origins.h"

#include "base/alloc.h"
#include "base/log.h"
#include "data/split_root.h"

const char *fsl_set_key(fsl_set_role role)
{
    static const char *const keys[FSL_SET_COUNT] = {"data.train", "data.val", "data.test"};
    return keys[role];
}

/* Whoever opens a list says which of its rows it takes. */
static bool take_source(char **out, const fsl_split_root *root, const char *source, fsl_set_role role,
                        fsl_error *err)
{
    if (root->sources[FSL_SET_TRAIN] && !root->is_list) {
        if (!root->sources[role])
            return fsl_reject(
                err, "%s: its folders are sets, and none is a %s set of class folders; give one of them",
                source, fsl_set_word(role));
        source = root->sources[role];
        fsl_note("the %s set is the folder %s", fsl_set_word(role), source);
    }
    *out = fsl_strdup(source, err);
    return *out;
}

bool fsl_source_for_role(char **out, const char *source, fsl_set_role role, fsl_dataset_options options,
                         fsl_error *err)
{
    *out = NULL;
    options.by_split_column = false;
    fsl_split_root root;
    bool ok = fsl_split_root_find(&root, source, &options, err);
    if (ok) ok = take_source(out, &root, source, role, err);
    fsl_split_root_release(&root);
    return ok;
}

static bool carve(fsl_set_origins *out, const fsl_split_root *root, const char *train, fsl_set_role role,
                  fsl_error *err)
{
    const char *whole = root->sources[FSL_SET_TRAIN] ? root->sources[FSL_SET_TRAIN] : train;
    if (role != FSL_SET_TRAIN && root->sources[role])
        fsl_warn("%s is not used, since data.split carves a %s set from %s", root->sources[role],
                 fsl_set_word(role), whole);
    out->carved[role] = true;
    return (out->sources[role] = fsl_strdup(whole, err));
}

/* For the validation or the test set. What the config states comes before what data.train happens to hold. */
static bool find_scored_set(fsl_set_origins *out, const fsl_config *config, const fsl_split_root *root,
                            fsl_set_role role, const fsl_dataset_options *options, fsl_error *err)
{
    const char *train = config->data.train;
    const char *stated = role == FSL_SET_VAL ? config->data.val : config->data.test;
    bool splits = train && config->data.split.count;
    bool has_share = splits && config->data.split.items[role] > 0;
    bool holds_out = train && role == FSL_SET_TEST && config->data.holdout > 0;
    if (stated) {
        if (holds_out) fsl_note("data.test is stated, so no image is held back");
        return fsl_source_for_role(&out->sources[role], stated, role, *options, err) ||
               fsl_context(err, "%s", fsl_set_key(role));
    }
    if (has_share) return carve(out, root, train, role, err);
    if (root->sources[role]) return take_source(&out->sources[role], root, train, role, err);
    if (root->has_no_classes[role])
        fsl_warn("%s: its %s folder has no class folders, so it cannot be scored and is left out", train,
                 fsl_set_word(role));
    if (train && !splits && fsl_source_kind_of(train) == FSL_SOURCE_GLYPHS)
        return (out->sources[role] = fsl_strdup(train, err));
    return !holds_out || carve(out, root, train, role, err);
}

static bool find_training_set(fsl_set_origins *out, const fsl_config *config, const fsl_split_root *root,
                              fsl_error *err)
{
    const fsl_short_list *split = &config->data.split;
    if (!config->data.train || (split->count && !(split->items[FSL_SET_TRAIN] > 0))) return true;
    out->carved[FSL_SET_TRAIN] = split->count;
    return take_source(&out->sources[FSL_SET_TRAIN], root, config->data.train, FSL_SET_TRAIN, err);
}

bool fsl_set_origins_find(fsl_set_origins *out, const fsl_config *config, fsl_dataset_options options,
                          const bool wanted[FSL_SET_COUNT], fsl_error *err)
{
    *out = (fsl_set_origins){0};
    options.by_split_column = !config->data.split.count;
    fsl_split_root root = {0};
    bool ok = !config->data.train || fsl_split_root_find(&root, config->data.train, &options, err);
    if (ok && wanted[FSL_SET_TRAIN]) ok = find_training_set(out, config, &root, err);
    for (fsl_set_role role = FSL_SET_VAL; ok && role < FSL_SET_COUNT; role++)
        ok = !wanted[role] || find_scored_set(out, config, &root, role, &options, err);
    out->carved[FSL_SET_TRAIN] |= out->sources[FSL_SET_TRAIN] && out->carved[FSL_SET_TEST];
    fsl_split_root_release(&root);
    return ok;
}

void fsl_set_origins_release(fsl_set_origins *origins)
{
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++)
        free(origins->sources[role]);
    *origins = (fsl_set_origins){0};
}
