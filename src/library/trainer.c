#include "base/alloc.h"
#include "library/visit.h"
#include "trainer/stepper.h"

struct fsltrain_trainer {
    fsl_object object;
    fsl_stepper *stepper;
};

static const fsl_model *model_of(const fsltrain_trainer *trainer)
{
    return fsl_stepper_model(trainer->stepper);
}

static void close_stepper(fsl_object *object)
{
    fsltrain_trainer *trainer = (fsltrain_trainer *)object;
    fsl_stepper_close(trainer->stepper);
    trainer->stepper = NULL;
}

int fsltrain_trainer_open(fsltrain_trainer **trainer, const char *config, const char *const *settings,
                          fsltrain_report *report)
{
    fsl_visit visit;
    fsl_visit_begin(&visit, report);
    if (!fsl_visit_require(&visit, trainer, "trainer")) return fsl_visit_end(&visit, false);
    *trainer = NULL;
    fsltrain_trainer *opened = fsl_calloc(1, sizeof *opened, &visit.err);
    if (!opened) return fsl_visit_end(&visit, false);
    fsl_object *object = &opened->object;
    bool ok = fsl_visit_open(&visit, object, fsl_config_load_for_own_loss, config, settings);
    if (ok) ok = fsl_stepper_open(&opened->stepper, &object->config, &object->caller, &visit.err);
    if (ok && !model_of(opened)->device->backend->host_memory) fsl_visit_keep_gpu(&visit);
    if (!ok) close_stepper(object);
    int status = fsl_visit_end(&visit, ok);
    if (ok)
        *trainer = opened;
    else
        fsltrain_trainer_close(opened);
    return status;
}

void fsltrain_trainer_close(fsltrain_trainer *trainer)
{
    fsl_object_close((fsl_object *)trainer, close_stepper);
}

size_t fsltrain_trainer_width(const fsltrain_trainer *trainer)
{
    return trainer ? (size_t)model_of(trainer)->graph->feature_width : 0;
}

size_t fsltrain_trainer_peak_bytes(const fsltrain_trainer *trainer)
{
    return trainer ? model_of(trainer)->plan->peak_bytes : 0;
}

static bool enter(fsl_visit *visit, fsltrain_trainer *trainer, fsltrain_report *report)
{
    fsl_visit_begin(visit, report);
    if (!fsl_visit_require(visit, trainer, "trainer")) return false;
    return fsl_visit_enter(visit, &trainer->object);
}

static bool take_pixels(fsl_pixel_batch *out, fsl_visit *visit, const fsltrain_pixels *pixels)
{
    if (!fsl_visit_require(visit, pixels, "pixels")) return false;
    *out = (fsl_pixel_batch){pixels->bytes, pixels->images, pixels->height, pixels->width, pixels->channels};
    return !pixels->images || fsl_visit_require(visit, pixels->bytes, "pixels->bytes");
}

typedef struct {
    fsl_visit *visit;
    int (*loss)(fsltrain_batch *batch);
    fsltrain_batch batch;
} loss_call;

static int call_loss(void *argument)
{
    loss_call *call = argument;
    return call->loss(&call->batch);
}

static bool take_loss(void *context, const float *features, float *gradient, float *value, fsl_error *err)
{
    loss_call *call = context;
    call->batch.features = features;
    call->batch.gradient = gradient;
    if (fsl_visit_call_host(call->visit, call_loss, call) != 0) {
        fsl_error_set(err, FSLTRAIN_STOPPED, "the loss failed, so this step was not taken");
        return false;
    }
    *value = (float)call->batch.value;
    return true;
}

int fsltrain_trainer_step(fsltrain_trainer *trainer, const fsltrain_pixels *pixels,
                          int (*loss)(fsltrain_batch *batch), fsltrain_report *report)
{
    fsl_visit visit;
    fsl_pixel_batch batch;
    bool ok = enter(&visit, trainer, report);
    if (ok && !loss) ok = fsl_reject(&visit.err, "`loss` is NULL");
    if (ok) ok = take_pixels(&batch, &visit, pixels);
    if (!ok) return fsl_visit_end(&visit, false);
    loss_call call = {
        &visit,
        loss,
        {batch.images, fsltrain_trainer_width(trainer), .context = report ? report->context : NULL}};
    return fsl_visit_end(&visit, fsl_stepper_step(trainer->stepper, batch, take_loss, &call, &visit.err));
}

int fsltrain_trainer_embed(fsltrain_trainer *trainer, const fsltrain_pixels *pixels, float *features,
                           fsltrain_report *report)
{
    fsl_visit visit;
    fsl_pixel_batch batch;
    bool ok = enter(&visit, trainer, report);
    if (ok) ok = take_pixels(&batch, &visit, pixels);
    if (ok && batch.images) ok = fsl_visit_require(&visit, features, "features");
    if (ok) ok = fsl_stepper_embed(trainer->stepper, batch, features, &visit.err);
    return fsl_visit_end(&visit, ok);
}

int fsltrain_trainer_save(fsltrain_trainer *trainer, const char *path, fsltrain_report *report)
{
    fsl_visit visit;
    bool ok = enter(&visit, trainer, report);
    if (ok) ok = fsl_visit_require(&visit, path, "path");
    if (ok) ok = fsl_stepper_save(trainer->stepper, path, &visit.err);
    return fsl_visit_end(&visit, ok);
}
