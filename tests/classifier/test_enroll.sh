#!/usr/bin/env bash
# Classifiers that need no photos.
# shellcheck disable=SC2119
source "$(dirname "$0")/../fewshot/fixture.sh"

test_a_classifier_labels_as_its_support_did() {
    make_run
    photo_classes new 2 100
    local method methods
    succeeds compare --weights run --set data.test=photos --methods all --shots 1 --set eval.episodes=1 --json
    mapfile -t methods < <(jq -r '.rows[].method' stdout)
    ((${#methods[@]} == 11))
    succeeds enroll --weights run --support photos --output c.safetensors --set eval.method=whitened --set eval.flip=true
    for method in "${methods[@]}"; do
        succeeds predict --weights run --support photos --top 3 --csv "$method.csv" new --set eval.method="$method" \
            --set eval.flip=true
    done
    rm -r photos run
    for method in "${methods[@]}"; do
        succeeds predict --weights c.safetensors --top 3 --csv again.csv new --set eval.method="$method"
        same_files "$method.csv" again.csv
    done
    succeeds eval --weights c.safetensors --set data.test=new --json
    holds '.method == "whitened" and .flip and .accuracy == 1 and .images == 6 and .support_images == 12'
}

test_enrolling_in_parts_equals_enrolling_at_once() {
    make_run
    succeeds enroll --weights run --support photos --output once.safetensors
    mkdir -p first/green
    mv photos/green/[01].bmp first/green
    succeeds enroll --weights run --support first --output part.safetensors
    refuses 'one class' predict --weights part.safetensors photos
    rm -r first run
    succeeds enroll --weights part.safetensors --support photos --output both.safetensors --json
    holds '.classes == 3 and .new_classes == 2 and .images == 12'
    lacks stderr warning
    same_files once.safetensors both.safetensors
    succeeds enroll --weights both.safetensors --support photos --output twice.safetensors
    has stderr 'already held 10 of these images'
}

test_features_of_two_kinds_are_never_mixed() {
    make_run
    succeeds enroll --weights run --support photos --output c.safetensors
    local more=(enroll --weights c.safetensors --support photos)
    refuses 'other preprocessing' "${more[@]}" --output d.safetensors --set eval.flip=true
    refuses 'other preprocessing' "${more[@]}" --output d.safetensors --set data.margin=1.2
    refuses 'is an input' "${more[@]}" --output c.safetensors
    local other
    for other in eval.flip=true data.margin=1.2 data.image_size=32; do
        refuses 'other preprocessing' predict --weights c.safetensors --set $other photos
        refuses 'other preprocessing' eval --weights c.safetensors --set $other --set data.test=photos
        refuses 'other preprocessing' export --weights c.safetensors --set $other --output c.onnx
    done
    # These do not use the stored features.
    succeeds predict --weights c.safetensors --set eval.flip=true --support photos photos
    succeeds embed --weights c.safetensors --set eval.flip=true --output f.npy photos
    [[ ! -e d.safetensors ]]
    succeeds "${more[@]}" --output d.safetensors --set eval.method=logistic --set model.distance=cosine
}

# Commit 934faa6 wrote these files, so they never change.
test_a_released_classifier_gives_the_labels_and_scores_that_it_gave() {
    local released=$FSL_SOURCE/tests/fixtures/format1-classifier method
    photo_classes new 1 100
    for method in whitened prototype; do
        succeeds predict --weights "$released/classifier.safetensors" --set device=cpu --set eval.method=$method \
            --top 3 --json new
        # shellcheck disable=SC2016
        holds '(.predictions | length) == 9 and ([.predictions, $gave[0].predictions] | transpose | all(
            .[0].path == .[1].path and .[0].label == .[1].label and
            (.[0].score - .[1].score | fabs) < 1e-5 and (.[0].distance - .[1].distance | fabs) < 1e-5))' \
            --slurpfile gave "$released/$method.json"
    done
    succeeds enroll --weights "$released/classifier.safetensors" --support new --output more.safetensors --json
    holds '.method == "whitened" and .classes == 3 and .images == 15'
}

run_tests
