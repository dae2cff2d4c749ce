#include "testing.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "job/fit.h"
#include "trainer/state.h"

static fsl_trainer *open_trainer(const char *const *sets, size_t count, const fsl_monitor *monitor)
{
    fsl_error err;
    fsl_config config;
    fsl_trainer *trainer;
    REQUIRE_OK(fsl_config_load(&config, NULL, sets, count, &err));
    REQUIRE_OK(fsl_trainer_open(&trainer, &config, &(fsl_caller){.monitor = monitor}, NULL, &err));
    fsl_config_release(&config);
    return trainer;
}

static const char *const SMALL[] = {
    "device=cpu",      "threads=1",      "memory.plan=reuse",  "model.name=conv4", "data.train=random",
    "data.val=random", "data.classes=5", "data.image_size=16", "output=run",       "train.steps=9"};

TEST(a_gpus_pinned_batches_must_fit_in_the_hosts_memory)
{
    fsl_error err;
    fsl_trainer *trainer = open_trainer(SMALL, FSL_COUNT(SMALL), NULL);
    REQUIRE_OK(fsl_trainer_forecast(trainer, (fsl_elsewhere){0}, &err));
    fsl_model *model = &trainer->model;
    fsl_batch_shape batch = model->plan->share.whole;
    size_t on_cpu = model->host_bytes, pinned = (size_t)batch.images * (16 * 16 * 3 + sizeof(int32_t));

    trainer->device.backend->host_memory = false; /* which is all that a model knows of a GPU */
    trainer->device.host_memory.free = on_cpu + pinned - 1;
    REQUIRE_OK(fsl_model_plan(model, batch, model->request, &err));
    REQUIRE_ERROR(fsl_model_allocate(model, &err), FSL_NO_FIT, "pinned batches");
    trainer->device.host_memory.free++;
    REQUIRE_OK(fsl_model_plan(model, batch, model->request, &err));
    REQUIRE_OK(fsl_model_allocate(model, &err));
    fsl_trainer_close(trainer);
}

static char last_warning[512];

static void keep_warning(fsl_log_level level, const char *line)
{
    if (level == FSL_LOG_WARNING) snprintf(last_warning, sizeof last_warning, "%s", line);
}

TEST(a_cache_takes_what_the_plan_leaves_over)
{
    fsl_error err;
    fsl_trainer *trainer = open_trainer(SMALL, FSL_COUNT(SMALL), NULL);
    REQUIRE_OK(fsl_trainer_forecast(trainer, (fsl_elsewhere){0}, &err));
    const fsl_model *model = &trainer->model;
    assert_int_equal(fsl_trainer_cache_sizes(trainer, model).training, 0);
    /* As if they were files of 1000 x 1000 pixels, for sets larger than the CPU's default. */
    trainer->config.data.image_size = (fsl_image_sides){1000, 1000};
    trainer->sources.sets[FSL_SET_TRAIN]->kind = trainer->sources.sets[FSL_SET_VAL]->kind = FSL_SOURCE_FILES;
    size_t whole = fsl_trainer_cache_sizes(trainer, model).wanted,
           pixels = trainer->sources.sets[FSL_SET_TRAIN]->count * 3000000;
    assert_in_range(whole, pixels, pixels + FSL_MIB);

    trainer->device.memory.free = FSL_GIB;
    assert_int_equal(fsl_trainer_cache_sizes(trainer, model).training, 64 * FSL_MIB);
    fsl_log_set_sink(keep_warning);
    fsl_trainer_warn_of_waiting(trainer, 0.1, 100);
    fsl_trainer_warn_of_waiting(trainer, 0.9, 0.1);
    assert_string_equal(last_warning, "");
    fsl_trainer_warn_of_waiting(trainer, 0.5, 100);
    assert_non_null(strstr(last_warning, "memory.cache=458MiB would hold them all"));
    fsl_log_set_sink(NULL);
    trainer->device.memory.free = model->plan->peak_bytes + model->host_bytes + 1000;
    assert_int_equal(fsl_trainer_cache_sizes(trainer, model).training, 500);

    trainer->device.backend->host_memory = false;
    trainer->device.host_memory.free = model->host_bytes + 3 * whole;
    assert_int_equal(fsl_trainer_cache_sizes(trainer, model).training, whole);
    assert_int_equal(fsl_trainer_cache_sizes(trainer, model).validation, 3 * whole / 2 - whole);
    fsl_trainer_close(trainer);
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
    fsl_monitor monitor = {note_step, do_nothing, allow_three_steps, .context = &steps_seen};
    fsl_trainer *trainer = open_trainer(SMALL, FSL_COUNT(SMALL), &monitor);
    REQUIRE_OK(fsl_trainer_prepare_run(trainer, false, &err));
    REQUIRE_ERROR(fsl_trainer_run(trainer, &err), FSL_FAILED, "that is enough");
    fsl_run_status status = fsl_trainer_run_status(trainer);
    assert_true(status.is_saved);
    assert_int_equal(status.saved_step, 3);
    fsl_trainer_close(trainer);

    /* No flag is named to a caller that has none. */
    trainer = open_trainer(SMALL, FSL_COUNT(SMALL), NULL);
    REQUIRE_ERROR(fsl_trainer_prepare_run(trainer, false, &err), FSL_BAD_INPUT, "add `resume` to go on");
    fsl_trainer_close(trainer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(a_cache_takes_what_the_plan_leaves_over),
        TEST_IN_FOLDER(a_gpus_pinned_batches_must_fit_in_the_hosts_memory),
        TEST_IN_FOLDER(a_run_reports_to_its_monitor_and_saves_when_it_is_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
