#!/usr/bin/env bash
# eval, predict and embed.
source "$(dirname "$0")/lib.sh"
source "$(dirname "$0")/photos.sh"

# Even an untrained network tells three colours apart.
make_run() {
    photo_classes photos 4
    succeeds --set model.name=conv4 --set data.image_size=16 --set data.train=photos --set episode.shots=1 \
        --set train.steps=0 --set device=cpu --set output=run "$@"
}

test_eval_scores_episodes_and_each_class() {
    make_run
    succeeds eval --weights run --set data.test=photos --set eval.shots=1 --set eval.episodes=10 --json
    holds '.accuracy == 1 and .ci95 == 0 and .ways == 3 and .shots == 1 and .episodes == 10'
    holds '(.per_class | map(.class)) == ["blue", "green", "red"] and all(.per_class[]; .queries == 30)'
    has stderr 'eval.ways is lowered'
    refuses 'data.test is not set' eval --weights run
}

test_eval_repeats_the_score_of_train() {
    local job=(--set model.name=conv4 --set data.image_size=16 --set data.train=glyphs --set eval.episodes=20)
    succeeds "${job[@]}" --set train.steps=2 --set output=run --json
    mv stdout trained
    succeeds eval --weights run --config run/config.yaml --json
    # shellcheck disable=SC2016
    holds '.accuracy == $run[0].test.accuracy and .ci95 == $run[0].test.ci95 and .ci95 > 0' --slurpfile run trained
}

test_eval_against_a_support_folder_names_the_confused_pair() {
    make_run
    photo_classes test 2 100
    photo test/red/mislabelled.bmp blue 200
    rm -r test/green photos/blue/3.bmp
    succeeds eval --weights run --set data.test=test --support photos --json
    holds '.accuracy == 0.8 and .ways == 3 and .confused == [{class: "red", taken_for: "blue", count: 1}]'
    holds '.accuracy - .ci95 - 0.3755 | fabs < 1e-4' # the lower end of Wilson's interval for 4 of 5
    succeeds eval --weights run --set data.test=test --support photos
    has stdout '80.00%'
    grep -Eq '^red +blue +1$' stdout
    succeeds eval --weights run --set data.test=photos --support photos
    has stderr flatters
    mv test/red test/crimson
    refuses "class 'crimson' is not in the support set" eval --weights run --set data.test=test --support photos
}

test_predict_keeps_the_order_and_ranks_the_classes() {
    make_run
    photo z.bmp red 50
    photo new/b.bmp green 51
    photo new/a.bmp blue 52
    succeeds predict --weights run/model.safetensors --support photos --top 5 --json --csv labels.csv z.bmp new
    holds '.predictions | map(select(.rank == 1) | [.path, .label]) ==
        [["z.bmp", "red"], ["new/a.bmp", "blue"], ["new/b.bmp", "green"]]'
    holds '.predictions[:3] | map(.rank) == [1, 2, 3] and (map(.score) | add - 1 | fabs < 1e-9) and
        .[0].distance < .[1].distance and
        ((.[0].score / .[1].score | log) - (.[1].distance - .[0].distance) | fabs < 1e-6)'
    [[ $(head -n 1 labels.csv) == path,rank,label,score,distance,error && $(wc -l <labels.csv) == 10 ]]
    has labels.csv 'new/a.bmp,1,blue,'
    succeeds predict --weights run --support photos z.bmp
    grep -Eq '^z.bmp +red +0\.[0-9]{3} ' stdout
}

test_an_unreadable_photo_costs_no_other_result() {
    make_run
    head -c 100 photos/red/0.bmp >cut.bmp
    exits 1 predict --weights run --support photos --json --csv labels.csv cut.bmp absent.png photos/red/1.bmp
    holds '.predictions | map(.label) == [null, null, "red"] and map(.error != null) == [true, true, false]'
    has labels.csv 'absent.png,,,,,'
    has labels.csv 'photos/red/1.bmp,1,red,'
    refuses cut.bmp embed --weights run --output features.npy photos cut.bmp
    [[ ! -e features.npy && ! -e features.npy.partial ]]
}

test_a_linear_head_needs_no_support() {
    make_run --set model.head=linear --set train.batch_size=12 --set train.steps=60
    photo new.bmp green 60
    succeeds predict --weights run --json new.bmp
    holds '.predictions[0] | .label == "green" and .distance == null and .score > 0.5'
    rm -r photos/blue
    succeeds eval --weights run --set data.test=photos --set eval.shots=1 --json
    holds '.classifier_accuracy == 1 and (.per_class | map(.queries)) == [4, 4]'
    mv photos/red photos/crimson
    succeeds eval --weights run --set data.test=photos --set eval.shots=1 --json
    holds 'has("classifier_accuracy") | not'
}

test_names_stay_text() {
    make_run
    mv photos/red 'photos/=1+1'
    photo $'a\e[2J\xff,"b.bmp' red 70
    succeeds predict --weights run --support photos --json --csv labels.csv a*.bmp
    holds '.predictions[0] | .label == "=1+1" and .path == "a\u001b[2J\\xff,\"b.bmp"'
    has labels.csv ",\"\"b.bmp\",1,'=1+1,"
    succeeds predict --weights run --support photos a*.bmp
    lacks stdout $'\e'
}

test_embed_writes_a_row_for_each_path() {
    make_run
    succeeds embed --weights run --output all.npy --json photos/red/2.bmp photos/blue photos/red/2.bmp
    holds '.paths[:2] == ["photos/red/2.bmp", "photos/blue/0.bmp"] and .rows == 6 and .width == 64'
    has all.npy "'shape': (6, 64"
    tail -c $((6 * 256)) all.npy | split -b 256 - row-
    same_files row-aa row-af
    ! cmp -s row-aa row-ab || fail "two photos have the same features"
}

test_mistakes_are_refused_and_cost_nothing() {
    make_run
    cp photos/red/0.bmp before
    refuses 'overwrite an image' predict --weights run --support photos --csv photos/red/*.bmp
    refuses 'overwrite an image' embed --weights run --output photos/red/*.bmp
    same_files before photos/red/0.bmp
    refuses '--support DIR' predict --weights run --csv labels.csv photos
    [[ ! -e labels.csv ]]
    refuses 'whole number' predict --weights run --support photos --top 0 photos
    exits 1 predict --weights run --support photos --csv absent/labels.csv photos
    exits 1 predict --weights run --support photos --csv /dev/full photos
    has stderr 'free some space'
}

test_the_weights_supply_the_preprocessing() {
    make_run
    succeeds embed --weights run --output a.npy --set model.weights=absent photos
    lacks stderr warning
    succeeds embed --weights run --output b.npy --set data.mean=0 photos
    has stderr 'data.mean is 0, but'
    ! cmp -s a.npy b.npy || fail "the stated mean had no effect"
}

test_the_memory_of_predict_does_not_grow_with_the_files() {
    make_run
    local count peaks=()
    for count in 200 20000; do
        # shellcheck disable=SC2046
        ASAN_OPTIONS=quarantine_size_mb=1 /usr/bin/time -f %M -o peak "$FSLTRAIN" predict --weights run --support photos \
            --quiet --json --csv labels.csv $(printf 'photos/red/0.bmp %.0s' $(seq $count)) >stdout
        holds ".predictions | length == $count"
        peaks+=("$(<peak)")
    done
    ((peaks[1] - peaks[0] < 16 * 1024)) || fail "the peak rose from ${peaks[0]} to ${peaks[1]} KiB"
}

run_tests
