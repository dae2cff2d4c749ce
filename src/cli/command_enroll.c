#include "base/text.h"
#include "cli/command.h"

static bool report(const fsl_call *call, fsl_classifier_summary saved, const char *output, fsl_error *err)
{
    if (call->json)
        return FSL_JSON_PUT(
            call->json, err, {"output", fsl_json_text(output)}, {"method", fsl_json_text(saved.method)},
            {"classes", fsl_json_size(saved.classes)}, {"new_classes", fsl_json_size(saved.new_classes)},
            {"images", fsl_json_size(saved.examples)});
    fsl_text_print(stdout, output);
    printf(" labels by %s, and knows %zu class%s (%zu new) from %zu image%s\n", saved.method, saved.classes,
           saved.classes == 1 ? "" : "es", saved.new_classes, saved.examples, saved.examples == 1 ? "" : "s");
    return true;
}

static bool run_enroll(fsl_call *call, fsl_error *err)
{
    const char *output = fsl_call_flag(call, "--output");
    const char *support = fsl_call_flag(call, "--support");
    if (!support && !fsl_call_flag(call, "--remove"))
        return fsl_reject(err, "enroll needs --support DIR, or --remove CLASS, as in: %s",
                          fsl_command_enroll.example);
    fsl_classifier *classifier;
    bool ok =
        fsl_classifier_open(&classifier, fsl_call_flag(call, "--weights"), &call->config, &call->caller, err);
    if (ok && support) ok = fsl_classifier_enroll(classifier, support, err);
    for (size_t i = 0; ok && fsl_call_flag_at(call, "--remove", i); i++)
        ok = fsl_classifier_remove(classifier, fsl_call_flag_at(call, "--remove", i), err);
    if (ok) ok = fsl_classifier_save(classifier, output, err);
    if (ok) ok = report(call, fsl_classifier_summarize(classifier), output, err);
    fsl_classifier_close(classifier);
    return ok;
}

const fsl_command fsl_command_enroll = {
    .name = "enroll",
    .summary = "save a classifier that needs no photos, or add and remove its classes",
    .example = "fsltrain enroll --weights runs/first --support photos --output classifier.safetensors",
    .flags = {FSL_WEIGHTS_FLAG,
              {.name = "--support", .value = "DIR", .help = "example images, a folder for each class"},
              {.name = "--remove",
               .value = "CLASS",
               .help = "drop this class of the classifier; may be repeated",
               .repeats = true},
              {.name = "--output",
               .value = "FILE",
               .help = "the .safetensors file to write",
               .required = true,
               .use = FSL_WRITES_FILE}},
    .run = run_enroll,
};
