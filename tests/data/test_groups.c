/* data.groups: where groups come from, and that nothing parts one. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "data/deal.h"
#include "data/groups.h"
#include "data/index/builder.h"
#include "data/split.h"
#include "index_text.h"
#include "pictures.h"
#include "testing.h"

static fsl_dataset *open_grouped(const char *source, const char *groups)
{
    fsl_error err;
    fsl_dataset *set;
    REQUIRE_OK(fsl_dataset_open(&set, source, &(fsl_dataset_options){.groups = groups}, &err));
    return set;
}

/* Holds the images' groups, in the set's order, to "a b - ". */
static void require_groups(const char *source, const char *groups, const char *expected)
{
    fsl_dataset *set = open_grouped(source, groups);
    char text[256] = "";
    for (size_t i = 0; i < set->count; i++) {
        const char *name = fsl_item_group(&set->items[i]);
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s ", name ? name : "-");
    }
    assert_string_equal(text, expected);
    fsl_dataset_free(set);
}

static void free_parts(fsl_dataset *parts[FSL_SET_COUNT])
{
    for (int part = 0; part < FSL_SET_COUNT; part++)
        fsl_dataset_free(parts[part]);
}

TEST(groups_come_from_a_column_or_from_the_paths)
{
    PICTURES("s/cat/p1_a.png", "s/cat/p2_b.png", "s/dog/p1_c.png");
    take_warnings();
    require_groups("s", "(p[0-9]+)_", "p1 p2 p1 ");
    require_groups("s", "^([^/]*)/", "cat cat dog ");
    test_write_text("s/l.csv",
                    "Lesion ID;file;label\nx;dog/p1_c.png;dog\ny;cat/p2_b.png;cat\nx;cat/p1_a.png;cat\n");
    require_groups("s/l.csv", "lesion_id", "x y x ");
    require_groups("s/l.csv", "1", "x y x ");
    require_groups("s/l.csv", "_(.)", "a b c ");
    test_write_text("s/hot.csv", "file,cat,who,dog\ncat/p1_a.png,1,7,0\ndog/p1_c.png,0,1,1\n");
    require_groups("s/hot.csv", "who", "7 1 ");
    test_write_text("s/l.jsonl", "{\"file\": \"cat/p1_a.png\", \"label\": 0, \"who\": 12}\n");
    require_groups("s/l.jsonl", "who", "12 ");
    require_warning("");

    /* The folders stay the classes, and a file that the list lacks stays in. */
    test_write_text("s/metadata.csv", "file_name,who\ndog/p1_c.png,ann\ncat/p2_b.png,bo\n");
    require_groups("s", "who", "- bo ann ");
    require_warning("no group to 1 of its 3 images, such as s/cat/p1_a.png");
}

TEST(groups_that_cannot_be_found_are_not_passed_over)
{
    fsl_error err;
    fsl_dataset *set;
    PICTURES("s/cat/p1.png");
    fsl_dataset_options options = {.groups = "patient"};
    REQUIRE_ERROR(fsl_dataset_open(&set, "s", &options, &err), FSL_BAD_INPUT, "names no column");
    options.groups = "(p[0-9";
    REQUIRE_ERROR(fsl_dataset_open(&set, "s", &options, &err), FSL_BAD_INPUT, "no POSIX extended");
    options.groups = "p(\\d+)";
    REQUIRE_ERROR(fsl_dataset_open(&set, "s", &options, &err), FSL_BAD_INPUT, "[0-9] for \\d");
    options.role = FSL_SET_TEST;
    take_warnings();
    require_source("s", options, "cat: s/cat/p1.png; ");
    require_warning("taken to be independent");
}

TEST(two_sets_say_which_groups_they_share)
{
    fsl_error err;
    PICTURES("a/x/p1_1.png", "a/x/p2_1.png", "a/y/p3_1.png", "b/x/p2_2.png", "b/x/p3_2.png", "b/y/p3_3.png",
             "b/y/p4_1.png");
    fsl_dataset *a = open_grouped("a", "(p.)_"), *b = open_grouped("b", "(p.)_");
    fsl_shared_groups shared;
    REQUIRE_OK(fsl_dataset_shared_groups(&shared, a, b, &err));
    assert_int_equal(shared.count, 2);
    assert_string_equal(shared.example, "p2");
    fsl_dataset_free(a);
    fsl_dataset_free(b);
}

/* The files need not exist. A path is CLASS/GROUP_NUMBER, and group 0 is none. */
static void add_image(fsl_builder *builder, int label, int group)
{
    fsl_error err;
    char name[32], path[64];
    snprintf(name, sizeof name, "c%d", label);
    snprintf(path, sizeof path, "%s/%d_%zu", name, group, builder->set->count);
    REQUIRE_OK(fsl_builder_class(builder, name, 0, &err) && fsl_builder_image(builder, path, 0, &err));
    snprintf(name, sizeof name, "%d", group);
    REQUIRE_OK(fsl_item_set_group(&builder->set->items[builder->set->count - 1], name,
                                  group ? strlen(name) : 0, &err));
}

enum { MOST_GROUPS = 60 };

static fsl_dataset *random_set(uint64_t seed)
{
    fsl_error err;
    fsl_random random = fsl_random_for(seed, "groups", 0);
    fsl_builder builder;
    REQUIRE_OK(fsl_builder_begin(&builder, "random", FSL_SOURCE_FILES, &err));
    uint64_t classes = 1 + fsl_random_below(&random, 8),
             groups = 2 + fsl_random_below(&random, MOST_GROUPS - 2);
    uint64_t strays_in_100 = fsl_random_below(&random, 3) * 4;
    for (uint64_t group = 0; group < groups; group++)
        for (uint64_t left = 1 + fsl_random_below(&random, 9); left; left--) {
            bool strays = fsl_random_below(&random, 100) < strays_in_100;
            add_image(&builder, (int)(strays ? fsl_random_below(&random, classes) : group % classes),
                      (int)group);
        }
    REQUIRE_OK(fsl_builder_finish(&builder, false, &err));
    return builder.set;
}

/* Goes by the path, and so by nothing that the code under test keeps. */
static void note_part(int seen[MOST_GROUPS], const fsl_item *item, int part)
{
    long group = strtol(strchr(item->path, '/') + 1, NULL, 10);
    REQUIRE(!group || !seen[group] || seen[group] == part + 1, "group %ld is parted", group);
    seen[group] = part + 1;
}

static void require_whole_groups(fsl_dataset *parts[FSL_SET_COUNT], const fsl_dataset *set)
{
    int seen[MOST_GROUPS] = {0};
    size_t images = 0;
    for (int part = 0; part < FSL_SET_COUNT; part++)
        for (size_t i = 0; parts[part] && i < parts[part]->count; i++, images++)
            note_part(seen, &parts[part]->items[i], part);
    assert_int_equal(images, set->count);
}

static void check_holdout(const fsl_dataset *set, double share)
{
    fsl_error err;
    fsl_dataset *parts[FSL_SET_COUNT];
    REQUIRE_OK(fsl_dataset_hold_out(parts, set, share, &err));
    require_whole_groups(parts, set);
    assert_int_equal(parts[FSL_SET_TRAIN]->class_count, set->class_count);
    for (size_t i = 0; i < set->class_count; i++)
        assert_true(parts[FSL_SET_TRAIN]->classes[i].count >= FSL_MIN(2, set->classes[i].count));
    free_parts(parts);
}

static void check_folds(const fsl_dataset *set)
{
    fsl_error err;
    int *fold_of = calloc(set->count, sizeof *fold_of), seen[MOST_GROUPS] = {0};
    REQUIRE_OK(fsl_deal_groups(fold_of, set, (double[]){0.25, 0.25, 0.25, 0.25}, 4, &err));
    for (size_t i = 0; i < set->count; i++) {
        assert_true(fold_of[i] >= 0 && fold_of[i] < 4);
        note_part(seen, &set->items[i], fold_of[i]);
    }
    free(fold_of);
}

TEST(no_split_holdout_or_fold_parts_a_group)
{
    enum { SETS = 500 };
    fsl_error err;
    int made[2] = {0};
    for (uint64_t seed = 0; seed < SETS; seed++) {
        fsl_dataset *set = random_set(seed), *parts[FSL_SET_COUNT];
        for (fsl_split_unit unit = FSL_SPLIT_BY_CLASS; unit <= FSL_SPLIT_BY_IMAGE; unit++) {
            if (fsl_dataset_split(parts, set, (double[]){0.6, 0.1, 0.3}, unit, &err)) {
                require_whole_groups(parts, set);
                assert_true(parts[FSL_SET_TRAIN] && parts[FSL_SET_VAL] && parts[FSL_SET_TEST]);
                made[unit]++;
            } else {
                REQUIRE(strstr(err.message, "too few"), "%s", err.message);
            }
            free_parts(parts);
        }
        check_holdout(set, 0.1 + 0.2 * (double)(seed % 5));
        check_folds(set);
        fsl_dataset_free(set);
    }
    REQUIRE(made[0] > SETS / 5 && made[1] > SETS / 2, "only %d and %d splits were made", made[0], made[1]);
}

/* Two classes, each with this many groups of six. */
static fsl_dataset *even_set(int groups)
{
    fsl_error err;
    fsl_builder builder;
    REQUIRE_OK(fsl_builder_begin(&builder, "even", FSL_SOURCE_FILES, &err));
    for (int i = 0; i < 2 * groups * 6; i++)
        add_image(&builder, i / 6 % 2, 1 + i / 6);
    REQUIRE_OK(fsl_builder_finish(&builder, false, &err));
    return builder.set;
}

TEST(each_class_is_shared_as_nearly_as_its_groups_allow)
{
    static const struct {
        int groups;
        size_t held;
    } cases[] = {{20, 24}, {11, 12}, {2, 6}, {1, 0}};
    fsl_error err;
    fsl_dataset *parts[FSL_SET_COUNT];
    for (size_t i = 0; i < FSL_COUNT(cases); i++) {
        fsl_dataset *set = even_set(cases[i].groups);
        REQUIRE_OK(fsl_dataset_hold_out(parts, set, 0.2, &err));
        for (int label = 0; label < 2; label++)
            assert_int_equal(parts[FSL_SET_TRAIN]->classes[label].count,
                             (size_t)cases[i].groups * 6 - cases[i].held);
        free_parts(parts);
        fsl_dataset_free(set);
    }
    fsl_dataset *set = even_set(20);
    static const double shares[] = {0.7, 0.1, 0.2};
    REQUIRE_OK(fsl_dataset_split(parts, set, shares, FSL_SPLIT_BY_IMAGE, &err));
    for (int part = 0; part < FSL_SET_COUNT; part++)
        for (int label = 0; label < 2; label++)
            assert_int_equal(parts[part]->classes[label].count, (size_t)(120 * shares[part] + 0.01));
    free_parts(parts);
    fsl_dataset_free(set);
}

static bool open_and_carve(void *source, fsl_error *err)
{
    fsl_dataset *set, *parts[3][FSL_SET_COUNT] = {{0}};
    static const double halves[] = {0.5, 0, 0.5};
    bool ok = fsl_dataset_open(&set, source, &(fsl_dataset_options){.groups = "who"}, err) &&
              fsl_dataset_split(parts[0], set, halves, FSL_SPLIT_BY_IMAGE, err) &&
              fsl_dataset_split(parts[1], set, halves, FSL_SPLIT_BY_CLASS, err) &&
              fsl_dataset_hold_out(parts[2], set, 0.5, err) &&
              fsl_dataset_shared_groups(&(fsl_shared_groups){0}, set, parts[0][FSL_SET_TEST], err);
    for (int i = 0; i < 3; i++)
        free_parts(parts[i]);
    fsl_dataset_free(set);
    return ok;
}

TEST(each_allocation_may_fail)
{
    picture_write_classes("s", 2, 2);
    test_write_text("s/metadata.csv",
                    "file_name,who\nclass0/0.bmp,a\nclass0/1.bmp,b\nclass1/0.bmp,c\nclass1/1.bmp,d\n");
    test_each_allocation_failing(open_and_carve, "s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(groups_come_from_a_column_or_from_the_paths),
        TEST_IN_FOLDER(groups_that_cannot_be_found_are_not_passed_over),
        TEST_IN_FOLDER(two_sets_say_which_groups_they_share),
        cmocka_unit_test(no_split_holdout_or_fold_parts_a_group),
        cmocka_unit_test(each_class_is_shared_as_nearly_as_its_groups_allow),
        TEST_IN_FOLDER(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
