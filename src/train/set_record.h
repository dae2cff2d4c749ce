/* What a run's data sets held, as its folder keeps it: a line for each file with its set, its class, its name
 * below the source, its size and a checksum of its start. In memory only hashes of these are kept. */
#ifndef FSL_TRAIN_SET_RECORD_H
#define FSL_TRAIN_SET_RECORD_H

#include "data/dataset.h"

/* Beside the three sets: files that were trained on and have since left the training set. */
enum { FSL_SET_ONCE_TRAINED = FSL_SET_COUNT, FSL_RECORDED_SETS };

/* The ways in which an image can be the same as a recorded one. */
typedef enum {
    FSL_SAME_CLASS,
    FSL_SAME_CONTENT, /* its size and checksum, under any name */
    FSL_SAME_FILE,    /* those, its class and its name */
    FSL_SAMENESS_COUNT,
} fsl_sameness;

typedef struct {
    uint64_t by[FSL_SAMENESS_COUNT];
} fsl_image_hashes;

fsl_image_hashes fsl_hash_image(const fsl_dataset *set, const fsl_item *item);

/* Sorted, and each once. */
typedef struct {
    uint64_t *items;
    size_t count, capacity;
} fsl_hash_set;

bool fsl_hash_set_has(const fsl_hash_set *set, uint64_t hash);
size_t fsl_hash_set_shared(const fsl_hash_set *a, const fsl_hash_set *b);

/* Generated sets are left empty. */
typedef struct {
    fsl_hash_set sets[FSL_RECORDED_SETS][FSL_SAMENESS_COUNT];
    uint64_t test_source; /* fsl_hash_text of the text that says where the test set came from */
} fsl_set_record;

/* Release *out whether or not either of these succeeds. A damaged file is FSL_BAD_INPUT. */
bool fsl_set_record_of(fsl_set_record *out, fsl_dataset *const sets[FSL_SET_COUNT], fsl_error *err);
bool fsl_set_record_read(fsl_set_record *out, const char *path, fsl_error *err);
void fsl_set_record_release(fsl_set_record *record);

/* What its first lines say: whether a set was `by_own_list`, and the record's test_source. False if the file
 * is no record. */
bool fsl_set_record_peek(bool *by_own_list, uint64_t *test_source, const char *path);

/* With `adds`, the file there is a sound record, and what it says was trained on stays so. */
bool fsl_set_record_write(const char *path, fsl_dataset *const sets[FSL_SET_COUNT], const char *test_source,
                          bool adds, fsl_error *err);

#endif
