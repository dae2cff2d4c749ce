/* A job's settings: the defaults, then a YAML file, then each --set. settings.c has one row for each key. */
#ifndef FSL_CONFIG_CONFIG_H
#define FSL_CONFIG_CONFIG_H

#include <stddef.h>
#include <stdint.h>

#include "backend/kernels.h"
#include "base/buffer.h"
#include "base/error.h"
#include "data/split.h"
#include "data/transform.h"
#include "fewshot/methods.h"
#include "plan/request.h"
#include "runtime/heads.h"
#include "train/lr_schedule.h"

enum { FSL_MAX_SETTINGS = 96, FSL_MAX_SETTING_ITEMS = 1000, FSL_MAX_PER_EPISODE = 10000 };

typedef struct {
    char **items;
    size_t count;
} fsl_text_list;

typedef struct {
    int *items;
    size_t count;
} fsl_int_list;

typedef struct {
    double items[3];
    size_t count;
} fsl_short_list;

typedef struct {
    int height, width;
} fsl_image_sides;

/* `precision` is an fsl_precision, or one of these. */
enum { FSL_PRECISION_AUTO = FSL_PRECISION_COUNT, FSL_PRECISION_FASTEST };

enum {
    FSL_AUGMENT_CROP = 1 << 0,
    FSL_AUGMENT_FLIP = 1 << 1,
    FSL_AUGMENT_VFLIP = 1 << 2,
    FSL_AUGMENT_ROT90 = 1 << 3,
    FSL_AUGMENT_JITTER = 1 << 4,
};

typedef enum { FSL_STOP, FSL_SKIP } fsl_stop_or_skip;

typedef enum { FSL_FROM_DEFAULT, FSL_FROM_WEIGHTS, FSL_FROM_FILE, FSL_FROM_SET } fsl_origin_kind;

typedef struct {
    fsl_origin_kind kind;
    int line;
} fsl_origin;

/* A text that has no default is NULL until it is given, and `~` in a path is already expanded. Every value is
 * in its range. A copy by value may be changed and used while the original lives; release only the original.
 */
typedef struct {
    int64_t seed;
    char *device;
    int threads; /* at least 1 */
    int precision;
    bool tf32, deterministic, cuda_graphs, distributed;
    char *output;
    struct {
        char *name, *weights, *prefix;
        fsl_head_kind head;
        fsl_distance distance;
        double scale;
        double norm_epsilon; /* 0 for the model file's */
        bool freeze_bn;
        fsl_text_list freeze;
    } model;
    struct {
        char *train, *val, *test;
        fsl_text_list root;
        fsl_short_list split;    /* empty, or three shares that add up to 1 */
        fsl_split_unit split_by; /* stated exactly when `split` is */
        double holdout;          /* 0 for none */
        int class_depth;         /* 0 for none */
        fsl_text_list columns;   /* empty, or the file's and the class's */
        char *groups;            /* a column or a regular expression; NULL or empty for none */
        fsl_text_list exclude;   /* globs */
        fsl_stop_or_skip damaged, small_classes;
        int classes;
        fsl_image_sides image_size;
        int channels;
        fsl_short_list range;     /* empty, or the low and the high */
        fsl_short_list mean, std; /* the first `channels` items are set */
        fsl_fit_mode resize;
        double margin;
        bool draft;
        unsigned augment;         /* FSL_AUGMENT_ bits */
        fsl_short_list crop_area; /* the least and the most */
    } data;
    struct {
        int ways, shots, queries;
        int images; /* 0 for none */
    } episode;
    struct {
        int batch_size, steps;
        bool balance;
        fsl_optimizer_kind optimizer;
        double momentum, lr, weight_decay; /* with Adam, `momentum` is its beta1 of 0.9 */
        bool decay_biases;
        double clip_norm; /* 0 for none */
        fsl_lr_kind schedule;
        fsl_int_list milestones; /* rising */
        double gamma;
        int warmup;
        double label_smoothing, blend;
    } train;
    struct {
        int every, episodes, ways, shots, queries;
        int64_t seed;
        bool flip;
        fsl_method_id method;
        double imbalance; /* 0 for none */
    } eval;
    struct {
        fsl_plan_kind plan;
        size_t budget; /* 0 for none */
        size_t cache;  /* if it is stated; trainer/memory.c has the default */
    } memory;

    int cores; /* this process's share of the machine's; 0 for all */
    bool has_own_loss;

    const char *path;        /* of the file, borrowed; NULL without one */
    char *text;              /* of the file, which may be a pipe and so is read once */
    const char *const *sets; /* borrowed */
    size_t set_count;
    fsl_origin origins[FSL_MAX_SETTINGS];
} fsl_config;

/* `path` may be NULL; each of `sets` is "key=value". Release *config whether or not this succeeds. */
typedef bool fsl_config_loader(fsl_config *config, const char *path, const char *const *sets,
                               size_t set_count, fsl_error *err);
fsl_config_loader fsl_config_load;

/* For a caller who brings the batches and the loss. A step then has train.batch_size images. */
fsl_config_loader fsl_config_load_for_own_loss;

void fsl_config_release(fsl_config *config);

/* Reads another file in place of the config's own, under the same `sets`. */
bool fsl_config_change_file(fsl_config *config, const char *path, fsl_error *err);

/* A config of its own, with the keys as they were loaded. Release *copy whether or not this succeeds. */
bool fsl_config_copy(fsl_config *copy, const fsl_config *config, fsl_error *err);

static inline bool fsl_config_is_episodic(const fsl_config *config)
{
    return fsl_head_of(config->model.head)->episodic;
}

/* The optimiser's rate and step are left to be set from the schedule, which points into the config. */
fsl_optimizer fsl_config_optimizer(const fsl_config *config);
fsl_lr_schedule fsl_config_schedule(const fsl_config *config);

/* train.blend, or 0 where that has no effect. */
double fsl_config_blend(const fsl_config *config);

/* `threads` is for decoding too, which OMP_NUM_THREADS does not limit. */
int fsl_config_kernel_threads(const fsl_config *config);

/* Makes that the default of `threads`. */
void fsl_config_take_cores(fsl_config *config, int cores);

/* The batch that the head trains on. Setting one of the other kind changes the head too. */
fsl_batch_shape fsl_config_batch(const fsl_config *config);
void fsl_config_set_batch(fsl_config *config, fsl_batch_shape batch);

/* In these three, `member` is a key's address in `config`: fsl_config_stated(config, &config->eval.ways). */
bool fsl_config_stated(const fsl_config *config, const void *member); /* in the file or by --set */
const char *fsl_config_choice(const fsl_config *config, const void *member);

/* The number of the choice that `text` spells for that key, or -1. */
int fsl_config_find_choice(const fsl_config *config, const void *member, const char *text);

/* To start a message: "job.yaml:12: eval.ways", "--set eval.ways" or, for a default, "eval.ways". */
typedef struct {
    char text[512];
} fsl_config_place;
fsl_config_place fsl_config_where(const fsl_config *config, const void *member);

typedef enum {
    FSL_KEYS_OF_RUN,     /* a run's config.yaml: the keys in use, with absolute paths and no `output` */
    FSL_KEYS_OF_WEIGHTS, /* model.name, the distance, the scale and the preprocessing, for a weight file */
} fsl_config_keys;

/* YAML for the values as they now stand. The caller frees *out. */
bool fsl_config_text(char **out, const fsl_config *config, fsl_config_keys keys, fsl_error *err);

/* Adds a line, such as "train.lr 0.01", for each key that the processes of one job must agree on. */
void fsl_config_list_shared(fsl_buffer *lines, const fsl_config *config);

/* Warns of each path that the FSL_KEYS_OF_RUN text cannot hold. */
void fsl_config_warn_of_unwritable_paths(const fsl_config *config);

/* Takes a weight file's FSL_KEYS_OF_WEIGHTS text as defaults. A stated key wins, with a warning if it
 * differs; a model.name that does not differ counts as inherited. `source` names the file in messages. */
bool fsl_config_inherit(fsl_config *config, const char *text, const char *source, fsl_error *err);

/* Refuses a config that differs from a run's FSL_KEYS_OF_RUN text in a key that --resume must keep. */
bool fsl_config_check_resume(const fsl_config *config, const char *text, const char *source, fsl_error *err);

/* The same, but the data's paths may differ, and *moved says whether any does. */
bool fsl_config_check_resume_elsewhere(bool *moved, const fsl_config *config, const char *text,
                                       const char *source, fsl_error *err);

#endif
