#include "selftest/check.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "backend/reference/reference.h"
#include "selftest/cases.h"
#include "selftest/compare.h"

typedef struct {
    const fsl_check_options *options;
    fsl_check_summary *summary;
    fsl_trial tested, reference;
} checker;

void fsl_check_name(fsl_check_result *result, const fsl_check_options *options, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(result->name, sizeof result->name, format, args);
    va_end(args);
    size_t length = strlen(result->name);
    if (options->precision != FSL_FLOAT32)
        snprintf(result->name + length, sizeof result->name - length, ", %s",
                 fsl_precision_name(options->precision));
}

bool fsl_check_is_wanted(const fsl_check_options *options, const char *name)
{
    const char *only = options->only;
    return !only || strncmp(name, only, strlen(only)) == 0;
}

bool fsl_check_may_be_wanted(const fsl_check_options *options, const char *start)
{
    const char *only = options->only;
    return !only || strncmp(start, only, FSL_MIN(strlen(start), strlen(only))) == 0;
}

double fsl_check_roundoff(const fsl_check_options *options)
{
    const double tf32_cut = 0x1p-10;
    if (options->precision == FSL_FLOAT32 && options->tf32) return tf32_cut;
    return fsl_precision_definition(options->precision)->unit_roundoff;
}

/* A small network's gradient comes through about 25 roundings, which add up like a random walk to 5
 * roundoffs. The tolerance is twice that. float32 has that of one convolution, whose algorithms lose more
 * than rounding does. */
double fsl_check_step_tolerance(const fsl_check_options *options)
{
    return fmax(1e-4, 10 * fsl_check_roundoff(options));
}

void fsl_check_record(fsl_check_summary *summary, const fsl_check_options *options,
                      const fsl_check_result *result)
{
    if (!result->cases) return;
    summary->checks++;
    if (!result->passed && summary->failures++ == 0) summary->first_failure = *result;
    if (options->report) options->report(options->context, result);
}

static int shape_count(const checker *self, const fsl_check *check)
{
    if (self->options->large) return check->shapes + check->large_shapes;
    return check->shapes - (self->options->small && check->shapes > 1);
}

/* The reference is slow, so a large shape gets only the second form: the first is the plainest. */
static bool plays_form(const fsl_check *check, int shape, int form)
{
    return shape < check->shapes || form == FSL_MIN(check->forms - 1, 1);
}

static bool try_case(checker *self, fsl_check_result *result, const fsl_check *check, fsl_case a_case,
                     bool reference_is_known)
{
    a_case.tested = &self->tested.be->costs;
    if (!fsl_trial_run(&self->tested, check->play, &a_case) ||
        (!reference_is_known && !fsl_trial_run(&self->reference, check->play, &a_case)))
        return fsl_context(self->tested.err, "checking %s", result->name);
    fsl_trial_compare(result, &self->tested, &self->reference);
    return true;
}

static bool run_checks_within(checker *self, const fsl_check *checks,
                              double (*tolerance)(const fsl_check_options *options, const fsl_check *check))
{
    for (const fsl_check *check = checks; check->name; check++) {
        fsl_check_result result = {.tolerance = tolerance(self->options, check), .passed = true};
        fsl_check_name(&result, self->options, "%s", check->name);
        if (!fsl_check_is_wanted(self->options, result.name)) continue;
        for (int shape = 0; shape < shape_count(self, check); shape++)
            for (int form = 0; form < check->forms; form++)
                if (plays_form(check, shape, form) &&
                    !try_case(self, &result, check, (fsl_case){.shape = shape, .form = form}, false))
                    return false;
        fsl_check_record(self->summary, self->options, &result);
    }
    return true;
}

static double own_tolerance(const fsl_check_options *options, const fsl_check *check)
{
    (void)options;
    return check->tolerance;
}

static bool run_checks(checker *self, const fsl_check *checks)
{
    return run_checks_within(self, checks, own_tolerance);
}

static double conv_tolerance(const fsl_check_options *options, const fsl_check *check)
{
    /* TF32 keeps 10 bits of both operands, and a card may cut the others off: up to 2^-10 for each. */
    const double tf32_tolerance = 5e-3;
    if (options->precision == FSL_FLOAT32) return options->tf32 ? tf32_tolerance : check->tolerance;
    /* A device may round the weights, or each of two calls' gradients, for up to 2 roundoffs in all. The sum
     * may then be stored as the next value, which is 2 more. */
    return check->tolerance + 4 * fsl_check_roundoff(options);
}

static fsl_conv_problem conv_problem(const checker *self, const fsl_conv_check *conv, int shape, int form)
{
    fsl_conv_problem problem = {fsl_case_window(conv->windows[shape]), conv->direction, .images = 1,
                                .precision = self->options->precision};
    int channels = problem.window.in_channels;
    bool reads_an_image =
        conv->direction != FSL_CONV_DATA_GRAD && (channels == 1 || channels == FSL_MAX_IMAGE_CHANNELS);
    bool alone = form > 0 || conv->check.forms == 1;
    if (reads_an_image) fsl_case_store_as_image(&problem, &self->tested.be->costs, alone);
    return problem;
}

/* `results` has one for each algorithm. Algorithms that fuse alike play a case alike, and share one run of
 * the reference. */
static bool try_algorithms(checker *self, fsl_check_result *results, const fsl_conv_check *conv, int shape,
                           int form)
{
    fsl_costs *costs = &self->tested.be->costs;
    fsl_conv_problem problem = conv_problem(self, conv, shape, form);
    fsl_conv_cost previous = {0};
    for (; problem.algorithm < costs->conv_algorithms; problem.algorithm++) {
        fsl_check_result *result = &results[problem.algorithm];
        fsl_conv_cost cost;
        if (!costs->conv(costs, &cost, &problem, self->tested.err)) return false;
        if (!cost.supported) continue;
        if (!result->cases) {
            *result =
                (fsl_check_result){.tolerance = conv_tolerance(self->options, &conv->check), .passed = true};
            fsl_check_name(result, self->options, "%s, %s", conv->check.name, cost.name);
        }
        if (!fsl_check_is_wanted(self->options, result->name)) continue;
        fsl_case a_case = {.shape = shape, .form = form, .problem = &problem};
        if (!try_case(self, result, &conv->check, a_case, previous.supported && previous.fuses == cost.fuses))
            return false;
        previous = cost;
    }
    return true;
}

static bool run_conv_checks(checker *self)
{
    for (const fsl_conv_check *conv = fsl_conv_checks; conv->check.name; conv++) {
        if (!fsl_check_may_be_wanted(self->options, conv->check.name)) continue;
        fsl_check_result results[FSL_MAX_CONV_ALGORITHMS] = {0};
        for (int shape = 0; shape < shape_count(self, &conv->check); shape++)
            for (int form = 0; form < conv->check.forms; form++)
                if (plays_form(&conv->check, shape, form) &&
                    !try_algorithms(self, results, conv, shape, form))
                    return false;
        for (size_t i = 0; i < FSL_COUNT(results); i++)
            fsl_check_record(self->summary, self->options, &results[i]);
    }
    return true;
}

bool fsl_check_backend(fsl_check_summary *out, fsl_backend *be, const fsl_check_options *options,
                       fsl_error *err)
{
    fsl_precision precision = options->precision;
    assert(be->costs.runs_precision[precision]);
    *out = (fsl_check_summary){0};
    fsl_backend *reference;
    if (!fsl_reference_open(&reference, err)) return false;
    checker self = {options,
                    out,
                    {.be = be, .err = err, .precision = precision},
                    {.be = reference, .err = err, .precision = precision}};
    bool ok = run_checks(&self, fsl_layer_checks) && run_checks(&self, fsl_norm_checks) &&
              run_checks(&self, fsl_branch_checks) && run_checks(&self, fsl_token_checks) &&
              run_checks_within(&self, fsl_attention_checks, conv_tolerance) && run_conv_checks(&self) &&
              (precision != FSL_FLOAT32 || run_checks(&self, fsl_head_checks)) &&
              (!fsl_precision_definition(precision)->scales_loss || run_checks(&self, fsl_loss_scale_checks));
    fsl_trial_release(&self.tested);
    fsl_trial_release(&self.reference);
    reference->close(reference);
    return ok;
}
