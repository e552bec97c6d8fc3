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

# Lets the time pass for which we wait for a file.
is_done() {
    skip_ahead 5
    is_dead "$pid"
}

# deployed_by SCRIPT COMMAND...: runs that in the middle of an attempt.
deployed_by() {
    rm -f go at.p_1 saved load*
    setup_load
    start --once --dead-letter dead in "${@:2}"
    await_file at.p_1
    eval "$1"
    touch go
    ends 0
    holds dead
}

@test "an attempt whose script was written does not count, and spends no retry, however it is started" {
    while read -ra command; do
        deployed_by 'cp new load' "${command[@]}" </dev/null
        has "$(<run.err)" "load changed while it ran"
        same "$(tail -n 1 saved)" newer:1
    done <<'END'
./load
bash -e load
bash -euo pipefail load
env bash load
env -u A B=1 bash load
env A=1 ./load
END
}

@test "so it is for interpreters whose options take values" {
    echo 'BEGIN { system("gate") }' >load.awk
    echo 'import os; os.system("gate")' >load.py
    for command in "awk -v x=1 -f load.awk" "python3 -W ignore load.py"; do
        put p_1.json
        # shellcheck disable=SC2086
        start --once in $command
        await_file at.p_1
        echo >>"${command##* }"
        touch go
        ends 0
        logged p_1 p_1
        rm go at.p_1 log
    done
}

@test "and when the name has been replaced since, or the old times put back" {
    has_feature INOTIFY || return 0
    for how in 'cp new load; sed -i s/x/x/ load' 'cp -p load load.old; cp new load; mv load.old load' \
        'cp -p load load.old; cp -p load.old load' 'install new load' 'cp -p --remove-destination new load'; do
        deployed_by "$how" bash load
        has "$(<run.err)" "load changed while it ran"
    done
}

@test "without events, a write still shows after the name has been replaced" {
    has_feature SYS_STATFS_H || return 0
    deployed_by 'cp new load; sed -i s/x/x/ load' --poll bash load
    has "$(<run.err)" "load changed while it ran"
}

@test "a file that is renamed into place, or only gets another mode or link, repeats nothing" {
    for how in 'mv new load' 'cp new load.tmp; mv load.tmp load' 'chmod 700 load' 'ln load load.link' \
        "chown $EUID load"; do
        deployed_by "$how" ./load
        saved old:1
        same "$(<run.err)" ""
    done
}

@test "the rest of a batch comes again, though one of its entries was removed" {
    put p_{1..3}.json
    script load <<<'cat "$@"; [[ -e again ]] || { touch again; rm "$2"; echo >>"$0"; }'
    once 0 -b 3 --no-copy in load '{}'
    printed p_1 p_2 p_3 p_1 p_3
}

@test "a file that the handler writes is not taken for its script" {
    touch 1 out
    while read -r words; do
        put p_1.json
        eval "once 0 in $words" </dev/null
        same "$err" ""
    done <<'END'
awk 1
sh -c 'cat >>"$0"' out
bash -ec 'cat >>"$0"' out
awk -v to=out 'BEGIN { print >>ARGV[1]; exit }' out
python3 -c 'import sys; open(sys.argv[1], "a").write("x")' out
perl -e 'open F, ">>", shift; print F 1' out
env A=1 tee -a out
END
}

@test "a script that is still being written at the start is waited for" {
    has_feature LEASES || return 0
    for start in "" "true"; do
        put p_1.json
        exec 4>load
        printf %s "$start" >&4
        start --once in sh load 4>&-
        await state_is waiting 4>&-
        holds in p_1.json
        printf '\nnote\n' >&4
        exec 4>&-
        ends 0
    done
    logged p_1 p_1
}

@test "one that stays open is run after a minute, with one warning" {
    has_feature LEASES || return 0
    put p_1.json p_2.json
    exec 4>load
    echo note >&4
    start_warped --once in sh load 4>&-
    await is_done
    ends 0
    logged p_1 p_2
    same "$(grep -c "open for writing" run.err)" 1
}

@test "where no lease can tell, events show that it is open" {
    need_root
    has_feature INOTIFY || return 0
    put p_1.json
    unprivileged
    echo note >load
    spawn run "${user[@]}" hm-consume -i 20ms --count 2 in sh load
    await holds in
    exec 4>load
    echo true >&4
    put p_2.json 4>&-
    await state_is waiting 4>&-
    echo note >&4
    exec 4>&-
    ends 0
    logged p_1 p_2
}

@test "such an attempt's held output is dropped, whatever its status" {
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

@test "after a while of that it halts, and makes no dead letter" {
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

@test "an attempt counts if its handler took the payload away" {
    put p_1.json
    script load <<<'cat; rm "$HM_PAYLOAD_PATH"; echo >>"$0"'
    once 0 -j 2 --no-copy in load
    same "$out$err" p_1
}

@test "what such a batch printed under --jobs is passed on if a payload has gone with it" {
    put p_{1..3}.json
    script load <<<'cat "$@"; [[ -e again ]] || { touch again; rm "$2"; echo >>"$0"; }'
    once 0 -b 3 -j 2 --no-copy in load '{}'
    printed p_1 p_2 p_3 p_1 p_3
}
