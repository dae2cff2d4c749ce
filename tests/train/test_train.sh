#!/usr/bin/env bash
# shellcheck source=tests/cli/small_job.sh
source "$(dirname "$0")/../cli/small_job.sh"
source "$(dirname "$0")/../cli/photos.sh"

test_a_run_leaves_its_files_and_result() {
    write_job
    train run --json
    holds '.steps == 12 and .loss > 0 and .output == "run" and .step_seconds > 0 and .batch_size == 12'
    holds '.measured_peak_bytes > .peak_bytes and .test.ways == 3 and .test.shots == 2 and .test.episodes == 3'
    [[ $(cd run && echo *) == "checkpoint.safetensors config.yaml curves.svg events.out.tfevents.fsltrain metrics.csv model.safetensors result.json" ]]
    [[ ! -e run/.lock ]]
    [[ $(cut -d, -f1 run/metrics.csv | xargs) == "step $(seq -s' ' 12)" ]]
    [[ $(awk -F, 'NR > 1 && $6 != "" {print $1}' run/metrics.csv | xargs) == "5 10 12" ]]
    has run/curves.svg validation
    lacks run/config.yaml output
}

test_a_run_opens_with_two_lines() {
    write_job
    train run memory.plan=fast
    [[ $(sed -n 1p stdout) == "tiny, prototypical head, 3-way 2-shot 2-query (12 images) of 12x12x1, float32, on CPU"* ]]
    [[ $(sed -n 2p stdout) == "Memory: "*" free (fast plan), "*" for loading and "*" for scoring" && $(sed -n 3p stdout) == steps* ]]
}

test_a_batch_too_small_for_batch_norm_is_warned_of() {
    write_job
    local job=(model.head=linear train.steps=1 memory.plan=reuse)
    train first "${job[@]}" train.batch_size=4
    lacks stderr BatchNorm
    job+=(model.weights=first)
    train small "${job[@]}" train.batch_size=4
    has stderr "only 4 images a step"
    has stderr "set model.freeze_bn=true"
    train frozen "${job[@]}" train.batch_size=1 model.freeze_bn=true
    lacks stderr BatchNorm
    train large "${job[@]}" train.batch_size=8
    lacks stderr BatchNorm
}

test_episodes_that_teach_nothing_are_warned_of() {
    write_job
    photo_classes colours 4
    train easy data.train=colours data.channels=3 data.augment=null
    has stderr "were 100% right already"
    train hard
    lacks stderr "right already"
}

test_the_seed_fixes_the_bits_and_config_yaml_reruns_the_job() {
    write_job
    train first
    train other seed=1
    ! cmp -s first/model.safetensors other/model.safetensors || fail "the seed has no effect"
    mkdir elsewhere && cd elsewhere
    succeeds --config ../first/config.yaml
    same_runs ../first runs/*
}

test_config_yaml_reruns_a_job_whose_defaults_were_lowered() {
    write_job
    sed -i '/^episode:/d; /^eval:/d' job.yaml
    write_classes train a b c
    write_classes val d e
    write_classes test f g h i
    train first data.train=train data.val=val data.test=test episode.shots=2 eval.episodes=3 --json
    holds '.test.ways == 4'
    succeeds --config first/config.yaml --set output=second --json
    holds '.test.ways == 4'
    same_runs first second
}

test_config_yaml_names_the_threads_that_the_kernels_had() {
    write_job
    OMP_NUM_THREADS=1 train run threads=null train.steps=0
    grep -qx 'threads: 1' run/config.yaml
}

test_the_best_weights_are_kept_and_tested() {
    write_job
    local job=(train.schedule=constant train.lr=0.3 eval.every=1) best
    train long "${job[@]}" --json
    best=$(awk -F, 'NR > 1 && $6 > most {most = $6; step = $1} END {print step}' long/metrics.csv)
    ((best < 12)) || fail "this job no longer tells the best weights from the last"
    holds ".best_step == $best"
    mv stdout long.json
    train short "${job[@]}" "train.steps=$best" --json
    same_files long/model.safetensors short/model.safetensors
    holds ".test == $(jq .test long.json)"
}

test_zero_steps_save_and_score_the_initial_weights() {
    write_job
    train first
    train copy model.weights=first train.steps=0 --json
    holds ".steps == 0 and .loss == null and .step_seconds == null and .test == $(jq .test first/result.json)"
    same_files first/model.safetensors copy/model.safetensors
}

test_a_weight_file_supplies_defaults_but_not_the_head() {
    write_job
    write_classes photos a b c
    train first data.train=photos model.head=linear train.batch_size=4 data.resize=pad
    rm tiny.yaml
    succeeds --set model.weights=first --set data.train=glyphs --set train.steps=1 --set eval.episodes=1 \
        --set output=second --set data.resize=crop --json
    holds '.model == "tiny" and .head == "proto"'
    has second/config.yaml "image_size: 12"
    has stderr "was made with pad"
}

test_the_linear_head_is_kept_only_for_the_same_classes() {
    write_job
    write_classes photos a b $'latin-1 \xe9'
    write_classes others a b c
    local job=(model.head=linear train.batch_size=4 model.weights=first train.steps=0)
    train first "${job[@]:0:2}" data.train=photos
    train same "${job[@]}" data.train=photos
    same_files first/model.safetensors same/model.safetensors
    train different "${job[@]}" data.train=others
    has stderr "other classes"
    ! cmp -s <(tensor_bytes first/model.safetensors) <(tensor_bytes different/model.safetensors) ||
        fail "the head was kept"
}

test_the_wrong_weights_name_the_model_that_fits() {
    write_job
    train conv4 model.name=conv4 data.image_size=16 train.steps=0
    train_exits 2 run model.weights=conv4 data.image_size=16
    has stderr "10 missing: conv1.weight"
    has stderr "24 unexpected: encoder.0.0.bias"
    has stderr "set model.name=conv4"
    train_exits 2 run model.weights=conv4 data.image_size=16 model.name=conv4 data.channels=3
    has stderr "1 misshapen: encoder.0.0.weight ([64, 1, 3, 3], not [64, 3, 3, 3])"
    has stderr "data.channels=1"
    [[ ! -e run ]] || fail "a refused run left its folder"
}

test_foreign_weights_need_an_image_size() {
    refuses "state data.image_size" --set data.train=glyphs \
        --set "model.weights=$FSL_SOURCE/tests/store/fixtures/ramps.pth"
}

test_a_budget_below_min_names_one_that_works() {
    write_job
    exits 3 --config job.yaml --set memory.budget=1000
    [[ ! -e runs ]] || fail "a refused run left its folder"
    train run "memory.budget=$(sed -n 's/.*smallest budget that works is .*(\([0-9]*\) bytes).*/\1/p' stderr)" --json
    local least
    least=$(jq .peak_bytes stdout)
    train_exits 3 other "memory.budget=$((least - 1))"
    has stderr "($least bytes)"
}

test_memory_does_not_grow_with_the_steps() {
    write_job
    ! grep -qa __asan_init "$FSLTRAIN" || skip "AddressSanitizer holds on to freed memory"
    train short train.steps=200 eval.every=20 --json
    train long train.steps=2000 eval.every=20 --json
    holds ".measured_peak_bytes - $(jq .measured_peak_bytes short/result.json) | fabs < 2 * 1048576"
    holds '.measured_peak_bytes <= .peak_bytes + .host_bytes + 96 * 1048576'
}

test_a_runs_own_config_uses_the_model_in_its_weights() {
    write_job
    train run
    echo "not a model" >tiny.yaml
    succeeds eval --weights run --config run/config.yaml
    has stderr "tiny.yaml has changed"
    rm tiny.yaml
    succeeds eval --weights run --config run/config.yaml
    lacks stderr "has changed"
}

test_a_path_that_yaml_cannot_hold_is_warned_of() {
    write_job
    write_classes $'caf\xe9' a b c
    train plain train.steps=0
    lacks stderr "not UTF-8"
    train run $'data.train=caf\xe9' train.steps=0
    has stderr "data.train: its full path is not UTF-8"
}

test_a_model_file_may_be_named_in_latin_1() {
    write_job
    mv tiny.yaml $'caf\xe9.yaml'
    train run $'model.name=caf\xe9.yaml' train.steps=5
    train run $'model.name=caf\xe9.yaml' --resume
    succeeds eval --weights run --set device=cpu --set data.test=glyphs --set eval.episodes=1
}

test_the_measured_peak_covers_the_test() {
    write_job
    # 4000 images of 2048 features take 31 MiB.
    local job=(data.train=random data.classes=125 data.image_size=64 train.steps=1 eval.episodes=2000 --json)
    train plain "${job[@]}"
    local without
    without=$(jq .measured_peak_bytes stdout)
    [[ $without != null ]] || skip "this system does not report a peak"
    train tested "${job[@]}" data.test=random
    holds ".measured_peak_bytes > $without + 20 * 1024 * 1024"
    grep -qE 'for loading and [3-9][0-9]\.[0-9] MiB for scoring' stderr || fail "the features are not counted as scoring"
}

run_tests
