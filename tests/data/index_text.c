#include "index_text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "pictures.h"
#include "testing.h"

void require_index(const fsl_dataset *set, const char *expected)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (size_t label = 0; label < set->class_count; label++) {
        const fsl_class *c = &set->classes[label];
        fprintf(stream, "%s:", c->name);
        for (size_t i = c->first; i < c->first + c->count; i++) {
            assert_int_equal(set->items[i].label, label);
            fprintf(stream, " %s", set->items[i].path);
        }
        fputs("; ", stream);
    }
    fclose(stream);
    assert_string_equal(text, expected);
    free(text);
}

static char warnings[8192];

static void keep_warning(fsl_log_level level, const char *line)
{
    size_t length = strlen(warnings);
    if (level == FSL_LOG_WARNING) snprintf(warnings + length, sizeof warnings - length, "%s\n", line);
}

const char *take_warnings(void)
{
    static char taken[sizeof warnings];
    fsl_log_set_sink(keep_warning);
    memcpy(taken, warnings, sizeof taken);
    *warnings = '\0';
    return taken;
}

void require_warning(const char *text)
{
    const char *given = take_warnings();
    REQUIRE(*text ? strstr(given, text) != NULL : !*given, "expected '%s', and the warnings are: %s", text,
            given);
}

void write_pictures(const char *const *paths)
{
    for (unsigned i = 0; paths[i]; i++)
        picture_write(paths[i], 4, 4, i);
}

bool open_readable(const char *source, fsl_error *err)
{
    fsl_dataset *set;
    bool ok = fsl_dataset_open(&set, source, &(fsl_dataset_options){0}, err) &&
              fsl_dataset_require_readable(set, err);
    fsl_dataset_free(set);
    return ok;
}

void require_source(const char *source, fsl_dataset_options options, const char *expected)
{
    fsl_error err;
    fsl_dataset *set;
    REQUIRE_OK(fsl_dataset_open(&set, source, &options, &err) && fsl_dataset_require_readable(set, &err));
    require_index(set, expected);
    fsl_dataset_free(set);
}
