# What the other scripts share: the packages, and the build. They source this file from the checkout's root.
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
