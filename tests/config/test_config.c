#include "testing.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "config/settings.h"

/* `set` may be NULL. */
static bool load(fsl_config *config, const char *text, const char *set, fsl_error *err)
{
    test_write_text("job.yaml", text);
    return fsl_config_load(config, "job.yaml", &set, set != NULL, err);
}

static char *resolved(const char *text, const char *set, fsl_config_keys keys)
{
    fsl_error err;
    fsl_config config;
    char *yaml;
    REQUIRE_OK(load(&config, text, set, &err) && fsl_config_text(&yaml, &config, keys, &err));
    fsl_config_release(&config);
    return yaml;
}

TEST(defaults_follow_the_keys_that_they_depend_on)
{
    fsl_error err;
    fsl_config config;
    REQUIRE_OK(load(&config, "", NULL, &err));
    assert_true(config.train.lr == 0.01 && config.train.weight_decay == 5e-4 &&
                config.data.mean.items[2] == 0.406);
    assert_string_equal(fsl_config_choice(&config, &config.memory.plan), "balanced");
    fsl_config_release(&config);

    REQUIRE_OK(load(&config, "train: {optimizer: AdamW}\ndata: {channels: 1}\n", "episode.shots=3", &err));
    assert_true(config.train.lr == 0.001 && config.train.weight_decay == 0.01 &&
                config.data.std.items[0] == 0.5);
    assert_int_equal(config.eval.shots, 3);
    assert_true(fsl_config_stated(&config, &config.episode.shots) &&
                !fsl_config_stated(&config, &config.eval.shots));
    assert_string_equal(fsl_config_where(&config, &config.data.channels).text, "job.yaml:2: data.channels");
    fsl_config_release(&config);
}

TEST(other_spellings_give_the_same_config)
{
    const char *const cases[][3] = {
        /* the clean file; another file, with a --set */
        {"train:\n  lr: 0.001\n", "train.lr: 1e-3", NULL},
        {"train:\n  lr: 0.001\n", "\xef\xbb\xbftrain:\r\n  lr: '0.001'\r\n", NULL},
        {"train:\n  lr: 0.001\n", "train: {lr: 5}", "train.lr=0.001"},
        {"train:\n  lr: 0.001\n", "", "train={lr: 0.001}"},
        {"", "train: {lr: 5}", "train.lr=null"},
        {"", "model:\n  weights: None\n  freeze: []\ndata:\n  augment:\neval:\n", NULL},
        {"tf32: false\ndevice: cuda:1", "tf32: No\ndevice: CUDA:1", NULL},
        {"memory: {budget: 8000000000}", "memory: {budget: 8 GB}", NULL},
        {"data: {image_size: 32, mean: 0.5}", "data: {image_size: [32, 32], mean: [.5, .5, .5]}", NULL},
        {"data: {augment: [crop, flip]}", "", "data.augment=[flip, crop]"},
        {"data: {root: [a/b]}", "data: {root: .\\a\\b\\}", NULL},
        {"data: {train: '/home/me/a #1: [x]'}", "", "data.train=~/a #1: [x]"},
    };
    setenv("HOME", "/home/me", 1);
    for (size_t i = 0; i < FSL_COUNT(cases); i++) {
        char *clean = resolved(cases[i][0], NULL, FSL_KEYS_OF_RUN);
        char *other = resolved(cases[i][1], cases[i][2], FSL_KEYS_OF_RUN);
        REQUIRE(strcmp(clean, other) == 0, "case %zu:\n%s\n%s", i, clean, other);
        free(clean);
        free(other);
    }
}

TEST(a_fault_is_named_with_its_place_and_the_way_out)
{
    const char *const cases[][3] = {
        {"seed: 1\ntrain:\n  stpes: 5\n", NULL,
         "job.yaml:3: unknown key 'train.stpes'; did you mean 'train.steps'?"},
        {"trian:\n  lr: 1\n", NULL, "did you mean 'train.lr'?"},
        {"lr: 1", NULL, "did you mean 'train.lr'?"},
        {"data: {batch_size: 1}", NULL, "did you mean 'train.batch_size'?"},
        {"train: {learning_rate: 1}", NULL, "did you mean 'train.lr'?"},
        {"xyzzy: {}", NULL, "--keys"},
        {"model: resnet18", NULL, "model.name"},
        {"train:\n  lr: 1\ntrain.lr: 2\n", NULL, "job.yaml:3: train.lr is repeated from line 2"},
        {"train:\n  lr: 0.1x\n", NULL, "job.yaml:2: train.lr: '0.1x' is not a number"},
        {"train:\n  lr: 0,1\n", NULL, "with a point"},
        {"train:\n  lr:\n", NULL, "train.lr has no value"},
        {"train: {lr: .nan}", NULL, "not a number"},
        {"train: {steps: [1]}", NULL, "not a list"},
        {"train: {milestones: [5, 5]}", NULL, "rising"},
        {"- a\n- b\n", NULL, "not a config"},
        {"", "train.steps=-1", "`settings`: train.steps: '-1' is not a whole number from 0"},
        {"", "train.steps", "key=value"},
        {"", "train.batch_size=4294967297", "from 1 to 1048576"},
        {"episode: {ways: 10000, shots: 10000}", NULL, "over the limit"},
        {"", "model.distance=cosin", "did you mean 'cosine'?"},
        {"", "device=gpu", "cuda:N"},
        {"", "memory.budget=lots", "not a size"},
        {"", "data.channels=2", "1 for grey"},
        {"", "data.std=0", "data.std"},
        {"", "data.image_size=[]", "[height, width]"},
        {"", "data.crop_area=[1, 0.5]", "the least and the most"},
        {"data: {channels: 1, mean: [0.1, 0.2, 0.3]}", NULL, "data.channels is 1"},
        {"", "data.split=[0.7, 0.15, 0.15]", "data.split_by"},
        {"", "data.split_by=class", "needs data.split"},
        {"data: {split: [0.5, 0.1, 0.1], split_by: class}", NULL, "add up to 1"},
    };
    for (size_t i = 0; i < FSL_COUNT(cases); i++) {
        fsl_error err;
        fsl_config config;
        REQUIRE_ERROR(load(&config, cases[i][0], cases[i][1], &err), FSL_BAD_INPUT, cases[i][2]);
        fsl_config_release(&config);
    }
}

static const char BUSY[] =
    "seed: 9007199254740993\noutput: out\n"
    "model: {name: ./net.yaml, head: linear, freeze: [conv1, 'null'], scale: 0.30000000000000004}\n"
    "data: {train: \"ph\\\"o\\ttos é猫\", test: glyphs, root: [a, /b], image_size: [20, 30], augment: crop}\n"
    "train: {optimizer: adam, lr: 1e-5, schedule: step, milestones: [3, 7]}\n"
    "memory: {budget: 1g}\n";

TEST(the_resolved_text_reruns_the_job_from_any_folder)
{
    char *first = resolved(BUSY, NULL, FSL_KEYS_OF_RUN);
    const char *const present[] = {"seed: 9007199254740993\n",
                                   "  scale: 0.30000000000000004\n",
                                   "  lr: 1.0e-05\n",
                                   "  test: glyphs\n",
                                   "  name: /",
                                   "  budget: 1024 MiB\n"};
    const char *const absent[] = {"output", "momentum", "plan:", "split"};
    for (size_t i = 0; i < FSL_COUNT(present); i++)
        REQUIRE(strstr(first, present[i]), "no %s in\n%s", present[i], first);
    for (size_t i = 0; i < FSL_COUNT(absent); i++)
        REQUIRE(!strstr(first, absent[i]), "%s is in\n%s", absent[i], first);
    test_write_text("elsewhere/file", "");
    assert_int_equal(chdir("elsewhere"), 0);
    char *second = resolved(first, NULL, FSL_KEYS_OF_RUN);
    assert_string_equal(first, second);
    free(first);
    free(second);
}

TEST(weights_supply_defaults_and_stated_keys_win)
{
    char *saved = resolved("model: {name: conv4, head: linear, distance: cosine}\n"
                           "data: {image_size: 28, channels: 1, std: 0.25}",
                           NULL, FSL_KEYS_OF_WEIGHTS);
    fsl_error err;
    fsl_config config;
    REQUIRE_OK(load(&config, "data: {image_size: 32}", NULL, &err) &&
               fsl_config_inherit(&config, saved, "w", &err));
    assert_string_equal(config.model.name, "conv4");
    assert_string_equal(fsl_config_choice(&config, &config.model.head), "proto");
    assert_true(config.model.distance == FSL_DISTANCE_COSINE && config.data.std.items[0] == 0.25);
    assert_true(config.data.channels == 1 && config.data.image_size.width == 32);

    REQUIRE_OK(fsl_config_inherit(&config, "output: /elsewhere", "w", &err));
    assert_null(config.output);
    fsl_config_release(&config);
    free(saved);
}

static bool resume_with(const char *saved, const char *set, fsl_error *err)
{
    fsl_config config;
    bool ok = fsl_config_load(&config, "job.yaml", &set, 1, err) &&
              fsl_config_check_resume(&config, saved, "run", err);
    fsl_config_release(&config);
    return ok;
}

TEST(a_resumed_run_may_change_only_some_keys)
{
    fsl_error err;
    char *saved = resolved(BUSY, NULL, FSL_KEYS_OF_RUN);
    const char *const allowed[] = {"device=cpu",         "threads=7",     "memory.plan=min",
                                   "memory.budget=null", "train.steps=5", "train.lr=0.00001"};
    for (size_t i = 0; i < FSL_COUNT(allowed); i++)
        REQUIRE_OK(resume_with(saved, allowed[i], &err));
    REQUIRE_ERROR(resume_with(saved, "train.lr=0.1", &err), FSL_BAD_INPUT,
                  "train.lr 1.0e-05, and now it is 0.1");
    REQUIRE_ERROR(resume_with(saved, "data.val=glyphs", &err), FSL_BAD_INPUT, "data.val none");
    free(saved);

    saved = resolved(BUSY, "data.train=latin\xe9\x85", FSL_KEYS_OF_RUN);
    REQUIRE_OK(resume_with(saved, "data.train=latin\xe9\x85", &err));
    free(saved);
}

static bool use_everything(void *context, fsl_error *err)
{
    (void)context;
    const char *set = "data.root=[c, d]";
    fsl_config config;
    char *text = NULL;
    bool ok = fsl_config_load(&config, "job.yaml", &set, 1, err) &&
              fsl_config_text(&text, &config, FSL_KEYS_OF_RUN, err) &&
              fsl_config_inherit(&config, text, "w", err) &&
              fsl_config_check_resume(&config, text, "run", err);
    free(text);
    fsl_config_release(&config);
    return ok;
}

TEST(any_allocation_may_fail)
{
    test_write_text("job.yaml", BUSY);
    test_each_allocation_failing(use_everything, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(defaults_follow_the_keys_that_they_depend_on),
        TEST_IN_FOLDER(other_spellings_give_the_same_config),
        TEST_IN_FOLDER(a_fault_is_named_with_its_place_and_the_way_out),
        TEST_IN_FOLDER(the_resolved_text_reruns_the_job_from_any_folder),
        TEST_IN_FOLDER(weights_supply_defaults_and_stated_keys_win),
        TEST_IN_FOLDER(a_resumed_run_may_change_only_some_keys),
        TEST_IN_FOLDER(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
