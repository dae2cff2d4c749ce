#!/usr/bin/env bash
# Plans for cards that are not here, made with the real cuDNN's engines and workspaces.
source "$(dirname "$0")/lib.sh"

LARGE_BATCH=(--set train.batch_size=256)
# A jq function: that plan's row in the table that comes with every plan.
REUSE='def reuse: [.plans[] | select(.plan == "reuse")][0] // error("no row for reuse");'

# predict CARD WORKLOAD PLAN [ARGUMENT...]
predict() {
    needs_module
    succeeds plan --gpu "$1" --config "$FSL_SOURCE/configs/$2.yaml" --set "memory.plan=$3" --json "${@:4}"
    holds ".device == \"$1\" and .plan == \"$3\" and .fits"
}

# lean CARD WORKLOAD PLAN PRECISION [ARGUMENT...] expects few copies, and in 16 bits the tensor cores.
lean() {
    local most_copied=0.05
    [[ $3 == fast ]] || most_copied=0.10
    predict "$1" "$2" "$3" --set "precision=$4" "${@:5}"
    holds ".copied_bytes <= $most_copied * .moved_bytes"
    holds '.precision == "float32" or .tensor_core_arithmetic >= 0.95'
}

# keeps_pace CARD PRECISION
keeps_pace() {
    lean "$1" standard224 fast "$2" "${LARGE_BATCH[@]}"
    holds "$REUSE"'.modelled_step_seconds <= reuse.modelled_step_seconds'
}

# saves_memory SHARE-OF-REUSE CALLS, of the plan that was made last
saves_memory() {
    holds "$REUSE .peak_bytes <= $1 * reuse.peak_bytes and .kernel_calls <= $2 and .top_ranked_arithmetic >= 0.9"
}

# plans_every_workload CARD PRECISION OTHER-PRECISION ends with `fast` for the large batch, in the other precision.
plans_every_workload() {
    predict "$1" standard224 reuse
    holds '.peak_bytes < 2000 * 1048576'
    lean "$1" fsl224 fast "$2"
    lean "$1" episode84 balanced "$3"
    keeps_pace "$1" "$3"
}

# Planning takes seconds, so the cards take turns at the precisions.
test_every_workload_plans_for_the_other_cards() {
    plans_every_workload t4 float32 auto
    plans_every_workload rtx3060 auto float32
    plans_every_workload a100 float32 auto
}

test_every_workload_plans_for_a_large_card_where_fast_saves_memory() {
    plans_every_workload h100 auto float32
    saves_memory 0.65 2500
}

test_16_bits_on_a_large_card() {
    lean h100 standard224 fast bfloat16 "${LARGE_BATCH[@]}"
    holds '.peak_bytes <= 1850 * 1048576'
    lean h100 standard224 balanced bfloat16 "${LARGE_BATCH[@]}"
    holds '.peak_bytes <= 850 * 1048576'
}

test_balanced_on_a_large_card() {
    predict h100 standard224 balanced "${LARGE_BATCH[@]}"
    saves_memory 0.40 3500
}

test_a_batch_past_two_billion_values_is_no_slower() {
    predict h200 standard224 reuse --set precision=bfloat16 --set train.batch_size=2600
    mv stdout below.json
    predict h200 standard224 reuse --set precision=bfloat16 --set train.batch_size=2700
    # shellcheck disable=SC2016
    holds '.modelled_step_seconds / 2700 <= 1.1 * $below[0].modelled_step_seconds / 2600' --slurpfile below below.json
}

test_the_result_is_called_a_prediction() {
    needs_module
    succeeds plan --gpu t4 --set model.name=conv4 --set data.image_size=28
    has stdout "Predicted memory"
}

run_tests
