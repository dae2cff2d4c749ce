#include "data/groups.h"

#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "base/accents.h"
#include "base/alloc.h"
#include "base/hash.h"
#include "base/log.h"

uint64_t fsl_item_group_key(const fsl_item *item)
{
    if (item->group_at) return fsl_hash_text(fsl_item_group(item));
    return fsl_hash_mix(item->path ? fsl_hash_text(fsl_item_name(item)) : item->key);
}

bool fsl_item_set_group(fsl_item *item, const char *name, size_t length, fsl_error *err)
{
    if (!length) return true;
    char spelt[PATH_MAX], composed[PATH_MAX];
    snprintf(spelt, sizeof spelt, "%.*s", (int)length, name);
    const char *group = fsl_respell_accents(composed, spelt, FSL_ACCENTS_COMPOSED);
    size_t path_size = strlen(item->path) + 1, group_size = strlen(group) + 1;
    char *both = fsl_calloc(path_size + group_size, 1, err);
    if (!both) return false;
    memcpy(both, item->path, path_size);
    memcpy(both + path_size, group, group_size);
    free(item->path);
    item->path = both;
    item->group_at = (uint16_t)path_size;
    return true;
}

bool fsl_dataset_has_groups(const fsl_dataset *set)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].group_at) return true;
    return false;
}

/* An expression with no parentheses is taken for the name of a column that the source lacks. */
static bool match_names(fsl_dataset *set, const char *expression, fsl_error *err)
{
    if (!strchr(expression, '(')) return true;
    regex_t pattern;
    int problem = regcomp(&pattern, expression, REG_EXTENDED);
    if (problem) {
        char cause[128];
        regerror(problem, &pattern, cause, sizeof cause);
        return fsl_reject(err, "data.groups: '%s' is no POSIX extended regular expression (%s); mend it",
                          expression, cause);
    }
    bool ok = true;
    for (fsl_item *item = set->items; ok && item < set->items + set->count; item++) {
        const char *name = fsl_item_name(item);
        regmatch_t found[2];
        if (regexec(&pattern, name, 2, found, 0) != 0 || found[1].rm_so < 0) continue;
        ok = fsl_item_set_group(item, name + found[1].rm_so, found[1].rm_eo - found[1].rm_so, err);
    }
    regfree(&pattern);
    return ok;
}

static bool report_no_groups(const fsl_dataset *set, const fsl_dataset_options *options, fsl_error *err)
{
    fsl_error_set(err, FSL_BAD_INPUT,
                  "%s: data.groups '%s' names no column of it, and finds no group in paths such as '%s'",
                  set->name, options->groups, fsl_item_name(set->items));
    if (options->role != FSL_SET_TRAIN) {
        fsl_warn("%s, so its images are taken to be independent", err->message);
        return true;
    }
    fsl_error_append(err,
                     "; give a column's name, or an expression with the group in parentheses, such as "
                     "'(patient[0-9]+)_'%s",
                     strstr(options->groups, "\\d") ? " (POSIX has [0-9] for \\d)" : "");
    return false;
}

bool fsl_dataset_find_groups(fsl_dataset *set, const fsl_dataset_options *options, fsl_error *err)
{
    if (!options->groups || set->kind != FSL_SOURCE_FILES) return true;
    if (!fsl_dataset_has_groups(set) && !match_names(set, options->groups, err)) return false;
    size_t alone = 0;
    const fsl_item *example = NULL;
    for (const fsl_item *item = set->items; item < set->items + set->count; item++) {
        if (item->group_at) continue;
        alone++;
        if (!example) example = item;
    }
    if (!example) return true;
    if (alone == set->count) return report_no_groups(set, options, err);
    fsl_warn("%s: data.groups gives no group to %zu of its %zu images, such as %s, so each of those is a "
             "group of its own",
             set->name, alone, set->count, example->path);
    return true;
}

typedef struct {
    const char *name;
    bool in_second;
} member;

static int by_group_and_set(const void *left, const void *right)
{
    const member *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : a->in_second - b->in_second;
}

bool fsl_dataset_shared_groups(fsl_shared_groups *out, const fsl_dataset *first, const fsl_dataset *second,
                               fsl_error *err)
{
    *out = (fsl_shared_groups){0};
    if (!fsl_dataset_has_groups(first) || !fsl_dataset_has_groups(second)) return true;
    member *members = fsl_calloc(first->count + second->count, sizeof *members, err);
    if (!members) return false;
    size_t count = 0;
    for (size_t i = 0; i < first->count + second->count; i++) {
        bool in_second = i >= first->count;
        const char *name = fsl_item_group(in_second ? &second->items[i - first->count] : &first->items[i]);
        if (name) members[count++] = (member){name, in_second};
    }
    qsort(members, count, sizeof *members, by_group_and_set);
    for (size_t i = 1; i < count; i++) {
        bool crosses = members[i].in_second && !members[i - 1].in_second;
        if (!crosses || strcmp(members[i].name, members[i - 1].name) != 0) continue;
        if (!out->example) out->example = members[i].name;
        out->count++;
    }
    free(members);
    return true;
}
