#include "testing.h"

#include <string.h>

#include "base/alloc.h"
#include "report/json.h"
#include "store/name_list.h"
#include "store/npy.h"
#include "store/safetensors.h"

static const float values[] = {1, 2, 3, 4, 5, 6, 7};
static const char note[] = "\"" FSL_CHECKSUM_KEY "\":\"é\n"; /* must not be taken for the checksum */

static bool write_sample(void *path, fsl_error *err)
{
    fsl_safetensors_writer *writer;
    bool ok = fsl_safetensors_create(&writer, path, err) &&
              fsl_safetensors_set(writer, "a note", note, err) &&
              fsl_safetensors_declare(writer, "z.", "matrix", &(fsl_stored_shape){2, {2, 3}}, err) &&
              fsl_safetensors_declare(writer, "", "bias", &(fsl_stored_shape){1, {1}}, err) &&
              fsl_safetensors_write(writer, values, 2, err) &&
              fsl_safetensors_write(writer, values + 2, 5, err) && fsl_safetensors_commit(writer, err);
    fsl_safetensors_free(writer);
    REQUIRE(ok == fsl_path_exists(path) && !fsl_path_exists("sample.partial"), "a file was left behind");
    return ok;
}

TEST(what_is_written_is_read)
{
    test_each_allocation_failing(write_sample, "sample");
    fsl_tensor_file *file;
    fsl_error err;
    float read[FSL_COUNT(values)];
    REQUIRE_OK(fsl_tensor_file_open(&file, "sample", &err));
    assert_true(file->ours && file->checksum_verified);
    assert_string_equal(fsl_tensor_file_metadata(file, "a note"), note);
    REQUIRE_OK(fsl_tensor_file_read(file, read, fsl_tensor_file_find(file, "", "z.matrix"), &err));
    REQUIRE_OK(fsl_tensor_file_read(file, read + 6, fsl_tensor_file_find(file, "", "bias"), &err));
    assert_memory_equal(read, values, sizeof values);
    fsl_tensor_file_close(file);
}

TEST(no_changed_byte_passes_the_checksum)
{
    unsigned char *bytes;
    size_t size;
    fsl_error err;
    REQUIRE_OK(write_sample("sample", &err) && fsl_file_read(&bytes, &size, "sample", FSL_MIB, &err));
    for (size_t i = 0; i < size; i++) {
        bytes[i] ^= 1;
        test_write_bytes("changed", bytes, size);
        bytes[i] ^= 1;
        fsl_tensor_file *file;
        bool verified = fsl_tensor_file_open(&file, "changed", &err) && file->checksum_verified;
        fsl_tensor_file_close(file);
        REQUIRE(!verified, "a change of byte %zu was not noticed", i);
    }
    free(bytes);
}

static bool pass_names_through(void *unused, fsl_error *err)
{
    (void)unused;
    static const char *const names[] = {"plain", "quote\" \\ %41", "猫", "latin-1 \xe9"};
    char *text, **decoded = NULL;
    bool ok = fsl_name_list_encode(&text, names, FSL_COUNT(names), err) &&
              fsl_name_list_decode(&decoded, text, FSL_COUNT(names), err);
    for (size_t i = 0; ok && i < FSL_COUNT(names); i++)
        assert_string_equal(decoded[i], names[i]);
    fsl_name_list_free(decoded);
    free(text);
    return ok;
}

TEST(names_of_any_bytes_survive)
{
    test_each_allocation_failing(pass_names_through, NULL);
    char **names;
    fsl_error err;
    REQUIRE_ERROR(fsl_name_list_decode(&names, "[\"a\"]", 2, &err), FSL_BAD_INPUT, "1 names for 2");
    REQUIRE_ERROR(fsl_name_list_decode(&names, "[\"a\", 1]", 2, &err), FSL_BAD_INPUT, "no name");
}

TEST(npy_has_numpys_layout)
{
    fsl_npy_writer writer;
    fsl_error err;
    REQUIRE_OK(fsl_npy_open(&writer, "out.npy", 3, 2, &err) && fsl_npy_write(&writer, values, 1, &err) &&
               fsl_npy_write(&writer, values + 2, 2, &err));
    assert_false(fsl_path_exists("out.npy"));
    unsigned char *bytes;
    size_t size;
    REQUIRE_OK(fsl_npy_commit(&writer, &err) && fsl_file_read(&bytes, &size, "out.npy", FSL_MIB, &err));
    static const char start[] =
        "\x93NUMPY\1\0v\0{'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), } ";
    assert_int_equal(size, 128 + 6 * sizeof(float));
    assert_memory_equal(bytes, start, sizeof start - 1);
    assert_int_equal(bytes[127], '\n');
    assert_memory_equal(bytes + 128, values, 6 * sizeof(float));
    free(bytes);
}

TEST(a_full_disk_shows_at_the_write)
{
    static const float row[1 << 14];
    fsl_npy_writer writer;
    fsl_error err;
    if (!fsl_path_exists("/dev/full")) skip();
    REQUIRE_OK(fsl_npy_open(&writer, "/dev/full", 2, FSL_COUNT(row), &err));
    REQUIRE_ERROR(fsl_npy_write(&writer, row, 1, &err), FSL_FAILED, "free some space");
    fsl_npy_discard(&writer);
}

int main(void)
{
    fsl_json_use_our_allocator();
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(what_is_written_is_read),          TEST_IN_FOLDER(no_changed_byte_passes_the_checksum),
        cmocka_unit_test(names_of_any_bytes_survive),     TEST_IN_FOLDER(npy_has_numpys_layout),
        cmocka_unit_test(a_full_disk_shows_at_the_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
