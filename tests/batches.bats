load support/helpers

# A handler that reads its batch, logs it as 1,2,3 and fails if it has one with a file fail.ID.
make_handler() {
    script batch <<'END'
ids=$(cat "$@" | paste -sd ,)
echo "${ids//p_/}" >>"$T/log"
for id in ${ids//,/ }; do [[ ! -e $T/fail.$id ]] || exit "$(<"$T/fail.$id")"; done
END
}

batches() {
    make_handler
    once "$1" "${@:2}" in batch '{}'
}

@test "one handler gets every waiting payload, up to N, in order" {
    put p_1.json p_3.json p_5.json
    put_folder p_2 p_4
    batches 0 --batch 2
    logged 1,2 3,4 5
    holds in
    same "$err$(debris)" ""
}

@test "it never waits to fill a batch" {
    make_handler
    start -b 100 -i 20ms --count 2 in batch '{}'
    for name in p_1.json p_2.json; do
        put $name
        await holds in
    done
    ends 0
    logged 1 2
}

@test "each {} becomes the paths, and a script has them as its arguments" {
    put p_1.json "p_2 *.json"
    exits 0 hm-consume --keep --no-copy -b 5 in sh -c 'cat "$2" "$3" >/dev/null; printf "%s\n" "$@"' sh a '{}' b '{}'
    printed a "$T/in/p_1.json" "$T/in/p_2 *.json" b "$T/in/p_1.json" "$T/in/p_2 *.json"
    once 0 -b 5 in -c 'echo $#; cat "$@"'
    printed 2 p_1 'p_2 *'
}

@test "the list holds what a worker would be sent, and the other variables are unset" {
    put p_1.json
    put_folder p_2
    once 0 --worker --no-copy in -c 'tee requests | relay true'
    hm-consume --redo 1h in
    rm in/.hm-consume/state
    HM_PAYLOAD_ID=outer once 0 -b 5 --no-copy in -c 'cmp requests "$HM_BATCH_PATH"; env'
    same "$(grep -v '^HM_\(TEST\|BUILD\|BATCH_PATH\)' <<<"$out" | grep ^HM_ | sort | words)" \
        "HM_ATTEMPT=1 HM_BATCH_SIZE=2"
}

@test "standard input cannot be read" {
    put p_1.json
    once 1 -b 5 in -c 'cat "$@"; cat'
    has "$err" "Bad file descriptor"
}

@test "a batch ends before a damaged entry" {
    put p_1.json p_2.json p_4.json
    put_folder p_3
    echo p_X >in/p_3/payload.json
    batches 3 -b 10
    holds in p_3 p_4.json
    batches 6 -b 10 --dead-letter dead
    logged 1,2 4
}

@test "a batch is smaller where descriptors or arguments are limited" {
    python3 -c '
for number in range(1500):
    open(f"in/p_{number:0240}.json", "w").write("x")'
    for limit in "-n 200" "-s 512"; do
        exits 0 bash -c "ulimit $limit"'; exec hm-consume --keep -b 10000 in -c "cat \"\$@\" | wc -c"'
        (($(wc -l <<<"$out") > 1 && $(paste -sd + <<<"$out") == 1500))
    done
}

@test "one that the handler removed is committed; one that changed comes again with all after it" {
    put p_{1..5}.json
    make_handler
    once 0 -b 5 --no-copy in -c 'batch "$@"; (($# < 5)) || { rm "$2"; echo p_9 >new; mv new "$4"; }'
    logged 1,2,3,4,5 9,5
    has "$err" "p_4.json: the payload changed"
    holds in
}

@test "a failure commits none, names the first and last, and suggests --batch 1" {
    put p_{1..4}.json
    echo 1 >fail.p_2
    batches 1 -b 3 -r 1 --retry-delay 1ms
    has "$err" "p_1.json to p_3.json" "1 more entry is waiting" "--batch 1"
    lacks "$err" aside
    holds in p_{1..4}.json
    batches 1 -b 3 --batch 1
    logged 1,2,3 1,2,3 1 2
}

@test "--timeout applies to the batch as a whole" {
    put p_{1..3}.json
    once 1 -b 3 -t 100ms in -c 'linger "busy$#"'
    has "$err" "(3 payloads): the script timed out"
}

@test "with --dead-letter it is halved, older half first, and only a lone payload is retried" {
    put p_{1..9}.json
    echo 1 >fail.p_3
    batches 6 -b 8 -r 1 --retry-delay 1ms --dead-letter dead
    logged 1,2,3,4,5,6,7,8 1,2,3,4,5,6,7,8 1,2,3,4 1,2 3,4 3 3 4 5,6,7,8 9
    holds dead p_3.json
    holds in
}

@test "under --jobs the halves finish before any new batch" {
    put p_{1..6}.json
    echo 1 >fail.p_1
    make_handler
    once 6 -b 2 -j 2 --dead-letter dead in -c \
        '[[ ${1##*/} != p_3* ]] || until [[ -e dead/p_1.json ]]; do sleep 0.01; done; batch "$@"'
    same "$(grep -vx 3,4 log | words)" "1,2 1 2 5,6"
}

@test "an outage or a bad set-up is never halved, nor is a batch that lacks a payload" {
    put p_{1..4}.json
    for status in 75 126 127; do
        echo $status >fail.p_3
        batches 1 -b 4 --dead-letter dead
    done
    once 1 -b 4 -r 3 --dead-letter dead --no-copy in -c 'batch "$@" || rm "$2"; false'
    has "$err" "p_2.json is no longer in its place"
    logged 1,2,3,4{,,,}
}

@test "an outage among the halves is waited out" {
    put p_{1..4}.json
    make_handler
    once 6 -b 4 --tempfail-retries 1 --retry-delay 1ms --dead-letter dead in -c \
        'batch "$@"; [[ $* != *p_4* ]] || exit 1; (($# == 1 || HM_ATTEMPT == 2)) || exit 75'
    logged 1,2,3,4 1,2 1,2 3,4 3 4
}

@test "--count counts entries, and --archive and --keep combine with it" {
    put p_{1..5}.json
    batches 0 -b 2 --keep --count 3
    batches 0 -b 2 -a "$FAR" --count 3
    batches 0 -b 2 -a store
    logged 1,2 3 1,2 3 4,5
    holds "$FAR" p_{1..3}.json
    holds store p_4.json p_5.json
}

@test "--skip-archived leaves out what the archive has" {
    put p_{2,3,4,7}.json
    once 0 -a store in true
    put p_{1..8}.json
    echo p_9 >in/p_3.json
    batches 0 -b 10 -a store --skip-archived
    same "$(tr , '\n' <log | words)" "1 9 5 6 8"
    holds in
}

@test "a handler for one payload is refused" {
    put p_1.json
    while read -r words; do
        eval "once 2 -b 5 in $words" </dev/null
        has "$err" --batch
    done <<'END'
cat
curl -d @{} {}
load --file={}
-c 'cat "$1"'
-c 'cat "${1}"'
-c 'cat "$1" >>night-shift.log'
--worker cat {}
END
    once 2 -b 10001 in cat '{}'
    once 0 -b 5 in -c 'while (($#)); do cat "$1"; shift; done'
}

@test "the work of --skip-archived grows only linearly with a batch that is cut again and again" {
    for number in {100..399}; do echo same >"in/p_$number.json"; done
    cp -r in store
    for number in {100..399..10} {350..399}; do echo other >"in/p_$number.json"; done
    make_handler
    exits 0 env "${injected[@]}" hm-consume --once -q -b 10000 -a store --skip-archived in batch '{}'
    same "$(awk -F , '{ print NF }' log | uniq -c | xargs)" "25 1 1 50"
    (($(grep -c "^open.$T/in/p_" trace) < 4 * 300))
}
