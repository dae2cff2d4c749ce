#!/usr/bin/env bash
# The commands heed what a data set says about itself.
# shellcheck source=tests/cli/small_job.sh
source "$(dirname "$0")/small_job.sh"

readonly SMALL=(eval.shots=1 episode.shots=1 episode.queries=1 eval.queries=1 train.schedule=constant)

# list_of [COLUMN] lists three classes, each with two images for each set and a patient for each pair of numbers.
list_of() {
    local name image sets=(train valid test)
    write_classes photos a b c
    echo "file,label,patient${1:+,$1}"
    for name in a b c; do
        for image in 1 2 3 4 5 6; do
            echo "photos/$name/$image.bmp,$name,$name$((image % 3))${1:+,${sets[(image - 1) / 2]}}"
        done
    done
}

# inspects KEY=VALUE...
inspects() {
    local item settings=()
    for item in "${SMALL[@]}" "$@"; do
        settings+=(--set "$item")
    done
    succeeds data --json "${settings[@]}"
}

untrained() {
    write_job
    train run train.steps=0
}

test_a_root_of_flat_folders_with_metadata_gives_its_sets() {
    write_classes set train test val
    printf '%s\n' file_name,label {1,2,3}.bmp,cat {4,5,6}.bmp,dog >set/train/metadata.csv
    printf '{"file_name": "%s.bmp", "label": "%s"}\n' 1 cat 2 cat 3 dog 4 dog >set/test/metadata.jsonl
    printf '%s\n' file_name,caption 1.bmp,a >set/val/metadata.csv
    inspects data.train=set
    holds '.train.images == 6 and .train.classes == 2 and .test.images == 4 and .val == null'
    has stderr "its validation folder has no class folders"
    rm -r set/test set/val
    inspects data.train=set
    holds '[.train.per_class[].name] == ["cat", "dog"] and .test == null'
}

test_a_root_may_have_one_metadata_file_or_an_excluded_folder() {
    write_classes set train test
    printf '%s\n' file_name,label {train,test}/{{1,2,3}.bmp\,cat,{4,5,6}.bmp\,dog} >set/metadata.csv
    inspects data.train=set
    holds '[.train.per_class[].name] == ["cat", "dog"] and .train.images == 6 and .test.images == 6'
    write_classes root train/a train/b test/a test/b samples
    inspects data.train=root 'data.exclude=[samples]'
    holds '[.train.per_class[].name] == ["a", "b"] and .test.images == 12'
}

test_a_column_for_the_split_gives_the_sets() {
    list_of "data set" >all.csv
    inspects data.train=all.csv data.holdout=0.5
    holds '[.train.images, .val.images, .test.images] == [6, 6, 6]'
    inspects data.train=all.csv "data.split=[0.67, 0, 0.33]" data.split_by=image
    holds '[.train.images, .val, .test.images] == [12, null, 6]'
    untrained
    succeeds eval --weights run --support all.csv --set data.test=all.csv --csv rows.csv --json
    holds '.images == 6 and .support_images == 6'
    [[ $(grep -c '/[56].bmp' rows.csv) == 6 ]]
    lacks stderr flatters
}

# Without the column, a run's folder is just what a release that did not heed the column wrote.
test_a_run_that_began_without_that_column_keeps_its_sets() {
    write_job
    local job=("${SMALL[@]}" data.train=all.csv data.holdout=0.5)
    list_of >all.csv
    train whole "${job[@]}" train.steps=10
    train run "${job[@]}" train.steps=5
    list_of split >all.csv
    train run "${job[@]}" train.steps=10 --resume
    has stderr "keeps the sets that it had"
    same_tensors whole/checkpoint.safetensors run/checkpoint.safetensors
    succeeds eval --weights run --json
    holds '.all_classes.images == 9'
    cp all.csv other.csv
    succeeds eval --weights run --support other.csv --set data.test=other.csv --json
    holds '.images == 6'

    train new "${job[@]}" train.steps=5
    train new "${job[@]}" train.steps=10 --resume --json
    lacks stderr "keeps the sets"
    holds '.test.all_classes.images == 6'
    rm new/sets.tsv
    train new "${job[@]}" train.steps=11 --resume --json
    holds '.test.all_classes.images == 6'
}

test_a_run_keeps_each_group_on_one_side() {
    write_job
    list_of >all.csv
    train run "${SMALL[@]}" data.train=all.csv data.holdout=0.4 data.groups=patient train.steps=0
    awk -F'\t' '$1 == "test" { print $2 substr($3, length($3) - 4, 1) % 3 }' run/sets.tsv | sort | uniq -c >held
    [[ $(awk '{ print $1 }' held | xargs) == "2 2 2" ]] || fail "it held back: $(<held)"
    refuses "names no column" data --set data.train=all.csv --set data.groups=nurse
}

test_names_that_a_spreadsheet_would_run_are_read_back() {
    untrained
    write_classes photos +ve -ve "last "
    succeeds eval --weights run --set data.test=photos --set eval.shots=1 --save-episodes episodes.csv --json
    mv stdout drawn.json
    succeeds eval --weights run --set data.test=photos --episodes-from episodes.csv --json
    # shellcheck disable=SC2016
    holds '.accuracy == $drawn[0].accuracy' --slurpfile drawn drawn.json
    rm photos/*/[2-6].bmp
    succeeds predict --weights run --support photos --csv labels.csv photos
    has labels.csv ",'+ve,"
    exits 2 data --set data.train=labels.csv --json # one image a class is too few to train on
    holds '[.train.per_class[].name] == ["+ve", "-ve", "last "]'
}

test_a_name_that_is_nearly_a_known_one_gets_a_warning() {
    untrained
    write_classes first cat dog
    write_classes second Cat dog
    succeeds enroll --weights run --support first --output c.safetensors
    succeeds enroll --weights c.safetensors --support second --output d.safetensors
    has stderr "'Cat' differs from 'cat' of c.safetensors"
    exits 2 eval --weights c.safetensors --set data.test=second
    has stderr "'Cat' differs from 'cat'"
    inspects data.train=first data.test=second
    has stderr "'Cat' differs from 'cat' of the training set"
}

test_a_removed_class_is_as_if_it_had_never_been_enrolled() {
    untrained
    write_classes photos a b c d
    write_classes again b
    succeeds enroll --weights run --support photos --output all.safetensors
    succeeds enroll --weights all.safetensors --remove a --remove c --output less.safetensors --json
    holds '.classes == 2 and .images == 12 and .new_classes == 0'
    succeeds enroll --weights run --support photos --set 'data.exclude=[a, c]' --output two.safetensors
    same_files less.safetensors two.safetensors

    succeeds enroll --weights less.safetensors --remove b --support again --output replaced.safetensors
    cp -r photos/d again
    succeeds enroll --weights run --support again --output expected.safetensors
    same_tensors replaced.safetensors expected.safetensors

    refuses "has no class 'a' to remove" enroll --weights less.safetensors --remove a --output x.safetensors
    refuses "no examples to save" enroll --weights less.safetensors --remove b --remove d --output x.safetensors
    refuses "no enrolled classes" enroll --weights run --remove a --output x.safetensors
    refuses "needs --support DIR, or --remove" enroll --weights run --output x.safetensors
    [[ ! -e x.safetensors ]]
}

test_globs_are_taken_as_a_shell_leaves_them() {
    write_classes photos a b
    local globs
    for globs in '["1.*", "*2.bmp"]' '["[12].bmp"]'; do
        inspects data.train=photos "data.exclude=$globs"
        holds '.train.images == 8 and .train.skipped == 4'
    done
}

test_a_crop_that_hides_most_of_each_image_gets_a_warning() {
    write_classes photos a b
    inspects data.train=photos data.resize=crop 'data.image_size=[8, 32]'
    has stderr "leaves out most of each"
    inspects data.train=photos data.resize=crop
    lacks stderr "leaves out"
}

run_tests
