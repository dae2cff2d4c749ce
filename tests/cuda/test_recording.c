/* The contract of begin_recording, end_recording and replay, and the stand-in's model of capture. */
#include "cuda/fixture.h"

typedef struct {
    fsl_backend *be;
    void *arena;
    float *value; /* on the device; it starts at -1 */
} bench;

static bench open_bench(void)
{
    fsl_error err;
    bench self = {.be = open_standin(true)};
    REQUIRE_OK(self.be->arena_alloc(self.be, &self.arena, self.be->costs.reserved_bytes + FSL_KIB, 16, &err));
    self.value = (float *)((char *)self.arena + self.be->costs.reserved_bytes);
    REQUIRE_OK(self.be->upload(self.be, self.value, &(float){-1}, sizeof(float), &err));
    return self;
}

static void close_bench(const bench *self)
{
    self->be->arena_free(self->be, self->arena);
    close_standin(self->be);
}

/* A leaky ReLU multiplies the negative value by its slope, which is an argument of the kernel. */
static bool multiply(const bench *self, float factor, fsl_error *err)
{
    const fsl_images value = {self->value, 1, FSL_FLOAT32};
    const fsl_normalize_args args = {
        {1, 1, 1}, .out = value, .x = value, .map = {.activation = FSL_RELU, .slope = factor}};
    return self->be->kernels->normalize(self->be, &args, err);
}

static void require_value(const bench *self, float expected)
{
    fsl_error err;
    float value;
    REQUIRE_OK(self->be->download(self->be, &value, self->value, sizeof value, &err));
    REQUIRE(value == expected, "the value is %g, not %g", value, expected);
}

static void record_multiplying(const bench *self, int slot, float factor)
{
    fsl_error err;
    REQUIRE_OK(self->be->begin_recording(self->be, &err) && multiply(self, factor, &err) &&
               self->be->end_recording(self->be, slot, &err));
}

TEST(a_recording_runs_only_when_replayed_with_the_arguments_that_it_had)
{
    fsl_error err;
    bench self = open_bench();
    record_multiplying(&self, 0, 2);
    record_multiplying(&self, 1, 3);
    require_value(&self, -1);
    REQUIRE_OK(self.be->replay(self.be, 0, &err) && self.be->replay(self.be, 0, &err));
    require_value(&self, -4);
    REQUIRE_OK(self.be->replay(self.be, 1, &err));
    require_value(&self, -12);

    record_multiplying(&self, 0, 5);
    REQUIRE_OK(self.be->replay(self.be, 0, &err));
    require_value(&self, -60);
    close_bench(&self);
}

static bool download_value(const bench *self, fsl_error *err)
{
    float value;
    return self->be->download(self->be, &value, self->value, sizeof value, err);
}

static bool stage_value(const bench *self, fsl_error *err)
{
    return self->be->stage(self->be, self->value, &(float){7}, sizeof(float), NULL, 0, err);
}

static bool await_batch(const bench *self, fsl_error *err)
{
    return self->be->await_staged(self->be, err);
}

TEST(an_illegal_call_spoils_the_recording_but_not_the_device)
{
    bool (*const illegal_calls[])(const bench *, fsl_error *) = {download_value, stage_value, await_batch};
    for (size_t i = 0; i < FSL_COUNT(illegal_calls); i++) {
        fsl_error err;
        bench self = open_bench();
        REQUIRE_OK(self.be->begin_recording(self.be, &err) && multiply(&self, 2, &err));
        REQUIRE_ERROR(illegal_calls[i](&self, &err), FSL_FAILED, "not permitted while a stream is captured");
        REQUIRE_ERROR(multiply(&self, 2, &err), FSL_FAILED, "spoilt the capture");
        REQUIRE_ERROR(self.be->end_recording(self.be, 0, &err), FSL_FAILED, "cudaStreamEndCapture");
        REQUIRE_OK(multiply(&self, 3, &err));
        require_value(&self, -3);
        close_bench(&self);
    }
}

/* CUDA itself would hand over the graph of the other calls. */
TEST(a_recording_that_lacks_a_call_is_refused)
{
    fsl_error err;
    bench self = open_bench();
    REQUIRE_OK(self.be->begin_recording(self.be, &err) && multiply(&self, 2, &err));
    standin.failing_call = standin.calls + 1;
    REQUIRE_ERROR(multiply(&self, 2, &err), FSL_FAILED, "kernel normalize");
    REQUIRE_ERROR(self.be->end_recording(self.be, 0, &err), FSL_FAILED, "a call failed");

    record_multiplying(&self, 0, 5);
    REQUIRE_OK(self.be->replay(self.be, 0, &err));
    require_value(&self, -5);
    close_bench(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_ON_STANDIN(a_recording_runs_only_when_replayed_with_the_arguments_that_it_had),
        TEST_ON_STANDIN(an_illegal_call_spoils_the_recording_but_not_the_device),
        TEST_ON_STANDIN(a_recording_that_lacks_a_call_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
