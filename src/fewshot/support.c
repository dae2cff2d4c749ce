#include "fewshot/support.h"

#include "base/accents.h"
#include "base/alloc.h"
#include "base/text.h"
#include "fewshot/methods/method.h"
#include "runtime/heads.h"
#include "store/name_list.h"
#include "weights/parameter_io.h"

/* In a classifier's file. The features are class by class, and the classes in byte order. */
#define FEATURES "features"
#define COUNTS "counts"
#define NAMES_KEY "fsltrain.support_classes"
#define PRINTS_KEY "fsltrain.support_fingerprints"

/* So that the header has room for them. */
enum { MOST_FINGERPRINTS = FSL_STORE_MAX_HEADER_BYTES / 32 };

static const fsl_stored_tensor *find_tensor(const fsl_weights *weights, const char *name, int rank)
{
    const fsl_stored_tensor *tensor = fsl_tensor_file_find(weights->file, FSL_SUPPORT_PREFIX, name);
    return tensor && tensor->type == FSL_STORED_F32 && tensor->shape.rank == rank ? tensor : NULL;
}

bool fsl_has_examples(const fsl_weights *weights)
{
    return weights->file->ours && fsl_tensor_file_metadata(weights->file, NAMES_KEY);
}

static bool reject_damaged(const fsl_weights *classifier, fsl_error *err)
{
    return fsl_reject(err, "%s: its classes and their features do not agree" FSL_DAMAGED_ADVICE,
                      classifier->file->path);
}

static bool read_enrolled_prints(fsl_support *support, fsl_error *err)
{
    const fsl_tensor_file *file = support->enrolled->file;
    fsl_fingerprints *prints = &support->enrolled_prints;
    if (!fsl_fingerprints_decode(prints, fsl_tensor_file_metadata(file, PRINTS_KEY), err))
        return fsl_context(err, "%s", file->path);
    if (prints->count == support->enrolled_images) return true;
    /* An earlier version wrote none, and those of a file whose rows were edited no longer belong to them. */
    fsl_fingerprints_release(prints);
    prints->items = fsl_calloc(support->enrolled_images, sizeof *prints->items, err);
    prints->count = support->enrolled_images;
    return prints->items != NULL;
}

static bool read_enrolled_classes(fsl_support *support, fsl_error *err)
{
    fsl_tensor_file *file = support->enrolled->file;
    const fsl_stored_tensor *counts = find_tensor(support->enrolled, COUNTS, 1);
    const fsl_stored_tensor *features = find_tensor(support->enrolled, FEATURES, 2);
    if (!counts || !features || !counts->shape.sizes[0]) return reject_damaged(support->enrolled, err);
    size_t classes = counts->shape.sizes[0];
    if (!fsl_name_list_decode(&support->enrolled_names, fsl_tensor_file_metadata(file, NAMES_KEY), classes,
                              err))
        return fsl_context(err, "%s: " NAMES_KEY, file->path);
    support->enrolled_counts = fsl_calloc(classes, sizeof(float), err);
    if (!support->enrolled_counts) return false;
    support->enrolled_firsts = fsl_calloc(classes, sizeof(size_t), err);
    if (!support->enrolled_firsts) return false;
    if (!fsl_tensor_file_read(file, support->enrolled_counts, counts, err)) return false;
    for (size_t i = 0; i < classes; i++) {
        float count = support->enrolled_counts[i];
        bool in_order = !i || strcmp(support->enrolled_names[i - 1], support->enrolled_names[i]) < 0;
        if (!in_order || !(count >= 1 && count <= FSL_DATASET_MAX_IMAGES))
            return reject_damaged(support->enrolled, err);
        support->enrolled_firsts[i] = support->enrolled_images;
        support->enrolled_images += (size_t)count;
    }
    support->enrolled_classes = classes;
    if (support->enrolled_images != features->shape.sizes[0]) return reject_damaged(support->enrolled, err);
    return read_enrolled_prints(support, err);
}

/* Both lists of names are sorted. */
static void merge_classes(fsl_support *support, size_t in_set)
{
    for (size_t old = 0, added = 0; old < support->enrolled_classes || added < in_set; support->classes++) {
        int order = added == in_set ? -1 : 1;
        if (old < support->enrolled_classes && added < in_set)
            order = strcmp(support->enrolled_names[old], support->set->classes[added].name);
        if (order <= 0) {
            support->names[support->classes] = support->enrolled_names[old];
            support->counts[support->classes] += (size_t)support->enrolled_counts[old++];
        }
        if (order >= 0) {
            support->names[support->classes] = support->set->classes[added].name;
            support->counts[support->classes] += support->set->classes[added++].count;
        }
        support->images += support->counts[support->classes];
    }
}

bool fsl_support_open(fsl_support *support, const fsl_weights *classifier, const fsl_dataset *set,
                      fsl_error *err)
{
    *support =
        (fsl_support){.name = set ? set->name : classifier->file->path, .set = set, .enrolled = classifier};
    if (classifier && !read_enrolled_classes(support, err)) return false;
    size_t in_set = set ? set->class_count : 0, most = support->enrolled_classes + in_set;
    support->names = fsl_calloc(most, sizeof *support->names, err);
    if (!support->names) return false;
    support->counts = fsl_calloc(most, sizeof *support->counts, err);
    if (!support->counts) return false;
    merge_classes(support, in_set);
    return true;
}

void fsl_support_release(fsl_support *support)
{
    fsl_name_list_free(support->enrolled_names);
    free(support->enrolled_counts);
    free(support->enrolled_firsts);
    free(support->held);
    fsl_fingerprints_release(&support->enrolled_prints);
    free(support->names);
    free(support->counts);
    *support = (fsl_support){0};
}

bool fsl_support_reject_removal(const fsl_support *support, const char *name, fsl_error *err)
{
    fsl_suggestion meant = {.word = name};
    for (size_t i = 0; i < support->enrolled_classes; i++)
        fsl_suggest(&meant, support->enrolled_names[i]);
    fsl_error_set(err, FSL_BAD_INPUT, "%s has no class '%s' to remove; ",
                  support->held ? support->name : support->enrolled->file->path, name);
    if (meant.best)
        fsl_error_append(err, "did you mean '%s'?", meant.best);
    else
        fsl_error_append(err, "write it as `predict` gives it");
    return false;
}

static void remove_prints(fsl_support *support, size_t old)
{
    fsl_fingerprints *prints = &support->enrolled_prints;
    size_t first = 0, count = (size_t)support->enrolled_counts[old];
    for (size_t before = 0; before < old; before++)
        first += (size_t)support->enrolled_counts[before];
    prints->count -= count;
    memmove(prints->items + first, prints->items + first + count,
            (prints->count - first) * sizeof *prints->items);
}

bool fsl_support_remove(fsl_support *support, const char *name, fsl_error *err)
{
    char composed[PATH_MAX];
    name = fsl_respell_accents(composed, name, FSL_ACCENTS_COMPOSED);
    char **names = support->enrolled_names;
    size_t at = 0;
    while (at < support->enrolled_classes && strcmp(names[at], name) != 0)
        at++;
    if (at == support->enrolled_classes) return fsl_support_reject_removal(support, name, err);

    remove_prints(support, at);
    /* The name goes to the end, where it is still freed. */
    char *removed = names[at];
    support->enrolled_images -= (size_t)support->enrolled_counts[at];
    for (support->enrolled_classes--; at < support->enrolled_classes; at++) {
        names[at] = names[at + 1];
        support->enrolled_counts[at] = support->enrolled_counts[at + 1];
        support->enrolled_firsts[at] = support->enrolled_firsts[at + 1];
    }
    names[at] = removed;
    memset(support->counts, 0, support->classes * sizeof *support->counts);
    support->classes = support->images = 0;
    merge_classes(support, support->set ? support->set->class_count : 0);
    return true;
}

static int by_name(const void *name, const void *entry)
{
    return strcmp(name, *(const char *const *)entry);
}

int32_t fsl_support_find(const fsl_support *support, const char *name)
{
    const char **found =
        support->classes ? bsearch(name, support->names, support->classes, sizeof *found, by_name) : NULL;
    return found ? (int32_t)(found - support->names) : -1;
}

/* A classifier's features are read whole, so nothing would be saved. */
static bool keeps_means(const fsl_support *support, bool means_suffice)
{
    return means_suffice && !support->enrolled_images;
}

size_t fsl_support_rows(const fsl_support *support, bool means_suffice)
{
    return keeps_means(support, means_suffice) ? support->classes : support->images;
}

size_t fsl_support_features_bytes(size_t rows, size_t width)
{
    return fsl_size_mul(rows, width * sizeof(float) + sizeof(int32_t));
}

/* The rows of the classes that are not removed. */
static bool read_kept_rows(fsl_matrix to, const fsl_support *support, const fsl_stored_tensor *features,
                           fsl_error *err)
{
    fsl_tensor_file *file = support->enrolled->file;
    if (support->enrolled_images == features->shape.sizes[0])
        return fsl_tensor_file_read(file, to.values, features, err);
    fsl_matrix all = {fsl_calloc(fsl_stored_count(&features->shape), sizeof(float), err),
                      features->shape.sizes[0], to.columns};
    bool ok = all.values && fsl_tensor_file_read(file, all.values, features, err);
    for (size_t old = 0, row = 0; ok && old < support->enrolled_classes; old++) {
        size_t count = (size_t)support->enrolled_counts[old];
        memcpy(fsl_row(to, row), fsl_row(all, support->enrolled_firsts[old]),
               count * to.columns * sizeof(float));
        row += count;
    }
    free(all.values);
    return ok;
}

static bool read_enrolled_rows(float *to, const fsl_support *support, fsl_error *err)
{
    const fsl_stored_tensor *features = find_tensor(support->enrolled, FEATURES, 2);
    fsl_matrix rows = {.rows = support->enrolled_images, .columns = features->shape.sizes[1]};
    rows.values = to;
    if (!read_kept_rows(rows, support, features, err)) return false;
    if (fsl_all_finite(to, fsl_matrix_count(rows))) return true;
    return reject_damaged(support->enrolled, err);
}

static size_t enrolled_width(const fsl_support *support)
{
    return find_tensor(support->enrolled, FEATURES, 2)->shape.sizes[1];
}

bool fsl_support_read_ahead(fsl_support *support, fsl_error *err)
{
    if (!support->enrolled) return true;
    support->held = fsl_calloc(support->enrolled_images, enrolled_width(support) * sizeof(float), err);
    if (!support->held) return false;
    return read_enrolled_rows(support->held, support, err);
}

static bool fill_enrolled_rows(fsl_matrix to, const fsl_support *support, fsl_error *err)
{
    if (support->enrolled && enrolled_width(support) != to.columns)
        return fsl_reject(
            err,
            "%s: its classes were enrolled with %zu features an image, and the network now gives %zu; "
            "leave model.name and data.image_size as the file has them",
            support->enrolled->file->path, enrolled_width(support), to.columns);
    if (support->held)
        memcpy(to.values, support->held, support->enrolled_images * to.columns * sizeof(float));
    else if (support->enrolled)
        return read_enrolled_rows(to.values, support, err);
    return true;
}

static void label_enrolled_rows(int32_t *label, const fsl_support *support)
{
    for (size_t old = 0; old < support->enrolled_classes; old++) {
        int32_t merged = fsl_support_find(support, support->enrolled_names[old]);
        for (size_t i = 0; i < (size_t)support->enrolled_counts[old]; i++)
            *label++ = merged;
    }
}

typedef struct {
    const fsl_support *support;
    fsl_support_features *out;
    bool as_means;
} support_pass;

static bool take_image(void *context, const fsl_embedded *image, fsl_error *err)
{
    (void)err;
    const support_pass *pass = context;
    const fsl_dataset *set = pass->support->set;
    const fsl_class *own = &set->classes[set->items[image->item].label];
    int32_t label = fsl_support_find(pass->support, own->name);
    size_t row = pass->as_means ? (size_t)label : pass->support->enrolled_images + image->item;
    fsl_matrix rows = pass->out->rows;
    pass->out->labels[row] = label;
    if (pass->as_means)
        fsl_update_mean(fsl_row(rows, row), image->features, image->item - own->first + 1, rows.columns);
    else
        memcpy(fsl_row(rows, row), image->features, rows.columns * sizeof(float));
    return true;
}

bool fsl_support_embed(fsl_support_features *out, const fsl_support *support, const fsl_extractor *extractor,
                       bool means_suffice, fsl_error *err)
{
    size_t width = fsl_network_graph(extractor->network)->feature_width;
    *out = (fsl_support_features){.rows = {NULL, fsl_support_rows(support, means_suffice), width}};
    fsl_extractor labelled = *extractor;
    if (labelled.label) labelled.label = "support";
    support_pass state = {support, out, keeps_means(support, means_suffice)};
    fsl_feature_pass pass = {.set = support->set, .take = take_image, .context = &state};
    out->rows.values = fsl_calloc(out->rows.rows, width * sizeof(float), err);
    if (!out->rows.values) return false;
    out->labels = fsl_calloc(out->rows.rows, sizeof *out->labels, err);
    if (!out->labels) return false;
    if (!fill_enrolled_rows(out->rows, support, err)) return false;
    label_enrolled_rows(out->labels, support);
    if (!support->set) return true;
    return fsl_extract(&labelled, &pass, err);
}

void fsl_support_features_release(fsl_support_features *features)
{
    free(features->rows.values);
    free(features->labels);
    *features = (fsl_support_features){0};
}

/* The rows of one class among the enrolled or the added ones, both of which are in the order of their labels.
 * `cursor` is the first row not yet passed. */
static fsl_matrix next_run(const fsl_support_features *features, size_t *cursor, size_t end, size_t label)
{
    size_t first = *cursor;
    while (*cursor < end && (size_t)features->labels[*cursor] == label)
        ++*cursor;
    return fsl_rows(features->rows, first, *cursor - first);
}

/* In the order of the rows that are written. */
static bool write_prints(fsl_safetensors_writer *writer, const fsl_support *support,
                         const fsl_support_features *features, fsl_fingerprints added, fsl_error *err)
{
    if (support->images > MOST_FINGERPRINTS) return true;
    fsl_fingerprints all = {.items = fsl_calloc(support->images, sizeof *all.items, err)};
    if (!all.items) return false;
    size_t enrolled = support->enrolled_images, old = 0, new = enrolled;
    while (all.count < support->images) {
        bool old_is_next =
            old < enrolled && (new == support->images || features->labels[old] <= features->labels[new]);
        all.items[all.count++] =
            old_is_next ? support->enrolled_prints.items[old++] : added.items[new ++-enrolled];
    }
    char *text;
    bool ok = fsl_fingerprints_encode(&text, all, err);
    if (ok) ok = fsl_safetensors_set(writer, PRINTS_KEY, text, err);
    free(text);
    fsl_fingerprints_release(&all);
    return ok;
}

static bool write_features(fsl_safetensors_writer *writer, const fsl_support *support,
                           const fsl_support_features *features, fsl_error *err)
{
    size_t old_cursor = 0, added_cursor = support->enrolled_images;
    bool ok = true;
    for (size_t label = 0; ok && label < support->classes; label++) {
        fsl_matrix old = next_run(features, &old_cursor, support->enrolled_images, label);
        fsl_matrix added = next_run(features, &added_cursor, support->images, label);
        ok = fsl_safetensors_write(writer, old.values, fsl_matrix_count(old), err);
        if (ok) ok = fsl_safetensors_write(writer, added.values, fsl_matrix_count(added), err);
    }
    for (size_t label = 0; ok && label < support->classes; label++)
        ok = fsl_safetensors_write(writer, &(float){(float)support->counts[label]}, 1, err);
    return ok;
}

bool fsl_support_save(const char *path, fsl_network *network, const fsl_weights_notes *notes,
                      const fsl_support *support, const fsl_support_features *features,
                      fsl_fingerprints added, fsl_error *err)
{
    fsl_stored_shape rows = {2, {support->images, features->rows.columns}}, counts = {1, {support->classes}};
    fsl_safetensors_writer *writer = NULL;
    char *names = NULL;
    /* The examples take the place of any linear head. */
    fsl_graph backbone = *fsl_network_graph(network);
    backbone.head = fsl_head_of(FSL_HEAD_PROTO);
    backbone.classes = 0;
    bool ok = fsl_name_list_encode(&names, support->names, support->classes, err);
    if (ok) ok = fsl_safetensors_create(&writer, path, err);
    if (ok) ok = fsl_weights_describe(writer, &backbone, notes, err);
    if (ok) ok = fsl_safetensors_set(writer, NAMES_KEY, names, err);
    if (ok) ok = write_prints(writer, support, features, added, err);
    if (ok) ok = fsl_parameters_declare(writer, network, FSL_SAVE_BACKBONE, err);
    if (ok) ok = fsl_safetensors_declare(writer, FSL_SUPPORT_PREFIX, FEATURES, &rows, err);
    if (ok) ok = fsl_safetensors_declare(writer, FSL_SUPPORT_PREFIX, COUNTS, &counts, err);
    if (ok) ok = fsl_parameters_write_values(writer, network, FSL_SAVE_BACKBONE, err);
    if (ok) ok = write_features(writer, support, features, err);
    if (ok) ok = fsl_safetensors_commit(writer, err);
    fsl_safetensors_free(writer);
    free(names);
    return ok;
}
