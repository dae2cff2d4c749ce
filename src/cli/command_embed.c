#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "data/image/decode.h"
#include "store/npy.h"

/* A row cannot be left out, so a file whose header shows a fault is named before any work is done. */
static bool check_headers(const fsl_dataset *images, fsl_error *err)
{
    for (size_t i = 0; i < images->count; i++)
        if (!fsl_image_decode_path(images->items[i].path, NULL, NULL, err))
            return fsl_context(err, "%s", images->items[i].path);
    return true;
}

static bool write_row(void *writer, const fsl_embedded *image, fsl_error *err)
{
    return fsl_npy_write(writer, image->features, 1, err);
}

static bool write_features(fsl_classifier *classifier, const fsl_dataset *images, const char *path,
                           fsl_error *err)
{
    fsl_npy_writer writer = {0};
    bool ok = fsl_npy_open(&writer, path, images->count, fsl_classifier_summarize(classifier).width, err);
    if (ok) ok = fsl_classifier_embed(classifier, images, write_row, &writer, err);
    if (ok) ok = fsl_npy_commit(&writer, err);
    fsl_npy_discard(&writer);
    return ok;
}

static bool list_rows(fsl_call *call, const fsl_dataset *images, int width, const char *output,
                      fsl_error *err)
{
    for (size_t i = 0; i < images->count; i++) {
        if (!call->json) {
            fsl_text_print(stdout, images->items[i].path);
            putchar('\n');
        } else if (!fsl_json_stream_item(&call->stream, "paths", fsl_json_text(images->items[i].path), err)) {
            return false;
        }
    }
    fsl_note("wrote %zu x %d features to %s", images->count, width, output);
    if (!call->json) return true;
    return FSL_JSON_PUT(call->json, err, {"output", fsl_json_text(output)},
                        {"rows", fsl_json_size(images->count)}, {"width", json_integer(width)});
}

static bool run_embed(fsl_call *call, fsl_error *err)
{
    const char *output = fsl_call_flag(call, "--output");
    fsl_classifier *classifier;
    fsl_dataset *images = NULL;
    bool ok = fsl_call_classifier(&classifier, call, err);
    if (ok) ok = fsl_classifier_find_images(&images, classifier, call->operands, call->operand_count, err);
    if (ok) ok = check_headers(images, err);
    if (ok) ok = write_features(classifier, images, output, err);
    if (ok) ok = list_rows(call, images, fsl_classifier_summarize(classifier).width, output, err);
    fsl_dataset_free(images);
    fsl_classifier_close(classifier);
    return ok;
}

const fsl_command fsl_command_embed = {
    .name = "embed",
    .summary = "write the backbone's features of images, a row each, and list the rows' paths",
    .operands = "PATH...",
    .example = "fsltrain embed --weights runs/first --output features.npy photos",
    .flags = {FSL_WEIGHTS_FLAG,
              {.name = "--output",
               .value = "FILE",
               .help = "the NumPy .npy file to write",
               .required = true,
               .use = FSL_WRITES_FILE}},
    .run = run_embed,
};
