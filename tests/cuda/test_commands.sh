#!/usr/bin/env bash
# The program's commands on the stand-in.
source "$(dirname "$0")/lib.sh"

SMALL_JOB=(--set model.name=conv4 --set data.train=glyphs --set data.image_size=16 --set data.channels=1
    --set episode.ways=3 --set episode.shots=2 --set episode.queries=2 --set eval.queries=2 --set eval.episodes=2
    --set train.steps=4 --set eval.every=2 --set train.lr=0.001 --set memory.plan=fast --set tf32=false --json)

test_training_with_validation_gives_the_cpus_result() {
    use_standin
    succeeds train "${SMALL_JOB[@]}" --set device=cpu --set output=cpu
    mv stdout cpu.json
    local order
    for order in forward reverse; do
        STANDIN_ORDER=$order succeeds train "${SMALL_JOB[@]}" --set device=cuda --set output=$order
        # shellcheck disable=SC2016
        holds '.device == "cuda:0" and (.loss / $cpu[0].loss - 1 | fabs) < 1e-3 and
               .test.accuracy == $cpu[0].test.accuracy' --slurpfile cpu cpu.json
    done
    same_files forward/model.safetensors reverse/model.safetensors
}

test_a_failed_capture_warns_and_changes_no_bit() {
    use_standin
    succeeds train "${SMALL_JOB[@]}" --set device=cuda --set output=replayed
    lacks stderr "CUDA graph"
    STANDIN_CAPTURE=fails succeeds train "${SMALL_JOB[@]}" --set device=cuda --set output=failed
    has stderr "could not be captured as a CUDA graph"
    STANDIN_CAPTURE=fails succeeds train "${SMALL_JOB[@]}" --set device=cuda --set output=off --set cuda_graphs=false
    lacks stderr "CUDA graph"
    same_files replayed/model.safetensors failed/model.safetensors
    same_files replayed/model.safetensors off/model.safetensors
}

test_steps_in_16_bits_match_the_reference() {
    use_standin
    succeeds selftest --set device=cuda --small --only training --precision bfloat16
    STANDIN_CARD=t4 succeeds selftest --set device=cuda --small --only training --precision float16
}

test_only_a_card_that_has_tf32_gets_its_tolerances() {
    use_standin
    local check=(selftest --set device=cuda --small --only "conv forward, cudnn-first" --precision float32 --json)
    succeeds "${check[@]}"
    holds '.checks[0].tolerance == 5e-3'
    STANDIN_CARD=t4 succeeds "${check[@]}"
    holds '.checks[0].tolerance == 1e-4'
}

test_auto_precision_suits_the_card() {
    use_standin
    succeeds train "${SMALL_JOB[@]}" --set device=cuda --set precision=auto --set output=new
    holds '.precision == "bfloat16" and .engine_changes == []'
    STANDIN_CARD=t4 succeeds train "${SMALL_JOB[@]}" --set device=cuda --set precision=auto --set output=turing
    holds '.precision == "float16"'
    STANDIN_CARD=t4 refuses float16 train "${SMALL_JOB[@]}" --set device=cuda --set precision=bfloat16
}

test_the_measured_peak_is_the_drivers_or_null() {
    use_standin
    succeeds train "${SMALL_JOB[@]}" --set device=cuda --set output=with
    holds '.measured_peak_bytes == .peak_bytes + 300 * 1048576' # the stand-in's context
    STANDIN_NVML=missing succeeds train "${SMALL_JOB[@]}" --set device=cuda --set output=without
    holds 'has("measured_peak_bytes") and .measured_peak_bytes == null'
}

test_a_card_that_another_process_fills_is_explained() {
    use_standin
    STANDIN_MEMORY=8GB STANDIN_HELD=6.2GB exits 3 train --config "$FSL_SOURCE/configs/fsl224.yaml" \
        --set device=cuda --set memory.plan=reuse
    has stderr "of 7.45 GiB is free"
    has stderr "other processes hold 5.77 GiB (6.2 GB)"
    has stderr "would fit"
}

test_an_exported_card_can_be_planned_for() {
    use_standin
    STANDIN_CARD=a100 succeeds selftest --set device=cuda --export-card card.json
    unset FSLTRAIN_CUDA_MODULE
    succeeds plan --gpu a100 --set memory.plan=reuse --json
    mv stdout known.json
    succeeds plan --gpu card.json --set memory.plan=reuse --json
    # shellcheck disable=SC2016
    holds '.peak_bytes == $known[0].peak_bytes' --slurpfile known known.json
    refuses "only a GPU" selftest --set device=cpu --export-card cpu.json
}

test_two_pinned_batches_count_as_host_memory() {
    use_standin
    succeeds plan "${SMALL_JOB[@]}" --set device=cpu
    mv stdout cpu.json
    succeeds plan "${SMALL_JOB[@]}" --set device=cuda
    # shellcheck disable=SC2016
    holds '.host_bytes - $cpu[0].host_bytes == 2 * 12 * (16 * 16 + 4)' --slurpfile cpu cpu.json
}

run_tests
