#!/usr/bin/env bash
# Downloads pretrained weights and checks them.
set -euo pipefail

usage() {
    cat <<'END'
usage: models/fetch.sh resnet18 [FOLDER]

Saves timm/resnet18.a1_in1k (ImageNet-1k, Apache-2.0, 45 MiB) from Hugging Face as
FOLDER/resnet18.safetensors. FOLDER is models/ unless it is given. HF_ENDPOINT names a mirror.
END
}

die() {
    echo "fetch.sh: $2" >&2
    exit "$1"
}

case ${1:-} in
resnet18)
    repository=timm/resnet18.a1_in1k
    checksum=80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612
    ;;
-h | --help) usage && exit 0 ;;
*) usage >&2 && exit 2 ;;
esac
(($# <= 2)) || die 2 "too many arguments; see --help"

folder=${2:-$(dirname "$0")}
target=$folder/$1.safetensors
url=${HF_ENDPOINT:-https://huggingface.co}/$repository/resolve/main/model.safetensors

is_sound() {
    [[ $(sha256sum <"$1") == "$checksum  -" ]]
}

if [[ -e $target ]]; then
    is_sound "$target" || die 1 "$target exists and is not that download; move it away and run this again"
else
    command -v curl >/dev/null || die 1 "curl is missing; install it, or save $url as $target"
    mkdir -p -- "$folder"
    partial=$target.$$.partial
    trap 'rm -f -- "$partial"' EXIT
    [[ -t 2 ]] && progress=--progress-bar || progress=--no-progress-meter
    curl --fail --location --retry 3 --connect-timeout 30 "$progress" --output "$partial" "$url" ||
        die 1 "cannot download $url; check the connection, or name a mirror in HF_ENDPOINT"
    is_sound "$partial" || die 1 "$url does not have the SHA-256 $checksum; try again, or try another mirror"
    mv -- "$partial" "$target"
fi
echo "$target is ready; use it with --set data.image_size=224"
