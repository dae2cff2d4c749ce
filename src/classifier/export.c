/* A classifier as an ONNX file. */
#include "base/option.h"
#include "classifier/state.h"
#include "data/image/framing.h"
#include "export/onnx.h"
#include "report/json.h"

static bool check_method(const fsl_classifier *classifier, fsl_error *err)
{
    fsl_method_id chosen = fsl_classifier_scoring(classifier).method;
    if (!classifier->examples.classes || !fsl_method_sees_all_queries(chosen)) return true;
    fsl_error_set(
        err, FSL_BAD_INPUT,
        "eval.method %s sees all queries at once, so an image's scores would depend on the rest of its "
        "batch; add %s eval.method=M, with one that takes an image at a time:",
        fsl_method_names[chosen], FSL_OPTION("settings"));
    const char *separator = " ";
    for (fsl_method_id method = 0; method < FSL_METHOD_COUNT; method++)
        if (!fsl_method_sees_all_queries(method)) {
            fsl_error_append(err, "%s%s", separator, fsl_method_names[method]);
            separator = ", ";
        }
    return false;
}

/* All that stands between an image's file and the network's input. */
static bool describe_images(json_t *metadata, const fsl_config *config, fsl_error *err)
{
    const fsl_short_list *range = &config->data.range;
    if (range->count &&
        !FSL_JSON_PUT(metadata, err, {"range", json_pack("[f, f]", range->items[0], range->items[1])}))
        return false;
    if (config->data.draft && !FSL_JSON_PUT(metadata, err, {"draft", json_true()})) return false;
    int height = config->data.image_size.height, width = config->data.image_size.width;
    json_int_t scaled_height = fsl_side_with_margin(height, config->data.margin);
    json_int_t scaled_width = fsl_side_with_margin(width, config->data.margin);
    return FSL_JSON_PUT(metadata, err, {"mode", fsl_json_text(config->data.channels == 1 ? "L" : "RGB")},
                        {"orientation", fsl_json_text("exif")}, {"background", fsl_json_text("white")},
                        {"image_size", json_pack("[i, i]", height, width)},
                        {"scaled_size", json_pack("[I, I]", scaled_height, scaled_width)},
                        {"resize", fsl_json_text(fsl_config_choice(config, &config->data.resize))},
                        {"margin", fsl_json_real(config->data.margin)},
                        {"interpolation", fsl_json_text("bilinear")}, {"antialias", json_true()});
}

static bool describe_classes(json_t *metadata, const fsl_classifier *classifier, fsl_error *err)
{
    fsl_classifier_summary summary = fsl_classifier_summarize(classifier);
    if (!summary.classes) return true;
    bool ok =
        FSL_JSON_PUT(metadata, err, {"method", fsl_json_text(summary.method ? summary.method : "linear")},
                     {"classes", json_array()});
    for (size_t label = 0; ok && label < summary.classes; label++) {
        fsl_short_text number;
        ok = fsl_json_append(json_object_get(metadata, "classes"),
                             fsl_json_text(fsl_classifier_class_name(classifier, label, &number)), err);
    }
    return ok;
}

bool fsl_classifier_export(fsl_classifier *classifier, const char *path, bool resizes, fsl_error *err)
{
    const fsl_config *config = &classifier->config;
    fsl_predictor_settings settings;
    if (!fsl_classifier_check_labels(classifier, err)) return false;
    if (!check_method(classifier, err)) return false;
    if (!fsl_classifier_load_to_label(&settings, classifier, 0, err)) return false;

    float mean[FSL_MAX_IMAGE_CHANNELS], std[FSL_MAX_IMAGE_CHANNELS];
    for (int i = 0; i < config->data.channels; i++) {
        mean[i] = (float)config->data.mean.items[i];
        std[i] = (float)config->data.std.items[i];
    }
    json_t *metadata = json_object();
    if (!metadata) return fsl_json_out_of_memory(err);
    fsl_extractor extractor = fsl_classifier_extractor(classifier, "export");
    fsl_predictor *predictor = NULL;
    bool ok = describe_images(metadata, config, err);
    if (ok) ok = describe_classes(metadata, classifier, err);
    if (ok) ok = fsl_predictor_create(&predictor, &settings, &extractor, err);
    if (ok) {
        fsl_onnx_model model = {.network = classifier->model.network,
                                .transform = &extractor.transform,
                                .resizes = resizes,
                                .mean = mean,
                                .std = std,
                                .flip = config->eval.flip,
                                .rule = fsl_predictor_rule(predictor),
                                .metadata = metadata};
        ok = fsl_onnx_save(path, &model, err);
    }
    fsl_predictor_free(predictor);
    json_decref(metadata);
    return fsl_classifier_finish(classifier, ok, err);
}
