#include "data/index/nesting.h"

#include <string.h>

#include "base/log.h"

static int depth_of(const fsl_class *c)
{
    int depth = 1;
    for (const char *at = c->name; *at; at++)
        depth += *at == '/';
    return depth;
}

static const char *own_name(const fsl_class *c)
{
    const char *slash = strrchr(c->name, '/');
    return slash ? slash + 1 : c->name;
}

static bool are_siblings(const fsl_class *a, const fsl_class *b)
{
    size_t length = own_name(a) - a->name;
    return (size_t)(own_name(b) - b->name) == length && memcmp(a->name, b->name, length) == 0;
}

/* Whether several folders each hold folders of the same names, such as `images`, or `day1` and `day2`. */
static bool names_repeat(const fsl_dataset *set)
{
    size_t period = 1;
    while (period < set->class_count && are_siblings(set->classes, &set->classes[period]))
        period++;
    for (size_t i = period; i < set->class_count; i++)
        if (strcmp(own_name(&set->classes[i]), own_name(&set->classes[i % period])) != 0) return false;
    return period < set->class_count && set->class_count % period == 0;
}

static bool is_below_set_folder(const fsl_class *c, fsl_set_role role)
{
    size_t length = strcspn(c->name, "/");
    return c->name[length] && fsl_set_role_named(c->name, length) == role;
}

/* A root that has other folders beside its sets' is not split by itself. */
static bool warn_of_sets(const fsl_dataset *set)
{
    const fsl_class *in_training = NULL, *in_other = NULL;
    for (const fsl_class *c = set->classes; c < set->classes + set->class_count; c++) {
        if (is_below_set_folder(c, FSL_SET_TRAIN)) in_training = c;
        if (is_below_set_folder(c, FSL_SET_VAL) || is_below_set_folder(c, FSL_SET_TEST)) in_other = c;
    }
    if (in_training && in_other)
        fsl_warn(
            "%s: '%s' and '%s' are read as classes of one set; if their folders are the sets, give each as "
            "data.train, data.val or data.test",
            set->name, in_training->name, in_other->name);
    return in_training && in_other;
}

void fsl_report_nesting(const fsl_dataset *set)
{
    if (!set->class_count || warn_of_sets(set)) return;
    const fsl_class *shallowest = set->classes, *deepest = set->classes;
    for (const fsl_class *c = set->classes; c < set->classes + set->class_count; c++) {
        if (depth_of(c) < depth_of(shallowest)) shallowest = c;
        if (depth_of(c) > depth_of(deepest)) deepest = c;
    }
    int least = depth_of(shallowest), most = depth_of(deepest);
    if (most == 1) return;
    if (least < most || names_repeat(set))
        fsl_warn(
            "%s: each folder of images is a class, so '%s' is one of its own; if it is part of a class, set "
            "data.class_depth=%d",
            set->name, deepest->name, least < most ? least : most - 1);
    else
        fsl_note(
            "%s: its classes are the folders %d deep, such as '%s'; data.class_depth chooses another level",
            set->name, most, deepest->name);
}
