#!/usr/bin/env bash
# build_example.sh PREFIX FOLDER builds examples/label.c against an installation, as FOLDER/by-pkg-config and as
# FOLDER/by-cmake/label.
set -euo pipefail
examples=$(dirname "$0")/../../examples

pc_file=$(find "$1" -name fsltrain.pc)
read -r -a flags < <(PKG_CONFIG_PATH=${pc_file%/*} pkg-config --cflags --libs fsltrain)
cc -Wall -Wextra -Werror "$examples/label.c" -o "$2/by-pkg-config" "${flags[@]}"

cmake -S "$examples" -B "$2/by-cmake" -DCMAKE_PREFIX_PATH="$1"
cmake --build "$2/by-cmake"
