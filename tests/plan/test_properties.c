/* FSL_SEEDS sets how many random jobs are tried. */
#include "testing.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"
#include "graph/ops.h"
#include "random_jobs.h"
#include "runtime/heads.h"
#include "runtime/network_state.h"
#include "spy.h"

enum { MOST_VALUES = 1 << 20, BUDGETS = 12 };

/* The loss, then the gradients, the running statistics and an evaluation's features. */
typedef struct {
    float loss, values[3][MOST_VALUES];
    size_t counts[3];
} outcome;

static uint64_t seed_count(void)
{
    const char *stated = getenv("FSL_SEEDS");
    return stated ? strtoull(stated, NULL, 10) : 40;
}

static float *append(outcome *out, int part, size_t count)
{
    out->counts[part] += count;
    assert_in_range(out->counts[part], 0, MOST_VALUES);
    return out->values[part] + out->counts[part] - count;
}

static void read_outcome(outcome *out, fsl_network *net, const uint8_t *pixels)
{
    fsl_error err;
    const fsl_graph *graph = fsl_network_graph(net);
    memset(out->counts, 0, sizeof out->counts);
    for (int i = 0; i < graph->parameter_count; i++) {
        int part = !graph->parameters[i].trained;
        REQUIRE_OK(fsl_network_read(net, i, part ? FSL_SLOT_VALUE : FSL_SLOT_FIRST_MOMENT,
                                    append(out, part, graph->parameters[i].count), &err));
    }
    int images = fsl_network_batch(net).images - 2;
    float *features = append(out, 2, (size_t)images * (size_t)graph->feature_width);
    REQUIRE_OK(fsl_network_embed(net, pixels, images, features, NULL, &err));
}

/* Two steps at a rate of 0, so that the second finds what the first left in the arena. */
static void run(outcome *out, const random_job *job, const fsl_plan *plan)
{
    static uint8_t pixels[MOST_VALUES];
    int32_t labels[64];
    fsl_error err;
    fsl_network *net;
    fsl_network_options options = {
        {0.5F, 0.4F, 0.3F}, {0.2F, 0.3F, 0.4F}, (fsl_distance)(job->seed % 3), .scale = 0.5F};
    REQUIRE_OK(fsl_network_create(&net, plan, job->device, &options, &err));
    REQUIRE_OK(fsl_network_initialize(net, job->seed, &err));
    net->executor.arena.guarded = true;
    REQUIRE_OK(
        fsl_network_set_loss_scale(net, (fsl_loss_scale){.scale = 4}, &err)); /* so no step is dropped */
    fsl_random random = fsl_random_for(job->seed, "batch", 0);
    for (int step = 1; step <= 2; step++) {
        for (size_t i = 0; i < plan->resident.pixel_bytes; i++)
            pixels[i] = (uint8_t)fsl_random_bits(&random);
        for (int i = 0; i < job->batch.images; i++)
            labels[i] = (int32_t)fsl_random_below(&random, fsl_head_outputs(job->graph, job->batch));
        fsl_score score;
        fsl_tally before = spy_tally();
        size_t allocations = fsl_alloc_count();
        REQUIRE_OK(fsl_network_load_batch(net, pixels, labels, &err));
        REQUIRE_OK(fsl_network_start_step(net, &(fsl_optimizer){.momentum = 0.5, .step = step}, &err));
        REQUIRE_OK(fsl_network_finish_step(net, &score, &err));
        fsl_tally after = spy_tally();
        assert_int_equal(after.calls - before.calls, plan->training.work.calls);
        assert_int_equal(after.moved_bytes - before.moved_bytes, (size_t)plan->training.work.moved_bytes);
        assert_int_equal(after.copied_bytes - before.copied_bytes, (size_t)plan->training.work.copied_bytes);
        assert_int_equal(fsl_alloc_count(), allocations);
        out->loss = score.loss;
    }
    read_outcome(out, net, pixels);
    fsl_network_free(net);
}

static double norm_of(const float *values, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += pow(values[i], 2);
    return sqrt(sum);
}

static void require_close(const char *what, const float *ours, const float *naive, size_t count, double floor,
                          const random_job *job, const fsl_plan *plan)
{
    double difference = 0, size = norm_of(naive, count);
    for (size_t i = 0; i < count; i++)
        difference += pow((double)ours[i] - naive[i], 2);
    REQUIRE(sqrt(difference) <= 1e-4 * size + floor, "seed %d, %s: %s differs by %g in %g", (int)job->seed,
            fsl_plan_kind_name(plan->kind), what, sqrt(difference), size);
}

/* A gradient's terms may cancel, as those of a shift do that only BatchNorm sees. What is left is their
 * rounding, for which each tensor is allowed a hundredth of what all of them are allowed together. */
static void require_same(const outcome *ours, const outcome *naive, const random_job *job,
                         const fsl_plan *plan)
{
    REQUIRE(fabsf(ours->loss - naive->loss) <= 1e-5F * (1 + naive->loss), "seed %d, %s: loss", (int)job->seed,
            fsl_plan_kind_name(plan->kind));
    require_close("the features", ours->values[2], naive->values[2], naive->counts[2], 1e-7, job, plan);
    double floors[2] = {1e-6 * norm_of(naive->values[0], naive->counts[0]) + 1e-7, 1e-7};
    size_t at[2] = {0};
    for (int i = 0; i < job->graph->parameter_count; i++) {
        const fsl_parameter *p = &job->graph->parameters[i];
        int part = !p->trained;
        require_close(p->name, ours->values[part] + at[part], naive->values[part] + at[part], p->count,
                      floors[part], job, plan);
        at[part] += p->count;
    }
}

/* Budgets from the smallest plan's peak up to twice the fast one's. */
static size_t budget_at(random_job *job, int index)
{
    fsl_plan *min = random_job_plan(job, FSL_PLAN_MIN, 0), *fast = random_job_plan(job, FSL_PLAN_FAST, 0);
    double ratio = 2.0 * (double)fast->peak_bytes / (double)min->peak_bytes;
    size_t budget = (size_t)((double)min->peak_bytes * pow(ratio, (double)index / BUDGETS));
    fsl_plan_free(min);
    fsl_plan_free(fast);
    return budget;
}

TEST(every_plan_computes_what_naive_does_in_the_calls_that_it_states)
{
    static outcome naive, other;
    int ragged = 0, recomputing = 0;
    for (uint64_t seed = 0; seed < seed_count(); seed++) {
        random_job job = random_job_open(seed, FSL_FLOAT32);
        for (int i = 0; i < FSL_PLAN_BUDGET + 3; i++) {
            fsl_plan_kind kind = (fsl_plan_kind)FSL_MIN(i, FSL_PLAN_BUDGET);
            fsl_plan *plan =
                random_job_plan(&job, kind, budget_at(&job, FSL_MAX(1, 1 + 2 * (i - FSL_PLAN_BUDGET))));
            run(i ? &other : &naive, &job, plan);
            if (i) require_same(&other, &naive, &job, plan);
            ragged += job.batch.images % plan->training.passes[0].chunk != 0;
            recomputing += plan->arithmetic_ratio > 1.01;
            fsl_plan_free(plan);
        }
        random_job_close(&job);
    }
    REQUIRE(ragged >= (int)seed_count() / 2 && recomputing >= (int)seed_count(), "%d and %d", ragged,
            recomputing);
}

/* The whole-batch plans round between BatchNorm, add and ReLU, so here `fast` is the measure. */
TEST(in_16_bits_chunks_and_recomputation_change_nothing)
{
    static outcome fast, other;
    for (uint64_t seed = 0; seed < seed_count() / 2; seed++) {
        random_job job = random_job_open(3000 + seed, seed % 2 ? FSL_FLOAT16 : FSL_BFLOAT16);
        for (fsl_plan_kind kind = FSL_PLAN_REUSE; kind <= FSL_PLAN_MIN; kind++) {
            fsl_plan *plan = random_job_plan(&job, kind, 0);
            run(kind == FSL_PLAN_FAST ? &fast : &other, &job, plan);
            if (kind > FSL_PLAN_FAST) require_same(&other, &fast, &job, plan);
            fsl_plan_free(plan);
        }
        random_job_close(&job);
    }
}

TEST(a_budget_holds_and_a_larger_one_is_never_slower)
{
    for (uint64_t seed = 0; seed < seed_count(); seed++) {
        random_job job = random_job_open(1000 + seed, (fsl_precision)(seed % FSL_PRECISION_COUNT));
        double seconds = INFINITY;
        for (int i = 0; i <= BUDGETS; i++) {
            size_t budget = budget_at(&job, i);
            fsl_plan *plan = random_job_plan(&job, FSL_PLAN_BUDGET, budget);
            REQUIRE(plan->lower_bound_bytes <= plan->peak_bytes && plan->peak_bytes <= budget, "seed %d",
                    (int)job.seed);
            REQUIRE(plan->training.work.seconds <= seconds * (1 + 1e-12), "seed %d is slower", (int)job.seed);
            seconds = plan->training.work.seconds;
            fsl_plan_free(plan);
        }
        random_job_close(&job);
    }
}

static size_t training_bytes(const fsl_plan *plan)
{
    return plan->resident.bytes + (size_t)plan->share.whole.images * plan->training.shelf_bytes +
           plan->training.scratch_bytes;
}

static double with_one_more_forward_pass(const fsl_step *step)
{
    double forward = 0, all = 0;
    for (const fsl_node *node = step->nodes; node < step->nodes + step->node_count; node++) {
        all += fsl_node_multiply_adds(step, node);
        forward += node->backward ? 0 : fsl_node_multiply_adds(step, node);
    }
    return 1 + forward / all;
}

TEST(the_random_jobs_have_every_op)
{
    bool seen[FSL_OP_COUNT] = {false};
    for (uint64_t seed = 0; seed < 40; seed++) {
        random_job job = random_job_open(seed, FSL_FLOAT32);
        for (int i = 0; i < job.graph->layer_count; i++)
            seen[job.graph->layers[i].op] = true;
        random_job_close(&job);
    }
    for (fsl_op op = 0; op < FSL_OP_COUNT; op++)
        REQUIRE(seen[op], "none has %s", fsl_op_definition(op)->name);
}

TEST(named_plans_keep_their_definitions)
{
    for (uint64_t seed = 0; seed < seed_count(); seed++) {
        random_job job = random_job_open(2000 + seed, (fsl_precision)(seed % FSL_PRECISION_COUNT));
        fsl_plan *plans[FSL_PLAN_KIND_COUNT];
        for (fsl_plan_kind kind = 0; kind < FSL_PLAN_KIND_COUNT; kind++)
            plans[kind] = random_job_plan(&job, kind, 1);
        const fsl_plan *fast = plans[FSL_PLAN_FAST], *balanced = plans[FSL_PLAN_BALANCED];
        double again = fast->training.pass_count == 2 ? with_one_more_forward_pass(fast->training.step) : 1;
        REQUIRE(fast->arithmetic_ratio == 1 && balanced->arithmetic_ratio <= fmax(1.3, again) + 1e-8 &&
                    balanced->training.work.seconds <=
                        (fmax(1.3, 1.1 * again) + 1e-12) * fast->training.work.seconds,
                "seed %d", (int)job.seed);
        REQUIRE(plans[FSL_PLAN_MIN]->peak_bytes <= balanced->peak_bytes &&
                    balanced->peak_bytes <= fast->peak_bytes &&
                    plans[FSL_PLAN_REUSE]->peak_bytes <= plans[FSL_PLAN_INPLACE]->peak_bytes &&
                    plans[FSL_PLAN_INPLACE]->peak_bytes <= plans[FSL_PLAN_NAIVE]->peak_bytes,
                "seed %d: the peaks are out of order", (int)job.seed);
        double slowdown = balanced->training.work.seconds / fast->training.work.seconds;
        double saving = (double)training_bytes(fast) / (double)training_bytes(balanced);
        REQUIRE(slowdown <= saving * saving * (1 + 1e-12),
                "seed %d: balanced gives too much time for too little", (int)job.seed);
        assert_int_equal(plans[FSL_PLAN_BUDGET]->peak_bytes, plans[FSL_PLAN_MIN]->peak_bytes);
        uint64_t fingerprint = fsl_plan_fingerprint(balanced);
        for (fsl_plan_kind kind = 0; kind < FSL_PLAN_KIND_COUNT; kind++)
            fsl_plan_free(plans[kind]);
        random_job_close(&job);

        job = random_job_open(job.seed, (fsl_precision)(seed % FSL_PRECISION_COUNT));
        fsl_plan *repeated = random_job_plan(&job, FSL_PLAN_BALANCED, 0);
        assert_int_equal(fsl_plan_fingerprint(repeated), fingerprint);
        fsl_plan_free(repeated);
        random_job_close(&job);
    }
}

static bool plan_and_create(void *context, fsl_error *err)
{
    const random_job *job = context;
    fsl_planner *planner;
    fsl_plan *whole = NULL, *chunked = NULL;
    fsl_network *net = NULL;
    bool ok =
        fsl_planner_create(&planner, job->graph, &job->device->costs, 2, err) &&
        fsl_planner_plan(planner, &whole, job->batch, (fsl_plan_request){.kind = FSL_PLAN_REUSE}, err) &&
        fsl_planner_plan(planner, &chunked, job->batch, (fsl_plan_request){.kind = FSL_PLAN_BALANCED}, err) &&
        fsl_network_create(&net, chunked, job->device, &(fsl_network_options){.scale = 1}, err) &&
        fsl_network_initialize(net, 0, err);
    fsl_network_free(net);
    fsl_plan_free(whole);
    fsl_plan_free(chunked);
    fsl_planner_free(planner);
    return ok;
}

TEST(each_allocation_may_fail)
{
    fsl_error err;
    random_job job = {.device = quirky_device_open(1), .batch = {.images = 3}};
    REQUIRE_OK(fsl_graph_parse(
        &job.graph, "small",
        "layers: [{name: a, op: conv, channels: 2, kernel: 1}, {name: b, op: batch_norm}, "
        "{name: c, op: flatten}]",
        &(fsl_graph_options){.input = {9, 9, 1}, .head = fsl_head_of(FSL_HEAD_LINEAR), .classes = 2}, &err));
    test_each_allocation_failing(plan_and_create, &job);
    random_job_close(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_plan_computes_what_naive_does_in_the_calls_that_it_states),
        cmocka_unit_test(in_16_bits_chunks_and_recomputation_change_nothing),
        cmocka_unit_test(a_budget_holds_and_a_larger_one_is_never_slower),
        cmocka_unit_test(the_random_jobs_have_every_op),
        cmocka_unit_test(named_plans_keep_their_definitions),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
