# Only a payload's own failure makes a dead letter, and only a real success lets an entry go.
load support/helpers

@test "braces that stand for a file's name are refused before anything runs, with a way out" {
    put p_1.json
    while read -r words; do
        eval "once 2 in $words" </dev/null
        has "$err" '"$HM_PAYLOAD_NAME"'
        [[ $words == -c* ]] && has "$err" '{""}' || has "$err" "-- before"
    done <<'END'
cp {} out/{}
mv {} "o u t/{}"
dd of=out/{} status=none
cp {} {}.bak
cp {} 'out/{.}.bak'
cp {} {/}
cp {} {/.}.txt
sh -c 'cat >out/{}.copy'
-c 'gzip >out/{}.gz'
-c 'cp "$1" "$OUT"/{}'
END
    holds in p_1.json
    for words in "jq -R .[9:]//{}" "sed s/{}/x/" "-- echo out/{}" '-c echo\ out/{\"\"}'; do
        eval "exits 0 hm-consume --keep in $words"
    done
    printed 'out/{}'
}

@test "an empty or blank executable is status 126" {
    put p_1.json p_2.json
    install /dev/null bin/empty
    once 126 in empty
    has "$err" "$T/bin/empty" "it is empty"
    printf '\n \n' >bin/empty
    once 126 in bin/empty
    holds in p_1.json p_2.json
}

@test "a binary for another machine is status 126, and is not fed to sh" {
    put p_1.json
    cp /bin/true bin/foreign
    printf '\xee\xee' | dd of=bin/foreign bs=1 seek=18 conv=notrunc
    once 126 --dead-letter dead in foreign
    has "$err" "another kind of machine"
    holds in p_1.json
}

@test "a handler that dies because a reader has gone is not retried, nor a dead letter" {
    put p_1.json
    exits 0 python3 -c '
import os, subprocess
reader, writer = os.pipe()
os.close(reader)
run = ["hm-consume", "-1r1", "--retry-delay=1ms", "--dead-letter=dead", "in", "-c"]
print(subprocess.call([*run, "note; cat"], stdout=writer))
print(subprocess.call([*run, "note; cat >&2"], stderr=writer))'
    printed 1 1
    has "$err" "reader of standard output has gone"
    lacks "$err" aside
    logged p_1 p_1
    holds in p_1.json
}

@test "a timeout behind a stalled stdout is no dead letter" {
    put p_1.json
    stall run.out
    start -t 100ms --dead-letter dead in cat
    ends 1
    has "$(<run.err)" "standard output has stalled"
    holds in p_1.json
}

@test "a handler that waits for us while we are suspended has not timed out" {
    put p_1.json
    start_warped --once -j 2 -t 1h in -c 'gate; head -c 1000000 /dev/zero'
    await_file at.p_1
    await status_is '.state == "working"'
    kill -STOP "$pid"
    touch go
    truncate -s 7200 clock
    kill -CONT "$pid"
    ends 0
    holds in
}

@test "a payload whose time keeps moving halts with advice that covers an upload" {
    put p_1.json
    once 3 in -c 'touch -d "+$((RANDOM + 1)) sec" in/p_1.json'
    has "$err" "modification time" upload
    lacks "$err" aside
    holds in p_1.json
}

@test "an outage, a bad set-up or a system error earns no advice to set the entry aside" {
    put p_1.json
    for script in 'exit 75' 'exit 127'; do
        once 1 in -c "$script"
        exits 0 hm-consume --status in
        has "$out" halted "run again"
        lacks "$out$err" aside
    done
}

# non_blocking pipe|socket STATUS: runs cat with such a stdout, which is read only once it is full.
non_blocking() {
    truncate -s 5M in/p_1.json
    exits 0 python3 -c '
import os, select, socket, subprocess, sys, time
reader, writer = os.pipe() if sys.argv[1] == "pipe" else (end.detach() for end in socket.socketpair())
os.set_blocking(writer, False)
run = subprocess.Popen(["hm-consume", "-1", "--dead-letter=dead", "in", "cat"], stdout=writer)
while select.select([], [writer], [], 0)[1] or (sys.argv[2] != "0" and run.poll() is None):
    time.sleep(0.01)
os.close(writer)
size = len(open(reader, "rb").read())
print(run.wait(), size == 5 << 20)' "$@"
}

@test "a standard output that does not block makes no dead letter" {
    non_blocking socket 1
    printed 1 False
    has "$err" "not to block"
    has_feature PROCFS || return 0
    non_blocking pipe 0
    printed 0 True
}

@test "a timeout is the payload's failure where stderr cannot be polled, as on macOS" {
    put p_1.json
    exits 6 env "${injected[@]}" INJECT_POLLNVAL=1 hm-consume --once -t 50ms --dead-letter dead in gate
}

# with_output DESCRIPTOR pipe|socket gone|full|empty|nonblocking STATUS ARG...: runs hm-consume with a
# dead-letter directory, and that descriptor in that state.
with_output() {
    [[ -e in/p_1.json ]] || put p_1.json
    exits "$4" python3 -c '
import contextlib, os, signal, socket, sys
descriptor, kind, state = sys.argv[1:4]
reader, writer = os.pipe() if kind == "pipe" else (end.detach() for end in socket.socketpair())
os.set_blocking(writer, False)
with contextlib.suppress(BlockingIOError):
    while state == "full":
        os.write(writer, bytes(4096))
os.set_blocking(writer, state != "nonblocking")
os.set_inheritable(reader, state != "gone")
os.dup2(writer, int(descriptor))
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.execvp("hm-consume", ["hm-consume", "-1", "--dead-letter=dead", "--dead-letter-limit=99", *sys.argv[5:]])' "$@"
}

@test "the state of our output excuses a failure only if it could have caused it" {
    with_output 1 socket gone 1 in false
    with_output 1 pipe gone 6 -j 2 in false
    with_output 1 pipe full 6 in false
    with_output 1 pipe empty 6 -t 50ms in gate
    with_output 1 socket nonblocking 6 in false
    with_output 2 pipe gone 1 in sh -c 'kill -PIPE $$'
    with_output 2 pipe gone 6 in false
    with_output 2 pipe gone 6 --capture-stderr in sh -c 'kill -PIPE $$'
    with_output 2 pipe empty 6 in sh -c 'kill -PIPE $$'
}

@test "a lone payload that times out is not told about batches" {
    put p_1.json
    once 1 -b 2 -t 50ms in -c 'linger busy "$@"'
    has "$err" "set the entry aside"
}
