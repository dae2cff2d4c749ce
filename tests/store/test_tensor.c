#include "testing.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"
#include "store/tensor.h"

typedef struct {
    fsl_byte_source source;
    const void *bytes;
    size_t size, bytes_read;
} memory_source;

static bool read_memory(fsl_byte_source *self, void *to, size_t storage, size_t offset, size_t bytes,
                        fsl_error *err)
{
    (void)storage;
    (void)err;
    memory_source *memory = (memory_source *)self;
    REQUIRE(offset + bytes <= memory->size, "read to byte %zu of %zu", offset + bytes, memory->size);
    memcpy(to, (const char *)memory->bytes + offset, bytes);
    memory->bytes_read += bytes;
    return true;
}

static size_t place_of(const fsl_stored_tensor *tensor, size_t index)
{
    size_t place = tensor->offset / sizeof(float);
    for (int d = tensor->shape.rank - 1; d >= 0; d--) {
        place += index % tensor->shape.sizes[d] * tensor->strides[d];
        index /= tensor->shape.sizes[d];
    }
    return place;
}

TEST(any_strides_give_row_major_values)
{
    enum { STORED = 1 << 20, MOST = 14 * 14 * 14 * 14 };
    static float stored[STORED], values[MOST];
    for (size_t i = 0; i < STORED; i++)
        stored[i] = (float)i;
    fsl_error err;
    for (uint64_t seed = 0; seed < 300; seed++) {
        fsl_random random = fsl_random_for(seed, "strides", 0);
        fsl_stored_tensor tensor = {.shape.rank = 1 + (int)(seed % 4), .offset = seed * sizeof(float)};
        for (int d = 0; d < tensor.shape.rank; d++) {
            tensor.shape.sizes[d] = 1 + fsl_random_below(&random, 14);
            tensor.strides[d] = fsl_random_below(&random, 1U << fsl_random_below(&random, 15));
        }
        size_t count = fsl_stored_count(&tensor.shape);
        memory_source memory = {.source.read = read_memory, .bytes = stored, .size = fsl_stored_end(&tensor)};
        assert_int_equal(memory.size, (place_of(&tensor, count - 1) + 1) * sizeof(float));
        REQUIRE_OK(fsl_stored_read(values, &tensor, &memory.source, &err));
        for (size_t i = 0; i < count; i++)
            REQUIRE(values[i] == (float)place_of(&tensor, i), "seed %d: element %zu", (int)seed, i);
        REQUIRE(memory.bytes_read <= 16 * count * sizeof(float), "seed %d: reading is out of proportion",
                (int)seed);
    }
}

TEST(halves_keep_their_edge_cases)
{
    const uint16_t halves[] = {0x3c00, 0xc000, 0x7bff, 0x0400, 0x0001, 0x03ff, 0xfc00, 0x7e00};
    const float expected[] = {1, -2, 65504, 0x1p-14F, 0x1p-24F, 0x3ffp-24F, -INFINITY};
    float values[FSL_COUNT(halves)];
    fsl_stored_tensor tensor = {.type = FSL_STORED_F16, .shape = {1, {FSL_COUNT(halves)}}, .strides = {1}};
    memory_source memory = {.source.read = read_memory, .bytes = halves, .size = sizeof halves};
    fsl_error err;
    REQUIRE_OK(fsl_stored_read(values, &tensor, &memory.source, &err));
    assert_memory_equal(values, expected, sizeof expected);
    assert_true(isnan(values[FSL_COUNT(expected)]));
}

TEST(sizes_saturate)
{
    fsl_stored_tensor tensor = {.shape = {2, {(size_t)1 << 40, (size_t)1 << 40}},
                                .strides = {(size_t)1 << 40, 1}};
    assert_true(fsl_stored_count(&tensor.shape) == SIZE_MAX);
    assert_true(fsl_stored_end(&tensor) == SIZE_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_strides_give_row_major_values),
        cmocka_unit_test(halves_keep_their_edge_cases),
        cmocka_unit_test(sizes_saturate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
