#include <stdlib.h>

#include "base/numbers.h"
#include "base/text.h"
#include "data/index/lists.h"
#include "fuzz.h"

static bool check_entry(void *context, const fsl_list_entry *entry, fsl_error *err)
{
    (void)context, (void)err;
    assert(*entry->class_name && *entry->path && entry->turns >= 0 && entry->turns < 4);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const names[] = {"list.csv", "list.json", "list.txt"};
    char *text;
    fsl_error err;
    fuzz_require_verdict(fsl_text_decode(&text, bytes, size, &err), &err);
    for (size_t i = 0; text && i < FSL_COUNT(names); i++)
        fuzz_require_verdict(fsl_list_parse(&(fsl_list_reader){names[i], check_entry, NULL}, text, &err),
                             &err);
    free(text);
    return 0;
}
