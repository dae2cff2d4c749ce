#!/usr/bin/env bash
# Rehearses scripts/gpu-check.sh --bundle as on a GPU's machine that has only CUDA, CMake and the compilers. The stand-in
# of a finished build takes the cards' place. It needs root and a network, and is one whole build.
source "$(dirname "$0")/../cuda/lib.sh"

# Prints the files of the development packages that a compiler does not bring, and of the tools that may be missing.
files_to_hide() {
    local tools='pkg-?conf.*|libpkgconf.*|make|ninja-build|xz-utils|jq|libjq.*|.*openmpi.*|.*mpich.*'
    local compilers='libc6-dev|linux-libc-dev|lib(gcc|stdc\+\+)-.*-dev|.*(cuda|cudnn|cublas|nccl).*'
    dpkg-query --show --showformat '${Package}\n' | grep -xE ".*-dev|$tools" | grep -vxE "$compilers" |
        xargs dpkg-query --listfiles | grep ^/usr/
}

# without_packages COMMAND... In a mount namespace of its own, files are taken out of a layer over /usr, which itself
# stays as it is.
without_packages() {
    files_to_hide >hidden
    mkdir layer
    # shellcheck disable=SC2016
    unshare --mount bash -euc '
        mount -t tmpfs layer layer
        mkdir layer/upper layer/work
        mount -t overlay overlay -o "lowerdir=/usr,upperdir=$PWD/layer/upper,workdir=$PWD/layer/work" /usr
        while read -r file; do
            [[ -d $file ]] || echo "$file"
        done <hidden | xargs -d "\n" rm -f
        export PATH=/usr/bin:$(dirname "$(command -v nvcc)")
        for tool in pkg-config pkgconf make gmake ninja xz jq mpiexec; do
            if command -v "$tool"; then exit 1; fi
        done
        [[ ! -e /usr/include/zlib.h ]]
        exec "$@"' - "$@"
}

test_the_bundle_builds_and_passes_on_a_bare_machine() {
    use_standin
    unshare --mount true || skip "mount namespaces cannot be made here"
    "$FSL_SOURCE/scripts/gpu-bundle.sh" bundle.tar.xz
    export FSL_BUILD_DIR=$PWD/build CUDAARCHS=90-real STANDIN_CARDS=2 CUDA_VISIBLE_DEVICES=0,1
    unset CMAKE_C_COMPILER_LAUNCHER CMAKE_CUDA_COMPILER_LAUNCHER
    without_packages "$FSL_SOURCE/scripts/gpu-check.sh" --bundle bundle.tar.xz --no-limits \
        --set "model.name=$FSL_SOURCE/tests/fixtures/tiny.yaml" --set data.image_size=12 --set train.batch_size=5 \
        build nccl card >stdout 2>stderr || fail "gpu-check.sh failed"
    [[ $(grep -cE '^passed .* (build|nccl|card) ' gpu-report.txt) == 3 ]] || fail "a section did not pass"
    has gpu-report.txt "2 of cuda:0: loss"
    ldd build/fsltrain build/libfsltrain-mpi.so >libraries
    local library
    for library in jansson yaml png zip mpich; do
        grep -q "lib$library.* => $PWD/build/bundle/" libraries || fail "lib$library does not come from the bundle"
    done
}

run_tests
