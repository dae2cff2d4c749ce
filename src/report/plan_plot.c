#include "report/plan_plot.h"

#include "base/numbers.h"
#include "base/units.h"
#include "plan/summary.h"
#include "report/chart.h"

enum { WIDTH = 1000, HEIGHT = 520 };

static const char *const colours[FSL_USE_COUNT] = {
    [FSL_USE_WEIGHTS] = "#555555",
    [FSL_USE_OPTIMIZER] = "#999999",
    [FSL_USE_STATISTICS] = "#882255",
    [FSL_USE_INPUT] = "#cccccc",
    [FSL_USE_HEAD] = "#332288",
    [FSL_USE_STORED] = "#0072b2",
    [FSL_USE_ACTIVATIONS] = "#56b4e9",
    [FSL_USE_GRADIENTS] = "#e69f00",
    [FSL_USE_WEIGHT_GRADIENTS] = "#d55e00",
    [FSL_USE_PREPARED_WEIGHTS] = "#009e73",
    [FSL_USE_WORKSPACE] = "#cc79a7",
};

typedef struct {
    FILE *svg;
    const fsl_plan *plan;
    const fsl_program *program;
    fsl_axes axes;
    double unit_bytes;
    bool drawn[FSL_USE_COUNT];
} plot;

static void draw_box(plot *p, fsl_span span, double begin, double end)
{
    fsl_point low = fsl_axes_place(&p->axes, (fsl_point){begin, (double)span.offset / p->unit_bytes});
    fsl_point high =
        fsl_axes_place(&p->axes, (fsl_point){end, (double)(span.offset + span.bytes) / p->unit_bytes});
    double height = low.y - high.y;
    if (height < 0.2) return;

    char tooltip[2 * FSL_NAME_SIZE];
    const char *owner = span.node == FSL_NONE
                            ? "resident"
                            : p->plan->graph->layers[p->program->step->nodes[span.node].layer].name;
    snprintf(tooltip, sizeof tooltip, "%s: %s, %s", owner, fsl_use_label(span.use),
             fsl_bytes_text(span.bytes).text);
    double seam = height > 2.5 ? 0.7 : 0; /* tells neighbours of one colour apart */
    fsl_svg_rect(p->svg, (fsl_box){low.x, high.y + seam, high.x - low.x, height - seam}, colours[span.use],
                 tooltip);
    p->drawn[span.use] = true;
}

static void draw_resident(plot *p)
{
    fsl_span span = {.node = FSL_NONE};
    for (span.use = 0; span.use < FSL_USE_COUNT; span.use++) {
        span.offset += span.bytes;
        span.bytes = p->plan->resident.bytes_by_use[span.use];
        draw_box(p, span, 0, p->axes.x.high);
    }
}

/* The images' shelves are drawn as one, so that a value's box holds it for the whole batch. */
static void draw_shelves(plot *p)
{
    size_t images = (size_t)p->plan->share.images;
    for (int i = 0; i < p->program->shelf_count; i++) {
        fsl_span span = p->program->shelf[i];
        span.offset = p->plan->resident.bytes + span.offset * images;
        span.bytes *= images;
        draw_box(p, span, span.first + 0.55, span.last + 1.45);
    }
}

static void draw_scratch(plot *p, int index)
{
    const fsl_pass *pass = &p->program->passes[index];
    double width = p->axes.x.high / p->program->pass_count / pass->instruction_count;
    for (int i = 0; i < pass->buffer_count; i++) {
        fsl_span span = pass->buffers[i];
        span.offset += p->plan->resident.bytes + p->program->shelf_bytes * (size_t)p->plan->share.images;
        draw_box(p, span, index + span.first * width, index + (span.last + 1) * width);
    }
}

/* A limit far above the peak would squash the picture, so it is only named in the legend. */
static size_t highest_mark(size_t peak, const fsl_memory_limits *limits)
{
    size_t highest = peak;
    if (limits->room_bytes / 2 <= peak) highest = FSL_MAX(highest, limits->room_bytes);
    if (limits->card_bytes / 2 <= peak) highest = FSL_MAX(highest, limits->card_bytes);
    return highest;
}

void fsl_plot_plan(FILE *svg, const fsl_plan *plan, const fsl_memory_limits *limits, const char *title)
{
    const fsl_program *program = fsl_plan_main_program(plan);
    bool passes = program->pass_count > 1;
    size_t top = highest_mark(plan->peak_bytes, limits);
    fsl_size_unit unit = fsl_size_unit_of(limits->room_bytes <= top ? limits->room_bytes : plan->peak_bytes);
    double peak = (double)plan->peak_bytes / unit.bytes;
    char y_label[48];
    snprintf(y_label, sizeof y_label, "offset in the arena, %s", unit.name);
    plot p = {.svg = svg,
              .plan = plan,
              .program = program,
              .unit_bytes = unit.bytes,
              .axes = {.title = title,
                       .box = {0, 0, WIDTH, HEIGHT},
                       .x = {.label = passes ? "pass of the step" : "instruction of the step",
                             .high = passes ? program->pass_count : program->passes[0].instruction_count},
                       .y = {.label = y_label, .high = 1.04 * (double)top / unit.bytes}}};
    fsl_svg_begin(svg, WIDTH, HEIGHT, title);
    fsl_axes_draw(svg, &p.axes);
    draw_resident(&p);
    draw_shelves(&p);
    for (int pass = 0; pass < program->pass_count; pass++)
        draw_scratch(&p, pass);

    char label[64];
    fsl_pen dashes = {.dashed = true};
    snprintf(label, sizeof label, "peak, %s", fsl_bytes_text(plan->peak_bytes).text);
    fsl_svg_line(svg, fsl_axes_place(&p.axes, (fsl_point){0, peak}),
                 fsl_axes_place(&p.axes, (fsl_point){p.axes.x.high, peak}), dashes);
    size_t row = fsl_draw_memory_limits(svg, &p.axes, limits, unit.bytes, 0);
    fsl_axes_legend(svg, &p.axes, row++, dashes, label);
    for (int use = FSL_USE_COUNT - 1; use >= 0; use--)
        if (p.drawn[use])
            fsl_axes_legend(svg, &p.axes, row++, (fsl_pen){.colour = colours[use], .width = 10},
                            fsl_use_label((fsl_use)use));
    fsl_svg_end(svg);
}
