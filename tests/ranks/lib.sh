# What the tests of several processes add to the helpers for `train`.
# shellcheck shell=bash
# shellcheck source=tests/cli/small_job.sh
source "$(dirname "${BASH_SOURCE[0]}")/../cli/small_job.sh"

BUILD=${FSL_BUILD_DIR:-$FSL_SOURCE/build}
LAUNCH=$FSL_SOURCE/tests/ranks/launch.sh
WATCHED=$FSL_SOURCE/tests/ranks/watched.sh

needs_mpi() {
    [[ -f ${FSLTRAIN_MPI_MODULE:-$BUILD/libfsltrain-mpi.so} ]] || skip "the MPI module was not built"
    command -v "${FSL_MPIRUN:-mpirun}" >/dev/null || skip "there is no mpirun"
}

needs_open_mpi() {
    needs_mpi
    [[ $("$LAUNCH" --version) == *"Open MPI"* ]] || skip "this needs Open MPI's mpirun"
}

# start_together RANKS OUTPUT [KEY=VALUE | --FLAG]... starts one job in the background, with its launcher in `pid`.
start_together() {
    needs_mpi
    ranks=$1
    rm -f pid.* status.*
    arguments_for "${@:2}" distributed=true
    "$LAUNCH" -n "$ranks" "$WATCHED" "$FSLTRAIN" "${arguments[@]}" >stdout 2>stderr &
    pid=$!
    ln -sf stderr background.err
    trap '[[ -z $pid ]] || kill -KILL $(cat pid.*) $pid 2>/dev/null' EXIT
}

# await_status RANK SECONDS
await_status() {
    local deadline=$((SECONDS + $2))
    until [[ -s status.$1 ]]; do
        ((SECONDS < deadline)) || fail "process $1 is still there after $2 s"
        sleep 0.05
    done
}

all_end_with() {
    local rank
    for ((rank = 0; rank < ranks; rank++)); do
        await_status $rank 300
        (($(<"status.$rank") == $1)) || fail "process $rank ended with $(<"status.$rank"), expected $1"
    done
    ends_with 0
}

# together_exits STATUS RANKS OUTPUT [KEY=VALUE | --FLAG]... expects that status of every process.
together_exits() {
    start_together "${@:2}"
    all_end_with "$1"
}

together() {
    together_exits 0 "$@"
}

# only_in RANK LINE has that process alone run a line of shell first. It may `set -- "$@" MORE-ARGUMENTS`.
only_in() {
    echo "$2" >"rank.$1"
}

has_once() {
    (($(grep -cF -- "$2" "$1") == 1)) || fail "$1 should have this once: $2"
}

# Each step's loss, to 1e-3, and the same validation scores.
same_metrics() {
    paste -d, "$1/metrics.csv" "$2/metrics.csv" |
        awk -F, 'NR > 1 { rows++; if (!($1 == $7 && $2 > 0 && ($2 - $8) ^ 2 < (1e-3 * $2) ^ 2 && $6 == $12)) exit 1 }
                 END { if (!rows) exit 1 }' || fail "the metrics of $1 and $2 differ: $(paste "$1/metrics.csv" "$2/metrics.csv")"
}

# The one error, and no run.
was_refused_for() {
    has_once stderr "error:"
    has stderr "$1"
    [[ ! -e run ]] || fail "a refused job left its folder"
}
