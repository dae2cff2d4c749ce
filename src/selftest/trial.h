/* One run of one case on one back end. A case is a function that declares buffers and calls kernels; it is
 * run once on the reference and once on the back end under test, with the same random numbers, and the
 * buffers are then compared.
 *
 * All else in the arena is NaN: outputs before they are written, workspaces, and the guards around every
 * buffer and between its images. So a stray read spoils a result, and a stray write spoils a guard. */
#ifndef FSL_SELFTEST_TRIAL_H
#define FSL_SELFTEST_TRIAL_H

#include "backend/backend.h"
#include "base/random.h"

typedef enum {
    FSL_ROLE_INPUT,  /* must not change */
    FSL_ROLE_RESULT, /* is compared on the scale of its largest value */
    FSL_ROLE_ROWS,   /* a result whose images each have a scale of their own */
    FSL_ROLE_OPAQUE, /* belongs to the back end, and is compared only with a twin */
} fsl_trial_role;

typedef struct {
    const char *name;
    fsl_trial_role role;
    size_t offset; /* in bytes */
    int images;
    int64_t elements, stride;
    fsl_precision precision;
    int twin; /* the index of a buffer of the same trial that it must equal, or -1 */
    double twin_tolerance;
} fsl_trial_buffer;

typedef struct {
    fsl_backend *be;
    fsl_error *err;
    fsl_precision precision; /* of the activations */
    char *arena;
    unsigned char *copy; /* on the host, as large as the arena */
    size_t capacity;

    /* Once `failed` is set or `used` passes `capacity`, nothing more is done. */
    bool failed;
    size_t used;
    fsl_random random;
    int buffer_count;
    fsl_trial_buffer buffers[32];

    /* The case sets these. */
    bool strided;     /* leave gaps between the images of the buffers that follow */
    bool expects_nan; /* a NaN or an infinity is right where the reference has one */
    char label[128];
} fsl_trial;

/* Runs `play` on a cleared trial, enlarging the arena as needed, and leaves the arena's bytes in `copy`. */
bool fsl_trial_run(fsl_trial *trial, void (*play)(fsl_trial *trial, const void *spec), const void *spec);
void fsl_trial_release(fsl_trial *trial);

enum { FSL_TRIAL_GUARD_BYTES = FSL_ALIGNMENT, FSL_TRIAL_NAN_BYTE = 0xff /* in every precision */ };

static inline size_t fsl_trial_image_offset(const fsl_trial_buffer *buffer, int image)
{
    return buffer->offset + fsl_precision_bytes(buffer->precision) * image * buffer->stride;
}

static inline bool fsl_trial_is_live(const fsl_trial *trial)
{
    return !trial->failed && trial->used <= trial->capacity;
}

#define FSL_TRIAL_CALL(trial, kernel, args)                                                                  \
    ((void)(fsl_trial_is_live(trial) &&                                                                      \
            ((trial)->failed = !(trial)->be->kernels->kernel((trial)->be, args, (trial)->err))))

void fsl_trial_label(fsl_trial *trial, const char *format, ...) FSL_PRINTF(2);

/* Uniform in [low, high), then rounded down if `whole`, which makes ties and zeros common. */
typedef struct {
    float low, high;
    bool whole;
    int channels, zero_channels; /* if not 0: of each pixel's channels, this many at the end are 0 */
} fsl_trial_values;

#define FSL_BETWEEN(from, to) ((fsl_trial_values){.low = (from), .high = (to)})
#define FSL_WHOLE_BETWEEN(from, to) ((fsl_trial_values){.low = (from), .high = (to), .whole = true})
#define FSL_SIGNED FSL_BETWEEN(-1, 1)
#define FSL_POSITIVE FSL_BETWEEN(0.5F, 1.5F)

/* Activations, in the trial's precision. */
fsl_images fsl_trial_input(fsl_trial *trial, const char *name, int images, int64_t elements,
                           fsl_trial_values values);
fsl_images fsl_trial_output(fsl_trial *trial, const char *name, int images, int64_t elements);

/* What is float32 in every precision. */
fsl_images fsl_trial_float_input(fsl_trial *trial, const char *name, int rows, int64_t elements,
                                 fsl_trial_values values);
fsl_images fsl_trial_float_output(fsl_trial *trial, const char *name, int rows, int64_t elements);

/* An input that holds exactly these bytes. */
void *fsl_trial_bytes(fsl_trial *trial, const char *name, const void *bytes, size_t size);

void *fsl_trial_opaque(fsl_trial *trial, const char *name, size_t bytes);

/* A zeroed accumulator of add_moments or add_norm_sums. */
void *fsl_trial_sums(fsl_trial *trial, int channels);

/* Returns `buffer`, which is from now on a result: for kernels that work in place. */
fsl_images fsl_trial_overwritten(fsl_trial *trial, fsl_images buffer);

void fsl_trial_set_role(fsl_trial *trial, const void *buffer, fsl_trial_role role);

/* Two results of one back end that may differ by at most `tolerance`; with 0 they have the same bits. */
void fsl_trial_set_twins(fsl_trial *trial, const void *buffer, const void *twin, double tolerance);

/* Sets `count` elements of `buffer`. */
void fsl_trial_poke(fsl_trial *trial, const void *buffer, int64_t first, int64_t count, float value);

/* The images of `buffer` from `first` on. */
fsl_images fsl_trial_skip(const fsl_trial *trial, fsl_images buffer, int first);

#endif
