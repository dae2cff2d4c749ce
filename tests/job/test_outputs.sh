#!/usr/bin/env bash
# No output costs an input, and none is left half written.
# shellcheck source=tests/cli/small_job.sh
source "$(dirname "$0")/../cli/small_job.sh"

readonly WEIGHTS=(--weights run --set device=cpu --set threads=1)

make_run() {
    write_job
    write_classes photos a b c
    train run train.steps=0
}

# spares FILE ARGUMENT... expects a refusal that leaves the file as it was.
spares() {
    cp -- "$1" before
    refuses "would overwrite" "${@:2}"
    same_files before "$1"
}

test_the_weights_and_their_run_are_spared_by_any_path() {
    make_run
    ln -s run/model.safetensors soft
    ln run/model.safetensors hard
    ln -s run alias
    local path
    for path in run/model.safetensors soft hard alias/model.safetensors "$PWD/photos/../run/model.safetensors"; do
        spares run/model.safetensors embed "${WEIGHTS[@]}" --output "$path" photos
    done
    has stderr "which is an input (--weights)"
    spares run/checkpoint.safetensors predict "${WEIGHTS[@]}" --support photos --csv run/checkpoint.safetensors photos
    succeeds embed "${WEIGHTS[@]}" --output run/features.npy photos
    succeeds embed "${WEIGHTS[@]}" --output run/features.npy photos
}

test_a_run_is_spared_whichever_of_its_files_names_it() {
    make_run
    ln -s run/model.safetensors soft
    local weights
    for weights in run/model.safetensors soft; do
        spares run/checkpoint.safetensors enroll --weights $weights --support photos --output run/checkpoint.safetensors
    done
    spares run/model.safetensors export --weights run/checkpoint.safetensors --output run/model.safetensors
    spares run/metrics.csv sweep --config run/config.yaml --csv run/metrics.csv
    spares run/curves.svg plan --set model.weights=run/model.safetensors --plot run/curves.svg
}

test_an_output_that_is_replaced_keeps_its_mode() {
    make_run
    local mode
    succeeds export "${WEIGHTS[@]}" --output net.onnx
    for mode in 600 664 444; do
        chmod $mode net.onnx
        succeeds export "${WEIGHTS[@]}" --output net.onnx
        [[ $(stat -c %a net.onnx) == "$mode" ]] || fail "mode $mode became $(stat -c %a net.onnx)"
    done
}

test_configs_models_and_lists_are_spared() {
    make_run
    printf 'path,label\nphotos/a/1.bmp,a\nphotos/b/1.bmp,b\n' >labels.csv
    spares labels.csv predict "${WEIGHTS[@]}" --support labels.csv --csv labels.csv photos
    spares labels.csv sweep --set data.train=labels.csv --csv labels.csv
    spares job.yaml plan -c job.yaml --plot job.yaml
    spares tiny.yaml sweep -c job.yaml --plot ./tiny.yaml
    spares tiny.yaml sweep --reference tiny.yaml --csv tiny.yaml
    spares job.yaml selftest -c job.yaml --export-card job.yaml
    spares run/model.safetensors plan --set model.weights=run --plot run/model.safetensors
}

test_a_preview_spares_the_photos_and_replaces_an_earlier_preview() {
    write_classes photos a b c
    local job=(data --set data.train=photos --set episode.shots=1)
    spares photos/b/2.bmp "${job[@]}" --preview photos/b/2.bmp
    head -c 20 photos/a/1.bmp >photos/a/cut.bmp
    spares photos/a/cut.bmp "${job[@]}" --preview photos/a/cut.bmp
    rm photos/a/cut.bmp
    succeeds "${job[@]}" --preview batch.png
    succeeds "${job[@]}" --preview batch.png
}

test_labels_beside_the_photos_may_be_written_again() {
    make_run
    succeeds predict "${WEIGHTS[@]}" --support photos --csv photos/a/labels.csv photos/a
    succeeds predict "${WEIGHTS[@]}" --support photos --csv photos/a/labels.csv photos/a
}

test_two_outputs_of_one_command_need_two_files() {
    refuses "give each a file of its own" sweep --csv both --plot ./both
}

# A flag that writes a file must say so in its row, or nothing would hold it to the inputs.
test_every_flag_that_writes_a_file_is_held_to_the_inputs() {
    write_job
    local command flag required tried=0 writers='csv|output|plot|preview|report|save-[a-z]*|export-[a-z]*'
    for command in $("$FSLTRAIN" --help | sed -n '/^commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
        for flag in $("$FSLTRAIN" "$command" --help | tee help.txt | grep -Eo "^  --($writers)"); do
            read -ra required < <(sed -n "s/^usage: fsltrain $command//p" help.txt | sed "s/\[OPTION...\]//; s/$flag [^ ]*//")
            spares job.yaml "$command" -c job.yaml "${required[@]}" "$flag" job.yaml
            tried=$((tried + 1))
        done
    done
    ((tried >= 7))
}

# Leaves a sweep in the background that has opened rows.csv and waits to read its model.
start_writing() {
    mkfifo model.yaml
    "$FSLTRAIN" sweep --set device=cpu --set model.name=model.yaml --set data.image_size=8 --batch-sizes 2 \
        --plans reuse --csv rows.csv >background.out 2>background.err &
    pid=$!
    trap '[[ -z $pid ]] || kill -KILL $pid' EXIT
    exec {model}>model.yaml
    [[ -e rows.csv.partial ]]
}

test_a_second_command_with_the_same_output_is_refused() {
    local model
    start_writing
    refuses "rows.csv: another command is writing it" sweep --batch-sizes 3 --plans reuse --csv rows.csv
    cat "$FSL_SOURCE/tests/fixtures/tiny.yaml" >&"$model"
    exec {model}>&-
    ends_with 0
    [[ $(cut -d, -f3 rows.csv | xargs) == "batch_size 2" && ! -e rows.csv.partial ]]
}

test_a_signal_leaves_the_old_file_and_no_partial_one() {
    local signal model
    echo old >rows.csv
    for signal in TERM USR1 XCPU; do
        ulimit -c 0
        start_writing
        kill -$signal "$pid"
        ends_with $((128 + $(kill -l $signal)))
        [[ $(<rows.csv) == old && ! -e rows.csv.partial ]] || fail "SIG$signal left a partial file"
        exec {model}>&-
        rm model.yaml
    done
}

run_tests
