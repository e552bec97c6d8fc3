# The handler's files change under a running consumer.
load support/helpers

# version NAME: a script that logs when it has saved its payload. The padding moves its lines.
version() {
    printf '#!/bin/bash\n#%*s\ngate >/dev/null\necho %s:$HM_ATTEMPT >>saved\n' $((${#1} * 20)) '' "$1"
}

setup_load() {
    version old >load
    version newer >new
    chmod +x load new
    put p_1.json
}

saved() { same "$(words saved)" "$*"; }

# Lets the second pass for which a changed file must stay as it is.
is_done() {
    skip_ahead 1
    is_dead "$pid"
}

@test "an attempt whose script was written in place is void, and spends no retry" {
    for command in ./load "bash -e load"; do
        setup_load
        # shellcheck disable=SC2086
        start_warped --once --dead-letter dead in $command
        await_file at.p_1
        cp new load
        touch go
        await is_done
        ends 0
        has "$(<run.err)" "load changed while it ran"
        same "$(tail -n 1 saved)" newer:1
        holds dead
        rm go at.p_1 saved
    done
}

@test "a void attempt's held output is dropped, whatever its status" {
    for status in 0 1; do
        put p_1.json
        script load <<<"echo old; script=\$0; exec sh -c 'echo echo new >\$0; exit $status' \$script"
        start_warped --once -j 2 in load
        await grep "does not count" run.err
        await is_done
        ends 0
        same "$(<run.out)" new
    done
}

@test "a file that was written earlier and is renamed into place voids nothing" {
    setup_load
    touch -d '-1 hour' new
    await eval '(($(date +%s) > $(stat -c %Z new)))'
    start --once in ./load
    await_file at.p_1
    mv new load
    touch go
    ends 0
    saved old:1
    same "$(<run.err)" ""
}

@test "a file that is written afresh in the attempt's first second voids it" {
    for how in install "cp -p --remove-destination"; do
        [[ $how == install ]] || has_feature STRUCT_STATX_STX_MNT_ID || continue
        put p_1.json
        script new <<<'echo new'
        touch -d '-1 hour' bin/new
        script load <<<"exec $how bin/new bin/load"
        once 0 in load
        printed new
    done
}

@test "copying a script over itself during a backlog loses nothing" {
    put p_{100..299}.json
    echo 'echo "$HM_PAYLOAD_ID" >>log' | tee load >same
    start_warped --once in sh load
    for number in {100..290..10}; do
        await eval 'skip_ahead 1; [[ ! -e in/p_$number.json ]]'
        cp same load
    done
    await is_done
    ends 0
    same "$(uniq log | words)" "$(echo p_{100..299})"
}

@test "nothing starts while the program is open for writing, empty, missing or not executable" {
    script load <<<note
    start -i 20ms in load
    await state_is idle
    while read -r id damage; do
        cp -p bin/load good
        eval "$damage"
        put "$id.json" 4>&-
        await state_is waiting 4>&-
        exec 4>&-
        mv good bin/load
        await holds in
    done <<'END'
p_1 exec 4>>bin/load
p_2 : >bin/load
p_3 rm bin/load
p_4 chmod -x bin/load
END
    logged p_{1..4}
    same "$(<run.err)" ""
}

@test "after ten seconds of that it halts, and makes no dead letter" {
    while read -r status command damage; do
        rm -f in/p_*
        script load <<<note
        start_warped -i 20ms --dead-letter dead in ${command:+"$command"} bin/load </dev/null
        await state_is idle
        eval "$damage"
        put p_1.json
        await is_done
        ends "$status"
        exec 4>&-
        has "$(<run.err)" bin/load
        holds in p_1.json
    done <<'END'
126 -- exec 4>>bin/load
126 -- : >bin/load
127 -- rm bin/load
126 sh : >bin/load
127 sh rm bin/load
END
}

@test "a signal ends that wait" {
    put p_1.json p_2.json
    script load <<<'rm "$0"'
    start in load
    await holds in p_2.json
    await state_is waiting
    kill "$pid"
    ends 143
    state_is stopped
}

@test "a script that is empty at the start is status 126, but a worker's is its own affair" {
    put p_1.json
    touch load.py
    once 126 in python3 -u load.py
    has "$err" load.py empty
    once 1 --worker in python3 load.py
    once 0 in cat load.py
}

@test "a handler that rewrites itself is believed at the third time, with one warning" {
    put p_1.json p_2.json
    script load <<<'note; echo >>"$0"'
    start_warped --once in load
    await is_done
    ends 0
    logged p_1 p_1 p_1 p_2
    same "$(grep -c "seems to rewrite" run.err)" 1
}

@test "an attempt is not void if its handler took the payload away" {
    put p_1.json
    script load <<<'cat; rm "$HM_PAYLOAD_PATH"; echo >>"$0"'
    once 0 -j 2 in load
    same "$out$err" p_1
}
