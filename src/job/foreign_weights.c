#include "job/foreign_weights.h"

#include <math.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/option.h"
#include "config/settings.h"
#include "weights/hub.h"
#include "weights/weight_names.h"

/* The defaults that have been found: YAML for the config, and the same in words for the note. */
typedef struct {
    fsl_config *config;
    const char *path;
    fsl_buffer yaml, words;
} findings;

typedef struct {
    char text[96];
} value_text;

static void offer(findings *found, const void *member, const char *value)
{
    if (fsl_config_stated(found->config, member)) return;
    const char *key = fsl_setting_of(found->config, member)->key;
    fsl_buffer_add(&found->yaml, "%s: %s\n", key, value);
    fsl_buffer_add(&found->words, "%s%s %s", found->words.length ? ", " : "", key, value);
}

static value_text numbers_text(const double *numbers, int count)
{
    value_text out;
    if (count == 1)
        snprintf(out.text, sizeof out.text, "%g", numbers[0]);
    else if (count == 2)
        snprintf(out.text, sizeof out.text, "[%g, %g]", numbers[0], numbers[1]);
    else
        snprintf(out.text, sizeof out.text, "[%g, %g, %g]", numbers[0], numbers[1], numbers[2]);
    return out;
}

/* `why` says where what was found comes from. */
static bool adopt(findings *found, const char *why, fsl_error *err)
{
    char *yaml = fsl_buffer_finish(&found->yaml, err), *words = fsl_buffer_finish(&found->words, err);
    bool ok = yaml && words;
    if (ok && *yaml) {
        ok = fsl_config_inherit(found->config, yaml, found->path, err);
        if (ok) fsl_note("%s: taking %s, %s", found->path, words, why);
    }
    free(words);
    free(yaml);
    return ok;
}

/* A grey image stands for one whose three colours are alike, so it gets their average. */
static void offer_by_channel(findings *found, const fsl_short_list *member, const double *theirs, int count,
                             int channels)
{
    double average = (theirs[0] + theirs[1] + theirs[2]) / 3;
    bool is_one = count == 1 || channels == 1 || (theirs[0] == theirs[1] && theirs[1] == theirs[2]);
    value_text value = numbers_text(is_one ? &average : theirs, is_one ? 1 : 3);
    offer(found, member, value.text);
    bool differs = false;
    for (int c = 0; c < channels; c++)
        differs |= fabs(member->items[c] - (is_one ? average : theirs[c])) > 1e-3;
    if (differs && fsl_config_stated(found->config, member))
        fsl_warn("%s is %s, but the folder of %s gives %s", fsl_config_where(found->config, member).text,
                 numbers_text(member->items, (int)member->count).text, found->path, value.text);
}

static void offer_hub_notes(findings *found, const fsl_hub_notes *hub)
{
    fsl_config *config = found->config;
    const double sides[] = {hub->input.height, hub->input.width};
    if (hub->input.height && hub->input.width)
        offer(found, &config->data.image_size, numbers_text(sides, sides[0] == sides[1] ? 1 : 2).text);
    bool is_grey = hub->input.channels == 1;
    if (is_grey) offer(found, &config->data.channels, "1");
    int channels = is_grey && !fsl_config_stated(config, &config->data.channels) ? 1 : config->data.channels;
    if (hub->colours) {
        offer_by_channel(found, &config->data.mean, hub->mean, hub->colours, channels);
        offer_by_channel(found, &config->data.std, hub->std, hub->colours, channels);
    }
    if (hub->epsilon > 0) offer(found, &config->model.norm_epsilon, numbers_text(&hub->epsilon, 1).text);
}

static bool is_half(const fsl_short_list *list)
{
    return list->count == 1 && list->items[0] == 0.5;
}

/* A plain ViT may be Google's, with a mean and a deviation of 0.5, or DINO's or DeiT's, with ImageNet's. Its
 * tensors do not tell which, so where no folder does either, the user hears what is assumed. */
static bool settle_plain_vit(findings *found, const fsl_weights *weights, const fsl_hub_notes *hub,
                             fsl_error *err)
{
    fsl_config *config = found->config;
    fsl_vit_names names = fsl_plain_vit_names(weights->file);
    if (names == FSL_VIT_OF_TRANSFORMERS) {
        if (!(hub->epsilon > 0)) offer(found, &config->model.norm_epsilon, "1e-12");
        if (!hub->colours) offer(found, &config->data.mean, "0.5");
        if (!hub->colours) offer(found, &config->data.std, "0.5");
        if (!adopt(found, "which are Transformers' defaults for a ViT", err)) return false;
    }
    if (names == FSL_NO_PLAIN_VIT || hub->colours ||
        (is_half(&config->data.mean) && is_half(&config->data.std)))
        return true;
    bool is_stated =
        fsl_config_stated(config, &config->data.mean) && fsl_config_stated(config, &config->data.std);
    (is_stated ? fsl_note : fsl_warn)("%s: data.mean and data.std are not both 0.5, which Google's ViTs and "
                                      "timm's augreg ones want; DINO's, "
                                      "DeiT's and MAE's want ImageNet's",
                                      found->path);
    return true;
}

static bool choose_model(findings *found, const fsl_weights *weights, fsl_error *err)
{
    fsl_config *config = found->config;
    if (fsl_config_stated(config, &config->model.name)) return true;
    fsl_shape image = {config->data.image_size.height, config->data.image_size.width, config->data.channels};
    if (fsl_builtin_fits(weights->file, config->model.name, image, weights->prefix)) return true;
    const char *model = fsl_only_builtin_fitting(weights->file, image, weights->prefix);
    if (model) offer(found, &config->model.name, model);
    return adopt(found, "the one built-in model that its tensors fit", err);
}

/* Whoever names a model file of their own may have written in it what the folder describes. */
static bool check_network(const fsl_config *config, const fsl_hub_notes *hub, const char *path,
                          fsl_error *err)
{
    if (!fsl_builtin_model_text(config->model.name)) return true;
    if (*hub->unlike)
        return fsl_reject(
            err,
            "%s: in the config.json beside it %s, which no built-in model computes; set model.name "
            "to a model file that does",
            path, hub->unlike);
    if (*hub->unknown)
        fsl_warn("%s: the config.json beside it describes a '%s', so check that its backbone is a plain %s",
                 path, hub->unknown, config->model.name);
    return true;
}

bool fsl_foreign_weights_settle(fsl_config *config, const fsl_weights *weights, fsl_error *err)
{
    findings found = {config, weights->file->path, {0}, {0}};
    fsl_hub_notes hub;
    if (!fsl_hub_read(&hub, found.path, err)) return false;
    offer_hub_notes(&found, &hub);
    if (!adopt(&found, "as its folder states", err)) return false;
    if (!choose_model(&found, weights, err)) return false;
    if (!check_network(config, &hub, found.path, err)) return false;
    if (!fsl_config_stated(config, &config->data.image_size) && !(hub.input.height && hub.input.width))
        return fsl_reject(
            err,
            "%s: fsltrain did not write this file, so it does not say what images it was trained "
            "on; state data.image_size (%s data.image_size=224 for ImageNet's weights)",
            found.path, FSL_OPTION("settings"));
    return settle_plain_vit(&found, weights, &hub, err);
}
