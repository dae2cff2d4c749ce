#!/usr/bin/env bash
# The packages that cpack makes of a finished build, unpacked away from the checkout.
source "$(dirname "$0")/../cli/lib.sh"

packages=$(mktemp -d)
trap 'rm -rf "$packages"' EXIT
cpack --config "$(dirname "$FSLTRAIN")/CPackConfig.cmake" -B "$packages" >"$packages/log" 2>&1 || {
    cat "$packages/log"
    exit 1
}

trains_from() {
    FSLTRAIN=$1/bin/fsltrain succeeds --config "$1/share/fsltrain/configs/quickstart.yaml" --set device=cpu \
        --set train.steps=2 --set eval.episodes=2 --json
    holds '.steps == 2 and .test.accuracy > 0'
}

test_the_archive_trains_wherever_it_is_unpacked() {
    mkdir 'some place'
    tar -xf "$packages"/*.tar.gz -C 'some place' --strip-components 1
    trains_from "$PWD/some place"
    FSLTRAIN="some place/share/fsltrain/data/fetch.sh" exits 1 omniglot --from .
    has stderr images_background.zip
    [[ -z $(find . -name '*.so' ! -name libfsltrain-cuda.so ! -name libfsltrain-mpi.so ! -name libfsltrain.so) ]] ||
        fail "more than the library and the two modules is installed"
    [[ $("some place/bin/fsltrain" --version) == "$("$FSLTRAIN" --version)" ]] || fail "it does not find what the build finds"
}

test_the_deb_names_its_libraries_and_needs_neither_cuda_nor_mpi() {
    dpkg-deb --field "$packages"/fsltrain_*.deb Depends >depends
    local library
    for library in libgif libjansson libjpeg libpng libtiff libutf8proc libwebp libyaml libzip; do
        has depends $library
    done
    lacks depends cud
    lacks depends mpi
    lacks depends libheif
    dpkg-deb --extract "$packages"/fsltrain_*.deb root
    trains_from "$PWD/root/usr"
    FSLTRAIN=root/usr/bin/fsltrain exits 1 plan --set device=cuda
    [[ -s root/usr/share/bash-completion/completions/fsltrain && -s root/usr/share/doc/fsltrain/copyright ]]
    "$FSL_SOURCE/tests/package/build_example.sh" "$PWD/root/usr" "$PWD" >stdout
    FSLTRAIN=./by-pkg-config refuses usage
    groff -man -ww -Tascii -P-cbou root/usr/share/man/man1/fsltrain.1 >stdout 2>stderr
    [[ ! -s stderr ]] || fail "the man page has faults"
    has stdout 'memory.budget'
    has stdout '--support DIR'
}

run_tests
