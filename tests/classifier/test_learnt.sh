#!/usr/bin/env bash
# No score on what was learnt goes without a warning.
# shellcheck disable=SC2119
source "$(dirname "$0")/../fewshot/fixture.sh"

readonly EPISODES=(--set eval.shots=1 --set eval.ways=3 --set eval.queries=1 --set eval.episodes=2)

# tune OUTPUT SOURCE [ARGUMENT...]
tune() {
    succeeds "${SMALL[@]}" --set "data.train=$2" --set episode.shots=1 --set train.steps=1 --set "output=$1" "${@:3}"
}

# Seven new photos, and two of `photos` under other names and in other classes.
make_mixed_set() {
    photo_classes mixed 2 100
    photo mixed/red/9.bmp red 200
    cp photos/red/0.bmp mixed/red/renamed.bmp
    cp photos/blue/3.bmp mixed/green/moved.bmp
}

test_weights_know_their_training_photos_wherever_both_go() {
    photo_classes photos 4
    tune run photos
    make_mixed_set
    photo_classes fresh 2 300
    mv run/model.safetensors w.safetensors
    rm -r run photos
    local command
    for command in eval compare; do
        succeeds $command --weights w.safetensors --set data.test=mixed "${EPISODES[@]}"
        has stderr 'warning: w.safetensors was trained on at least 2 of the 9 images of mixed, such as mixed/green/moved.bmp'
        succeeds $command --weights w.safetensors --set data.test=fresh "${EPISODES[@]}"
        lacks stderr warning
    done

    # Whatever is made from the weights has learnt from those photos too.
    tune next fresh --set model.weights=w.safetensors --set data.test=mixed "${EPISODES[@]}"
    has stderr 'w.safetensors was trained on at least 2 of the 9'
    succeeds enroll --weights next --support fresh --output c.safetensors
    succeeds eval --weights c.safetensors --set data.test=mixed
    has stderr 'c.safetensors was trained on at least 2 of the 9'
    lacks stderr 'enrolled from'
}

test_a_run_of_no_steps_has_learnt_nothing_until_it_goes_on() {
    make_run
    succeeds eval --weights run --set data.test=photos "${EPISODES[@]}"
    lacks stderr 'trained on'
    tune run photos --resume
    succeeds eval --weights run --set data.test=photos "${EPISODES[@]}"
    has stderr 'trained on 12 of the 12 images'
}

test_photos_that_differ_only_at_their_ends_are_not_the_same() {
    photo_classes photos 2
    head -c 5000 /dev/zero >>photos/red/0.bmp
    cp -r photos others
    echo -n a >>photos/red/0.bmp
    echo -n b >>others/red/0.bmp
    tune run photos
    succeeds eval --weights run --set data.test=others "${EPISODES[@]}"
    has stderr 'trained on at least 5 of the 6 images'
}

test_a_classifier_knows_the_photos_that_it_still_has() {
    make_run
    make_mixed_set
    succeeds enroll --weights run --support photos --output c.safetensors
    succeeds eval --weights c.safetensors --set data.test=mixed
    has stderr 'warning: c.safetensors was enrolled from 2 of the 9 images of mixed'
    succeeds enroll --weights c.safetensors --remove blue --output less.safetensors
    rm -r mixed/blue
    succeeds eval --weights less.safetensors --set data.test=mixed
    has stderr 'enrolled from 1 of the 7 images of mixed, such as mixed/red/renamed.bmp'
}

test_a_photo_that_is_enrolled_again_is_found() {
    make_run
    make_mixed_set
    cp mixed/blue/0.bmp mixed/blue/copy.bmp
    succeeds enroll --weights run --support photos --output c.safetensors
    lacks stderr warning
    succeeds enroll --weights c.safetensors --support mixed --output more.safetensors
    has stderr 'already held 1 of these images, such as mixed/red/renamed.bmp'
    has stderr "holds 1 of these images under another class, as it does mixed/green/moved.bmp under 'blue'"
    has stderr 'mixed: 1 of its images, such as mixed/blue/copy.bmp, are copies'
}

test_stated_sets_that_share_a_group_get_a_warning() {
    photo_classes photos 4
    photo_classes test 2 100
    local groups=(--set 'data.groups=(.*)\.bmp')
    tune run photos --set data.test=test "${groups[@]}" "${EPISODES[@]}"
    has stderr "test shares 6 groups with the training set, such as 'blue/0'"
    succeeds eval --weights run --support photos --set data.test=test "${groups[@]}"
    has stderr 'test shares 6 groups with the support set'
    succeeds eval --weights run --support photos --set data.test=test
    lacks stderr warning
}

run_tests
