#!/usr/bin/env bash
# The sweep command.
# shellcheck disable=SC2016
source "$(dirname "$0")/../cuda/lib.sh"

SMALL=(--set device=cpu --set threads=2 --set model.name=conv4 --set data.image_size=32 --set data.train=random)
LINEAR=("${SMALL[@]}" --set model.head=linear --set train.batch_size=24)

test_a_sweep_sets_a_reference_beside_the_model() {
    local job=(--set device=cpu --set model.name=resnet18-fsl --plans reuse --reference resnet18 --batch-sizes "6,64")
    succeeds sweep "${job[@]}" --csv rows.csv --plot rows.svg
    has stdout "The networks part at 'stem'"
    has rows.svg "resnet18-fsl reuse"
    [[ $(wc -l <rows.csv) == 5 ]] || fail "rows.csv should have a header and four rows"
    succeeds sweep "${job[@]}" --json
    holds '[.rows[] | .model] == ["resnet18-fsl", "resnet18-fsl", "resnet18", "resnet18"] and .rows[0].head == "linear"'
    holds '(.rows[1].reference_ratio / (.rows[1].peak_bytes / .rows[3].peak_bytes) - 1 | fabs) < 1e-6'
}

test_a_sweep_of_episodes_measures_each_row_that_fits() {
    mkdir temporary
    TMPDIR=temporary succeeds sweep "${SMALL[@]}" --json --episodes 2x1x2,200x5x5 --plans fast --measure --steps 2 \
        --set memory.budget=50MiB
    holds '.rows[0] | .batch_size == 6 and .head == "proto" and .measured_peak_bytes > .peak_bytes and .step_seconds > 0'
    holds '.rows[1] | .fits == false and .measured_peak_bytes == null'
    rmdir temporary
}

test_an_interrupted_measurement_leaves_no_files() {
    local status=0
    mkdir temporary
    TMPDIR=temporary "$FSLTRAIN" sweep "${SMALL[@]}" --batch-sizes 8 --plans reuse --measure --steps 10000 2>stderr &
    until compgen -G 'temporary/*/run' >/dev/null; do
        kill -0 $! && sleep 0.05
    done
    kill -TERM $!
    wait $! || status=$?
    ((status == 143)) || fail "exit status $status"
    rmdir temporary
}

test_a_sweep_has_a_default_range_for_each_head() {
    succeeds sweep "${SMALL[@]}" --json --plans reuse --set episode.ways=7
    holds '[.rows[].ways] == [2, 5, 7, 10, 20, 40, 60]'
    succeeds sweep "${LINEAR[@]}" --json --plans reuse
    holds '[.rows[].batch_size] == [2, 4, 8, 16, 24, 32, 64, 128, 256, 512]'
}

test_the_largest_batch_of_each_plan_comes_with_its_cost() {
    succeeds sweep "${LINEAR[@]}" --set memory.budget=20MiB --batch-sizes 8 --json
    holds '[.largest[].plan] == ["budget", "reuse", "fast", "balanced", "min"] and (.rows | length) == 1'
    holds '[.largest[1:][].batch_size] | . == unique'
    holds '.largest | all(.peak_bytes <= 20 * 1048576) and .[2].arithmetic_ratio == 1 and .[0].arithmetic_ratio > 2'
    mv stdout swept.json
    succeeds plan "${LINEAR[@]}" --json --set memory.plan=fast --set "train.batch_size=$(jq '.largest[2].batch_size' swept.json)"
    holds '.modelled_step_seconds == $swept[0].largest[2].modelled_step_seconds' --slurpfile swept swept.json
}

test_the_most_ways_and_queries_fit_and_do_not_depend_on_the_order() {
    local job=("${SMALL[@]}" --set memory.budget=50MiB --plans reuse --json) ways queries
    succeeds sweep "${job[@]}" --episodes 2x1x2,3x2x4
    mv stdout rising.json
    succeeds sweep "${job[@]}" --episodes 3x2x4,2x1x2
    holds '.largest == $rising[0].largest' --slurpfile rising rising.json
    holds '.largest[0] | .shots == 2 and .queries == 4 and .most_queries.ways == 3 and .most_queries.shots == 2'
    ways=$(jq '.largest[0].ways' stdout)
    queries=$(jq '.largest[0].most_queries.queries' stdout)
    succeeds sweep "${job[@]}" --episodes "${ways}x2x4,$((ways + 1))x2x4,3x2x$queries,3x2x$((queries + 1))"
    holds '[.rows[].fits] == [true, false, true, false]'
}

test_precisions_are_compared() {
    local job=("${SMALL[@]}" --plans reuse --batch-sizes 16 --precisions "fp32,bfloat16" --set memory.budget=20MiB)
    succeeds sweep "${job[@]}" --json --measure --steps 2 --csv rows.csv
    holds '[.rows[].precision] == ["float32", "bfloat16"] and .rows[1].peak_bytes < 0.7 * .rows[0].peak_bytes'
    holds '.largest[1].batch_size > 1.7 * .largest[0].batch_size and all(.rows[]; .step_seconds > 0)'
    [[ $(cut -d, -f14 rows.csv | xargs) == "precision float32 bfloat16" ]]
    succeeds sweep "${job[@]}"
    grep -Eq '^  conv4 +bfloat16 +reuse +16 .* ms +yes' stdout
}

test_the_plot_marks_the_card_the_largest_batch_and_the_episodes() {
    needs_module
    succeeds sweep "${SMALL[@]}" --gpu t4 --plans reuse --episodes 5x1x15,20x5x15 --plot card.svg --json
    has card.svg 'peak memory, GiB'
    has card.svg 'the card, 1'
    has card.svg '>5x1x15<'
    has card.svg "conv4 reuse: $(jq '.largest[0].ways' stdout)x5x15"
    succeeds sweep "${LINEAR[@]}" --plans reuse --batch-sizes 4 --set memory.budget=20MiB --plot budget.svg
    has budget.svg 'peak memory, MiB'
    has budget.svg 'budget, 20.0 MiB'
    lacks budget.svg 'the card'
}

test_bad_lists_are_refused() {
    refuses "'0' is not a whole number" sweep --batch-sizes 4,0
    refuses "'' is not a whole number" sweep --batch-sizes 4,
    refuses "'5x1' is not ways x shots x queries" sweep --episodes 5x1
    refuses "more than 1048576 images" sweep --episodes 1000x1000x1000
    refuses "give one" sweep --episodes 5x1x1 --batch-sizes 4
    refuses "no plan 'quick'" sweep --plans quick
    refuses "no precision 'auto'" sweep --precisions float32,auto
    refuses "no precision 'fastest'" sweep --precisions fastest
    refuses "nothing can be measured" sweep --measure --gpu h100
    refuses "--reference: 'nothing' is neither" sweep "${SMALL[@]}" --plans reuse --reference nothing
}

run_tests
