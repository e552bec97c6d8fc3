load support/helpers

@test "an empty directory reports nothing, and is not changed" {
    before=$(snapshot in)
    exits 0 hm-consume --status --json in
    same "$out" '{"directory":"'"$T/in"'","pending":0,"pendingBytes":0,"oldestPayloadId":null,"oldestAgeSeconds":null,"running":false,"pid":null,"inFlight":[],"lastFailure":null,"state":"stopped","retry":null,"lastSuccess":null,"deadLetters":0,"setAside":0,"leftovers":0,"trashBytes":0,"redoableSince":null,"needsPerson":false}'
    exits 0 hm-consume --status in
    has "$out" "not running" nothing
    same "$(snapshot in)" "$before"
}

@test "the backlog counts payload bytes, and is as old as its first entry's publication" {
    put_folder p_1
    truncate -s 5G in/p_2.json
    touch in/p_3.json~
    edit_metadata p_1 ".publishedTimestamp = \"$(TZ=Asia/Tokyo date -d '-150 min -1 sec' +%FT%T.5%:z)\""
    status_is '.pending == 2 and .pendingBytes == 5368709124 and .oldestPayloadId == "p_1"'
    status_is '.oldestAgeSeconds >= 9000 and .oldestAgeSeconds < 9060'
    exits 0 hm-consume --status in
    has "$out" "2 payloads, 5.0 GiB" "p_1, published 2h 30m ago"
}

@test "an unparsable timestamp falls back on the mtime, and an age is never negative" {
    put_folder p_1
    edit_metadata p_1 '.publishedTimestamp = "soon"'
    touch -d '-1 hour' in/p_1
    status_is '.oldestAgeSeconds >= 3600 and .oldestAgeSeconds < 3660'
    touch -d '+1 hour' in/p_1
    status_is '.oldestAgeSeconds == 0'
}

@test "a running consumer shows its pid and what is in flight" {
    put p_1.json p_2.json p_3.json
    start -j 2 in gate
    await test -e at.p_1 -a -e at.p_2
    status_is ".running and .pid == $pid and .pending == 3"
    status_is '[.inFlight[].payloadId] == ["p_1", "p_2"] and .inFlight[0].seconds >= 0'
    exits 0 hm-consume --status in
    has "$out" "running (pid $pid)" "p_1 for" "pid $(<at.p_1)"
    touch go
    await status_is '.running and .pending == 0 and .inFlight == []'
}

@test "an idle worker is not in flight" {
    put p_1.json
    start --worker in relay gate
    await status_is '.inFlight[0].payloadId == "p_1"'
    touch go
    await status_is '.running and .pending == 0 and .inFlight == []'
}

@test "the handler of a killed run is in flight until it ends" {
    put p_1.json
    start in gate
    await_file at.p_1
    kill -KILL "$pid"
    ends 137
    exits 0 hm-consume --status in
    has "$out" "not running" "left by a killed run"
    touch go
    await status_is '.inFlight == []'
}

@test "a halt is reported, with the next step, for as long as its entry is in DIR" {
    put p_1.json
    once 1 in false
    status_is '.lastFailure | .payloadId == "p_1" and .reason == "false exited with status 1"'
    status_is '.lastFailure.time | test("^[0-9-]{10}T[0-9:.]{12}Z$")'
    exits 0 hm-consume --status in
    has "$out" halted "exited with status 1" "mv $T/in/p_1.json"
    mv in/p_1.json aside
    status_is '.lastFailure == null'
}

@test "a failure that was overcome does not return with a replay" {
    put p_1.json
    once 1 in false
    once 0 in true
    put p_1.json
    status_is '.lastFailure == null'
}

@test "damaged entries and hostile names give valid JSON and no control characters" {
    put $'p_0"\\\n\e\xff.json'
    mkfifo in/p_1
    mkdir in/p_2
    ln -s nowhere in/p_3
    once 1 in false
    hm-consume --status --json in | python3 -c '
import json, sys
assert json.loads(sys.stdin.buffer.read())["pending"] == 4'
    exits 0 hm-consume --status in
    lacks "$out" $'\e'
}

@test "a read-only DIR can be reported on" {
    put p_1.json
    once 1 in false
    unprivileged
    chmod -R a-w in
    exits 0 "${user[@]}" hm-consume --status in
    has "$out" halted "1 payload,"
}

@test "--status takes no lock and writes nothing, so it cannot disturb a starting consumer" {
    need strace
    put p_1.json
    once 1 in false
    ASAN_OPTIONS=detect_leaks=0 strace -o whole hm-consume --status in
    # A coverage build goes on to write its counts.
    sed '/\.gcda/,$d' whole >trace
    grep F_GETLK trace
    not grep -E 'F_SETLK|F_OFD_SETLK|flock\(|O_RDWR|O_WRONLY|O_CREAT|^mkdir' trace
}

@test "--status on a missing DIR is status 4" {
    exits 4 hm-consume --status nowhere
}

@test "the state follows the consumer from idle to stopped, with its retry and its last success" {
    start -i 20ms -r 1 --retry-delay 1h in gate
    await status_is '.state == "idle" and .lastSuccess == null'
    put p_1.json
    await state_is working
    touch go.p_1
    await status_is '.state == "idle" and .lastSuccess.payloadId == "p_1"'
    echo 1 >fail.p_2
    touch go.p_2
    put p_2.json
    await status_is '.state == "retrying" and .retry.attempt == 2 and .retry.nextInSeconds > 3000'
    exits 0 hm-consume --status in
    has "$out" retrying "attempt 2 in" "Last success: p_1"
    kill "$pid"
    ends 143
    status_is '.state == "stopped" and .retry == null and (.lastSuccess.time | endswith("Z"))'
}

@test "a killed run is stopped, and a successor that outwaits its handler is waiting" {
    put p_1.json
    start in gate
    await state_is working
    await_file at.p_1
    kill -KILL "$pid"
    ends 137
    state_is stopped
    start in true
    await state_is waiting
}

@test "a halt lasts until its entry has gone, or with no entry until the next run" {
    put p_1.json p_2.json
    once 1 in false
    once 0 --after p_1 in true
    state_is halted
    rm in/p_1.json
    state_is stopped
    touch file
    mkdir store
    ln -s ../file store/.hm-consume
    once 4 -a store in true
    status_is '.state == "halted" and .lastFailure == null'
    exits 0 hm-consume --status in
    has "$out" "$T/store/.hm-consume" "run again"
    once 0 in true
    state_is stopped
}

@test "dead letters and entries that are set aside are counted as they lie now" {
    put p_{1..3}.json
    once 1 --dead-letter dead --dead-letter-limit 2 in false
    mv in/{,aside-}p_3.json
    once 0 in true
    status_is '.deadLetters == 2 and .setAside == 1'
    rm dead/p_1.json
    exits 0 hm-consume --status in
    has "$out" "1 in $T/dead" "Set aside:    1"
    rm -r dead
    status_is '.deadLetters == 0'
}

@test "the size of huge sparse files is never negative" {
    truncate -s $(((1 << 63) - 1)) "$FAR"/p_{1,2}.json
    exits 0 hm-consume --status --json "$FAR"
    has "$out" '"pendingBytes":9223372036854775807,'
}

@test "several DIRs give a line of JSON each, in order, and a bad one only makes the status 4" {
    mkdir -- -other
    put p_1.json
    exits 4 hm-consume --status --json -- in nowhere -other
    jq -es --arg t "$T" 'map(.directory) == ["\($t)/in", "\($t)/nowhere", "\($t)/-other"] and
        map(.pending) == [1, null, 0] and (.[1] | keys == ["directory", "error", "needsPerson"])' <<<"$out"
    exits 0 hm-consume --status in ./-other --json
    same "$(wc -l <<<"$out")" 2
}

@test "the table has a row for each, and marks the streams that need a person" {
    mkdir -p {quiet,lettered}/.hypermass $'odd\e\n/.hypermass'
    put p_1.json
    echo text >lettered/p_1.json
    once 1 --capture-stderr in -c 'printf "Traceback\nKeyError: id\n\n" >&2; false'
    once 6 --dead-letter dead lettered false
    exits 4 hm-consume --status in quiet lettered odd* nowhere
    grep -E '^! in +halted +1 .*  KeyError: id$' <<<"$out"
    grep -E '^  quiet +stopped +0 +- +-$' <<<"$out"
    grep -E '^! lettered stopped .* 1 dead letter$' <<<"$out"
    grep -E '^! nowhere +error .* No such file' <<<"$out"
    has "$out" "Streams in $T:" "3 of 5 need a person"
    lacks "$out" $'\e'
}
