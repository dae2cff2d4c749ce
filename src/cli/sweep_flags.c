#include "cli/sweep_flags.h"

#include <string.h>

#include "base/numbers.h"
#include "base/units.h"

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
    return parse_count(&out->images, text, 1) ||
           fsl_reject(err,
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
        fsl_plan_request request = {.budget = call->job.config.memory.budget};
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
    const fsl_config *config = &call->job.config;
    bool listed[FSL_PRECISION_COUNT] = {false};
    for (const char *rest = fsl_call_flag(call, "--precisions"); rest;) {
        word name = next_word(&rest, ",");
        int precision = fsl_config_find_choice(config, &config->precision, name.text);
        if (precision < 0 || precision == FSL_PRECISION_AUTO)
            return fsl_reject(
                err, "--precisions: there is no precision '%s'; list any of float32, bfloat16 and float16",
                name.text);
        if (!listed[precision]) out->precisions[out->precision_count++] = (fsl_precision)precision;
        listed[precision] = true;
    }
    return true;
}

bool fsl_sweep_flags_read(fsl_sweep_request *out, const fsl_call *call, fsl_error *err)
{
    *out = (fsl_sweep_request){.reference = fsl_call_flag(call, "--reference"),
                               .described_card = fsl_call_flag(call, "--gpu")};
    if (fsl_call_flag(call, "--measure") && fsl_call_flag(call, "--gpu"))
        return fsl_reject(
            err, "--gpu predicts for a card that is not here, so nothing can be measured; drop one of them");
    if (!fsl_call_integer(&out->ranks, call, "--ranks", 1, FSL_MAX_RANKS, err)) return false;
    if (fsl_call_flag(call, "--measure") && out->ranks > 1)
        return fsl_reject(err, "--measure runs one process, so it cannot measure --ranks; drop one of them");
    return read_batches(out, call, err) && read_plans(out, call, err) && read_precisions(out, call, err);
}
