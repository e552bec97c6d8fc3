load support/helpers

@test "a retry comes before anything later, reads from the top and counts its attempts" {
    put p_1.json p_2.json
    once 0 --retries 2 --retry-delay 1ms in -c \
        'echo "$(cat):$HM_ATTEMPT:$HM_REDELIVERED"; [[ $HM_PAYLOAD_ID == p_2 || $HM_ATTEMPT == 3 ]]'
    printed p_1:1:0 p_1:2:1 p_1:3:1 p_2:1:0
}

@test "each failure is one warning with the next wait, which doubles; then it halts" {
    put p_1.json p_2.json
    once 1 -r 3 --retry-delay 2ms in false
    same "$(sed -n 's/.*warning: p_1.json: false exited.*again in //p' <<<"$err" | words)" "2ms 4ms 8ms"
    same "$(grep -c 'exited with status 1' <<<"$err")" 4
    holds in p_1.json p_2.json
}

@test "--retries forever goes on until the handler succeeds" {
    put p_1.json
    once 0 -r forever --retry-delay 0.000001ms in -c '((HM_ATTEMPT == 12))'
    same "$(wc -l <<<"$err")" 11
}

@test "the retry waits, --status shows why, and a signal ends the wait at once" {
    put p_1.json p_2.json
    echo 1 >fail.p_1
    start -r forever --retry-delay 1h in note
    await status_is '.running and .inFlight == [] and .lastFailure.payloadId == "p_1"'
    kill "$pid"
    ends 143
    logged p_1
    holds in p_1.json p_2.json
}

@test "status 75 is retried; 126 and 127 are not" {
    put p_1.json
    for status in 75 126 127; do
        echo $status >fail.p_1
        once 1 -r 1 --retry-delay 1ms in note
    done
    logged p_1 p_1 p_1 p_1
}

@test "a damaged entry is not retried" {
    mkdir in/p_1
    once 3 -r forever in note
}

paused_between_attempts() {
    kill -STOP "$pid"
    status_is '.lastFailure != null and .inFlight == []' || ! kill -CONT "$pid"
}

@test "an entry that is set aside during the wait is passed over" {
    put p_1.json p_2.json
    echo 1 >fail.p_1
    start --once -r forever --retry-delay 200ms in note
    await paused_between_attempts
    mv in/p_1.json aside
    kill -CONT "$pid"
    ends 0
    same "$(uniq log | words)" "p_1 p_2"
}

@test "every row of the policy table holds" {
    "$HM_BUILD/tests/bin/policy-table"
}

@test "a removed entry ends even a long wait" {
    put p_1.json p_2.json
    echo 1 >fail.p_1
    start --once -r 1 --retry-delay 1h -i 20ms in note
    await state_is retrying
    rm in/p_1.json
    ends 0
    logged p_1 p_2
}

@test "--tempfail-status keeps those statuses from the dead letters" {
    put p_1.json
    for status in 2 7 75; do
        once 1 --tempfail-status 2,6 --tempfail-status 7 --dead-letter dead in -c "exit $status"
        has "$err" "status $status (temporary failure)"
    done
    once 6 --tempfail-status 2,6 --dead-letter dead in -c 'exit 3'
    for list in "" 0 256 "2," ,2 2-3 x; do once 2 --tempfail-status "$list" in true; done
}

@test "--tempfail-retries is a budget of its own, and HM_ATTEMPT counts both kinds" {
    put p_1.json
    once 6 --tempfail-retries forever -r 1 --retry-delay 0.1ms --dead-letter dead in -c \
        'echo $HM_ATTEMPT; ((HM_ATTEMPT % 4 == 0)) || exit 75; exit 1'
    printed {1..8}
    put p_2.json
    once 1 --tempfail-retries 1 -r 5 --retry-delay 1ms --dead-letter dead in -c 'echo $HM_ATTEMPT; exit 75'
    printed 1 2
}

@test "a failure that --retries forever keeps from the dead letters points to those options, once" {
    put p_1.json
    once 0 -r forever --retry-delay 1ms --dead-letter dead in -c '((HM_ATTEMPT == 3))'
    same "$(grep -c -- '--tempfail-retries.*--tempfail-status' <<<"$err")" 1
}
