#!/usr/bin/env bash
# shellcheck source=tests/cli/small_job.sh
source "$(dirname "$0")/../cli/small_job.sh"

test_signals_save_and_the_printed_command_goes_on_to_the_same_bits() {
    write_job
    local job=(train.schedule=step "train.milestones=[10, 50]" eval.every=40) run="it's broken" last command
    start_training "$run" "${job[@]}" train.steps=1000000
    await_step "$run" 7
    kill -TERM "$pid"
    ends_with 143
    last=$(last_step "$run")
    has background.err "Step $last is saved"

    command=$(sed -n 's/.*to go on: //p' background.err)
    eval "exec $command" >background.out 2>background.err &
    pid=$!
    await_step "$run" $((last + 50))
    kill -INT "$pid"
    ends_with 130
    lacks background.err "may differ"

    job+=("train.steps=$(($(last_step "$run") + 3))")
    train "$run" "${job[@]}" --resume
    train whole "${job[@]}"
    same_runs whole "$run"
}

test_a_closed_terminal_and_a_schedulers_warnings_save_too() {
    write_job
    local job=(train.schedule=constant eval.every=1000000 train.steps=1000000 --resume) signal step=0
    [[ -z $(trap -p HUP) ]] || skip "SIGHUP is ignored here"
    for signal in HUP USR1 USR2 XCPU; do
        start_training run "${job[@]}"
        await_step run $((step + 2))
        kill -$signal "$pid"
        ends_with $((128 + $(kill -l $signal)))
        step=$(last_step run)
        has background.err "stopped by SIG$signal. Step $step is saved"
        (($(saved_step run) == step))
    done
}

test_a_run_under_nohup_outlives_its_terminal() {
    write_job
    trap '' HUP
    start_training run train.steps=1000000
    await_step run 2
    kill -HUP "$pid"
    await_step run $(($(last_step run) + 20))
    kill -TERM "$pid"
    ends_with 143
}

# resaved NAME writes the standard input as a spreadsheet might save it.
resaved() {
    case $1 in
    windows) printf '\xef\xbb\xbf' && sed 's/$/\r/' ;;
    semicolons) sed 's/,/;/g; s/\./,/g' ;;
    quoted) sed 's/[^,]*/"&"/g; s/\./,/g' ;;
    utf16) tr , '\t' | iconv -t UTF-16 ;;
    trimmed) sed 's/,$//; s/e-/E-/' | head -c -1 ;;
    sorted) sed -u 1q && sort -t, -k2 ;;
    annotated) sed 's/^/note,/' && echo 'mean,,0.5' ;;
    esac
}

test_metrics_that_a_spreadsheet_saved_again_are_put_aside() {
    write_job
    local job=(train.schedule=constant --resume) form
    train whole "${job[@]}"
    train begun "${job[@]}" train.steps=10
    for form in windows semicolons quoted utf16 trimmed sorted annotated; do
        cp -r begun $form
        resaved $form <begun/metrics.csv | tee saved >$form/metrics.csv
        train $form "${job[@]}"
        has stderr "is kept as $form/metrics.csv.1; a new one starts at step 10"
        same_files saved $form/metrics.csv.1
        same_files whole/model.safetensors $form/model.safetensors
        diff <(sed 2,10d whole/metrics.csv | cut -d, -f1-4,6) <(cut -d, -f1-4,6 $form/metrics.csv)
    done
    # A row that a kill cut short, past the checkpoint, is our own.
    printf 11,0. >>begun/metrics.csv
    train begun "${job[@]}"
    same_runs whole begun
    [[ ! -e begun/metrics.csv.1 ]]
}

test_an_edited_config_is_kept() {
    write_job
    train run train.steps=5
    sed -i 's/steps: 5/steps: 7 # for the report/' run/config.yaml
    succeeds --config run/config.yaml --set output=run --resume
    has run/config.yaml.1 "for the report"
    succeeds --config run/config.yaml --set output=run --set train.steps=9 --resume
    [[ ! -e run/config.yaml.2 ]]
}

test_a_deleted_model_is_written_again_from_the_checkpoint() {
    write_job
    local job=(train.schedule=constant train.lr=0.3 eval.every=1 --resume --json)
    train run "${job[@]}"
    holds '.best_step < 12'
    rm run/model.safetensors
    refuses "give run/checkpoint.safetensors" eval --weights run --config job.yaml
    succeeds eval --weights run/checkpoint.safetensors --config job.yaml --json
    mv stdout last.json
    train run "${job[@]}"
    has stderr "model.safetensors is gone, and with it the best weights"
    holds ".best_step == 12 and .test.accuracy == $(jq .accuracy last.json)"
    [[ -s run/model.safetensors ]]
}

# With a checkpoint at every step, most of the time goes into saving, and so do most of the kills.
test_100_kills_lose_no_checkpoint() {
    write_job
    write_classes train a b c
    write_classes val d e f
    local job=(data.train=train data.val=val eval.every=1 train.schedule=step "train.milestones=[20, 200]")
    local step=0 saved kill
    RANDOM=1
    for kill in $(seq 100); do
        start_training run "${job[@]}" train.steps=1000000 --resume
        await_step run $((step + 1))
        sleep "0.00$((RANDOM % 10))$((RANDOM % 10))"
        kill -KILL "$pid"
        ends_with 137
        saved=$(saved_step run)
        ((saved >= step)) || fail "kill $kill: the checkpoint went back from step $step to $saved"
        step=$(last_step run)
        ((saved >= step - 1)) || fail "kill $kill: step $step was logged, but only $saved is saved"
    done
    train run "${job[@]}" "train.steps=$((step + 3))" --resume
    train whole "${job[@]}" "train.steps=$((step + 3))"
    same_runs whole run
}

test_a_kill_between_the_checkpoint_and_the_model_is_made_good() {
    write_job
    train run data.train=random
    cp -r run whole
    rm run/model.safetensors run/result.json
    train run data.train=random --resume
    same_runs whole run
}

test_resume_starts_goes_on_and_reprints() {
    write_job
    local job=(train.schedule=constant --json)
    train run "${job[@]}" train.steps=5 --resume
    train run "${job[@]}" --resume
    mv stdout finished.json
    train run "${job[@]}" --resume
    same_files finished.json stdout
    train whole "${job[@]}"
    same_runs whole run
}

test_resume_refuses_another_job() {
    write_job
    train run
    cp -r run before
    train_exits 2 run
    has stderr "already holds a run"
    train_exits 2 run train.lr=0.5 --resume
    has stderr train.lr
    train_exits 2 run train.steps=3 --resume
    has stderr "already at step 12"
    refuses "--resume needs" --config job.yaml --resume
    diff -r before run
}

test_resume_refuses_other_classes() {
    write_job
    write_classes photos a b c
    local job=(data.train=photos model.head=linear train.batch_size=4 --resume)
    train run "${job[@]}"
    mv photos/c photos/d
    train_exits 2 run "${job[@]}" train.steps=20
    has stderr "classes of photos have changed"
}

test_resume_keeps_its_plan_or_warns() {
    write_job
    train run memory.plan=naive
    train run train.steps=13 --resume --json
    holds '.plan == "naive"'
    lacks stderr "may differ"
    train run train.steps=14 memory.plan=min threads=2 --resume --json
    holds '.plan == "min"'
    has stderr "may differ"
}

test_resume_does_not_need_the_first_weights() {
    write_job
    train first data.resize=pad
    train run model.weights=first
    rm -r first
    train run model.weights=first train.steps=15 --resume
}

test_a_model_without_its_checkpoint_is_not_overwritten() {
    write_job
    train run
    rm run/checkpoint.safetensors
    cp run/model.safetensors finished
    train run train.steps=1 --resume
    same_files finished run/model.safetensors.1
    [[ $(wc -l <run/metrics.csv.1) == 13 ]] || fail "the old history is lost"
}

test_resume_says_what_was_left_to_its_default() {
    write_job
    sed -i '/^eval:/s/ways: 3, //' job.yaml
    train run
    train_exits 2 run eval.ways=3 --resume
    has stderr "made with eval.ways left to its default, and now it is 3"
}

run_tests
