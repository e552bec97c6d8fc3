load support/helpers

@test "a handler that outlasts --timeout has failed, and its entry stays" {
    put p_1.json p_2.json
    once 1 --timeout 100ms in gate
    has "$err" "p_1.json: gate timed out after 100ms"
    holds in p_1.json p_2.json
}

@test "a handler within its time is not disturbed" {
    put p_1.json p_2.json
    once 0 -t 1h in cat
    printed p_1 p_2
}

@test "a handler that exits 0 on that TERM has still failed" {
    put p_1.json
    once 1 -t 1 in -c 'trap "touch termed; exit 0" TERM; linger child & wait'
    [[ -e termed ]]
    holds in p_1.json
}

@test "a grandchild that ignores TERM is killed, though its parent has gone" {
    put p_1.json
    once 1 -t 1 --kill-after 100ms in -c '(trap "" TERM; linger child) & wait'
    await is_dead "$(<child)"
}

@test "a stopped handler acts on the TERM, without waiting for --kill-after" {
    put p_1.json
    once 1 -t 1 --kill-after 1h in -c 'trap "touch termed; exit" TERM; kill -STOP $$'
    [[ -e termed ]]
}

@test "a handler has --kill-after to clean up, and a retry does not overlap that" {
    put p_1.json
    script slow <<'END'
((HM_ATTEMPT == 1)) || exec echo again >>log
(trap gate TERM; linger child & wait) &
wait
END
    start --once -t 1 --kill-after 1h -r 1 --retry-delay 1ms in slow
    await_file at.p_1
    touch go
    ends 0
    logged p_1 again
}

@test "a handler that finished while we were suspended has not timed out" {
    put p_1.json
    start --once -t 1 in -c 'kill -STOP $PPID; sleep 1.1; touch finished'
    await_file finished
    await bash -c "! ps -o stat= --ppid $pid | grep -v Z"
    kill -CONT "$pid"
    ends 0
}

@test "a SIGCONT with no stop before it puts no timeout off" {
    put p_1.json
    start_warped --once -t 1h --capture-stderr in gate
    await_file at.p_1
    # The clock moves on while it runs. It has seen that by its second look at the time.
    truncate -s 3000 clock
    polls=$(grep -c ^poll trace)
    await eval '(($(grep -c ^poll trace) > polls + 2))'
    kill -CONT "$pid"
    polls=$(grep -c ^poll trace)
    await eval '(($(grep -c ^poll trace) > polls + 2))'
    skip_ahead 700
    ends 1
}
