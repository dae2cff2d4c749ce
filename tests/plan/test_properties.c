/* FSL_SEEDS sets how many random jobs are tried. */
#include "testing.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"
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
        {0.5F, 0.4F, 0.3F}, {0.2F, 0.3F, 0.4F}, (fsl_distance)(job->seed % 3), 0.5F, 0};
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

static void require_same(const outcome *ours, const outcome *naive, const random_job *job,
                         const fsl_plan *plan)
{
    static const char *const parts[] = {"gradients", "statistics", "features"};
    const char *name = fsl_plan_kind_name(plan->kind);
    REQUIRE(fabsf(ours->loss - naive->loss) <= 1e-5F * (1 + naive->loss), "seed %d, %s: loss", (int)job->seed,
            name);
    for (size_t part = 0; part < FSL_COUNT(parts); part++) {
        double difference = 0, size = 0;
        for (size_t i = 0; i < naive->counts[part]; i++) {
            difference += pow((double)ours->values[part][i] - naive->values[part][i], 2);
            size += pow(naive->values[part][i], 2);
        }
        REQUIRE(sqrt(difference) <= 1e-4 * sqrt(size) + 1e-7, "seed %d, %s: the %s differ by %g in %g",
                (int)job->seed, name, parts[part], sqrt(difference), sqrt(size));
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

TEST(named_plans_keep_their_definitions)
{
    for (uint64_t seed = 0; seed < seed_count(); seed++) {
        random_job job = random_job_open(2000 + seed, (fsl_precision)(seed % FSL_PRECISION_COUNT));
        fsl_plan *plans[FSL_PLAN_KIND_COUNT];
        for (fsl_plan_kind kind = 0; kind < FSL_PLAN_KIND_COUNT; kind++)
            plans[kind] = random_job_plan(&job, kind, 1);
        const fsl_plan *fast = plans[FSL_PLAN_FAST], *balanced = plans[FSL_PLAN_BALANCED];
        REQUIRE(fast->arithmetic_ratio == 1 && balanced->arithmetic_ratio <= 1.3 + 1e-12 &&
                    balanced->training.work.seconds <= (1.3 + 1e-12) * fast->training.work.seconds,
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
        fsl_plan *again = random_job_plan(&job, FSL_PLAN_BALANCED, 0);
        assert_int_equal(fsl_plan_fingerprint(again), fingerprint);
        fsl_plan_free(again);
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
        cmocka_unit_test(named_plans_keep_their_definitions),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
