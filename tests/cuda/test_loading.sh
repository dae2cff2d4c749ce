#!/usr/bin/env bash
# Finding and loading the module, and what the user is told when a part is missing.
source "$(dirname "$0")/lib.sh"

ONE_CHECK=(selftest --small --only copy)

# use_fake_driver STATUS
use_fake_driver() {
    export LD_LIBRARY_PATH=$BUILD/tests/cuda/fake_driver${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} FAKE_DRIVER_STATUS=$1
}

copy_program_alone() {
    mkdir bin
    cp "$FSLTRAIN" bin/
    FSLTRAIN=$PWD/bin/fsltrain
}

test_auto_takes_the_cpu_without_loading_the_module() {
    use_fake_driver 100 # no device
    FSLTRAIN_CUDA_MODULE=$PWD/missing.so succeeds "${ONE_CHECK[@]}" --json
    has stderr "using the CPU"
    holds '.device == "cpu"'
}

test_auto_takes_a_gpu_and_says_so() {
    use_standin
    use_fake_driver 0
    succeeds "${ONE_CHECK[@]}" --json
    has stderr "using cuda:0"
    holds '.device == "cuda:0"'
}

test_auto_does_not_hide_a_gpu_that_fails() {
    needs_module
    use_fake_driver 999 # an unknown error
    exits 1 "${ONE_CHECK[@]}"
    has stderr "device=cpu"
}

test_auto_warns_of_a_gpu_that_this_build_cannot_use() {
    copy_program_alone
    use_fake_driver 0
    succeeds "${ONE_CHECK[@]}" --quiet
    has stderr "built without its CUDA module"
}

test_a_missing_module_is_an_error() {
    copy_program_alone
    exits 1 "${ONE_CHECK[@]}" --set device=cuda
    has stderr "has no CUDA module"
    FSLTRAIN_CUDA_MODULE=$PWD/missing.so exits 1 "${ONE_CHECK[@]}" --set device=cuda
    has stderr "missing.so: cannot open"
    FSLTRAIN_CUDA_MODULE=$BUILD/tests/cuda/fake_driver/libcuda.so.1 exits 1 "${ONE_CHECK[@]}" --set device=cuda
    has stderr "is not the CUDA module"
}

# Prints that of the headers under src/ here.
fingerprint() {
    cat >fingerprint.cmake <<EOF
cmake_minimum_required(VERSION 3.20)
include("$FSL_SOURCE/src/base/fingerprint.cmake")
fsl_fingerprint(hash paths "$PWD/src" backend/cuda/module.h)
message("\${hash}")
EOF
    cmake -P fingerprint.cmake 2>&1
}

# The compiler says which headers the two sides share.
test_any_change_to_a_shared_header_changes_the_fingerprint() {
    cp -r "$FSL_SOURCE/src" .
    local last header
    last=$(fingerprint)
    has "$BUILD/src/backend/cuda/generated/fingerprint_cuda.h" "0x$last"
    cc -MM -Isrc src/backend/cuda/module.h | grep -o 'src/[^ ]*' | sort -u >headers
    has headers base/error.h
    while read -r header; do
        echo "typedef int one_more;" >>"$header"
        [[ $(fingerprint) != "$last" ]] || fail "a change to $header goes unnoticed"
        last=$(fingerprint)
    done <headers
}

test_a_module_with_another_fingerprint_is_refused() {
    echo 'const unsigned long long fsl_cuda_module_table[8] = {1};' | cc -shared -x c -o other.so -
    FSLTRAIN_CUDA_MODULE=$PWD/other.so exits 1 "${ONE_CHECK[@]}" --set device=cuda
    has stderr "is not the CUDA module of this version"
}

test_an_unpacked_program_finds_its_module() {
    use_standin
    copy_program_alone
    mkdir -p lib/fsltrain
    ln -s "$FSLTRAIN_CUDA_MODULE" lib/fsltrain/libfsltrain-cuda.so
    FSLTRAIN_CUDA_MODULE='' succeeds "${ONE_CHECK[@]}" --set device=cuda
}

test_a_missing_driver_is_an_error() {
    needs_module
    ! has_gpu || skip "this machine has a GPU"
    exits 1 "${ONE_CHECK[@]}" --set device=cuda
    has stderr "NVIDIA driver"
}

# cuDNN itself would abort.
test_a_broken_part_of_cudnn_is_an_error() {
    needs_module
    local cudnn
    cudnn=$(ldd "$MODULE" | awk '$1 ~ /^libcudnn\.so/ { print $3 }')
    mkdir cudnn
    cp "$cudnn" cudnn/
    echo "not a library" >cudnn/libcudnn_graph.so.9
    export LD_LIBRARY_PATH=$PWD/cudnn${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    [[ $(ldd "$MODULE") == *"$PWD/cudnn/"* ]] || skip "this build's RPATH outranks LD_LIBRARY_PATH"
    exits 1 plan --gpu t4
    has stderr "cuDNN is not complete"
}

# As with NVIDIA's wheels, where cuDNN's folder leads to another cuBLASLt than the one that was linked.
test_a_second_cublaslt_is_not_loaded() {
    needs_module
    local cudnn cublaslt
    cudnn=$(ldd "$MODULE" | awk '$1 ~ /^libcudnn\.so/ { print $3 }')
    cublaslt=$(ldd "$MODULE" | awk '$1 ~ /^libcublasLt\.so/ { print $1 }')
    mkdir -p nvidia/cudnn/lib nvidia/cublas/lib
    cp "$cudnn" nvidia/cudnn/lib/
    ln -s "${cudnn%/*}"/libcudnn_* nvidia/cudnn/lib/
    echo 'void abort(void); __attribute__((constructor)) static void loaded(void) { abort(); }' |
        cc -shared -fPIC -x c -o "nvidia/cublas/lib/$cublaslt" -
    export LD_LIBRARY_PATH=$PWD/nvidia/cudnn/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    [[ $(ldd "$MODULE") == *"$PWD/nvidia/"* ]] || skip "this build's RPATH outranks LD_LIBRARY_PATH"
    succeeds plan --gpu t4 --set model.name=conv4 --set data.image_size=16 --set memory.plan=reuse
}

run_tests
