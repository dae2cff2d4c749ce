#include "testing.h"

#include <string.h>

#include "base/alloc.h"
#include "store/pickle.h"
#include "store/state_dict.h"

static bool list(const void *bytes, size_t size, fsl_error *err)
{
    fsl_stored_tensors tensors = {0};
    bool ok = fsl_state_dict_list(&tensors, bytes, size, err);
    fsl_stored_tensors_release(&tensors);
    return ok;
}

#define LIST(literal) list(literal, sizeof(literal) - 1, &err)

/* {"w": a float tensor of one dimension in storage "0"} */
#define STATE_DICT(size)                                                                                     \
    "}\x8c\x01wctorch._utils\n_rebuild_tensor_v2\n((\x8c\x07storagectorch\nFloatStorage\n\x8c\x01"           \
    "0tQK\x00" size "\x85K\x01\x85tRs."

TEST(any_other_name_is_refused)
{
    fsl_error err;
    REQUIRE_ERROR(LIST("\x80\x02"
                       "cbuiltins\nprint\n)R."),
                  FSL_BAD_INPUT, "names builtins.print");
    REQUIRE_ERROR(LIST("\x80\x04\x8c\x08"
                       "builtins\x8c\x05print\x93)R."),
                  FSL_BAD_INPUT, "names builtins.print");
    REQUIRE_ERROR(LIST("ctorch._utils\n_rebuild_tensor_v22\n."), FSL_BAD_INPUT, "runs no code");
    REQUIRE_ERROR(LIST("(ibuiltins\nprint\n."), FSL_BAD_INPUT, "opcode 0x69");
}

TEST(every_shortened_pickle_is_refused)
{
    static const char whole[] = STATE_DICT("K\x05");
    fsl_error err;
    REQUIRE_OK(LIST(whole));
    for (size_t size = 0; size < sizeof whole - 1; size++)
        REQUIRE_ERROR(list(whole, size, &err), FSL_BAD_INPUT, "malformed");
}

TEST(nonsense_is_refused)
{
    fsl_error err;
    REQUIRE_ERROR(LIST(STATE_DICT("J\xff\xff\xff\xff")), FSL_BAD_INPUT, "'w' is not a plain tensor");
    REQUIRE_ERROR(LIST("h\x00."), FSL_BAD_INPUT, "malformed");
    REQUIRE_ERROR(LIST("}r\xff\xff\xff\x7f."), FSL_BAD_INPUT, "malformed");
    REQUIRE_ERROR(LIST("}(Nu."), FSL_BAD_INPUT, "malformed");
    REQUIRE_ERROR(LIST("N(\x85."), FSL_BAD_INPUT, "malformed");
    REQUIRE_ERROR(LIST("]."), FSL_BAD_INPUT, "no state dict");
    REQUIRE_ERROR(LIST("}q\x00\x8c\x05modelh\x00s."), FSL_BAD_INPUT, "no state dict"); /* it holds itself */
}

TEST(values_and_marks_are_limited)
{
    static char many[FSL_PICKLE_MAX_VALUES + 1];
    fsl_error err;
    for (const char *opcode = "N("; *opcode; opcode++) {
        memset(many, *opcode, sizeof many);
        REQUIRE_ERROR(list(many, sizeof many, &err), FSL_BAD_INPUT, "over the limit");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_other_name_is_refused),
        cmocka_unit_test(every_shortened_pickle_is_refused),
        cmocka_unit_test(nonsense_is_refused),
        cmocka_unit_test(values_and_marks_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
