#!/usr/bin/env bash
# Builds fsltrain, checks it on this machine's GPU, and writes one report that you can send to us.
#   usage: scripts/gpu-check.sh [OPTION]... [SECTION]...
#   SECTION          run only these; by default all of them, the most telling first
#   --list           name the sections and their time limits
#   --minutes N      start nothing after N minutes, and stop what is running (8)
#   --no-limits      let every section run to its end
#   --report FILE    where the report goes (gpu-report.txt); it is written as the run goes
#   --bundle FILE    take the other libraries from a file of scripts/gpu-bundle.sh, and install nothing
#   --set KEY=VALUE  change every job, such as train.batch_size=128 for a small card
# CUDA_VISIBLE_DEVICES chooses the card, and FSL_BUILD_DIR the build folder (build-gpu).

set -uo pipefail

# Name, seconds and title. Each is a function of scripts/gpu-sections.sh.
SECTIONS=(
    "machine    10 The machine"
    "build     240 Build"
    "kernels   120 Every kernel and a few steps beside the reference, in each precision"
    "plans     120 One step of reuse, fast and balanced at batch 256, tensor by tensor"
    "learning   60 A short run must learn, in each precision"
    "repeats    30 A run repeats bit for bit, with and without CUDA graphs"
    "nccl       60 A run on all the cards, through NCCL, beside one on a single card"
    "card       10 The card's description"
    "pytorch   120 Beside PyTorch at batch 256"
    "workloads  90 Predicted and measured memory, and speed"
    "strict     60 Kernels and plans in float32 without TF32"
    "compiled  150 Beside torch.compile at batch 256"
    "memcheck   60 Bad memory accesses"
    "racecheck  60 Races in shared memory"
)

usage() {
    sed -n '2,/^$/s/^# //p' "$0"
    exit "$1"
}

is_section() {
    grep -qxF -- "$1" < <(printf '%s\n' "${SECTIONS[@]%% *}") # in a pipe, grep's early end could fail printf
}

bundle='' report=$PWD/gpu-report.txt deadline=$((8 * 60)) limited=true
chosen=() settings=()
while (($#)); do
    case $1:$# in
    --bundle:1 | --report:1 | --set:1 | --minutes:1) usage 2 >&2 ;;
    --bundle:*) bundle=$(realpath -e "$2") && shift || exit 2 ;;
    --report:*) report=$(realpath "$2") && shift || exit 2 ;;
    --set:*) settings+=(--set "$2") && shift ;;
    --minutes:*)
        [[ $2 =~ ^[1-9][0-9]{0,3}$ ]] || usage 2 >&2
        deadline=$(($2 * 60)) && shift
        ;;
    --no-limits:*) limited=false ;;
    --list:*) printf '%s\n' "section    s  shows" "${SECTIONS[@]}" && exit 0 ;;
    --help:*) usage 0 ;;
    -*) usage 2 >&2 ;;
    *)
        is_section "$1" || { echo "There is no section '$1'; --list names them." >&2 && exit 2; }
        chosen+=("$1")
        ;;
    esac
    shift
done

FSL_BUILD_DIR=$(realpath -m "${FSL_BUILD_DIR:-$(dirname "$0")/../build-gpu}")
cd "$(dirname "$0")/.." || exit
source scripts/setup.sh
FSL_SCRATCH=$(mktemp -d) || exit
export FSL_BUILD_DIR FSL_SCRATCH
trap 'rm -rf "$FSL_SCRATCH"' EXIT
: >"$report" || exit 2
summary=() unfinished=() failed=false interrupted=false running=''

# A program that is missing is built even if that section was not chosen.
is_chosen() {
    ((${#chosen[@]} == 0)) || [[ " ${chosen[*]} " == *" $1 "* ]] ||
        [[ $1 == build && ! -x $FSL_BUILD_DIR/fsltrain ]]
}

# Our programs find the bundle by their run path, so the machine's own programs never load its libraries.
# CMake unpacks it, since tar would need xz, and finds `make` in it.
use_bundle() {
    local folder=$FSL_BUILD_DIR/bundle triplet tool
    local usr=$folder/usr
    triplet=$(gcc -print-multiarch)
    rm -rf "$folder" && mkdir -p "$folder/bin" && (cd "$folder" && cmake -E tar xf "$bundle") || return
    for tool in pkg-config jq mpiexec.hydra; do
        printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$usr/lib/$triplet" "$usr/bin/$tool" \
            >"$folder/bin/$tool"
        chmod +x "$folder/bin/$tool"
    done
    mv "$folder/bin/mpiexec.hydra" "$folder/bin/mpiexec"
    export FSL_BUNDLED_MPICH=$usr/lib/$triplet/libmpich.so.12 FSL_BUNDLED_MPI_HEADERS=$usr/include/$triplet/mpich
    export PATH=$folder/bin:$PATH PKG_CONFIG_LIBDIR=$usr/lib/$triplet/pkgconfig CMAKE_PREFIX_PATH=$usr
    export PKG_CONFIG=$folder/bin/pkg-config # or CMake takes the bare one from its prefix
    export CPATH=$usr/include:$usr/include/$triplet
    export LDFLAGS="-Wl,--disable-new-dtags,-rpath,$usr/lib/$triplet"
}

# run_for SECONDS NAME gives the section's status, or 124 if it was stopped. `timeout` ends all that it started.
run_for() {
    local status copier
    mkfifo "$FSL_SCRATCH/$2.output" || return
    tee -a "$report" <"$FSL_SCRATCH/$2.output" &
    copier=$!
    timeout --kill-after=3 "$1" bash scripts/gpu-sections.sh "$2" "${settings[@]}" &>"$FSL_SCRATCH/$2.output" &
    running=$!
    wait "$running"
    status=$?
    running=''
    wait "$copier"
    return "$status"
}

# Sets `outcome`.
run_section() {
    local name=$1 limit=$2 title=$3 started=$SECONDS
    ((limit <= deadline - SECONDS)) || limit=$((deadline - SECONDS))
    $limited || limit=$((24 * 3600))
    outcome='not run'
    if ((limit > 0)) && ! $interrupted; then
        printf '\n== %s: %s\n' "$name" "$title" | tee -a "$report"
        run_for "$limit" "$name"
        case $? in
        0) outcome=passed ;;
        77) outcome=skipped ;;
        *) outcome=FAILED ;;
        esac
        if [[ $outcome == FAILED ]] && { $interrupted || ((SECONDS - started >= limit)); }; then outcome=STOPPED; fi
        echo "-- $outcome after $((SECONDS - started)) s" | tee -a "$report"
    fi
    case $outcome in
    FAILED) failed=true ;;
    STOPPED | 'not run') unfinished+=("$name") ;;
    esac
    summary+=("$(printf '%-8s %4d s  %-10s %s' "$outcome" $((SECONDS - started)) "$name" "$title")")
}

if [[ -n $bundle ]]; then
    use_bundle || exit 2
elif is_chosen build; then
    install_packages "${BUILD_PACKAGES[@]}" jq g++ || exit 2
fi

trap 'interrupted=true; [[ -z $running ]] || kill "$running"' INT TERM
((${#settings[@]} == 0)) || echo "Every job has ${settings[*]}" | tee -a "$report"
for section in "${SECTIONS[@]}"; do
    read -r name limit title <<<"$section"
    is_chosen "$name" || continue
    run_section "$name" "$limit" "$title"
    [[ $name != build || $outcome == passed ]] || break
done

printf '%s\n' '' "== Summary, after $SECONDS s" "${summary[@]}" | tee -a "$report"
if ((${#unfinished[@]})); then
    echo "To finish: scripts/gpu-check.sh --no-limits --report rest.txt ${unfinished[*]}" | tee -a "$report"
fi
echo "The report is $report" >&2
# A check that did not end has not passed.
! $failed && ((${#unfinished[@]} == 0))
