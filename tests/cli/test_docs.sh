#!/usr/bin/env bash
# The docs, the example configs and the completion are true of the program.
source "$(dirname "$0")/lib.sh"
source "$(dirname "$0")/photos.sh"

test_the_config_reference_has_each_key_with_its_default() {
    succeeds --keys
    awk -F '  +' 'NR > 1 { print $1 " = " $2 }' stdout >program
    sed -n '/^## Keys/,/^## [^K]/p' "$FSL_SOURCE/docs/config.md" | tr -d '\140' |
        awk -F ' *[|] *' 'NF > 3 && $2 != "key" && $2 != "---" { print $2 " = " $3 }' >reference
    diff program reference
}

test_the_command_reference_has_each_option() {
    local command flag
    for command in $("$FSLTRAIN" --help | sed -n '/^commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
        for flag in $("$FSLTRAIN" "$command" --help | grep -o '^  --[a-z-]*'); do
            grep -q -- "\`${flag}[ \`]" "$FSL_SOURCE"/docs/*.md || fail "the docs lack $command $flag"
        done
    done
    [[ $flag ]]
}

# A heading's anchor is its words in lower case, joined by hyphens.
test_each_link_leads_to_a_file_and_a_heading() {
    local page link file
    for page in "$FSL_SOURCE"/*.md "$FSL_SOURCE"/docs/*.md; do
        while read -r link; do
            file=$(dirname "$page")/${link%%#*}
            [[ $link != \#* ]] || file=$page
            [[ -e $file ]] || fail "$page links to $link, which is no file"
            [[ $link == *\#* ]] || continue
            sed -n 's/^##* //p' "$file" | tr -dc '[:alnum:] _\n-' | tr '[:upper:] ' '[:lower:]-' >anchors
            grep -qx -- "${link#*#}" anchors || fail "$page links to $link, which is no heading"
        done < <(grep -o ']([^):]*)' "$page" | tr -d ']()')
    done
    [[ -s anchors ]]
}

test_each_example_config_plans_without_a_warning() {
    local config
    for config in "$FSL_SOURCE"/configs/*.yaml; do
        succeeds plan --config "$config" --set device=cpu --set model.weights=null --set memory.plan=fast
        lacks stderr warning
    done
}

# The walk runs as it is written, but on small photos, for a few steps, and from untrained weights.
test_the_walk_from_photos_to_labels() {
    photo_classes photos 10
    photo new/a.bmp red 90
    photo new/b.bmp blue 91
    mkdir models build
    ln -s "$FSL_SOURCE/configs" .
    succeeds --set model.name=dinov2-small --set data.train=random --set data.image_size=28 --set train.steps=0 \
        --set memory.plan=fast --set output=untrained
    # shellcheck disable=SC2016
    echo 'cp untrained/model.safetensors "models/$1.safetensors"' >models/fetch.sh
    printf '%q "$@" --set train.steps=2 --set data.image_size=28\n' "$FSLTRAIN" >build/fsltrain
    chmod +x models/fetch.sh build/fsltrain
    local page pages
    mapfile -t pages < <(grep -ls '^[a-z/]*fsltrain --config configs/.*data.train=photos' "$FSL_SOURCE"/{README.md,docs/*.md})
    ((${#pages[@]}))
    for page in "${pages[@]}"; do
        # shellcheck disable=SC2016
        sed -n '/^models\/fetch.sh/,/^```/{/^```/q;p}' "$page" >walk
        (($(grep -cv '\\$' walk) <= 5)) || fail "the walk of $page takes more than five commands"
        rm -rf runs labels.csv
        PATH=$PWD/build:$PATH bash -e walk >stdout 2>stderr || fail "the walk of $page fails"
        has labels.csv 'new/a.bmp,1,red,'
        has labels.csv 'new/b.bmp,1,blue,'
    done
}

completes() {
    local expected=$1
    shift
    COMP_WORDS=(fsltrain "$@") COMP_CWORD=$#
    _fsltrain || true
    [[ ${COMPREPLY[*]} == "$expected" ]] || fail "after '$*' it offers '${COMPREPLY[*]}'"
}

test_the_completion_offers_commands_options_keys_and_values() {
    # shellcheck disable=SC1091
    source "$(dirname "$FSLTRAIN")/fsltrain.bash"
    completes predict pr
    completes --support predict --su
    completes --resume --res
    completes train.warmup= plan --set train.wa
    completes 'adam adamw' --set train.optimizer = a
    completes 'proto linear' --set model.head =
    completes '' predict --weights ''
}

run_tests
