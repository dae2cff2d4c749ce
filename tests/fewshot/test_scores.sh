#!/usr/bin/env bash
# Which scores a run and `eval` give, and what they write.
source "$(dirname "$0")/fixture.sh"

# Seven photos, of which one is in the wrong folder.
make_test_set() {
    photo_classes test 2 100
    photo test/red/mislabelled.bmp blue 200
}

test_training_classes_are_scored_all_at_once() {
    make_test_set
    make_run --set data.test=test --set eval.method=whitened --set eval.ways=2
    grep -Eq '^test +85.71% ± [0-9.]+% among all 3 classes, by whitened \(7 images, against 12 training' stdout
    has stdout 'among 2 classes at a time'
    cp run/result.json stdout
    holds '.test | .method == "whitened" and .ways == 2 and
        (.all_classes | (.accuracy * 100 | round) == 86 and .top5 == 1 and .classes == 3 and .images == 7)'
    succeeds eval --weights run --json --csv rows.csv
    # shellcheck disable=SC2016
    holds 'del(.per_class, .confused) == $run[0].test' --slurpfile run run/result.json
    holds '.per_class | map([.precision, .recall] | map(. * 100 | round)) == [[67, 100], [100, 100], [100, 67]]'
    [[ $(head -n 1 rows.csv) == path,class,label,score,distance && $(wc -l <rows.csv) == 8 ]]
    has rows.csv mislabelled.bmp,red,blue,
    rm -r photos
    succeeds eval --weights run --json
    holds 'has("all_classes") | not'
    has stderr 'without the training images'
}

test_new_classes_are_scored_on_episodes_alone() {
    make_test_set
    mv test/red test/crimson
    make_run --set data.test=test --json
    holds '.test | .episodes == 1000 and (has("all_classes") | not)'
    refuses "class 'crimson' is not in the support set photos; add" eval --weights run --support photos
    mv test/crimson test/Red
    refuses "did you mean 'red'" eval --weights run --support photos
}

test_a_linear_head_needs_no_episode() {
    photo_classes single 1 100
    make_run --set model.head=linear --set train.batch_size=12 --set train.steps=60 --set data.val=single \
        --set data.test=single --json
    holds '.val_accuracy == 1 and (.test | .episodes == 0 and .accuracy == 1 and .classifier_accuracy == 1)'
    cp single/blue/0.bmp single/red/0.bmp
    succeeds eval --weights run --set data.test=single --json
    holds '.episodes == 0 and (.accuracy * 100 | round) == 67 and .classifier_accuracy == .accuracy'
    mv single/red single/crimson
    refuses 'an episode needs' eval --weights run --set data.test=single
    has stderr "the linear head has no class 'crimson'"
}

test_unknown_classes_lie_beyond_the_threshold() {
    make_run
    photo_classes test 3 100
    refuses 'every class of test' eval --weights run --support photos --set data.test=test --unknown
    refuses 'add --support' eval --weights run --set data.test=test --unknown
    rm -r photos/green
    succeeds eval --weights run --support photos --set data.test=test --unknown --json
    holds '.accuracy == 1 and .images == 6 and (.unknown | .auroc == 1 and .rejected == 1 and .images == 3)'
    succeeds predict --weights run --support photos --threshold "$(jq .unknown.threshold stdout)" --json --csv rows.csv test
    holds '.predictions | map(.label) == ["blue", "blue", "blue", null, null, null, "red", "red", "red"]'
    has rows.csv test/green/0.bmp,1,,
    refuses 'is no distance' predict --weights run --support photos --threshold far test
}

test_one_class_is_a_classifier_with_a_threshold() {
    make_run
    photo_classes test 3 100
    rm -r photos/green photos/blue
    succeeds enroll --weights run --support photos --output c.safetensors --set eval.method=refined
    refuses 'or add --unknown' eval --weights c.safetensors --set data.test=test
    refuses 'or add --threshold' predict --weights c.safetensors test
    succeeds eval --weights c.safetensors --set data.test=test --unknown --json
    holds '.method == "prototype" and (.unknown | .auroc == 1 and .rejected == 1 and .images == 6)'
    has stderr 'has one class'
    succeeds predict --weights c.safetensors --threshold "$(jq .unknown.threshold stdout)" --json test
    holds '.method == "prototype" and (.predictions | map(.label)) == [range(6) | null] + ["red", "red", "red"]'
    succeeds export --weights c.safetensors --output c.onnx --json
    holds '.method == "prototype" and .classes == 1'
}

test_a_least_score_leaves_the_unsure_unlabelled() {
    make_run
    local predict=(predict --weights run --support photos --json photos)
    succeeds "${predict[@]}"
    local least
    least=$(jq '[.predictions[].score] | sort | (.[4] + .[5]) / 2' stdout)
    succeeds "${predict[@]}" --min-score "$least"
    holds ".predictions | all((.label == null) == (.score < $least)) and (map(select(.label)) | length) == 7"
    has stderr '5 of 12 images score below --min-score'
    refuses 'is no score from 0 to 1' "${predict[@]}" --min-score 90
}

test_names_stay_text_in_the_page_and_the_files() {
    make_run
    make_test_set
    local name='=<img src=x onerror=a()>&"'
    mv photos/red "photos/$name"
    mv test/red "test/$name"
    mv "test/$name/mislabelled.bmp" "test/$name/<script>"$'\xff'.bmp
    succeeds eval --weights run --support photos --set data.test=test --report page.html --csv rows.csv
    has page.html '<h3>=&#60;img src=x onerror=a()&#62;&#38;" <span>taken for</span> blue'
    has page.html '&#60;script&#62;\xff.bmp'
    lacks page.html '<img src=x'
    lacks page.html '<script'
    (($(grep -c 'class="mistake"><img alt="" src="data:image/jpeg;base64,/9j/' page.html) == 1))
    has rows.csv ",\"'=<img src=x onerror=a()>&\"\"\",blue,"
    succeeds eval --weights run --set data.test=test --set eval.shots=1 --save-episodes saved.csv --report page.html
    has saved.csv ",query,\"'=<img"
    has page.html 'class="mistake"'
    succeeds eval --weights run --set data.test=test --episodes-from saved.csv
}

test_a_method_that_sees_all_queries_keeps_the_order_of_the_rows() {
    make_run
    local method files=(absent.png photos/red/0.bmp gone.png photos/blue photos/green/1.bmp last.png)
    for method in refined whitened; do
        exits 1 predict --weights run --support photos --set eval.method=$method --json "${files[@]}"
        holds ".method == \"$method\""'and (.predictions | map(.label)) ==
            [null, "red", null, "blue", "blue", "blue", "blue", "green", null]'
        if [[ $method == refined ]]; then has stderr 'the rows come at the end'; else lacks stderr 'at the end'; fi
    done
    refuses 'cannot do for 3 classes' predict --weights run --support photos --set eval.method=pt-map photos/red/0.bmp
}

test_the_memory_of_a_method_is_in_the_plan() {
    local job=(plan "${SMALL[@]}" --set data.train=random --set data.test=random --set data.classes=1000 --json)
    succeeds "${job[@]}"
    mv stdout plain
    succeeds "${job[@]}" --set eval.method=laplacian
    # Two scores for each of 32,000 test images and 1,000 classes.
    # shellcheck disable=SC2016
    holds '.host_bytes - $plain[0].host_bytes >= 2 * 32000 * 1000 * 4' --slurpfile plain plain
}

test_the_recipe_takes_two_photos_a_class_and_holds_back_of_five() {
    local recipe=(--config "$FSL_SOURCE/configs/photos.yaml" --set model.weights=null --set data.image_size=32
        --set train.steps=1 --set device=cpu --set memory.plan=reuse --set data.train=photos --json)
    photo_classes photos 2
    rm -r photos/green
    succeeds "${recipe[@]}" --set output=two
    holds '.test == null'
    has stderr 'too few'
    photo_classes photos 5
    succeeds "${recipe[@]}" --set output=five
    holds '.test.method == "whitened" and (.test.all_classes | .images == 3 and .support_images == 12)'
    photo_classes test 1 100
    succeeds "${recipe[@]}" --set output=stated --set data.test=test
    holds '.test.all_classes | .images == 3 and .support_images == 15'
}

test_the_released_recipe_still_labels_photos() {
    photo_classes photos 10
    photo new/a.bmp red 90
    succeeds --config "$FSL_SOURCE/configs/finetune.yaml" --set model.weights=null --set data.image_size=32 \
        --set train.steps=1 --set device=cpu --set memory.plan=reuse --set data.train=photos --set output=run --json
    holds '.test | .method == "prototype" and .episodes == 1000 and .all_classes.images == 9'
    succeeds predict --weights run --support photos --csv labels.csv new
    has labels.csv new/a.bmp,1,red,
}

run_tests
