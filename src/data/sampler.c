#include "data/sampler.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "base/random.h"

enum { SHUFFLE_ROUNDS = 32 };

/* Where a random permutation of 0..count-1 sends `at`, found without making the permutation: Hoang, Morris
 * and Rogaway's swap-or-not shuffle. Each round pairs the places off, and each pair tosses a coin. */
static size_t shuffled(fsl_random random, size_t count, size_t at)
{
    for (int round = 0; round < SHUFFLE_ROUNDS; round++) {
        size_t sum = fsl_random_below(&random, count);
        size_t partner = sum >= at ? sum - at : sum + count - at;
        at = fsl_hash_mix(random.state ^ fsl_hash_mix(FSL_MAX(at, partner))) >> 63 ? partner : at;
    }
    return at;
}

size_t fsl_sampler_batch_size(const fsl_sampler *sampler)
{
    const fsl_episode_shape *shape = &sampler->episode;
    if (sampler->kind != FSL_SAMPLE_EPISODES) return sampler->batch_size;
    return fsl_size_mul(shape->ways, (size_t)shape->shots + shape->queries);
}

size_t fsl_sampler_count(const fsl_sampler *sampler, const fsl_dataset *set, uint64_t batch)
{
    size_t size = fsl_sampler_batch_size(sampler);
    if (sampler->kind != FSL_SAMPLE_IN_ORDER) return size;
    size_t total = sampler->picks ? sampler->pick_count : set->count;
    size_t done = fsl_size_mul(batch, size);
    return done < total ? FSL_MIN(size, total - done) : 0;
}

bool fsl_sampler_check(const fsl_sampler *sampler, const fsl_dataset *set, fsl_error *err)
{
    if (sampler->kind == FSL_SAMPLE_IN_ORDER) return true;
    if (!set->class_count) return fsl_reject(err, "%s: it has no classes; check the path", set->name);
    if (sampler->kind == FSL_SAMPLE_SHUFFLED) return true;
    const fsl_episode_shape *shape = &sampler->episode;
    size_t classes = fsl_dataset_episode_classes(set);
    if (classes < (size_t)shape->ways)
        return fsl_reject(err, "%s: it has %zu class%s%s, and a %d-way episode needs %d; add classes",
                          set->name, classes, classes == 1 ? "" : "es",
                          classes < set->class_count ? " of enough images" : "", shape->ways, shape->ways);
    const fsl_class *smallest = fsl_dataset_smallest_episode_class(set);
    size_t needed = (size_t)shape->shots + shape->queries;
    if (smallest->count < needed)
        return fsl_reject(err,
                          "%s: class '%s' has %zu image%s, and an episode needs %zu (shots %d + queries %d); "
                          "add images or remove the class",
                          set->name, smallest->name, smallest->count, smallest->count == 1 ? "" : "s", needed,
                          shape->shots, shape->queries);
    return true;
}

static size_t way_at(const fsl_episode_shape *shape, size_t place)
{
    size_t support = (size_t)shape->ways * shape->shots;
    return place < support ? place / shape->shots : (place - support) / shape->queries;
}

static fsl_sample in_episode(const fsl_sampler *sampler, const fsl_dataset *set, uint64_t episode,
                             size_t place)
{
    const fsl_episode_shape *shape = &sampler->episode;
    size_t support = (size_t)shape->ways * shape->shots;
    size_t way = way_at(shape, place);
    size_t draw = place < support ? place % shape->shots : shape->shots + (place - support) % shape->queries;
    fsl_random classes = fsl_random_for(sampler->seed, "episode classes", episode);
    const fsl_class *chosen =
        fsl_dataset_episode_class(set, shuffled(classes, fsl_dataset_episode_classes(set), way));
    fsl_random images = fsl_random_for(classes.state, "episode images", way);
    return (fsl_sample){chosen->first + shuffled(images, chosen->count, draw), (int32_t)way};
}

/* Each round draws every class once, in an order of its own. */
static size_t balanced_item(const fsl_sampler *sampler, const fsl_dataset *set, size_t draw)
{
    size_t round = draw / set->class_count;
    size_t label =
        shuffled(fsl_random_for(sampler->seed, "round", round), set->class_count, draw % set->class_count);
    const fsl_class *chosen = &set->classes[label];
    fsl_random epochs = fsl_random_for(sampler->seed, "class", label);
    return chosen->first + shuffled(fsl_random_for(epochs.state, "epoch", round / chosen->count),
                                    chosen->count, round % chosen->count);
}

fsl_sample fsl_sampler_at(const fsl_sampler *sampler, const fsl_dataset *set, uint64_t batch, size_t place)
{
    if (sampler->kind == FSL_SAMPLE_EPISODES) return in_episode(sampler, set, batch, place);
    size_t item = batch * sampler->batch_size + place;
    if (sampler->kind == FSL_SAMPLE_SHUFFLED && sampler->balanced)
        item = balanced_item(sampler, set, item);
    else if (sampler->kind == FSL_SAMPLE_SHUFFLED)
        item = shuffled(fsl_random_for(sampler->seed, "epoch", item / set->count), set->count,
                        item % set->count);
    else if (sampler->picks)
        item = sampler->picks[item];
    return (fsl_sample){item, set->items[item].label};
}

int32_t fsl_sampler_label(const fsl_sampler *sampler, const fsl_dataset *set, uint64_t batch, size_t place)
{
    if (sampler->kind == FSL_SAMPLE_EPISODES) return (int32_t)way_at(&sampler->episode, place);
    return fsl_sampler_at(sampler, set, batch, place).label;
}
