#include "testing.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define DECODE(out, literal) fsl_text_decode(out, (const unsigned char *)(literal), sizeof(literal) - 1, &err)

TEST(every_encoding_gives_the_same_text)
{
    fsl_error err;
    char *texts[5];
    REQUIRE_OK(DECODE(&texts[0], "x\r\n\xf0\x9f\x98\x80"));
    REQUIRE_OK(DECODE(&texts[1], "\xef\xbb\xbfx\r\xf0\x9f\x98\x80"));
    REQUIRE_OK(DECODE(&texts[2], "\xff\xfex\0\r\0\n\0\x3d\xd8\x00\xde"));
    REQUIRE_OK(DECODE(&texts[3], "\xfe\xff\0x\0\n\xd8\x3d\xde\x00"));
    REQUIRE_OK(DECODE(&texts[4], "x\0\n\0\x3d\xd8\x00\xde"));
    for (size_t i = 0; i < FSL_COUNT(texts); i++) {
        assert_string_equal(texts[i], "x\n\xf0\x9f\x98\x80");
        free(texts[i]);
    }
}

TEST(what_is_not_text_is_refused)
{
    fsl_error err;
    char *text;
    REQUIRE_ERROR(DECODE(&text, "ab\0z"), FSL_BAD_INPUT, "not a text file");
    REQUIRE_ERROR(DECODE(&text, "\xff\xfe\x3d\xd8"), FSL_BAD_INPUT, "not a text file");
}

TEST(faulty_utf8_is_no_character)
{
    const char *const faulty[] = {"\x80", "\xc0\xaf", "\xe2\x82", "\xed\xa0\x80", "\xf4\x90\x80\x80"};
    uint32_t code;
    for (size_t i = 0; i < FSL_COUNT(faulty); i++)
        REQUIRE(fsl_utf8_next(faulty[i], &code) == 0, "case %zu is taken for a character", i);
    assert_int_equal(fsl_utf8_next("€", &code), 3);
    assert_int_equal(code, 0x20ac);
}

TEST(a_name_cannot_steer_a_terminal)
{
    const char name[] = "é猫\033[2J\xc2\x9b\xff";
    char printed[64];
    FILE *stream = fmemopen(printed, sizeof printed, "w");
    fsl_text_print(stream, name);
    fclose(stream);
    assert_string_equal(printed, "é猫\\x1b[2J\\xc2\\x9b\\xff");
    assert_int_equal(fsl_text_width(name), 1 + 2 + 4 + 3 + 3 * 4);
}

static const char *suggested(const char *word)
{
    fsl_suggestion suggestion = {.word = word};
    fsl_suggest(&suggestion, "shots");
    fsl_suggest(&suggestion, "steps");
    return suggestion.best;
}

TEST(only_a_near_word_is_suggested)
{
    assert_string_equal(suggested("setps"), "steps");
    assert_string_equal(suggested("SHOT"), "shots");
    assert_null(suggested("momentum"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_encoding_gives_the_same_text),
        cmocka_unit_test(what_is_not_text_is_refused),
        cmocka_unit_test(faulty_utf8_is_no_character),
        cmocka_unit_test(a_name_cannot_steer_a_terminal),
        cmocka_unit_test(only_a_near_word_is_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
