/* The settings table. It drives parsing, defaults, range checks, config.yaml, the help and the manual. */
#ifndef FSL_CONFIG_SETTINGS_H
#define FSL_CONFIG_SETTINGS_H

#include "base/buffer.h"
#include "base/document.h"
#include "config/config.h"

typedef struct fsl_setting fsl_setting;

typedef struct {
    size_t size;
    bool is_text; /* --set takes it as typed, so that a path may hold YAML's punctuation */
    /* `value` is zeroed, and is released after a failure too. A message leaves the key to the caller. */
    bool (*parse)(void *value, const fsl_doc *node, const fsl_setting *setting, fsl_error *err);
    void (*write)(fsl_buffer *yaml, const void *value, const fsl_setting *setting); /* nothing for none */
    void (*release)(void *value);                                                   /* optional */
} fsl_setting_type;

typedef struct {
    bool (*holds)(const fsl_config *config);
    const char *needs; /* completes "has no effect without ..." */
} fsl_setting_use;

struct fsl_setting {
    const char *key;
    const fsl_setting_type *type;
    size_t offset;
    const char *fallback; /* the default as a scalar; NULL if it is none or is derived */
    const char *help;
    double least, most;         /* of a number, or of each in a list */
    const char *const *choices; /* ends with NULL */
    const char *const *aliases; /* pairs of another spelling and its choice; ends with NULL */
    const char *derived;        /* in words, a default that depends on something else */
    const fsl_setting_use *use; /* NULL if it always has an effect */
    bool in_weights;            /* a weight file supplies it */
    bool is_preference; /* with in_weights: saved only if it is not the default, and overridden in silence */
    bool free_on_resume;
    bool per_process;  /* the processes of a distributed job may differ in it, as they may in every path */
    bool locates_data; /* it may change on resuming if the same data is found there */
};

extern const fsl_setting fsl_settings[];
extern const size_t fsl_setting_count;

extern const fsl_setting_type fsl_type_switch, fsl_type_int, fsl_type_seed, fsl_type_real, fsl_type_bytes,
    fsl_type_choice, fsl_type_choices, fsl_type_sides, fsl_type_reals, fsl_type_ints;
extern const fsl_setting_type fsl_type_optional_int, fsl_type_optional_real; /* 0 is none */
extern const fsl_setting_type fsl_type_text, fsl_type_device, fsl_type_path, fsl_type_source, fsl_type_model,
    fsl_type_names, fsl_type_paths, fsl_type_globs;

/* For the types: a list's items, or a lone value as a list of one. */
bool fsl_setting_items(const fsl_doc **items, size_t *count, const fsl_doc *node, size_t most,
                       fsl_error *err);

/* For the types: refuses a list or a map where one value is due. */
bool fsl_setting_scalar(const fsl_doc *node, fsl_error *err);

const fsl_setting *fsl_setting_find(const char *key);
const fsl_setting *fsl_setting_of(const fsl_config *config, const void *member);

/* Whether `key` stands before the dot of some key. */
bool fsl_setting_is_section(const char *key);

/* Refuses `key` as unknown, with the key that was probably meant. */
bool fsl_setting_reject_key(const char *key, fsl_error *err);

/* The number of the choice that `text` spells, in any case or by an alias; or -1. */
int fsl_setting_find_choice(const fsl_setting *setting, const char *text);

/* For people: the default, and the choices as "a, b, c" (empty if any value will do). */
const char *fsl_setting_default(const fsl_setting *setting);
typedef struct {
    char text[128];
} fsl_choice_list;
fsl_choice_list fsl_setting_choices(const fsl_setting *setting);

/* The paths that a setting's value holds, borrowed. The name of a built-in source or model is no path. */
fsl_text_list fsl_setting_paths(const void *value, const fsl_setting *setting);

/* Whether YAML can hold the setting's paths, once they are absolute. True of a setting with none. */
bool fsl_setting_paths_are_utf8(const void *value, const fsl_setting *setting);

#endif
