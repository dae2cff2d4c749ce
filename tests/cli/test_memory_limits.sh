#!/usr/bin/env bash
# The peaks that docs/memory.md promises, as planned for the CPU with 2 threads.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

plan() {
    local workload=$1
    shift
    succeeds plan --json --config "$FSL_SOURCE/configs/$workload.yaml" --set device=cpu --set threads=2 "$@"
}

# named_plans WORKLOAD REUSE FAST BALANCED, in MiB
named_plans() {
    plan "$1" --set memory.plan=reuse
    holds '.peak_bytes <= 1.03 * .lower_bound_bytes and .host_bytes < 32 * 1048576'
    holds '[.plans[].peak_bytes] | . == (unique | reverse)'
    holds '[.plans[].peak_bytes / 1048576] | .[2] <= $most[0] and .[3] <= $most[1] and .[4] <= $most[2]' \
        --argjson most "[$2, $3, $4]"
    holds '.plans[3].arithmetic_ratio == 1 and .plans[4].arithmetic_ratio <= 1.3'
}

test_fsl224() {
    named_plans fsl224 1510 980 480
    holds '.plans[5].peak_bytes <= 260 * 1048576'
}

test_standard224() {
    named_plans standard224 1540 980 480
}

test_episode84() {
    named_plans episode84 2580 1540 615
    plan episode84 --set memory.budget=320MiB
    holds '.fits and .peak_bytes <= 320 * 1048576 and .arithmetic_ratio <= 2.5'
}

test_a_large_batch() {
    plan fsl224 --set train.batch_size=512 --set memory.budget=14GiB
    holds '.peak_bytes <= 14 * 1073741824 and .arithmetic_ratio <= 1.7'
    mv stdout smaller
    plan fsl224 --set train.batch_size=4096 --set memory.plan=min
    holds '(.peak_bytes - $smaller[0].plans[5].peak_bytes) / (4096 - 512) < 1048576' --slurpfile smaller smaller
}

test_resnet50() {
    plan standard224 --set model.name=resnet50 --set train.batch_size=184 --set memory.budget=3.3GB
    holds '.peak_bytes <= 3.3e9 and .arithmetic_ratio <= 1.35'
}

test_the_threads_stacks_count_against_ulimit_v() {
    ulimit -v $((2 * 1048576))
    "$FSLTRAIN" --help &>/dev/null || skip "a sanitised program does not start under ulimit -v"
    export OMP_STACKSIZE=64M
    plan fsl224
    mv stdout two
    plan fsl224 --set threads=10
    holds '$two[0].free_bytes - .free_bytes > 7 * 64 * 1048576' --slurpfile two two
}

run_tests
