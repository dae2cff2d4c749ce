#include "weights/hub.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/json_parse.h"
#include "base/numbers.h"
#include "store/tensor.h"

enum { BUILT_IN_HEAD_WIDTH = 64 }; /* of attention, in every built-in transformer */

static bool is_among(const char *word, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, word, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

#define IS_AMONG(word, ...) is_among(word, (const char *const[]){__VA_ARGS__, NULL})

static const char *const weights_names[] = {"model.safetensors", "model.safetensors.index.json",
                                            "pytorch_model.bin", "pytorch_model.bin.index.json", NULL};

const char *fsl_hub_weights_name(size_t index)
{
    return weights_names[index];
}

bool fsl_hub_reads(const char *name)
{
    return is_among(name, weights_names) || IS_AMONG(name, "config.json", "preprocessor_config.json",
                                                     "model-*.safetensors", "pytorch_model-*.bin");
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static int whole_number(const json_t *value)
{
    json_int_t number = json_integer_value(value);
    return number > 0 && number <= FSL_MAX_CHANNELS ? (int)number : 0;
}

static void note_unlike(fsl_hub_notes *notes, const char *key, const json_t *value)
{
    char text[128] = {0};
    json_dumpb(value, text, sizeof text - 1, JSON_ENCODE_ANY);
    snprintf(notes->unlike, sizeof notes->unlike, "%.100s is %s", key, *text ? text : "set");
}

static void expect_text(fsl_hub_notes *notes, const json_t *config, const char *key, const char *ours)
{
    const char *text = text_at(config, key);
    if (text && strcmp(text, ours) != 0) note_unlike(notes, key, json_object_get(config, key));
}

static void expect_false(fsl_hub_notes *notes, const json_t *config, const char *key)
{
    if (json_is_true(json_object_get(config, key))) note_unlike(notes, key, json_true());
}

/* One number, or one for each channel. It gives how many there are. */
static int read_channels(double out[3], const json_t *value)
{
    int count = json_is_number(value) ? 1 : (int)json_array_size(value);
    if (count != 1 && count != 3) return 0;
    for (int c = 0; c < 3; c++)
        out[c] = json_number_value(json_is_array(value) ? json_array_get(value, (size_t)(c % count)) : value);
    return count;
}

static void read_normalization(fsl_hub_notes *notes, const json_t *mean, const json_t *std)
{
    int means = read_channels(notes->mean, mean), deviations = read_channels(notes->std, std);
    notes->colours = means && deviations ? FSL_MAX(means, deviations) : 0;
}

/* timm has many networks with one set of tensors, such as resnetaa50 and resnet50, so only the name tells. */
static void read_timm(fsl_hub_notes *notes, const json_t *config)
{
    const char *name = text_at(config, "architecture");
    bool is_transformer =
        IS_AMONG(name, "vit_small_patch14_dinov2", "vit_base_patch14_dinov2") ||
        IS_AMONG(name, "vit_small_patch16_[0-9][0-9][0-9]", "vit_base_patch16_[0-9][0-9][0-9]",
                 "deit_small_patch16_224", "deit_base_patch16_[0-9][0-9][0-9]");
    bool is_convolutional = IS_AMONG(name, "resnet18", "resnet34", "resnet50", "resnet101", "resnet152",
                                     "resnet18d", "resnext50_32x4d", "wide_resnet50_2", "seresnet50",
                                     "convnext_tiny", "efficientnet_b0", "mobilenetv3_large_100");
    const char *pool = is_transformer ? "token" : "avg";
    json_t *arguments = json_object_get(config, "model_args");
    expect_text(notes, config, "global_pool", pool);
    expect_text(notes, arguments, "global_pool", pool);
    for (void *at = json_object_iter(arguments); at; at = json_object_iter_next(arguments, at))
        if (!IS_AMONG(json_object_iter_key(at), "num_classes", "in_chans", "global_pool", "*img_size",
                      "*drop_*rate"))
            note_unlike(notes, json_object_iter_key(at), json_object_iter_value(at));
    if (!is_transformer && !is_convolutional)
        note_unlike(notes, "architecture", json_object_get(config, "architecture"));

    /* Its first versions kept these at the top. */
    const json_t *data = json_object_get(config, "pretrained_cfg");
    if (!data) data = config;
    const json_t *size = json_object_get(data, "input_size");
    notes->input = (fsl_shape){whole_number(json_array_get(size, 1)), whole_number(json_array_get(size, 2)),
                               whole_number(json_array_get(size, 0))};
    read_normalization(notes, json_object_get(data, "mean"), json_object_get(data, "std"));
}

/* Transformers has written a size as 224, [224, 224], {"shortest_edge": 224} and {"height": 224, ...}. */
static void read_size(fsl_hub_notes *notes, const json_t *size)
{
    const json_t *height = json_object_get(size, "height"), *width = json_object_get(size, "width");
    if (!height) height = width = json_object_get(size, "shortest_edge");
    if (json_is_integer(size)) height = width = size;
    if (json_is_array(size)) {
        height = json_array_get(size, 0);
        width = json_array_get(size, 1);
    }
    if (!whole_number(height) || !whole_number(width)) return;
    notes->input.height = whole_number(height);
    notes->input.width = whole_number(width);
}

static bool is_known_to_us(const json_t *config)
{
    const char *type = text_at(config, "model_type");
    return type && IS_AMONG(type, "resnet", "vit", "dinov2");
}

/* A larger model, such as a detector, describes its backbone in an object of its own. */
static const json_t *backbone_of(json_t *config)
{
    if (is_known_to_us(config)) return config;
    for (void *at = json_object_iter(config); at; at = json_object_iter_next(config, at))
        if (is_known_to_us(json_object_iter_value(at))) return json_object_iter_value(at);
    return config;
}

static void read_transformers(fsl_hub_notes *notes, json_t *whole)
{
    const json_t *config = backbone_of(whole), *heads = json_object_get(config, "num_attention_heads");
    const char *type = text_at(config, "model_type");
    if (!is_known_to_us(config)) snprintf(notes->unknown, sizeof notes->unknown, "%s", type);
    if (strcmp(type, "resnet") == 0 || heads)
        expect_text(notes, config, "hidden_act", heads ? "gelu" : "relu");
    expect_false(notes, config, "downsample_in_first_stage");
    expect_false(notes, config, "downsample_in_bottleneck");
    expect_false(notes, whole, "dilation");
    if (heads &&
        whole_number(heads) * BUILT_IN_HEAD_WIDTH != whole_number(json_object_get(config, "hidden_size")))
        note_unlike(notes, "num_attention_heads", heads);
    notes->epsilon = json_number_value(json_object_get(config, "layer_norm_eps"));
    notes->input.channels = whole_number(json_object_get(config, "num_channels"));
    read_size(notes, json_object_get(config, "image_size"));
}

/* What a pixel of 255 has become when the mean is taken from it. Without `do_rescale` that is up to the
 * caller, and only the mean shows what was meant. */
static double white_of(const json_t *preprocessor, double mean)
{
    if (json_is_false(json_object_get(preprocessor, "do_rescale"))) return mean > 1 ? 255 : 1;
    double white = 255 * json_number_value(json_object_get(preprocessor, "rescale_factor"));
    return white > 0 && fabs(white - 1) > 1e-6 ? white : 1;
}

static void read_preprocessor(fsl_hub_notes *notes, const json_t *preprocessor)
{
    read_size(notes, json_object_get(preprocessor, "size"));
    if (!json_is_false(json_object_get(preprocessor, "do_center_crop")))
        read_size(notes, json_object_get(preprocessor, "crop_size"));
    read_normalization(notes, json_object_get(preprocessor, "image_mean"),
                       json_object_get(preprocessor, "image_std"));
    bool normalizes = !json_is_false(json_object_get(preprocessor, "do_normalize"));
    if (!normalizes) notes->colours = 1;
    double white = white_of(preprocessor, notes->mean[0]);
    for (int c = 0; c < 3; c++) {
        notes->mean[c] = normalizes ? notes->mean[c] / white : 0;
        notes->std[c] = (normalizes ? notes->std[c] : 1) / white;
    }
}

/* People's own programs write a config.json too, so one without any of the `signs` is left unparsed. *out is
 * then NULL, as it is if there is no such file. */
static bool read_beside(json_t **out, const char *weights_path, const char *name, const char *const *signs,
                        fsl_error *err)
{
    *out = NULL;
    char *path = fsl_path_beside(weights_path, name, err), *text = NULL;
    bool ok = path != NULL;
    if (ok && fsl_path_exists(path)) ok = fsl_file_read_text(&text, path, FSL_STORE_MAX_HEADER_BYTES, err);
    if (ok && text && is_among(text, signs)) {
        int line;
        ok = fsl_json_parse(out, &line, text, strlen(text), err);
        if (!ok && err->status == FSL_BAD_INPUT)
            fsl_error_set(err, FSL_BAD_INPUT, "%s:%d: %s; mend it, or download it again", path, line,
                          err->message);
    }
    free(text);
    free(path);
    return ok;
}

bool fsl_hub_read(fsl_hub_notes *out, const char *weights_path, fsl_error *err)
{
    static const char *const of_a_library[] = {"*\"model_type\"*", "*\"input_size\"*", NULL};
    static const char *const anything[] = {"*", NULL};
    *out = (fsl_hub_notes){0};
    const char *slash = strrchr(weights_path, '/');
    if (!is_among(slash ? slash + 1 : weights_path, weights_names)) return true;
    json_t *config, *preprocessor = NULL;
    bool ok = read_beside(&config, weights_path, "config.json", of_a_library, err);
    if (ok) ok = read_beside(&preprocessor, weights_path, "preprocessor_config.json", anything, err);
    bool of_timm = text_at(config, "architecture") &&
                   (json_object_get(config, "pretrained_cfg") || json_object_get(config, "crop_pct"));
    if (of_timm)
        read_timm(out, config);
    else if (text_at(config, "model_type"))
        read_transformers(out, config);
    if (preprocessor && !of_timm) read_preprocessor(out, preprocessor);
    json_decref(preprocessor);
    json_decref(config);
    return ok;
}
