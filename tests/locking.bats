load support/helpers

# Leaves a consumer, $first, in the middle of p_1.
occupied() {
    put p_1.json p_2.json
    spawn first hm-consume --once "$@"
    first=$pid
    await_file at.p_1
}

orphaned() {
    occupied "$@"
    kill -KILL "$first"
    ends 137
}

@test "a second consumer gets status 5, by whatever path it comes" {
    occupied in gate
    ln -s in link
    once 5 link note
    has "$err" "$T/in" "pid $first"
    once 5 --if-locked fail in note
    [[ ! -e log ]]
}

@test "--if-locked skip exits 0 in silence" {
    occupied in gate
    once 0 --if-locked skip in note
    same "$out$err" ""
    [[ ! -e log ]]
}

@test "--if-locked wait stands by and takes over" {
    occupied --count 1 in gate
    start --once --if-locked wait in -c 'echo "next $HM_PAYLOAD_ID" >>log'
    await has_open pipe
    touch go
    ends 0
    logged p_1 next p_2
}

@test "a signal ends the wait for the lock" {
    occupied in gate
    start --if-locked wait in note
    await has_open pipe
    kill "$pid"
    ends 143
}

@test "twenty runs at once handle each payload once, in order" {
    for choice in skip wait; do
        put p_{10..49}.json
        rm -rf log in/.hm-consume
        runs=()
        for number in {1..20}; do
            spawn "run$number" hm-consume --once --if-locked $choice in note
            runs+=("$pid")
        done
        for process in "${runs[@]}"; do ends 0 "$process"; done
        logged p_{10..49}
        same "$(cat run*.err)" ""
    done
}

@test "a successor waits, saying so, for the handler of a killed run" {
    orphaned in gate
    start --once in -c 'echo "$HM_PAYLOAD_ID:$HM_REDELIVERED" >>log'
    await grep "p_1: .*waiting" run.err
    [[ ! -e log ]]
    touch go
    ends 0
    logged p_1 p_1:1 p_2:0
}

@test "it also waits for that handler's child, after the handler has gone" {
    orphaned in -c 'gate & linger parent'
    await_file parent
    parent=$(<parent)
    rm parent
    await is_dead "$parent"
    start --once in -c 'echo second >>log'
    await grep waiting run.err
    touch go
    ends 0
    logged p_1 second second
}

@test "it waits for every handler of a killed --jobs run, and for a worker" {
    for mode in "in gate" "--worker in relay gate"; do
        # shellcheck disable=SC2086
        spawn first hm-consume -j 2 -i 20ms $mode
        put p_1.json p_2.json
        await test -e at.p_1 -a -e at.p_2
        kill -KILL "$pid"
        ends 137
        start --once in -c 'echo second >>log'
        await grep "p_1: .*waiting" run.err
        touch go.p_1
        await grep "p_2: .*waiting" run.err
        touch go.p_2
        ends 0
        logged p_1 p_2 second second
        rm log go.* at.*
    done
}

@test "that wait lasts at most --timeout, is skipped by --if-locked skip, and ends on a signal" {
    orphaned in gate
    once 5 --timeout 50ms in note
    has "$err" "still at work" "$(<at.p_1)"
    once 0 --if-locked skip in note
    same "$err" ""
    start in note
    await grep waiting run.err
    kill "$pid"
    ends 143
    [[ ! -e log ]]
}

@test "a background process of a finished handler blocks nothing, after success or failure" {
    for status in 0 1; do
        put p_1.json
        once $status in -c "linger child$status >/dev/null 2>&1 & exit $status"
        await_file child$status
        put p_2.json
        once 0 in true
        same "$err" ""
        not is_dead "$(<child$status)"
    done
}

@test "nor does it when the consumer is killed while idle" {
    put p_1.json
    start --no-sync in -c 'linger child &'
    await holds in
    kill -KILL "$pid"
    ends 137
    put p_2.json
    once 0 in true
    same "$err" ""
}

@test "removing the lock stops its holder, so two never go on together" {
    occupied in gate
    rm in/.hm-consume/lock
    touch go
    ends 4
    has "$(<first.err)" "lock was removed"
    logged p_1
}

@test "a DIR that is deleted, or renamed away and made again, is status 4" {
    for how in --delete --poll; do
        for change in 'until rm -rf in; do :; done' 'mv in "gone$1"; mkdir in'; do
            mkdir -p in/.hypermass
            put p_1.json
            start -i 20ms "$how" in true
            await holds in
            bash -c "$change" bash "$how"
            ends 4
            has "$(<run.err)" "$T/in" "removed or replaced"
        done
    done
}

@test "a DIR that is replaced during a handler starts nothing more, and the new one is not touched" {
    put p_1.json p_2.json
    once 4 in -c 'note; mv in old; cp -r old in'
    logged p_1
    holds in p_1.json p_2.json
}

@test "a link to DIR that is pointed elsewhere is status 4" {
    ln -s in current
    mkdir next
    put p_1.json p_2.json
    once 4 current -c 'ln -sfn next current'
    holds in p_2.json
}

@test "a recorded pid that now leads someone else's process group blocks nothing for long" {
    put p_1.json
    # The record is months old. A session leader could pass for a handler where there is no /proc.
    for leading in os.setpgrp os.setsid; do
        spawn stranger python3 -c "import os; $leading(); os.execlp('linger', 'linger', 'stranger')"
        await_file stranger
        python3 "$SUPPORT/state_v1.py" in --flight "$(<stranger)"
        once 0 in true
        same "$err" ""
        rm stranger
        ends 0
    done
}

@test "a handler whose consumer died before the handler was on record never starts" {
    put p_1.json
    spawn run env "${injected[@]}" INJECT="setsid:1:-$(kill -l STOP)" hm-consume --once in note
    await eval '[[ $(ps -o stat= --ppid $pid) == T* ]]'
    child=$(pgrep -P "$pid")
    kill -KILL "$pid"
    ends 137
    once 0 in note
    put p_1.json
    kill -CONT "$child"
    await is_dead "$child"
    logged p_1
}
