# What the GPU tests add to the command-line helpers.
# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/../cli/lib.sh"

BUILD=${FSL_BUILD_DIR:-$FSL_SOURCE/build}
MODULE=$BUILD/libfsltrain-cuda.so
unset FSLTRAIN_CUDA_MODULE # each test chooses its own

needs_module() {
    [[ -f $MODULE ]] || skip "the CUDA module was not built"
}

# Makes `device: cuda` the stand-in.
use_standin() {
    [[ -f $BUILD/tests/cuda/standin/standin.so ]] || skip "the stand-in was not built"
    export FSLTRAIN_CUDA_MODULE=$BUILD/tests/cuda/standin/standin.so
}

has_gpu() {
    [[ $(nvidia-smi --list-gpus 2>/dev/null) == GPU* ]]
}
