#include "job/learnt.h"

#include "base/log.h"
#include "data/groups.h"

/* Each file of a sample is read whole, and takes 16 bytes of every weight file. A large set leaves room for
 * the sets of earlier runs. */
enum { MOST_OF_A_SET = 4096, MOST_IN_ALL = 2 * MOST_OF_A_SET };

static bool read_trained_on(fsl_fingerprints *out, const fsl_weights *weights, fsl_error *err)
{
    if (fsl_fingerprints_decode(out, weights->trained_on, err)) return true;
    return fsl_context(err, "%s", weights->file->path);
}

bool fsl_learnt_describe(char **out, const fsl_weights *start, const fsl_dataset *set, int threads,
                         fsl_error *err)
{
    *out = NULL;
    fsl_fingerprints all = {0}, earlier = {0};
    bool ok = true;
    if (set) ok = fsl_fingerprints_sample(&all, set, MOST_OF_A_SET, threads, err);
    if (ok && start) ok = read_trained_on(&earlier, start, err);
    if (ok && earlier.count) ok = fsl_fingerprints_extend(&all, earlier, MOST_IN_ALL, err);
    if (ok) ok = fsl_fingerprints_encode(out, all, err);
    fsl_fingerprints_release(&earlier);
    fsl_fingerprints_release(&all);
    return ok;
}

static void warn_of_known(const char *owner, const char *verb, fsl_known_images known, const fsl_dataset *set)
{
    if (!known.count) return;
    fsl_warn(
        "%s was %s %zu of the %zu images of %s, such as %s, which flatters the score; test on images that "
        "it has never seen",
        owner, verb, known.count, set->count, set->name, known.example);
}

bool fsl_warn_of_trained_images(const fsl_dataset *set, const fsl_weights *weights, int threads,
                                fsl_error *err)
{
    fsl_fingerprints trained;
    fsl_known_images known;
    bool ok = read_trained_on(&trained, weights, err);
    if (ok) ok = fsl_fingerprints_find(&known, trained, set, threads, err);
    if (ok)
        warn_of_known(weights->file->path, known.count < set->count ? "trained on at least" : "trained on",
                      known, set);
    fsl_fingerprints_release(&trained);
    return ok;
}

bool fsl_warn_of_enrolled_images(const fsl_dataset *set, fsl_fingerprints enrolled, const char *classifier,
                                 int threads, fsl_error *err)
{
    fsl_known_images known;
    if (!fsl_fingerprints_find(&known, enrolled, set, threads, err)) return false;
    warn_of_known(classifier, "enrolled from", known, set);
    return true;
}

bool fsl_warn_of_shared_groups(const fsl_dataset *set, const fsl_dataset *learnt, const char *role,
                               fsl_error *err)
{
    fsl_shared_groups shared;
    if (!fsl_dataset_shared_groups(&shared, learnt, set, err)) return false;
    if (shared.count)
        fsl_warn(
            "%s shares %zu group%s with the %s set, such as '%s', which flatters the score; keep each group "
            "of data.groups in one set",
            set->name, shared.count, shared.count == 1 ? "" : "s", role, shared.example);
    return true;
}
