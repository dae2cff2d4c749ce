#include "plan/builder.h"

#include "base/alloc.h"
#include "base/numbers.h"
#include "plan/place.h"
#include "plan/resident.h"
#include "plan/work.h"

bool fsl_builder_init(fsl_builder *builder, const fsl_step *step, fsl_conv_costs *convs,
                      fsl_batch_share share, fsl_sharing sharing, fsl_error *err)
{
    *builder = (fsl_builder){.step = step, .convs = convs, .share = share};
    size_t head_bytes = fsl_head_needs_of(step, share.whole, convs->device).workspace_bytes;
    return fsl_outline_init(&builder->outline, step, err) &&
           fsl_emitter_create(&builder->emitter, step, convs->device, sharing, head_bytes, err);
}

void fsl_builder_release(fsl_builder *builder)
{
    fsl_outline_release(&builder->outline);
    fsl_emitter_free(builder->emitter);
    *builder = (fsl_builder){0};
}

bool fsl_builder_set_chunk(fsl_builder *builder, fsl_pass_settings *settings, int chunk, fsl_error *err)
{
    int rest = builder->share.images % chunk;
    settings->images = builder->share.images;
    settings->rest = NULL;
    return fsl_conv_costs_table(builder->convs, &settings->chunk, chunk, err) &&
           (rest == 0 || fsl_conv_costs_table(builder->convs, &settings->rest, rest, err));
}

const fsl_outline *fsl_builder_outline(fsl_builder *builder, const fsl_schedule *schedule, int pass)
{
    if (builder->outline.schedule != schedule || builder->outlined_pass != pass)
        fsl_outline_fill(&builder->outline, schedule, pass);
    builder->outlined_pass = pass;
    return &builder->outline;
}

fsl_emitted fsl_builder_emit(fsl_builder *builder, const fsl_schedule *schedule, int pass,
                             const fsl_pass_settings *settings)
{
    return fsl_emit(builder->emitter, fsl_builder_outline(builder, schedule, pass), settings);
}

static bool add_pass(fsl_builder *builder, fsl_program *program, const fsl_schedule *schedule,
                     const fsl_pass_settings *settings, fsl_error *err)
{
    fsl_pass emitted = fsl_builder_emit(builder, schedule, program->pass_count, settings).pass;
    fsl_pass *pass = &program->passes[program->pass_count++];
    *pass = emitted;
    pass->instructions =
        fsl_duplicate(emitted.instructions, (size_t)emitted.instruction_count, sizeof(fsl_instruction), err);
    pass->buffers = fsl_duplicate(emitted.buffers, (size_t)emitted.buffer_count, sizeof(fsl_span), err);
    size_t bytes;
    if (!pass->instructions || !pass->buffers ||
        !fsl_place(pass->buffers, pass->buffer_count, pass->live_bytes, &bytes, err))
        return false;
    program->scratch_bytes = FSL_MAX(program->scratch_bytes, bytes);
    fsl_work_add(&program->work, fsl_pass_work(builder->step, pass, settings, builder->convs->device));
    return true;
}

bool fsl_builder_program(fsl_builder *builder, fsl_program *out, const fsl_schedule *schedule,
                         const fsl_pass_settings *settings, fsl_error *err)
{
    *out = (fsl_program){
        .step = builder->step,
        .passes = fsl_calloc((size_t)schedule->pass_count, sizeof *out->passes, err),
        .layout = schedule->layout,
        .shelf = fsl_duplicate(schedule->shelf, (size_t)schedule->shelf_count, sizeof(fsl_span), err),
        .shelf_count = schedule->shelf_count,
        .shelf_bytes = schedule->shelf_bytes,
        .work = fsl_step_fixed_work(builder->step, builder->share.whole, builder->convs->device)};
    if (!out->passes || !out->shelf) return false;
    size_t live_bytes = 0;
    for (int pass = 0; pass < schedule->pass_count; pass++) {
        if (!add_pass(builder, out, schedule, &settings[pass], err)) return false;
        live_bytes = FSL_MAX(live_bytes, out->passes[pass].live_bytes);
    }
    out->lower_bound_bytes =
        fsl_size_add(fsl_size_mul(schedule->shelf_live_bytes, (size_t)builder->share.images), live_bytes);
    return true;
}
