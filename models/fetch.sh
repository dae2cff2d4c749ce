#!/usr/bin/env bash
# Downloads pretrained weights and checks them.
set -euo pipefail

usage() {
    cat <<'END'
usage: models/fetch.sh NAME [FOLDER]

Saves pretrained weights from Hugging Face as FOLDER/NAME.safetensors. FOLDER is models/ unless it is
given. HF_ENDPOINT names a mirror.

NAME               is                                     MiB  licence
resnet18           timm/resnet18.a1_in1k                   45  Apache-2.0
resnet18-tv        timm/resnet18.tv_in1k                   45  BSD-3-Clause
resnet34           timm/resnet34.a1_in1k                   83  Apache-2.0
resnet34-tv        timm/resnet34.tv_in1k                   83  BSD-3-Clause
resnet50           timm/resnet50.a1_in1k                   98  Apache-2.0
resnet50-tv        timm/resnet50.tv_in1k                   98  BSD-3-Clause
dinov2-small       timm/vit_small_patch14_dinov2.lvd142m   84  Apache-2.0
dinov2-base        facebook/dinov2-base                   330  Apache-2.0
vit-base           google/vit-base-patch16-224            330  Apache-2.0
convnext-tiny      timm/convnext_tiny.fb_in22k            170  Apache-2.0
efficientnet-b0    timm/efficientnet_b0.ra_in1k            20  Apache-2.0
mobilenetv3-large  timm/mobilenetv3_large_100.ra_in1k      21  Apache-2.0

Those that end in -tv are torchvision's first weights. configs/photos-dinov2.yaml starts from dinov2-small,
and configs/photos.yaml from resnet18-tv.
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
resnet18-tv)
    repository=timm/resnet18.tv_in1k
    checksum=694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81
    ;;
resnet34)
    repository=timm/resnet34.a1_in1k
    checksum=829a220f9529d2b1ffdc8719d3273463001e0daf411eaf1916865d9db62c0ed2
    ;;
resnet34-tv)
    repository=timm/resnet34.tv_in1k
    checksum=0bb82595a564991a9d424708b33f5d843f5aaed7f6c0886ff10849ff97022235
    ;;
resnet50)
    repository=timm/resnet50.a1_in1k
    checksum=773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb
    ;;
resnet50-tv)
    repository=timm/resnet50.tv_in1k
    checksum=5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888
    ;;
dinov2-small)
    repository=timm/vit_small_patch14_dinov2.lvd142m
    checksum=04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081
    ;;
dinov2-base)
    repository=facebook/dinov2-base
    checksum=d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841
    ;;
vit-base)
    repository=google/vit-base-patch16-224
    checksum=1cea07110a4a47edc51420b2dda6f3b8b58e7256e8f44b4ea6aa9696162ccb5d
    ;;
convnext-tiny)
    repository=timm/convnext_tiny.fb_in22k
    checksum=2b40f8d53b566a8c08c0c75f93ff5ac6fa33bd213afb27ee40766af7ffe5943b
    ;;
efficientnet-b0)
    repository=timm/efficientnet_b0.ra_in1k
    checksum=d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd
    ;;
mobilenetv3-large)
    repository=timm/mobilenetv3_large_100.ra_in1k
    checksum=f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85
    ;;
-h | --help) usage && exit 0 ;;
*) usage >&2 && exit 2 ;;
esac
(($# <= 2)) || die 2 "too many arguments; see --help"

# The example configs look for models/ in the working directory, which for a checkout is this script's folder.
here=$(dirname "$0")
[[ $(realpath -- "$here") != */share/fsltrain/models ]] || here=models
folder=${2:-$here}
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
    [[ -t 2 ]] && progress=--progress-bar || progress=--silent
    curl --fail --location --retry 3 --connect-timeout 30 "$progress" --show-error --output "$partial" "$url" ||
        die 1 "cannot download $url; check the connection, or name a mirror in HF_ENDPOINT"
    is_sound "$partial" || die 1 "$url does not have the SHA-256 $checksum; try again, or try another mirror"
    mv -- "$partial" "$target"
fi
echo "$target is ready; use it with --set model.name=${1%-tv} --set data.image_size=224"
