#!/usr/bin/env bash
# `precision` as a user meets it. Whether the numbers are right is tested in tests/pytorch.
# shellcheck disable=SC2016
# shellcheck source=tests/cli/small_job.sh
source "$(dirname "$0")/../cli/small_job.sh"
source "$(dirname "$0")/../cuda/lib.sh"

readonly LARGER=(--set model.name=conv4 --set data.image_size=32 --set data.train=random --set memory.plan=reuse)

# in_checkpoint RUN KEY
in_checkpoint() {
    LC_ALL=C grep -aoP "\"fsltrain.$2\":\"\\K[^\"]+" "$1/checkpoint.safetensors"
}

test_auto_is_resolved_and_stays_auto_in_the_config() {
    write_job
    train auto precision=auto --json
    holds '.precision == "float32" and .skipped_steps == 0'
    has auto/config.yaml 'precision: auto'
    train plain
    same_files plain/model.safetensors auto/model.safetensors
    lacks plain/checkpoint.safetensors loss_scale
    train short precision=BF16 train.steps=0
    has short/config.yaml 'precision: bfloat16'
}

test_fastest_follows_the_processor_and_the_run_records_what_ran() {
    write_job
    local job=(train.schedule=constant) wanted=float32 other=bfloat16
    if grep -qw avx512_bf16 /proc/cpuinfo; then wanted=bfloat16 other=float32; fi
    train run "${job[@]}" precision=fastest train.steps=4 --json
    holds '.precision == $wanted' --arg wanted $wanted
    has run/config.yaml 'precision: fastest'
    train run "${job[@]}" precision=$wanted train.steps=5 --resume
    lacks stderr 'may differ'
    train moved "${job[@]}" precision=$other train.steps=4
    train moved "${job[@]}" precision=fastest train.steps=5 --resume
    has stderr 'may differ'
}

test_auto_follows_the_card() {
    needs_module
    succeeds plan "${LARGER[@]}" --set precision=auto --gpu t4 --json
    holds '.precision == "float16" and .in_16_bits == null'
    succeeds plan "${LARGER[@]}" --set precision=auto --gpu h100 --json
    holds '.precision == "bfloat16"'
    succeeds plan "${LARGER[@]}" --set precision=fastest --gpu t4 --json
    holds '.precision == "float16"'
    refuses 'cannot run bfloat16; use float16' plan "${LARGER[@]}" --set precision=bfloat16 --gpu t4
}

test_the_cpu_refuses_float16_with_advice() {
    write_job
    train_exits 2 run precision=fp16
    has stderr '--set precision: this device'
    has stderr 'cannot run float16; use bfloat16'
    [[ ! -e run ]]
    refuses '--precisions: this device' sweep --config job.yaml --precisions float32,float16
}

test_a_bfloat16_run_resumes_to_the_same_bits() {
    write_job
    local job=(precision=bfloat16 train.schedule=constant)
    train whole "${job[@]}" --json
    holds '.precision == "bfloat16"'
    train run "${job[@]}" train.steps=5
    train run "${job[@]}" --resume
    lacks stderr 'may differ'
    same_runs whole run
    train float32 train.schedule=constant
    ! cmp -s <(tensor_bytes whole/model.safetensors) <(tensor_bytes float32/model.safetensors) ||
        fail "precision has no effect"
}

test_the_precision_may_change_on_resuming_with_a_warning() {
    write_job
    train run train.steps=5
    train run precision=bfloat16 train.steps=6 --resume --json
    holds '.precision == "bfloat16" and .steps == 6'
    has stderr 'bfloat16), so its last bits may differ'
    train run precision=bfloat16 deterministic=false cuda_graphs=false --resume
    has stderr 'may differ'
}

# Large logits make the first gradients overflow, so the scale has fallen by the time of the break.
test_a_float16_run_resumes_with_its_loss_scale() {
    use_standin
    write_job
    local job=(device=cuda precision=float16 train.schedule=constant model.scale=30 memory.plan=fast --json) skipped
    train run "${job[@]}" train.steps=5
    skipped=$(jq .skipped_steps stdout)
    ((skipped > 0)) || fail "this job no longer overflows"
    (($(in_checkpoint run loss_scale) == 65536 >> skipped))
    train run "${job[@]}" --resume
    holds '.skipped_steps >= $before and .skipped_steps < .steps' --argjson before "$skipped"
    train whole "${job[@]}"
    same_runs whole run
}

test_a_float16_run_that_overflows_is_told_how_to_go_on() {
    use_standin
    write_job
    local job=(device=cuda data.std=1e-6 memory.plan=fast --resume) # pixels become 500,000
    STANDIN_CARD=t4 train_exits 1 run "${job[@]}" precision=auto
    has stderr 'Try --set precision=float32. With --resume'
    STANDIN_CARD=a100 train_exits 1 run "${job[@]}" precision=float16
    has stderr 'Try --set precision=bfloat16'
    STANDIN_CARD=a100 train run "${job[@]}" precision=bfloat16 train.steps=2
}

test_inference_runs_in_bfloat16() {
    write_job
    write_classes photos a b c
    train run
    succeeds predict --weights run --support photos --set device=cpu --json photos
    mv stdout float32.json
    succeeds predict --weights run --support photos --set device=cpu --set precision=bfloat16 --json photos
    holds '[[.predictions, $exact[0].predictions] | transpose[] | .[0].distance - .[1].distance | fabs] | max |
           . > 0 and . < 0.1 * ([$exact[0].predictions[].distance] | max)' --slurpfile exact float32.json
}

test_plan_shows_what_16_bits_would_save() {
    succeeds plan "${LARGER[@]}" --set device=cpu --set precision=bfloat16 --json
    mv stdout half.json
    succeeds plan "${LARGER[@]}" --set device=cpu --json
    holds '.in_16_bits | .precision == "bfloat16" and .peak_bytes == $half[0].peak_bytes' --slurpfile half half.json
    holds '.in_16_bits.peak_bytes < 0.6 * .peak_bytes'
    succeeds plan "${LARGER[@]}" --set device=cpu
    has stdout 'With precision=bfloat16 this plan would take'
}

test_a_job_that_does_not_fit_says_when_16_bits_would() {
    local job=("${LARGER[@]}" --set device=cpu --set train.steps=0) half
    succeeds plan "${job[@]}" --set precision=bfloat16 --json
    half=$(jq .peak_bytes stdout)
    exits 3 train "${job[@]}" --set memory.budget="$half"
    has stderr 'In 16 bits it would fit'
    exits 3 train "${job[@]}" --set memory.budget=$((half - 1))
    lacks stderr '16 bits'
    succeeds train "${job[@]}" --set memory.budget="$half" --set precision=bfloat16
}

run_tests
