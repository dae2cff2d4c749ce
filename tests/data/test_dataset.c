#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/hash.h"
#include "data/dataset.h"
#include "data/overlap.h"
#include "data/split.h"
#include "index_text.h"
#include "pictures.h"
#include "testing.h"

TEST(each_folder_with_images_is_a_class_in_byte_order)
{
    PICTURES("s/b/2.png", "s/b/10.JPG", "s/b/c/no extension", "s/Z/1.txt", "s/\xe7\x8c\xab/\xff.bmp",
             "s/loose.png");
    test_write_text("s/empty/notes.txt", "BM is no bitmap, though it starts like one");
    fsl_dataset *set = picture_set("s/");
    require_index(set, "Z: s/Z/1.txt; b: s/b/10.JPG s/b/2.png; b/c: s/b/c/no extension; \xe7\x8c\xab: "
                       "s/\xe7\x8c\xab/\xff.bmp; ");
    assert_int_equal(fsl_dataset_omitted(set, FSL_OMITTED_STRAY), 2);
    assert_int_equal(fsl_dataset_find_class(set, "b/c"), 2);
    assert_int_equal(fsl_dataset_find_class(set, "empty"), -1);
    fsl_dataset_free(set);
}

TEST(a_class_depth_gathers_what_lies_below_it)
{
    PICTURES("s/a/1.png", "s/a/x/2.png", "s/a/x/y/3.png", "s/b/x/4.png");
    require_source("s", (fsl_dataset_options){.class_depth = 1},
                   "a: s/a/1.png s/a/x/2.png s/a/x/y/3.png; b: s/b/x/4.png; ");
    require_source("s/", (fsl_dataset_options){.class_depth = 2},
                   "a/x: s/a/x/2.png s/a/x/y/3.png; b/x: s/b/x/4.png; ");
    fsl_error err;
    fsl_dataset *set;
    REQUIRE_ERROR(fsl_dataset_open(&set, "s", &(fsl_dataset_options){.class_depth = 4}, &err), FSL_BAD_INPUT,
                  "lower data.class_depth");
}

/* A split made before names were composed must still find the same test set. */
TEST(a_folders_accents_are_composed_and_its_draw_is_not)
{
    PICTURES("s/e\u0301/1.png", "s/f/2.png");
    fsl_dataset *set = picture_set("s");
    require_index(set, "f: s/f/2.png; \u00e9: s/e\u0301/1.png; ");
    assert_int_equal(set->classes[1].draw, fsl_hash_text("e\u0301"));
    assert_string_equal(fsl_item_name(&set->items[1]), "e\u0301/1.png");
    fsl_dataset_free(set);
}

TEST(litter_is_skipped_and_counted)
{
    PICTURES("s/a/1.png", "s/a/._1.png", "s/__MACOSX/a/1.png", "s/a/.ipynb_checkpoints/1.png",
             "s/a/Thumbs.db");
    test_write_text("s/.DS_Store", "x");
    fsl_dataset *set = picture_set("s");
    require_index(set, "a: s/a/1.png; ");
    assert_int_equal(fsl_dataset_omitted(set, FSL_OMITTED_STRAY), 5);
    assert_int_equal(fsl_dataset_omitted(set, FSL_OMITTED_UNREADABLE), 0);
    fsl_dataset_free(set);
}

TEST(links_work_and_loops_end)
{
    static const char *const links[][2] = {{"../far", "s/near"}, {"../../far/1.png", "s/b/2.png"},
                                           {"b", "s/a"},         {"..", "s/b/up"},
                                           {"../..", "s/b/out"}, {"self", "s/b/self"}};
    PICTURES("s/b/1.png", "far/1.png", "neighbour/1.png");
    for (size_t i = 0; i < FSL_COUNT(links); i++)
        assert_int_equal(symlink(links[i][0], links[i][1]), 0);
    fsl_dataset *set = picture_set("s");
    require_index(set, "b: s/b/1.png s/b/2.png; near: s/near/1.png; ");
    assert_int_equal(fsl_dataset_omitted(set, FSL_OMITTED_STRAY), 4);
    fsl_dataset_free(set);
}

TEST(no_unreadable_image_shrinks_a_class_in_silence)
{
    fsl_error err;
    PICTURES("s/a/1.png");
    assert_int_equal(symlink("gone", "s/a/2.png"), 0);
    REQUIRE_ERROR(open_readable("s", &err), FSL_BAD_INPUT, "s/a/2.png: cannot open it");
    assert_int_equal(symlink(FIXTURES "/bad-header/photo.jp2", "s/a/0"), 0);
    REQUIRE_ERROR(open_readable("s", &err), FSL_BAD_INPUT, "s/a/0: it is a JPEG 2000 image");
    REQUIRE_ERROR(open_readable("s", &err), FSL_BAD_INPUT, "Also unreadable: s/a/2.png");
}

TEST(a_source_without_classes_says_what_it_should_be)
{
    fsl_error err;
    PICTURES("flat/1.png");
    test_write_text("none/a/notes.txt", "");
    REQUIRE_ERROR(open_readable("flat", &err), FSL_BAD_INPUT, "flat: its images are in no class");
    REQUIRE_ERROR(open_readable("none", &err), FSL_BAD_INPUT, "none: it holds no images");
    REQUIRE_ERROR(open_readable("missing", &err), FSL_BAD_INPUT, "missing: there is no such folder");
    REQUIRE_ERROR(open_readable("flat/1.png", &err), FSL_BAD_INPUT, "a source is a folder");
}

TEST(verifying_finds_what_headers_hide)
{
    fsl_error err;
    PICTURES("s/b/1.png");
    assert_int_equal(symlink(FIXTURES "/bad-body", "s/a"), 0);
    fsl_dataset *set = picture_set("s");
    assert_int_equal(set->count, 6);
    REQUIRE_OK(fsl_dataset_verify(set, &(fsl_dataset_options){.threads = 2}, NULL, &err));
    require_index(set, "b: s/b/1.png; ");
    assert_int_equal(fsl_dataset_omitted(set, FSL_OMITTED_UNREADABLE), 5);
    fsl_dataset_free(set);
}

TEST(paths_keep_their_order_and_their_bad_files)
{
    static const char *const expected[] = {"z.png", "d/a.png", "d/b/1", "d/c.png", "gone.png", "z.png"};
    fsl_error err;
    PICTURES("z.png", "d/c.png", "d/b/1", "d/.hidden.png");
    test_write_text("d/a.png", "damaged");
    test_write_text("d/notes.txt", "stray");
    fsl_dataset *set;
    REQUIRE_OK(fsl_dataset_of_paths(&set, (const char *[]){"z.png", "d", "gone.png", "z.png"}, 4,
                                    &(fsl_dataset_options){0}, &err));
    assert_int_equal(set->count, FSL_COUNT(expected));
    for (size_t i = 0; i < FSL_COUNT(expected); i++)
        assert_string_equal(set->items[i].path, expected[i]);
    fsl_dataset_free(set);
}

static size_t shared_images(const fsl_dataset *a, const fsl_dataset *b)
{
    fsl_error err;
    fsl_overlap overlap;
    REQUIRE_OK(fsl_dataset_overlap(&overlap, a, b, &err));
    return overlap.count;
}

static void free_parts(fsl_dataset **parts)
{
    for (int part = 0; part < FSL_SET_COUNT; part++)
        fsl_dataset_free(parts[part]);
}

TEST(a_split_deals_out_every_image_once_with_its_turns)
{
    static const double shares[] = {0.6, 0.1, 0.3};
    fsl_error err;
    picture_write_classes("s", 10, 10);
    FILE *list = fopen("s/turned.txt", "w");
    for (int i = 0; i < 40; i++)
        fprintf(list, "class%d/rot%03d\n", i / 4, i % 4 * 90);
    fclose(list);
    fsl_dataset *set = picture_set("s/turned.txt");
    for (fsl_split_unit unit = FSL_SPLIT_BY_CLASS; unit <= FSL_SPLIT_BY_IMAGE; unit++) {
        fsl_dataset *parts[FSL_SET_COUNT];
        REQUIRE_OK(fsl_dataset_split(parts, set, shares, unit, &err));
        for (int part = 0; part < FSL_SET_COUNT; part++) {
            assert_int_equal(parts[part]->count, (size_t)(400 * shares[part] + 0.01));
            assert_int_equal(parts[part]->class_count,
                             unit == FSL_SPLIT_BY_IMAGE ? 40 : parts[part]->count / 10);
            assert_int_equal(parts[part]->classes[3].turns, 3);
            assert_int_equal(shared_images(parts[part], parts[(part + 1) % FSL_SET_COUNT]), 0);
        }
        free_parts(parts);
    }
    fsl_dataset_free(set);
}

TEST(a_holdout_takes_its_share_of_each_class_that_can_spare_it)
{
    fsl_error err;
    picture_write_classes("s", 1, 10);
    PICTURES("s/pair/1.png", "s/pair/2.png", "s/three/1.png", "s/three/2.png", "s/three/3.png");
    fsl_dataset *set = picture_set("s");
    fsl_dataset *parts[FSL_SET_COUNT];
    REQUIRE_OK(fsl_dataset_hold_out(parts, set, 0.7, &err));
    const fsl_dataset *test = parts[FSL_SET_TEST];
    assert_int_equal(test->class_count, 2);
    assert_int_equal(test->classes[0].count, 7);
    assert_int_equal(test->classes[1].count, 1);
    assert_int_equal(parts[FSL_SET_TRAIN]->count, 3 + 2 + 2);
    free_parts(parts);
    REQUIRE_OK(fsl_dataset_hold_out(parts, set, 0.09, &err));
    assert_null(parts[FSL_SET_TEST]);
    free_parts(parts);
    fsl_dataset_free(set);
}

TEST(a_split_is_the_same_wherever_the_set_lies)
{
    fsl_error err;
    picture_write_classes("s", 3, 8);
    fsl_dataset *sets[] = {picture_set("s"), picture_set("./s/../s")};
    fsl_dataset *parts[2][FSL_SET_COUNT];
    for (int i = 0; i < 2; i++)
        REQUIRE_OK(fsl_dataset_split(parts[i], sets[i], (double[]){0.5, 0, 0.5}, FSL_SPLIT_BY_IMAGE, &err));
    assert_null(parts[0][FSL_SET_VAL]);
    assert_int_equal(shared_images(parts[0][FSL_SET_TEST], parts[1][FSL_SET_TEST]), 12);
    for (int i = 0; i < 2; i++) {
        free_parts(parts[i]);
        fsl_dataset_free(sets[i]);
    }
}

TEST(a_split_that_leaves_a_part_empty_is_refused)
{
    static const double shares[] = {0.8, 0.1, 0.1};
    fsl_error err;
    picture_write_classes("s", 2, 2);
    fsl_dataset *set = picture_set("s");
    fsl_dataset *parts[FSL_SET_COUNT];
    REQUIRE_ERROR(fsl_dataset_split(parts, set, shares, FSL_SPLIT_BY_CLASS, &err), FSL_BAD_INPUT,
                  "too few classes");
    REQUIRE_ERROR(fsl_dataset_split(parts, set, shares, FSL_SPLIT_BY_IMAGE, &err), FSL_BAD_INPUT,
                  "class 'class0'");
    fsl_dataset_free(set);
}

TEST(overlap_finds_copies_and_not_files_that_only_start_alike)
{
    fsl_error err;
    picture_write("a/x/1.bmp", 40, 40, 1);
    picture_write("a/x/2.bmp", 40, 40, 2);
    picture_write("b/y/copy.bmp", 40, 40, 2);
    picture_write("b/y/edited.bmp", 40, 40, 1);
    FILE *edited = fopen("b/y/edited.bmp", "r+b");
    fseek(edited, -8, SEEK_END);
    fputs("retouch", edited);
    fclose(edited);
    fsl_dataset *a = picture_set("a");
    fsl_dataset *b = picture_set("b");
    fsl_overlap overlap;
    REQUIRE_OK(fsl_dataset_overlap(&overlap, a, b, &err));
    assert_int_equal(overlap.count, 1);
    assert_string_equal(overlap.first, "a/x/2.bmp");
    assert_string_equal(overlap.second, "b/y/copy.bmp");
    fsl_dataset_free(a);
    fsl_dataset_free(b);
}

static bool index_and_split(void *source, fsl_error *err)
{
    fsl_dataset *set;
    fsl_dataset *paths = NULL;
    fsl_dataset *parts[FSL_SET_COUNT] = {0};
    bool ok =
        fsl_dataset_open(&set, source, &(fsl_dataset_options){0}, err) &&
        fsl_dataset_verify(set, &(fsl_dataset_options){0}, NULL, err) &&
        fsl_dataset_split(parts, set, (double[]){0.5, 0, 0.5}, FSL_SPLIT_BY_IMAGE, err) &&
        fsl_dataset_overlap(&(fsl_overlap){0}, set, parts[FSL_SET_TEST], err) &&
        fsl_dataset_of_paths(&paths, (const char *[]){"s", "s/l.csv"}, 2, &(fsl_dataset_options){0}, err);
    free_parts(parts);
    fsl_dataset_free(paths);
    fsl_dataset_free(set);
    return ok;
}

TEST(each_allocation_may_fail)
{
    picture_write_classes("s", 2, 2);
    test_write_text("s/class0/bad.png", "damaged");
    test_write_text("s/l.txt", "class0/rot000\nclass0/rot090\nclass1\nclass1\nmissing\n");
    test_write_text("s/l.csv", "id,a,b\nclass0/0,1,0\nclass0/1,1,0\n");
    test_each_allocation_failing(index_and_split, "s");
    test_each_allocation_failing(index_and_split, "s/l.csv");
    test_each_allocation_failing(index_and_split, "s/l.txt");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(each_folder_with_images_is_a_class_in_byte_order),
        TEST_IN_FOLDER(a_class_depth_gathers_what_lies_below_it),
        TEST_IN_FOLDER(a_folders_accents_are_composed_and_its_draw_is_not),
        TEST_IN_FOLDER(litter_is_skipped_and_counted),
        TEST_IN_FOLDER(links_work_and_loops_end),
        TEST_IN_FOLDER(no_unreadable_image_shrinks_a_class_in_silence),
        TEST_IN_FOLDER(a_source_without_classes_says_what_it_should_be),
        TEST_IN_FOLDER(verifying_finds_what_headers_hide),
        TEST_IN_FOLDER(paths_keep_their_order_and_their_bad_files),
        TEST_IN_FOLDER(a_split_deals_out_every_image_once_with_its_turns),
        TEST_IN_FOLDER(a_holdout_takes_its_share_of_each_class_that_can_spare_it),
        TEST_IN_FOLDER(a_split_is_the_same_wherever_the_set_lies),
        TEST_IN_FOLDER(a_split_that_leaves_a_part_empty_is_refused),
        TEST_IN_FOLDER(overlap_finds_copies_and_not_files_that_only_start_alike),
        TEST_IN_FOLDER(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
