#!/usr/bin/env bash
# The peaks that docs/memory.md gives, each within a tenth, as planned for the CPU with 2 threads.
# shellcheck disable=SC2016
source "$(dirname "$0")/../cli/lib.sh"

plan() {
    local workload=$1
    shift
    succeeds plan --json --config "$FSL_SOURCE/configs/$workload.yaml" --set device=cpu --set threads=2 "$@"
}

# A jq function: whether bytes lie within a tenth of this many MiB.
readonly NEAR='def near($mib): . / 1048576 / $mib - 1 | fabs <= 0.1;'

# named_plans WORKLOAD NAIVE INPLACE REUSE FAST BALANCED MIN, in MiB
named_plans() {
    plan "$1" --set memory.plan=reuse
    holds '.peak_bytes <= 1.03 * .lower_bound_bytes and .host_bytes < 32 * 1048576'
    holds '[.plans[].peak_bytes] | . == (unique | reverse)'
    holds "$NEAR"'[.plans, $figures] | transpose | all(.[1] as $mib | .[0].peak_bytes | near($mib))' \
        --argjson figures "[$2, $3, $4, $5, $6, $7]"
    holds '.plans[3].arithmetic_ratio == 1 and .plans[4].arithmetic_ratio <= 1.3'
}

# in_bfloat16 WORKLOAD FAST BALANCED, in MiB
in_bfloat16() {
    plan "$1" --set precision=bfloat16
    holds "$NEAR"'(.plans[3].peak_bytes | near($fast)) and (.plans[4].peak_bytes | near($balanced))' \
        --argjson fast "$2" --argjson balanced "$3"
}

test_standard224() {
    named_plans standard224 4282 2744 1400 772 325 113
    in_bfloat16 standard224 456 233
}

test_fsl224() {
    named_plans fsl224 4821 2956 1456 856 350 222
    in_bfloat16 fsl224 493 227
}

test_episode84() {
    named_plans episode84 8423 5127 2478 1424 499 115
    in_bfloat16 episode84 775 310
    plan episode84 --set memory.budget=320MiB
    holds '.fits and .peak_bytes <= 320 * 1048576 and .arithmetic_ratio <= 1.1 * 1.85'
}

test_a_large_batch() {
    plan fsl224 --set train.batch_size=512 --set memory.budget=14GiB
    holds '.peak_bytes <= 14 * 1073741824 and .arithmetic_ratio <= 1.1 * 1.44'
    holds "$NEAR"'(.plans[2].peak_bytes | near(111 * 1024)) and (.plans[5].peak_bytes | near(340))'
    plan fsl224 --set train.batch_size=4096 --set memory.plan=min
    holds "$NEAR"'.peak_bytes | near(869)'
}

test_resnet50() {
    plan standard224 --set model.name=resnet50 --set train.batch_size=184 --set memory.budget=3.3GB
    holds '.peak_bytes <= 3.3e9 and .arithmetic_ratio <= 1.1 * 1.14'
}

test_the_threads_stacks_count_against_ulimit_v() {
    ulimit -v $((2 * 1048576))
    "$FSLTRAIN" --help &>/dev/null || skip "a sanitised program does not start under ulimit -v"
    plan fsl224
    mv stdout two
    plan fsl224 --set threads=202
    holds '$two[0].free_bytes - .free_bytes > 190 * 1048576' --slurpfile two two
}

test_the_kernels_threads_follow_openmps_variables() {
    local job=(plan --set device=cpu --set model.name=conv4 --set memory.plan=reuse --json)
    OMP_NUM_THREADS=5,2 succeeds "${job[@]}"
    holds '.job.threads == 5'
    OMP_NUM_THREADS=5 OMP_THREAD_LIMIT=3 succeeds "${job[@]}"
    holds '.job.threads == 3'
    OMP_NUM_THREADS=5 succeeds "${job[@]}" --set threads=4
    holds '.job.threads == 4'
    OMP_NUM_THREADS=many OMP_THREAD_LIMIT=1 succeeds "${job[@]}"
    holds '.job.threads == 1'
}

run_tests
