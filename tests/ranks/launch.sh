#!/usr/bin/env bash
# mpirun as the tests need it: as root, with more processes than cores, and on this machine alone.
# FSL_MPIRUN names another launcher, such as mpirun.mpich.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=${OMPI_MCA_btl:-self,vader} OMPI_MCA_odls_base_sigkill_timeout=0
# MPI itself leaks. test_alone.sh takes our own code through the leak check.
export ASAN_OPTIONS=detect_leaks=0
exec "${FSL_MPIRUN:-mpirun}" "$@"
