# The test cases that may be skipped in CI, and when. Any other skip fails its stage.
# shellcheck shell=bash

lacks_instructions() {
    ! grep -qw "$1" /proc/cpuinfo
}

has_gpu() {
    [[ $(nvidia-smi --list-gpus 2>/dev/null) == GPU* ]]
}

# may_skip STAGE CASE, which is named as list_skips names it, or by pytest's node id.
may_skip() {
    local sanitised=false
    [[ $1 != sanitizers ]] || sanitised=true
    case $2 in
    backend.*:*bf16*) lacks_instructions avx512_bf16 ;;
    backend.*:*amx*) lacks_instructions amx_bf16 ;;
    backend.*:*avx512*) lacks_instructions avx512f ;;
    cuda.card:*) ! has_gpu ;;
    cuda.loading:test_a_missing_driver_is_an_error) has_gpu ;;
    # A sanitised program does not start under ulimit -v, and holds on to freed memory.
    *:test_only_train_tightens_its_plan_to_free_memory) $sanitised ;;
    *:test_eval_counts_its_features) $sanitised ;;
    *:test_free_memory_limits_predict_and_embed_too) $sanitised ;;
    *:test_the_threads_stacks_count_against_ulimit_v) $sanitised ;;
    *:test_more_threads_than_can_be_started_are_refused) $sanitised ;;
    *:test_memory_does_not_grow_with_the_steps) $sanitised ;;
    train.resume:test_a_closed_terminal_and_a_schedulers_warnings_save_too) [[ -n $(trap -p HUP) ]] ;;
    ranks.alone:test_cores_that_open_mpi_5_leaves_idle_get_a_note) (($(nproc) == 1)) ;;
    # These two are about Open MPI.
    ranks.together:test_a_rank_that_mpi_does_not_see_is_an_error) [[ $1 == mpich ]] ;;
    ranks.faults:test_open_mpi_then_ends_with_our_status) [[ $1 == mpich ]] ;;
    ranks.network:*) ! unshare --net --uts true 2>/dev/null ;;
    */test_images.py::test_other_images_decode_to_pillows_pixels) [[ ! -v FSL_IMAGES ]] ;;
    */test_published_weights.py*) [[ ! -v FSL_THOROUGH ]] ;;
    cuda.* | *nccl* | *stand_in* | *cuda* | *gpu*) ! command -v nvcc >/dev/null ;;
    *) false ;;
    esac
}

# expect_skips STAGE reads the skipped cases, one a line.
expect_skips() {
    local name status=0
    while read -r name; do
        may_skip "$1" "$name" && continue
        echo "$name was skipped, which .ci/skips.sh does not expect" >&2
        status=1
    done
    return $status
}
