#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests. It needs no GPU, Python or data.
# Arguments go to ctest, such as -R plan. FSL_BUILD_DIR names another build folder.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup.sh
build=${FSL_BUILD_DIR:-build}

install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
echo "Building in $build" >&2
quietly cmake -B "$build" -DFSL_TESTS=ON
quietly cmake --build "$build" --parallel "$(nproc)"
run_ctest "$build" "$@"
