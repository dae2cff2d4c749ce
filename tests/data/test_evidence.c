/* What a data set says about itself: its own list, its split, its paths, and signs that it is misread. */
#include <stdio.h>
#include <string.h>

#include "data/doubts.h"
#include "data/index/csv_fields.h"
#include "index_text.h"
#include "pictures.h"
#include "report/csv.h"
#include "testing.h"

static const fsl_dataset_options plain = {0};

static void require_refusal(const char *source, fsl_dataset_options options, const char *text)
{
    fsl_error err;
    fsl_dataset *set;
    REQUIRE_ERROR(fsl_dataset_open(&set, source, &options, &err) && fsl_dataset_require_readable(set, &err),
                  FSL_BAD_INPUT, text);
    fsl_dataset_free(set);
}

static void require_warning_of(const char *source, fsl_dataset_options options, const char *text)
{
    fsl_error err;
    fsl_dataset *set;
    take_warnings();
    REQUIRE_OK(fsl_dataset_open(&set, source, &options, &err));
    require_warning(text);
    fsl_dataset_free(set);
}

TEST(a_folder_with_no_class_folders_is_its_metadata)
{
    PICTURES("a/1.png", "a/2.png", "b/images/1.png", "b/images/2.png", "1.png");
    test_write_text("a/metadata.csv", "file_name,label\n1.png,cat\n2.png,dog\n");
    require_source("a", plain, "cat: a/1.png; dog: a/2.png; ");
    require_source("a/", plain, "cat: a/1.png; dog: a/2.png; ");
    require_refusal("a", (fsl_dataset_options){.keeps_old_reading = true}, "in no class");
    test_write_text("b/metadata.jsonl", "{\"file_name\": \"images/1.png\", \"text\": \"x\", \"label\": 3}\n\n"
                                        "{\"label\": [4.0], \"file_name\": \"images/2.png\"}");
    require_source("b", plain, "3: b/images/1.png; 4: b/images/2.png; ");
}

TEST(class_folders_stay_the_classes_beside_metadata)
{
    PICTURES("s/cat/1.png", "s/cat/2.png", "s/dog/3.png", "one/cat/1.png");
    test_write_text("s/metadata.csv", "file_name,label\ncat/1.png,0\ncat/2.png,0\ndog/3.png,1\n");
    test_write_text("one/metadata.csv", "file_name,caption\ncat/1.png,a cat\n");
    take_warnings();
    require_source("s", plain, "cat: s/cat/1.png s/cat/2.png; dog: s/dog/3.png; ");
    require_source("one", plain, "cat: one/cat/1.png; ");
    require_warning("");
    test_write_text("s/metadata.csv", "file_name,label\ncat/1.png,tabby\ncat/2.png,manx\n");
    require_warning_of("s", plain, "s/metadata.csv has others");
}

TEST(records_are_read_as_rows_are)
{
    PICTURES("1.png", "2.png");
    test_write_text("l.json",
                    "[{\"image\": \"1.png\", \"choice\": \"a\"}, {\"image\": \"2.png\", \"choice\": true}]");
    require_refusal("l.json", plain, "record 1: it has no single class");
    require_source("l.json", (fsl_dataset_options){.columns = (const char *[]){"image", "choice"}},
                   "a: 1.png; true: 2.png; ");
    test_write_text("l.json",
                    "{\"path\": \"1.png\", \"class\": \"a\"}\r\n{\"path\": \"2.png\", \"class\": \"b\"}\r\n");
    require_source("l.json", plain, "a: 1.png; b: 2.png; ");
    test_write_text("l.jsonl",
                    "{\"path\": \"1.png\", \"class\": \"a\"}\n{\"path\": \"2.png\", \"class\": [1, 2]}\n");
    require_refusal("l.jsonl", plain, "l.jsonl:2: it has no single class");
    test_write_text("l.jsonl", "{\"path\": \"1.png\", \"class\": \"a\"}\n\n{\"path\": 2.png}\n");
    require_refusal("l.jsonl", plain, "l.jsonl:3: this is not valid JSON");
}

TEST(a_column_for_the_split_gives_each_set_its_rows)
{
    PICTURES("1.png", "2.png", "3.png", "4.png");
    fsl_dataset_options train = {.by_split_column = true}, val = train, test = train;
    val.rows = FSL_SET_VAL;
    test.rows = FSL_SET_TEST;
    test_write_text("l.csv",
                    "file,label,data set\n1.png,a,Train\n2.png,a,valid\n3.png,b,testing\n4.png,b,spare\n");
    require_warning_of("l.csv", train, "1 of its rows name no set");
    require_source("l.csv", train, "a: 1.png; ");
    require_source("l.csv", val, "a: 2.png; ");
    require_source("l.csv", test, "b: 3.png; ");
    require_source("l.csv", plain, "a: 1.png 2.png; b: 3.png 4.png; ");
    test_write_text("l.csv", "file,a,split,b\n1.png,1,train,0\n2.png,0,test,1\n");
    require_source("l.csv", test, "b: 2.png; ");
    require_refusal("l.csv", val, "no row is of a validation set");

    /* A column of that name may say something else, or the same in every row. */
    test_write_text("l.csv", "file,label,dataset\n1.png,a,vienna\n2.png,b,test\n");
    require_source("l.csv", test, "a: 1.png; b: 2.png; ");
    test_write_text("l.csv", "file,label,split\n1.png,a,train\n2.png,b,train\n");
    require_source("l.csv", test, "a: 1.png; b: 2.png; ");
}

TEST(a_folders_metadata_may_name_the_sets_by_their_folders)
{
    PICTURES("s/train/1.png", "s/train/2.png", "s/test/3.png");
    fsl_dataset_options train = {.by_split_column = true}, test = train;
    test.rows = FSL_SET_TEST;
    test_write_text("s/metadata.csv", "file_name,label\ntrain/1.png,cat\ntrain/2.png,dog\ntest/3.png,cat\n");
    require_source("s", train, "cat: s/train/1.png; dog: s/train/2.png; ");
    require_source("s", test, "cat: s/test/3.png; ");
    test_write_text("s/metadata.csv", "file_name,label\ntrain/1.png,0\ntrain/2.png,0\ntest/3.png,1\n");
    require_source("s", train, "test: s/test/3.png; train: s/train/1.png s/train/2.png; ");
    require_source("s/metadata.csv", train, "0: s/train/1.png s/train/2.png; 1: s/test/3.png; ");
}

TEST(a_labelling_tools_numbers_are_not_taken_for_faulty_classes)
{
    PICTURES("1.png");
    test_write_text("l.csv", "annotation_id,annotator,choice,image\n1,1,cat,1.png\n");
    require_refusal("l.csv", plain, "set data.columns");
}

TEST(boxes_are_refused_unless_they_label_whole_images)
{
    PICTURES("1.png", "2.png");
    test_write_text(
        "l.csv", "filename,class,xmin,ymin,xmax,ymax\n1.png,a,0,0,1,1\n2.png,b,0,0,1,1\n1.png,a,1,1,2,2\n");
    require_source("l.csv", plain, "a: 1.png; b: 2.png; ");
    test_write_text(
        "l.csv", "filename,class,xmin,ymin,xmax,ymax\n1.png,a,0,0,1,1\n2.png,b,0,0,1,1\n1.png,b,1,1,2,2\n");
    require_refusal("l.csv", plain, "list of boxes");
    test_write_text(
        "l.jsonl",
        "{\"file_name\": \"1.png\", \"objects\": {\"bbox\": [[0, 0, 1, 1]], \"categories\": [0]}}\n");
    require_refusal("l.jsonl", plain, "list of boxes");
    test_write_text("l.json", "{\"images\": [{\"file_name\": \"1.png\"}], \"annotations\": []}");
    require_refusal("l.json", plain, "list of boxes");
    test_write_text("l.csv", "1.png,0,0,1,1,a\n1.png,1,1,2,2,b\n");
    require_refusal("l.csv", plain, "list of boxes");
    test_write_text("l.txt", "1.png a 0 0 1 1\n2.png b 0 0 1 1\n");
    require_source("l.txt", plain, "a: 1.png; b: 2.png; ");
}

TEST(paths_from_another_machine_are_matched_from_their_ends)
{
    PICTURES("r/in/cat/1.png", "r/in/dog/1.png", "r/in/dog/2.png", "r/3.png");
    fsl_dataset_options options = {.roots = (const char *[]){"r"}, .root_count = 1};
    test_write_text("l.csv", "file,label\nC:\\me\\cat\\1.png,cat\n/data/upload/dog/1.png,dog\ns3://b/"
                             "2.png,dog\n../x/cat/3.png,cat\n");
    require_source("l.csv", options, "cat: r/3.png r/in/cat/1.png; dog: r/in/dog/1.png r/in/dog/2.png; ");
    require_refusal("l.csv", plain, "set data.root");
    test_write_text("l.json", "{\"class_names\": [\"c\"], \"class_roots\": [\"D:\\\\sets\\\\in\\\\cat\"]}");
    require_source("l.json", options, "c: r/in/cat/1.png; ");

    test_write_text("l.csv", "file,label\n/data/1.png,cat\n");
    require_refusal("l.csv", options, "could be r/in/cat/1.png or r/in/dog/1.png");
    test_write_text("l.csv", "file,label\n/monday/3.png,cat\n/tuesday/3.png,cat\n");
    require_refusal("l.csv", options, "another path of the list");
    test_write_text("l.csv", "file,label\n/data/cat/2.png,cat\n");
    require_refusal("l.csv", options, "not found");
    test_write_text("l.csv", "file,label\nfox/2.png,dog\n");
    require_refusal("l.csv", options, "not found");
}

static fsl_dataset_options without(const char **glob)
{
    return (fsl_dataset_options){.exclude = glob, .exclude_count = 1};
}

TEST(excluded_files_are_left_out_unread)
{
    static const char *cases[][2] = {
        {"*.png", "a: train/a/1.jpg train/a/old/3.jpg; "},
        {"old", "a: train/a/1.jpg train/a/2.png; b: train/b/4.png; "},
        {"old/", "a: train/a/1.jpg train/a/2.png; b: train/b/4.png; "},
        {"a/*.jpg", "a: train/a/2.png train/a/old/3.jpg; b: train/b/4.png; "},
        {"**/*.jpg", "a: train/a/2.png; b: train/b/4.png; "},
        {"./a", "b: train/b/4.png; "},
        {"train/a", "b: train/b/4.png; "},
        {"train", "a: train/a/1.jpg train/a/2.png train/a/old/3.jpg; b: train/b/4.png; "},
    };
    fsl_error err;
    PICTURES("train/a/1.jpg", "train/a/2.png", "train/a/old/3.jpg", "train/b/4.png");
    test_write_text("train/l.csv", "file,label\na/1.jpg,a\na/2.png,a\na/old/3.jpg,a\nb/4.png,b\n");
    for (size_t i = 0; i < FSL_COUNT(cases); i++) {
        fsl_dataset_options options = without(cases[i]);
        options.class_depth = 1;
        require_source("train", options, cases[i][1]);
        require_source("train/l.csv", options, cases[i][1]);
    }
    require_refusal("train", without((const char *[]){"*"}), "data.exclude");

    test_write_text("train/b/damaged.png", "damaged");
    test_write_text("train/l.txt", "a\nb\ngone/b\n");
    require_source("train/l.txt", without((const char *[]){"b"}), "a: train/a/1.jpg train/a/2.png; ");
    fsl_dataset *set;
    fsl_dataset_options options = without(cases[0]);
    REQUIRE_OK(fsl_dataset_of_paths(&set, (const char *[]){"train", "train/l.csv", "train/b/4.png"}, 3,
                                    &options, &err));
    assert_int_equal(set->count, 2 + 2 + 1);
    fsl_dataset_free(set);
}

TEST(a_guard_against_formulas_is_no_part_of_a_name)
{
    PICTURES("+1.png", "2.png", "3.png", "4.png");
    test_write_text("l.csv", "path,label\n'+1.png,'+ve\n2.png,\"'=a,b\"\n3.png,''-ve\n4.png,'tis\n");
    require_source("l.csv", plain, "'-ve: 3.png; 'tis: 4.png; +ve: +1.png; =a,b: 2.png; ");
}

TEST(whatever_is_written_as_csv_is_read_back_the_same)
{
    static const char letters[] = " \t\n\"',;=-1a";
    enum { BASE = sizeof letters - 1, LONGEST = 4 };
    for (int number = 0; number < 2 * BASE * BASE * BASE * BASE; number++) {
        char name[LONGEST + 2] = "", text[64] = "", field[FSL_LIST_FIELD_SIZE];
        for (int rest = number, length = 0; rest; rest = (rest - 1) / BASE)
            name[length++] = letters[(rest - 1) % BASE];
        fsl_csv csv = {.stream = fmemopen(text, sizeof text, "w")};
        fsl_csv_text(&csv, name);
        fsl_csv_text(&csv, "end");
        fclose(csv.stream);
        fsl_csv_cursor cursor = {.at = text, .separator = ','};
        assert_true(fsl_csv_read_field(&cursor, field));
        assert_string_equal(field, name);
        assert_string_equal(cursor.at, "end");
    }
}

TEST(doubtful_classes_get_a_warning)
{
    fsl_error err;
    PICTURES("sound/cat/1.png", "sound/cats/1.png", "sound/1/1.png", "sound/-1/1.png", "false/cat/1.png",
             "false/No Label/1.png", "near/\xc3\x89t\xc3\xa9 1/1.png", "near/\xc3\xa9t\xc3\xa9_1/1.png");
    require_warning_of("sound", plain, "");
    require_warning_of("false", plain, "'No Label' is read as a class");
    PICTURES("deep/data/train/1.png");
    require_warning_of("deep", plain, "'data/train' is read as a class");
    require_warning_of("near", plain, "differ only in case or spaces");

    fsl_dataset *set = picture_set("sound");
    REQUIRE_OK(
        fsl_warn_of_similar_names(set, (const char *[]){"Cat", "cat", "dog"}, 3, "the classifier", &err));
    require_warning("");
    REQUIRE_OK(fsl_warn_of_similar_names(set, (const char *[]){"Cats ", "cat"}, 2, "the classifier", &err));
    require_warning("'cats' differs from 'Cats ' of the classifier");
    fsl_dataset_free(set);
}

TEST(the_same_bytes_under_two_classes_get_a_warning)
{
    picture_write("s/cat/1.png", 4, 4, 1);
    picture_write("s/cat/again.png", 4, 4, 1);
    picture_write("s/cat/2.png", 4, 4, 2);
    picture_write("s/dog/1.png", 4, 4, 3);
    test_write_text("s/turned.txt", "cat/rot000\ncat/rot090\ndog/rot000\n");
    require_warning_of("s", plain, "");
    require_warning_of("s/turned.txt", plain, "");
    picture_write("s/dog/2.png", 4, 4, 1);
    picture_write("s/dog/3.png", 4, 4, 2);
    require_warning_of("s", plain, "2 images are in both 'cat' and 'dog'");
}

TEST(masks_beside_their_photos_get_a_warning)
{
    PICTURES("same/a/1.jpg", "same/a/1.png", "marked/a/1.jpg", "marked/a/1_mask.png", "marked/a/2.jpg",
             "marked/a/3.jpg", "marked/a/4.jpg", "apart/a/images/1.png", "apart/a/masks/1.png",
             "chance/a/1.jpg", "chance/a/1.png", "chance/a/2.jpg", "chance/a/3.jpg", "chance/b/1.jpg",
             "sizes/a/1.jpg");
    picture_write("sizes/a/1.png", 5, 4, 99);
    require_warning_of("same", plain, "as same/a/1.png is of same/a/1.jpg");
    require_warning_of("same", without((const char *[]){"*.png"}), "");
    require_warning_of("marked", plain, "as marked/a/1_mask.png is of marked/a/1.jpg");
    require_warning_of("apart", (fsl_dataset_options){.class_depth = 1}, "as apart/a/masks/1.png is of");
    require_warning_of("chance", plain, "");
    require_warning_of("sizes", plain, "");
}

TEST(a_crop_that_hides_most_of_each_image_gets_a_warning)
{
    static const struct {
        int height, width;
        fsl_transform transform;
        const char *warning;
    } cases[] = {
        {4, 32, {8, 8, .fit = FSL_FIT_CROP}, "leaves out most of each"},
        {32, 4, {8, 8, .fit = FSL_FIT_CROP}, "leaves out most of each"},
        {4, 32, {8, 64, .fit = FSL_FIT_CROP}, ""},
        {9, 16, {8, 8, .fit = FSL_FIT_CROP, .augment.crop = true}, ""},
        {4, 32, {8, 8, .fit = FSL_FIT_PAD}, ""},
        {4, 8, {8, 8, .fit = FSL_FIT_PAD, .augment.crop = true}, "takes the place of data.resize=pad"},
        {3, 4, {8, 8, .fit = FSL_FIT_PAD, .augment.crop = true}, ""},
        {4, 32, {8, 8, .fit = FSL_FIT_SQUASH, .augment.crop = true}, "from end to end"},
    };
    take_warnings();
    for (size_t i = 0; i < FSL_COUNT(cases); i++) {
        picture_write("s/a/1.png", cases[i].height, cases[i].width, 1);
        fsl_dataset *set = picture_set("s");
        fsl_warn_of_cropping(set, &cases[i].transform);
        require_warning(cases[i].warning);
        fsl_dataset_free(set);
    }
}

static bool open_with_all_options(void *source, fsl_error *err)
{
    fsl_dataset_options options = without((const char *[]){"3*"});
    options.roots = (const char *[]){"s"};
    options.root_count = 1;
    options.by_split_column = true;
    fsl_dataset *set;
    bool ok = fsl_dataset_open(&set, source, &options, err) &&
              fsl_warn_of_similar_names(set, (const char *[]){"A"}, 1, "the classifier", err);
    fsl_dataset_free(set);
    return ok;
}

TEST(each_allocation_may_fail)
{
    PICTURES("s/1.png", "s/2.png", "s/3.png");
    test_write_text("s/metadata.jsonl", "{\"file\": \"/far/1.png\", \"label\": \"a\", \"split\": \"train\"}\n"
                                        "{\"file\": \"3.png\", \"label\": \"a\", \"split\": \"train\"}\n"
                                        "{\"file\": \"2.png\", \"label\": \"a\", \"split\": \"test\"}\n");
    test_each_allocation_failing(open_with_all_options, "s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(a_folder_with_no_class_folders_is_its_metadata),
        TEST_IN_FOLDER(class_folders_stay_the_classes_beside_metadata),
        TEST_IN_FOLDER(records_are_read_as_rows_are),
        TEST_IN_FOLDER(a_column_for_the_split_gives_each_set_its_rows),
        TEST_IN_FOLDER(a_folders_metadata_may_name_the_sets_by_their_folders),
        TEST_IN_FOLDER(a_labelling_tools_numbers_are_not_taken_for_faulty_classes),
        TEST_IN_FOLDER(boxes_are_refused_unless_they_label_whole_images),
        TEST_IN_FOLDER(paths_from_another_machine_are_matched_from_their_ends),
        TEST_IN_FOLDER(excluded_files_are_left_out_unread),
        TEST_IN_FOLDER(a_guard_against_formulas_is_no_part_of_a_name),
        cmocka_unit_test(whatever_is_written_as_csv_is_read_back_the_same),
        TEST_IN_FOLDER(doubtful_classes_get_a_warning),
        TEST_IN_FOLDER(the_same_bytes_under_two_classes_get_a_warning),
        TEST_IN_FOLDER(masks_beside_their_photos_get_a_warning),
        TEST_IN_FOLDER(a_crop_that_hides_most_of_each_image_gets_a_warning),
        TEST_IN_FOLDER(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
