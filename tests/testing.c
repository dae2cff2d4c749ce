#include "testing.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"

void test_fail(const char *file, int line, const char *format, ...)
{
    char message[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    fsl_alloc_fail_at(0);
    print_error("%s\n", message);
    _fail(file, line);
    abort();
}

void test_require_error(const char *file, int line, bool ok, const fsl_error *err, int status,
                        const char *fragment)
{
    if (ok) test_fail(file, line, "expected an error with '%s', but the call succeeded", fragment);
    if (err->status != status || !strstr(err->message, fragment))
        test_fail(file, line, "expected status %d with '%s', got %d: %s", status, fragment, err->status,
                  err->message);
}

static char test_folder[PATH_MAX];

int test_enter_folder(void **state)
{
    (void)state;
    const char *parent = getenv("TMPDIR");
    snprintf(test_folder, sizeof test_folder, "%s/fsltrain-test-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(test_folder) ? chdir(test_folder) : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

int test_leave_folder(void **state)
{
    (void)state;
    return chdir("/") == 0 ? nftw(test_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS) : -1;
}

void test_write_bytes(const char *path, const void *bytes, size_t size)
{
    fsl_error err;
    const char *slash = strrchr(path, '/');
    if (slash && slash != path) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        REQUIRE_OK(fsl_folder_create(folder, &err));
    }
    FILE *file = fopen(path, "wb");
    REQUIRE(file, "cannot create %s", path);
    size_t written = fwrite(bytes, 1, size, file);
    REQUIRE(fclose(file) == 0 && written == size, "cannot write %s", path);
}

void test_write_text(const char *path, const char *text)
{
    test_write_bytes(path, text, strlen(text));
}

void test_each_allocation_failing(bool (*attempt)(void *context, fsl_error *err), void *context)
{
    for (size_t nth = 1;; nth++) {
        fsl_error err = {0};
        size_t before = fsl_alloc_count();
        fsl_alloc_fail_at(nth);
        bool ok = attempt(context, &err);
        fsl_alloc_fail_at(0);
        if (fsl_alloc_count() - before < nth) {
            REQUIRE(ok, "with no allocation failing: %s", err.message);
            REQUIRE(nth > 1, "the attempt allocates nothing");
            return;
        }
        REQUIRE(!ok, "allocation %zu failed unnoticed", nth);
        REQUIRE(err.status == FSL_FAILED && strstr(err.message, "out of memory"),
                "allocation %zu: status %d: %s", nth, err.status, err.message);
    }
}
