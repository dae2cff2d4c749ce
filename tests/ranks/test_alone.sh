#!/usr/bin/env bash
# All that needs no MPI: forecasts, a group of one, and launchers that cannot serve.
# shellcheck disable=SC2016
source "$(dirname "$0")/lib.sh"

without_mpi() {
    mkdir bin
    cp "$FSLTRAIN" bin/
    FSLTRAIN=$PWD/bin/fsltrain
    unset FSLTRAIN_MPI_MODULE
}

test_the_key_without_a_launcher_changes_no_bit() {
    write_job
    without_mpi
    train plain threads=2
    train alone threads=2 distributed=true --json
    has stderr "it is the only process"
    holds '.ranks == 1 and .collectives == 0 and .exchanged_bytes == 0'
    same_tensors plain/checkpoint.safetensors alone/checkpoint.safetensors
}

test_a_launcher_without_the_module_is_an_error() {
    write_job
    without_mpi
    SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 train_exits 1 run distributed=true
    has stderr "has no MPI module"
    SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 train separate
    has stderr "srun started 4 processes, and each is a job of its own; with --set distributed=true"
    SLURM_NTASKS=4 SLURM_PROCID=0 train in-a-batch-script
    lacks stderr distributed
}

test_prterun_without_the_key_gets_one_note() {
    write_job
    PRTE_LAUNCHED=1 PMIX_RANK=1 train second
    has stderr "prterun started several processes, and each is a job of its own"
    PRTE_LAUNCHED=1 PMIX_RANK=0 train first
    lacks stderr "a job of its own"
}

test_cores_that_open_mpi_5_leaves_idle_get_a_note() {
    local cores core key
    cores=$(env -u OMP_NUM_THREADS nproc)
    core=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
    ((cores > 1)) || skip "there is one core"
    write_job
    export PRTE_LAUNCHED=1 PMIX_RANK=0 OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1
    for key in true false; do
        arguments_for "bound-$key" distributed=$key
        taskset -c "$core" "$FSLTRAIN" "${arguments[@]}" >stdout 2>stderr
        has_once stderr "to 1 of this machine's $cores cores; to use them all, give it --bind-to none"
        train "free-$key" distributed=$key
        lacks stderr bind-to
    done
}

test_torchrun_is_told_of_mpirun() {
    write_job
    TORCHELASTIC_RUN_ID=1 RANK=0 WORLD_SIZE=2 train_exits 2 run distributed=true
    has stderr "use mpirun -n 2"
}

# ResNet-18 has 20 convolutions of 11,166,912 weights, and 20 BatchNorms of 4,800 channels in all.
test_plan_counts_what_resnet18_exchanges() {
    without_mpi
    local job=(--config "$FSL_SOURCE/configs/standard224.yaml" --set device=cpu --set threads=1 --set memory.plan=fast --json)
    succeeds plan "${job[@]}"
    mv stdout one.json
    succeeds plan "${job[@]}" --ranks 2
    holds '.ranks == 2 and .batch_size == 64 and .collectives == 20 + 2 * 20 + 1 and
           .exchanged_bytes == 4 * 11166912 + 2 * 16 * 4800 + 4 * 64 * 512'
    holds '.bytes_by_kind.stored > 0 and .bytes_by_kind.stored <= 0.55 * $one[0].bytes_by_kind.stored' --slurpfile one one.json
}

test_sweep_takes_ranks() {
    write_job
    without_mpi
    succeeds sweep --config job.yaml --set model.head=linear --set memory.budget=2MiB --plans fast --ranks 8 --json
    holds '(.rows | length > 0) and all(.rows[]; .ranks == 8 and .batch_size >= 8 and .exchanged_bytes > 0)'
    succeeds sweep --config job.yaml --batch-sizes 16 --plans fast --ranks 8 --csv rows.csv
    has stdout "fits  exchanged"
    grep -q ',8,[1-9][0-9]*$' rows.csv
    refuses "8 processes cannot share a batch of 4 images" sweep --config job.yaml --batch-sizes 4,16 --ranks 8
    refuses "cannot measure --ranks" sweep --config job.yaml --ranks 2 --measure
    refuses "--ranks" plan --config job.yaml --ranks 0
}

run_tests
