#!/usr/bin/env bash
# Runs the checks that are named, or all of them: includes circles format shell python tidy.
# After --except, it runs all but those that are named.
# circles and tidy need the build in build/, or from FSL_BUILD_DIR.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
build=${FSL_BUILD_DIR:-build}

files() {
    git ls-files --cached --others --exclude-standard -- "$@"
}

# forbid RULE PATTERN PATHSPEC... fails if any of the files includes a header that matches.
forbid() {
    local rule=$1 pattern=$2
    shift 2
    git grep --untracked -nE "^# *include +[\"<]($pattern)" -- "$@"
    (($? == 1)) || {
        echo "^ $rule" >&2
        return 1
    }
}

check_includes() {
    local -A may_include=(
        [base]=""
        [ranks]="base"
        [graph]="base"
        [backend]="base ranks graph"
        [plan]="base graph backend"
        [data]="base"
        [store]="base"
        [report]="base graph plan"
        [runtime]="base ranks graph backend plan"
        [weights]="base graph backend plan store runtime"
        [selftest]="base graph backend plan runtime"
        [fewshot]="base ranks graph backend plan data store report runtime weights"
        [export]="base graph backend plan data store report runtime weights fewshot"
        [train]="base ranks graph backend plan data store report runtime weights fewshot"
        [config]="base graph backend plan data runtime fewshot train"
        [job]="base ranks graph backend plan data store report runtime weights fewshot train config"
        [trainer]="base ranks graph backend plan data store report runtime weights fewshot train config job"
        [classifier]="base ranks graph backend plan data store report runtime weights fewshot export train config job"
        [library]="base graph backend plan data report runtime fewshot config job trainer classifier"
        [cli]="base ranks graph backend plan data store report runtime weights selftest fewshot export train config job trainer classifier"
    )
    local folder part other others status=0
    for folder in src/*/; do
        part=$(basename "$folder")
        others='\.\.'
        for other in "${!may_include[@]}"; do
            [[ " $part ${may_include[$part]} " == *" $other "* ]] || others+="|$other"
        done
        forbid "$part may include only: ${may_include[$part]}" "($others)/" "$folder" || status=1
    done
    forbid "only src/backend looks inside a back end" 'backend/(cpu|cuda)/' src ':!src/backend' || status=1
    forbid "only src/backend/cuda includes CUDA" 'cuda[._]|cudnn|cublas|nccl|nvml' src ':!src/backend/cuda' || status=1
    forbid "only src/ranks/mpi includes MPI" 'mpi\.h|ranks/mpi/' src ':!src/ranks/mpi' || status=1
    return $status
}

# Lists which object file uses a symbol of which other, and has tsort find any circle in that.
check_circles() {
    local objects
    objects=$(jq -r --arg sources "$PWD/src/" '.[] | select(.file | startswith($sources)) |
        "\(.directory)/\(.command | capture(" -o (?<object>[^ ]+)").object)" | select(contains("/tests/") | not)' \
        "$build/compile_commands.json") || return
    xargs -d '\n' nm --print-file-name --extern-only <<<"$objects" | awk '
        { sub(/:.*/, "", $1) }
        $(NF - 1) == "U" { users[$NF] = users[$NF] " " $1 }
        $(NF - 1) ~ /[TDRB]/ { home[$NF] = $1 }
        END { for (symbol in home) for (n = split(users[symbol], user, " "); n; n--) print user[n], home[symbol] }' |
        tsort >/dev/null
}

check_format() {
    files '*.c' '*.h' '*.cu' '*.cuh' '*.cpp' | xargs clang-format --dry-run --Werror
}

check_shell() {
    files '*.sh' .ci/run | xargs shellcheck --external-sources --source-path=SCRIPTDIR
}

check_python() {
    ruff check --quiet . && ruff format --quiet --diff . && files 'scripts/*.py' 'python/*.py' 'examples/*.py' | xargs mypy
}

# The vector kernels are compiled for three instruction sets, and are by far the slowest to analyse. They
# differ only in a header, so one small file is checked for all three and the rest for AVX2.
check_tidy() {
    local compiled commands=$build/tidy
    mkdir -p "$commands"
    jq 'map(select((.command | test("FSL_SIMD_(BASELINE|AVX512)") | not) or (.file | endswith("/elementwise.c"))))' \
        "$build/compile_commands.json" >"$commands/compile_commands.json" || return
    compiled=$(jq -r '.[].file' "$commands/compile_commands.json" | grep -E "^$PWD/(src|tests)/.*\.c$" | sort -u) || return
    # The analyser's checks for other languages and systems cannot fire here, but are asked at each of its steps.
    local foreign=(-clang-analyzer-{'*osx','*cplusplus',fuchsia,webkit,nullability,optin.performance.GCD}'*')
    # By default it follows 225,000 steps of a function's paths, which would take a quarter of CI's time.
    local steps=25000
    [[ ! -v FSL_THOROUGH ]] || steps=225000
    export GLIBC_TUNABLES=glibc.malloc.hugetlb=1 # huge pages, for its large graphs
    xargs -d '\n' -n 4 -P "$(nproc)" clang-tidy -p "$commands" --quiet --extra-arg=-w \
        --extra-arg={-Xclang,-analyzer-config,-Xclang,"max-nodes=$steps"} \
        --checks="$(IFS=, && echo "${foreign[*]}")" <<<"$compiled" 2>&1 |
        sed '/warnings\? generated\.$/d'
}

left_out=
if [[ ${1:-} == --except ]]; then
    left_out=" ${*:2} "
    set --
fi
(($#)) || set -- includes circles format shell python tidy
failed=()
for check in "$@"; do
    [[ $left_out != *" $check "* ]] || continue
    echo "lint: $check"
    ("check_$check") || failed+=("$check")
done
((${#failed[@]} == 0)) || {
    echo "failed: ${failed[*]}" >&2
    exit 1
}
