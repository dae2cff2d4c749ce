#include "report/curves.h"

#include "base/files.h"
#include "base/numbers.h"

static fsl_series named(fsl_series series, const char *name, bool dots)
{
    return (fsl_series){
        .name = name, .points = series.points, .count = series.count, .dots = dots || series.count == 1};
}

bool fsl_curves_save(const fsl_curves *curves, const char *path, fsl_error *err)
{
    enum { PANELS = 3, WIDTH = 860, PANEL_HEIGHT = 280 };
    const struct {
        const char *title, *unit;
        bool from_zero;
        fsl_series series[2];
    } panels[PANELS] = {
        {"Loss", "cross-entropy", true, {named(curves->loss, "training", false)}},
        {"Accuracy",
         "%",
         false,
         {named(curves->accuracy, "training", false), named(curves->val_accuracy, "validation", true)}},
        {"Learning rate", "rate", true, {named(curves->lr, NULL, false)}},
    };
    fsl_output_file file;
    if (!fsl_output_open(&file, path, err)) return false;
    fsl_svg_begin(file.stream, WIDTH, PANELS * PANEL_HEIGHT, "Training curves");
    for (int i = 0; i < PANELS; i++) {
        fsl_axes axes = {.title = panels[i].title,
                         .box = {0, i * PANEL_HEIGHT, WIDTH, PANEL_HEIGHT},
                         .x = {.label = "step", .high = FSL_MAX(curves->steps, 1)},
                         .y = {.label = panels[i].unit, .from_zero = panels[i].from_zero}};
        fsl_chart_draw(file.stream, &axes, panels[i].series, panels[i].series[1].count ? 2 : 1);
    }
    fsl_svg_end(file.stream);
    return fsl_output_commit(&file, err);
}
