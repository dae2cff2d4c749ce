# Small pictures for the command-line tests.
# shellcheck shell=bash

# photo PATH COLOUR SEED writes an 8 x 8 BMP: red, green or blue, under seeded noise.
photo() {
    local -A bright=([blue]=0 [green]=1 [red]=2)
    local state=$(($3 * 7919 + 1)) channel=${bright[$2]} pixels='' byte i
    for ((i = 0; i < 8 * 8 * 3; i++)); do
        state=$(((state * 1103515245 + 12345) % 2147483648))
        printf -v byte '\\x%02x' $((state / 65536 % 40 + (i % 3 == channel ? 200 : 0)))
        pixels+=$byte
    done
    mkdir -p -- "$(dirname -- "$1")"
    {
        printf 'BM\xf6\0\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0\x08\0\0\0\x08\0\0\0\x01\0\x18\0'
        head -c 24 /dev/zero
        printf %b "$pixels"
    } >"$1"
}

# photo_classes FOLDER COUNT [FIRST-SEED] writes COUNT photos of each colour, a folder each.
photo_classes() {
    local colour i
    for colour in blue green red; do
        for ((i = 0; i < $2; i++)); do
            photo "$1/$colour/$i.bmp" $colour $((${3:-0} + i))
        done
    done
}
