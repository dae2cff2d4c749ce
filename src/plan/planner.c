#include "plan/planner.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "plan/builder.h"
#include "plan/check.h"
#include "plan/exchanges.h"
#include "plan/frontier.h"
#include "plan/resident.h"
#include "plan/searches.h"

/* These are exponents of fsl_trade. */
static const double fast_exponent = 0.25;  /* 1% more time must save 4% of the shelf and scratch */
static const double paced_exponent = 0.4;  /* or 2.5%, where the time of `reuse` is a limit as well */
static const double balanced_exponent = 2; /* 2% more time must save 1% of the whole arena */

static const double balanced_slack = 1.3; /* over `fast`, in time and in arithmetic */
static const double forward_slack =
    1.1; /* a forward pass may take this much more than its share of arithmetic */

/* A step's schedules, by the search that found them. The frontier of each kind of search takes in the kinds
 * before it too, and is for the planner's present batch. All are made on first use. */
typedef struct {
    fsl_step step;
    fsl_searches searches;
    fsl_frontier *frontiers[FSL_SEARCH_KIND_COUNT];
} searched_step;

struct fsl_planner {
    const fsl_graph *graph;
    int optimizer_slots;
    searched_step evaluation, training;
    fsl_frontier *small_shelves; /* the part of the last training frontier that has its smallest point */
    fsl_step unfused_step;
    fsl_conv_costs convs;
    fsl_rank process;
    fsl_batch_share share;
    bool singly;
};

/* A point, with the frontier that can turn it into a program. */
typedef struct {
    fsl_frontier *frontier;
    const fsl_frontier_point *point;
} choice;

static bool build_step(const fsl_planner *planner, fsl_step *step, fsl_step_kind kind, const fsl_costs *costs,
                       fsl_error *err)
{
    const fsl_graph *graph = planner->graph;
    if (!fsl_step_build(step, graph, kind, err)) return false;
    step->optimizer_slots = planner->optimizer_slots;
    if (graph->precision != FSL_FLOAT32 && costs->input_channel_multiple)
        fsl_step_pad_input(step, costs->input_channel_multiple);
    return true;
}

static bool prepare(fsl_planner *planner, fsl_costs *costs, fsl_error *err)
{
    const fsl_graph *graph = planner->graph;
    if (!costs->runs_precision[graph->precision])
        return fsl_reject(err, "the device cannot compute in %s; use precision: auto",
                          fsl_precision_name(graph->precision));
    if (!build_step(planner, &planner->evaluation.step, FSL_STEP_EVALUATE, costs, err)) return false;
    if (planner->optimizer_slots == 0)
        return fsl_conv_costs_init(&planner->convs, &planner->evaluation.step, costs, err);
    assert(graph->head);
    return build_step(planner, &planner->training.step, FSL_STEP_TRAIN, costs, err) &&
           build_step(planner, &planner->unfused_step, FSL_STEP_TRAIN_UNFUSED, costs, err) &&
           fsl_conv_costs_init(&planner->convs, &planner->training.step, costs, err);
}

bool fsl_planner_create(fsl_planner **out, const fsl_graph *graph, fsl_costs *costs, int optimizer_slots,
                        fsl_error *err)
{
    *out = fsl_calloc(1, sizeof **out, err);
    if (!*out) return false;
    (*out)->graph = graph;
    (*out)->optimizer_slots = optimizer_slots;
    if (prepare(*out, costs, err)) return true;
    fsl_planner_free(*out);
    *out = NULL;
    return false;
}

static void forget_frontiers(fsl_planner *planner)
{
    fsl_frontier_free(planner->small_shelves);
    planner->small_shelves = NULL;
    for (fsl_search_kind kind = 0; kind < FSL_SEARCH_KIND_COUNT; kind++) {
        fsl_frontier_free(planner->evaluation.frontiers[kind]);
        fsl_frontier_free(planner->training.frontiers[kind]);
        planner->evaluation.frontiers[kind] = planner->training.frontiers[kind] = NULL;
    }
}

void fsl_planner_free(fsl_planner *planner)
{
    if (!planner) return;
    forget_frontiers(planner);
    fsl_searches_release(&planner->evaluation.searches);
    fsl_searches_release(&planner->training.searches);
    fsl_conv_costs_release(&planner->convs);
    fsl_step_release(&planner->evaluation.step);
    fsl_step_release(&planner->training.step);
    fsl_step_release(&planner->unfused_step);
    free(planner);
}

static bool find_schedules_up_to(fsl_planner *planner, searched_step *searched, fsl_search_kind last,
                                 fsl_error *err)
{
    return fsl_searches_finish(&searched->searches, last, &searched->step, &planner->convs, err);
}

static fsl_search_kind last_search_for(const fsl_planner *planner, fsl_plan_kind kind)
{
    if (kind <= FSL_PLAN_FAST) return FSL_SEARCH_NO_REPEATS;
    return kind == FSL_PLAN_BALANCED && planner->training.step.pass_count != 2 ? FSL_SEARCH_MODEST
                                                                               : FSL_SEARCH_ALL;
}

bool fsl_planner_search_ahead(fsl_planner *planner, fsl_plan_kind plan, fsl_error *err)
{
    searched_step *searched = &planner->training;
    if (plan < FSL_PLAN_FAST) return true;
    return fsl_searches_start(&searched->searches, last_search_for(planner, plan), &searched->step,
                              &planner->convs, err);
}

static bool open_frontier(fsl_planner *planner, choice *out, searched_step *searched, fsl_search_kind last,
                          fsl_error *err)
{
    if (!find_schedules_up_to(planner, searched, last, err)) return false;
    fsl_frontier **frontier = &searched->frontiers[last];
    if (!*frontier && !fsl_frontier_create(frontier, searched->searches.schedules, (size_t)last + 1, SIZE_MAX,
                                           &planner->convs, planner->share, err))
        return false;
    out->frontier = *frontier;
    return true;
}

static bool choose_by_trade(fsl_planner *planner, choice *out, searched_step *searched, fsl_search_kind last,
                            fsl_trade trade, fsl_error *err)
{
    return open_frontier(planner, out, searched, last, err) &&
           fsl_frontier_best_trade(out->frontier, &out->point, trade, err);
}

static bool choose_within(fsl_planner *planner, choice *out, searched_step *searched, fsl_search_kind last,
                          size_t bytes, fsl_error *err)
{
    return open_frontier(planner, out, searched, last, err) &&
           fsl_frontier_fastest(out->frontier, &out->point, bytes, err);
}

static fsl_trade unlimited_trade(double exponent, size_t fixed_bytes)
{
    return (fsl_trade){exponent, fixed_bytes, INFINITY, INFINITY, SIZE_MAX};
}

static bool build_whole_batch(fsl_planner *planner, fsl_program *out, fsl_sharing sharing, fsl_error *err)
{
    fsl_schedule schedule;
    fsl_builder builder = {0};
    fsl_pass_settings settings = {.allowance = SIZE_MAX};
    bool ok =
        fsl_schedule_single_pass(&schedule, &planner->unfused_step, err) &&
        fsl_builder_init(&builder, &planner->unfused_step, &planner->convs, planner->share, sharing, err) &&
        fsl_builder_set_chunk(&builder, &settings, planner->share.images, err) &&
        fsl_builder_program(&builder, out, &schedule, &settings, err);
    fsl_builder_release(&builder);
    fsl_schedule_release(&schedule);
    return ok;
}

/* A step of one pass stores nothing, so only its chunks could keep pace, and only the whole batch does. */
static bool keeps_pace(const fsl_planner *planner)
{
    return planner->convs.device->fast_keeps_pace && !planner->training.step.head_by_image;
}

/* The most time that `fast` may take. */
static bool time_limit_of_fast(fsl_planner *planner, double *seconds, fsl_error *err)
{
    *seconds = INFINITY;
    if (!keeps_pace(planner)) return true;
    fsl_program reuse = {0};
    bool ok = build_whole_batch(planner, &reuse, FSL_SHARE_BY_LIFETIME, err);
    *seconds = reuse.work.seconds;
    fsl_program_release(&reuse);
    return ok;
}

/* With no shelf, the weights dwarf what slow algorithms would save, so then they count too. */
static bool choose_fast(fsl_planner *planner, choice *out, size_t resident_bytes, fsl_error *err)
{
    size_t fixed_bytes = planner->training.step.head_by_image ? resident_bytes : 0;
    fsl_trade trade = unlimited_trade(keeps_pace(planner) ? paced_exponent : fast_exponent, fixed_bytes);
    if (!time_limit_of_fast(planner, &trade.most_seconds, err)) return false;
    return choose_by_trade(planner, out, &planner->training, FSL_SEARCH_NO_REPEATS, trade, err);
}

static double multiply_adds_before(const fsl_step *step, int end)
{
    double total = 0;
    for (int node = 0; node < end; node++)
        total += fsl_node_multiply_adds(step, &step->nodes[node]);
    return total;
}

static double least_multiply_adds(const fsl_step *step)
{
    return multiply_adds_before(step, step->node_count);
}

/* `fast` itself is within these limits, so there is always a point. */
static bool choose_balanced(fsl_planner *planner, choice *out, size_t resident_bytes, fsl_error *err)
{
    choice fast;
    if (!choose_fast(planner, &fast, resident_bytes, err)) return false;
    fsl_trade trade = {.exponent = balanced_exponent,
                       .fixed_bytes = resident_bytes,
                       .most_seconds = balanced_slack * fast.point->seconds,
                       .most_multiply_adds = balanced_slack * least_multiply_adds(&planner->training.step),
                       .most_bytes = fast.point->bytes};
    /* With two passes, one more forward pass empties the shelf. That is always allowed, whatever it costs. */
    const fsl_step *step = &planner->training.step;
    double least = least_multiply_adds(step),
           storing_nothing = least + multiply_adds_before(step, step->head);
    if (step->pass_count == 2 && least > 0) {
        trade.most_multiply_adds = fmax(trade.most_multiply_adds, storing_nothing * (1 + 1e-9));
        trade.most_seconds =
            fmax(trade.most_seconds, forward_slack * storing_nothing / least * fast.point->seconds);
    }
    return choose_by_trade(planner, out, &planner->training, last_search_for(planner, FSL_PLAN_BALANCED),
                           trade, err);
}

static bool open_small_shelves(fsl_planner *planner, size_t most_shelf_bytes, fsl_error *err)
{
    fsl_frontier_free(planner->small_shelves);
    return fsl_frontier_create(&planner->small_shelves, planner->training.searches.schedules,
                               FSL_SEARCH_KIND_COUNT, most_shelf_bytes, &planner->convs, planner->share, err);
}

/* Weighing a schedule is slow, and one whose shelves alone take more than the plan with none cannot win. */
static bool choose_min(fsl_planner *planner, choice *out, fsl_error *err)
{
    if (planner->training.frontiers[FSL_SEARCH_ALL])
        return choose_within(planner, out, &planner->training, FSL_SEARCH_ALL, 0, err);
    if (!find_schedules_up_to(planner, &planner->training, FSL_SEARCH_ALL, err)) return false;
    if (!open_small_shelves(planner, 0, err)) return false;
    if (!fsl_frontier_fastest(planner->small_shelves, &out->point, 0, err)) return false;
    if (!open_small_shelves(planner, out->point->bytes / (size_t)planner->share.images, err)) return false;
    out->frontier = planner->small_shelves;
    return fsl_frontier_fastest(out->frontier, &out->point, 0, err);
}

/* `room` is what a budget leaves for the shelf and scratch. */
static bool build_training(fsl_planner *planner, fsl_plan *plan, size_t room, fsl_error *err)
{
    fsl_program *out = &plan->training;
    choice chosen;
    bool ok;
    switch (plan->kind) {
    case FSL_PLAN_NAIVE: return build_whole_batch(planner, out, FSL_SHARE_NOTHING, err);
    case FSL_PLAN_INPLACE: return build_whole_batch(planner, out, FSL_SHARE_IN_PLACE, err);
    case FSL_PLAN_REUSE: return build_whole_batch(planner, out, FSL_SHARE_BY_LIFETIME, err);
    case FSL_PLAN_FAST: ok = choose_fast(planner, &chosen, plan->resident.bytes, err); break;
    case FSL_PLAN_BALANCED: ok = choose_balanced(planner, &chosen, plan->resident.bytes, err); break;
    case FSL_PLAN_MIN: ok = choose_min(planner, &chosen, err); break;
    default: ok = choose_within(planner, &chosen, &planner->training, FSL_SEARCH_ALL, room, err);
    }
    return ok && fsl_frontier_program(chosen.frontier, out, chosen.point, err);
}

static bool build_singly(fsl_planner *planner, fsl_program *out, fsl_error *err)
{
    const fsl_step *step = &planner->evaluation.step;
    fsl_schedule schedule;
    fsl_builder builder = {0};
    fsl_pass_settings settings = {.allowance = SIZE_MAX, .holds_weights = true};
    bool ok = fsl_schedule_single_pass(&schedule, step, err);
    if (ok)
        ok = fsl_builder_init(&builder, step, &planner->convs, planner->share, FSL_SHARE_BY_LIFETIME, err);
    if (ok) ok = fsl_builder_set_chunk(&builder, &settings, 1, err);
    if (ok) ok = fsl_builder_program(&builder, out, &schedule, &settings, err);
    fsl_builder_release(&builder);
    fsl_schedule_release(&schedule);
    return ok;
}

/* Evaluation is one pass, so there is nothing to repeat. With no limit on its room it makes the trade of
 * `fast`, but counts the weights too, since they dwarf what slow algorithms would save. */
static bool build_evaluation(fsl_planner *planner, fsl_plan *plan, size_t room, fsl_error *err)
{
    searched_step *step = &planner->evaluation;
    bool limited = planner->optimizer_slots || plan->kind >= FSL_PLAN_MIN;
    if (planner->singly) {
        if (!build_singly(planner, &plan->evaluation, err)) return false;
        if (!limited || plan->evaluation.scratch_bytes <= room) return true;
        fsl_program_release(&plan->evaluation);
    }
    fsl_trade trade = unlimited_trade(fast_exponent, plan->resident.bytes);
    choice chosen;
    return (limited ? choose_within(planner, &chosen, step, FSL_SEARCH_NO_REPEATS, room, err)
                    : choose_by_trade(planner, &chosen, step, FSL_SEARCH_NO_REPEATS, trade, err)) &&
           fsl_frontier_program(chosen.frontier, &plan->evaluation, chosen.point, err);
}

static size_t program_bytes(const fsl_program *program, int images)
{
    return fsl_size_add(fsl_size_mul(program->shelf_bytes, (size_t)images), program->scratch_bytes);
}

static bool build_programs(fsl_planner *planner, fsl_plan *plan, fsl_plan_request request, fsl_error *err)
{
    size_t budget = request.kind == FSL_PLAN_BUDGET ? request.budget : 0;
    size_t room = budget - FSL_MIN(budget, plan->resident.bytes);
    if (planner->optimizer_slots) {
        if (!build_training(planner, plan, room, err)) return false;
        room = program_bytes(&plan->training, plan->share.images); /* validation takes no more, if it can */
    }
    return build_evaluation(planner, plan, room, err);
}

static void add_up(fsl_plan *plan, const fsl_costs *costs)
{
    int images = plan->share.images;
    plan->peak_bytes = fsl_size_add(plan->resident.bytes, FSL_MAX(program_bytes(&plan->training, images),
                                                                  program_bytes(&plan->evaluation, images)));
    plan->lower_bound_bytes = fsl_size_add(
        plan->resident.bytes, FSL_MAX(plan->training.lower_bound_bytes, plan->evaluation.lower_bound_bytes));

    const fsl_program *program = fsl_plan_main_program(plan);
    double head = fsl_head_needs_of(program->step, plan->share.whole, costs).multiply_adds;
    double least = images * least_multiply_adds(program->step) + head;
    double planned = program->work.multiply_adds + program->work.attention_multiply_adds + head;
    plan->arithmetic_ratio = least > 0 ? planned / least : 1;

    /* Only now, so that the choice of a plan, and with it the bits, is the same with and without replays. */
    fsl_work *training = &plan->training.work;
    if (!costs->replays) training->seconds += (double)training->calls * costs->host_call_seconds;
    training->seconds += fsl_plan_exchanges(plan, costs).seconds;
}

void fsl_planner_share(fsl_planner *planner, fsl_rank process)
{
    planner->process = process;
}

void fsl_planner_embed_singly(fsl_planner *planner)
{
    planner->singly = true;
}

bool fsl_planner_plan(fsl_planner *planner, fsl_plan **out, fsl_batch_shape batch, fsl_plan_request request,
                      fsl_error *err)
{
    fsl_batch_share share = fsl_batch_share_of(batch, planner->process);
    assert(share.images > 0);
    if (memcmp(&share, &planner->share, sizeof share) != 0) forget_frontiers(planner);
    planner->share = share;

    *out = NULL;
    fsl_plan *plan = fsl_calloc(1, sizeof *plan, err);
    if (!plan) return false;
    *plan = (fsl_plan){.graph = planner->graph, .kind = request.kind, .share = share};
    fsl_costs *costs = planner->convs.device;
    if (!fsl_resident_lay_out(&plan->resident, planner->graph, share, planner->optimizer_slots, costs, err) ||
        !build_programs(planner, plan, request, err))
        goto fail;
    add_up(plan, costs);
    if (!fsl_plan_check(plan, costs, err)) goto fail;
    *out = plan;
    return true;
fail:
    fsl_plan_free(plan);
    return false;
}
