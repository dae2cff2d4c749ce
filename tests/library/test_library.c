/* What only a caller in C can do or see. tests/pytorch has the library's results, through Python. */
#include <jansson.h>
#include <locale.h>
#include <math.h>
#include <string.h>
#include <tiffio.h>

#include "base/alloc.h"
#include "library/fsltrain.h"
#include "testing.h"

#define WEIGHTS SOURCE "/tests/fixtures/format1/model.safetensors"
#define PICTURES SOURCE "/tests/data/fixtures"

enum { SIDE = 8, BATCH = 2 };

static const char *const on_cpu[] = {"device=cpu", "threads=1", NULL};
static const char *const tiny_trainer[] = {"device=cpu", "threads=1", ("model.weights=" WEIGHTS),
                                           "train.batch_size=2", NULL};
static const uint8_t dots[BATCH * SIDE * SIDE * 3] = {255, 9, 200, [200] = 70};
static const fsltrain_pixels batch_of_dots = {dots, BATCH, SIDE, SIDE, 3};

#define REQUIRE_DONE(call) REQUIRE((call) == FSLTRAIN_OK, "%s: %s", #call, report.message)
#define REQUIRE_REFUSED(call, fragment)                                                                      \
    REQUIRE((call) == FSLTRAIN_BAD_INPUT && strstr(report.message, fragment), "%s: %s", #call, report.message)

static int sum_of_squares(fsltrain_batch *batch)
{
    for (size_t i = 0; i < batch->images * batch->width; i++) {
        batch->value += batch->features[i] * batch->features[i];
        batch->gradient[i] += 2 * batch->features[i];
    }
    return 0;
}

TEST(test_a_classifiers_mistakes_are_errors)
{
    fsltrain_report report = {0};
    fsltrain_classifier *classifier;
    fsltrain_answers *answers;
    REQUIRE_REFUSED(fsltrain_classifier_open(NULL, WEIGHTS, NULL, NULL, &report), "`classifier` is NULL");
    REQUIRE_REFUSED(fsltrain_classifier_open(&classifier, NULL, NULL, NULL, &report), "`weights` is NULL");
    REQUIRE_REFUSED(fsltrain_classifier_open(&classifier, "absent", NULL, NULL, &report), "absent");
    REQUIRE_REFUSED(fsltrain_classifier_predict(classifier, NULL, 0, &answers, &report), "is NULL");
    assert_null(answers);
    assert_int_equal(fsltrain_classifier_open(&classifier, "absent", NULL, NULL, NULL), FSLTRAIN_BAD_INPUT);

    REQUIRE_DONE(fsltrain_classifier_open(&classifier, WEIGHTS, NULL, on_cpu, &report));
    const struct {
        fsltrain_image image;
        const char *cause;
    } wrong[] = {{{0}, "images[0]: give it one of"},
                 {{.path = "a.png", .bytes = dots, .size = 1}, "give it one of"},
                 {{.bytes = dots}, "no bytes"},
                 {{.bytes = dots, .size = sizeof dots}, "its content is not"},
                 {{.pixels = dots, .height = 1, .channels = 1}, "no pixels"},
                 {{.pixels = dots, .height = 1, .width = 1}, "1 to 4 channels"},
                 {{.pixels = dots, .height = SIZE_MAX, .width = 2, .channels = 1}, "over the limit"}};
    for (size_t i = 0; i < FSL_COUNT(wrong); i++)
        REQUIRE_REFUSED(fsltrain_classifier_predict(classifier, &wrong[i].image, 1, &answers, &report),
                        wrong[i].cause);
    fsltrain_image image = {.pixels = dots, .height = SIDE, .width = SIDE, .channels = 3};
    REQUIRE_REFUSED(fsltrain_classifier_predict(classifier, NULL, 1, &answers, &report), "`images`");
    REQUIRE_REFUSED(fsltrain_classifier_predict(classifier, &image, SIZE_MAX, &answers, &report), "limit");
    REQUIRE_REFUSED(fsltrain_classifier_predict(classifier, &image, 1, NULL, &report), "`answers`");
    REQUIRE_REFUSED(fsltrain_classifier_embed(classifier, &image, 1, NULL, &report), "`features`");
    REQUIRE_REFUSED(fsltrain_classifier_enroll(classifier, &image, 1, NULL, &report), "`labels`");
    REQUIRE_REFUSED(fsltrain_classifier_enroll(classifier, &image, 1, &(const char *){NULL}, &report),
                    "labels[0]");
    REQUIRE_REFUSED(fsltrain_classifier_remove(classifier, NULL, &report), "`label`");
    REQUIRE_REFUSED(fsltrain_classifier_save(classifier, NULL, &report), "`path`");
    REQUIRE_REFUSED(fsltrain_classifier_export(classifier, NULL, 0, &report), "`path`");

    REQUIRE_DONE(fsltrain_classifier_predict(classifier, &image, 1, &answers, &report));
    assert_string_equal(report.message, "");
    REQUIRE(answers->classes == 2 && fabsf(answers->scores[0] + answers->scores[1] - 1) < 1e-6F, "no scores");
    assert_null(answers->distances);
    fsltrain_free(answers);
    fsltrain_classifier_close(classifier);
}

TEST(test_a_trainers_mistakes_are_errors)
{
    fsltrain_report report = {0};
    fsltrain_trainer *trainer;
    REQUIRE_REFUSED(fsltrain_plan(NULL, NULL, NULL, NULL, &report), "`json`");
    REQUIRE_REFUSED(fsltrain_trainer_open(NULL, NULL, NULL, &report), "`trainer`");
    REQUIRE_REFUSED(fsltrain_trainer_step(NULL, &batch_of_dots, sum_of_squares, &report), "`trainer`");
    REQUIRE_DONE(fsltrain_trainer_open(&trainer, NULL, tiny_trainer, &report));
    REQUIRE_REFUSED(fsltrain_trainer_step(trainer, NULL, sum_of_squares, &report), "`pixels`");
    REQUIRE_REFUSED(fsltrain_trainer_step(trainer, &(fsltrain_pixels){NULL, BATCH, SIDE, SIDE, 3},
                                          sum_of_squares, &report),
                    "`pixels->bytes`");
    REQUIRE_REFUSED(fsltrain_trainer_step(trainer, &batch_of_dots, NULL, &report), "`loss`");
    REQUIRE_REFUSED(fsltrain_trainer_embed(trainer, &batch_of_dots, NULL, &report), "`features`");
    REQUIRE_REFUSED(fsltrain_trainer_save(trainer, NULL, &report), "`path`");

    size_t allocations = fsl_alloc_count();
    REQUIRE_DONE(fsltrain_trainer_step(trainer, &batch_of_dots, sum_of_squares, &report));
    assert_int_equal(fsl_alloc_count(), allocations);
    fsltrain_trainer_close(trainer);
}

static int tiff_messages;

static void count_tiff_message(const char *module, const char *format, va_list args)
{
    (void)module, (void)format, (void)args;
    tiff_messages++;
}

static int note_locale(const fsltrain_event *event)
{
    *(locale_t *)event->context = uselocale(NULL);
    return 0;
}

TEST(test_the_host_keeps_its_locale_and_its_libraries_settings)
{
    locale_t own = newlocale(LC_ALL_MASK, "C.UTF-8", NULL), heard_in = NULL;
    uselocale(own);
    TIFFErrorHandler usual = TIFFSetErrorHandler(count_tiff_message);
    fsltrain_report report = {.listen = note_locale, .context = &heard_in};
    fsltrain_classifier *classifier;
    float features[4096];
    const char *with_a_warning[] = {"device=cpu", "data.image_size=9", NULL};
    REQUIRE_DONE(fsltrain_classifier_open(&classifier, WEIGHTS, NULL, with_a_warning, &report));
    fsltrain_image garbled = {.path = PICTURES "/bad-body/garbled.tiff"};
    REQUIRE_REFUSED(fsltrain_classifier_embed(classifier, &garbled, 1, features, &report), "TIFF is damaged");
    fsltrain_classifier_close(classifier);

    assert_ptr_equal(heard_in, own);
    assert_ptr_equal(uselocale(LC_GLOBAL_LOCALE), own);
    freelocale(own);
    json_malloc_t allocate;
    json_get_alloc_funcs(&allocate, NULL);
    REQUIRE(allocate == malloc, "Jansson's allocator was replaced");
    if (TIFFLIB_VERSION < 20221213) skip(); /* it has no handlers but the process's */
    REQUIRE(TIFFSetErrorHandler(usual) == count_tiff_message, "libtiff's handler was replaced");
    assert_int_equal(tiff_messages, 0);
}

static bool use_both_objects(void *unused, fsl_error *err)
{
    (void)unused;
    fsltrain_report report = {0};
    fsltrain_classifier *classifier;
    fsltrain_trainer *trainer = NULL;
    fsltrain_answers *answers = NULL;
    fsltrain_image images[] = {{.pixels = dots, .height = SIDE, .width = SIDE, .channels = 3},
                               {.path = PICTURES "/colour/rgb.bmp"}};
    int status = fsltrain_classifier_open(&classifier, WEIGHTS, NULL, on_cpu, &report);
    if (!status)
        status = fsltrain_classifier_enroll(classifier, images, 2, (const char *[]){"b", "a"}, &report);
    if (!status) status = fsltrain_classifier_remove(classifier, "b", &report);
    if (!status) status = fsltrain_classifier_predict(classifier, images, 2, &answers, &report);
    if (!status) status = fsltrain_trainer_open(&trainer, NULL, tiny_trainer, &report);
    fsltrain_free(answers);
    fsltrain_trainer_close(trainer);
    fsltrain_classifier_close(classifier);
    fsl_error_set(err, status, "%s", report.message);
    return status == FSLTRAIN_OK;
}

TEST(test_any_allocation_may_fail)
{
    test_each_allocation_failing(use_both_objects, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_classifiers_mistakes_are_errors),
        cmocka_unit_test(test_a_trainers_mistakes_are_errors),
        cmocka_unit_test(test_the_host_keeps_its_locale_and_its_libraries_settings),
        cmocka_unit_test(test_any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
