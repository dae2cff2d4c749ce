#include "fewshot/episodes.h"

#include <math.h>

#include "base/alloc.h"
#include "base/random.h"

static fsl_sampler sampler_of(const fsl_episodes *episodes)
{
    return (fsl_sampler){.kind = FSL_SAMPLE_EPISODES, .seed = episodes->seed, .episode = episodes->shape};
}

fsl_task_size fsl_episodes_size(const fsl_episodes *episodes, size_t width)
{
    size_t ways = episodes->shape.ways;
    if (!episodes->listed)
        return (fsl_task_size){ways, width, ways * episodes->shape.shots, ways * episodes->shape.queries};
    fsl_task_size most = {.width = width};
    for (const fsl_episode *episode = episodes->listed; episode < episodes->listed + episodes->count;
         episode++) {
        most.classes = FSL_MAX(most.classes, episode->ways);
        most.support = FSL_MAX(most.support, episode->support);
        most.queries = FSL_MAX(most.queries, episode->queries);
    }
    return most;
}

bool fsl_episodes_check(const fsl_episodes *episodes, fsl_error *err)
{
    fsl_sampler sampler = sampler_of(episodes);
    if (!episodes->count || episodes->listed) return true;
    return fsl_sampler_check(&sampler, episodes->set, err);
}

/* The logarithm of a Gamma(shape, 1) variate, by Marsaglia and Tsang's method. Small shapes give variates too
 * small for a double. */
static double log_of_gamma_variate(fsl_random *random, double shape)
{
    double reduction = shape < 1 ? log(1 - fsl_random_uniform(random, 0, 1)) / shape : 0;
    double centre = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
    for (;;) {
        double normal = fsl_random_normal(random), cube = pow(1 + normal / sqrt(9 * centre), 3);
        if (cube > 0 &&
            log(1 - fsl_random_uniform(random, 0, 1)) < normal * normal / 2 + centre * (1 - cube + log(cube)))
            return log(centre * cube) + reduction;
    }
}

/* Fills `shares` with each class's queries: whole numbers that add up to those of an even episode. */
static void share_out_queries(double *shares, const fsl_episodes *episodes, size_t index)
{
    size_t ways = episodes->shape.ways;
    fsl_random random = fsl_random_for(episodes->seed, "query shares", index);
    double largest = -INFINITY, sum = 0, so_far = 0, given = 0;
    for (size_t way = 0; way < ways; way++) {
        shares[way] = log_of_gamma_variate(&random, episodes->imbalance);
        largest = fmax(largest, shares[way]);
    }
    for (size_t way = 0; way < ways; way++)
        sum += shares[way] = exp(shares[way] - largest);
    for (size_t way = 0; way < ways; way++) {
        so_far += shares[way];
        shares[way] = round(so_far / sum * (double)ways * episodes->shape.queries) - given;
        given += shares[way];
    }
}

static void add_image(fsl_episode *episode, size_t place, fsl_sample sample)
{
    episode->items[place] = sample.item;
    episode->labels[place] = sample.label;
}

/* A class gives its images in one order however many are asked for, so uneven episodes have the classes and
 * the support of even ones. A class with fewer images than its share gives what it has. */
static void draw(fsl_episode *episode, double *shares, const fsl_episodes *episodes, size_t index)
{
    const fsl_dataset *set = episodes->set;
    size_t shots = episodes->shape.shots;
    fsl_sampler sampler = sampler_of(episodes);
    if (episodes->imbalance > 0) {
        share_out_queries(shares, episodes, index);
        sampler.episode.queries *= sampler.episode.ways;
    }
    for (size_t place = 0; place < episode->support; place++)
        add_image(episode, place, fsl_sampler_at(&sampler, set, index, place));
    episode->queries = 0;
    for (size_t way = 0; way < episode->ways; way++) {
        size_t spare = set->classes[set->items[episode->items[way * shots]].label].count - shots;
        size_t wanted = episodes->imbalance > 0 ? (size_t)shares[way] : (size_t)episodes->shape.queries;
        size_t first = episode->support + way * sampler.episode.queries;
        for (size_t query = 0; query < FSL_MIN(wanted, spare); query++)
            add_image(episode, episode->support + episode->queries++,
                      fsl_sampler_at(&sampler, set, index, first + query));
    }
}

static bool visit_drawn(const fsl_episodes *episodes, fsl_episode_taker *take, void *context, fsl_error *err)
{
    fsl_task_size size = fsl_episodes_size(episodes, 0);
    fsl_episode episode = {.ways = size.classes, .support = size.support};
    double *shares = NULL;
    episode.items = fsl_calloc(size.support + size.queries, sizeof *episode.items, err);
    episode.labels = fsl_calloc(size.support + size.queries, sizeof *episode.labels, err);
    shares = fsl_calloc(size.classes, sizeof *shares, err);
    bool ok = episode.items && episode.labels && shares;
    for (size_t index = 0; ok && index < episodes->count; index++) {
        draw(&episode, shares, episodes, index);
        ok = take(context, index, &episode, err);
    }
    free(shares);
    free(episode.labels);
    free(episode.items);
    return ok;
}

bool fsl_episodes_visit(const fsl_episodes *episodes, fsl_episode_taker *take, void *context, fsl_error *err)
{
    if (!episodes->listed) {
        if (!fsl_episodes_check(episodes, err)) return false;
        return visit_drawn(episodes, take, context, err);
    }
    for (size_t index = 0; index < episodes->count; index++)
        if (!take(context, index, &episodes->listed[index], err)) return false;
    return true;
}
