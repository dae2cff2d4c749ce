/* Trains a few steps and writes all that test_training.py needs to repeat them in PyTorch.
 *
 *     dump_steps STEPS PLAN[,PLAN...] sound|faulty|local_statistics|paired|tiled KEY=VALUE...
 *
 * A PLAN is a plan's name, or `between` for a budget between those of min and fast. With `paired` the CPU
 * imitates AVX512-BF16, and with `tiled` AMX. The output is a series of records: a line with a name and a
 * count, then that many floats. With distributed=true, the first process writes them. */
#include <string.h>

#include "backend/cpu/cpu.h"
#include "base/alloc.h"
#include "base/numbers.h"
#include "base/random.h"
#include "job/fit.h"
#include "job/precision.h"
#include "plan/planner.h"
#include "ranks/join.h"
#include "ranks/machine.h"
#include "runtime/network_state.h"

/* Room in `scratch` for an image twice over, with its channels padded and its map. */
enum { MORE_IMAGES = 16 };

typedef struct {
    fsl_config config;
    fsl_device device;
    fsl_model job;
    float **outputs;  /* for each layer that is a ReLU or feeds a max-pool: [image][height][width][channel] */
    uint64_t *hashes; /* [node][image]: of each value that this step has computed, else 0 */
    int recomputed;
    float *scratch, *start; /* the starting parameters, one after another */
    uint8_t *pixels;
    int32_t *labels;
    bool failed;
    fsl_error err;
} dump;

static const fsl_kernels *sound_kernels;

static bool (*true_conv_cost)(fsl_costs *, fsl_conv_cost *, const fsl_conv_problem *, fsl_error *);
static int own_images, whole_images;
static fsl_group *group;
static bool is_sound;
static unsigned paired_directions; /* a bit for each that has run in pairs */

/* Steers the planner towards ragged last chunks, whatever the device's own model says. */
static bool dislike_even_chunks(fsl_costs *self, fsl_conv_cost *out, const fsl_conv_problem *problem,
                                fsl_error *err)
{
    if (!true_conv_cost(self, out, problem, err)) return false;
    out->seconds *= own_images % problem->images ? 1 : 10;
    return true;
}

/* Divides BatchNorm's backward sums by the count of the unbiased variance. */
static bool finish_norm_sums_wrongly(fsl_backend *be, const fsl_finish_norm_sums_args *args, fsl_error *err)
{
    fsl_finish_norm_sums_args wrong = *args;
    wrong.count--;
    return sound_kernels->finish_norm_sums(be, &wrong, err);
}

static bool count_paired_calls(fsl_backend *be, const fsl_conv_args *args, fsl_error *err)
{
    if (args->problem.algorithm == be->costs.conv_algorithms - 1)
        paired_directions |= 1 << args->problem.direction;
    return sound_kernels->conv_run(be, args, err);
}

static void imitate_bfloat16(fsl_backend *be, fsl_bfloat16_unit unit)
{
    static fsl_kernels counting;
    fsl_cpu_imitate_bfloat16(be, unit);
    sound_kernels = be->kernels;
    counting = *sound_kernels;
    counting.conv_run = count_paired_calls;
    be->kernels = &counting;
}

/* As without SyncBatchNorm: each process takes its own images' statistics for the whole batch's. */
static bool keep_sums_local(fsl_backend *be, void *sums, int channels, fsl_error *err)
{
    (void)err;
    for (size_t i = 0; i < be->costs.sums_bytes(&be->costs, channels) / sizeof(double); i++)
        ((double *)sums)[i] *= (double)whole_images / own_images;
    return true;
}

static void put(const char *kind, const char *name, const float *values, size_t count)
{
    if (!fsl_group_leads(group)) return;
    printf("%s/%s %zu\n", kind, name, count);
    fwrite(values, sizeof *values, count, stdout);
}

static void put_number(const char *name, double value)
{
    put("number", name, &(float){(float)value}, 1);
}

/* Leaves one image of the value in `scratch`, as floats. */
static void fetch(dump *d, const fsl_observation *seen, int image)
{
    fsl_backend *be = d->device.backend;
    fsl_precision precision = seen->values.precision;
    fsl_channel_map map = seen->map;
    size_t count = fsl_shape_elements(seen->node->shape), channels = (size_t)seen->node->shape.channels;
    float *values = d->scratch, *stored = values + count, *scale = stored + count, *shift = scale + channels;
    d->failed |= !be->download(be, stored, fsl_images_from(seen->values, image * seen->values.stride).data,
                               fsl_node_bytes(seen->node), &d->err);
    if (map.scale)
        d->failed |= !be->download(be, scale, map.scale, channels * sizeof(float), &d->err) ||
                     !be->download(be, shift, map.shift, channels * sizeof(float), &d->err);
    for (size_t i = 0; i < count; i++) {
        values[i] = fsl_precision_load(precision, stored, (int64_t)i);
        if (map.scale) values[i] = fmaf(values[i], scale[i % channels], shift[i % channels]);
        if (map.activation == FSL_RELU && !(values[i] > 0)) values[i] *= map.slope;
        if (map.scale || map.activation) values[i] = fsl_precision_round(precision, values[i]);
    }
}

/* Never 0. */
static uint64_t hash_of(const float *values, size_t count)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        hash = (hash ^ bits ^ (hash >> 32)) * 0x100000001b3U;
    }
    return hash | 1;
}

/* The max-pool that takes this value ahead of its BatchNorm and ReLU, or NULL. */
static const fsl_node *pool_reading(const dump *d, size_t value)
{
    const fsl_step *step = d->job.plan->training.step;
    for (const fsl_node *node = step->nodes; node < step->nodes + step->head; node++)
        if (node->kind == FSL_NODE_MAX_POOL && node->norm != FSL_NONE && node->inputs[0] == (int)value)
            return node;
    return NULL;
}

static void observe(void *context, const fsl_observation *seen)
{
    dump *d = context;
    const fsl_node *node = seen->node;
    if (node->backward && node->precision == FSL_FLOAT32) return; /* these may be recomputed in another way */
    if (fsl_is_curve(seen->map.activation)) return; /* its bits show in the convolution that applied it */
    size_t count = fsl_shape_elements(node->shape),
           index = (size_t)(node - d->job.plan->training.step->nodes);
    for (int i = 0; i < seen->images && !d->failed; i++) {
        size_t image = (size_t)d->job.plan->share.first + (size_t)seen->first_image + (size_t)i;
        fetch(d, seen, i);
        uint64_t hash = hash_of(d->scratch, count),
                 *first = &d->hashes[index * d->job.plan->share.whole.images + image];
        if (*first && *first != hash)
            d->failed = !fsl_fail(&d->err, "the %s of %s changed when it was recomputed",
                                  fsl_node_row(node)->name, d->job.graph->layers[node->layer].name);
        d->recomputed += *first != 0;
        *first = hash;
        if (node->backward) continue;
        const fsl_node *pool = pool_reading(d, index);
        float *kept = d->outputs[pool ? d->job.graph->layers[pool->layer].inputs[0] : node->layer];
        if (kept) memcpy(kept + image * count, d->scratch, count * sizeof(float));
    }
}

static size_t hash_count(const dump *d)
{
    return (size_t)d->job.graph->layer_count * FSL_MAX_NODES_PER_LAYER *
           (size_t)d->job.plan->share.whole.images;
}

static bool allocate(dump *d)
{
    const fsl_graph *graph = d->job.graph;
    size_t images = (size_t)d->job.plan->share.whole.images, layers = (size_t)graph->layer_count, most = 0;
    d->outputs = fsl_calloc(layers, sizeof *d->outputs, &d->err);
    for (size_t i = 0; d->outputs && i < layers; i++) {
        const fsl_layer *layer = &graph->layers[i];
        int kept = layer->op == FSL_OP_RELU       ? (int)i
                   : layer->op == FSL_OP_MAX_POOL ? layer->inputs[0]
                                                  : FSL_NONE;
        most = FSL_MAX(most, (images + MORE_IMAGES) * fsl_shape_elements(layer->shape));
        if (kept == FSL_NONE || d->outputs[kept]) continue;
        d->outputs[kept] =
            fsl_calloc(images, fsl_shape_elements(graph->layers[kept].shape) * sizeof(float), &d->err);
        if (!d->outputs[kept]) return false;
    }
    size_t total = 0;
    for (int i = 0; i < graph->parameter_count; i++) {
        most = FSL_MAX(most, graph->parameters[i].count);
        total += graph->parameters[i].count;
    }
    d->start = fsl_calloc(total, sizeof *d->start, &d->err);
    d->hashes = fsl_calloc(hash_count(d), sizeof *d->hashes, &d->err);
    d->scratch = fsl_calloc(most, sizeof *d->scratch, &d->err);
    d->pixels = fsl_calloc(images, fsl_shape_elements(graph->layers[0].shape), &d->err);
    d->labels = fsl_calloc(images, sizeof *d->labels, &d->err);
    return d->outputs && d->start && d->hashes && d->scratch && d->pixels && d->labels;
}

static bool put_parameters(dump *d, const char *kind, fsl_slot slot)
{
    for (int i = 0; i < d->job.graph->parameter_count; i++) {
        if ((int)slot >= fsl_network_slots(d->job.network, i)) continue;
        if (!fsl_network_read(d->job.network, i, slot, d->scratch, &d->err)) return false;
        put(kind, d->job.graph->parameters[i].name, d->scratch, d->job.graph->parameters[i].count);
    }
    return true;
}

/* A start of ones, zeros or next to nothing would hide a swapped or missing term. */
static bool draw_start(dump *d)
{
    const fsl_graph *graph = d->job.graph;
    if (!fsl_network_initialize(d->job.network, 1, &d->err)) return false;
    float *values = d->start;
    for (int i = 0; i < graph->parameter_count; values += graph->parameters[i++].count) {
        const fsl_parameter *parameter = &graph->parameters[i];
        if (!fsl_network_read(d->job.network, i, FSL_SLOT_VALUE, values, &d->err)) return false;
        put("rank", parameter->name, &(float){(float)parameter->rank}, 1);
        if (parameter->start.kind != FSL_START_CONSTANT && parameter->start.size > 1e-5) continue;
        fsl_random random = fsl_random_for(1, parameter->name, 1);
        double centre = parameter->role == FSL_ROLE_WEIGHT        ? 0.7
                        : parameter->role == FSL_ROLE_RUNNING_VAR ? 1.2
                                                                  : 0;
        for (size_t k = 0; k < parameter->count; k++)
            values[k] = (float)(centre + fsl_random_uniform(&random, -0.3, 0.3));
        if (parameter->role != FSL_ROLE_WEIGHT) continue;
        values[0] = 0;   /* so that nothing may divide by it */
        values[1] *= -1; /* or take BatchNorm to keep the order of values */
    }
    return true;
}

static bool write_start(dump *d)
{
    const float *values = d->start;
    for (int i = 0; i < d->job.graph->parameter_count; values += d->job.graph->parameters[i++].count) {
        memcpy(d->scratch, values, d->job.graph->parameters[i].count * sizeof *values);
        if (!fsl_network_write(d->job.network, i, FSL_SLOT_VALUE, d->scratch, &d->err)) return false;
    }
    return true;
}

/* Each image has its own brightness, so that features differ by more than noise. */
static void draw_batch(dump *d, int step)
{
    fsl_batch_shape batch = d->job.plan->share.whole;
    size_t size = fsl_shape_elements(d->job.graph->layers[0].shape);
    fsl_random random = fsl_random_for(1, "batch", (uint64_t)step);
    for (size_t image = 0; image < (size_t)batch.images; image++) {
        uint64_t base = fsl_random_below(&random, 128), range = 32 + fsl_random_below(&random, 96);
        for (size_t i = image * size; i < (image + 1) * size; i++)
            d->scratch[i] = d->pixels[i] = (uint8_t)(base + fsl_random_below(&random, range));
    }
    put("batch", "pixels", d->scratch, (size_t)batch.images * size);
    for (int i = 0; i < fsl_batch_scored_images(batch); i++) {
        d->labels[i] = (int32_t)fsl_random_below(&random, (uint64_t)fsl_head_outputs(d->job.graph, batch));
        d->scratch[i] = (float)d->labels[i];
    }
    put("batch", "labels", d->scratch, (size_t)fsl_batch_scored_images(batch));
}

/* Fills in the other processes' rows, of `width` floats for each image of the batch. */
static bool gather(dump *d, float *rows, size_t width)
{
    fsl_batch_share share = d->job.plan->share;
    for (int image = 0; image < share.whole.images; image++)
        if (image < share.first || image >= share.first + share.images)
            memset(rows + image * width, 0, width * sizeof *rows);
    return fsl_group_reduce(group, rows, share.whole.images * width, FSL_SUM_FLOATS, &d->err);
}

/* Of all images but the last, so that evaluation has a short batch. */
static bool put_features(dump *d)
{
    fsl_batch_share share = d->job.plan->share;
    size_t width = (size_t)d->job.graph->feature_width,
           size = fsl_shape_elements(d->job.graph->layers[0].shape);
    int images = share.whole.images - 1, own = FSL_MIN(share.images, images - share.first);
    if (!fsl_network_embed(d->job.network, d->pixels + share.first * size, own,
                           d->scratch + share.first * width, NULL, &d->err) ||
        !gather(d, d->scratch, width))
        return false;
    put("evaluation", "features", d->scratch, (size_t)images * width);
    return true;
}

/* The first process speaks for all, so they must have ended with the same bits. */
static bool require_same_weights(dump *d)
{
    bool changed;
    return fsl_network_follow_leader(d->job.network, &changed, &d->err) &&
           (!changed || fsl_fail(&d->err, "the weights differ from those of process 0"));
}

/* A ReLU's or a max-pool's input, or what gives the same masks or winners. Where the pool went first,
 * `outputs` has BatchNorm's input in place of the ReLU's output, which was never computed. */
static bool put_decision(dump *d, int layer)
{
    const fsl_graph *graph = d->job.graph;
    const fsl_step *step = d->job.plan->training.step;
    bool is_relu = graph->layers[layer].op == FSL_OP_RELU;
    int kept = is_relu ? layer : graph->layers[layer].inputs[0];
    size_t each = fsl_shape_elements(graph->layers[kept].shape),
           count = each * (size_t)d->job.plan->share.whole.images;
    if (!gather(d, d->outputs[kept], each)) return false;
    memcpy(d->scratch, d->outputs[kept], count * sizeof(float));
    for (const fsl_node *pool = step->nodes; pool < step->nodes + step->head; pool++) {
        if (pool->kind != FSL_NODE_MAX_POOL || pool->norm == FSL_NONE ||
            graph->layers[pool->layer].inputs[0] != kept)
            continue;
        const fsl_arena *arena = &d->job.network->executor.arena;
        size_t channels = (size_t)pool->shape.channels;
        float *scale = d->scratch + count, *shift = scale + channels;
        const float *coefficients = fsl_arena_floats(arena, arena->plan->resident.coefficients[pool->norm]);
        if (!arena->backend->download(arena->backend, scale, coefficients + FSL_NORM_SCALE * channels,
                                      2 * channels * sizeof(float), &d->err))
            return false;
        for (size_t i = 0, c = 0; i < count; i++, c = i % channels)
            d->scratch[i] = is_relu ? fmaf(d->scratch[i], scale[c], shift[c])
                                    : d->scratch[i] * (float)((scale[c] > 0) - (scale[c] < 0));
    }
    put("decision", graph->layers[layer].name, d->scratch, count);
    return true;
}

static bool train_step(dump *d, int step)
{
    const fsl_config *config = &d->config;
    const fsl_graph *graph = d->job.graph;
    fsl_optimizer optimizer = {config->train.optimizer,
                               config->train.lr,
                               config->train.momentum,
                               0.999,
                               1e-8,
                               config->train.weight_decay,
                               step};
    fsl_score score;
    draw_batch(d, step);
    const uint8_t *own_pixels =
        d->pixels + d->job.plan->share.first * fsl_shape_elements(graph->layers[0].shape);
    do { /* a step that overflows is tried again with the lower scale */
        memset(d->hashes, 0, hash_count(d) * sizeof *d->hashes);
        if (!fsl_network_load_batch(d->job.network, own_pixels, d->labels, &d->err) ||
            !fsl_network_start_step(d->job.network, &optimizer, &d->err) ||
            !fsl_network_finish_step(d->job.network, &score, &d->err) || d->failed)
            return false;
    } while (score.overflowed != 0);
    for (int i = 0; i < graph->layer_count; i++) {
        bool decides = graph->layers[i].op == FSL_OP_RELU || graph->layers[i].op == FSL_OP_MAX_POOL;
        if (decides && !put_decision(d, i)) return false;
    }
    put_number("loss", score.loss);
    return step > 1 || put_parameters(d, "first_moment", FSL_SLOT_FIRST_MOMENT);
}

static bool choose_plan(dump *d, const char *name)
{
    fsl_batch_shape batch = d->job.plan->share.whole;
    fsl_plan_request request = {.kind = FSL_PLAN_BUDGET};
    if (strcmp(name, "between") == 0) {
        if (!fsl_model_plan(&d->job, batch, (fsl_plan_request){.kind = FSL_PLAN_FAST}, &d->err)) return false;
        request.budget = d->job.plan->peak_bytes / 2;
        if (!fsl_model_plan(&d->job, batch, (fsl_plan_request){.kind = FSL_PLAN_MIN}, &d->err)) return false;
        request.budget += d->job.plan->peak_bytes / 2 + 1;
    } else if (!fsl_plan_kind_parse(&request.kind, name)) {
        return fsl_reject(&d->err, "no plan '%s'", name);
    }
    return fsl_model_plan(&d->job, batch, request, &d->err);
}

static bool run_plan(dump *d, const char *name, int steps, bool first)
{
    if (!choose_plan(d, name) || !fsl_model_allocate(&d->job, &d->err) || (first && !draw_start(d)) ||
        !write_start(d) || (first && !put_parameters(d, "start", FSL_SLOT_VALUE)))
        return false;
    const fsl_plan *plan = d->job.plan;
    int ragged = 0;
    for (int i = 0; i < plan->training.pass_count; i++)
        ragged += plan->share.images % plan->training.passes[i].chunk != 0;
    put_number("ragged_passes", ragged);
    put_number("arithmetic_ratio", plan->arithmetic_ratio);

    fsl_executor *executor = &d->job.network->executor;
    executor->arena.guarded = true;
    executor->observe = observe;
    executor->observer_context = d;
    for (int step = 1; step <= steps; step++)
        if (!train_step(d, step)) return false;
    executor->observe = NULL;
    put_number("skipped_steps", fsl_network_loss_scale(d->job.network).skipped_steps);
    put_number("recomputed_values", d->recomputed);
    d->recomputed = 0;
    put_number("paired_directions", __builtin_popcount(paired_directions));
    paired_directions = 0;
    if (!put_parameters(d, "end", FSL_SLOT_VALUE) || !put_features(d) ||
        (is_sound && !require_same_weights(d)))
        return false;
    put("done", name, d->scratch, 0);
    fsl_network_free(d->job.network);
    d->job.network = NULL;
    return true;
}

static void give_up(const fsl_error *why)
{
    fprintf(stderr, "%s\n", why->message);
    abort();
}

static bool join(dump *d)
{
    int cores;
    if (!fsl_group_join(&group, give_up, &d->err)) return false;
    if (!fsl_group_share_machine(group, &cores, &d->err)) return false;
    fsl_config_take_cores(&d->config, cores);
    return true;
}

static bool plan_model(dump *d)
{
    const fsl_config *config = &d->config;
    fsl_model_spec spec = {.config = config,
                           .name = config->model.name,
                           .head = fsl_head_of(config->model.head),
                           .classes = fsl_config_is_episodic(config) ? 0 : config->data.classes,
                           .trains = true};
    if (!fsl_device_open(&d->device, config, &(fsl_site){.group = group}, &d->err)) return false;
    if (!fsl_precision_choose(&spec.precision, config, d->device.backend, &d->err)) return false;
    if (!fsl_model_build(&d->job, &spec, &d->device, &d->err)) return false;
    return fsl_model_plan(&d->job, fsl_config_batch(config), fsl_stated_request(config), &d->err);
}

int main(int argc, char **argv)
{
    static dump d;
    static fsl_kernels faulty;
    if (argc < 4) return FSL_BAD_INPUT;
    bool ok = fsl_config_load(&d.config, NULL, (const char *const *)argv + 4, (size_t)argc - 4, &d.err);
    if (ok && d.config.distributed) ok = join(&d);
    if (ok) ok = plan_model(&d);
    if (ok) ok = allocate(&d);
    if (ok && strcmp(argv[3], "paired") == 0) imitate_bfloat16(d.device.backend, FSL_PAIRS);
    if (ok && strcmp(argv[3], "tiled") == 0) imitate_bfloat16(d.device.backend, FSL_TILES);
    if (ok) {
        fsl_costs *costs = &d.device.backend->costs;
        own_images = d.job.plan->share.images;
        whole_images = d.job.plan->share.whole.images;
        true_conv_cost = costs->conv;
        costs->conv = dislike_even_chunks;
        fsl_planner_free(d.job.planner); /* it remembers the true costs */
        ok = fsl_planner_create(&d.job.planner, d.job.graph, costs, d.job.plan->resident.optimizer_slots,
                                &d.err);
    }
    if (ok) fsl_planner_share(d.job.planner, d.device.process);
    is_sound = strcmp(argv[3], "sound") == 0;
    if (ok && strcmp(argv[3], "local_statistics") == 0) d.device.backend->sum_accumulators = keep_sums_local;
    if (ok && strcmp(argv[3], "faulty") == 0) {
        sound_kernels = d.device.backend->kernels;
        faulty = *sound_kernels;
        faulty.finish_norm_sums = finish_norm_sums_wrongly;
        d.device.backend->kernels = &faulty;
    }
    for (char *plan = strtok(argv[2], ","); ok && plan; plan = strtok(NULL, ","))
        ok = run_plan(&d, plan, (int)strtol(argv[1], NULL, 10), plan == argv[2]);
    ok = fsl_group_agree(group, ok, &d.err);
    if (!ok) fprintf(stderr, "%s\n", d.err.message);
    fflush(stdout);
    return fsl_group_leave(group, ok ? FSL_OK : FSL_FAILED);
}
