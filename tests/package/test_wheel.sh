#!/usr/bin/env bash
# What pip installs, each time into a new environment away from the checkout. It builds the last commit.
# It needs auditwheel and patchelf, and a package index for NumPy and scikit-build-core.
source "$(dirname "$0")/../cli/lib.sh"
source "$(dirname "$0")/../cli/photos.sh"

# The builds then have the same relative paths, and ccache serves the second from the first.
export SKBUILD_BUILD_DIR=build CCACHE_BASEDIR=${TMPDIR:-/tmp}

enter_new_environment() {
    /usr/bin/python3 -m venv environment
    PATH=$PWD/environment/bin:$PATH
    FSLTRAIN=$PWD/environment/bin/fsltrain
}

# From Python, by the command and from C. It sets `prefix`.
trains_and_labels() {
    prefix=$(python -c 'import fsltrain; print(*fsltrain.__path__)')
    [[ $prefix == "$PWD"/environment/* ]] || fail "it imports $prefix"
    python - "$prefix/share/fsltrain/configs/quickstart.yaml" >stdout <<'END'
import json, sys, fsltrain
print(json.dumps(fsltrain.train(sys.argv[1], {"device": "cpu", "output": "run"})))
END
    holds '.steps == 200 and .test.accuracy > 0.6'

    photo_classes photos 3
    succeeds enroll --weights run --support photos --output classifier.safetensors
    local image example
    image=$(find photos/blue -type f -print -quit)
    python -c 'import sys, fsltrain; print(*fsltrain.Classifier("classifier.safetensors").predict(sys.argv[1:]))' \
        "$image" >stdout
    [[ $(<stdout) == blue ]] || fail "the package gives another label"
    "$FSL_SOURCE/tests/package/build_example.sh" "$prefix" "$PWD" >stdout
    for example in by-pkg-config by-cmake/label; do
        [[ $("./$example" classifier.safetensors "$image" | cut -f2) == blue ]] || fail "$example gives another label"
    done
}

test_a_git_url_installs_with_numpy_alone() {
    enter_new_environment
    pip install --quiet "git+file://$FSL_SOURCE"
    [[ $(pip freeze | cut -d' ' -f1 | cut -d= -f1 | xargs) == "fsltrain numpy" ]] || fail "it brings more than NumPy"
    trains_and_labels
    [[ $("$FSLTRAIN" --version | grep -i '^cuda') == "$("$BUILT" --version | grep -i '^cuda')" ]] ||
        fail "it does not find the CUDA module that the build finds"
}

test_a_repaired_wheel_needs_no_image_library_of_the_systems() {
    enter_new_environment
    SKBUILD_CMAKE_DEFINE=FSL_CUDA=OFF pip wheel --quiet --no-deps "git+file://$FSL_SOURCE"
    auditwheel repair fsltrain-*.whl 2>stderr || fail "auditwheel fails"
    pip install --quiet wheelhouse/*.whl
    trains_and_labels
    ldd "$prefix/lib/libfsltrain.so.0" "$prefix/bin/fsltrain" | awk '$2 == "=>" { print $1, $3 }' >needed
    has needed "$PWD/environment"
    # These few are on every system that a manylinux wheel installs on.
    ! grep -vF "$PWD/environment" needed | grep -vE '^lib(c|m|z|gcc_s|stdc\+\+)\.so' || fail "it needs those"
}

BUILT=$FSLTRAIN
run_tests
