/* What the tests of folders and of lists share. */
#ifndef FSL_TESTS_DATA_INDEX_TEXT_H
#define FSL_TESTS_DATA_INDEX_TEXT_H

#include "data/dataset.h"

/* Fails the test unless the set reads "class: path path; class: path; ". */
void require_index(const fsl_dataset *set, const char *expected);

/* Opens a source that must be readable, and holds it to `expected`. */
void require_source(const char *source, fsl_dataset_options options, const char *expected);

/* Whether a source opens and leaves nothing out as unreadable. */
bool open_readable(const char *source, fsl_error *err);

/* The warnings since the last call, a line each. The first call starts the listening. */
const char *take_warnings(void);

/* Fails the test unless those hold this text, or for "" unless there are none. */
void require_warning(const char *text);

/* A different small picture at each path, up to a NULL. */
void write_pictures(const char *const *paths);
#define PICTURES(...) write_pictures((const char *[]){__VA_ARGS__, NULL})

#endif
