#include <math.h>
#include <string.h>

#include "data/glyphs.h"
#include "data/sampler.h"
#include "pictures.h"
#include "testing.h"

enum { CLASSES = 7, PER_CLASS = 9, IMAGES = CLASSES * PER_CLASS }; /* of picture_set("random") */

static const fsl_sampler episodes = {.kind = FSL_SAMPLE_EPISODES, .seed = 3, .episode = {4, 2, 3}};

TEST(an_episode_is_support_then_queries_class_by_class_with_no_repeat)
{
    static const int32_t labels[] = {0, 0, 1, 1, 2, 2, 3, 3, 0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3};
    fsl_dataset *set = picture_set("random");
    assert_int_equal(fsl_sampler_batch_size(&episodes), FSL_COUNT(labels));
    for (uint64_t batch = 0; batch < 100; batch++)
        for (size_t i = 0; i < FSL_COUNT(labels); i++) {
            fsl_sample a = fsl_sampler_at(&episodes, set, batch, i);
            assert_int_equal(a.label, labels[i]);
            for (size_t j = 0; j < i; j++) {
                fsl_sample b = fsl_sampler_at(&episodes, set, batch, j);
                assert_int_not_equal(a.item, b.item);
                assert_int_equal(set->items[a.item].label == set->items[b.item].label, a.label == b.label);
            }
        }
    fsl_dataset_free(set);
}

/* Pearson's statistic over the ordered pairs of different values, within five of its deviations. */
static void require_even_pairs(double seen[PER_CLASS][PER_CLASS], int values, int draws)
{
    int pairs = values * (values - 1);
    double expected = (double)draws / pairs;
    double statistic = 0;
    for (int a = 0; a < values; a++)
        for (int b = 0; b < values; b++)
            statistic += a == b ? 0 : pow(seen[a][b] - expected, 2) / expected;
    REQUIRE(statistic <= pairs + 5 * sqrt(2.0 * pairs), "%g for %d pairs", statistic, pairs);
}

TEST(every_pair_of_classes_and_of_images_is_equally_likely)
{
    enum { DRAWS = 20000 };
    fsl_dataset *set = picture_set("random");
    double classes[PER_CLASS][PER_CLASS] = {{0}};
    double images[PER_CLASS][PER_CLASS] = {{0}};
    for (uint64_t batch = 0; batch < DRAWS; batch++) {
        size_t first = fsl_sampler_at(&episodes, set, batch, 0).item;
        images[first % PER_CLASS][fsl_sampler_at(&episodes, set, batch, 1).item % PER_CLASS]++;
        classes[first / PER_CLASS][fsl_sampler_at(&episodes, set, batch, 2).item / PER_CLASS]++;
    }
    require_even_pairs(classes, CLASSES, DRAWS);
    require_even_pairs(images, PER_CLASS, DRAWS);
    fsl_dataset_free(set);
}

TEST(each_epoch_has_each_image_once_in_an_order_of_its_own)
{
    enum { EPOCHS = 3, SEEDS = 2, BATCH = 10 };
    fsl_dataset *set = picture_set("random");
    size_t orders[SEEDS * EPOCHS][IMAGES];
    for (size_t run = 0; run < FSL_COUNT(orders); run++) {
        fsl_sampler sampler = {.kind = FSL_SAMPLE_SHUFFLED, .seed = run / EPOCHS, .batch_size = BATCH};
        bool seen[IMAGES] = {0};
        for (size_t i = 0; i < IMAGES; i++) {
            size_t at = run % EPOCHS * IMAGES + i;
            fsl_sample sample = fsl_sampler_at(&sampler, set, at / BATCH, at % BATCH);
            assert_int_equal(sample.label, sample.item / PER_CLASS);
            assert_false(seen[sample.item]);
            seen[orders[run][i] = sample.item] = true;
        }
        for (size_t earlier = 0; earlier < run; earlier++)
            assert_memory_not_equal(orders[run], orders[earlier], sizeof orders[run]);
    }
    fsl_dataset_free(set);
}

TEST(episodes_that_a_set_cannot_serve_are_refused)
{
    fsl_error err;
    fsl_dataset *set = picture_set("random");
    fsl_sampler sampler = {.episode = {CLASSES, 4, 5}};
    REQUIRE_OK(fsl_sampler_check(&sampler, set, &err));
    sampler.episode.queries++;
    REQUIRE_ERROR(fsl_sampler_check(&sampler, set, &err), FSL_BAD_INPUT, "class 'noise0000' has 9 images");
    sampler.episode.ways++;
    REQUIRE_ERROR(fsl_sampler_check(&sampler, set, &err), FSL_BAD_INPUT, "it has 7 classes");
    fsl_dataset_free(set);
}

TEST(glyphs_has_other_characters_for_each_role)
{
    fsl_error err;
    uint32_t last_key = 0;
    for (fsl_set_role role = 0; role < FSL_SET_COUNT; role++) {
        fsl_dataset *set;
        REQUIRE_OK(fsl_dataset_open(&set, "glyphs", &(fsl_dataset_options){.role = role}, &err));
        assert_true(!role || set->items[0].key / FSL_GLYPH_DRAWINGS > last_key / FSL_GLYPH_DRAWINGS);
        last_key = set->items[set->count - 1].key;
        fsl_dataset_free(set);
    }
}

TEST(balanced_batches_draw_each_class_and_each_of_its_images_equally_often)
{
    enum { IN_ALL = 16, BATCH = 5, ROUNDS = 60 };
    fsl_class classes[] = {{.first = 0, .count = 12}, {.first = 12, .count = 1}, {.first = 13, .count = 3}};
    fsl_item items[IN_ALL] = {[12].label = 1, [13].label = 2, [14].label = 2, [15].label = 2};
    fsl_dataset set = {
        .classes = classes, .class_count = FSL_COUNT(classes), .items = items, .count = IN_ALL};
    fsl_sampler sampler = {.kind = FSL_SAMPLE_SHUFFLED, .seed = 3, .batch_size = BATCH, .balanced = true};
    size_t drawn[IN_ALL] = {0}, first_of_round[FSL_COUNT(classes)] = {0};
    for (size_t draw = 0; draw < ROUNDS * FSL_COUNT(classes); draw++) {
        fsl_sample sample = fsl_sampler_at(&sampler, &set, draw / BATCH, draw % BATCH);
        assert_int_equal(sample.label, items[sample.item].label);
        drawn[sample.item]++;
        first_of_round[sample.label] += draw % FSL_COUNT(classes) == 0;
    }
    for (size_t item = 0; item < IN_ALL; item++) {
        assert_int_equal(drawn[item], ROUNDS / classes[items[item].label].count);
        assert_true(first_of_round[items[item].label] > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_episode_is_support_then_queries_class_by_class_with_no_repeat),
        cmocka_unit_test(every_pair_of_classes_and_of_images_is_equally_likely),
        cmocka_unit_test(each_epoch_has_each_image_once_in_an_order_of_its_own),
        cmocka_unit_test(balanced_batches_draw_each_class_and_each_of_its_images_equally_often),
        cmocka_unit_test(episodes_that_a_set_cannot_serve_are_refused),
        cmocka_unit_test(glyphs_has_other_characters_for_each_role),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
