#include "base/text.h"
#include "cli/command.h"

static bool report(const fsl_call *call, fsl_classifier_summary written, const char *output, fsl_error *err)
{
    fsl_shape image = written.image;
    size_t classes = written.classes;
    const char *method = written.method;
    if (call->json)
        return FSL_JSON_PUT(call->json, err, {"output", fsl_json_text(output)},
                            {"method", fsl_json_text(method)}, {"width", json_integer(written.width)},
                            {"classes", fsl_json_size(classes)});
    fsl_text_print(stdout, output);
    bool resizes = fsl_call_flag(call, "--resize");
    const char *batch = resizes ? "1" : "batch";
    if (resizes)
        printf(": image [height, width, channels], in bytes,");
    else
        printf(": image [batch, %d, %d, %d]", image.channels, image.height, image.width);
    printf(" gives features [%s, %d]", batch, written.width);
    if (classes)
        printf(" and scores [%s, %zu], by %s\n", batch, classes, method ? method : "the linear head");
    else
        puts("; for scores too, export a classifier from `enroll`");
    return true;
}

static bool run_export(fsl_call *call, fsl_error *err)
{
    const char *output = fsl_call_flag(call, "--output");
    fsl_classifier *classifier;
    bool ok = fsl_call_classifier(&classifier, call, err);
    if (ok) ok = fsl_classifier_export(classifier, output, fsl_call_flag(call, "--resize"), err);
    if (ok) ok = report(call, fsl_classifier_summarize(classifier), output, err);
    fsl_classifier_close(classifier);
    return ok;
}

const fsl_command fsl_command_export = {
    .name = "export",
    .summary = "write a classifier or a backbone as one ONNX file",
    .example = "fsltrain export --weights classifier.safetensors --output classifier.onnx",
    .flags = {FSL_WEIGHTS_FLAG,
              {.name = "--output",
               .value = "FILE",
               .help = "the .onnx file to write",
               .required = true,
               .use = FSL_WRITES_FILE},
              {.name = "--resize",
               .help = "take one decoded picture of any size, and resize it as predict does"}},
    .run = run_export,
};
