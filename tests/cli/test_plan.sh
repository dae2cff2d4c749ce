#!/usr/bin/env bash
# The plan and sweep commands, and what train does when memory is short.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

SMALL=(--set device=cpu --set threads=2 --set model.name=conv4 --set data.image_size=32 --set data.train=random)
LINEAR=("${SMALL[@]}" --set model.head=linear --set train.batch_size=24)

test_the_kinds_of_bytes_add_up_to_the_peak() {
    for plan in naive reuse balanced; do
        succeeds plan "${SMALL[@]}" --set memory.plan=$plan --json --layers
        holds '(.bytes_by_kind | add) == .peak_bytes and .lower_bound_bytes <= .peak_bytes and .batch_size == 75'
        holds '([.layers[].stored_bytes] | add) == .bytes_by_kind.stored and .layers[1].name == "encoder.0.0"'
        holds '.peak_bytes == (.plans[] | select(.plan == $plan) | .peak_bytes)' --arg plan $plan
    done
}

test_the_report_shows_rules_recomputation_and_alternatives() {
    succeeds plan "${SMALL[@]}" --layers --set memory.plan=inplace
    has stdout "8 operations work in place"
    has stdout "No convolution is repeated"
    succeeds plan "${SMALL[@]}" --set memory.plan=min --plot arena.svg
    has stdout "are repeated: encoder.0.0"
    has stdout "predicted time"
    has arena.svg "optimiser state"
}

test_plan_predicts_what_train_takes() {
    local job=("${LINEAR[@]}" --set data.train=glyphs --set eval.episodes=3)
    succeeds plan "${job[@]}" --json
    mv stdout planned
    succeeds train "${job[@]}" --json --set train.steps=2 --set output=run
    holds '.peak_bytes == $p[0].peak_bytes and .host_bytes == $p[0].host_bytes and .plan == "balanced"' --slurpfile p planned
}

test_plan_reports_a_job_that_does_not_fit_and_train_refuses_it() {
    local job=("${LINEAR[@]}" --set memory.plan=reuse --set memory.budget=10MiB) largest
    succeeds plan "${job[@]}" --json
    holds '.fits == false and .plan == "reuse"'
    exits 3 train "${job[@]}" --set output=run
    has stderr "Leave memory.plan out"
    largest=$(sed -n 's/.*would fit with this plan is \([0-9]*\) images.*/\1/p' stderr)
    succeeds sweep "${job[@]}" --json --batch-sizes "$largest,$((largest + 1))"
    holds '[.rows[].fits] == [true, false] and .largest[0].batch_size == .rows[0].batch_size'
}

test_the_smallest_budget_that_is_named_works() {
    local least
    exits 3 train "${LINEAR[@]}" --set memory.budget=1MiB --set output=run
    least=$(sed -n 's/.*smallest budget that works is .*(\([0-9]*\) bytes).*/\1/p' stderr)
    exits 3 train "${LINEAR[@]}" --set memory.budget=$((least - 1)) --set output=run
    succeeds train "${LINEAR[@]}" --set memory.budget="$least" --set train.steps=1 --set output=run --json
    holds '.peak_bytes == $least and .batch_size == 24' --argjson least "$least"
}

test_only_train_tightens_its_plan_to_free_memory() {
    local job=("${LINEAR[@]}" --set data.image_size=64 --set train.batch_size=700 --set train.steps=0)
    (ulimit -v 400000 && "$FSLTRAIN" --version >/dev/null 2>&1) || skip "this build cannot run under ulimit -v"
    ulimit -v 400000
    succeeds plan "${job[@]}" --json --set memory.budget=2GiB
    holds '.fits == false and .free_bytes < 400000 * 1024'
    succeeds train "${job[@]}" --json --set memory.budget=2GiB --set output=run
    holds '.fits and .batch_size == 700'
    has stderr "it was tightened to"
    exits 3 train "${job[@]}" --set memory.plan=fast --set output=other
    has stderr "is free (ulimit -v)"
}

test_frozen_layers_have_no_state_and_frozen_statistics_free_the_batch() {
    succeeds plan "${LINEAR[@]}" --json --set 'model.freeze=[encoder]' --set model.freeze_bn=true
    holds '.bytes_by_kind | .optimizer < .weights / 4 and .stored == 0 and .gradients == 0'
    succeeds sweep "${SMALL[@]}" --json --set model.freeze_bn=true --plans min --batch-sizes 8,1008
    holds '(.rows[1].peak_bytes - .rows[0].peak_bytes) / 1000 < 8192 and .rows[1].arithmetic_ratio < 1.4'
}

test_one_value_a_channel_is_refused() {
    refuses "has no variance" train --set model.head=linear --set train.batch_size=1 --set data.image_size=32 \
        --set data.train=random --set output=run
    succeeds sweep --set data.image_size=32 --batch-sizes 1 --plans reuse --measure --json
    holds '.rows[0].step_seconds == null'
    has stderr "1 image is not measured"
}

test_a_sweep_sets_a_reference_beside_the_model() {
    local job=(--set device=cpu --set model.name=resnet18-fsl --plans reuse --reference resnet18 --batch-sizes "6,64")
    succeeds sweep "${job[@]}" --csv rows.csv --plot rows.svg
    has stdout "The networks part at 'stem'"
    has rows.svg "resnet18-fsl reuse"
    [[ $(wc -l <rows.csv) == 5 ]] || fail "rows.csv should have a header and four rows"
    succeeds sweep "${job[@]}" --json
    holds '[.rows[] | .model] == ["resnet18-fsl", "resnet18-fsl", "resnet18", "resnet18"] and .rows[0].head == "linear"'
    holds '(.rows[1].reference_ratio / (.rows[1].peak_bytes / .rows[3].peak_bytes) - 1 | fabs) < 1e-6'
}

test_a_sweep_of_episodes_measures_each_row_that_fits() {
    mkdir temporary
    TMPDIR=temporary succeeds sweep "${SMALL[@]}" --json --episodes 2x1x2,200x5x5 --plans fast --measure --steps 2 \
        --set memory.budget=50MiB
    holds '.rows[0] | .batch_size == 6 and .head == "proto" and .measured_peak_bytes > .peak_bytes and .step_seconds > 0'
    holds '.rows[1] | .fits == false and .measured_peak_bytes == null'
    rmdir temporary
}

test_an_interrupted_measurement_leaves_no_files() {
    local status=0
    mkdir temporary
    TMPDIR=temporary "$FSLTRAIN" sweep "${SMALL[@]}" --batch-sizes 8 --plans reuse --measure --steps 10000 2>stderr &
    until compgen -G 'temporary/*/run' >/dev/null; do
        kill -0 $! && sleep 0.05
    done
    kill -TERM $!
    wait $! || status=$?
    ((status == 143)) || fail "exit status $status"
    rmdir temporary
}

test_a_sweep_has_a_default_range_for_each_head() {
    succeeds sweep "${SMALL[@]}" --json --plans reuse --set episode.ways=7
    holds '[.rows[].ways] == [2, 5, 7, 10, 20, 40, 60]'
    succeeds sweep "${LINEAR[@]}" --json --plans reuse
    holds '[.rows[].batch_size] == [2, 4, 8, 16, 24, 32, 64, 128, 256, 512]'
}

test_bad_lists_are_refused() {
    refuses "'0' is not a whole number" sweep --batch-sizes 4,0
    refuses "'' is not a whole number" sweep --batch-sizes 4,
    refuses "'5x1' is not ways x shots x queries" sweep --episodes 5x1
    refuses "more than 1048576 images" sweep --episodes 1000x1000x1000
    refuses "give one" sweep --episodes 5x1x1 --batch-sizes 4
    refuses "no plan 'quick'" sweep --plans quick
    refuses "nothing can be measured" sweep --measure --gpu h100
    refuses "--reference: 'nothing' is neither" sweep "${SMALL[@]}" --plans reuse --reference nothing
}

run_tests
