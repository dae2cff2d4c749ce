#!/usr/bin/env bash
# The sections of scripts/gpu-check.sh, which runs each as a process of its own so that it can stop it.
#   usage: gpu-sections.sh SECTION [--set KEY=VALUE]...
# It needs FSL_BUILD_DIR and FSL_SCRATCH. Status 77 is a skip.

# shellcheck disable=SC2317 # the last line calls a function by its name
set -uo pipefail
source scripts/setup.sh

section=$1
shift
fsltrain=$FSL_BUILD_DIR/fsltrain scratch=$FSL_SCRATCH
settings=(--set device=cuda "$@")
BATCH_256=(--config configs/standard224.yaml --set train.batch_size=256)
readonly SKIPPED=77

# Prints those that the device runs.
list_precisions() {
    "$fsltrain" selftest "${settings[@]}" --only rounding --json --quiet |
        jq -er '.checks[].name | (split(", ")[1] // "float32")'
}

# What `precision: auto` gives a user, or bfloat16 on a CPU.
narrow_precision() {
    list_precisions | sed -n 2p | grep .
}

section_machine() {
    date -u
    echo "commit $(git describe --always --dirty 2>/dev/null || echo unknown)"
    grep PRETTY_NAME /etc/os-release
    echo "$(uname -srm), $(nproc) cores"
    nvidia-smi --query-gpu=name,compute_cap,memory.total,memory.used,driver_version --format=csv
}

# To save time, machine code is made for this machine's cards alone.
section_build() {
    local cards options=(-DFSL_CUDA=ON -DFSL_TESTS=OFF)
    cards=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
        sed -n 's/^\([0-9]*\)\.\([0-9]\)$/\1\2-real/p' | sort -u | paste -sd';')
    [[ -z $cards || -n ${CUDAARCHS-} ]] || options+=("-DCMAKE_CUDA_ARCHITECTURES=$cards")
    [[ -z ${FSL_BUNDLED_MPICH-} ]] || options+=(-DMPI_C_LIB_NAMES=mpich "-DMPI_mpich_LIBRARY=$FSL_BUNDLED_MPICH"
        "-DMPI_C_HEADER_DIR=$FSL_BUNDLED_MPI_HEADERS" -DMPI_SKIP_COMPILER_WRAPPER=ON)
    cmake -B "$FSL_BUILD_DIR" "${options[@]}" | grep -E '(CUDA|MPI) module' &&
        quietly cmake --build "$FSL_BUILD_DIR" --parallel "$(nproc)" &&
        "$fsltrain" --version
}

section_kernels() {
    "$fsltrain" selftest "${settings[@]}"
}

section_plans() {
    "$fsltrain" selftest --plans "${BATCH_256[@]}" "${settings[@]}"
}

section_strict() {
    local strict=(selftest --precision float32) status=0
    "$fsltrain" "${strict[@]}" --plans "${BATCH_256[@]}" "${settings[@]}" --set tf32=false || status=1
    "$fsltrain" "${strict[@]}" "${settings[@]}" --set tf32=false || status=1
    return "$status"
}

# train_glyphs PRECISION STEPS prints the run's JSON.
train_glyphs() {
    "$fsltrain" train --config configs/quickstart.yaml --set eval.every=200 --set eval.episodes=200 "${settings[@]}" \
        --set "precision=$1" --set "train.steps=$2" --set "output=$scratch/glyphs-$1-$2" --json --quiet
}

# On the CPU this run gains about 40 points, give or take 2, so 25 is far from both luck and failure.
section_learning() {
    local precisions precision untrained status=0
    precisions=$(list_precisions) && untrained=$(train_glyphs float32 0 | jq -e .test.accuracy) || return 1
    jq -nr "\"untrained: \\($untrained * 1000 | round / 10)%\""
    for precision in $precisions; do
        train_glyphs "$precision" 200 >"$scratch/run" || status=1
        jq -r '"\(.precision): \((.test.accuracy // 0) * 1000 | round / 10)%, \(.skipped_steps // 0) steps dropped"' \
            "$scratch/run"
        jq -e ".test.accuracy >= $untrained + 0.25" "$scratch/run" >/dev/null || {
            echo "FAILED: in $precision it did not gain 25 points"
            status=1
        }
    done
    return "$status"
}

section_repeats() {
    local precision narrow graphs status=0
    narrow=$(narrow_precision) || return 1
    for precision in float32 "$narrow"; do
        for graphs in true false; do
            "$fsltrain" train --config configs/episode84.yaml --set memory.plan=fast --set train.steps=6 "${settings[@]}" \
                --set "precision=$precision" --set "cuda_graphs=$graphs" --set "output=$scratch/$precision-$graphs" \
                --json --quiet >/dev/null || return 1
        done
        cmp "$scratch/$precision"-{true,false}/model.safetensors && echo "$precision: the same bytes" || status=1
    done
    return "$status"
}

count_cards() {
    if [[ -n ${CUDA_VISIBLE_DEVICES-} ]]; then
        tr , '\n' <<<"$CUDA_VISIBLE_DEVICES" | grep -c .
    else
        nvidia-smi --list-gpus 2>/dev/null | grep -c ^GPU
    fi
}

# train_shared NAME PROCESSES KEY=VALUE... trains a few steps in plain float32, and leaves the run's JSON in NAME.json.
train_shared() {
    local launcher=() more=() setting
    (($2 == 1)) || launcher=(env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
        OMPI_MCA_rmaps_base_oversubscribe=1 mpiexec -n "$2")
    for setting in memory.plan=fast tf32=false precision=float32 train.steps=5 train.lr=1e-5 "output=$scratch/$1" "${@:3}"; do
        more+=(--set "$setting")
    done
    "${launcher[@]}" "$fsltrain" train --config configs/standard224.yaml "${settings[@]}" "${more[@]}" --json --quiet \
        >"$scratch/$1.json" </dev/null
}

# The rate is so low that rounding cannot part the runs.
section_nccl() {
    local cards
    cards=$(count_cards) || cards=1
    if ((cards > 1)) && ! { command -v mpiexec && [[ -f $FSL_BUILD_DIR/libfsltrain-mpi.so ]]; } >/dev/null; then
        echo "There are $cards cards but no MPI, so only one is tried; install libopenmpi-dev, or use --bundle"
        cards=1
    fi
    ((cards > 1)) || echo "One card makes no NCCL sum: this shows only that NCCL loads, starts and takes our calls"
    train_shared single 1 && train_shared replayed "$cards" distributed=true &&
        train_shared called "$cards" distributed=true cuda_graphs=false || return 1
    jq -r '"\(.ranks) of \(.device): loss \(.loss), \(.step_seconds) s a step, \(.modelled_step_seconds) modelled"' \
        "$scratch"/{single,replayed,called}.json
    jq -es ".[1].ranks == $cards and (.[1].loss / .[0].loss - 1 | fabs) < 1e-4" "$scratch"/{single,replayed}.json >/dev/null || {
        echo "FAILED: the loss is not that of a single card"
        return 1
    }
    cmp "$scratch"/{replayed,called}/model.safetensors && echo "with and without CUDA graphs: the same bytes"
}

export_card() {
    [[ -s $scratch/card.json ]] || "$fsltrain" selftest "${settings[@]}" --export-card "$scratch/card.json"
}

section_card() {
    export_card && cat "$scratch/card.json"
}

ROW_FORMAT='%-16s %-9s %-9s %13s %11s %12s %8s %11s %6s\n'

# measure NAME PRECISION PLAN JOB... prints what the card's description predicts, what is planned, and what is measured.
measure() {
    local name=$1 precision=$2 plan=$3 status=0 figures
    shift 3
    local job=("$@" --set train.steps=20 "${settings[@]}" --set "precision=$precision" --set "memory.plan=$plan" --json --quiet)
    "$fsltrain" plan "${job[@]}" --gpu "$scratch/card.json" >"$scratch/predicted" &
    "$fsltrain" train "${job[@]}" --set output="$scratch/$name-$precision-$plan" >"$scratch/run" || status=1
    wait $! || status=1
    mapfile -t figures < <(jq -sr '
        def over(unit): if . == null then "-" else (10 * . / unit | round) / 10 end;
        (.[0].peak_bytes, .[1].peak_bytes, .[1].measured_peak_bytes | over(1048576)),
        (.[1].step_seconds, .[1].modelled_step_seconds | over(0.001)), .[1].kernel_calls // "-"' \
        "$scratch/predicted" "$scratch/run")
    # shellcheck disable=SC2059
    printf "$ROW_FORMAT" "$name" "$precision" "$plan" "${figures[@]}"
    return "$status"
}

section_workloads() {
    local narrow precision plan name status=0
    export_card && narrow=$(narrow_precision) || return 1
    # shellcheck disable=SC2059
    printf "$ROW_FORMAT" workload precision plan 'predicted MiB' 'planned MiB' 'measured MiB' 'step ms' 'modelled ms' calls
    for precision in "$narrow" float32; do
        for plan in reuse fast balanced; do
            measure standard224-256 "$precision" "$plan" "${BATCH_256[@]}" || status=1
        done
    done
    for name in standard224 fsl224 episode84; do
        for plan in fast balanced; do
            measure "$name" "$narrow" "$plan" --config "configs/$name.yaml" || status=1
        done
    done
    return "$status"
}

compare_with_pytorch() {
    local device
    device=$("$fsltrain" plan --set memory.plan=reuse "${settings[@]}" --json --quiet | jq -er .device) || return 1
    python3 -c 'import sys, torch, torchvision; torch.zeros(1, device=sys.argv[1])' "$device" 2>/dev/null || {
        echo "python3 has no PyTorch and torchvision that can use $device"
        return $SKIPPED
    }
    python3 scripts/compare_pytorch.py --fsltrain "$fsltrain" --set train.batch_size=256 "${settings[@]}" --steps 20 "$@" \
        configs/standard224.yaml
}

section_pytorch() {
    local narrow
    narrow=$(narrow_precision) || return 1
    compare_with_pytorch --precisions "$narrow,float32" --pytorch plain
}

section_compiled() {
    local narrow
    narrow=$(narrow_precision) || return 1
    compare_with_pytorch --precisions "$narrow" --pytorch compiled --plans fast
}

sanitize() {
    local narrow
    command -v compute-sanitizer >/dev/null || {
        echo "compute-sanitizer is not installed"
        return $SKIPPED
    }
    narrow=$(narrow_precision) || return 1
    # The libraries probe the driver with calls that may fail, which is no fault.
    compute-sanitizer --error-exitcode 1 --report-api-errors no --print-limit 10 "$@" \
        "$fsltrain" selftest "${settings[@]}" --precision "$narrow" --small --quiet
}

section_memcheck() {
    sanitize --tool memcheck
}

# Only our own kernels, which all lie in unnamed namespaces.
section_racecheck() {
    sanitize --tool racecheck --kernel-name kns=_GLOBAL__N_
}

"section_$section"
