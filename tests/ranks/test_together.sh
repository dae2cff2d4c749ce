#!/usr/bin/env bash
# Several processes give one process's result. tests/pytorch holds their gradients to PyTorch's.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

# like_one RANKS [KEY=VALUE]...
like_one() {
    rm -rf one several
    train one "${@:2}" --json
    mv stdout one.json
    together "$1" several "${@:2}" --json
    same_metrics one several
    holds '.ranks == $ranks and .batch_size == $one[0].batch_size and .test == $one[0].test and .test.accuracy > 0' \
        --argjson ranks "$1" --slurpfile one one.json
}

test_even_and_uneven_shares_of_an_episode() {
    write_job
    like_one 2
    like_one 5 memory.plan=min eval.flip=true
}

# The last batch of each pass over the 24 images leaves a process with none.
test_one_image_each_with_the_linear_head_on_files() {
    write_job
    write_classes photos a b c d
    write_classes other a b c d
    like_one 5 model.head=linear train.batch_size=5 data.train=photos data.val=other data.test=other eval.flip=true
    holds '.test.classifier.images == 24 and .test.all_classes.images == 24'
    together_exits 2 3 run model.head=linear train.batch_size=2
    was_refused_for "3 processes cannot share a batch of 2 images"
}

test_frozen_statistics_and_a_budget() {
    write_job
    succeeds plan --config job.yaml --ranks 3 --set memory.plan=min --set model.freeze_bn=true --json
    local least
    least=$(jq .peak_bytes stdout)
    together 3 tight model.freeze_bn=true "memory.budget=$least" --json
    holds '.peak_bytes <= $least' --argjson least "$least"
    train one model.freeze_bn=true
    same_metrics one tight
}

test_a_rerun_has_the_same_bits_and_one_process_prints() {
    write_job
    together 3 first threads=2 precision=bfloat16 train.momentum=0.5
    has_once stderr "has no effect without"
    has_once stderr "step 5: validation"
    has_once stdout "Each of 3 processes takes 4 images"
    has_once stdout "weights  "
    together 3 second threads=2 precision=bfloat16 train.momentum=0.5
    same_runs first second
}

test_plan_predicts_a_process() {
    write_job
    succeeds plan --config job.yaml --ranks 5 --json
    mv stdout plan.json
    together 5 run --json
    holds '[.ranks, .peak_bytes, .exchanged_bytes, .collectives] == ($plan[0] | [5, .peak_bytes, .exchanged_bytes, .collectives])' \
        --slurpfile plan plan.json
}

test_a_checkpoint_resumes_with_any_number() {
    write_job
    train whole train.schedule=constant
    together 2 run train.schedule=constant train.steps=5
    train run train.schedule=constant train.steps=10 --resume
    has stderr "; 2 processes"
    together 3 run train.schedule=constant --resume
    has_once stderr "resuming after step 10"
    same_metrics whole run
    together 2 run train.schedule=constant --resume --json
    has_once stderr "is finished"
    holds '.ranks == 3'
}

test_only_the_first_process_needs_the_folder() {
    write_job
    mkdir elsewhere
    cp ./*.yaml elsewhere
    only_in 1 'set -- env -C elsewhere "$@"'
    together 2 run --json
    holds '.test.accuracy > 0'
    [[ ! -e elsewhere/run ]]
    together_exits 2 2 run train.steps=20 --resume
    has stderr "process 1: it has no checkpoint to resume, but process 0 has a checkpoint of step 12"
}

test_each_takes_a_share_of_the_cores_and_the_memory() {
    needs_mpi
    write_job
    sed -i /^threads/d job.yaml
    unset OMP_NUM_THREADS
    train one --json
    mv stdout one.json
    local cores
    cores=$(sed -n 's/^threads: //p' one/config.yaml)
    together 2 two --json
    has two/config.yaml "threads: $((cores > 1 ? cores / 2 : 1))"
    holds '.free_bytes < 0.6 * $one[0].free_bytes' --slurpfile one one.json
    # Open MPI would hold a single process to one core.
    arguments_for unbound distributed=true
    "$LAUNCH" -n 1 "$FSLTRAIN" "${arguments[@]}" >stdout
    has unbound/config.yaml "threads: $cores"
}

# Open MPI 5's prterun gives only the rank, and an MPI that cannot talk to it takes each process for the first.
test_a_rank_that_mpi_does_not_see_is_an_error() {
    needs_open_mpi
    write_job
    export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self ASAN_OPTIONS=detect_leaks=0
    PRTE_LAUNCHED=1 PMIX_RANK=1 train_exits 1 run distributed=true
    was_refused_for "prterun started this as process 1, but Open MPI"
    # As in an interactive job of SLURM's, whose shell is one task.
    SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0 PRTE_LAUNCHED=1 PMIX_RANK=1 train_exits 1 run distributed=true
    was_refused_for "takes it for process 0 of 1"
    SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 train_exits 1 run distributed=true
    was_refused_for "srun started 4 processes, but Open MPI"
}

test_without_the_key_they_stay_separate_jobs() {
    needs_mpi
    write_job
    "$LAUNCH" -n 2 "$FSLTRAIN" --config job.yaml --json >stdout 2>stderr
    has_once stderr "--set distributed=true"
    (($(find runs -name result.json | wc -l) == 2))
    jq -es 'map(.ranks) == [1, 1]' runs/*/result.json >/dev/null
}

run_tests
