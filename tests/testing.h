/* cmocka, and what most tests need besides. */
#ifndef FSL_TESTS_TESTING_H
#define FSL_TESTS_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/numbers.h"

enum { TEST_SKIPPED = 77 }; /* main's status when the tests cannot run here */

#define TEST(name) static void name(void **state __attribute__((unused)))

_Noreturn void test_fail(const char *file, int line, const char *format, ...) FSL_PRINTF(3);

/* Write comparisons so that NaN fails: REQUIRE(difference <= tolerance, "..."). */
#define REQUIRE(condition, ...) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, __VA_ARGS__))

/* These two expect an `fsl_error err` in scope. */
#define REQUIRE_OK(call) REQUIRE(call, "%s: %s", #call, err.message)
#define REQUIRE_ERROR(call, status, fragment)                                                                \
    test_require_error(__FILE__, __LINE__, call, &err, status, fragment)

void test_require_error(const char *file, int line, bool ok, const fsl_error *err, int status,
                        const char *fragment);

/* As a cmocka set-up and tear-down: work in a new empty folder, and remove it. */
int test_enter_folder(void **state);
int test_leave_folder(void **state);
#define TEST_IN_FOLDER(name) cmocka_unit_test_setup_teardown(name, test_enter_folder, test_leave_folder)

/* Parent folders are made as needed. */
void test_write_bytes(const char *path, const void *bytes, size_t size);
void test_write_text(const char *path, const char *text);

/* Runs `attempt` with its first allocation failing, then its second, and so on until it succeeds. Each
 * failure must be reported as FSL_FAILED; LeakSanitizer sees what it leaves behind. */
void test_each_allocation_failing(bool (*attempt)(void *context, fsl_error *err), void *context);

#endif
