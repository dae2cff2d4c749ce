#include "cli/run_result.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/score.h"
#include "store/json_text.h"

enum { MAX_RESULT_BYTES = 1 << 20 };

static bool put_test(json_t *result, const fsl_evaluation *test, fsl_error *err)
{
    return FSL_JSON_PUT(result, err, {"test", json_object()}) &&
           fsl_score_put(json_object_get(result, "test"), test, err);
}

static bool put_run(json_t *result, const fsl_run_folder *folder, const fsl_job *job,
                    const fsl_training_result *trained, fsl_error *err)
{
    size_t peak;
    bool measured = job->backend->measured_peak(job->backend, &peak);
    const fsl_training_state *state = &trained->state;
    return fsl_job_put_json(job, result, err) &&
           FSL_JSON_PUT(result, err, {"measured_peak_bytes", measured ? fsl_json_size(peak) : json_null()},
                        {"step_seconds", fsl_json_real(trained->step_seconds)},
                        {"data_wait_share", fsl_json_real(trained->wait_share)},
                        {"steps", json_integer(state->last.step)}, {"loss", fsl_json_real(state->last.loss)},
                        {"output", fsl_json_text(folder->path)},
                        {"best_step", json_integer(state->best_step)},
                        {"val_accuracy", fsl_json_real(state->best_accuracy)});
}

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static bool has(const json_t *object, const char *key)
{
    return json_is_number(json_object_get(object, key));
}

static void print_test(const json_t *test)
{
    fsl_evaluation score = {
        .accuracy = number(test, "accuracy"),
        .ci95 = number(test, "ci95"),
        .shape = {.ways = (int)number(test, "ways"), .shots = (int)number(test, "shots")},
        .episodes = (int)number(test, "episodes"),
        .classified = has(test, "classifier_accuracy"),
        .classifier_accuracy = number(test, "classifier_accuracy"),
    };
    printf("test        %s\n", fsl_score_text(&score).text);
}

static void print_text(const json_t *result, const fsl_run_folder *folder)
{
    printf("steps       %.0f", number(result, "steps"));
    if (has(result, "loss")) printf(", last loss %.4g", number(result, "loss"));
    if (has(result, "step_seconds"))
        printf(", %s each (%.0f%% of it waiting for data)",
               fsl_duration_text(number(result, "step_seconds")).text,
               100 * number(result, "data_wait_share"));
    putchar('\n');
    if (has(result, "measured_peak_bytes"))
        printf("measured    %s at the peak, program included\n",
               fsl_bytes_text((size_t)number(result, "measured_peak_bytes")).text);
    if (has(result, "val_accuracy"))
        printf("validation  %.2f%% at best, after step %.0f\n", 100 * number(result, "val_accuracy"),
               number(result, "best_step"));
    if (json_object_get(result, "test")) print_test(json_object_get(result, "test"));
    fputs("weights     ", stdout);
    fsl_text_print(stdout, folder->files[FSL_RUN_MODEL]);
    putchar('\n');
}

static bool print(fsl_call *call, json_t *result, const fsl_run_folder *folder, fsl_error *err)
{
    if (call->json) return json_object_update(call->json, result) == 0 || fsl_json_out_of_memory(err);
    print_text(result, folder);
    return true;
}

static bool save(json_t *result, const char *path, fsl_error *err)
{
    fsl_output_file file;
    bool ok = fsl_output_open(&file, path, err) &&
              fsl_json_stream_finish(&(fsl_json_stream){.file = file.stream}, result, err) &&
              fsl_output_commit(&file, err);
    fsl_output_discard(&file);
    return ok;
}

bool fsl_run_result_publish(fsl_call *call, const fsl_run_folder *folder, const fsl_job *job,
                            const fsl_training_result *trained, const fsl_evaluation *test, fsl_error *err)
{
    json_t *result = json_object();
    bool ok = (result || fsl_json_out_of_memory(err)) && put_run(result, folder, job, trained, err) &&
              (!test || put_test(result, test, err)) && print(call, result, folder, err) &&
              save(result, folder->files[FSL_RUN_RESULT], err);
    json_decref(result);
    return ok;
}

bool fsl_run_result_read(json_t **out, const char *path, fsl_error *err)
{
    unsigned char *text;
    size_t size;
    *out = NULL;
    if (!fsl_file_read(&text, &size, path, MAX_RESULT_BYTES, err)) return false;
    bool ok = fsl_json_decode(out, (const char *)text, size, err) || fsl_context(err, "%s", path);
    free(text);
    return ok;
}

bool fsl_run_result_reprint(bool *printed, fsl_call *call, const fsl_run_folder *folder, fsl_error *err)
{
    json_t *result;
    bool read = fsl_run_result_read(&result, folder->files[FSL_RUN_RESULT], err);
    *printed = read && has(result, "steps") && number(result, "steps") == call->config.train.steps;
    bool ok = read || err->status == FSL_BAD_INPUT; /* a missing or damaged result is worked out again */
    if (*printed)
        ok = FSL_JSON_PUT(result, err, {"output", fsl_json_text(folder->path)}) &&
             print(call, result, folder, err);
    json_decref(result);
    return ok;
}
