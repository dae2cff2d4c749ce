#!/usr/bin/env bash
# models/fetch.sh against a mirror of local files.
# shellcheck source=tests/cli/lib.sh
source "$(dirname "$0")/lib.sh"

readonly MIRRORED=mirror/timm/resnet18.a1_in1k/resolve/main/model.safetensors

# A copy of the script that expects the mirror's small file in place of the real one.
make_mirror() {
    command -v curl >/dev/null || skip "curl is missing"
    mkdir -p "$(dirname $MIRRORED)" models
    echo weights >$MIRRORED
    sed "s/checksum=[0-9a-f]*/checksum=$(sha256sum <$MIRRORED | cut -d' ' -f1)/" \
        "$FSL_SOURCE/models/fetch.sh" >models/fetch.sh
}

fetch_exits() {
    local expected=$1 status=0
    shift
    HF_ENDPOINT=file://$PWD/mirror bash models/fetch.sh "$@" >stdout 2>stderr || status=$?
    ((status == expected)) || fail "fetch.sh $*: exit status $status, expected $expected"
}

test_downloads_once() {
    make_mirror
    fetch_exits 0 resnet18
    same_files $MIRRORED models/resnet18.safetensors
    fetch_exits 0 resnet18 "another place"
    same_files $MIRRORED "another place/resnet18.safetensors"
    rm $MIRRORED
    fetch_exits 0 resnet18
}

test_each_name_in_the_help_fetches_its_own_repository() {
    make_mirror
    fetch_exits 0 --help
    grep -E '^[a-z0-9-]+  ' stdout >names
    (($(wc -l <names) == $(grep -c '^    repository=' "$FSL_SOURCE/models/fetch.sh")))
    local name repository
    while read -r name repository _; do
        rm -r mirror
        mkdir -p "mirror/$repository/resolve/main"
        echo weights >"mirror/$repository/resolve/main/model.safetensors"
        fetch_exits 0 "$name"
        has "models/$name.safetensors" weights
        has stdout "model.name=${name%-tv} "
    done <names
}

test_a_bad_download_leaves_nothing() {
    make_mirror
    echo other >$MIRRORED
    fetch_exits 1 resnet18 out
    has stderr SHA-256
    rm $MIRRORED
    fetch_exits 1 resnet18 out
    has stderr "cannot download"
    [[ -z $(ls -A out) ]] || fail "a file was left behind"
}

test_another_file_is_not_overwritten() {
    make_mirror
    echo mine >models/resnet18.safetensors
    fetch_exits 1 resnet18
    has models/resnet18.safetensors mine
}

test_an_unknown_model_is_refused() {
    make_mirror
    fetch_exits 2 resnet19
    has stderr usage
}

run_tests
