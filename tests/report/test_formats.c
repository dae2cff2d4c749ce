#include "testing.h"

#include <math.h>
#include <string.h>

#include "report/chart.h"
#include "report/csv.h"
#include "report/json.h"
#include "report/table.h"

static char written[1 << 14];

static FILE *start_writing(void)
{
    return fmemopen(written, sizeof written, "w");
}

static bool print_table(void *context, fsl_error *err)
{
    (void)context;
    fsl_table table = {.align = "lrl", .indent = 1};
    FSL_TABLE_CELLS(&table, "class", "images", "note", "猫");
    fsl_table_cell(&table, "%d", 7);
    FSL_TABLE_CELLS(&table, "", "a\n", "12", "x");
    FILE *stream = start_writing();
    bool ok = fsl_table_print(&table, stream, err);
    fclose(stream);
    return ok;
}

TEST(columns_align_by_their_width_on_screen)
{
    test_each_allocation_failing(print_table, NULL);
    assert_string_equal(written, " class  images  note\n"
                                 " 猫          7\n"
                                 " a\\x0a      12  x\n");
}

TEST(no_csv_field_is_a_formula)
{
    fsl_csv csv = {.stream = start_writing()};
    const char *const texts[] = {"=1+1", " @x", "-a,b", "-1", NULL, "say \"hi\"", "x;=y"};
    for (size_t i = 0; i < FSL_COUNT(texts); i++)
        fsl_csv_text(&csv, texts[i]);
    fsl_csv_end_row(&csv);
    fsl_csv_real(&csv, NAN);
    fsl_csv_real(&csv, -0.25);
    fsl_csv_integer(&csv, 3);
    fclose(csv.stream);
    assert_string_equal(written, "'=1+1,\"' @x\",\"'-a,b\",-1,,\"say \"\"hi\"\"\",\"x;=y\"\n,-0.25,3");
}

typedef struct {
    int items;
    bool has_fields;
    const char *expected;
} json_case;

static bool print_json(void *context, fsl_error *err)
{
    const json_case *shape = context;
    fsl_json_stream stream = {.file = start_writing()};
    json_t *object = json_object();
    bool ok = shape->has_fields
                  ? FSL_JSON_PUT(object, err, {"loss", fsl_json_real(NAN)}, {"none", fsl_json_text(NULL)})
                  : fsl_json_put(object, NULL, 0, err);
    for (int i = 0; ok && i < shape->items; i++)
        ok = fsl_json_stream_item(&stream, "rows", FSL_JSON_OBJECT({"path", fsl_json_text("é\"\xff")}), err);
    ok = ok && fsl_json_stream_finish(&stream, object, err);
    json_decref(object);
    fclose(stream.file);
    return ok;
}

TEST(streamed_json_is_one_valid_object)
{
    json_case cases[] = {
        {0, false, "{}"},
        {0, true, "{\"loss\":null,\"none\":null}"},
        {1, false, "{\"rows\":[{\"path\":\"é\\\"\\\\xff\"}]}"},
        {2, true,
         "{\"rows\":[{\"path\":\"é\\\"\\\\xff\"},{\"path\":\"é\\\"\\\\xff\"}],\"loss\":null,\"none\":null}"},
    };
    fsl_json_use_our_allocator();
    for (size_t i = 0; i < FSL_COUNT(cases); i++) {
        test_each_allocation_failing(print_json, &cases[i]);
        json_t *parsed = json_loads(written, 0, NULL);
        REQUIRE(parsed, "case %zu is not JSON: %s", i, written);
        char *compact = json_dumps(parsed, JSON_COMPACT);
        assert_string_equal(compact, cases[i].expected);
        free(compact);
        json_decref(parsed);
    }
}

TEST(a_log_axis_spaces_ratios_evenly)
{
    fsl_axes axes = {.box = {0, 0, 800, 400}, .x = {.low = 1, .high = 100, .log = true}, .y = {.high = 10}};
    fsl_point low = fsl_axes_place(&axes, (fsl_point){1, 0});
    fsl_point middle = fsl_axes_place(&axes, (fsl_point){10, 5});
    fsl_point high = fsl_axes_place(&axes, (fsl_point){100, 10});
    assert_true(low.x < high.x && low.y > high.y);
    assert_true(fabs(low.x + high.x - 2 * middle.x) < 1e-9 && fabs(low.y + high.y - 2 * middle.y) < 1e-9);
}

TEST(a_chart_stays_valid_for_any_name_and_data)
{
    const fsl_point points[] = {{1, 0}, {1, NAN}, {1, 2}, {INFINITY, 1}, {1e300, 1e-300}};
    for (size_t count = 0; count <= FSL_COUNT(points); count++)
        for (int logs = 0; logs < 4; logs++) {
            FILE *svg = start_writing();
            fsl_axes axes = {.box = {0, 0, 800, 400}, .x.log = logs & 1, .y.log = logs & 2};
            fsl_chart_draw(svg, &axes, &(fsl_series){.name = "<b>&\001", .points = points, .count = count},
                           1);
            fclose(svg);
            REQUIRE(strstr(written, ">&#60;b&#62;&#38;\\x01</text>") && !strstr(written, "nan") &&
                        !strstr(written, "inf"),
                    "%zu points, logs %d: %s", count, logs, written);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_align_by_their_width_on_screen),
        cmocka_unit_test(no_csv_field_is_a_formula),
        cmocka_unit_test(streamed_json_is_one_valid_object),
        cmocka_unit_test(a_log_axis_spaces_ratios_evenly),
        cmocka_unit_test(a_chart_stays_valid_for_any_name_and_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
