#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "data/loader.h"
#include "data/preview.h"
#include "pictures.h"
#include "testing.h"

enum { HEIGHT = 6, WIDTH = 10, IMAGE_BYTES = HEIGHT * WIDTH * 3, BATCHES = 12 };

static const fsl_loader_settings plain = {
    .sampler = {.kind = FSL_SAMPLE_EPISODES, .seed = 5, .episode = {3, 1, 2}, .batch_size = 4},
    .transform = {HEIGHT, WIDTH, 3, .margin = 1},
    .threads = 1,
};

static fsl_loader *start(const fsl_dataset *set, fsl_loader_settings settings)
{
    fsl_error err;
    fsl_loader *loader;
    REQUIRE_OK(fsl_loader_start(&loader, set, &settings, &err));
    return loader;
}

static fsl_batch next(fsl_loader *loader)
{
    fsl_error err;
    fsl_batch batch;
    REQUIRE_OK(fsl_loader_next(loader, &batch, &err));
    return batch;
}

static void hash_batches(uint64_t *hashes, const fsl_dataset *set, fsl_loader_settings settings)
{
    fsl_loader *loader = start(set, settings);
    for (uint64_t k = settings.first_batch; k < BATCHES; k++) {
        fsl_batch batch = next(loader);
        hashes[k] = fsl_hash_bytes(fsl_hash_bytes(0, batch.pixels, batch.count * IMAGE_BYTES), batch.labels,
                                   batch.count * sizeof *batch.labels);
    }
    fsl_loader_free(loader);
}

static void require_repeatable(const fsl_dataset *set, fsl_loader_settings settings)
{
    static const size_t caches[] = {0, 2000, FSL_MIB};
    uint64_t expected[BATCHES];
    uint64_t again[BATCHES];
    hash_batches(expected, set, settings);
    for (size_t i = 0; i < FSL_COUNT(caches); i++) {
        fsl_loader_settings other = settings;
        other.threads = 2 + 3 * (int)i;
        other.cache_bytes = caches[i];
        other.first_batch = 3 - i;
        hash_batches(again, set, other);
        assert_memory_equal(again + 3, expected + 3, sizeof again - 3 * sizeof *again);
    }
    settings.sampler.seed++;
    hash_batches(again, set, settings);
    for (size_t k = 1; k < BATCHES; k++)
        assert_true(again[k] != expected[k] && expected[k] != expected[k - 1]);
}

TEST(a_batch_depends_on_its_seed_and_number_alone)
{
    static const char *const sources[] = {"s", "glyphs", "random"};
    static const fsl_augmentation augmentations[] = {
        {0}, {.rot90 = true}, {true, true, true, true, true, {0.08, 1}}};
    picture_write_classes("s", 4, 5);
    for (size_t i = 0; i < FSL_COUNT(sources); i++) {
        fsl_dataset *set = picture_set(sources[i]);
        for (size_t j = 0; j < FSL_COUNT(augmentations); j++) {
            fsl_loader_settings settings = plain;
            settings.sampler.kind = j == 1 ? FSL_SAMPLE_SHUFFLED : FSL_SAMPLE_EPISODES;
            settings.transform.augment = augmentations[j];
            require_repeatable(set, settings);
        }
        fsl_dataset_free(set);
    }
}

TEST(a_batch_holds_the_images_that_the_sampler_chose)
{
    fsl_error err;
    picture_write_classes("s", 4, 5);
    fsl_dataset *set = picture_set("s");
    fsl_loader_settings settings = plain;
    settings.threads = 3;
    settings.cache_bytes = FSL_MIB;
    fsl_loader *loader = start(set, settings);
    for (uint64_t k = 0; k < 4; k++) {
        fsl_batch batch = next(loader);
        assert_int_equal(batch.count, 9);
        for (size_t i = 0; i < batch.count; i++) {
            fsl_sample sample = fsl_sampler_at(&settings.sampler, set, k, i);
            uint8_t alone[IMAGE_BYTES];
            REQUIRE_OK(picture_load(alone, set->items[sample.item].path, settings.transform, &err));
            assert_memory_equal(batch.pixels + i * IMAGE_BYTES, alone, IMAGE_BYTES);
            assert_int_equal(batch.labels[i], sample.label);
        }
    }
    assert_true(fsl_loader_waited(loader) > 0);
    fsl_loader_free(loader);
    fsl_dataset_free(set);
}

TEST(a_listed_turn_is_anticlockwise)
{
    static const uint8_t top_left[] = {76, 29, 101, 226}; /* the card's corners, clockwise */
    assert_int_equal(symlink(FIXTURES "/grey", "g"), 0);
    test_write_text("l.txt", "g/rot000\ng/rot090\ng/rot180\ng/rot270\n");
    fsl_dataset *set = picture_set("l.txt");
    fsl_loader_settings settings = plain;
    settings.sampler = (fsl_sampler){.kind = FSL_SAMPLE_SHUFFLED, .batch_size = set->count};
    settings.cache_bytes = FSL_MIB;
    fsl_loader *loader = start(set, settings);
    fsl_batch batch = next(loader);
    for (size_t i = 0; i < batch.count; i++)
        assert_int_equal(batch.pixels[i * IMAGE_BYTES], top_left[batch.labels[i]]);
    fsl_loader_free(loader);
    fsl_dataset_free(set);
}

static void require_corners(fsl_augmentation augment, const char *expected, const fsl_dataset *set)
{
    enum { DRAWS = 400 };
    fsl_loader_settings settings = plain;
    settings.sampler = (fsl_sampler){.kind = FSL_SAMPLE_SHUFFLED, .batch_size = DRAWS};
    settings.transform.augment = augment;
    settings.cache_bytes = FSL_MIB;
    fsl_loader *loader = start(set, settings);
    fsl_batch batch = next(loader);
    size_t seen[256] = {0};
    for (size_t i = 0; i < DRAWS; i++)
        seen[batch.pixels[i * IMAGE_BYTES]]++;
    size_t fair = DRAWS / strlen(expected);
    for (; *expected; expected++)
        assert_in_range(seen[(uint8_t)*expected], fair - 40, fair + 40);
    fsl_loader_free(loader);
}

TEST(flips_and_turns_bring_each_corner_up_equally_often)
{
    assert_int_equal(symlink(FIXTURES "/grey", "g"), 0);
    test_write_text("l.txt", "g\n");
    fsl_dataset *set = picture_set("l.txt");
    require_corners((fsl_augmentation){.flip = true}, "\x4c\x1d", set);
    require_corners((fsl_augmentation){.vflip = true}, "\x4c\xe2", set);
    require_corners((fsl_augmentation){.rot90 = true}, "\x4c\x1d\x65\xe2", set);
    fsl_dataset_free(set);
}

TEST(an_ordered_pass_reports_a_bad_file_and_goes_on)
{
    static const size_t picks[] = {6, 1, 0, 2, 3, 5};
    picture_write_classes("s", 1, 7);
    fsl_dataset *set = picture_set("s");
    assert_int_equal(unlink("s/class0/1.bmp"), 0);
    fsl_loader_settings settings = plain;
    settings.sampler =
        (fsl_sampler){.kind = FSL_SAMPLE_IN_ORDER, .batch_size = 4, .picks = picks, .pick_count = 6};
    settings.threads = 3;
    fsl_loader *loader = start(set, settings);
    size_t done = 0;
    for (fsl_batch batch; (batch = next(loader)).count;)
        for (size_t i = 0; i < batch.count; i++, done++) {
            assert_int_equal(batch.items[i], picks[done]);
            assert_int_equal(batch.errors[i] && strstr(batch.errors[i], "1.bmp: cannot open"),
                             picks[done] == 1);
            assert_int_equal(memcmp(batch.pixels + i * IMAGE_BYTES, (uint8_t[IMAGE_BYTES]){0}, IMAGE_BYTES) ==
                                 0,
                             picks[done] == 1);
        }
    assert_int_equal(done, FSL_COUNT(picks));
    assert_int_equal(next(loader).count, 0);
    fsl_loader_free(loader);
    fsl_dataset_free(set);
}

TEST(a_file_that_vanishes_fails_its_own_batch_and_none_before)
{
    fsl_error err;
    picture_write_classes("s", 4, 5);
    fsl_dataset *set = picture_set("s");
    fsl_loader_settings settings = plain;
    settings.sampler.kind = FSL_SAMPLE_SHUFFLED;
    settings.threads = 4;
    const char *first = set->items[fsl_sampler_at(&settings.sampler, set, 3, 1).item].path;
    assert_int_equal(unlink(first), 0);
    assert_int_equal(unlink(set->items[fsl_sampler_at(&settings.sampler, set, 3, 3).item].path), 0);
    fsl_loader *loader = start(set, settings);
    for (int k = 0; k < 3; k++)
        next(loader);
    REQUIRE_ERROR(fsl_loader_next(loader, &(fsl_batch){0}, &err), FSL_BAD_INPUT, first);
    fsl_loader_free(loader);
    fsl_dataset_free(set);
}

TEST(cached_images_need_no_file_and_loading_allocates_nothing)
{
    picture_write_classes("s", 4, 5);
    fsl_dataset *set = picture_set("s");
    fsl_loader_settings settings = plain;
    settings.sampler.kind = FSL_SAMPLE_SHUFFLED;
    settings.transform.augment = (fsl_augmentation){.crop = true, .crop_area = {0.1, 1}};
    settings.cache_bytes = FSL_MIB;
    fsl_loader *loader = start(set, settings);
    size_t allocations = fsl_alloc_count();
    for (int k = 0; k < 20; k++) {
        if (k == 5) assert_int_equal(rename("s", "gone"), 0);
        next(loader);
    }
    assert_int_equal(fsl_alloc_count(), allocations);
    fsl_loader_free(loader);
    fsl_dataset_free(set);
}

TEST(a_large_photo_needs_no_more_memory_than_a_small_one)
{
    fsl_error err;
    uint8_t pixels[IMAGE_BYTES];
    size_t allocations[2];
    for (int large = 0; large < 2; large++) {
        picture_write("photo.bmp", large ? 1000 : 10, large ? 1500 : 15, 0);
        size_t before = fsl_alloc_count();
        REQUIRE_OK(picture_load(pixels, "photo.bmp", plain.transform, &err));
        allocations[large] = fsl_alloc_count() - before;
    }
    assert_int_equal(allocations[1], allocations[0]);
}

TEST(the_benchmark_batch_takes_two_slots_and_little_else)
{
    fsl_loader_settings settings = {.sampler = {.kind = FSL_SAMPLE_SHUFFLED, .batch_size = 64},
                                    .transform = {224, 224, 3, .margin = 1},
                                    .threads = 1024,
                                    .cache_bytes = 64 * FSL_MIB};
    assert_in_range(fsl_loader_host_bytes(&settings, FSL_SOURCE_RANDOM), 2 * 64 * 224 * 224 * 3,
                    24 * FSL_MIB);
    settings.sampler.batch_size = SIZE_MAX / 1000;
    assert_true(fsl_loader_host_bytes(&settings, FSL_SOURCE_FILES) == SIZE_MAX);
}

static bool load_and_preview(void *set, fsl_error *err)
{
    fsl_loader_settings settings = plain;
    settings.threads = 2;
    settings.cache_bytes = FSL_MIB;
    fsl_loader *loader;
    fsl_batch batch;
    bool ok = fsl_loader_start(&loader, set, &settings, err) && fsl_loader_next(loader, &batch, err) &&
              fsl_preview_write("preview.png", &batch, &settings, err);
    fsl_loader_free(loader);
    return ok;
}

TEST(each_allocation_may_fail)
{
    picture_write_classes("s", 3, 3);
    fsl_dataset *set = picture_set("s");
    test_each_allocation_failing(load_and_preview, set);
    fsl_dataset_free(set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(a_batch_depends_on_its_seed_and_number_alone),
        TEST_IN_FOLDER(a_batch_holds_the_images_that_the_sampler_chose),
        TEST_IN_FOLDER(a_listed_turn_is_anticlockwise),
        TEST_IN_FOLDER(flips_and_turns_bring_each_corner_up_equally_often),
        TEST_IN_FOLDER(an_ordered_pass_reports_a_bad_file_and_goes_on),
        TEST_IN_FOLDER(a_file_that_vanishes_fails_its_own_batch_and_none_before),
        TEST_IN_FOLDER(cached_images_need_no_file_and_loading_allocates_nothing),
        TEST_IN_FOLDER(a_large_photo_needs_no_more_memory_than_a_small_one),
        TEST_IN_FOLDER(the_benchmark_batch_takes_two_slots_and_little_else),
        TEST_IN_FOLDER(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
