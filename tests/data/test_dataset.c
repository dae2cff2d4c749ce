#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "data/dataset.h"
#include "data/index/lists.h"
#include "data/overlap.h"
#include "data/split.h"
#include "pictures.h"
#include "testing.h"

/* "class: path path; class: path; " */
static void require_index(const fsl_dataset *set, const char *expected)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (size_t label = 0; label < set->class_count; label++) {
        const fsl_class *c = &set->classes[label];
        fprintf(stream, "%s:", c->name);
        for (size_t i = c->first; i < c->first + c->count; i++) {
            assert_int_equal(set->items[i].label, label);
            fprintf(stream, " %s", set->items[i].path);
        }
        fputs("; ", stream);
    }
    fclose(stream);
    assert_string_equal(text, expected);
    free(text);
}

static void write_pictures(const char *const *paths)
{
    for (unsigned i = 0; paths[i]; i++)
        picture_write(paths[i], 4, 4, i);
}
#define PICTURES(...) write_pictures((const char *[]){__VA_ARGS__, NULL})

static bool open_readable(const char *source, fsl_error *err)
{
    fsl_dataset *set;
    bool ok = fsl_dataset_open(&set, source, &(fsl_dataset_options){0}, err) &&
              fsl_dataset_require_readable(set, err);
    fsl_dataset_free(set);
    return ok;
}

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
    assert_int_equal(symlink(FIXTURES "/bad-header/photo.heic", "s/a/0"), 0);
    REQUIRE_ERROR(open_readable("s", &err), FSL_BAD_INPUT, "s/a/0: it is a HEIC image");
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

static void ignore_progress(void *context, size_t done)
{
    (void)context, (void)done;
}

TEST(verifying_finds_what_headers_hide)
{
    fsl_error err;
    PICTURES("s/b/1.png");
    assert_int_equal(symlink(FIXTURES "/bad-body", "s/a"), 0);
    fsl_dataset *set = picture_set("s");
    assert_int_equal(set->count, 6);
    REQUIRE_OK(fsl_dataset_verify(set, 2, (fsl_verify_progress){ignore_progress, NULL}, &err));
    require_index(set, "b: s/b/1.png; ");
    assert_int_equal(fsl_dataset_omitted(set, FSL_OMITTED_UNREADABLE), 5);
    fsl_dataset_free(set);
}

TEST(lists_as_people_save_them_give_one_set)
{
    static const char *const lists[][2] = {
        {"l.csv", "class_name,image_name\ncat,1.png\ndog,2.png\ncat,3.png\n"},
        {"l.csv", "filename,label\ndog/2.png,dog\ncat/3.png,cat\n./cat/1.png,cat\ncat/3.png,cat"},
        {"l.csv", "\xef\xbb\xbf\"Image Name\";\"CLASS_NAME\"\r\n\"1.png\";cat\r\n;\r\n\r\n 2.png ; dog "
                  "\r\n3.png;cat;\r\n"},
        {"l.csv",
         "Pets, \"2024,,\n\n,label,note,filename\n0,cat,\"a, \"\"b\"\"\nc\",cat\\1.png\n1,dog,,dog\\2.png\n"
         ",label,note,filename\n2,cat,,cat\\3.png\n3,cat,,cat/.DS_Store\n"},
        {"l.csv", "filename,label\n.\\cat\\1.png,cat\ncat\\3.png,cat\n.\\dog\\2.png,dog\ndog\\._2.png,dog\n"},
        {"l.txt", "label\tfilename\ncat\tcat/1.png\ncat\tcat/3.png\ndog\tdog/2.png\n"},
        {"l.txt", "# pets\n\ndog\\\r\n \"./cat/\" \n"},
        {"l.json", "{\"class_names\": [\"dog\", \"cat\"], \"class_roots\": [\"./r/dog\", \"r\\\\cat\"]}"},
    };
    fsl_error err;
    PICTURES("r/cat/1.png", "r/dog/2.png", "r/cat/3.png");
    fsl_dataset_options options = {.roots = (const char *[]){"elsewhere", "r"}, .root_count = 2};
    for (size_t i = 0; i < FSL_COUNT(lists); i++) {
        fsl_dataset *set;
        test_write_text(lists[i][0], lists[i][1]);
        REQUIRE_OK(fsl_dataset_open(&set, lists[i][0], &options, &err) &&
                   fsl_dataset_require_readable(set, &err));
        require_index(set, "cat: r/cat/1.png r/cat/3.png; dog: r/dog/2.png; ");
        fsl_dataset_free(set);
    }
}

TEST(an_accent_may_be_one_code_or_two)
{
    PICTURES("\u00e9/1.png", "o\u0308/2.png");
    test_write_text("l.csv", "filename,label\ne\u0301/1.png,a\u0300\n\u00f6/2.png,\u00e0\n");
    fsl_dataset *set = picture_set("l.csv");
    require_index(set, "\u00e0: o\u0308/2.png \u00e9/1.png; ");
    fsl_dataset_free(set);
}

TEST(a_bad_list_is_refused_with_its_line)
{
    static const char *const lists[][3] = {
        {"l.csv", "a/1.png,a\n", "l.csv: no header"},
        {"l.csv", "label,filename,Label\n", "l.csv:1: two columns"},
        {"l.csv", "filename,label\na/1.png,a\na/1.png\n", "l.csv:3: this row has no class"},
        {"l.csv", "filename,label\n,a\n", "l.csv:2: this row has no file"},
        {"l.csv", "filename,label\na/1.png,a,b\n", "l.csv:2: this row has more fields"},
        {"l.csv", "filename,label\n\"a/1.png,a\n", "l.csv:2: a quote is not closed"},
        {"l.csv", "filename,label\n\"a\"/1.png,a\n", "l.csv:2: text follows a closing quote"},
        {"l.csv", "filename,label\na/1.png,a\na/2.png,a\n",
         "a/2.png: it is listed and not found; set data.root"},
        {"l.csv", "filename,label\na/1.png,a\nb/notes,b\n", "b/notes: its content is not PNG"},
        {"l.txt", "\xe9\n", "save the list as UTF-8"},
        {"l.txt", "a\nb\n", "b: this class has no image"},
        {"l.txt", "a/1.png\n", "is no folder"},
        {"l.txt", "\n", "it holds no images"},
        {"l.json", "{\n\"class_names\": [,]}", "l.json:2: this is not valid JSON"},
        {"l.json", "{\"class_names\": []}", "no list `class_roots`"},
        {"l.json", "{\"class_names\": [\"a\"], \"class_roots\": []}", "1 class_names and 0 class_roots"},
        {"l.json", "{\"class_names\": [null], \"class_roots\": [\"a\"]}", "item 1 of class_names"},
    };
    fsl_error err;
    PICTURES("a/1.png");
    test_write_text("b/notes", "text");
    for (size_t i = 0; i < FSL_COUNT(lists); i++) {
        test_write_text(lists[i][0], lists[i][1]);
        REQUIRE_ERROR(open_readable(lists[i][0], &err), FSL_BAD_INPUT, lists[i][2]);
    }
}

static void write_repeated(const char *path, const char *start, char filler, size_t count)
{
    char *text = calloc(strlen(start) + count + 1, 1);
    REQUIRE(text, "out of memory");
    memset(stpcpy(text, start), filler, count);
    test_write_text(path, text);
    free(text);
}

TEST(a_list_over_a_limit_is_refused)
{
    fsl_error err;
    write_repeated("l.txt", "", '\n', FSL_DATASET_MAX_IMAGES + 1);
    REQUIRE_ERROR(open_readable("l.txt", &err), FSL_BAD_INPUT, "limit of 16777216 lines");
    assert_int_equal(truncate("l.txt", FSL_LIST_MAX_BYTES + 1L), 0);
    REQUIRE_ERROR(open_readable("l.txt", &err), FSL_BAD_INPUT, "over the limit of 512");
    write_repeated("l.txt", "\n", 'x', FSL_LIST_MAX_FIELD_BYTES + 1);
    REQUIRE_ERROR(open_readable("l.txt", &err), FSL_BAD_INPUT, "l.txt:2: this line is over the limit");
    write_repeated("l.csv", "filename,label\n", 'x', FSL_LIST_MAX_FIELD_BYTES + 1);
    REQUIRE_ERROR(open_readable("l.csv", &err), FSL_BAD_INPUT, "l.csv:2: a field is over the limit");
    write_repeated("l.json", "", ' ', FSL_LIST_MAX_JSON_BYTES + 1);
    REQUIRE_ERROR(open_readable("l.json", &err), FSL_BAD_INPUT, "for a JSON list");
    write_repeated("l.json", "", '[', 3000);
    REQUIRE_ERROR(open_readable("l.json", &err), FSL_BAD_INPUT, "depth");
}

TEST(paths_keep_their_order_and_their_bad_files)
{
    static const char *const expected[] = {"z.png", "d/a.png", "d/b/1", "d/c.png", "gone.png", "z.png"};
    fsl_error err;
    PICTURES("z.png", "d/c.png", "d/b/1", "d/.hidden.png");
    test_write_text("d/a.png", "damaged");
    test_write_text("d/notes.txt", "stray");
    fsl_dataset *set;
    REQUIRE_OK(fsl_dataset_of_paths(&set, (const char *[]){"z.png", "d", "gone.png", "z.png"}, 4, &err));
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
    bool ok = fsl_dataset_open(&set, source, &(fsl_dataset_options){0}, err) &&
              fsl_dataset_verify(set, 1, (fsl_verify_progress){0}, err) &&
              fsl_dataset_split(parts, set, (double[]){0.5, 0, 0.5}, FSL_SPLIT_BY_IMAGE, err) &&
              fsl_dataset_overlap(&(fsl_overlap){0}, set, parts[FSL_SET_TEST], err) &&
              fsl_dataset_of_paths(&paths, (const char *[]){"s"}, 1, err);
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
    test_each_allocation_failing(index_and_split, "s");
    test_each_allocation_failing(index_and_split, "s/l.txt");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(each_folder_with_images_is_a_class_in_byte_order),
        TEST_IN_FOLDER(litter_is_skipped_and_counted),
        TEST_IN_FOLDER(links_work_and_loops_end),
        TEST_IN_FOLDER(no_unreadable_image_shrinks_a_class_in_silence),
        TEST_IN_FOLDER(a_source_without_classes_says_what_it_should_be),
        TEST_IN_FOLDER(verifying_finds_what_headers_hide),
        TEST_IN_FOLDER(lists_as_people_save_them_give_one_set),
        TEST_IN_FOLDER(an_accent_may_be_one_code_or_two),
        TEST_IN_FOLDER(a_bad_list_is_refused_with_its_line),
        TEST_IN_FOLDER(a_list_over_a_limit_is_refused),
        TEST_IN_FOLDER(paths_keep_their_order_and_their_bad_files),
        TEST_IN_FOLDER(a_split_deals_out_every_image_once_with_its_turns),
        TEST_IN_FOLDER(a_split_is_the_same_wherever_the_set_lies),
        TEST_IN_FOLDER(a_split_that_leaves_a_part_empty_is_refused),
        TEST_IN_FOLDER(overlap_finds_copies_and_not_files_that_only_start_alike),
        TEST_IN_FOLDER(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
