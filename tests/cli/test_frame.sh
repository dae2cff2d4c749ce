#!/usr/bin/env bash
# What all commands share: the help, faulty command lines, streams and exit statuses.
source "$(dirname "$0")/lib.sh"

small=(--set model.name=conv4 --set data.image_size=16 --set device=cpu)

test_every_command_has_its_help() {
    succeeds --help
    local command
    for command in train plan sweep eval predict embed data selftest; do
        grep -q "^  $command " stdout || fail "the help lacks $command"
        "$FSLTRAIN" $command --help | grep "^usage: fsltrain $command" >/dev/null
    done
    refuses 'usage:'
    [[ ! -s stdout ]]
}

test_the_version_names_the_libraries() {
    succeeds --version
    grep -Eq '^fsltrain [0-9]+\.[0-9]+\.[0-9]+$' stdout
    local library
    for library in libpng libjpeg-turbo libtiff libyaml Jansson libzip zlib; do
        grep -Eq "^  $library +[0-9]+\.[0-9]+" stdout || fail "no version of $library"
    done
}

test_a_faulty_command_line_gets_the_way_out() {
    refuses "did you mean 'predict'" perdict
    refuses '--config job.yaml' job.yaml
    refuses "did you mean '--config'" plan --confg job.yaml
    refuses '--set key=value' --lr 0.1
    refuses '--config needs a value' plan --config --json
    refuses '--config is given twice' plan -c a --config=b
    refuses 'takes no value' plan --json=yes
    refuses 'needs --weights' eval
    refuses 'needs PATH' predict --weights w
    refuses "does not take 'seed=1'" plan seed=1
    refuses 'absent.yaml' plan -c absent.yaml
}

test_set_wins_over_the_file_wherever_it_stands() {
    printf 'model: {head: linear}\ntrain: {batch_size: 3}\n' >job.yaml
    succeeds --set train.batch_size=4 --set=train.batch_size=5 plan "${small[@]}" -c job.yaml --json
    holds '.batch_size == 5 and .head == "linear"'
    HOME=$PWD succeeds plan "${small[@]}" '--config=~/job.yaml' --json
    holds '.batch_size == 3'
}

test_a_key_with_no_effect_warns_even_when_quiet() {
    succeeds plan "${small[@]}" --quiet --set train.batch_size=4 --set train.optimizer=adam --set train.momentum=0.5
    has stderr 'train.batch_size has no effect without model.head: linear'
    has stderr 'train.momentum has no effect'
    succeeds plan "${small[@]}" --quiet --set model.head=linear --set episode.shots=1
    [[ ! -s stderr ]] || fail "episode.shots gives eval.shots its default"
}

test_a_failure_is_json_too() {
    exits 2 plan --json --set trian.lr=1
    holds '.status == 2 and (.error | contains("train.lr"))'
}

test_a_closed_pipe_ends_quietly_and_costs_no_run() {
    mkfifo pipe
    # shellcheck disable=SC2094
    exec 3<>pipe 4>pipe 3<&-
    local status=0
    "$FSLTRAIN" "${small[@]}" --set data.train=random --set train.steps=2 --set output=run --quiet >&4 2>stderr || status=$?
    ((status == 141)) || fail "exit status $status"
    [[ ! -s stderr && -s run/model.safetensors ]]
}

test_output_that_is_lost_is_a_failure() {
    local status=0
    "$FSLTRAIN" --keys >/dev/full 2>stderr || status=$?
    ((status == 1)) || fail "exit status $status"
    has stderr 'standard output'
}

test_a_config_past_a_limit_is_refused() {
    head -c 2000000 /dev/zero | tr '\0' '#' >long.yaml
    refuses limit plan -c long.yaml
    refuses limit plan -c /dev/zero
    printf 'seed: %s' "$(printf '[%.0s' {1..5000})" >deep.yaml
    refuses deep.yaml:1 plan -c deep.yaml
    refuses 'at most 1000' plan --set "model.freeze=[$(printf 'a,%.0s' {1..1001})]"
    refuses '4096' plan --set data.image_size=100000
}

test_lowered_defaults_leave_a_config_that_reruns() {
    succeeds "${small[@]}" --set data.train=random --set data.test=random --set data.classes=3 --set train.steps=1 \
        --set eval.episodes=2 --set output=first
    has stderr 'eval.ways is lowered'
    succeeds --config first/config.yaml --set output=second
    same_files first/model.safetensors second/model.safetensors
}

# Below cli a message names an option, which the program spells as its flag. Whole commands may be quoted.
test_options_that_messages_name_are_flags() {
    local command option
    for command in $("$FSLTRAIN" --help | sed -n '/^commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
        "$FSLTRAIN" "$command" --help
    done >help
    grep -rhoP 'FSL_OPTION\("\K\w+' "$FSL_SOURCE/src" | sed 's/^settings$/set/; s/_/-/g' | sort -u >options
    has options resume
    while read -r option; do has help "  --$option "; done <options
    grep -rnP '"(?!.*(fsltrain [a-z ]*--|--mpi|--bind-to))[^"]*--[a-z]+[^"]*"' "$FSL_SOURCE/src" --include='*.c' \
        --exclude-dir=cli --exclude-dir=cuda >stdout || return 0
    fail "a flag is spelt below cli"
}

run_tests
