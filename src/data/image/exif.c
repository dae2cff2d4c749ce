#include "data/image/exif.h"

#include <string.h>

enum { HEADER_BYTES = 8, ENTRY_BYTES = 12, TAG_ORIENTATION = 0x0112, TYPE_SHORT = 3, TYPE_LONG = 4 };

fsl_orientation fsl_orientation_of_code(unsigned code)
{
    return (fsl_orientation){
        .reverse_rows = code == 3 || code == 4 || code == 6 || code == 7,
        .reverse_columns = code == 2 || code == 3 || code == 7 || code == 8,
        .transpose = code >= 5 && code <= 8,
    };
}

static uint32_t number_at(const uint8_t *bytes, int size, bool big_endian)
{
    uint32_t number = 0;
    for (int i = 0; i < size; i++)
        number = number << 8 | bytes[big_endian ? i : size - 1 - i];
    return number;
}

static unsigned orientation_code(const uint8_t *bytes, size_t size)
{
    if (size < HEADER_BYTES) return 0;
    bool big_endian = memcmp(bytes, "MM\0*", 4) == 0;
    if (!big_endian && memcmp(bytes, "II*\0", 4) != 0) return 0;
    size_t at = number_at(bytes + 4, 4, big_endian);
    if (at > size - 2) return 0;
    size_t entries = number_at(bytes + at, 2, big_endian);
    for (at += 2; entries && size - at >= ENTRY_BYTES; entries--, at += ENTRY_BYTES) {
        if (number_at(bytes + at, 2, big_endian) != TAG_ORIENTATION) continue;
        uint32_t type = number_at(bytes + at + 2, 2, big_endian);
        if (type != TYPE_SHORT && type != TYPE_LONG) return 0;
        return number_at(bytes + at + 8, type == TYPE_SHORT ? 2 : 4, big_endian);
    }
    return 0;
}

fsl_orientation fsl_exif_orientation(const uint8_t *bytes, size_t size)
{
    return fsl_orientation_of_code(orientation_code(bytes, size));
}
