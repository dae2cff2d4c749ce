#include "trainer/stepper.h"

#include <assert.h>
#include <string.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "job/fit.h"
#include "job/precision.h"
#include "runtime/own_loss.h"
#include "trainer/state.h"

struct fsl_stepper {
    fsl_trainer *trainer;
    int steps_taken;
    float *features, *gradient, *saved;
};

static size_t feature_count(const fsl_model *model)
{
    return (size_t)model->plan->share.images * (size_t)model->graph->feature_width;
}

static bool build(fsl_trainer *trainer, fsl_error *err)
{
    fsl_model_spec spec = fsl_trainer_spec(trainer, FSL_FLOAT32);
    spec.head = fsl_own_loss_head();
    spec.owner_advice = "train.batch_size";
    trainer->config.cuda_graphs = false;
    if (!fsl_device_open(&trainer->device, &trainer->config, &trainer->site, err)) return false;
    if (!fsl_precision_choose(&spec.precision, &trainer->config, trainer->device.backend, err)) return false;
    return fsl_model_build(&trainer->model, &spec, &trainer->device, err);
}

static bool load(fsl_trainer *trainer, fsl_error *err)
{
    fsl_model *model = &trainer->model;
    if (!fsl_trainer_open_start(trainer, err)) return false;
    if (!build(trainer, err)) return false;
    if (!fsl_trainer_plan_to_fit(trainer, err)) return false;
    if (!fsl_require_variance(model->graph, model->plan->share.whole, err)) return false;
    if (!fsl_model_allocate(model, err)) return false;
    return fsl_trainer_load_start(trainer, err);
}

bool fsl_stepper_open(fsl_stepper **out, const fsl_config *config, const fsl_caller *caller, fsl_error *err)
{
    fsl_stepper *stepper = *out = fsl_calloc(1, sizeof *stepper, err);
    if (!stepper) return false;
    assert(config->has_own_loss);
    if (!fsl_trainer_open(&stepper->trainer, config, caller, NULL, err)) return false;
    if (!load(stepper->trainer, err)) return false;

    const fsl_model *model = &stepper->trainer->model;
    stepper->features = fsl_calloc(feature_count(model), sizeof(float), err);
    if (!stepper->features) return false;
    stepper->gradient = fsl_calloc(feature_count(model), sizeof(float), err);
    if (!stepper->gradient) return false;
    stepper->saved = fsl_calloc(fsl_own_loss_saved_floats(model->graph), sizeof(float), err);
    return stepper->saved != NULL;
}

void fsl_stepper_close(fsl_stepper *stepper)
{
    if (!stepper) return;
    free(stepper->features);
    free(stepper->gradient);
    free(stepper->saved);
    fsl_trainer_close(stepper->trainer);
    free(stepper);
}

const fsl_model *fsl_stepper_model(const fsl_stepper *stepper)
{
    return &stepper->trainer->model;
}

static bool check_shape(const fsl_model *model, fsl_pixel_batch pixels, fsl_error *err)
{
    fsl_shape image = model->graph->layers[0].shape;
    if (pixels.height == (size_t)image.height && pixels.width == (size_t)image.width &&
        pixels.channels == (size_t)image.channels)
        return true;
    bool has_channels_first =
        pixels.height == (size_t)image.channels && pixels.channels > FSL_MAX_IMAGE_CHANNELS;
    return fsl_reject(err,
                      "the pixels are [%zu, %zu, %zu, %zu], and this trainer takes [images, %d, %d, %d]; %s",
                      pixels.images, pixels.height, pixels.width, pixels.channels, image.height, image.width,
                      image.channels,
                      has_channels_first ? "put the channels last"
                                         : "resize them, or set data.image_size and data.channels");
}

static bool check_step(const fsl_stepper *stepper, fsl_pixel_batch pixels, fsl_error *err)
{
    const fsl_config *config = &stepper->trainer->config;
    if (!check_shape(&stepper->trainer->model, pixels, err)) return false;
    if (pixels.images != (size_t)config->train.batch_size)
        return fsl_reject(
            err,
            "this batch has %zu images, and the memory is planned for %d; set train.batch_size, "
            "or drop a last batch that is short, as a DataLoader does with drop_last=True",
            pixels.images, config->train.batch_size);
    if (config->train.schedule != FSL_LR_COSINE || stepper->steps_taken < config->train.steps) return true;
    return fsl_reject(err, "%s is %d, so the cosine schedule has ended; set it to the steps that you take",
                      fsl_config_where(config, &config->train.steps).text, config->train.steps);
}

typedef struct {
    fsl_stepper *stepper;
    fsl_loss_taker *take;
    void *context;
} callers_loss;

static bool take_loss(void *context, float *value, fsl_error *err)
{
    const callers_loss *loss = context;
    fsl_stepper *stepper = loss->stepper;
    memset(stepper->gradient, 0, feature_count(&stepper->trainer->model) * sizeof(float));
    return loss->take(loss->context, stepper->features, stepper->gradient, value, err);
}

bool fsl_stepper_step(fsl_stepper *stepper, fsl_pixel_batch pixels, fsl_loss_taker *loss, void *context,
                      fsl_error *err)
{
    const fsl_trainer *trainer = stepper->trainer;
    if (!check_step(stepper, pixels, err)) return false;
    fsl_lr_schedule schedule = fsl_config_schedule(&trainer->config);
    fsl_optimizer optimizer = fsl_config_optimizer(&trainer->config);
    optimizer.step = stepper->steps_taken + 1;
    optimizer.lr = fsl_lr_at(&schedule, stepper->steps_taken + 1);
    fsl_own_loss own = {stepper->features, stepper->gradient, take_loss,
                        &(callers_loss){stepper, loss, context}};
    if (!fsl_own_loss_step(trainer->model.network, pixels.bytes, &own, &optimizer, stepper->saved, err))
        return false;
    stepper->steps_taken++;
    return true;
}

bool fsl_stepper_embed(fsl_stepper *stepper, fsl_pixel_batch pixels, float *features, fsl_error *err)
{
    const fsl_model *model = &stepper->trainer->model;
    if (!check_shape(model, pixels, err)) return false;
    size_t most = (size_t)model->plan->share.images, width = (size_t)model->graph->feature_width;
    size_t image_bytes = fsl_shape_elements(model->graph->layers[0].shape);
    for (size_t done = 0; done < pixels.images; done += most) {
        if (!fsl_may_go_on(stepper->trainer->caller.monitor, err)) return false;
        if (!fsl_network_embed(model->network, pixels.bytes + done * image_bytes,
                               (int)FSL_MIN(most, pixels.images - done), features + done * width, NULL, err))
            return false;
    }
    if (fsl_all_finite(features, pixels.images * width)) return true;
    return fsl_diverged(err, "the features are not finite, so training has diverged; lower train.lr");
}

bool fsl_stepper_save(fsl_stepper *stepper, const char *path, fsl_error *err)
{
    const fsl_trainer *trainer = stepper->trainer;
    fsl_caller writer = fsl_caller_writing(trainer->caller, &(fsl_output){.path = path});
    char *settings = NULL;
    bool ok = fsl_outputs_check(&writer, &trainer->config, err);
    if (ok) ok = fsl_config_text(&settings, &trainer->config, FSL_KEYS_OF_WEIGHTS, err);
    fsl_weights_notes notes = {.settings = settings,
                               .trained_on = trainer->weights ? trainer->weights->trained_on : NULL};
    if (ok) ok = fsl_weights_save(trainer->model.network, path, &notes, err);
    free(settings);
    return ok;
}
