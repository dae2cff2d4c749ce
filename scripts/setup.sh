# What the other scripts share: the packages, and running tests. They source this file from the checkout's root.
# shellcheck shell=bash disable=SC2034

BUILD_PACKAGES=(cmake gcc libc6-dev make pkg-config libgif-dev libheif-dev libjansson-dev libjpeg-dev libpng-dev
    libtiff-dev libutf8proc-dev libwebp-dev libyaml-dev libzip-dev zlib1g-dev)
TEST_PACKAGES=(curl iproute2 jq libcmocka-dev libopenmpi-dev openmpi-bin procps time unzip zip)

is_installed() {
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
}

# Installs those of the Debian packages that are missing. Elsewhere it names them, and CMake finds what lacks.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt-get here. If the build fails, install this system's equivalents of: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "Packages are missing. As root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}" >&2
    # One stale repository fails the update, though the others may hold all that we need.
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" \
        >/dev/null
}

# quietly COMMAND... shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# list_skips FOLDER names what the last ctest there skipped: TEST:CASE for each case of cmocka's or of a script's, and
# TEST for one that was skipped without naming any.
list_skips() {
    local logs=$1/Testing/Temporary
    touch "$logs/LastTestsDisabled.log"
    awk 'FILENAME ~ /Disabled/  { sub(/^[0-9]+:/, ""); if (!($0 in has_cases)) print; next }
         /^[0-9]+\/[0-9]+ Test: / { test = $3 }
         /^(skipped|\[  SKIPPED \]) [A-Za-z0-9_]+$/ { has_cases[test]; print test ":" $NF }' \
        "$logs/LastTest.log" "$logs/LastTestsDisabled.log" | sort -u
}

# run_ctest FOLDER ARGUMENT... ends by naming each skipped case, since ctest passes a test if one of its cases ran.
run_ctest() {
    local status=0
    rm -f "$1/Testing/Temporary/LastTestsDisabled.log"
    # Tests run side by side, so an idle thread must sleep, not spin.
    OMP_WAIT_POLICY=passive ctest --parallel "$(nproc)" --output-on-failure --no-tests=error --test-dir "$@" || status=$?
    list_skips "$1" | sed 's/^/Skipped: /'
    return $status
}
