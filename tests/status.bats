load support/helpers

@test "an empty directory reports nothing, and is not changed" {
    before=$(snapshot in)
    exits 0 hm-consume --status --json in
    same "$out" '{"directory":"'"$T/in"'","pending":0,"pendingBytes":0,"oldestPayloadId":null,"oldestAgeSeconds":null,"running":false,"pid":null,"inFlight":[],"lastFailure":null,"state":"stopped","retry":null,"lastSuccess":null,"deadLetters":0,"setAside":0}'
    exits 0 hm-consume --status in
    has "$out" "not running" nothing
    same "$(snapshot in)" "$before"
}

@test "the backlog counts payload bytes, and is as old as its first entry's publication" {
    put_folder p_1
    truncate -s 5G in/p_2.json
    touch in/p_3.json~
    edit_metadata p_1 ".publishedTimestamp = \"$(TZ=Asia/Tokyo date -d '-150 min' +%FT%T.5%:z)\""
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
