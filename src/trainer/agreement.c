/* Holds the processes of a distributed job to one job. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/hash.h"
#include "plan/exchanges.h"
#include "train/set_record.h"
#include "trainer/state.h"

/* Takes the buffer. */
static bool require_same(const fsl_trainer *trainer, fsl_buffer *lines, const char *advice, fsl_error *err)
{
    char *text = fsl_buffer_finish(lines, err);
    if (!text) return false;
    bool ok = fsl_group_require_same(trainer->site.group, text, advice, err);
    free(text);
    return ok;
}

bool fsl_trainer_require_same_config(const fsl_trainer *trainer, fsl_error *err)
{
    if (!trainer->site.group) return true;
    fsl_buffer lines = {0};
    fsl_config_list_shared(&lines, &trainer->config);
    return require_same(trainer, &lines, "give every process the same config and the same settings", err);
}

/* In order, since a batch is a list of places in the set. */
static uint64_t hash_of_set(const fsl_dataset *set)
{
    uint64_t hash = fsl_hash_mix(set->kind ^ fsl_hash_mix(fsl_dataset_episode_classes(set)));
    for (const fsl_item *item = set->items; item < set->items + set->count; item++)
        hash = fsl_hash_mix(hash ^ (item->path ? fsl_hash_image(set, item).by[FSL_SAME_FILE] : item->key));
    return hash;
}

bool fsl_trainer_require_same_data(const fsl_trainer *trainer, fsl_error *err)
{
    static const char *const roles[FSL_SET_COUNT] = {"training", "validation", "test"};
    if (!trainer->site.group) return true;
    fsl_buffer lines = {0};
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++) {
        const fsl_dataset *set = trainer->sources.sets[role];
        if (set)
            fsl_buffer_add(&lines, "a %s set of %zu images in %zu classes (checksum %016" PRIx64 ")\n",
                           roles[role], set->count, set->class_count, hash_of_set(set));
        else
            fsl_buffer_add(&lines, "no %s set\n", roles[role]);
    }
    return require_same(trainer, &lines, "every machine needs the same files under the same names", err);
}

bool fsl_trainer_require_same_step(const fsl_trainer *trainer, fsl_error *err)
{
    if (!trainer->site.group) return true;
    fsl_buffer model = {0}, step = {0};
    fsl_buffer_add(&model, "a model file with checksum %016" PRIx64,
                   fsl_hash_text(trainer->model.graph->source));
    if (!require_same(trainer, &model, "give every process the same model.name", err)) return false;
    fsl_buffer_add(&step, "precision %s\nexchanges in the order %016" PRIx64,
                   fsl_precision_name(trainer->model.graph->precision),
                   fsl_plan_exchanges(trainer->model.plan, &trainer->device.backend->costs).order);
    return require_same(trainer, &step, "state precision and memory.plan, or use devices of one kind", err);
}

bool fsl_trainer_require_same_weights(const fsl_trainer *trainer, fsl_error *err)
{
    const fsl_checkpoint *resumed = fsl_trainer_resumed(trainer);
    const fsl_weights *loaded = resumed ? resumed->weights : trainer->weights;
    bool differed;
    bool ok = fsl_network_follow_leader(trainer->model.network, &differed, err);
    if (ok && differed && loaded)
        ok = fsl_reject(err, "%s: it holds other weights than process 0's; give every machine the same file",
                        loaded->file->path);
    return fsl_group_agree(trainer->site.group, ok, err);
}
