# For systems where the writer can see a pipe's fill: an entry waits until its output has been read.
load support/helpers

MODES=("cat" "-j 3 cat" "-j 3 --ordered cat" "--worker relay cat" "--batch 2 cat {}")

# Our stdout becomes a pipe that only the test reads, on descriptor $reader.
hold_stdout() {
    rm -f run.out
    mkfifo run.out
    exec {reader}<>run.out
}

# The run must not inherit the reading end.
start_unread() { "${starter:-start}" "$@" {reader}<&-; }

@test "when the reader goes without reading, nothing is deleted, in any mode" {
    put p_{1..6}.json
    for mode in "${MODES[@]}"; do
        hold_stdout
        # shellcheck disable=SC2086
        start_unread --once -r 3 --dead-letter dead in $mode
        await state_is waiting
        exec {reader}<&-
        ends 4
        has "$(<run.err)" "reader of standard output has gone"
        lacks "$(<run.err)" aside
        holds in p_{1..6}.json
    done
}

@test "a reader that reads gets everything, in any mode" {
    for mode in "${MODES[@]}"; do
        put p_{1..6}.json
        exits 0 bash -o pipefail -c "hm-consume --once in $mode | sort"
        printed p_{1..6}
        same "$err" ""
        holds in
    done
}

@test "an entry goes when its last byte has been read, and nothing starts before" {
    put p_1.json p_2.json
    hold_stdout
    start_unread --once -t 1h in -c 'cat; note'
    read -r -N 3 -u "$reader"
    await state_is waiting
    logged p_1
    holds in p_1.json p_2.json
    read -r -u "$reader"
    await holds in p_2.json
    read -r -u "$reader"
    ends 0
}

@test "bytes that someone else wrote to the pipe hold an entry too" {
    put p_1.json
    stall run.out
    start --once in true
    await state_is waiting
    holds in p_1.json
}

@test "an empty pipe commits even if its reader has gone, and --keep never waits" {
    put p_1.json p_2.json
    exits 0 bash -o pipefail -c 'hm-consume --count 1 in cat | head -1'
    holds in p_2.json
    hold_stdout
    start_unread --keep in cat
    ends 0
}

@test "after 30 s without progress it warns once and goes on, until the pipe is next empty" {
    put p_1.json p_2.json
    hold_stdout
    starter=start_warped start_unread --no-verify -i 20ms -t 5 in cat
    await state_is waiting
    skip_ahead 20
    read -r -N 1 -u "$reader"
    looks=$(grep -c ^ioctl trace)
    await eval '(($(grep -c ^ioctl trace) > looks + 2))'
    skip_ahead 20
    looks=$(grep -c ^ioctl trace)
    await eval '(($(grep -c ^ioctl trace) > looks + 2))'
    holds in p_1.json p_2.json
    skip_ahead 11
    await holds in
    same "$(grep -c "nothing has read" run.err)" 1

    read -r -N 7 -u "$reader"
    : >in/p_3.json
    await holds in
    put p_4.json
    await state_is waiting
    holds in p_4.json
}

@test "after a signal the wait lasts --kill-after at most, or until a second one" {
    head -c 1000000 /dev/zero >in/p_2.json
    put p_1.json
    for mode in "--count 1 in cat" "--after p_1 -j 2 in cat"; do
        for grace in 50ms 1h; do
            hold_stdout
            # shellcheck disable=SC2086
            start_unread --kill-after $grace $mode
            await state_is waiting
            if [[ $grace == 1h ]]; then await insist TERM; else kill "$pid"; fi
            ends 143
            has "$(<run.err)" "entry is kept"
            holds in p_1.json p_2.json
            exec {reader}<&-
        done
    done
}

@test "output that was not read is not remembered as handled" {
    put p_1.json
    hold_stdout
    start_unread --once in cat
    await state_is waiting
    exec {reader}<&-
    ends 4
    once 0 in cat
    printed p_1
}

@test "a worker that exits after every fifth answer costs no payload anything" {
    put p_{10..39}.json
    script fifth <<'END'
for _ in 1 2 3 4 5; do
    read -r request || exit 0
    jq -r '"\(.payloadId):\(.attempt)"' <<<"$request"
    jq -r '"ok " + .payloadId' <<<"$request" >&3
done
# Until the next request lies unread, or there is none.
read -r -t 0 || sleep 0.05
END
    once 0 --worker --dead-letter dead in fifth
    printed p_{10..39}:1
    same "$err" ""
}

@test "a worker that dies at each start fails, and makes no dead letter" {
    put p_1.json
    once 1 --worker -r 1 --retry-delay 1ms --dead-letter dead in false
    has "$err" "attempt 1 failed" "without answering"
    lacks "$err" aside
    holds in p_1.json
}
