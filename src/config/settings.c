#include "config/settings.h"

#include <assert.h>

#include "base/numbers.h"
#include "base/system.h"

/* In the order of the member's enum. */
#define CHOICES(...)                                                                                         \
    .choices = (const char *const[])                                                                         \
    {                                                                                                        \
        __VA_ARGS__, NULL                                                                                    \
    }
#define RANGE(low, high) .least = (low), .most = (high)
/* The key is the member's own name, so the two cannot part. */
#define KEY(member, kind, value)                                                                             \
    .key = #member, .type = &fsl_type_##kind, .offset = offsetof(fsl_config, member), .fallback = (value)

#define MOST_STEPS 1e9

static bool trains_on_batches(const fsl_config *config)
{
    return !fsl_config_is_episodic(config);
}

static bool optimizer_is_sgd(const fsl_config *config)
{
    return config->train.optimizer == FSL_OPTIMIZER_SGD;
}

static bool schedule_is_step(const fsl_config *config)
{
    return config->train.schedule == FSL_LR_STEP;
}

static bool crops_at_random(const fsl_config *config)
{
    return config->data.augment & FSL_AUGMENT_CROP;
}

static bool is_split(const fsl_config *config)
{
    return config->data.split.count > 0;
}

const fsl_setting *fsl_setting_of(const fsl_config *config, const void *member)
{
    size_t i = 0;
    while (i < fsl_setting_count && (const char *)config + fsl_settings[i].offset != member)
        i++;
    assert(i < fsl_setting_count);
    return &fsl_settings[i];
}

bool fsl_config_stated(const fsl_config *config, const void *member)
{
    fsl_origin_kind kind = config->origins[fsl_setting_of(config, member) - fsl_settings].kind;
    return kind == FSL_FROM_FILE || kind == FSL_FROM_SET;
}

/* A budget alone chooses the plan, so config.yaml must not state one beside it. */
static bool plan_is_used(const fsl_config *config)
{
    return !config->memory.budget || fsl_config_stated(config, &config->memory.plan);
}

/* Defaults are lowered for each set on its own, so config.yaml must not turn them into stated values. */
static bool eval_ways_are_fixed(const fsl_config *config)
{
    return fsl_config_stated(config, &config->eval.ways);
}

static bool eval_queries_are_fixed(const fsl_config *config)
{
    return fsl_config_stated(config, &config->eval.queries);
}

static const fsl_setting_use with_episodes = {fsl_config_is_episodic, "model.head: proto"};
static const fsl_setting_use with_batches = {trains_on_batches, "model.head: linear"};
static const fsl_setting_use with_sgd = {optimizer_is_sgd, "train.optimizer: sgd"};
static const fsl_setting_use with_steps = {schedule_is_step, "train.schedule: step"};
static const fsl_setting_use with_crop = {crops_at_random, "crop in data.augment"};
static const fsl_setting_use with_split = {is_split, "data.split"};
static const fsl_setting_use with_plan = {plan_is_used, "being stated"};
static const fsl_setting_use with_ways = {eval_ways_are_fixed, "being stated"};
static const fsl_setting_use with_queries = {eval_queries_are_fixed, "being stated"};

/* clang-format off */
const fsl_setting fsl_settings[] = {
    {KEY(seed, seed, "0"), RANGE(0, 0x1p63),
     .help = "fixes the initial weights, the sampling and the augmentation"},
    {KEY(device, device, "auto"), .free_on_resume = true, .per_process = true,
     .help = "cpu, cuda or cuda:N; auto takes a GPU if there is one"},
    {KEY(threads, int, NULL), RANGE(1, FSL_MOST_THREADS), .derived = "the cores available", .free_on_resume = true,
     .per_process = true,
     .help = "threads for the CPU's kernels and for decoding; unless it is set, the kernels follow OMP_NUM_THREADS"},
    {KEY(precision, choice, "float32"), CHOICES("float32", "bfloat16", "float16", "auto", "fastest"),
     .free_on_resume = true,
     .aliases = (const char *const[]){"fp32", "float32", "bf16", "bfloat16", "fp16", "float16", NULL},
     .help = "of activations and their gradients; auto takes 16 bits on a GPU, and fastest also on a CPU with AVX512-BF16"},
    {KEY(tf32, switch, "true"),
     .help = "on a GPU, allow TF32 convolutions"},
    {KEY(deterministic, switch, "true"), .free_on_resume = true,
     .help = "false lets cuDNN use engines whose bits vary from run to run"},
    {KEY(cuda_graphs, switch, "true"), .free_on_resume = true,
     .help = "on a GPU, capture the step once and replay it"},
    {KEY(distributed, switch, "false"), .free_on_resume = true,
     .help = "the processes that mpirun or srun started are one job, and share each batch"},
    {KEY(output, path, NULL), .derived = "a new folder under runs/", .free_on_resume = true, .per_process = true,
     .help = "the run's folder"},

    {KEY(model.name, model, "resnet18"), .in_weights = true,
     .help = "a built-in model, or the path of a model file"},
    {KEY(model.weights, path, NULL),
     .help = "weights that training starts from"},
    {KEY(model.prefix, text, NULL),
     .help = "where the backbone lies in a weight file that holds several, such as teacher.backbone."},
    {KEY(model.head, choice, "proto"), .choices = fsl_head_names,
     .help = "prototypes on episodes, or a classifier on batches"},
    {KEY(model.distance, choice, "euclidean"), CHOICES("euclidean", "squared", "cosine"), .in_weights = true,
     .help = "from a query to a prototype"},
    {KEY(model.scale, real, "1"), RANGE(1e-9, 1e9), .in_weights = true,
     .help = "a logit is minus the scale times the distance"},
    {KEY(model.norm_epsilon, optional_real, NULL), RANGE(1e-30, 1), .in_weights = true,
     .help = "the epsilon of every LayerNorm, in place of the model file's"},
    {KEY(model.freeze_bn, switch, "false"),
     .help = "use and keep BatchNorm's running statistics"},
    {KEY(model.freeze, names, NULL),
     .help = "layers that are not trained, such as [conv1, bn1, layer1]"},

    {KEY(data.train, source, NULL), .locates_data = true,
     .help = "the training set: a folder, a CSV, JSON or text list, glyphs or random"},
    {KEY(data.val, source, NULL), .locates_data = true,
     .help = "the validation set, which chooses the best weights"},
    {KEY(data.test, source, NULL), .locates_data = true,
     .help = "the test set"},
    {KEY(data.root, paths, NULL), .locates_data = true,
     .help = "a folder, or a list of them, that entries in lists are looked up in"},
    {KEY(data.split, reals, NULL), RANGE(0, 1),
     .help = "shares that carve the three sets from data.train, such as [0.7, 0.15, 0.15]"},
    {KEY(data.split_by, choice, NULL), CHOICES("class", "image"), .use = &with_split,
     .help = "what data.split deals out"},
    {KEY(data.holdout, optional_real, NULL), RANGE(0.01, 0.99),
     .help = "the share of each class's images that is kept back to test on, unless data.test is stated"},
    {KEY(data.class_depth, optional_int, NULL), RANGE(1, 64),
     .help = "folders this far below the source are the classes; 1 is torchvision's ImageFolder"},
    {KEY(data.columns, names, NULL),
     .help = "[file, class]: a list's two columns, by name or by number from 1"},
    {KEY(data.groups, text, NULL),
     .help = "what keeps photos on one side of a split: a list's column, or a regular expression for their paths"},
    {KEY(data.exclude, names, NULL),
     .help = "globs for the files and folders to leave out, such as '*_mask.png'"},
    {KEY(data.damaged, choice, "stop"), CHOICES("stop", "skip"), .free_on_resume = true,
     .help = "what an unreadable image does; skip leaves such images out, and lists them"},
    {KEY(data.small_classes, choice, "stop"), CHOICES("stop", "skip"),
     .help = "what a class that is too small for an episode does; skip leaves it out of episodes"},
    {KEY(data.classes, int, "100"), RANGE(2, 1e6),
     .help = "the classes of random, and of a plan made with no data"},
    {KEY(data.image_size, sides, "84"), RANGE(1, 4096), .in_weights = true,
     .help = "one side, or [height, width]"},
    {KEY(data.channels, int, "3"), RANGE(1, 3), .in_weights = true,
     .help = "1 for grey or 3 for colour"},
    {KEY(data.range, reals, NULL), RANGE(-1e38, 1e38), .in_weights = true,
     .help = "[low, high]: the stored values that become 0 and 255, for images of more than 8 bits"},
    {KEY(data.mean, reals, NULL), RANGE(0, 1), .derived = "ImageNet's; 0.5 for one channel", .in_weights = true,
     .help = "taken from pixels in 0..1: one number, or one a channel"},
    {KEY(data.std, reals, NULL), RANGE(1e-6, 10), .derived = "ImageNet's; 0.5 for one channel", .in_weights = true,
     .help = "divides the pixels after that"},
    {KEY(data.resize, choice, "squash"), CHOICES("squash", "crop", "pad"), .in_weights = true,
     .help = "how an image of another shape is made to fit"},
    {KEY(data.margin, real, "1"), RANGE(1, 4), .in_weights = true,
     .help = "scale to this many times the size, then take the centre"},
    {KEY(data.draft, switch, "false"), .in_weights = true, .is_preference = true,
     .help = "decode a large JPEG at a half, a quarter or an eighth, as long as it stays twice the size needed"},
    {KEY(data.augment, choices, NULL), CHOICES("crop", "flip", "vflip", "rot90", "jitter"),
     .help = "a list of random changes to training images"},
    {KEY(data.crop_area, reals, NULL), RANGE(1e-4, 1), .derived = "[0.08, 1]", .use = &with_crop,
     .help = "the least and the most of an image that a random crop keeps"},

    {KEY(episode.ways, int, "5"), RANGE(2, FSL_MAX_PER_EPISODE), .use = &with_episodes,
     .help = "classes in a training episode"},
    {KEY(episode.shots, int, "5"), RANGE(1, FSL_MAX_PER_EPISODE), .use = &with_episodes,
     .help = "support images of each class"},
    {KEY(episode.queries, int, "10"), RANGE(1, FSL_MAX_PER_EPISODE), .use = &with_episodes,
     .help = "query images of each class"},
    {KEY(episode.images, optional_int, NULL), RANGE(4, FSL_MAX_BATCH), .use = &with_episodes,
     .help = "the most images in an episode; ways and queries that are not stated grow to fill it"},

    {KEY(train.batch_size, int, "64"), RANGE(1, FSL_MAX_BATCH), .use = &with_batches,
     .help = "images in a step of the linear head"},
    {KEY(train.balance, switch, "false"), .use = &with_batches,
     .help = "the linear head's batches draw each class equally often"},
    {KEY(train.steps, int, "1000"), RANGE(0, MOST_STEPS), .free_on_resume = true,
     .help = "episodes or batches to train on; 0 saves and evaluates the initial weights"},
    {KEY(train.optimizer, choice, "sgd"), CHOICES("sgd", "adam", "adamw"),
     .help = "the update rule, as PyTorch defines it"},
    {KEY(train.momentum, real, "0.9"), RANGE(0, 1), .use = &with_sgd,
     .help = "of sgd"},
    {KEY(train.lr, real, NULL), RANGE(0, 1e38), .derived = "sgd 0.01; adam and adamw 0.001",
     .help = "the learning rate"},
    {KEY(train.weight_decay, real, NULL), RANGE(0, 1000), .derived = "sgd 5e-4; adam 0; adamw 0.01",
     .help = "applied to every trained parameter, unless train.decay_biases spares it"},
    {KEY(train.decay_biases, switch, "true"),
     .help = "false spares biases, norms' scales, tokens and position embeddings from weight decay"},
    {KEY(train.clip_norm, optional_real, NULL), RANGE(1e-30, 1e30),
     .help = "the gradients are scaled down to at most this norm, over all trained parameters"},
    {KEY(train.schedule, choice, "constant"), CHOICES("constant", "step", "cosine"),
     .help = "how the learning rate changes"},
    {KEY(train.milestones, ints, NULL), RANGE(1, MOST_STEPS), .use = &with_steps,
     .help = "the steps after which the learning rate is multiplied by train.gamma"},
    {KEY(train.gamma, real, "0.1"), RANGE(0, 1000), .use = &with_steps,
     .help = "that factor"},
    {KEY(train.warmup, int, "0"), RANGE(0, MOST_STEPS),
     .help = "steps over which the learning rate first rises"},
    {KEY(train.label_smoothing, real, "0"), RANGE(0, 1),
     .help = "the share of each label that is spread over all classes"},
    {KEY(train.blend, real, "0"), RANGE(0, 1), .use = &with_episodes,
     .help = "after the last step, the weights move this share of the way back to model.weights"},

    {KEY(eval.every, int, "500"), RANGE(1, MOST_STEPS),
     .help = "steps between validations and checkpoints"},
    {KEY(eval.episodes, int, "1000"), RANGE(1, 1e6),
     .help = "episodes in a score"},
    {KEY(eval.ways, int, "5"), RANGE(2, FSL_MAX_PER_EPISODE), .use = &with_ways,
     .help = "classes in a scored episode"},
    {KEY(eval.shots, int, NULL), RANGE(1, FSL_MAX_PER_EPISODE), .derived = "episode.shots",
     .help = "support images of each class"},
    {KEY(eval.queries, int, "15"), RANGE(1, FSL_MAX_PER_EPISODE), .use = &with_queries,
     .help = "query images of each class"},
    {KEY(eval.seed, seed, NULL), RANGE(0, 0x1p63), .derived = "seed",
     .help = "draws the episodes of validation and test"},
    {KEY(eval.imbalance, optional_real, NULL), RANGE(1e-3, 1e6),
     .help = "a Dirichlet concentration, such as 2: an episode's queries are shared unevenly among its classes"},
    {KEY(eval.flip, switch, "false"), .in_weights = true, .is_preference = true,
     .help = "average each image's features with its mirror's"},
    {KEY(eval.method, choice, "prototype"), .choices = fsl_method_names, .in_weights = true, .is_preference = true,
     .help = "how features become labels, in scores, predict and enroll"},

    {KEY(memory.plan, choice, "balanced"), CHOICES("naive", "inplace", "reuse", "fast", "balanced", "min"),
     .use = &with_plan, .free_on_resume = true,
     .help = "how much time is traded for memory"},
    {KEY(memory.budget, bytes, NULL), .free_on_resume = true,
     .help = "a limit on the arena, such as 8 GB; alone, it gives the fastest plan within it"},
    {KEY(memory.cache, bytes, NULL), .derived = "64 MiB; with a GPU, half the free memory", .free_on_resume = true,
     .per_process = true,
     .help = "the most host memory for images that are already decoded"},
};
/* clang-format on */

const size_t fsl_setting_count = FSL_COUNT(fsl_settings);
_Static_assert(FSL_COUNT(fsl_settings) <= FSL_MAX_SETTINGS, "fsl_config.origins is too short");
