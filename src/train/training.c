#include "train/training.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/system.h"
#include "graph/head.h"
#include "train/median.h"

enum { SMOOTHED_STEPS = 20 }; /* of the loss and accuracy on show */

typedef struct {
    const fsl_training *job;
    fsl_training_result *result;
    fsl_training_state state;
    fsl_loader *loader;
    fsl_group *group;
    fsl_metrics *metrics; /* NULL unless this process writes */
    int32_t *labels;      /* of the whole batch */
    uint8_t *probe_image; /* a copy, since a batch that fails to load leaves none */
    float *probe_features;

    bool batch_loaded; /* the network already has the next step's batch */

    /* Why to stop once the work so far is saved. */
    bool stopping;
    fsl_error stop_reason;

    fsl_progress progress;
    int steps_taken; /* by this process */
    double shown_loss, shown_accuracy;
    fsl_median step_times;
    double timed_seconds, waited_seconds;
} trainer;

static size_t image_bytes(const fsl_network *net)
{
    return fsl_shape_elements(fsl_network_graph(net)->layers[0].shape);
}

static bool is_milestone(const fsl_training *job, int step)
{
    return step > 0 && (step % job->every == 0 || step == job->schedule.steps);
}

/* The step before a blend is saved, so that a blend that fails costs one step. */
static bool precedes_blend(const fsl_training *job, int step)
{
    return job->blend > 0 && step + 1 == job->schedule.steps;
}

/* The checkpoint goes first. If the model file belongs to its step, a resumed run writes that again, so a
 * kill between the two loses nothing. */
static bool save(trainer *t, fsl_error *err)
{
    const fsl_training *job = t->job;
    fsl_training_state *state = &t->state;
    if (isnan(state->best_accuracy)) state->best_step = state->last.step;
    if (!t->metrics) return true;
    if (!fsl_metrics_sync(t->metrics, err)) return false;
    if (!fsl_checkpoint_save(job->net, job->paths.checkpoint, state, &job->notes, err)) return false;
    t->result->state = *state;
    t->result->saved = true;
    bool is_best = state->best_step == state->last.step;
    if (is_best) {
        if (!fsl_weights_save(job->net, job->paths.model, &job->notes.weights, err)) return false;
    }
    return fsl_metrics_plot(t->metrics, job->paths.curves, err);
}

static bool diverged(const char *what, int step, fsl_error *err)
{
    return fsl_diverged(
        err, "%s not finite at step %d, so training has diverged; lower train.lr or set train.warmup", what,
        step);
}

/* No loss has yet been taken of the newest weights, so one image tries them before they replace good ones. */
static bool probe_weights(trainer *t, fsl_error *err)
{
    fsl_network *net = t->job->net;
    if (!fsl_network_embed(net, t->probe_image, 1, t->probe_features, NULL, err)) return false;
    if (fsl_all_finite(t->probe_features, fsl_network_graph(net)->feature_width)) return true;
    return diverged("the features are", t->state.last.step, err);
}

/* A request to stop or an unreadable image only sets `stopping`. Any other failure may mean bad weights. */
static bool validate(trainer *t, fsl_error *err)
{
    fsl_training_state *state = &t->state;
    double accuracy;
    if (!fsl_may_go_on(t->job->monitor, err) || !t->job->validate(t->job->context, &accuracy, err)) {
        t->stop_reason = *err;
        t->stopping = true;
        return err->status != FSL_FAILED;
    }
    state->last.val_accuracy = accuracy;
    if (isnan(state->best_accuracy) || accuracy > state->best_accuracy) {
        state->best_accuracy = accuracy;
        state->best_step = state->last.step;
    }
    fsl_note("step %d: validation accuracy %.2f%% (best %.2f%%, at step %d)", state->last.step,
             100 * accuracy, 100 * state->best_accuracy, state->best_step);
    return true;
}

/* Validates, logs and saves as the last step calls for. A validation that was cut short is still due when
 * the run is resumed. */
static bool close_step(trainer *t, bool must_save, fsl_error *err)
{
    const fsl_metrics_row *last = &t->state.last;
    bool milestone = is_milestone(t->job, last->step);
    if (milestone && t->job->validate && isnan(last->val_accuracy) && !validate(t, err)) return false;
    if (last->step && t->metrics && !fsl_metrics_add(t->metrics, last, err)) return false;
    bool goes_on = !t->stopping && fsl_may_go_on(t->job->monitor, &t->stop_reason);
    t->stopping = !fsl_group_agree(t->group, goes_on, &t->stop_reason);
    /* This may overwrite a staged batch, which a run that is stopping no longer needs. */
    if (t->stopping && !milestone && t->steps_taken && !probe_weights(t, err)) return false;
    if (!must_save && !milestone && !t->stopping) return true;
    return save(t, err);
}

/* Every process runs the head on the whole batch, so it needs the labels of the others' images too. */
static const int32_t *all_labels(const trainer *t, const fsl_batch *own, int index)
{
    fsl_batch_share share = fsl_network_share(t->job->net);
    if (share.ranks == 1) return own->labels;
    for (int place = 0; place < share.whole.images; place++)
        t->labels[place] = fsl_sampler_label(&t->job->loading.sampler, t->job->set, index, place);
    return t->labels;
}

/* The batch that follows `steps_before` steps. An unreadable image only sets `stopping`. */
static bool load_batch(trainer *t, int steps_before, fsl_error *err)
{
    fsl_batch batch;
    t->stopping = !fsl_loader_next(t->loader, &batch, &t->stop_reason);
    if (t->stopping) return true;
    memcpy(t->probe_image, batch.pixels, image_bytes(t->job->net));
    fsl_batch_shape shape = fsl_network_batch(t->job->net);
    const int32_t *scored_labels =
        all_labels(t, &batch, steps_before) + (shape.images - fsl_batch_scored_images(shape));
    t->batch_loaded = true;
    return fsl_network_load_batch(t->job->net, batch.pixels, scored_labels, err);
}

static bool take_step(trainer *t, fsl_error *err)
{
    const fsl_training *job = t->job;
    int step = t->state.last.step + 1;
    fsl_optimizer optimizer = job->optimizer;
    optimizer.step = step;
    optimizer.lr = fsl_lr_at(&job->schedule, step);
    t->batch_loaded = false;
    if (!fsl_network_start_step(job->net, &optimizer, err)) return false;
    /* On a GPU this upload overlaps the step. Before a save, evaluation needs the input's place. */
    if (!is_milestone(job, step) && !precedes_blend(job, step)) {
        if (!load_batch(t, step, err)) return false;
    }
    fsl_score score;
    if (!fsl_network_finish_step(job->net, &score, err)) return false;
    if (!isfinite(score.loss)) return diverged("the loss is", step, err);
    t->state.loss_scale = fsl_network_loss_scale(job->net);
    t->state.last = (fsl_metrics_row){
        .step = step,
        .loss = score.loss,
        .accuracy = (double)score.correct / fsl_batch_scored_images(fsl_network_batch(job->net)),
        .lr = optimizer.lr,
        .val_accuracy = NAN,
    };
    return true;
}

/* Fine-tuning on a few photos forgets some of what the first weights knew, and an average of the two keeps
 * most of both (Wortsman et al., 2022). As a part of the last step it is validated and saved like any other,
 * and a resumed run neither skips nor repeats it. The file has lain there since the run began, so it is held
 * to its checksum once it has been read. */
static bool blend_after_last_step(const trainer *t, fsl_error *err)
{
    const fsl_training *job = t->job;
    if (job->blend == 0 || t->state.last.step < job->schedule.steps) return true;
    uint64_t checksum;
    bool ok = fsl_weights_blend(job->start, job->net, job->blend, err);
    if (ok) ok = fsl_weights_checksum(&checksum, job->start, fsl_network_graph(job->net), err);
    if (ok && checksum != job->notes.blend.checksum)
        ok = fsl_reject(
            err, "%s has changed since the run began; put it back, or set model.weights to a copy of it",
            job->start->file->path);
    if (ok) return true;
    return fsl_context(err, "train.blend needs model.weights again for the last step");
}

/* Episodes that the first weights already get right give almost no gradient. */
static void warn_if_too_easy(const trainer *t)
{
    enum { STEPS_JUDGED = 10 };
    _Static_assert((int)STEPS_JUDGED <= (int)SMOOTHED_STEPS,
                   "the accuracy on show must still be a plain mean");
    bool is_due = t->state.last.step == STEPS_JUDGED && t->steps_taken == STEPS_JUDGED;
    if (is_due && fsl_network_graph(t->job->net)->head->episodic && t->shown_accuracy >= 0.95)
        fsl_warn("the first %d training episodes were %.0f%% right already, so they teach little; make them "
                 "harder "
                 "with more episode.ways or fewer episode.shots, or use the weights as they are with "
                 "train.steps=0",
                 STEPS_JUDGED, 100 * t->shown_accuracy);
}

static void account_step(trainer *t, double seconds, double waited)
{
    if (t->steps_taken++) {
        fsl_median_add(&t->step_times, seconds);
        t->timed_seconds += seconds;
        t->waited_seconds += waited;
    }
    const fsl_metrics_row *last = &t->state.last;
    double weight = 1.0 / FSL_MIN(t->steps_taken, SMOOTHED_STEPS);
    t->shown_loss += weight * (last->loss - t->shown_loss);
    t->shown_accuracy += weight * (last->accuracy - t->shown_accuracy);
    warn_if_too_easy(t);
    char detail[64];
    snprintf(detail, sizeof detail, "loss %.4g  accuracy %.1f%%", t->shown_loss, 100 * t->shown_accuracy);
    fsl_progress_update(&t->progress, last->step, detail);
    fsl_report_step(t->job->monitor, (fsl_step_figures){last->step, last->loss, last->accuracy, last->lr});
}

static bool run_steps(trainer *t, fsl_error *err)
{
    while (!t->stopping && t->state.last.step < t->job->schedule.steps) {
        double started = fsl_now(), waited = fsl_loader_waited(t->loader);
        if (!t->batch_loaded && !load_batch(t, t->state.last.step, err)) return false;
        if (!t->batch_loaded) break; /* only just after a save, so nothing is lost */
        if (!take_step(t, err)) return false;
        if (!blend_after_last_step(t, err)) return false;
        account_step(t, fsl_now() - started, fsl_loader_waited(t->loader) - waited);
        if (is_milestone(t->job, t->state.last.step) || precedes_blend(t->job, t->state.last.step)) {
            if (!probe_weights(t, err)) return false;
        }
        if (!close_step(t, precedes_blend(t->job, t->state.last.step), err)) return false;
    }
    if (t->stopping) *err = t->stop_reason;
    return !t->stopping;
}

static bool start(trainer *t, fsl_error *err)
{
    const fsl_training *job = t->job;
    int step = t->state.last.step;
    fsl_loader_settings loading = job->loading;
    loading.first_batch = step;
    t->probe_features = fsl_calloc(fsl_network_graph(job->net)->feature_width, sizeof(float), err);
    t->probe_image = t->probe_features ? fsl_calloc(image_bytes(job->net), 1, err) : NULL;
    t->labels =
        t->probe_image ? fsl_calloc(fsl_network_batch(job->net).images, sizeof *t->labels, err) : NULL;
    /* Saving at once shows a disk that is too small before any work is done, and leaves good weights
     * whatever the first steps do. */
    if (!t->labels) return false;
    if (!fsl_loader_start(&t->loader, job->set, &loading, err)) return false;
    if (fsl_group_leads(t->group) &&
        !fsl_metrics_open(&t->metrics, job->paths.metrics, job->paths.events, step, job->schedule.steps, err))
        return false;
    if (!close_step(t, true, err)) return false;
    t->progress = fsl_progress_start(job->monitor, "train", "step", step, job->schedule.steps);
    return true;
}

bool fsl_train(fsl_training_result *result, const fsl_training *training, const fsl_training_state *resumed,
               fsl_error *err)
{
    fsl_training_state fresh = {
        .last = {0, NAN, NAN, NAN, NAN}, .best_accuracy = NAN, .loss_scale = fsl_loss_scale_start()};
    fsl_group *group = fsl_network_group(training->net);
    *result = (fsl_training_result){.state = resumed ? *resumed : fresh,
                                    .saved = resumed && fsl_group_leads(group)};
    trainer *t = fsl_calloc(1, sizeof *t, err);
    if (!t) return false;
    t->job = training;
    t->group = group;
    t->result = result;
    t->state = result->state;
    bool ok = start(t, err);
    if (ok) ok = run_steps(t, err);
    fsl_progress_end(&t->progress);
    result->step_seconds = fsl_median_finish(&t->step_times);
    result->waited_seconds = t->waited_seconds;
    result->wait_share = t->timed_seconds > 0 ? t->waited_seconds / t->timed_seconds : NAN;
    fsl_metrics_close(t->metrics);
    fsl_loader_free(t->loader);
    free(t->labels);
    free(t->probe_image);
    free(t->probe_features);
    free(t);
    if (!ok) return false;
    return fsl_may_go_on(training->monitor, err);
}
