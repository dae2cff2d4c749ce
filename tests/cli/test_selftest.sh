#!/usr/bin/env bash
source "$(dirname "$0")/lib.sh"

test_the_cpu_passes() {
    succeeds selftest --set device=cpu --small --json
    holds '.device == "cpu" and .failures == 0 and all(.checks[]; .passed and .error <= .tolerance)'
    holds 'any(.checks[]; .name == "normalize") and any(.checks[]; .name | startswith("training, proto"))'
}

test_only_chooses_checks() {
    succeeds selftest --set device=cpu --only max_pool
    has stdout "max_pool_grad"
    has stdout "All 2 checks passed"
    succeeds selftest --set device=cpu --only max_pool_grad --json
    holds '.checks[0].cases == 7 * 3 + 1' # seven shapes in three forms, and a large one
    refuses "no check's name starts with 'pool'" selftest --set device=cpu --only pool
}

run_tests
