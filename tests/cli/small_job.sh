# A job that takes a moment, for the tests of `train`.
# shellcheck shell=bash
# shellcheck source=tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# These jobs save far more often than real ones, and would spend their time waiting for the disk.
[[ ! -w /dev/shm ]] || export TMPDIR=${TMPDIR:-/dev/shm}

# Writes job.yaml and its model, tiny.yaml.
write_job() {
    cp "$FSL_SOURCE/tests/fixtures/tiny.yaml" .
    cat >job.yaml <<'END'
device: cpu
threads: 1
model: {name: tiny.yaml}
data: {train: glyphs, image_size: 12, channels: 1, augment: [crop, flip, jitter], crop_area: [0.7, 1]}
episode: {ways: 3, shots: 2, queries: 2}
train: {steps: 12, optimizer: adam, schedule: cosine, warmup: 3}
eval: {every: 5, episodes: 3, ways: 3, queries: 2}
END
}

# arguments_for OUTPUT [KEY=VALUE | --FLAG]... fills the array `arguments`.
arguments_for() {
    arguments=(train --config job.yaml --set "output=$1")
    local item
    for item in "${@:2}"; do
        [[ $item == --* ]] && arguments+=("$item") || arguments+=(--set "$item")
    done
}

# train_exits STATUS OUTPUT [KEY=VALUE | --FLAG]...
train_exits() {
    arguments_for "${@:2}"
    exits "$1" "${arguments[@]}"
}

train() {
    train_exits 0 "$@"
}

# The same in the background, with its process in `pid`. It ends with the test at the latest.
start_training() {
    arguments_for "$@"
    "$FSLTRAIN" "${arguments[@]}" >background.out 2>background.err &
    pid=$!
    trap '[[ -z $pid ]] || kill -KILL $pid' EXIT
}

# await_step OUTPUT STEP
await_step() {
    local deadline=$((SECONDS + 120))
    until grep -qs "^$2," "$1/metrics.csv"; do
        if ((SECONDS > deadline)) || ! kill -0 "$pid" 2>/dev/null; then
            fail "step $2 did not come: $(<background.err)"
        fi
        sleep 0.002
    done
}

last_step() {
    tail -n 1 "$1/metrics.csv" | cut -d, -f1
}

# ends_with STATUS waits for the run in the background.
ends_with() {
    local status=0
    wait "$pid" 2>/dev/null || status=$?
    pid=
    ((status == $1)) || fail "exit status $status, expected $1: $(<background.err)"
}

saved_step() {
    LC_ALL=C grep -aoP '"fsltrain.step":"\K[0-9]+' "$1/checkpoint.safetensors"
}

# The values of a safetensors file's tensors.
tensor_bytes() {
    tail -c +$((9 + $(od -An -tu8 -N8 "$1"))) "$1"
}

same_tensors() {
    cmp <(tensor_bytes "$1") <(tensor_bytes "$2") || fail "the tensors of $1 and $2 differ"
}

# Everything but the column of seconds.
same_runs() {
    same_files "$1/model.safetensors" "$2/model.safetensors"
    same_files "$1/checkpoint.safetensors" "$2/checkpoint.safetensors"
    diff <(cut -d, -f1-4,6 "$1/metrics.csv") <(cut -d, -f1-4,6 "$2/metrics.csv") || fail "the metrics differ"
}

# write_classes FOLDER NAME... gives each class six 4x4 BMP files, no two alike.
write_classes() {
    local name image header='BM\x66\0\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0\x04\0\0\0\x04\0\0\0\x01\0\x18\0'
    for name in "${@:2}"; do
        mkdir -p "$1/$name"
        for image in 1 2 3 4 5 6; do
            {
                printf '%b' "$header"
                head -c 24 /dev/zero
                sha256sum <<<"$1/$name/$image" | head -c 48
            } >"$1/$name/$image.bmp"
        done
    done
}
