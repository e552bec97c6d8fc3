# Whatever stderr, a lock, /proc or an entry does, deadlines fire and signals act.
load support/helpers

@test "with stderr a full pipe, timeouts fire, and one signal ends the run" {
    put p_1.json p_2.json
    stall run.err
    start -v -j 2 -t 0.5 -r forever --retry-delay 1h in gate
    await test -e at.p_1 -a -e at.p_2
    await is_dead "$(<at.p_1)"
    await is_dead "$(<at.p_2)"
    await state_is retrying
    kill "$pid"
    ends 143
    holds in p_1.json p_2.json
}

@test "a handler that floods a stalled stderr times out, is no dead letter, and QUIT ends the run" {
    ulimit -c 0
    put p_1.json
    stall run.err
    for capture in --delete --capture-stderr; do
        rm -rf in/.hm-consume
        start "$capture" -t 0.3 --dead-letter dead in -c 'yes >&2'
        await status_is '.lastFailure.reason | test("timed out.*standard error has stalled")'
        kill -QUIT "$pid"
        ends 131
        holds in p_1.json
    done
}

@test "no message is dropped while its reader is only slow, and the lock does not wait for it" {
    put p_{100..199}.json
    stall run.err
    start --once -v in true
    await holds in
    await status_is '.running | not'
    not is_dead "$pid"
    same "$(head -n 100 <&"$stalled" | tr -d '\0' | cut -d ' ' -f 3 | words)" "$(echo p_{100..199})"
    ends 0
}

@test "messages that pile up pause the delivery, and not the memory" {
    python3 -c '
for number in range(3000):
    open(f"in/p_{number:0240}.json", "w").write("x")'
    stall run.err
    start --once -v --batch 100 in cat '{}'
    await state_is waiting
    status_is '.pending > 0'
    same "$(head -n 3000 <&"$stalled" | grep -ac deleted)" 3000
    ends 0
}

@test "our messages come before those of the handler that follows them" {
    put p_{10..39}.json
    exits 0 bash -c 'hm-consume --once -v in -c "echo \$HM_PAYLOAD_ID >&2" 2>&1 | cat'
    same "$(grep -o 'p_[0-9]*' <<<"$out" | uniq | words)" "$(echo p_{10..39})"
}

@test "Ctrl-Z between the vfork and the exec suspends us, and does not hang us" {
    put p_1.json
    exits 0 python3 - "${injected[@]}" <<'END'
import os, signal, subprocess, sys
plan = f"INJECT=setsid:1:-{signal.SIGTSTP:d}"
words = ["env", "--default-signal", *sys.argv[1:], plan, "hm-consume", "--once", "in", "note"]
run = subprocess.Popen(words, preexec_fn=os.setpgrp)
assert os.WIFSTOPPED(os.waitpid(run.pid, os.WUNTRACED)[1])
os.killpg(run.pid, signal.SIGCONT)
sys.exit(run.wait())
END
    logged p_1
}

@test "a field that is given twice, as objects nested deep, is damage at once" {
    put_folder p_1
    nest=$(printf '{"a":%.0s' {1..50})1$(printf '}%.0s' {1..50})
    echo "{\"formatVersion\":1,\"payloadFile\":\"payload.json\",\"streamId\":$nest,\"streamId\":$nest}" \
        >in/p_1/metadata.json
    once 3 in true
    has "$err" "streamId is not a string"
    status_is '.pending == 1'
}

@test "a wait for DEST's lock says so, a signal ends it, and the handler is not run again" {
    put p_{100..199}.json
    hold_lock "$FAR"
    start -j 100 -a "$FAR" in note
    await grep "holds $FAR/.hm-consume/incoming.lock; waiting" run.err
    await state_is waiting
    await eval '(($(wc -l <log) == 100))'
    kill "$pid"
    ends 143
    holds in p_{100..199}.json
    rm busy
    once 0 -a "$FAR" in false
    holds "$FAR" p_{100..199}.json
}

@test "a payload whose mode keeps changing is delivered all the same" {
    truncate -s 30M big.bin
    hm-feed --folder --id p_1 in big.bin
    spawn meddler python3 -c '
import os
payload = os.open("in/p_1/payload.bin", os.O_RDONLY)
open("meddling", "w").close()
while True:
    os.fchmod(payload, 0o644)'
    await_file meddling
    once 0 in wc -c
    printed $((30 << 20))
}

@test "a signal acts in the middle of a listing" {
    python3 -c '
import os
open("in/.a", "w").close()
for number in range(20000):
    os.link("in/.a", f"in/.{number}")'
    exits 143 setsid -w env --default-signal "${injected[@]}" INJECT="readdir:100:-$(kill -l TERM)" \
        hm-consume in true
    (($(grep -c readdir trace) < 10000))
}

@test "a folder with very many names is not listed to its end" {
    put_folder p_1
    mkdir in/p_2
    python3 -c '
import os
for number in range(10001):
    os.link("source.json", f"in/p_1/{number}")
    os.link("source.json", f"in/p_2/{number}")'
    once 3 in cat
    printed p_1
    has "$err" "p_2: the folder holds over 10000 names"
}

@test "thousands of names that arrive in any order, ahead of a backlog, are taken in order" {
    put p_9.json p_99.json
    start --once --batch 1000 in -c 'HM_PAYLOAD_ID=batch gate; cat "$@"'
    await_file at.batch
    python3 -c '
import os, random
for number in random.Random(1).sample(range(10000, 13000), 3000):
    with open("in/.new", "w") as payload:
        print(number, file=payload)
    os.rename("in/.new", f"in/p_{number}.json")'
    touch go
    ends 0
    same "$(words run.out)" "p_9 p_99 $(echo {10000..12999})"
}

@test "the flush for a repeat that a full disk cannot record delays no timeout" {
    has_feature SYNCFS || return 0
    enospc=28
    put p_1.json p_2.json
    once 1 in false
    : >hold
    INJECT=mkdirat:1:$enospc INJECT_PATH=unflushed INJECT_HOLD=hold start_warped -j 2 -t 1h --no-copy in -c '
        if [[ $HM_PAYLOAD_ID == p_2 ]]; then gate; else until [[ -e at.p_2 ]]; do sleep 0.01; done; rm "$1"; fi'
    await grep ^syncfs trace
    await eval 'skip_ahead 3601; grep "timed out" run.err'
    truncate -s 99 hold
    ends 1
    holds in p_2.json
}
