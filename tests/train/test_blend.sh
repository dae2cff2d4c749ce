#!/usr/bin/env bash
# train.blend, which ends a run part of the way back at model.weights.
source "$(dirname "$0")/../cli/small_job.sh"

values_of() {
    tensor_bytes "$1/model.safetensors" | od -An -v -w4 -tf4
}

write_tuning_job() {
    write_job
    sed -i 's/train: glyphs/train: random, classes: 4/' job.yaml
    train first
    sed -i 's/name: tiny.yaml/name: tiny.yaml, weights: first/' job.yaml
}

test_the_model_is_the_weighted_mean_of_the_first_weights_and_the_tuned() {
    write_tuning_job
    train tuned seed=1
    train blended seed=1 train.blend=0.25
    paste <(values_of first) <(values_of tuned) <(values_of blended) | awk '
        !/nan|inf/ { moved += $1 != $2; close_enough += ($3 - (0.25 * $1 + 0.75 * $2)) ^ 2 <= 1e-12 * (1 + $3 ^ 2) }
        END { exit !(moved > NR / 2 && close_enough == NR) }' || fail "it is not that mean"
}

test_a_resumed_run_blends_once_and_needs_the_first_weights() {
    write_tuning_job
    local job=(train.blend=0.5 train.steps=1500 eval.every=10000)
    train unbroken "${job[@]}"
    start_training run "${job[@]}"
    await_step run 2
    kill -TERM "$pid"
    ends_with 143
    mv first moved
    train_exits 2 run "${job[@]}" --resume
    has stderr "train.blend needs model.weights again"
    train first train.steps=1 model.weights=moved
    train_exits 2 run "${job[@]}" --resume
    has stderr "first/model.safetensors has changed since the run began"
    rm -r first
    mv moved first
    train_exits 2 run "${job[@]}" "train.steps=$(saved_step run)" --resume
    has stderr "train.blend is part of a last step"
    train run "${job[@]}" --resume
    rm -r run/result.json first
    train run "${job[@]}" --resume
    same_runs unbroken run
}

test_first_weights_that_change_under_a_run_cost_one_step_and_may_be_found_elsewhere() {
    write_tuning_job
    local job=(train.blend=0.5 train.steps=1500 eval.every=10000) harm
    train unbroken "${job[@]}"
    train other seed=5
    cp -r first copy
    for harm in overwritten cut; do
        cp copy/model.safetensors first
        start_training $harm "${job[@]}"
        await_step $harm 2
        kill -STOP "$pid"
        if [[ $harm == cut ]]; then truncate -s 100 first/model.safetensors; else cp other/model.safetensors first; fi
        kill -CONT "$pid"
        if [[ $harm == cut ]]; then ends_with 1; else ends_with 2; fi
        has background.err "train.blend needs model.weights again"
        [[ $(saved_step $harm) == 1499 ]]
        train_exits 2 $harm "${job[@]}" model.weights=other --resume
        has stderr "has changed since the run began"
        train $harm "${job[@]}" model.weights=copy --resume
        same_files unbroken/model.safetensors $harm/model.safetensors
    done
}

test_it_has_no_effect_on_a_linear_head_or_a_fresh_start() {
    write_tuning_job
    train plain model.head=linear
    train blended model.head=linear train.blend=0.5
    has stderr "train.blend has no effect without model.head: proto"
    same_tensors plain/model.safetensors blended/model.safetensors
    train fresh model.weights=null train.blend=0.5
    has stderr "train.blend has no effect without model.weights"
}

run_tests
