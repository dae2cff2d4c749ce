#include "testing.h"

#include "base/hash.h"
#include "train/set_record.h"

static fsl_class classes[] = {{.name = "100%41\tsure\n", .count = 2}};
static fsl_item items[] = {{.path = "root/a\r\xe9.png", .name_at = 4, .size = 7, .key = 0xfeedbeef},
                           {.path = "root/b.png", .name_at = 4, .size = 8, .key = 1}};

static fsl_dataset set_of(size_t first, size_t count)
{
    return (fsl_dataset){.kind = FSL_SOURCE_FILES,
                         .classes = classes,
                         .class_count = 1,
                         .items = items + first,
                         .count = count};
}

static bool holds(const fsl_set_record *record, int role, size_t item)
{
    fsl_dataset set = set_of(0, FSL_COUNT(items));
    return fsl_hash_set_has(&record->sets[role][FSL_SAME_FILE],
                            fsl_hash_image(&set, &items[item]).by[FSL_SAME_FILE]);
}

/* Trains on both images, then on the second alone. */
static bool write_twice_and_read(void *unused, fsl_error *err)
{
    (void)unused;
    fsl_dataset both = set_of(0, 2), second = set_of(1, 1);
    fsl_set_record record = {0};
    bool ok =
        fsl_set_record_write("sets.tsv", (fsl_dataset *[FSL_SET_COUNT]){&both}, "old", false, err) &&
        fsl_set_record_write("sets.tsv", (fsl_dataset *[FSL_SET_COUNT]){&second}, "new\t%", true, err) &&
        fsl_set_record_read(&record, "sets.tsv", err);
    if (ok) {
        assert_true(holds(&record, FSL_SET_ONCE_TRAINED, 0) && !holds(&record, FSL_SET_TRAIN, 0));
        assert_true(holds(&record, FSL_SET_TRAIN, 1) && !holds(&record, FSL_SET_ONCE_TRAINED, 1));
        assert_true(record.test_source == fsl_hash_text("new\t%"));
    }
    fsl_set_record_release(&record);
    return ok;
}

TEST(any_name_is_read_back_and_each_allocation_may_fail)
{
    test_each_allocation_failing(write_twice_and_read, NULL);
}

TEST(a_record_that_is_not_whole_is_refused)
{
#define OPENING                                                                                              \
    "# fsltrain's record of a run's data, format 1: set, class, file, bytes, checksum\r\n"                   \
    "# the test set's source: x\r\n"
    const char *const damaged[] = {"",
                                   "# end\n",
                                   OPENING "train\ta\tb\t1\t2\n",
                                   OPENING "train\ta\tb\t1\n# end\n",
                                   OPENING "other\ta\tb\t1\t2\n# end\n",
                                   OPENING "train\ta\tb\tone\t2\n# end\n"};
    fsl_error err;
    fsl_set_record record;
    for (size_t i = 0; i < FSL_COUNT(damaged); i++) {
        test_write_text("sets.tsv", damaged[i]);
        REQUIRE_ERROR(fsl_set_record_read(&record, "sets.tsv", &err), FSL_BAD_INPUT, "damaged");
        fsl_set_record_release(&record);
    }
    test_write_text("sets.tsv", OPENING "train\ta\tb%\t1\t2\r\n# end\r\n");
    REQUIRE_OK(fsl_set_record_read(&record, "sets.tsv", &err));
    assert_int_equal(record.sets[FSL_SET_TRAIN][FSL_SAME_FILE].count, 1);
    fsl_set_record_release(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(any_name_is_read_back_and_each_allocation_may_fail),
        TEST_IN_FOLDER(a_record_that_is_not_whole_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
