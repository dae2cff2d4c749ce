#!/usr/bin/env bash
# The CUDA back end on several of the stand-in's cards, under its stand-in for NCCL.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

STAND_INS=$BUILD/tests/cuda/standin
ON_CARDS=(device=cuda tf32=false train.steps=6 eval.every=3 memory.plan=fast)

use_cards() {
    [[ -f $STAND_INS/nccl_count.so ]] || skip "the stand-in for NCCL was not built"
    export FSLTRAIN_CUDA_MODULE=$STAND_INS/standin.so STANDIN_CARDS=$1
    write_job
}

test_two_cards_give_the_result_of_one_with_and_without_graphs() {
    use_cards 2
    train one "${ON_CARDS[@]}" --json
    mv stdout one.json
    together 2 two "${ON_CARDS[@]}" --json
    holds '.ranks == 2 and .test == $one[0].test' --slurpfile one one.json
    same_metrics one two
    STANDIN_ORDER=reverse together 2 called "${ON_CARDS[@]}" cuda_graphs=false
    same_tensors two/model.safetensors called/model.safetensors
    # If one cannot capture, none may.
    only_in 1 'export STANDIN_CAPTURE=fails'
    together 2 mixed "${ON_CARDS[@]}"
    has_once stderr "could not be captured"
    same_tensors two/model.safetensors mixed/model.safetensors
}

test_one_card_goes_through_nccl_without_mpi() {
    use_cards 1
    train plain "${ON_CARDS[@]}"
    train alone "${ON_CARDS[@]}" distributed=true
    same_tensors plain/model.safetensors alone/model.safetensors
    STANDIN_NCCL=missing train_exits 1 run "${ON_CARDS[@]}" distributed=true
    has stderr "libnccl.so.2 does not load"
    STANDIN_NCCL=missing train without "${ON_CARDS[@]}"
}

test_deterministic_turns_nvls_off_unless_the_user_has_set_it() {
    use_cards 1
    local alone=("${ON_CARDS[@]}" distributed=true train.steps=1)
    export STANDIN_NCCL=switched
    unset NCCL_NVLS_ENABLE
    train repeatable "${alone[@]}"
    lacks stderr NVLS
    train varying "${alone[@]}" deterministic=false
    has stderr "would sum through NVLS"
    NCCL_NVLS_ENABLE=1 train chosen "${alone[@]}"
    has stderr "would sum through NVLS"
}

test_all_plan_for_the_card_with_least_free() {
    use_cards 2
    only_in 1 'export STANDIN_HELD=15GiB'
    together 2 crowded "${ON_CARDS[@]}" train.steps=1 --json
    holds '.free_bytes == (1024 - 300 - 64 - 384) * 1048576' # less the context, NCCL's buffers and the headroom
    only_in 1 'export STANDIN_HELD=15636MiB'
    together_exits 3 2 run "${ON_CARDS[@]}"
    was_refused_for "to the one that has least"
}

test_each_process_needs_a_card_of_its_own() {
    use_cards 1
    together_exits 2 2 run "${ON_CARDS[@]}"
    was_refused_for "its card, cuda:0, is process 0's too"
    only_in 1 'set -- "$@" --set device=cpu'
    together_exits 2 2 run "${ON_CARDS[@]}"
    was_refused_for "it has a CPU, but process 0 has a GPU"
}

# ends_badly OUTPUT [VARIABLE=VALUE of rank 1] runs two processes, of which the launcher ends the rest when one fails.
ends_badly() {
    needs_mpi
    arguments_for "$1" "${ON_CARDS[@]}" distributed=true
    local status=0
    timeout 200 "$LAUNCH" -n 1 "$FSLTRAIN" "${arguments[@]}" : -n 1 env "${@:2}" "$FSLTRAIN" "${arguments[@]}" \
        >stdout 2>stderr || status=$?
    ((status == 1)) || fail "$*: exit status $status, expected 1"
}

test_a_broken_connection_ends_all() {
    use_cards 2
    STANDIN_NCCL=breaks ends_badly run
    has stderr "an exchange with another process failed"
}

# The other is by then inside a collective, and cannot come to hear of it.
test_a_card_that_fails_within_a_step_says_so_itself() {
    use_cards 2
    ends_badly run STANDIN_FAILING=cudaGraphLaunch
    has_once stderr "cudaGraphLaunch"
}

# The first fails only once it has queued collectives that the second never will.
test_two_cards_that_fail_at_different_points_do_not_wait_for_each_other() {
    use_cards 2
    ON_CARDS+=(model.head=linear)
    STANDIN_FAILING=cublasSgemm ends_badly run STANDIN_FAILING=cudaLaunchKernelEx
    has_once stderr "error:"
}

# catches FAULT TEXT
catches() {
    FSLTRAIN_CUDA_MODULE=$STAND_INS/$1.so ends_badly "$1"
    has stderr "stand-in: $2"
}

test_the_stand_in_catches_planted_faults() {
    use_cards 2
    catches nccl_count "collective 1 is of"
    catches nccl_type "collective 2 is of"
    catches nccl_order "collective 0 is of"
    catches nccl_stream "a call waits behind a collective"
    catches nccl_blocking_wait "a call waits behind a collective"
}

run_tests
