#include "job/scoring.h"

#include "base/log.h"
#include "data/groups.h"

fsl_extractor fsl_scoring_extractor(const fsl_config *config, const fsl_monitor *monitor)
{
    fsl_extractor extractor = fsl_sources_extractor(config);
    extractor.flip = config->eval.flip;
    extractor.process = (fsl_rank){0, 1};
    extractor.monitor = monitor;
    return extractor;
}

fsl_scoring fsl_scoring_of(const fsl_config *config, const fsl_monitor *monitor)
{
    return (fsl_scoring){.method = config->eval.method,
                         .distance = config->model.distance,
                         .scale = config->model.scale,
                         .threads = config->threads,
                         .monitor = monitor};
}

fsl_evaluation_settings fsl_scoring_start(const fsl_dataset *set, const fsl_config *config,
                                          const fsl_monitor *monitor)
{
    return (fsl_evaluation_settings){.set = set,
                                     .extractor = fsl_scoring_extractor(config, monitor),
                                     .scoring = fsl_scoring_of(config, monitor)};
}

bool fsl_scoring_add_head(fsl_evaluation_settings *settings, const char *const *names, size_t count,
                          fsl_error *err)
{
    const char *missing;
    if (!fsl_find_missing_class(&missing, settings->set, names, count, err)) return false;
    if (missing) {
        fsl_warn("the linear head has no class '%s', so it is not scored on %s; the backbone is, on episodes "
                 "by %s",
                 missing, settings->set->name, fsl_method_names[settings->scoring.method]);
        return true;
    }
    settings->head_names = names;
    settings->head_classes = count;
    return true;
}

bool fsl_scoring_add_training_set(fsl_evaluation_settings *settings, fsl_support *support,
                                  const fsl_dataset *training, bool allows_unknown, fsl_error *err)
{
    const fsl_dataset *set = settings->set;
    if (!training || training->class_count < 2) return true;
    for (size_t label = 0; !allows_unknown && label < set->class_count; label++)
        if (fsl_dataset_find_class(training, set->classes[label].name) < 0) return true;
    settings->support = support;
    settings->support_is_training_set = true;
    return fsl_support_open(support, NULL, training, err);
}

void fsl_scoring_add_episodes(fsl_evaluation_settings *settings, const fsl_config *config,
                              fsl_episode_shape shape)
{
    if (!shape.ways) {
        if (settings->head_names || settings->support) return;
        shape = (fsl_episode_shape){config->eval.ways, config->eval.shots, config->eval.queries};
    }
    settings->episodes = (fsl_episodes){.set = settings->set,
                                        .count = config->eval.episodes,
                                        .shape = shape,
                                        .seed = (uint64_t)config->eval.seed,
                                        .imbalance = config->eval.imbalance};
}

bool fsl_scoring_assumes_independence(const fsl_sources *sources, fsl_set_role role)
{
    const fsl_dataset *set = sources->sets[role];
    return set && sources->held_back[role] && set->kind == FSL_SOURCE_FILES && !fsl_dataset_has_groups(set);
}

bool fsl_scoring_check(const fsl_evaluation_settings *settings, fsl_error *err)
{
    if (settings->folds) return fsl_folds_check(settings->folds, settings->scoring.method, err);
    if (!settings->support) return true;
    fsl_task_size size = {.classes = settings->support->classes, .queries = settings->set->count};
    if (fsl_scorer_check(settings->scoring.method, &size, err)) return true;
    return fsl_context(err, "%s", settings->set->name);
}
