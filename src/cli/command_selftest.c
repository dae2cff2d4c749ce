/* fsltrain selftest */
#include <stdlib.h>
#include <string.h>

#include "backend/open.h"
#include "base/files.h"
#include "base/json_parse.h"
#include "base/log.h"
#include "cli/command.h"
#include "job/device.h"
#include "selftest/plan_check.h"
#include "selftest/selftest.h"

#define ROW_FORMAT(cases, number) "%-56s %5" cases " %9" number " %9" number "  %s"

typedef struct {
    json_t *rows; /* NULL to print them */
    bool out_of_memory;
} results;

/* Each row goes out at once, so a device that hangs or crashes shows how far it came. */
static void report_result(void *context, const fsl_check_result *result)
{
    results *self = context;
    if (!self->rows) {
        printf(ROW_FORMAT("d", ".1e") "%s\n", result->name, result->cases, result->worst_error,
               result->tolerance, result->passed ? "ok" : "FAILED: ", result->failure);
        fflush(stdout);
        return;
    }
    json_t *row = FSL_JSON_OBJECT(
        {"name", fsl_json_text(result->name)}, {"cases", json_integer(result->cases)},
        {"error", fsl_json_real(result->worst_error)}, {"tolerance", fsl_json_real(result->tolerance)},
        {"passed", json_boolean(result->passed)},
        {"failure", fsl_json_text(result->passed ? NULL : result->failure)});
    self->out_of_memory |= json_array_append_new(self->rows, row) != 0;
}

/* Those that the device runs, or the one that --precision names. */
static bool choose_precisions(bool chosen[FSL_PRECISION_COUNT], fsl_call *call, const fsl_backend *be,
                              fsl_error *err)
{
    const char *name = fsl_call_flag(call, "--precision");
    bool any = false;
    for (fsl_precision p = FSL_FLOAT32; p < FSL_PRECISION_COUNT; p++) {
        chosen[p] = be->costs.runs_precision[p] && (!name || strcmp(name, fsl_precision_name(p)) == 0);
        any |= chosen[p];
    }
    if (any) return true;
    return fsl_reject(err, "--precision: %s does not run '%s'; leave it out to check all that it runs",
                      be->name, name);
}

/* The config gives the model and the batch. The images are random, so its data is not opened. */
static bool check_plans(fsl_check_summary *summary, const fsl_config *config, fsl_backend *be,
                        const fsl_check_options *options, fsl_error *err)
{
    const fsl_graph_options shape = {
        .input = {config->data.image_size.height, config->data.image_size.width, config->data.channels},
        .precision = options->precision,
        .head = fsl_head_of(config->model.head),
        .classes = config->data.classes};
    fsl_graph *graph = NULL;
    bool ok = fsl_graph_load(&graph, config->model.name, &shape, err);
    if (ok) ok = fsl_check_plans(summary, be, graph, fsl_config_batch(config), options, err);
    fsl_graph_free(graph);
    return ok;
}

static bool run_checks(fsl_call *call, fsl_backend *be, fsl_error *err)
{
    bool chosen[FSL_PRECISION_COUNT];
    if (!choose_precisions(chosen, call, be, err)) return false;
    results found = {0};
    if (call->json) {
        found.rows = json_array();
        if (!FSL_JSON_PUT(call->json, err, {"checks", found.rows})) return false;
    } else {
        printf("%s: %s\n" ROW_FORMAT("s", "s") "\n", be->name, be->description, "check", "cases", "error",
               "tolerance", "result");
    }
    bool small = fsl_call_flag(call, "--small") != NULL;
    fsl_check_options options = {
        .tf32 = be->tf32,
        .small = small,
        .large = !small,
        .only = fsl_call_flag(call, "--only"),
        .report = report_result,
        .context = &found,
    };
    fsl_check_summary summary = {0};
    for (; options.precision < FSL_PRECISION_COUNT; options.precision++) {
        if (!chosen[options.precision]) continue;
        bool ran = fsl_call_flag(call, "--plans") ? check_plans(&summary, &call->config, be, &options, err)
                                                  : fsl_selftest(&summary, be, &options, err);
        if (!ran) return false;
    }
    if (found.out_of_memory) return fsl_json_out_of_memory(err);
    if (summary.checks == 0)
        return fsl_reject(err, "--only: no check's name starts with '%s'; leave it out to see them all",
                          options.only);
    if (call->json && !FSL_JSON_PUT(call->json, err, {"failures", json_integer(summary.failures)}))
        return false;
    if (summary.failures)
        return fsl_fail(err, "%d of %d checks failed on %s, so do not trust its results; the first was '%s'",
                        summary.failures, summary.checks, be->name, summary.first_failure.name);
    if (!call->json) printf("All %d checks passed.\n", summary.checks);
    return true;
}

static bool export_card(fsl_call *call, fsl_backend *be, const char *path, fsl_error *err)
{
    char *description;
    if (!fsl_backend_describe_card(&description, be, err)) return false;
    fsl_output_file file;
    bool ok = fsl_output_open(&file, path, err);
    if (ok) fprintf(file.stream, "%s\n", description);
    free(description);
    if (!ok) return false;
    if (!fsl_output_commit(&file, err)) return false;
    fsl_note("wrote the description of %s (%s) to %s", be->name, be->description, path);
    if (!call->json) return true;
    return FSL_JSON_PUT(call->json, err, {"output", fsl_json_text(path)});
}

static bool run_selftest(fsl_call *call, fsl_error *err)
{
    const char *card_path = fsl_call_flag(call, "--export-card");
    fsl_device device;
    bool ok = fsl_device_open(&device, &call->config, &(fsl_site){0}, err);
    fsl_backend *be = device.backend;
    if (ok && call->json)
        ok = FSL_JSON_PUT(call->json, err, {"device", fsl_json_text(be->name)},
                          {"description", fsl_json_text(be->description)});
    if (ok) ok = card_path ? export_card(call, be, card_path, err) : run_checks(call, be, err);
    fsl_device_close(&device);
    return ok;
}

const fsl_command fsl_command_selftest = {
    .name = "selftest",
    .summary = "check every kernel and a few training steps on the device against the reference",
    .example = "fsltrain selftest --set device=cuda",
    .flags = {{.name = "--only", .value = "NAME", .help = "run the checks whose names start with this"},
              {.name = "--precision",
               .value = "NAME",
               .help = "check float32, bfloat16 or float16, and not all that the device runs"},
              {.name = "--small", .help = "leave out the larger cases, for a slow or instrumented device"},
              {.name = "--plans",
               .help = "compare one step of the config's model and batch under reuse, fast and balanced"},
              {.name = "--export-card",
               .value = "FILE",
               .help = "check nothing, and write the GPU's description for plan --gpu",
               .use = FSL_WRITES_FILE}},
    .run = run_selftest,
};
