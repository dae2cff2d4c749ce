#!/usr/bin/env bash
# fsltrain data, and how a config becomes data sets.
source "$(dirname "$0")/lib.sh"
fixtures=$FSL_SOURCE/tests/data/fixtures

# photos FOLDER COUNT... makes a class for each count. What follows a PNG's end makes each file its own.
photos() {
    local folder=$1 class=0 count i
    shift
    for count in "$@"; do
        mkdir -p "$folder/c$class"
        for ((i = 0; i < count; i++)); do
            cat "$fixtures/colour/rgb.png" - <<<"$folder $class $i" >"$folder/c$class/$i.png"
        done
        class=$((class + 1))
    done
}

test_it_counts_classes_images_and_strays() {
    photos set 7 8 9
    touch set/.DS_Store set/c0/notes.txt
    succeeds data --set data.train=set
    has stdout "3 classes, 24 images, 7 to 9 in each"
    has stdout "set/c0/notes.txt: it is not an image"
    succeeds data --set data.train=set --json
    holds '.test == null and (.train | .skipped == 2 and .damaged == 0 and .per_class[2] == {name: "c2", images: 9})'
}

test_damage_in_a_header_or_a_body_is_named() {
    photos set 6 6
    cp "$fixtures/bad-header/photo.heic" "$fixtures/bad-body/cut.jpg" set/c1/
    exits 2 data --set data.train=set --json
    holds '[.train.damaged_files[].path] == ["set/c1/cut.jpg", "set/c1/photo.heic"] and .train.images == 12'
    has stderr "set/c1/cut.jpg: this JPEG is damaged"
    mkdir ruined && cp -r "$fixtures/bad-body" ruined/
    refuses "is damaged" data --set data.test=ruined --preview batch.png
}

test_default_ways_and_queries_are_lowered_for_each_set() {
    photos set 7 8 9
    photos other 6 6
    succeeds data --set data.train=set --set data.test=other --json
    holds '.train.episode == {ways: 3, shots: 5, queries: 2} and .test.episode == {ways: 2, shots: 5, queries: 1}'
    has stderr "episode.ways is lowered from 5 to 3"
    has stderr "eval.queries is lowered from 15 to 1"
    lacks stderr "also in the training set"
}

test_shots_and_stated_values_are_refused_not_lowered() {
    photos set 7 8 9
    refuses "lower episode.ways" data --set data.train=set --set episode.ways=5
    refuses "class 'c0' has 7 images" data --set data.train=set --set episode.queries=10
    refuses "lower episode.shots" data --set data.train=set --set episode.shots=7
    photos one 9
    refuses "it has 1 class" data --set data.train=one
    refuses "a classifier needs 2" data --set data.train=one --set model.head=linear
}

test_a_split_ignores_the_seed_and_gives_way_to_a_stated_set() {
    photos set 2 2 2 2 2 2 2 2
    local split=(--set data.train=set --set "data.split=[0.5, 0.25, 0.25]" --set data.split_by=class --set episode.shots=1)
    succeeds data "${split[@]}" --json
    holds '[.[].classes] == [4, 2, 2] and ([.[].per_class[].name] | unique | length) == 8'
    mv stdout first
    succeeds data "${split[@]}" --set seed=9 --json
    same_files stdout first
    succeeds data "${split[@]}" --set data.test=set --json
    holds '.test.classes == 8'
    has stderr "its share of data.split is not used"
    has stderr "8 images of the test set are also in the training set"
}

test_glyphs_bring_their_own_validation_and_test_classes() {
    succeeds data --set data.train=glyphs --json
    holds '[.[].per_class[].name] | length > 500 and length == (unique | length)'
    refuses "data.train is not set" data
    refuses "data.val: nowhere: there is no such folder" data --set data.train=glyphs --set data.val=nowhere
    refuses "over the limit" data --set data.train=random --set data.classes=1000000
}

test_names_stay_text() {
    photos set 6 6
    mv set/c0 set/$'\e[31m"\xff'
    succeeds data --set data.train=set
    has stdout '\x1b[31m"\xff'
    lacks stdout $'\e'
    succeeds data --set data.train=set --json
    holds '.train.per_class[0].name == "\u001b[31m\"\\xff"'
}

test_the_preview_shows_the_augmented_batch() {
    photos set 6 6
    local job=(data --set data.train=set --set data.image_size=20)
    succeeds "${job[@]}" --preview plain.png
    # 2 rows of 6 images with gaps, as the header's width and height
    [[ $(od -An -tu1 -j16 -N8 plain.png | xargs) == "0 0 0 144 0 0 0 46" ]] || fail "the sheet has another size"
    succeeds "${job[@]}" --set "data.augment=[crop, jitter]" --preview changed.png
    ! cmp -s plain.png changed.png || fail "the augmentations do not show"
    exits 1 "${job[@]}" --preview /dev/full
    has stderr "free some space"
}

run_tests
