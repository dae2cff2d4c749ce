#include "testing.h"

#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/document.h"

static const char SAMPLE[] = "base: &base {a: 1, b: [x, 'null']}\n"
                             "derived:\n"
                             "  <<: *base\n"
                             "  a: 2\n"
                             "nothing: ~\n";

static bool parse_sample(void *context, fsl_error *err)
{
    (void)context;
    fsl_doc root;
    if (!fsl_doc_parse(&root, SAMPLE, "sample", err)) return false;
    const fsl_doc *derived = fsl_doc_find(&root, "derived");
    assert_int_equal(derived->count, 2);
    assert_string_equal(fsl_doc_find(derived, "a")->text, "2");
    assert_int_equal(fsl_doc_find(derived, "a")->line, 4);
    assert_int_equal(fsl_doc_find(derived, "b")->items[1].kind, FSL_DOC_SCALAR);
    assert_int_equal(fsl_doc_find(&root, "nothing")->kind, FSL_DOC_NULL);
    assert_null(fsl_doc_find(&root, "absent"));
    fsl_doc_release(&root);
    return true;
}

TEST(aliases_and_merges_expand_whichever_allocation_fails)
{
    test_each_allocation_failing(parse_sample, NULL);
}

TEST(no_break_spaces_are_spaces_except_in_a_value)
{
    fsl_error err;
    fsl_doc root;
    REQUIRE_OK(fsl_doc_parse(&root, "a:\n\u00a0\u00a0b:\u00a0x\u00a0y\n", "f", &err));
    assert_string_equal(fsl_doc_find(fsl_doc_find(&root, "a"), "b")->text, "x\u00a0y");
    fsl_doc_release(&root);
}

static void require_refused(const char *text, const char *fragment)
{
    fsl_error err;
    fsl_doc root;
    REQUIRE_ERROR(fsl_doc_parse(&root, text, "f", &err), FSL_BAD_INPUT, fragment);
}

TEST(a_fault_is_refused_with_its_line)
{
    require_refused("a: 1\nb: 2\na: 3\n", "f:3");
    require_refused("a: 1\nb: *missing\n", "f:2");
    require_refused("a:\n\tb: 1\n", "f:2: YAML does not allow a tab");
    require_refused("a: &self [*self]\n", "f:1");
    require_refused("a: 1\n---\nb: 2\n", "f:");
}

TEST(deep_nesting_is_refused)
{
    static char text[100000];
    memset(text, '[', sizeof text - 1);
    require_refused(text, "32");
}

TEST(aliases_that_multiply_are_refused)
{
    fsl_error err;
    fsl_buffer yaml = {0};
    fsl_buffer_add(&yaml, "k0: &k0 [x, x]\n");
    for (int i = 1; i < 20; i++)
        fsl_buffer_add(&yaml, "k%d: &k%d [*k%d, *k%d, *k%d, *k%d]\n", i, i, i - 1, i - 1, i - 1, i - 1);
    char *text = fsl_buffer_finish(&yaml, &err);
    require_refused(text, "f:");
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aliases_and_merges_expand_whichever_allocation_fails),
        cmocka_unit_test(no_break_spaces_are_spaces_except_in_a_value),
        cmocka_unit_test(a_fault_is_refused_with_its_line),
        cmocka_unit_test(deep_nesting_is_refused),
        cmocka_unit_test(aliases_that_multiply_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
