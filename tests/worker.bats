load support/helpers

workers() { same "$(wc -l <workers)" "$1"; }

# answering TEXT: runs a worker that gives that answer to the first request, and lives on.
answering() { once "$1" --worker in -c 'read -r; env printf %b "$ANSWER" >&3; cat'; }

@test "one worker takes every payload, in order, and its stdout is the user's" {
    put p_1.json p_3.json
    put_folder p_2
    once 0 --worker in relay cat
    printed p_1 p_2 p_3
    same "$err" ""
    workers 1
    holds in
}

@test "no worker starts before the first payload" {
    once 0 -w in relay cat
    [[ ! -e workers ]]
}

@test "a request is one line of JSON, with numbers, a boolean and nulls" {
    put 'p_1"é\.tar.gz'
    touch -d 2026-10-08T14:02:11.123Z in/p_1*
    put_folder p_2
    metadata=$(<in/p_2/metadata.json)
    once 0 -w in -c 'while read -r line; do
        printf "%s\n" "$line"; jq -r "\"ok \" + .payloadId" <<<"$line" >&"$HM_REPLY_FD"; done'
    jq -es --arg dir WORK --argjson metadata "$metadata" '. == [
        {payloadId: "p_1\"é\\", payloadPath: "\($dir)/p_1\"é\\.tar.gz", payloadExtension: "tar.gz",
         payloadName: "p_1\"é\\.tar.gz", bytesCount: 8, publishedTimestamp: "2026-10-08T14:02:11.123Z",
         streamId: null, contentHashAlgorithm: null, contentHash: null, validationType: null,
         metadataPath: null, attempt: 1, redelivered: false},
        ($metadata | del(.formatVersion, .payloadFile)) +
        {payloadPath: "\($dir)/p_2/p_2.json", payloadExtension: "json", payloadName: "p_2.json",
         metadataPath: "\($dir)/p_2/metadata.json", attempt: 1, redelivered: false}]' < <(plain_paths <<<"$out")
}

@test "a request larger than a pipe arrives whole" {
    id=p_$(printf %0250d 1)
    mkdir "in/$id"
    echo text >"in/$id/a"
    jq -cn '{formatVersion: 1, payloadFile: "a", streamId: ("x" * 65400)}' >"in/$id/metadata.json"
    # It reads nothing until the pipe is full, so the request cannot go in one write.
    once 0 -w in python3 -c '
import fcntl, json, os, struct, sys, termios, time
room = fcntl.fcntl(0, fcntl.F_GETPIPE_SZ)
while struct.unpack("i", fcntl.ioctl(0, termios.FIONREAD, bytes(4)))[0] < room:
    time.sleep(0.01)
line = sys.stdin.readline()
request = json.loads(line)
print(len(line) > room, len(request["streamId"]))
os.write(3, b"ok %s\n" % request["payloadId"].encode())'
    printed True 65400
}

@test "fail halts with the worker's reason, and tempfail is never a dead letter" {
    put p_1.json
    echo 1 >fail.p_1
    once 1 -w in relay note
    has "$err" "p_1.json: the worker answered fail: no good"
    echo 75 >fail.p_1
    once 1 -w --dead-letter dead in relay note
    has "$err" "tempfail: come back later"
    holds in p_1.json
}

@test "after fail, the same worker gets the retry and what follows the dead letter" {
    put p_1.json p_2.json
    echo 1 >fail.p_1
    once 6 -w -r 1 --retry-delay 1ms --dead-letter dead in relay note
    logged p_1 p_1 p_2
    workers 1
    has "$(<dead/.reasons/p_1.json)" "no good"
}

@test "only a proper ok for the outstanding id commits" {
    put p_1.json
    for answer in 'ok\n' 'ok p_2\n' 'ok p_1.json\n' 'ok p_11\n' 'OK p_1\n' ' ok p_1\n' 'ok p_1 \n' \
        'ok p_1 done\n' '\nok p_1\n' 'ok p_1\0\n' 'okay' 'fail p_2\n'; do
        ANSWER=$answer answering 1
        has "$err" "broke the protocol"
        holds in p_1.json
    done
    ANSWER='ok p_1\r\n' answering 0
    holds in
}

@test "an ok without its newline does not commit" {
    put p_1.json
    once 1 -w in -c 'read -r; printf "ok p_1" >&3'
    holds in p_1.json
}

@test "an answer may be 4096 bytes; an endless one is refused at that limit" {
    put p_1.json
    ANSWER="fail p_1 $(printf %4086s x)\n" answering 1
    has "$err" "answered fail"
    once 1 -w in -c 'read -r; { printf "fail p_1 "; yes | tr -d "\n"; } >&3'
    has "$err" "limit of 4096 bytes"
}

@test "an answer ahead of its request commits nothing" {
    put p_1.json p_2.json
    ANSWER='ok p_1\nok p_2\n' answering 1
    has "$err" "no answer was due"
    holds in p_2.json
}

@test "an answer may come in pieces" {
    put p_1.json
    start --once -w in -c 'read -r; printf "ok p" >&3; linger half; echo _1 >&3'
    await_file half
    holds in p_1.json
    rm half
    ends 0
    holds in
}

@test "an exit without an answer fails the payload, and a retry gets a fresh worker" {
    put p_1.json
    once 1 -w in true
    has "$err" "without answering"
    once 0 -w -r 1 --retry-delay 1ms in relay bash -c '((HM_ATTEMPT == 2)) || kill -KILL $PPID'
    workers 2
}

@test "a timeout counts start-up, ends the worker, and a retry gets a fresh one" {
    put p_1.json
    once 1 -w -t 50ms in linger starting
    has "$err" "timed out"
    once 0 -w -t 2 -r 1 --retry-delay 1ms in relay bash -c '((HM_ATTEMPT == 2)) || linger child'
    workers 2
    is_dead "$(<child)"
}

@test "a worker that closes descriptor 3 and lives on is ended" {
    put p_1.json
    once 1 -w --kill-after 50ms in -c 'exec 3>&-; linger deaf'
    has "$err" "descriptor 3"
    holds in p_1.json
}

@test "a worker that dies while idle is replaced, with a warning" {
    put p_1.json
    start -w -i 20ms --count 2 in relay note
    await holds in
    kill "$(<workers)"
    await not ps -p "$(<workers)"
    put p_2.json
    ends 0
    has "$(<run.err)" "fresh worker"
    logged p_1 p_2
}

@test "a worker that fails, or outlasts --kill-after, once its input has ended gives status 1" {
    put p_1.json
    once 1 -w in -c 'relay true; exit 3'
    has "$err" "status 3 after its last answer"
    put p_2.json
    once 1 -w --kill-after 50ms in -c 'relay true; linger late'
    has "$err" "still running"
    holds in
}

@test "a slow first answer gives one warning that mentions flushing" {
    put p_1.json p_2.json
    start_warped --once -w -j 2 in relay gate
    await test -e at.p_1 -a -e at.p_2
    same "$(<run.err)" ""
    skip_ahead 10
    await grep flushing run.err
    touch go
    ends 0
    same "$(wc -l <run.err)" 1
}

@test "--jobs runs that many workers" {
    put p_{1..9}.json
    start --once -w -j 3 in relay gate
    await test -e at.p_1 -a -e at.p_2 -a -e at.p_3
    touch go
    ends 0
    workers 3
    same "$(sort log | words)" "$(echo p_{1..9})"
}

@test "a signal lets the worker answer, then closes its input" {
    put p_1.json p_2.json
    start -w in -c 'relay gate; echo goodbye >>log'
    await_file at.p_1
    kill "$pid"
    touch go
    ends 143
    logged p_1 goodbye
    holds in p_2.json
}

@test "a name that JSON cannot carry halts" {
    put $'p_\xff.json'
    once 3 -w in relay cat
    has "$err" 'p_\xff.json' UTF-8
}

@test "the answer fail is status 1, also to --tempfail-status" {
    put p_1.json
    once 1 --worker --tempfail-status 1 --dead-letter dead in relay false
    has "$err" temporary
    holds in p_1.json
}
