#include "data/image/exif.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fsl_orientation found = fsl_exif_orientation(bytes, size);
    enum { HEADER_AND_ONE_ENTRY = 14 }; /* the directory may start inside the header */
    assert(size >= HEADER_AND_ONE_ENTRY || !(found.reverse_rows || found.reverse_columns || found.transpose));
    return 0;
}
