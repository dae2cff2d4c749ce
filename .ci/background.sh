# Named background jobs. A job's output is shown when it is waited for, and none outlives the script.
# shellcheck shell=bash

declare -A JOB_IDS=()
JOB_LOGS=$(mktemp -d)

stop_jobs() {
    local id
    for id in "${JOB_IDS[@]}"; do
        kill -- "-$id" 2>/dev/null || true
    done
    rm -rf "$JOB_LOGS"
}
trap stop_jobs EXIT

# start_job NAME COMMAND...
start_job() {
    set -m # gives it a process group, by which its children can be stopped too
    "${@:2}" </dev/null &>"$JOB_LOGS/$1" &
    set +m
    JOB_IDS[$1]=$!
}

# finish_job NAME waits for that job, if there is one, and gives its status.
finish_job() {
    [[ -v JOB_IDS[$1] ]] || return 0
    local status=0
    wait "${JOB_IDS[$1]}" || status=$?
    unset "JOB_IDS[$1]"
    cat "$JOB_LOGS/$1"
    return $status
}

# in_spare_time COMMAND..., as a job's command, makes that job give way to every other process.
in_spare_time() {
    chrt --idle --pid 0 $BASHPID 2>/dev/null || renice -n 19 -p $BASHPID >/dev/null
    "$@"
}
