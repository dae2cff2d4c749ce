#!/usr/bin/env bash
# A process that falls silent, as on a machine that has lost its power, is not noticed by the launcher. This test
# spends half a minute asleep.
source "$(dirname "$0")/lib.sh"

test_the_rest_end_within_a_minute_without_the_launchers_help() {
    write_job
    start_together 2 run train.steps=100000 eval.every=3
    await_step run 5
    kill -STOP "$(<pid.1)"
    await_status 0 60
    (($(<status.0) == 1))
    has_once stderr "process 0 has lost touch with another"
    kill -KILL "$(<pid.1)" 2>/dev/null || true
    wait "$pid" || true
    pid=
    succeeds plan --config job.yaml --set model.weights=run/checkpoint.safetensors
}

run_tests
