/* Which image stands at each place of each batch. A pure function: no state, no memory, any order. */
#ifndef FSL_DATA_SAMPLER_H
#define FSL_DATA_SAMPLER_H

#include "data/dataset.h"

/* Shots and queries are per class. */
typedef struct {
    int ways, shots, queries;
} fsl_episode_shape;

typedef enum {
    /* ways × shots support images class by class, then ways × queries likewise. Labels are 0..ways-1. */
    FSL_SAMPLE_EPISODES,
    /* Shuffled epochs, end to end, cut into batches. Labels are the set's. */
    FSL_SAMPLE_SHUFFLED,
    /* Each image once, in order; the last batch may be short. Labels are the set's. */
    FSL_SAMPLE_IN_ORDER,
} fsl_sampling;

typedef struct {
    fsl_sampling kind;
    uint64_t seed;
    fsl_episode_shape episode; /* for episodes */
    size_t batch_size;         /* for the other two */
    bool balanced;             /* shuffled only: the classes take turns, and each has epochs of its own */
    const size_t *picks;       /* in order only, and optional: take these items and no others */
    size_t pick_count;
} fsl_sampler;

typedef struct {
    size_t item; /* in the set's `items` */
    int32_t label;
} fsl_sample;

/* Images in a full batch. */
size_t fsl_sampler_batch_size(const fsl_sampler *sampler);

/* Images in this batch: fewer at the end of an ordered pass, and 0 after it. */
size_t fsl_sampler_count(const fsl_sampler *sampler, const fsl_dataset *set, uint64_t batch);

/* Refuses episodes that the set cannot serve, naming the class that is too small. */
bool fsl_sampler_check(const fsl_sampler *sampler, const fsl_dataset *set, fsl_error *err);

/* The sampler has passed its check, and `place` is below the batch's count. */
fsl_sample fsl_sampler_at(const fsl_sampler *sampler, const fsl_dataset *set, uint64_t batch, size_t place);

/* The label of fsl_sampler_at. */
int32_t fsl_sampler_label(const fsl_sampler *sampler, const fsl_dataset *set, uint64_t batch, size_t place);

#endif
