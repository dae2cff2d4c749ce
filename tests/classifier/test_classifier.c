/* A classifier as a caller other than the program uses it. */
#include "testing.h"

#include "classifier/test.h"
#include "trainer/trainer.h"

static const fsl_caller NOBODY;

static void save_weights(const char *output, const char *image_size)
{
    test_write_text("tiny.yaml",
                    "layers: [{name: conv, op: conv, channels: 2, kernel: 1}, {name: flat, op: flatten}]");
    const char *sets[] = {"device=cpu",        "threads=1",     "model.name=tiny.yaml",
                          "data.train=random", "train.steps=0", output,
                          image_size};
    fsl_error err;
    fsl_config config;
    fsl_trainer *trainer;
    REQUIRE_OK(fsl_config_load(&config, NULL, sets, FSL_COUNT(sets), &err));
    REQUIRE_OK(fsl_trainer_open(&trainer, &config, &NOBODY, NULL, &err));
    REQUIRE_OK(fsl_trainer_prepare_run(trainer, false, &err));
    REQUIRE_OK(fsl_trainer_run(trainer, &err));
    fsl_trainer_close(trainer);
    fsl_config_release(&config);
}

static fsl_classifier *open_classifier(const char *weights)
{
    static const char *const sets[] = {"device=cpu", "threads=1", "data.test=random", "data.classes=5",
                                       "eval.episodes=2"};
    fsl_error err;
    fsl_config config;
    fsl_classifier *classifier;
    REQUIRE_OK(fsl_config_load(&config, NULL, sets, FSL_COUNT(sets), &err));
    REQUIRE_OK(fsl_classifier_open(&classifier, weights, &config, &NOBODY, &err));
    fsl_config_release(&config);
    return classifier;
}

TEST(each_classifier_of_a_contest_has_its_own_settings)
{
    save_weights("output=small", "data.image_size=4");
    save_weights("output=large", "data.image_size=6");
    fsl_classifier *both[] = {open_classifier("small"), open_classifier("large")};
    assert_int_equal(fsl_classifier_summarize(both[0]).width, 4 * 4 * 2);
    assert_int_equal(fsl_classifier_summarize(both[1]).width, 6 * 6 * 2);

    fsl_error err;
    fsl_comparison comparison;
    fsl_test *test;
    REQUIRE_OK(fsl_test_compare(&comparison, &test,
                                &(fsl_contest){.classifiers = both, .classifier_count = 2}, &err));
    assert_int_equal(comparison.row_count, 2);
    assert_string_equal(comparison.rows[1].weights, "large");
    fsl_comparison_release(&comparison);
    fsl_test_close(test);
    fsl_classifier_close(both[0]);
    fsl_classifier_close(both[1]);
}

TEST(one_classifier_serves_one_work_after_another)
{
    save_weights("output=run", "data.image_size=4");
    fsl_classifier *classifier = open_classifier("run");
    fsl_error err;
    REQUIRE_OK(fsl_classifier_export(classifier, "backbone.onnx", false, &err));
    REQUIRE_ERROR(fsl_classifier_save(classifier, "saved", &err), FSL_BAD_INPUT, "no examples");
    REQUIRE_OK(fsl_classifier_enroll(classifier, "random", &err));
    REQUIRE_OK(fsl_classifier_save(classifier, "saved", &err));
    fsl_classifier_close(classifier);

    classifier = open_classifier("saved");
    assert_int_equal(fsl_classifier_summarize(classifier).classes, 5);
    fsl_classifier_close(classifier);
}

/* A pass over these images takes two batches, and so reports once. */
enum { IMAGES = 5 * 32 };

static void count_images(void *context, const fsl_progress *progress, size_t done, const char *detail)
{
    (void)done, (void)detail;
    if (strcmp(progress->unit, "image") == 0) *(size_t *)context += progress->total;
}

static void end_quietly(void *context)
{
    (void)context;
}

static bool go_on(void *context, fsl_error *err)
{
    (void)context, (void)err;
    return true;
}

static bool compare_by_folds(void *embedded, fsl_error *err)
{
    static const char *const sets[] = {"device=cpu", "threads=1", "data.classes=5"};
    fsl_monitor monitor = {count_images, end_quietly, go_on, .context = embedded};
    fsl_config config;
    fsl_classifier *classifier = NULL;
    fsl_test *test = NULL;
    fsl_comparison comparison = {0};
    fsl_contest contest = {.classifiers = &classifier,
                           .classifier_count = 1,
                           .methods = {FSL_METHOD_PROTOTYPE, FSL_METHOD_WHITENED},
                           .method_count = 2,
                           .folds = 5};
    bool ok = fsl_config_load(&config, NULL, sets, FSL_COUNT(sets), err);
    if (ok) ok = fsl_classifier_open(&classifier, "run", &config, &(fsl_caller){.monitor = &monitor}, err);
    if (ok) ok = fsl_classifier_use_support(classifier, "random", err);
    if (ok) ok = fsl_test_compare(&comparison, &test, &contest, err);
    if (ok) assert_int_equal(comparison.rows[1].images.images, IMAGES);
    fsl_comparison_release(&comparison);
    fsl_test_close(test);
    fsl_classifier_close(classifier);
    fsl_config_release(&config);
    return ok;
}

TEST(folds_embed_each_image_once_and_each_allocation_may_fail)
{
    save_weights("output=run", "data.image_size=4");
    fsl_error err;
    size_t embedded = 0;
    REQUIRE_OK(compare_by_folds(&embedded, &err));
    assert_int_equal(embedded, IMAGES);
    test_each_allocation_failing(compare_by_folds, &embedded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(each_classifier_of_a_contest_has_its_own_settings),
        TEST_IN_FOLDER(one_classifier_serves_one_work_after_another),
        TEST_IN_FOLDER(folds_embed_each_image_once_and_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
