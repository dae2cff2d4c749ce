/* Each text as each kind of list, with and without stated columns and classes. */
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "data/index/lists.h"
#include "fuzz.h"

static bool check_entry(void *context, const fsl_list_entry *entry, fsl_error *err)
{
    (void)context, (void)err;
    assert(*entry->path && strlen(entry->path) < 2 * (size_t)FSL_LIST_FIELD_SIZE);
    assert(!entry->other_path || *entry->other_path);
    assert(entry->class_name ? *entry->class_name : !entry->is_folder);
    assert(entry->turns >= 0 && entry->turns < 4);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const by_number[] = {"2", "1"}, *const by_name[] = {"a", "3"};
    static const fsl_list_reader readers[] = {
        {"list.csv", .add = check_entry},
        {"list.json", .add = check_entry},
        {"list.jsonl", .add = check_entry, .groups = "patient"},
        {"list.txt", .add = check_entry, .groups = "3"},
        {"list.txt", check_entry, .files_only = true},
        {"list.txt", check_entry, .columns = by_number},
        {"list.csv", check_entry, .columns = by_name},
    };
    char *text;
    fsl_error err;
    fuzz_require_verdict(fsl_text_decode(&text, bytes, size, &err), &err);
    for (size_t i = 0; text && i < FSL_COUNT(readers); i++)
        fuzz_require_verdict(fsl_list_parse(&readers[i], text, &err), &err);
    free(text);
    return 0;
}
