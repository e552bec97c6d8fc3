# A file that a handler writes into DIR itself, under a name that is built on its payload's id.
load support/helpers

@test "it halts each run until it is moved away, in every mode" {
    for options in --delete --poll "-b 3" "-j 3" "-j 2 --poll --dead-letter dead"; do
        for suffix in .json.gz .log _clean.csv; do
            put p_1.json p_3.json
            put_folder p_2
            for _ in 1 2; do
                # shellcheck disable=SC2086
                suffix=$suffix once 3 $options in -c 'for path; do name=${path##*/}; cat "$path" | tee -a all >"in/${name%%.*}$suffix"; done'
                has "$err" by-product "$T/in/p_" "$suffix appeared"
            done
            rm in/p_?"$suffix"
            once 0 in -c 'cat >>all'
            same "$(sort all | words)" "p_1 p_2 p_3"
            rm all
        done
    done
}

@test "a later run knows it, after a count, a failure or a kill" {
    for how in --poll --interval=1h; do
        put p_1.json
        exits 0 hm-consume --count 1 $how in touch in/p_1.log
        once 3 in note
        rm in/p_1.log

        put p_1.json
        once 1 $how in -c 'echo x >in/p_1.csv; false'
        once 3 in note
        rm in/p_1.csv

        start $how in -c 'echo x >in/p_1.log; gate'
        await_file at.p_1
        kill -KILL "$pid"
        ends 137
        touch go
        once 3 in note
        has "$err" p_1.log
        rm in/p_1.log go at.p_1
    done
    logged p_1 p_1 p_1 p_1
}

@test "--keep does not chase its own" {
    put p_1.json p_2.json
    for how in --poll --interval=1h; do
        exits 3 hm-consume --keep --no-copy $how in -c 'cp "$1" "$1.bak"'
        rm in/*.bak
    done
}

@test "a temporary file that the handler removes again is none" {
    put p_1.json
    start --once -j 2 in -c 'cp "$1" in/p_1-tmp; gate; rm in/p_1-tmp'
    await_file at.p_1
    await status_is '.pending == 2 and .state == "working"'
    touch go
    ends 0
}

@test "nor is a name that was there before the attempt, or that comes after it" {
    for how in --poll --interval=1h; do
        put p_1.json p_1.json.gz p_1_b.csv p_2.json
        once 0 $how in cat
        printed p_1 p_1 p_1_b p_2
        put p_3.json
        exits 0 hm-consume --count 1 $how in true
        put p_3.json.gz p_2.log
        once 0 $how in cat
        printed p_2 p_3
    done
}

@test "nor is a replay in the other layout that arrives during the attempt" {
    put p_1.json
    start --once in gate
    await_file at.p_1
    put_folder p_1
    touch go
    ends 0
    logged p_1 p_1
}

@test "a stream that mixes json and json.gz can be redone" {
    put p_1.json p_2.json.gz p_3.json
    once 0 in true
    exits 0 hm-consume --redo 1h in
    once 0 in cat
    printed p_1 p_2 p_3
}

@test "the watched names are read in their stored form, and a garbled file stops nothing" {
    mkdir in/.hm-consume
    printf 'p_1.json\0p_2\0\0p_3.json\0' >in/.hm-consume/watched
    put p_2.log p_3.log
    once 3 in note
    rm in/p_2.log
    once 0 in note
    head -c 5000 /dev/urandom >in/.hm-consume/watched
    put p_4.json
    once 0 in note
    logged p_3 p_4
}
