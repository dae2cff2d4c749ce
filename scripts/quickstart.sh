#!/usr/bin/env bash
# Installs what is missing, builds fsltrain, and trains ResNet-18 with a prototypical head on generated
# characters. It needs no GPU and downloads no data. Arguments go to fsltrain, such as --set train.steps=50.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh

install_packages "${BUILD_PACKAGES[@]}"
echo "Building build/fsltrain" >&2
quietly cmake -B build
quietly cmake --build build --parallel "$(nproc)" --target fsltrain

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
build/fsltrain --config configs/quickstart.yaml "$@"
untrained=$(build/fsltrain --config configs/quickstart.yaml "$@" --set train.steps=0 --set output="$scratch" \
    --quiet --json)
awk '$1 == "\"accuracy\":" { printf "The untrained network scores %.2f%%.\n", 100 * $2 }' <<<"$untrained"
