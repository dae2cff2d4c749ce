/* What one row of the settings table cannot say: defaults and rules that involve several keys. */
#include "config/config_parts.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/system.h"

static bool is_default(const fsl_config *config, const void *member)
{
    return config->origins[fsl_setting_of(config, member) - fsl_settings].kind == FSL_FROM_DEFAULT;
}

static bool reject_key(const fsl_config *config, const void *member, const char *way_out, fsl_error *err)
{
    return fsl_reject(err, "%s: %s", fsl_config_where(config, member).text, way_out);
}

static int cores_of(const fsl_config *config)
{
    return config->cores ? config->cores : fsl_cores_available();
}

static void derive_defaults(fsl_config *config)
{
    static const struct {
        double lr, weight_decay;
    } optimizers[] = {[FSL_OPTIMIZER_SGD] = {0.01, 5e-4},
                      [FSL_OPTIMIZER_ADAM] = {0.001, 0},
                      [FSL_OPTIMIZER_ADAMW] = {0.001, 0.01}};
    static const fsl_short_list imagenet_mean = {{0.485, 0.456, 0.406}, 3};
    static const fsl_short_list imagenet_std = {{0.229, 0.224, 0.225}, 3};
    static const fsl_short_list half = {{0.5}, 1};
    bool grey = config->data.channels == 1;

    if (config->has_own_loss) config->model.head = FSL_HEAD_LINEAR; /* the one that takes plain batches */
    if (is_default(config, &config->threads)) config->threads = cores_of(config);
    if (is_default(config, &config->data.mean)) config->data.mean = grey ? half : imagenet_mean;
    if (is_default(config, &config->data.std)) config->data.std = grey ? half : imagenet_std;
    if (is_default(config, &config->data.crop_area)) config->data.crop_area = (fsl_short_list){{0.08, 1}, 2};
    if (is_default(config, &config->train.lr)) config->train.lr = optimizers[config->train.optimizer].lr;
    if (is_default(config, &config->train.weight_decay))
        config->train.weight_decay = optimizers[config->train.optimizer].weight_decay;
    if (config->train.optimizer != FSL_OPTIMIZER_SGD) config->train.momentum = 0.9;
    if (is_default(config, &config->eval.shots)) config->eval.shots = config->episode.shots;
    if (is_default(config, &config->eval.seed)) config->eval.seed = config->seed;
}

/* Equal numbers count as one, so that two ways to write them compare equal. */
static bool resolve_per_channel(const fsl_config *config, fsl_short_list *list, fsl_error *err)
{
    double *items = list->items;
    if (list->count == 1) items[2] = items[1] = items[0];
    if (list->count == 3 && items[0] == items[1] && items[1] == items[2]) list->count = 1;
    if (list->count == 1 || list->count == (size_t)config->data.channels) return true;
    return fsl_reject(err,
                      "%s: it has %zu numbers and data.channels is %d; give one number, or one a channel",
                      fsl_config_where(config, list).text, list->count, config->data.channels);
}

static bool check_split(const fsl_config *config, fsl_error *err)
{
    const fsl_short_list *split = &config->data.split;
    bool has_unit = fsl_config_stated(config, &config->data.split_by);
    if (!split->count) {
        if (!has_unit) return true;
        return reject_key(config, &config->data.split_by,
                          "it needs data.split too, such as [0.7, 0.15, 0.15]", err);
    }
    if (config->data.holdout != 0)
        return reject_key(config, &config->data.holdout,
                          "data.split carves the sets too; set one of them to none", err);
    if (split->count != 3 || !(fabs(split->items[0] + split->items[1] + split->items[2] - 1) < 1e-6))
        return reject_key(config, split, "give three shares that add up to 1, such as [0.7, 0.15, 0.15]",
                          err);
    if (has_unit) return true;
    return reject_key(config, split,
                      "it needs data.split_by too: 'class' tests on classes that training never "
                      "saw, and 'image' on new images of the same classes",
                      err);
}

static bool check_milestones(const fsl_config *config, fsl_error *err)
{
    const fsl_int_list *steps = &config->train.milestones;
    for (size_t i = 1; i < steps->count; i++)
        if (steps->items[i] <= steps->items[i - 1])
            return reject_key(config, steps, "list the steps in rising order, each once", err);
    return true;
}

static bool check_episode(const char *section, int ways, int shots, int queries, fsl_error *err)
{
    long long images = (long long)ways * (shots + queries);
    if (images <= FSL_MAX_BATCH) return true;
    return fsl_reject(err,
                      "%s.ways, .shots and .queries make an episode of %lld images, over the limit of %d; "
                      "lower them",
                      section, images, FSL_MAX_BATCH);
}

static bool check_lengths(const fsl_config *config, fsl_error *err)
{
    const fsl_short_list *area = &config->data.crop_area, *range = &config->data.range;
    if (config->data.columns.count && config->data.columns.count != 2)
        return reject_key(config, &config->data.columns,
                          "give the file's column and the class's, such as [image, label] or [1, 2]", err);
    if (range->count && (range->count != 2 || range->items[0] >= range->items[1]))
        return reject_key(config, range, "give a low and a higher value, such as [0, 4095]", err);
    if (config->data.channels == 2)
        return reject_key(config, &config->data.channels, "give 1 for grey or 3 for colour", err);
    if (area->count != 2 || area->items[0] > area->items[1])
        return reject_key(config, area, "give the least and the most, such as [0.08, 1]", err);
    return true;
}

bool fsl_config_resolve(fsl_config *config, fsl_error *err)
{
    derive_defaults(config);
    if (!check_lengths(config, err)) return false;
    if (!resolve_per_channel(config, &config->data.mean, err)) return false;
    if (!resolve_per_channel(config, &config->data.std, err)) return false;
    if (!check_split(config, err)) return false;
    if (!check_milestones(config, err)) return false;
    if (!check_episode("episode", config->episode.ways, config->episode.shots, config->episode.queries, err))
        return false;
    return check_episode("eval", config->eval.ways, config->eval.shots, config->eval.queries, err);
}

/* Those that a weight file keeps still serve whoever opens it. */
static bool is_replaced_by_own_loss(const fsl_setting *setting)
{
    static const char *const starts[] = {"data.",         "episode.",    "eval.",
                                         "output",        "cuda_graphs", "model.head",
                                         "train.balance", "train.blend", "train.label_smoothing",
                                         "memory.cache"};
    for (size_t i = 0; i < FSL_COUNT(starts); i++)
        if (strncmp(setting->key, starts[i], strlen(starts[i])) == 0) return !setting->in_weights;
    return false;
}

void fsl_config_warn_of_unused(const fsl_config *config)
{
    char replaced[1024] = "";
    for (size_t i = 0; i < fsl_setting_count; i++) {
        const fsl_setting *setting = &fsl_settings[i];
        const void *member = (const char *)config + setting->offset;
        if (!fsl_config_stated(config, member)) continue;
        bool sets_a_default = member == &config->episode.shots && is_default(config, &config->eval.shots);
        size_t length = strlen(replaced);
        if (config->has_own_loss && is_replaced_by_own_loss(setting))
            snprintf(replaced + length, sizeof replaced - length, "%s%s", length ? ", " : "", setting->key);
        else if (setting->use && !setting->use->holds(config) && !sets_a_default)
            fsl_warn("%s has no effect without %s", fsl_config_where(config, member).text,
                     setting->use->needs);
    }
    if (*replaced)
        fsl_warn("a trainer takes your batches and your loss as they are, so these keys have no effect: %s",
                 replaced);
    if (config->train.schedule == FSL_LR_STEP && !config->train.milestones.count)
        fsl_warn("%s: 'step' has no effect without train.milestones",
                 fsl_config_where(config, &config->train.schedule).text);
}

fsl_batch_shape fsl_config_batch(const fsl_config *config)
{
    if (!fsl_config_is_episodic(config)) return (fsl_batch_shape){.images = config->train.batch_size};
    return (fsl_batch_shape){config->episode.ways * (config->episode.shots + config->episode.queries),
                             config->episode.ways, config->episode.shots};
}

void fsl_config_set_batch(fsl_config *config, fsl_batch_shape batch)
{
    if (fsl_config_is_episodic(config) != (batch.ways != 0))
        config->model.head = batch.ways ? FSL_HEAD_PROTO : FSL_HEAD_LINEAR;
    if (batch.ways == 0) {
        config->train.batch_size = batch.images;
        return;
    }
    config->episode.ways = batch.ways;
    config->episode.shots = batch.shots;
    config->episode.queries = fsl_batch_queries(batch);
}

fsl_optimizer fsl_config_optimizer(const fsl_config *config)
{
    return (fsl_optimizer){.kind = config->train.optimizer,
                           .momentum = config->train.momentum,
                           .beta2 = 0.999,
                           .epsilon = 1e-8,
                           .weight_decay = config->train.weight_decay};
}

fsl_lr_schedule fsl_config_schedule(const fsl_config *config)
{
    return (fsl_lr_schedule){.kind = config->train.schedule,
                             .lr = config->train.lr,
                             .steps = config->train.steps,
                             .warmup = config->train.warmup,
                             .milestones = config->train.milestones.items,
                             .milestone_count = config->train.milestones.count,
                             .gamma = config->train.gamma};
}

/* A linear head would no longer fit the backbone under it. */
double fsl_config_blend(const fsl_config *config)
{
    return config->model.weights && fsl_config_is_episodic(config) ? config->train.blend : 0;
}

int fsl_config_kernel_threads(const fsl_config *config)
{
    return fsl_config_stated(config, &config->threads) ? config->threads
                                                       : fsl_default_kernel_threads(cores_of(config));
}

void fsl_config_take_cores(fsl_config *config, int cores)
{
    config->cores = cores;
    if (is_default(config, &config->threads)) config->threads = cores;
}
