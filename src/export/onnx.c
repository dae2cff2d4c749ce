#include "export/onnx.h"

#include "base/alloc.h"
#include "base/files.h"
#include "base/json_parse.h"
#include "base/units.h"
#include "export/onnx_backbone.h"
#include "export/onnx_image.h"
#include "export/onnx_scores.h"

/* The fields' numbers in onnx.proto. */
enum { MODEL_IR_VERSION = 1, MODEL_PRODUCER = 2, MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_METADATA = 14 };
enum { OPSET_VERSION = 2, ENTRY_KEY = 1, ENTRY_VALUE = 2 };

/* Protocol Buffers reads at most 2 GiB. This leaves room for the metadata. */
static const size_t MOST_GRAPH_BYTES = 2000 * FSL_MIB;

static fsl_onnx_value average_halves(fsl_onnx_graph *graph, fsl_onnx_value x, int width)
{
    x = fsl_onnx_binary(graph, "Reshape", x, fsl_onnx_integers(graph, FSL_ONNX_LIST(2, -1, width)));
    return fsl_onnx_reduce(graph, "ReduceMean", x, 0, false);
}

static bool write_features(fsl_onnx_value *out, fsl_onnx_graph *graph, const fsl_onnx_model *model,
                           fsl_error *err)
{
    const fsl_transform *transform = model->transform;
    fsl_onnx_list by_channel = FSL_ONNX_LIST(transform->channels, 1, 1);
    fsl_onnx_value x =
        model->resizes ? fsl_onnx_any_picture(graph, transform) : fsl_onnx_sized_images(graph, transform);
    x = fsl_onnx_binary(graph, "Sub", x, fsl_onnx_floats(graph, "image/mean", by_channel, model->mean));
    x = fsl_onnx_binary(graph, "Div", x, fsl_onnx_floats(graph, "image/std", by_channel, model->std));
    if (model->flip && !fsl_onnx_add_mirror_images(graph, &x, transform->width, err)) return false;
    if (!fsl_onnx_backbone(graph, &x, model->network, err)) return false;
    *out = model->flip ? average_halves(graph, x, fsl_network_graph(model->network)->feature_width) : x;
    return true;
}

static bool write_graph(fsl_onnx_graph *graph, const fsl_onnx_model *model, fsl_error *err)
{
    const fsl_graph *layers = fsl_network_graph(model->network);
    int64_t batch = model->resizes ? 1 : FSL_ONNX_BATCH;
    fsl_onnx_require_opset(graph, FSL_ONNX_LOWEST_OPSET);
    fsl_onnx_name_graph(graph, "fsltrain");
    fsl_onnx_value features;
    if (!write_features(&features, graph, model, err)) return false;
    fsl_onnx_output(graph, "features", FSL_ONNX_LIST(batch, layers->feature_width), features);

    int64_t classes = model->rule ? (int64_t)model->rule->prototypes.rows : layers->classes;
    if (!classes) return true;
    fsl_onnx_answers answers = {.logits = features};
    bool ok = model->rule ? fsl_onnx_rule(&answers, graph, features, model->rule, err)
                          : fsl_onnx_linear_head(graph, &answers.logits, model->network, err);
    if (!ok) return false;
    fsl_onnx_output(graph, "scores", FSL_ONNX_LIST(batch, classes),
                    fsl_onnx_unary(graph, "Softmax", answers.logits));
    if (model->rule) fsl_onnx_output(graph, "distances", FSL_ONNX_LIST(batch, classes), answers.distances);
    return true;
}

static bool write_entry(FILE *stream, const char *key, const json_t *value, fsl_error *err)
{
    char *encoded = NULL;
    if (!json_is_string(value) &&
        !fsl_json_encode(&encoded, value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15), err))
        return false;
    const char *text = encoded ? encoded : json_string_value(value);
    fsl_message entry = {0}, field = {0};
    fsl_message_text(&entry, ENTRY_KEY, key);
    fsl_message_open(&entry, ENTRY_VALUE, strlen(text));
    fsl_message_nest(&field, MODEL_METADATA, &entry);
    fwrite(field.bytes, 1, field.size, stream);
    fputs(text, stream);
    free(encoded);
    return true;
}

/* The one that came with the opset, so that old runtimes open the file. */
static int ir_version(int opset)
{
    assert(opset <= 18);
    return opset < 15 ? 7 : 8;
}

static bool write_model(FILE *stream, const fsl_onnx_model *model, const fsl_onnx_graph *counted,
                        fsl_error *err)
{
    fsl_message opset = {0}, start = {0};
    fsl_message_integer(&opset, OPSET_VERSION, counted->opset);
    fsl_message_integer(&start, MODEL_IR_VERSION, ir_version(counted->opset));
    fsl_message_text(&start, MODEL_PRODUCER, "fsltrain");
    fsl_message_nest(&start, MODEL_OPSET, &opset);
    fsl_message_open(&start, MODEL_GRAPH, counted->bytes);
    fwrite(start.bytes, 1, start.size, stream);
    bool ok = write_graph(&(fsl_onnx_graph){.stream = stream}, model, err);
    for (void *at = json_object_iter(model->metadata); ok && at;
         at = json_object_iter_next(model->metadata, at))
        ok = write_entry(stream, json_object_iter_key(at), json_object_iter_value(at), err);
    return ok;
}

bool fsl_onnx_save(const char *path, const fsl_onnx_model *model, fsl_error *err)
{
    fsl_onnx_graph counted = {0};
    if (!write_graph(&counted, model, err)) return false;
    if (counted.bytes > MOST_GRAPH_BYTES)
        return fsl_reject(err, "%s: it would take %s, and one ONNX file holds 2 GiB; use a smaller network",
                          path, fsl_bytes_text(counted.bytes).text);
    fsl_output_file file = {0};
    bool ok = fsl_output_open(&file, path, err) && write_model(file.stream, model, &counted, err) &&
              fsl_output_commit(&file, err);
    fsl_output_discard(&file);
    return ok;
}
