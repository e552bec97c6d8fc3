load support/helpers

@test "INT, TERM or HUP lets the handler finish and commit, then ends us by that signal" {
    for signal in INT TERM HUP; do
        put p_1.json p_2.json
        start in gate
        await_file at.p_1
        kill -$signal "$pid"
        touch go
        ends $((128 + $(kill -l $signal)))
        holds in p_2.json
        same "$(<run.err)" ""
        rm go at.p_1
    done
    logged p_1 p_1 p_1
}

@test "the end is by the signal itself, not by an exit status that looks like it" {
    put p_1.json
    exits 0 python3 -c '
import subprocess
print(subprocess.call(["hm-consume", "in", "-c", "kill $PPID"]))'
    printed -15
}

@test "a signal ends an idle wait at once" {
    put p_1.json
    start --interval 1h in true
    await holds in
    kill "$pid"
    ends 143
}

@test "a second signal stops the handler and keeps its entry" {
    put p_1.json
    start in gate
    await_file at.p_1
    await insist TERM
    ends 143
    is_dead "$(<at.p_1)"
    holds in p_1.json
    has "$(<run.err)" p_1.json "entry is kept"
}

@test "two signals that come together count as one" {
    put p_1.json
    start in gate
    await_file at.p_1
    kill -STOP "$pid"
    kill -HUP "$pid"
    kill -TERM "$pid"
    kill -CONT "$pid"
    touch go
    await is_dead "$pid"
    holds in
}

@test "QUIT stops the handler at once, and its exit 0 does not commit" {
    ulimit -c 0
    put p_1.json
    start in -c 'trap "exit 0" TERM; linger child & wait'
    await_file child
    kill -QUIT "$pid"
    ends 131
    is_dead "$(<child)"
    holds in p_1.json
}

@test "a handler that ignores that TERM is killed after --kill-after" {
    ulimit -c 0
    put p_1.json
    start --kill-after 50ms in -c 'trap "" TERM; linger child'
    await_file child
    kill -QUIT "$pid"
    ends 131
    await is_dead "$(<child)"
}

@test "a signal that was ignored at the start stays ignored" {
    put p_1.json p_2.json
    spawn run nohup hm-consume --once in gate
    await_file at.p_1
    kill -HUP "$pid"
    touch go
    ends 0
    logged p_1 p_2
}

@test "a signal that was blocked at the start still works" {
    put p_1.json
    spawn run env --block-signal hm-consume in true
    await holds in
    kill "$pid"
    ends 143
}

@test "a handler that fails while we stop keeps its entry, with no retry or dead letter" {
    put p_1.json
    echo 1 >fail.p_1
    start -r 5 --dead-letter dead in gate
    await_file at.p_1
    kill "$pid"
    touch go
    ends 143
    logged p_1
    holds in p_1.json
}

# Hashing this would outlast our patience many times over.
put_huge_folder() {
    put_folder "$1"
    truncate -s 1T "in/$1/payload.json"
    edit_metadata "$1" ".bytesCount = $((1 << 40))"
}

@test "a signal is prompt during a huge hash" {
    put_huge_folder p_1
    start in note
    await has_open p_1/payload.json
    kill "$pid"
    ends 143
    [[ ! -e log ]]
}

@test "a timeout is prompt while the next payload is hashed" {
    put p_1.json
    put_huge_folder p_2
    start_warped --timeout 1h in gate
    await_file at.p_1
    await grep -m 1 "^pread.*p_2/payload.json" trace
    skip_ahead 3600
    ends 1
    has "$(<run.err)" "p_1.json" "timed out"
}
