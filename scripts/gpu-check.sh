#!/usr/bin/env bash
# Builds fsltrain, checks it on this machine's GPU, and writes one report that you can send to us.
#   usage: scripts/gpu-check.sh [--bundle FILE] [--report FILE] [--set KEY=VALUE]...
#   --bundle  take the other libraries from a file of scripts/gpu-bundle.sh, and install nothing
#   --report  where the report goes (gpu-report.txt)
#   --set     changes the timed workloads, such as train.steps=100
# CUDA_VISIBLE_DEVICES chooses the card, and FSL_BUILD_DIR the build folder (build-gpu).

# shellcheck disable=SC2317 # `section` calls the functions
set -uo pipefail

WORKLOADS=(configs/{fsl224,standard224,episode84}.yaml)
PLANS=(reuse fast balanced)
bundle='' report=$PWD/gpu-report.txt
settings=(--set device=cuda --set train.steps=20)
while (($#)); do
    case $1:$# in
    --bundle:1 | --report:1 | --set:1) set -- --incomplete && continue ;;
    --bundle:*) bundle=$(realpath -e "$2") || exit 2 ;;
    --report:*) report=$(realpath "$2") || exit 2 ;;
    --set:*) settings+=(--set "$2") ;;
    *)
        sed -n '2,/^$/s/^# //p' "$0"
        [[ $1 == --help ]] && exit 0 || exit 2
        ;;
    esac
    shift 2
done

cd "$(dirname "$0")/.." || exit
source scripts/setup.sh
build=$(realpath -m "${FSL_BUILD_DIR:-build-gpu}")
fsltrain=$build/fsltrain
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
: >"$report" || exit 2
summary=()
failures=0

# section TITLE COMMAND... adds the command's output to the report. Status 77 is a skip.
section() {
    local title=$1 outcome
    shift
    printf '\n== %s\n' "$title" | tee -a "$report"
    "$@" 2>&1 | tee -a "$report"
    case ${PIPESTATUS[0]} in
    0) outcome=passed ;;
    77) outcome=skipped ;;
    *) outcome=FAILED failures=$((failures + 1)) ;;
    esac
    summary+=("$(printf '%-8s %s' $outcome "$title")")
    [[ $outcome != FAILED ]]
}

finish() {
    printf '%s\n' '' '== Summary' "${summary[@]}" | tee -a "$report"
    echo "The report is $report" >&2
    exit $((failures > 0))
}

describe_machine() {
    date -u
    echo "commit $(git describe --always --dirty 2>/dev/null || echo unknown)"
    grep PRETTY_NAME /etc/os-release
    uname -srm
    nvidia-smi --query-gpu=name,compute_cap,memory.total,memory.used,driver_version --format=csv
}

# Our programs find the bundle by their run path, so the machine's own programs never load its libraries.
use_bundle() {
    local usr=$build/bundle/usr triplet tool
    triplet=$(gcc -print-multiarch)
    rm -rf "$build/bundle" && mkdir -p "$build/bundle/bin" && tar -xf "$bundle" -C "$build/bundle" || return
    for tool in pkg-config jq; do
        printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$usr/lib/$triplet" "$usr/bin/$tool" \
            >"$build/bundle/bin/$tool"
        chmod +x "$build/bundle/bin/$tool"
    done
    export PATH=$build/bundle/bin:$PATH PKG_CONFIG_LIBDIR=$usr/lib/$triplet/pkgconfig CMAKE_PREFIX_PATH=$usr
    export CPATH=$usr/include:$usr/include/$triplet
    export LDFLAGS="-Wl,--disable-new-dtags,-rpath,$usr/lib/$triplet"
}

build_everything() {
    [[ -n $bundle ]] || install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" g++ || return
    cmake -B "$build" -DFSL_CUDA=ON -DFSL_TESTS=ON | grep 'CUDA module' &&
        quietly cmake --build "$build" --parallel "$(nproc)" &&
        "$fsltrain" --version
}

sanitize() {
    command -v compute-sanitizer >/dev/null || {
        echo "compute-sanitizer is not installed"
        return 77
    }
    # The libraries probe the driver with calls that may fail, which is no fault.
    compute-sanitizer --error-exitcode 1 --report-api-errors no "$@" \
        "$fsltrain" selftest --set device=cuda --small --quiet | tail -n 40
}

export_card() {
    "$fsltrain" selftest --set device=cuda --export-card "$scratch/card.json" && cat "$scratch/card.json"
}

# A row for each workload and plan: what the description predicts, what is planned, and what is measured.
measure_workloads() {
    local config workload plan job status=0 format='%-12s %-9s %13s %11s %12s %9s %7s\n'
    # shellcheck disable=SC2059
    printf "$format" workload plan 'predicted MiB' 'planned MiB' 'measured MiB' 'step ms' calls
    for config in "${WORKLOADS[@]}"; do
        workload=$(basename "$config" .yaml)
        for plan in "${PLANS[@]}"; do
            job=(--config "$config" "${settings[@]}" --set "memory.plan=$plan" --json --quiet)
            "$fsltrain" plan "${job[@]}" --gpu "$scratch/card.json" >"$scratch/predicted" || status=1
            "$fsltrain" train "${job[@]}" --set output="$scratch/$workload-$plan" >"$scratch/run" || status=1
            # shellcheck disable=SC2046,SC2059
            printf "$format" "$workload" "$plan" $(jq -sr '
                def over(unit): if . == null then "-" else (10 * . / unit | round) / 10 end;
                (.[0].peak_bytes, .[1].peak_bytes, .[1].measured_peak_bytes | over(1048576)),
                (.[1].step_seconds | over(0.001)), .[1].kernel_calls // "-"' "$scratch/predicted" "$scratch/run")
        done
    done
    return "$status"
}

compare_with_pytorch() {
    python3 -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' 2>/dev/null || {
        echo "python3 has no PyTorch that can use the GPU"
        return 77
    }
    python3 scripts/compare_pytorch.py --fsltrain "$fsltrain" "${settings[@]}" --steps 20 "${WORKLOADS[@]}"
}

section "The machine" describe_machine
[[ -z $bundle ]] || use_bundle || exit 2
section "Build" build_everything || finish
section "The card's description" export_card
section "Self-test in float32" "$fsltrain" selftest --set device=cuda --set tf32=false
section "Self-test with TF32" "$fsltrain" selftest --set device=cuda
section "Memory and speed" measure_workloads
section "Beside PyTorch" compare_with_pytorch
section "Bad memory accesses" sanitize --tool memcheck
# Only our own kernels, which all lie in unnamed namespaces.
section "Races in shared memory" sanitize --tool racecheck --kernel-name kns=_GLOBAL__N_
section "GPU tests" env -C "$build" ctest -R '^cuda\.' --parallel 4 --output-on-failure --no-tests=error
finish
