/* fsltrain as a library: label images, train as the program does, or train a backbone under your own loss.
 *
 * Errors. A function that can fail gives 0, or else a status, and says why in its `report`. A caller's
 * mistake is such an error. What it would have handed over is then NULL.
 *
 * Ownership. Arguments are borrowed only for the call. Close each object once, when no thread is using it,
 * and give each result to fsltrain_free.
 *
 * Threads. Separate objects work at once, and calls on one object take turns. After a fork, the child may go
 * on with an object that is on the CPU and was not in use; any other gives an error.
 *
 * The library prints nothing, handles no signal and leaves the process's settings alone. The structures that
 * it makes may gain members at their ends. */
#ifndef FSLTRAIN_H
#define FSLTRAIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The program's exit statuses. */
enum {
    FSLTRAIN_OK = 0,
    FSLTRAIN_FAILED = 1,    /* a disk, the device, a number that is not finite, or no memory left */
    FSLTRAIN_BAD_INPUT = 2, /* an argument, the config, the weights or an image */
    FSLTRAIN_NO_FIT = 3,    /* the job does not fit in memory */
    FSLTRAIN_STOPPED = 130  /* a listener or a loss asked for that */
};

enum {
    FSLTRAIN_NOTE,
    FSLTRAIN_WARNING,
    FSLTRAIN_WORKING, /* only a chance to stop long work */
    FSLTRAIN_STEP     /* of fsltrain_train */
};

typedef struct {
    int kind;         /* pass over any that you do not know */
    const char *text; /* of a note or a warning */
    int step;
    double loss, accuracy, lr;
    void *context; /* the report's */
} fsltrain_event;

/* Start from `fsltrain_report report = {0};`, and give each thread its own. NULL is a report that nobody
 * reads. */
typedef struct {
    /* Optional, and called only on the calling thread. Anything but 0 stops the work, if some is left. */
    int (*listen)(const fsltrain_event *event);
    void *context;
    char message[2048]; /* after a failure: the file, the cause and the way out */
} fsltrain_report;

/* Such as "0.1.0". */
const char *fsltrain_version(void);

/* Accepts NULL. */
void fsltrain_free(void *result);

/* Below, `config` is the path of a YAML file, and `settings` is a list of "key=value" that ends with NULL, as
 * for the program's --config and --set. Either may be NULL. */

/* Each gives the text that its command prints with --json. `gpu` is NULL, or a card to predict for. A run
 * that its listener stops is saved first. */
int fsltrain_plan(char **json, const char *config, const char *const *settings, const char *gpu,
                  fsltrain_report *report);
int fsltrain_sweep(char **json, const char *config, const char *const *settings, const char *gpu,
                   fsltrain_report *report);
int fsltrain_train(char **json, const char *config, const char *const *settings, int resume,
                   fsltrain_report *report);

/* Of any size. Set one of `path`, `bytes` and `pixels`, and leave the others NULL. */
typedef struct {
    const char *path;

    const void *bytes; /* of a file, such as a JPEG */
    size_t size;

    const uint8_t *pixels;          /* the top left one */
    size_t height, width, channels; /* 1 to 4: grey, grey and alpha, RGB or RGBA */
    const ptrdiff_t *strides;       /* in bytes, to the next row, pixel and channel; NULL if they are dense */
} fsltrain_image;

/* A classifier's classes at one moment, and what it then said of some images. */
typedef struct {
    size_t images, classes;
    const char *const *names; /* [classes] */
    const size_t *best;       /* [images]: the class of each */
    const float *scores;      /* [images][classes] */
    const float *distances;   /* [images][classes]; NULL from a linear head */
} fsltrain_answers;

/* Weights and their preprocessing, and examples or a linear head to label by. A call that fails changes
 * nothing. */
typedef struct fsltrain_classifier fsltrain_classifier;

/* `weights` is a file or a run's folder. */
int fsltrain_classifier_open(fsltrain_classifier **classifier, const char *weights, const char *config,
                             const char *const *settings, fsltrain_report *report);

/* Accepts NULL. */
void fsltrain_classifier_close(fsltrain_classifier *classifier);

/* The features of one image. */
size_t fsltrain_classifier_width(const fsltrain_classifier *classifier);

/* `features` has room for [count][width]. */
int fsltrain_classifier_embed(fsltrain_classifier *classifier, const fsltrain_image *images, size_t count,
                              float *features, fsltrain_report *report);

/* With a count of 0, it gives the classes alone. */
int fsltrain_classifier_predict(fsltrain_classifier *classifier, const fsltrain_image *images, size_t count,
                                fsltrain_answers **answers, fsltrain_report *report);

/* Each image becomes an example of the class that its label names, whether new or known. */
int fsltrain_classifier_enroll(fsltrain_classifier *classifier, const fsltrain_image *images, size_t count,
                               const char *const *labels, fsltrain_report *report);
int fsltrain_classifier_remove(fsltrain_classifier *classifier, const char *label, fsltrain_report *report);

/* They write what the commands `enroll` and `export` do; `resize` is --resize. */
int fsltrain_classifier_save(fsltrain_classifier *classifier, const char *path, fsltrain_report *report);
int fsltrain_classifier_export(fsltrain_classifier *classifier, const char *path, int resize,
                               fsltrain_report *report);

/* A backbone and its optimiser, in memory that is planned for batches of train.batch_size images. */
typedef struct fsltrain_trainer fsltrain_trainer;

/* Dense, in the order of these members, and of the config's size. The trainer normalises them. */
typedef struct {
    const uint8_t *bytes;
    size_t images, height, width, channels;
} fsltrain_pixels;

typedef struct {
    size_t images, width;
    const float *features; /* [images][width] */
    float *gradient;       /* the same shape, and zeroed: for the loss to set */
    double value;          /* for the loss to set */
    void *context;         /* the report's */
} fsltrain_batch;

int fsltrain_trainer_open(fsltrain_trainer **trainer, const char *config, const char *const *settings,
                          fsltrain_report *report);

/* Accepts NULL. */
void fsltrain_trainer_close(fsltrain_trainer *trainer);

size_t fsltrain_trainer_width(const fsltrain_trainer *trainer);

/* The size of the planned block of memory. */
size_t fsltrain_trainer_peak_bytes(const fsltrain_trainer *trainer);

/* Runs the backbone, calls `loss` once with the whole batch's features, and updates the weights. If `loss`
 * gives anything but 0, or sets a number that is not finite, the trainer is left as it was. */
int fsltrain_trainer_step(fsltrain_trainer *trainer, const fsltrain_pixels *pixels,
                          int (*loss)(fsltrain_batch *batch), fsltrain_report *report);

/* Any number of images, in evaluation mode. `features` has room for [images][width]. */
int fsltrain_trainer_embed(fsltrain_trainer *trainer, const fsltrain_pixels *pixels, float *features,
                           fsltrain_report *report);

/* Writes the backbone as a weight file. */
int fsltrain_trainer_save(fsltrain_trainer *trainer, const char *path, fsltrain_report *report);

#ifdef __cplusplus
}
#endif

#endif
