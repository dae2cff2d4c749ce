#include "job/planning.h"

#include <assert.h>

#include "backend/open.h"
#include "base/alloc.h"
#include "base/log.h"
#include "base/units.h"
#include "job/inference.h"
#include "job/memory.h"
#include "job/precision.h"
#include "job/sharing.h"

static size_t within_card(const fsl_job *job, size_t budget)
{
    return job->backend->host_memory ? budget : FSL_MIN(budget, job->memory.free);
}

bool fsl_job_open_device(fsl_job *job, fsl_error *err)
{
    if (job->backend) return true;
    const fsl_config *config = &job->config;
    fsl_backend_options device = {.device = config->device,
                                  .described_card = job->inputs.described_card,
                                  .threads = fsl_config_kernel_threads(config),
                                  .tf32 = config->tf32,
                                  .deterministic = config->deterministic,
                                  .cuda_graphs = config->cuda_graphs,
                                  .place = job->group ? job->group->on_machine.rank : 0};
    if (!fsl_backend_open(&job->backend, &device, err) || !fsl_job_share_device(job, err)) return false;
    size_t budget = config->memory.budget, held = within_card(job, budget);
    if (held < budget)
        fsl_note("%s is %s, more than the card has free, so it is held to %s",
                 fsl_config_where(config, &config->memory.budget).text,
                 fsl_bytes_text_beside(budget, held).text, fsl_bytes_text_beside(held, budget).text);
    return true;
}

void fsl_job_close_device(fsl_job *job)
{
    fsl_job_unplan(job);
    fsl_backend_close(job->backend);
    job->backend = NULL;
}

static bool require_precision(const fsl_job *job, fsl_error *err)
{
    return fsl_job_require_precision(job, fsl_job_precision(job), err) ||
           fsl_context(err, "%s", fsl_config_where(&job->config, &job->config.precision).text);
}

/* Of the heads, only the linear one is still there after training. */
static const fsl_head *head_of(const fsl_job *job)
{
    if (fsl_job_trains(job)) return fsl_head_of(job->config.model.head);
    return fsl_head_of(job->classes ? FSL_HEAD_LINEAR : FSL_HEAD_PROTO);
}

static bool build_graph(fsl_job *job, fsl_error *err)
{
    const fsl_config *config = &job->config;
    fsl_graph_options options = {
        .input = {config->data.image_size.height, config->data.image_size.width, config->data.channels},
        .precision = fsl_job_precision(job),
        .head = head_of(job),
        .classes = job->classes,
        .freeze_bn = config->model.freeze_bn,
        .freeze = (const char *const *)config->model.freeze.items,
        .freeze_count = fsl_job_trains(job) ? config->model.freeze.count : 0};
    return job->model_text ? fsl_graph_parse(&job->graph, config->model.name, job->model_text, &options, err)
                           : fsl_graph_load(&job->graph, config->model.name, &options, err);
}

/* Training can start a new linear head; anything else goes without one. */
static bool drop_misfit_head(fsl_job *job, fsl_error *err)
{
    if (fsl_job_trains(job) || !job->classes || fsl_weights_fit_classifier(job->weights, job->graph))
        return true;
    fsl_warn("%s: its linear head does not take this network's %d features, so it is not used",
             job->weights->file->path, job->graph->feature_width);
    fsl_job_unplan(job);
    free(job->class_names);
    job->class_names = NULL;
    job->classes = 0;
    return build_graph(job, err);
}

static bool build_model(fsl_job *job, fsl_error *err)
{
    bool loads_weights = job->weights && job->inputs.purpose != FSL_JOB_FORECAST && !job->is_what_if;
    return build_graph(job, err) && (!loads_weights || (fsl_weights_check(job->weights, job->graph, err) &&
                                                        drop_misfit_head(job, err)));
}

bool fsl_job_replan(fsl_job *job, fsl_batch_shape batch, fsl_plan_request request, fsl_error *err)
{
    assert(!job->network);
    fsl_plan *plan;
    request.budget = within_card(job, request.budget);
    if (!fsl_job_require_image_each(job, batch, err) ||
        !fsl_planner_plan(job->planner, &plan, batch, request, err))
        return false;
    fsl_plan_free(job->plan);
    job->plan = plan;
    job->request = request;
    job->host_bytes = fsl_job_host_bytes(job, batch);
    job->fits = fsl_job_has_room(job, plan->peak_bytes, job->host_bytes);
    return true;
}

fsl_plan_request fsl_job_stated_request(const fsl_config *config)
{
    if (config->memory.budget && !fsl_config_stated(config, &config->memory.plan))
        return (fsl_plan_request){FSL_PLAN_BUDGET, config->memory.budget};
    return (fsl_plan_request){.kind = (fsl_plan_kind)config->memory.plan};
}

static bool tighten(fsl_job *job, fsl_error *err)
{
    size_t wanted = job->plan->peak_bytes, room = fsl_job_room(job, job->host_bytes);
    double seconds = job->plan->training.work.seconds;
    if (!fsl_job_replan(job, job->plan->share.whole, (fsl_plan_request){FSL_PLAN_BUDGET, room}, err))
        return false;
    if (job->fits)
        fsl_warn(
            "the plan took %s and only %s is free, so it was tightened to %s; steps are predicted to take "
            "%.2f times as long. The batch and the gradients are the same",
            fsl_bytes_text_beside(wanted, room).text, fsl_bytes_text_beside(room, wanted).text,
            fsl_bytes_text(job->plan->peak_bytes).text, job->plan->training.work.seconds / seconds);
    return true;
}

/* A budget that the run's plan was not made for asks for a plan of its own, unless memory is too short. */
static bool may_keep_resumed_plan(const fsl_job *job, fsl_batch_shape batch)
{
    size_t budget = job->config.memory.budget;
    return job->inputs.resumed && (!budget || job->inputs.resumed->plan.budget == budget ||
                                   budget > fsl_job_room(job, fsl_job_host_bytes(job, batch)));
}

static bool choose_plan(fsl_job *job, fsl_batch_shape batch, fsl_error *err)
{
    const fsl_config *config = &job->config;
    bool flexible = job->inputs.purpose == FSL_JOB_TRAIN && !job->is_what_if &&
                    !fsl_config_stated(config, &config->memory.plan);
    if (flexible && may_keep_resumed_plan(job, batch)) {
        if (!fsl_job_replan(job, batch, job->inputs.resumed->plan, err)) return false;
        if (job->fits) return true;
    }
    return fsl_job_replan(job, batch, fsl_job_stated_request(config), err) &&
           (job->fits || !flexible || tighten(job, err));
}

/* Every process chooses as rank 0 does, for the largest share. Those with an image less then need a plan of
 * their own, since their chunks differ. Its passes and its exchanges are the same. */
static bool choose_plan_for_share(fsl_job *job, fsl_batch_shape batch, fsl_error *err)
{
    fsl_rank process = fsl_job_process(job);
    fsl_planner_share(job->planner, (fsl_rank){0, process.ranks});
    if (!choose_plan(job, batch, err)) return false;
    if (process.rank == 0) return true;
    size_t largest_peak = job->plan->peak_bytes;
    bool largest_fits = job->fits;
    fsl_planner_share(job->planner, process);
    if (!fsl_job_replan(job, batch, job->request, err)) return false;
    bool has_grown = largest_fits && !job->fits && job->request.kind >= FSL_PLAN_FAST;
    return !has_grown || fsl_job_replan(job, batch, (fsl_plan_request){FSL_PLAN_BUDGET, largest_peak}, err);
}

bool fsl_job_plan(fsl_job *job, fsl_error *err)
{
    const fsl_config *config = &job->config;
    bool trains = fsl_job_trains(job);
    fsl_batch_shape batch =
        trains ? fsl_config_batch(config) : (fsl_batch_shape){.images = fsl_inference_batch_size(config)};
    int optimizer_slots = trains ? fsl_optimizer_slots(config->train.optimizer) : 0;
    return fsl_job_open_device(job, err) && require_precision(job, err) && build_model(job, err) &&
           fsl_planner_create(&job->planner, job->graph, &job->backend->costs, optimizer_slots, err) &&
           choose_plan_for_share(job, batch, err);
}

static void forget_plan(fsl_job *job)
{
    job->network = NULL;
    job->plan = NULL;
    job->planner = NULL;
    job->graph = NULL;
}

void fsl_job_unplan(fsl_job *job)
{
    fsl_network_free(job->network);
    fsl_plan_free(job->plan);
    fsl_planner_free(job->planner);
    fsl_graph_free(job->graph);
    forget_plan(job);
}

fsl_job fsl_job_what_if(const fsl_job *job)
{
    assert(job->backend);
    fsl_job copy = *job;
    forget_plan(&copy);
    copy.is_what_if = true;
    return copy;
}
