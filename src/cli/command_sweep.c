#include <string.h>

#include "base/files.h"
#include "base/numbers.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/sweep_measure.h"
#include "report/sweep_plot.h"
#include "report/sweep_report.h"

enum { DEFAULT_STEPS = 5 };

typedef struct {
    char text[64];
} word;

/* Takes the text up to the next separator, without spaces around it. *rest is NULL after the last. */
static word next_word(const char **rest, const char *separators)
{
    word out;
    const char *start = *rest + strspn(*rest, " ");
    size_t length = strcspn(start, separators);
    *rest = start[length] ? start + length + 1 : NULL;
    while (length && start[length - 1] == ' ')
        length--;
    snprintf(out.text, sizeof out.text, "%.*s", (int)FSL_MIN(length, sizeof out.text), start);
    return out;
}

static bool parse_count(int *out, const char *text, int least)
{
    int64_t value;
    if (!fsl_parse_integer(&value, text) || value < least || value > FSL_MAX_BATCH) return false;
    *out = (int)value;
    return true;
}

static bool parse_batch_size(fsl_batch_shape *out, const char *text, fsl_error *err)
{
    *out = (fsl_batch_shape){0};
    if (parse_count(&out->images, text, 1)) return true;
    return fsl_reject(err,
                      "--batch-sizes: '%s' is not a whole number from 1 to %d; write a list such as 1,6,64",
                      text, FSL_MAX_BATCH);
}

static bool parse_episode(fsl_batch_shape *out, const char *text, fsl_error *err)
{
    int counts[3] = {0};
    const char *rest = text;
    bool ok = true;
    for (size_t i = 0; ok && i < FSL_COUNT(counts); i++)
        ok = rest && parse_count(&counts[i], next_word(&rest, "xX").text, i == 0 ? 2 : 1);
    if (!ok || rest)
        return fsl_reject(
            err,
            "--episodes: '%s' is not ways x shots x queries, with at least 2 ways; write a list such "
            "as 5x1x15,20x5x15",
            text);
    int64_t images = (int64_t)counts[0] * (counts[1] + counts[2]);
    if (images > FSL_MAX_BATCH)
        return fsl_reject(err, "--episodes: %s has more than %d images; make it smaller", text,
                          FSL_MAX_BATCH);
    *out = (fsl_batch_shape){(int)images, counts[0], counts[1]};
    return true;
}

static bool read_batches(fsl_sweep_request *out, const fsl_call *call, fsl_error *err)
{
    const char *sizes = fsl_call_flag(call, "--batch-sizes"), *episodes = fsl_call_flag(call, "--episodes");
    if (sizes && episodes)
        return fsl_reject(
            err, "--batch-sizes is for the linear head and --episodes for the prototypical one; give one");
    for (const char *rest = sizes ? sizes : episodes; rest; out->batch_count++) {
        if (out->batch_count == FSL_SWEEP_MAX_BATCHES)
            return fsl_reject(err, "a sweep takes at most %d batches; list fewer", FSL_SWEEP_MAX_BATCHES);
        if (!(sizes ? parse_batch_size : parse_episode)(&out->batches[out->batch_count],
                                                        next_word(&rest, ",").text, err))
            return false;
    }
    return true;
}

static bool read_plans(fsl_sweep_request *out, const fsl_call *call, fsl_error *err)
{
    const char *rest = fsl_call_flag(call, "--plans");
    bool listed[FSL_PLAN_KIND_COUNT] = {false};
    while (rest) {
        word name = next_word(&rest, ",");
        fsl_plan_request request = {.budget = call->config.memory.budget};
        if (!fsl_plan_kind_parse(&request.kind, name.text))
            return fsl_reject(
                err,
                "--plans: there is no plan '%s'; list any of naive, inplace, reuse, fast, balanced, "
                "min and budget",
                name.text);
        if (request.kind == FSL_PLAN_BUDGET && !request.budget)
            return fsl_reject(err,
                              "--plans: 'budget' is the fastest plan within memory.budget; set that too");
        if (!listed[request.kind]) out->plans[out->plan_count++] = request;
        listed[request.kind] = true;
    }
    return true;
}

static bool read_precisions(fsl_sweep_request *out, const fsl_call *call, fsl_error *err)
{
    const fsl_config *config = &call->config;
    bool listed[FSL_PRECISION_COUNT] = {false};
    for (const char *rest = fsl_call_flag(call, "--precisions"); rest;) {
        word name = next_word(&rest, ",");
        int precision = fsl_config_find_choice(config, &config->precision, name.text);
        if (precision < 0 || precision >= FSL_PRECISION_COUNT)
            return fsl_reject(
                err, "--precisions: there is no precision '%s'; list any of float32, bfloat16 and float16",
                name.text);
        if (!listed[precision]) out->precisions[out->precision_count++] = (fsl_precision)precision;
        listed[precision] = true;
    }
    return true;
}

static bool read_request(fsl_sweep_request *out, const fsl_call *call, fsl_error *err)
{
    *out = (fsl_sweep_request){.reference = fsl_call_flag(call, "--reference"),
                               .where.card = fsl_call_flag(call, "--gpu")};
    if (fsl_call_flag(call, "--measure") && fsl_call_flag(call, "--gpu"))
        return fsl_reject(
            err, "--gpu predicts for a card that is not here, so nothing can be measured; drop one of them");
    if (!fsl_call_integer(&out->where.ranks, call, "--ranks", 1, FSL_MAX_RANKS, err)) return false;
    if (fsl_call_flag(call, "--measure") && out->where.ranks > 1)
        return fsl_reject(err, "--measure runs one process, so it cannot measure --ranks; drop one of them");
    if (!read_batches(out, call, err)) return false;
    if (!read_plans(out, call, err)) return false;
    return read_precisions(out, call, err);
}

static bool write_files(fsl_output_file *csv, fsl_output_file *plot, const fsl_sweep *sweep, fsl_error *err)
{
    if (csv->stream) fsl_sweep_write_csv(csv->stream, sweep);
    if (csv->stream) {
        if (!fsl_output_commit(csv, err)) return false;
    }
    if (!plot->stream) return true;
    if (!fsl_sweep_plot(plot->stream, sweep, err)) return false;
    return fsl_output_commit(plot, err);
}

static bool run_sweep(fsl_call *call, fsl_error *err)
{
    fsl_sweep_request request;
    int steps = DEFAULT_STEPS;
    if (!read_request(&request, call, err)) return false;
    if (!fsl_call_integer(&steps, call, "--steps", 2, 10000, err)) return false;

    fsl_trainer *trainer;
    fsl_sweep sweep = {0};
    fsl_output_file csv = {0}, plot = {0};
    bool ok = fsl_trainer_open(&trainer, &call->config, &call->caller, NULL, err);
    if (ok) ok = fsl_call_output(&csv, call, "--csv", err);
    if (ok) ok = fsl_call_output(&plot, call, "--plot", err);
    if (ok) ok = fsl_trainer_sweep(&sweep, trainer, &request, err);
    if (ok && fsl_call_flag(call, "--measure")) ok = fsl_sweep_measure(&sweep, trainer, steps, err);
    if (ok) ok = write_files(&csv, &plot, &sweep, err);
    if (ok)
        ok = call->json ? fsl_sweep_put_json(call->json, &sweep, err) : fsl_sweep_print(stdout, &sweep, err);
    fsl_output_discard(&csv);
    fsl_output_discard(&plot);
    fsl_sweep_release(&sweep);
    fsl_trainer_close(trainer);
    return ok;
}

const fsl_command fsl_command_sweep = {
    .name = "sweep",
    .summary = "show peak memory and time against batch size, and the largest batch that fits",
    .example = "fsltrain sweep --config configs/fsl224.yaml --batch-sizes 1,6,64 --reference resnet18",
    .flags = {{.name = "--batch-sizes", .value = "LIST", .help = "with the linear head, such as 1,6,64"},
              {.name = "--episodes",
               .value = "LIST",
               .help = "with the prototypical head: ways x shots x queries, such as 5x1x15,20x5x15"},
              {.name = "--plans", .value = "LIST", .help = "such as reuse,fast; by default the config's own"},
              {.name = "--precisions",
               .value = "LIST",
               .help = "such as float32,bfloat16; by default the config's own"},
              {.name = "--reference", .value = "MODEL", .help = "a second network to set beside it"},
              {.name = "--measure",
               .help = "also train each row that fits, on random images, in a process of its own"},
              {.name = "--steps", .value = "N", .help = "steps of each measured row; 5 by default"},
              FSL_GPU_FLAG,
              FSL_RANKS_FLAG,
              {.name = "--csv", .value = "FILE", .help = "write the rows", .use = FSL_WRITES_FILE},
              {.name = "--plot",
               .value = "FILE.svg",
               .help = "draw the peak against the batch size",
               .use = FSL_WRITES_FILE}},
    .run = run_sweep,
};
