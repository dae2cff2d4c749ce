/* What a fuzzer defines, and how it states a property. */
#ifndef FSL_TESTS_FUZZ_H
#define FSL_TESTS_FUZZ_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Whatever the input, a parser succeeds or calls it bad input, with a message. */
static inline void fuzz_require_verdict(bool ok, const fsl_error *err)
{
    assert(ok || (err->status == FSL_BAD_INPUT && err->message[0]));
}

#endif
