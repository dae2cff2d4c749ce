/* Builds the passes of one step for one batch: as candidates to be weighed, or placed, as a program. */
#ifndef FSL_PLAN_BUILDER_H
#define FSL_PLAN_BUILDER_H

#include "plan/emit.h"

typedef struct {
    const fsl_step *step;
    fsl_conv_costs *convs;
    fsl_batch_share share;
    fsl_outline outline;
    int outlined_pass;
    fsl_emitter *emitter;
} fsl_builder;

/* Release *builder whether or not this succeeds. */
bool fsl_builder_init(fsl_builder *builder, const fsl_step *step, fsl_conv_costs *convs,
                      fsl_batch_share share, fsl_sharing sharing, fsl_error *err);
void fsl_builder_release(fsl_builder *builder);

/* Sets the batch and the tables of `settings` for chunks of this size. */
bool fsl_builder_set_chunk(fsl_builder *builder, fsl_pass_settings *settings, int chunk, fsl_error *err);

const fsl_outline *fsl_builder_outline(fsl_builder *builder, const fsl_schedule *schedule, int pass);
fsl_emitted fsl_builder_emit(fsl_builder *builder, const fsl_schedule *schedule, int pass,
                             const fsl_pass_settings *settings);

/* `settings` has an entry for each pass. Release *out whether or not this succeeds. */
bool fsl_builder_program(fsl_builder *builder, fsl_program *out, const fsl_schedule *schedule,
                         const fsl_pass_settings *settings, fsl_error *err);

#endif
