#!/usr/bin/env bash
# A score with no test set, and what is said beside a score. tests/pytorch/test_scores.py checks the figures.
# shellcheck disable=SC2119
source "$(dirname "$0")/fixture.sh"

readonly FOLDS=(eval --weights run --support photos --folds 5)

test_two_photos_a_class_have_a_score() {
    make_run
    rm photos/*/[23].bmp
    succeeds "${FOLDS[@]}" --set eval.method=whitened --json
    holds '.accuracy == 1 and .images == 6 and .support_images == 6 and .classes == 3 and .folds == 5'
    holds '.assumes_independent_images and (.uneven | not)'
    lacks stderr warning
    rm photos/red/1.bmp
    succeeds "${FOLDS[@]}" --json
    holds '.accuracy == 0.8 and .top5 == 0.8'
    has stderr "1 of its classes, such as 'red', cannot be labelled from the other folds"
    rm photos/*/1.bmp
    refuses 'folds take two images a class' "${FOLDS[@]}"
}

test_the_page_lists_the_labels_to_doubt() {
    make_run
    photo photos/red/stray.bmp blue 50
    succeeds "${FOLDS[@]}" --report page.html --csv rows.csv
    has stdout '92.31% ± '
    has stdout '(13 images in 5 folds, each against the others)'
    has stdout 'balanced accuracy 93.33%; always answering the majority class scores 38.46%'
    grep -Eq '^0 +100.0% +92.3% +1 of 13$' stdout
    has rows.csv photos/red/stray.bmp,red,blue,
    local text
    for text in 'labels to doubt' 'red/stray.bmp' 'balanced accuracy 93.33%' '<td>92.3%</td><td>1 of 13</td>'; do
        has page.html "$text"
    done
}

test_folds_warn_of_copies_and_of_weights_that_learnt_the_photos() {
    make_run --set train.steps=1
    cp photos/red/0.bmp photos/red/again.bmp
    local command
    for command in eval compare; do
        succeeds $command "${FOLDS[@]:1}"
        has stderr 'was trained on 13 of the 13 images'
        has stderr 'such as photos/red/again.bmp, are copies'
    done
}

test_options_that_do_not_go_together_are_refused() {
    make_run
    refuses 'add --support' eval --weights run --folds 5
    refuses 'add --support' compare --weights run --folds 5
    refuses 'from 2 to' eval --weights run --support photos --folds 1
    refuses 'nothing to measure' "${FOLDS[@]}" --unknown
    refuses 'draws no episodes' "${FOLDS[@]}" --save-episodes e.csv
    refuses 'a fold of photos: eval.method pt-map' "${FOLDS[@]}" --set eval.method=pt-map
    refuses '--shots is for episodes' compare "${FOLDS[@]:1}" --shots 1
    refuses 'no episodes are drawn' compare "${FOLDS[@]:1}" --save-episodes e.csv
    rm -r photos/green photos/blue
    refuses 'has one class' "${FOLDS[@]}"
}

test_only_a_held_back_score_without_groups_assumes_independence() {
    local caveat='assumes that the photos are independent'
    make_run --set data.holdout=0.5
    has stdout "$caveat"
    succeeds eval --weights run
    has stdout "$caveat"
    succeeds compare --weights run --support photos --folds 2
    has stdout "$caveat"
    succeeds eval --weights run --set 'data.groups=([0-9])\.bmp' --support photos --folds 2
    has stdout '12 images of 4 groups'
    lacks stdout "$caveat"
    photo_classes test 1 100
    succeeds eval --weights run --support photos --set data.test=test
    lacks stdout "$caveat"
    make_run --set 'data.split=[0.5, 0.5, 0]' --set data.split_by=image --set output=validated
    has stderr "validation $caveat"
}

# The head has not been trained, so it is far worse than the prototypes.
test_the_headline_is_the_head_that_predict_uses() {
    photo_classes test 2 100
    make_run --set model.head=linear --set data.test=test
    grep -Eq '^test .* by the linear head' stdout
    succeeds predict --weights run --csv labels.csv test
    succeeds eval --weights run --csv rows.csv --json
    diff <(cut -d, -f3,4 labels.csv) <(cut -d, -f3,4 rows.csv)
    holds '.all_classes.balanced_accuracy == 1 and .classifier_accuracy < 1 and (.confused | length) > 0'
    holds '((.per_class | map(.recall) | add / 3) - .classifier.balanced_accuracy | fabs) < 1e-9'
}

run_tests
