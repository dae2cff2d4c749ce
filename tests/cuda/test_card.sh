#!/usr/bin/env bash
# The tests that need a real GPU.
source "$(dirname "$0")/lib.sh"

needs_gpu() {
    needs_module
    has_gpu || skip "there is no GPU"
}

test_selftest_in_float32() {
    needs_gpu
    succeeds selftest --set device=cuda --set tf32=false
}

test_selftest_with_tf32() {
    needs_gpu
    succeeds selftest --set device=cuda
}

test_a_run_repeats_bit_for_bit() {
    needs_gpu
    local run
    for run in first second; do
        succeeds train --config "$FSL_SOURCE/configs/episode84.yaml" --set device=cuda --set output=$run
    done
    same_files first/model.safetensors second/model.safetensors
}

run_tests
