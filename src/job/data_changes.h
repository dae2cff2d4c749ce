/* Holds data against a run's record of it. A class that is added or renamed can move others between
 * the sets, and a score on what was trained on would be wrong in silence. */
#ifndef FSL_JOB_DATA_CHANGES_H
#define FSL_JOB_DATA_CHANGES_H

#include "job/sources.h"

/* As fsl_sources_open, but a run keeps the sets that it began with, even if it did not heed a list that is
 * heeded now. `weights` is its model or checkpoint, any other file, or NULL. Unless `is_same_job`, that goes
 * only for the run's own test set. */
bool fsl_sources_open_for_run(fsl_sources *out, const fsl_config *config, fsl_sources_use use,
                              const char *weights, bool is_same_job, fsl_error *err);

typedef enum {
    FSL_RECORD_NONE, /* there is none that can be read, and the run goes on without */
    FSL_RECORD_HOLDS,
    FSL_RECORD_OUTDATED, /* the data has changed or moved */
} fsl_record_state;

/* For a resumed run. It warns of each set that has changed, and refuses to score what was trained on. If the
 * data has `moved`, it also refuses a set whose files are mostly not the recorded ones. */
bool fsl_check_resumed_data(fsl_record_state *out, const fsl_sources *sources, const char *record_path,
                            bool moved, fsl_error *err);

/* The same where the file `weights` is a run's, and is scored on that run's own test set. Any other set is
 * the user's choice. */
bool fsl_check_test_data(const fsl_sources *sources, const fsl_config *config, const char *weights,
                         fsl_error *err);

/* Writes the record unless it holds, or no set is made of files. */
bool fsl_record_data(const fsl_sources *sources, const fsl_config *config, const char *record_path,
                     fsl_record_state state, fsl_error *err);

#endif
