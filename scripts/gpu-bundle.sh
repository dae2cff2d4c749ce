#!/usr/bin/env bash
# Packs the libraries that fsltrain needs besides CUDA's, for scripts/gpu-check.sh on a machine with no network.
# Run it on a Debian or Ubuntu that is no newer than that machine's. It installs nothing.
#   usage: scripts/gpu-bundle.sh [FILE.tar.xz]
set -euo pipefail
bundle=$(realpath "${1:-gpu-bundle.tar.xz}")
cd "$(dirname "$0")/.."
source scripts/setup.sh

# The GPU's machine has CMake, a compiler and the C library of its own, and they must not be mixed with ours.
# libheif is optional, and would bring several video codecs.
readonly LEFT_OUT='^(cmake|libheif-dev|(lib)?gcc.*|libstdc.*|libc6.*|libc-.*|linux-libc-dev|libcrypt.*|dpkg|tar)$'

# MPICH, unlike Open MPI, runs wherever it is unpacked. Its launcher and headers come without what they depend on,
# which is compilers. NCCL is left to the GPU's machine, like CUDA.
wanted=(jq libcmocka-dev libmpich12)
alone=(mpich libmpich-dev)
mapfile -t -O ${#wanted[@]} wanted < <(apt-cache depends mpich | awk '$1 == "Depends:" && $2 ~ /^lib(hwloc|slurm)/ { print $2 }')
for package in "${BUILD_PACKAGES[@]}"; do
    [[ $package =~ $LEFT_OUT ]] || wanted+=("$package")
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# With an empty list of installed packages, apt names everything that the wanted ones depend on.
touch nothing-installed
apt-get install --simulate --no-install-recommends -o Dir::State::status="$PWD/nothing-installed" "${wanted[@]}" |
    awk '$1 == "Inst" { print $2 }' | grep -Ev "$LEFT_OUT" >packages
quietly xargs -a packages apt-get download "${alone[@]}"
mkdir root
for package in ./*.deb; do
    dpkg-deb --extract "$package" root
done

# Make the tree stand anywhere: one library folder, relative links, and paths that start at each .pc file.
cd root
if [[ -d lib && ! -L lib ]]; then
    cp -a --remove-destination lib/. usr/lib/
    rm -r lib
fi
find usr/lib -type l -lname '/*' -print0 | while IFS= read -rd '' link; do
    ln -sf "$(basename "$(readlink "$link")")" "$link"
done
# shellcheck disable=SC2016 # pkg-config expands the variable
find usr/lib -name '*.pc' -type f -exec sed -Ei 's,(=|-[IL])/usr,\1${pcfiledir}/../../..,g' {} +
find usr -name '*.a' -delete
find usr/share -type f ! -name copyright -delete

tar --create --xz --file "$bundle" usr
echo "Wrote $bundle ($(du -h "$bundle" | cut -f1)). On the GPU's machine: scripts/gpu-check.sh --bundle FILE" >&2
