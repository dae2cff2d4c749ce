#!/usr/bin/env bash
# What programs that are linked with the shared library rely on. A line of symbols.txt is never removed.
source "$(dirname "$0")/../cli/lib.sh"

library=$(dirname "$FSLTRAIN")/libfsltrain.so.0

test_it_exports_the_listed_symbols_and_no_others() {
    nm --dynamic --defined-only --with-symbol-versions --format=just-symbols "$library" |
        grep -v ^__lsan_ | LC_ALL=C sort >exported # those are a sanitised build's
    diff <(echo FSLTRAIN_0 && sed 's/$/@@FSLTRAIN_0/' "$FSL_SOURCE/tests/library/symbols.txt") exported
}

test_it_calls_nothing_that_would_change_its_host() {
    nm --dynamic --undefined-only --without-symbol-versions --format=just-symbols "$library" >called
    has called pthread_create
    ! grep -xE 'mallopt|setlocale|signal|sigaction|_?exit|stdout|stderr|puts|printf|setenv|chdir|umask' called ||
        fail "the library calls those"
}

test_the_header_stands_alone_in_c99_and_in_cxx() {
    cc -std=c99 -Wall -Wextra -Wpedantic -Werror -fsyntax-only -x c "$FSL_SOURCE/src/library/fsltrain.h"
    c++ -Wall -Wextra -Wpedantic -Werror -fsyntax-only -x c++ "$FSL_SOURCE/src/library/fsltrain.h"
}

test_the_program_does_not_need_it() {
    readelf --dynamic "$FSLTRAIN" >needed
    has needed libc.so
    lacks needed libfsltrain
}

run_tests
