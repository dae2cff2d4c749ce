#!/usr/bin/env bash
# What goes wrong in one process is said once, and ends all with its status.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

LONG=(train.steps=100000 train.schedule=constant eval.every=100000)

test_a_signal_to_any_process_saves_and_stops_all_at_one_step() {
    write_job
    local rank step
    for rank in 0 2; do
        rm -rf run unbroken
        start_together 3 run "${LONG[@]}"
        await_step run 3
        kill -USR1 "$(<pid.$rank)"
        all_end_with 138
        step=$(saved_step run)
        has_once stderr "stopped by SIGUSR1. Step $step is saved"
        (($(last_step run) == step))
    done
    together 3 run "${LONG[@]}" train.steps=$((step + 3)) --resume
    together 3 unbroken "${LONG[@]}" train.steps=$((step + 3))
    same_tensors run/checkpoint.safetensors unbroken/checkpoint.safetensors
}

test_signals_that_keep_coming_do_not_cut_the_save_short() {
    write_job
    start_together 2 run "${LONG[@]}" model.name=resnet18 memory.plan=fast
    await_step run 1
    while kill -USR1 "$(<pid.1)" 2>/dev/null; do
        sleep 0.001
    done
    all_end_with 138
    has_once stderr "Step $(last_step run) is saved"
}

test_the_launcher_passes_sigusr1_on() {
    write_job
    local rank
    for rank in 0 1; do
        # The watcher gets the signal too. It would cut a `wait` short, and with the very status that is expected.
        only_in $rank 'trap : USR1; "$@"; echo $? >"status.$rank"; exit'
    done
    start_together 2 run "${LONG[@]}"
    await_step run 3
    kill -USR1 $pid
    all_end_with 138
    has_once stderr "Step $(last_step run) is saved"
}

# Once MPICH 4.0's launcher has passed a signal on, it may give 0 whatever any program ends with.
test_open_mpi_then_ends_with_our_status() {
    needs_open_mpi
    write_job
    arguments_for run "${LONG[@]}" distributed=true
    "$LAUNCH" -n 2 "$FSLTRAIN" "${arguments[@]}" >stdout 2>background.err &
    pid=$!
    await_step run 3
    kill -USR1 $pid
    ends_with 138
    has_once background.err "Step $(last_step run) is saved"
}

test_a_signal_cuts_a_validation_short() {
    write_job
    start_together 2 run eval.episodes=1000000
    await_step run 4
    sleep 0.2
    kill -TERM "$(<pid.1)"
    all_end_with 143
    has_once stderr "process 1: stopped by SIGTERM. Step $(last_step run) is saved"
    lacks stderr "validation accuracy"
}

# Its header is sound, so it fails only when a process decodes it: first in training, then in validation.
test_a_damaged_image_is_reported_once_after_saving() {
    write_job
    write_classes photos a b c
    write_classes other a b c
    local set
    for set in photos other; do
        base64 -d >$set/c/7.png <<<iVBORw0KGgoAAAANSUhEUgAAAAQAAAAECAAAAACMmsGiAAAACElEQVRub3R6bGliIVhSxdQAAAAASUVORK5CYII=
        rm -rf run
        together_exits 2 3 run data.train=photos data.val=other model.head=linear train.batch_size=3 --json
        has_once stderr "error:"
        has stderr "$set/c/7.png"
        holds '.status == 2'
        has stderr "Step $(saved_step run) is saved"
        rm $set/c/7.png
    done
    (($(saved_step run) == 5))
}

test_a_plan_that_does_not_fit_is_reported_once() {
    write_job
    together_exits 3 2 run memory.budget=1KiB
    was_refused_for "in each of 2 processes"
}

test_an_error_of_the_last_process_alone() {
    write_job
    only_in 2 'set -- "$@" --set model.name=missing.yaml'
    together_exits 2 3 run
    was_refused_for "process 2: 'missing.yaml'"
    only_in 2 'set -- "$@" --set train.lr=fast'
    together_exits 2 3 run
    was_refused_for "process 2: --set"
}

test_an_error_of_all_is_printed_once() {
    write_job
    together_exits 2 3 run train.lr=fast
    was_refused_for "train.lr"
    printf '%s\n' 'colour: red' 'distributed: true # on the cluster' >shared.yaml
    local flag
    for flag in --quiet --quite; do
        "$LAUNCH" -n 3 "$FSLTRAIN" -c shared.yaml $flag >stdout 2>stderr && fail "it was not refused"
        has_once stderr "error:"
    done
    together_exits 1 2 run train.lr=1e9 train.optimizer=sgd
    has_once stderr "diverged"
}

test_a_folder_that_cannot_be_written_ends_all() {
    write_job
    together_exits 1 2 job.yaml/run
    has_once stderr "error:"
}

test_different_configs_are_refused() {
    write_job
    only_in 1 'set -- "$@" --set seed=7'
    together_exits 2 3 run
    was_refused_for "process 1: it has seed 7, but process 0 has seed 0"
    { cat tiny.yaml && echo "# edited"; } >other.yaml
    only_in 1 'set -- "$@" --set model.name=other.yaml'
    together_exits 2 2 run
    was_refused_for "a model file with checksum"
}

test_different_data_is_refused_and_a_copy_is_not() {
    write_job
    write_classes photos a b c
    cp -r photos copy
    only_in 1 'set -- "$@" --set data.train=copy'
    together 2 copied data.train=photos
    cp copy/a/1.bmp copy/b/1.bmp
    together_exits 2 2 run data.train=photos
    was_refused_for "process 1: it has a training set of 18 images in 3 classes"
}

test_different_weights_are_refused() {
    write_job
    train first train.steps=1
    train second train.steps=2
    only_in 1 'set -- "$@" --set model.weights=second'
    together_exits 2 2 run model.weights=first
    was_refused_for "other weights than process 0's"
}

test_if_one_is_killed_the_rest_end_and_the_checkpoint_opens() {
    write_job
    start_together 3 run "${LONG[@]}" eval.every=2
    await_step run 5
    kill -KILL "$(<pid.1)"
    local deadline=$((SECONDS + 60))
    while ps -o state= -p "$(<pid.0),$(<pid.2),$pid" | grep -qv Z; do
        ((SECONDS < deadline)) || fail "the job is still there"
        sleep 0.1
    done
    pid=
    train run "${LONG[@]}" eval.every=2 train.steps=$(($(saved_step run) + 1)) --resume
    has stderr "resuming after step"
}

run_tests
