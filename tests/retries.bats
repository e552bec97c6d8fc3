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
