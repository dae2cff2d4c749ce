#include "testing.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "job/cache_size.h"
#include "job/job.h"
#include "job/run.h"

static const char *const SMALL[] = {"device=cpu",       "threads=1",      "memory.plan=reuse",
                                    "data.test=random", "data.classes=5", "eval.episodes=2"};

/* Saves a run of `steps` steps under the monitor, whether or not it gets that far. */
static bool train(fsl_training_result *trained, const char *output, const char *image_size, const char *steps,
                  const fsl_monitor *monitor, fsl_error *err)
{
    test_write_text("job.yaml", "{device: cpu, threads: 1, memory: {plan: reuse}, model: {name: tiny.yaml},\n"
                                " data: {train: random}, episode: {ways: 2, shots: 1, queries: 1}}");
    test_write_text("tiny.yaml",
                    "layers: [{name: conv, op: conv, channels: 2, kernel: 1}, {name: flat, op: flatten}]");
    const char *sets[] = {output, image_size, steps};
    fsl_job job;
    fsl_run run;
    REQUIRE(fsl_job_create(&job, "job.yaml", sets, FSL_COUNT(sets), err), "%s", err->message);
    job.monitor = monitor;
    bool ok = fsl_run_open(&run, &job, false, err) && fsl_run_train(&run, err);
    *trained = run.trained;
    fsl_run_close(&run);
    fsl_job_close(&job);
    return ok;
}

static void save_weights(const char *output, const char *image_size)
{
    fsl_error err;
    fsl_training_result trained;
    REQUIRE_OK(train(&trained, output, image_size, "train.steps=0", NULL, &err));
}

static void open_to_score(fsl_job *job, const char *weights)
{
    fsl_error err;
    REQUIRE_OK(fsl_job_create(job, NULL, SMALL, FSL_COUNT(SMALL), &err));
    REQUIRE_OK(fsl_job_open(job, &(fsl_job_inputs){.purpose = FSL_JOB_SCORE, .weights = weights}, &err));
}

TEST(other_weights_bring_their_own_settings_and_keep_the_data)
{
    fsl_error err;
    fsl_job job;
    save_weights("output=small", "data.image_size=4");
    save_weights("output=large", "data.image_size=6");
    open_to_score(&job, "small");
    REQUIRE_OK(fsl_job_load(&job, &err));
    assert_int_equal(job.graph->feature_width, 4 * 4 * 2);
    const fsl_dataset *set = job.sources.sets[FSL_SET_TEST];
    REQUIRE_OK(fsl_job_change_weights(&job, "large", &err) && fsl_job_load(&job, &err));
    assert_int_equal(job.graph->feature_width, 6 * 6 * 2);
    assert_ptr_equal(job.sources.sets[FSL_SET_TEST], set);
    fsl_job_close(&job);
}

TEST(a_gpus_pinned_batches_must_fit_in_the_hosts_memory)
{
    fsl_error err;
    fsl_job job;
    save_weights("output=run", "data.image_size=4");
    open_to_score(&job, "run");
    REQUIRE_OK(fsl_job_plan(&job, &err));
    size_t on_cpu = job.host_bytes,
           pinned = (size_t)job.plan->share.whole.images * (4 * 4 * 3 + sizeof(int32_t));
    fsl_job_unplan(&job);

    job.backend->host_memory = false; /* which is all that the job knows of a GPU */
    job.host_memory.free = on_cpu + pinned - 1;
    REQUIRE_ERROR(fsl_job_load(&job, &err), FSL_NO_FIT, "pinned batches");
    fsl_job_unplan(&job);
    job.host_memory.free++;
    REQUIRE_OK(fsl_job_load(&job, &err));
    fsl_job_close(&job);
}

static char last_warning[512];

static void keep_warning(fsl_log_level level, const char *line)
{
    if (level == FSL_LOG_WARNING) snprintf(last_warning, sizeof last_warning, "%s", line);
}

TEST(a_cache_takes_what_the_plan_leaves_over)
{
    static const char *const sets[] = {"device=cpu",       "threads=1",         "memory.plan=reuse",
                                       "model.name=conv4", "data.train=random", "data.val=random",
                                       "data.classes=5",   "data.image_size=16"};
    fsl_error err;
    fsl_job job;
    REQUIRE_OK(fsl_job_create(&job, NULL, sets, FSL_COUNT(sets), &err) &&
               fsl_job_open(&job, &(fsl_job_inputs){.purpose = FSL_JOB_TRAIN}, &err) &&
               fsl_job_plan(&job, &err));
    assert_int_equal(fsl_job_cache_sizes(&job).training, 0);
    /* As if they were files of 1000 x 1000 pixels, for sets larger than the CPU's default. */
    job.config.data.image_size = (fsl_image_sides){1000, 1000};
    job.sources.sets[FSL_SET_TRAIN]->kind = job.sources.sets[FSL_SET_VAL]->kind = FSL_SOURCE_FILES;
    size_t whole = fsl_job_cache_sizes(&job).wanted,
           pixels = job.sources.sets[FSL_SET_TRAIN]->count * 3000000;
    assert_in_range(whole, pixels, pixels + FSL_MIB);

    job.memory.free = FSL_GIB;
    assert_int_equal(fsl_job_cache_sizes(&job).training, 64 * FSL_MIB);
    fsl_log_set_sink(keep_warning);
    fsl_job_warn_of_waiting(&job, 0.1, 100);
    fsl_job_warn_of_waiting(&job, 0.9, 0.1);
    assert_string_equal(last_warning, "");
    fsl_job_warn_of_waiting(&job, 0.5, 100);
    assert_non_null(strstr(last_warning, "memory.cache=458MiB would hold them all"));
    fsl_log_set_sink(NULL);
    job.memory.free = job.plan->peak_bytes + job.host_bytes + 1000;
    assert_int_equal(fsl_job_cache_sizes(&job).training, 500);

    job.backend->host_memory = false;
    job.host_memory.free = job.host_bytes + 3 * whole;
    assert_int_equal(fsl_job_cache_sizes(&job).training, whole);
    assert_int_equal(fsl_job_cache_sizes(&job).validation, 3 * whole / 2 - whole);
    fsl_job_close(&job);
}

static void note_step(void *steps_seen, const fsl_progress *progress, size_t done, const char *detail)
{
    assert_string_equal(progress->label, "train");
    assert_non_null(strstr(detail, "loss"));
    assert_int_equal(done, ++*(size_t *)steps_seen);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static bool allow_three_steps(void *steps_seen, fsl_error *err)
{
    return *(size_t *)steps_seen < 3 || fsl_fail(err, "that is enough");
}

TEST(a_run_reports_to_its_monitor_and_saves_when_it_is_stopped)
{
    fsl_error err;
    size_t steps_seen = 0;
    fsl_monitor monitor = {note_step, do_nothing, allow_three_steps, &steps_seen};
    fsl_training_result trained;
    REQUIRE_ERROR(train(&trained, "output=run", "data.image_size=4", "train.steps=9", &monitor, &err),
                  FSL_FAILED, "that is enough");
    assert_true(trained.saved);
    assert_int_equal(trained.state.last.step, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(other_weights_bring_their_own_settings_and_keep_the_data),
        TEST_IN_FOLDER(a_cache_takes_what_the_plan_leaves_over),
        TEST_IN_FOLDER(a_gpus_pinned_batches_must_fit_in_the_hosts_memory),
        TEST_IN_FOLDER(a_run_reports_to_its_monitor_and_saves_when_it_is_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
