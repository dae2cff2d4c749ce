#include "job/inference.h"

#include "base/alloc.h"
#include "base/log.h"
#include "job/sharing.h"

bool fsl_inference_open_images(fsl_job *job, fsl_error *err)
{
    const fsl_job_inputs *inputs = &job->inputs;
    if (inputs->support && !fsl_sources_open_one(&job->support, &job->config, inputs->support, err))
        return fsl_context(err, "--support");
    return !inputs->image_count ||
           fsl_sources_open_paths(&job->images, &job->config, inputs->images, inputs->image_count, err);
}

/* The keys that a weight file keeps, but for those that do not change an image's features. */
static bool feature_settings(char **out, fsl_config config, fsl_error *err)
{
    config.model.name = "";
    config.model.distance = FSL_DISTANCE_EUCLIDEAN;
    config.model.scale = 1;
    config.model.head = FSL_HEAD_PROTO;
    config.eval.method = FSL_METHOD_PROTOTYPE;
    return fsl_config_text(out, &config, FSL_KEYS_OF_WEIGHTS, err);
}

static bool require_like_features(const fsl_job *job, fsl_error *err)
{
    const char *path = job->weights->file->path;
    fsl_config enrolled;
    char *then = NULL, *now = NULL;
    bool ok =
        fsl_config_load(&enrolled, NULL, NULL, 0, err) &&
        fsl_config_inherit(&enrolled, job->weights->settings, path, err) &&
        feature_settings(&then, enrolled, err) && feature_settings(&now, job->config, err) &&
        (strcmp(then, now) == 0 ||
         fsl_reject(err,
                    "%s: its classes were enrolled with other preprocessing or another eval.flip, so new "
                    "features would not match theirs; leave those keys to the file",
                    path));
    free(then);
    free(now);
    fsl_config_release(&enrolled);
    return ok;
}

static bool require_a_choice(const fsl_job *job, fsl_error *err)
{
    if (job->examples.classes >= 2) return true;
    return job->inputs.support
               ? fsl_reject(err,
                            "--support: %s has one class, so there is nothing to choose between; give it a "
                            "folder of images for each class",
                            job->inputs.support)
               : fsl_reject(err, "%s has one class, so there is nothing to choose between; enroll another",
                            job->examples.name);
}

static bool choose_examples(fsl_job *job, fsl_error *err)
{
    const fsl_weights *classifier = fsl_is_classifier(job->weights) ? job->weights : NULL;
    if (job->inputs.purpose == FSL_JOB_EMBED)
        return (!classifier || require_like_features(job, err)) &&
               fsl_support_open(&job->examples, classifier, job->support, err);
    if (classifier && job->support)
        fsl_note("%s has classes of its own, which --support replaces; `enroll` would join them",
                 classifier->file->path);
    return fsl_support_open(&job->examples, job->support ? NULL : classifier, job->support, err) &&
           require_a_choice(job, err);
}

bool fsl_inference_choose_classes(fsl_job *job, fsl_error *err)
{
    const fsl_weights *weights = job->weights;
    fsl_job_purpose purpose = job->inputs.purpose;
    bool by_backbone = purpose == FSL_JOB_EMBED || job->inputs.comparison || job->inputs.episodes_from;
    if (job->inputs.support || (!by_backbone && fsl_is_classifier(weights))) return choose_examples(job, err);
    /* A head from elsewhere names no classes, so it can label by number but cannot be scored. */
    if (by_backbone || (purpose == FSL_JOB_SCORE && !weights->class_names)) return true;
    job->classes = weights->classes;
    return !weights->class_names || (job->class_names = fsl_duplicate(
                                         weights->class_names, (size_t)job->classes, sizeof(char *), err));
}

/* Enough images to fill the kernels. It does not depend on how many files there are, so neither does the
 * arena. */
int fsl_inference_batch_size(const fsl_config *config)
{
    enum { PIXELS = 32 * 224 * 224, MOST_IMAGES = 128 };
    int images = PIXELS / (config->data.image_size.height * config->data.image_size.width);
    return FSL_MAX(1, FSL_MIN(images, MOST_IMAGES));
}

fsl_extractor fsl_job_extractor(const fsl_job *job, const char *label)
{
    fsl_extractor extractor = fsl_sources_extractor(&job->config);
    extractor.network = job->network;
    extractor.flip = job->config.eval.flip;
    extractor.process = fsl_job_process(job);
    extractor.label = label;
    extractor.monitor = job->monitor;
    return extractor;
}

fsl_scoring fsl_job_scoring(const fsl_job *job)
{
    const fsl_config *config = &job->config;
    return (fsl_scoring){.method = config->eval.method,
                         .distance = config->model.distance,
                         .scale = config->model.scale,
                         .threads = config->threads,
                         .monitor = job->monitor};
}

fsl_predictor_settings fsl_job_predictor(const fsl_job *job)
{
    return (fsl_predictor_settings){.support = job->examples.classes ? &job->examples : NULL,
                                    .scoring = fsl_job_scoring(job),
                                    .images = job->images ? job->images->count : 0};
}

size_t fsl_inference_host_bytes(const fsl_job *job, size_t batch_size)
{
    fsl_extractor extractor = fsl_job_extractor(job, NULL);
    fsl_predictor_settings predictor = fsl_job_predictor(job);
    size_t width = (size_t)job->graph->feature_width;
    size_t pass = fsl_extractor_host_bytes(&extractor, FSL_SOURCE_FILES, batch_size, width + job->classes);
    size_t kept = job->inputs.purpose == FSL_JOB_EMBED
                      ? fsl_support_features_bytes(job->examples.images, width)
                      : fsl_predictor_bytes(&predictor, width);
    return fsl_size_add(fsl_size_add(pass, kept), fsl_job_class_count(job) * sizeof(fsl_guess));
}

size_t fsl_job_class_count(const fsl_job *job)
{
    return job->examples.classes ? job->examples.classes : (size_t)job->classes;
}

const char *fsl_job_class_name(const fsl_job *job, size_t label, fsl_short_text *number)
{
    if (job->examples.classes) return job->examples.names[label];
    if (job->class_names) return job->class_names[label];
    snprintf(number->text, sizeof number->text, "%zu", label);
    return number->text;
}

bool fsl_job_enroll(const fsl_job *job, const char *path, fsl_error *err)
{
    fsl_extractor extractor = fsl_job_extractor(job, "enroll");
    fsl_support_features features;
    char *settings = NULL;
    bool ok = fsl_support_embed(&features, &job->examples, &extractor, false, err);
    size_t repeats = ok ? fsl_support_repeats(&job->examples, &features) : 0;
    if (repeats)
        fsl_warn("%s already held %zu of these images, which now count twice; enroll only the new ones",
                 job->weights->file->path, repeats);
    ok = ok && fsl_config_text(&settings, &job->config, FSL_KEYS_OF_WEIGHTS, err) &&
         fsl_classifier_save(path, job->network, settings, &job->examples, &features, err);
    free(settings);
    fsl_support_features_release(&features);
    return ok;
}
