#!/usr/bin/env bash
# scripts/gpu-check.sh, with the CPU and small jobs in place of a card.
source "$(dirname "$0")/../cli/lib.sh"

SMALL=(--set device=cpu --set threads=1 --set model.name=conv4 --set data.image_size=16 --set train.batch_size=4
    --set episode.ways=3 --set episode.shots=1 --set episode.queries=2)

# checks STATUS ARGUMENT... runs the script with the program that is already built.
checks() {
    local expected=$1 status=0
    shift
    FSL_BUILD_DIR=${BUILD:-$(dirname "$FSLTRAIN")} "$FSL_SOURCE/scripts/gpu-check.sh" --report report "$@" \
        >stdout 2>stderr || status=$?
    ((status == expected)) || fail "gpu-check.sh $*: exit status $status, expected $expected"
}

test_chosen_sections_run_in_the_scripts_order() {
    checks 0 --no-limits "${SMALL[@]}" repeats plans
    [[ $(sed -n 's/^== \([a-z]*\):.*/\1/p' report | paste -sd,) == plans,repeats ]] || fail "other sections ran"
    has report "balanced beside reuse, bfloat16"
    has report "bfloat16: the same bytes"
    same_files report stdout
    checks 2 nonsense
    has stderr "no section 'nonsense'"
}

test_the_nccl_section_takes_as_many_processes_as_there_are_cards() {
    local build
    build=$(dirname "$FSLTRAIN")
    [[ -f $build/tests/cuda/standin/nccl_count.so && -f $build/libfsltrain-mpi.so ]] || skip "this needs MPI and the stand-in"
    export FSLTRAIN_CUDA_MODULE=$build/tests/cuda/standin/standin.so STANDIN_CARDS=2 ASAN_OPTIONS=detect_leaks=0
    local small=(--no-limits --set "model.name=$FSL_SOURCE/tests/fixtures/tiny.yaml" --set data.image_size=12
        --set train.batch_size=5)
    CUDA_VISIBLE_DEVICES=0,1 checks 0 "${small[@]}" nccl
    has report "2 of cuda:0: loss"
    lacks report "makes no NCCL sum"
    CUDA_VISIBLE_DEVICES=0 STANDIN_NCCL=missing checks 1 "${small[@]}" nccl
    has report "One card makes no NCCL sum"
    has report "libnccl.so.2 does not load"
}

test_a_run_that_does_not_learn_fails() {
    checks 1 --no-limits "${SMALL[@]}" --set train.lr=1e-12 --set eval.queries=1 learning repeats
    has report "FAILED: in bfloat16 it did not gain"
    grep -q '^passed .* repeats' report || fail "a failure stopped the later sections"
}

# The shortest limit is ten seconds, so a copy of the scripts is given shorter ones.
test_a_section_that_hangs_is_stopped_and_keeps_its_output() {
    mkdir program copy
    printf '%s\n' '#!/bin/sh' 'echo started' 'exec sleep 600' >program/fsltrain
    chmod +x program/fsltrain
    cp -r "$FSL_SOURCE/scripts" copy
    sed -i 's/^    "\(kernels\|plans\) *[0-9]*/    "\1 1/' copy/scripts/gpu-check.sh
    FSL_SOURCE=$PWD/copy BUILD=program checks 1 kernels plans
    [[ $(grep -c '^started$' report) == 2 && $(grep -c '^STOPPED' report) == 2 ]] || fail "both should be stopped"
    has report "--no-limits --report rest.txt kernels plans"
}

run_tests
