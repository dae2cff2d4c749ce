#include "testing.h"

#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"

TEST(sizes_saturate_and_never_wrap)
{
    assert_true(fsl_size_mul(SIZE_MAX / 2 + 1, 2) == SIZE_MAX);
    assert_true(fsl_size_add(SIZE_MAX - 1, 2) == SIZE_MAX);
    assert_true(fsl_round_up(SIZE_MAX - 3, 256) == SIZE_MAX);
    assert_int_equal(fsl_round_up(257, 256), 512);
    assert_int_equal(fsl_round_up(256, 256), 256);
    fsl_error err;
    REQUIRE_ERROR(fsl_calloc(SIZE_MAX / 2 + 2, 2, &err), FSL_FAILED, "out of memory");
}

TEST(an_array_survives_a_failure_to_grow)
{
    fsl_error err;
    int *items = NULL;
    size_t capacity = 0;
    REQUIRE_OK(FSL_RESERVE(items, capacity, 3, &err));
    items[2] = 7;
    size_t before = capacity;
    fsl_alloc_fail_at(1);
    REQUIRE_ERROR(FSL_RESERVE(items, capacity, 1000, &err), FSL_FAILED, "out of memory");
    assert_int_equal(capacity, before);
    REQUIRE_OK(FSL_RESERVE(items, capacity, 1000, &err));
    assert_true(capacity >= 1000 && items[2] == 7);
    free(items);
}

static bool build_text(void *context, fsl_error *err)
{
    (void)context;
    fsl_buffer buffer = {0};
    for (int i = 0; i < 100; i++)
        fsl_buffer_add(&buffer, "%02d,", i);
    char *text = fsl_buffer_finish(&buffer, err);
    if (!text) return false;
    REQUIRE(strlen(text) == 300 && strcmp(text + 294, "98,99,") == 0, "the buffer holds %s", text);
    free(text);
    return true;
}

TEST(a_buffer_is_whole_or_reports_its_failure)
{
    test_each_allocation_failing(build_text, NULL);
}

TEST(an_error_keeps_its_status_as_it_grows)
{
    fsl_error err;
    fsl_error_set(&err, FSL_NO_FIT, "cause");
    fsl_error_prefix(&err, "file:%d", 3);
    fsl_error_append(&err, "; way out");
    assert_string_equal(err.message, "file:3: cause; way out");
    fsl_error_append(&err, "%5000s", "");
    assert_int_equal(strlen(err.message), sizeof err.message - 1);
    assert_int_equal(err.status, FSL_NO_FIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_saturate_and_never_wrap),
        cmocka_unit_test(an_array_survives_a_failure_to_grow),
        cmocka_unit_test(a_buffer_is_whole_or_reports_its_failure),
        cmocka_unit_test(an_error_keeps_its_status_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
