#!/usr/bin/env bash
# Repeats the tables of docs/inference.md and docs/models.md: each recipe's accuracy and time on some sets of photos.
set -euo pipefail

usage() {
    cat <<'END'
usage: scripts/score-recipes.sh OUTPUT SET...

Trains each recipe on SET/photos, labels SET/new, and prints a table. Both hold a folder for each class. Of a set that
has SET/images instead, the first five files of each class are its photos and the rest are new.

The runs go into OUTPUT, and those that are finished there are not repeated. It needs jq. FSLTRAIN names the program,
and ROWS the rows: names of files in configs/, or names of models/fetch.sh for those weights without training.
END
}

if (($# < 2)); then
    usage >&2
    exit 2
fi
root=$(realpath "$(dirname "$0")/..")
program=$(realpath "${FSLTRAIN:-$root/build/fsltrain}")
read -r -a rows <<<"${ROWS:-photos dinov2-small photos-dinov2}"
mkdir -p -- "$1"
output=$(realpath -- "$1")
mapfile -t sets < <(realpath --canonicalize-existing -- "${@:2}")
((${#sets[@]} == $# - 1)) || exit 2
cd "$root"
export LC_ALL=C                # for the order of files
export OMP_WAIT_POLICY=passive # so that a thread's waiting is not counted as work

# Prints the folder that has the set's `photos` and `new`.
parts_of() {
    local parts class files
    if [[ ! -d $1/images ]]; then
        echo "$1"
        return
    fi
    parts=$output/sets/$(basename "$1")
    for class in "$1"/images/*/; do
        files=("$class"*)
        class=$(basename "$class")
        mkdir -p "$parts/photos/$class" "$parts/new/$class"
        ln -sf -t "$parts/photos/$class" "${files[@]:0:5}"
        ln -sf -t "$parts/new/$class" "${files[@]:5}"
    done
    echo "$parts"
}

# run ROW SET leaves the percentage right, the CPU's seconds and the clock's in the run's file `score`.
run() {
    local config=configs/$1.yaml weights=$1 run parts options=() TIMEFORMAT='%U %S %R'
    run=$output/$1/$(basename "$2")
    [[ ! -s $run/score ]] || return 0
    if [[ -f $config ]]; then
        weights=$(sed -n 's,^  weights: models/\(.*\)\.safetensors.*,\1,p' "$config")
    else
        config=configs/photos-dinov2.yaml
        options=(--set "model.name=${1%-tv}" --set "model.weights=models/$1.safetensors" --set model.freeze=[]
            --set train.steps=0)
    fi
    models/fetch.sh "$weights" >/dev/null
    parts=$(parts_of "$2")
    rm -rf "$run"
    mkdir -p "$run"
    echo "$1 on $(basename "$2")" >&2
    {
        time "$program" --config "$config" --set data.train="$parts/photos" --set data.test="$parts/new" \
            --set output="$run/run" "${options[@]}" --quiet >/dev/null 2>&3
    } 3>&2 2>"$run/time"
    jq -r --rawfile time "$run/time" '($time | rtrimstr("\n") | split(" ") | map(tonumber)) as [$user, $system, $clock]
        | "\(100 * .test.all_classes.accuracy) \($user + $system) \($clock)"' "$run/run/result.json" >"$run/score"
}

for row in "${rows[@]}"; do
    for set in "${sets[@]}"; do
        run "$row" "$set"
    done
done

echo "| recipe $(printf '| %s ' "${sets[@]##*/}")| mean | CPU minutes | minutes |"
for row in "${rows[@]}"; do
    for set in "${sets[@]}"; do
        cat "$output/$row/${set##*/}/score"
    done | awk -v row="$row" '
        { cells = cells sprintf("| %.1f ", $1); right += $1; cpu += $2; clock += $3 }
        END { printf "| %s %s| %.1f | %.1f | %.1f |\n", row, cells, right / NR, cpu / NR / 60, clock / NR / 60 }'
done
