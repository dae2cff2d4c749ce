/* The back end's dealings with the device: memory, other processes, and engines that fail. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "cuda/fixture.h"

static const size_t gigabyte = 1000000000;

static fsl_backend *open_shared_card(void)
{
    setenv("STANDIN_MEMORY", "8 GB", 1);
    setenv("STANDIN_HELD", "6.2 GB", 1);
    return open_standin(true);
}

TEST(memory_that_others_hold_is_not_free)
{
    fsl_error err;
    fsl_backend *be = open_shared_card();
    fsl_device_memory memory;
    REQUIRE_OK(be->memory(be, &memory, &err));
    assert_int_equal(memory.total, 8 * gigabyte);
    assert_int_equal(memory.held_by_others, 62 * gigabyte / 10);
    assert_true(memory.headroom > STANDIN_CONTEXT_BYTES);
    assert_int_equal(memory.free + memory.headroom + memory.held_by_others, memory.total);

    void *arena;
    REQUIRE_ERROR(be->arena_alloc(be, &arena, 2 * gigabyte, 0, &err), FSL_NO_FIT,
                  "other processes hold 5.77 GiB");
    REQUIRE_OK(be->arena_alloc(be, &arena, memory.free, 0, &err));
    be->arena_free(be, arena);
    close_standin(be);
}

TEST(a_card_too_full_for_a_context_does_not_fit)
{
    setenv("STANDIN_HELD", "15.9 GiB", 1);
    fsl_error err;
    fsl_backend *be;
    REQUIRE_ERROR(try_standin(&be, standin_options(true), &err), FSL_NO_FIT, "other processes");
}

TEST(a_card_too_full_for_cudnn_does_not_fit)
{
    setenv("STANDIN_HELD", "15.68 GiB", 1);
    fsl_error err;
    fsl_backend *be;
    REQUIRE_ERROR(try_standin(&be, standin_options(true), &err), FSL_NO_FIT, "other processes hold 15.");
}

TEST(a_batch_that_cannot_be_pinned_does_not_fit)
{
    fsl_error err;
    fsl_backend *be = open_standin(true);
    void *arena;
    standin.refuses_to_pin = true;
    REQUIRE_ERROR(be->arena_alloc(be, &arena, 10 * FSL_MIB, FSL_MIB, &err), FSL_NO_FIT, "pinned memory");
    close_standin(be);
}

TEST(a_card_that_is_not_there_is_named)
{
    fsl_error err;
    fsl_backend *be;
    const fsl_cuda_options options = standin_options(true);
    REQUIRE_ERROR(fsl_cuda_module_table.open(&be, 1, &options, &err), FSL_FAILED, "there is no cuda:1");
}

static bool peak_after_an_arena(size_t *peak)
{
    fsl_error err;
    fsl_backend *be = open_shared_card();
    void *arena;
    REQUIRE_OK(be->arena_alloc(be, &arena, 10 * FSL_MIB, 0, &err));
    be->arena_free(be, arena);
    bool known = be->measured_peak(be, peak);
    close_standin(be);
    return known;
}

TEST(the_measured_peak_is_the_drivers_or_unknown)
{
    size_t peak;
    assert_true(peak_after_an_arena(&peak));
    assert_int_equal(peak, STANDIN_CONTEXT_BYTES + 10 * FSL_MIB);
    setenv("STANDIN_NVML", "container", 1);
    assert_true(peak_after_an_arena(&peak));
    assert_int_equal(peak, STANDIN_CONTEXT_BYTES + 10 * FSL_MIB);
    setenv("STANDIN_NVML", "missing", 1);
    assert_false(peak_after_an_arena(&peak));
}

enum { SIDE = 4, CHANNELS = 8, IMAGE_FLOATS = SIDE * SIDE * CHANNELS };

static const fsl_conv_problem pointwise = {
    .window = {SIDE, SIDE, CHANNELS, SIDE, SIDE, CHANNELS, 1, 1, 0, 1},
    .images = 1,
};

/* Convolves ones with ones, twice. `refusals_later` engines are turned down after the first run. */
static bool convolve_ones(fsl_backend *be, int refusals_later, fsl_error *err)
{
    void *arena;
    fsl_conv_cost cost;
    if (!be->costs.conv(&be->costs, &cost, &pointwise, err) ||
        !be->kernels->conv_build(be, &pointwise, err) ||
        !be->arena_alloc(be, &arena, be->costs.reserved_bytes + FSL_MIB + cost.workspace_bytes, 0, err))
        return false;
    float *ones = (float *)((char *)arena + be->costs.reserved_bytes);
    fsl_conv_args args = {
        .problem = pointwise,
        .x = {ones, IMAGE_FLOATS},
        .y = {ones + IMAGE_FLOATS, IMAGE_FLOATS},
        .weights = ones,
        .workspace = (char *)ones + FSL_MIB,
        .workspace_bytes = cost.workspace_bytes,
    };
    float values[IMAGE_FLOATS];
    for (int i = 0; i < IMAGE_FLOATS; i++)
        values[i] = 1;
    bool ok = be->upload(be, ones, values, sizeof values, err) && be->kernels->conv_run(be, &args, err);
    standin.engines_to_refuse += refusals_later;
    ok = ok && be->kernels->conv_build(be, &pointwise, err) && be->kernels->conv_run(be, &args, err) &&
         be->download(be, values, args.y.data, sizeof values, err);
    be->arena_free(be, arena);
    for (int i = 0; ok && i < IMAGE_FLOATS; i++)
        REQUIRE(values[i] == CHANNELS, "output %d is %g", i, values[i]);
    return ok;
}

TEST(a_plan_is_built_once_and_not_for_a_cost)
{
    fsl_error err;
    fsl_backend *be = open_standin(true);
    fsl_conv_cost cost;
    REQUIRE_OK(be->costs.conv(&be->costs, &cost, &pointwise, &err));
    assert_int_equal(standin.plans_built, 0);
    REQUIRE_OK(convolve_ones(be, 0, &err));
    assert_int_equal(standin.plans_built, 1);
    REQUIRE(be->engine_change_count == 0 && !*warnings, "a change was reported: %s", warnings);
    close_standin(be);
}

TEST(the_next_engine_takes_over_from_one_that_fails)
{
    fsl_error err;
    fsl_backend *be = open_standin(true);
    standin.plans_to_refuse = 1;
    standin.engines_to_refuse = 1;
    REQUIRE_OK(convolve_ones(be, 0, &err));
    assert_int_equal(standin.plans_to_refuse + standin.engines_to_refuse, 0);
    assert_int_equal(standin.plans_built, 2);
    close_standin(be);
}

TEST(the_engine_that_ran_instead_is_reported_once)
{
    for (int refused_when_run = 0; refused_when_run < 2; refused_when_run++) {
        fsl_error err;
        fsl_backend *be = open_standin(true);
        *warnings = '\0';
        *(refused_when_run ? &standin.engines_to_refuse : &standin.plans_to_refuse) = 2;
        REQUIRE_OK(convolve_ones(be, 0, &err));
        assert_int_equal(be->engine_change_count, 1);
        const fsl_engine_change *change = be->engine_changes;
        assert_int_equal(change->engine, standin.last_engine);
        assert_int_equal(change->tensor_cores, standin.tensor_core_executions > 0);
        REQUIRE(strstr(change->convolution, "1x1 convolution from 8 to 8 channels") &&
                    strstr(warnings, change->convolution) && !strchr(warnings, '\n')[1],
                "%s; the warnings were: %s", change->convolution, warnings);
        close_standin(be);
    }
}

TEST(an_engine_that_has_run_is_never_changed)
{
    fsl_error err;
    fsl_backend *be = open_standin(true);
    REQUIRE_ERROR(convolve_ones(be, 1, &err), FSL_FAILED, "cudnnBackendExecute failed");
    close_standin(be);
}

/* For its fallback list cuDNN loads NVRTC and unloads it again, which LeakSanitizer reports as a leak. */
static void keep_nvrtc_loaded(void)
{
    char name[32];
    snprintf(name, sizeof name, "libnvrtc.so.%d", CUDART_VERSION / 1000);
    (void)dlopen(name, RTLD_LAZY);
}

TEST(running_out_of_engines_names_the_convolution)
{
    keep_nvrtc_loaded();
    fsl_error err;
    fsl_backend *be = open_standin(true);
    standin.plans_to_refuse = 1000;
    REQUIRE_ERROR(convolve_ones(be, 0, &err), FSL_FAILED, "1x1 convolution from 8 to 8 channels");
    close_standin(be);
}

static bool open_and_convolve(void *context, fsl_error *err)
{
    (void)context;
    fsl_backend *be;
    if (!try_standin(&be, standin_options(true), err)) return false;
    char *description = NULL;
    bool ok = convolve_ones(be, 0, err) && fsl_cuda_module_table.describe(&description, be, err);
    REQUIRE(!ok || strstr(description, "\"deviceVer\": 900"), "%s", description);
    free(description);
    close_standin(be);
    return ok;
}

TEST(each_allocation_may_fail)
{
    test_each_allocation_failing(open_and_convolve, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_STANDIN(memory_that_others_hold_is_not_free),
        TEST_ON_STANDIN(a_card_too_full_for_a_context_does_not_fit),
        TEST_ON_STANDIN(a_card_too_full_for_cudnn_does_not_fit),
        TEST_ON_STANDIN(a_batch_that_cannot_be_pinned_does_not_fit),
        TEST_ON_STANDIN(a_card_that_is_not_there_is_named),
        TEST_ON_STANDIN(the_measured_peak_is_the_drivers_or_unknown),
        TEST_ON_STANDIN(a_plan_is_built_once_and_not_for_a_cost),
        TEST_ON_STANDIN(the_next_engine_takes_over_from_one_that_fails),
        TEST_ON_STANDIN(the_engine_that_ran_instead_is_reported_once),
        TEST_ON_STANDIN(an_engine_that_has_run_is_never_changed),
        TEST_ON_STANDIN(running_out_of_engines_names_the_convolution),
        TEST_ON_STANDIN(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
