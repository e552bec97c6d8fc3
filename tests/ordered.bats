load support/helpers

@test "handlers run side by side, while output and commits keep name order" {
    put p_{1..4}.json
    touch go.p_{2..4}
    start --once -j 2 --ordered in -c 'cat; gate'
    await grep p_4 log
    await status_is '[.inFlight[].payloadId] == ["p_1"]'
    holds in p_{1..4}.json
    same "$(<run.out)" ""
    touch go
    ends 0
    same "$(words run.out)" "p_1 p_2 p_3 p_4"
    holds in
}

@test "at most four times as many entries as jobs are under way" {
    put p_{10..29}.json
    touch go.p_{11..29}
    start --once -j 2 --ordered in gate
    await grep p_17 log
    await status_is '[.inFlight[].payloadId] == ["p_10"]'
    touch go
    ends 0
    same "$(head -n 8 log | words)" "$(echo p_{11..17}) p_10"
}

@test "after a failure, earlier entries are committed, and what ran ahead is dropped and stays" {
    put p_{1..4}.json
    echo 1 >fail.p_2
    touch go.p_3 go.p_4
    start --once -j 4 --ordered in -c 'cat; gate'
    await grep p_4 log
    touch go.p_2
    await grep p_2 log
    touch go
    ends 1
    same "$(<run.out)" p_1
    holds in p_{2..4}.json
    once 0 in cat
    printed p_2 p_3 p_4
}

@test "output is not dropped when its handler took the payload away" {
    put p_{1..3}.json
    echo 1 >fail.p_1
    touch go.p_2 go.p_3
    start --once -j 3 --ordered --no-copy in -c 'cat; [[ $HM_PAYLOAD_ID != p_3 ]] || rm "$1"; gate'
    await grep p_3 log
    touch go
    ends 1
    same "$(<run.out)" p_3
    holds in p_1.json p_2.json
}

@test "nor is it when a guard then halts the run" {
    has_feature INOTIFY || return 0
    for order in --ordered --quiet; do
        put p_1.json p_2.json
        once 1 -j 2 -b 2 "$order" --no-copy in sh -c 'cat "$1"; rm "$1"' sh '{}'
        printed p_1
        has "$err" "without opening"
        put p_1.json
        once 1 -j 2 -b 2 "$order" --no-copy in sh -c 'cat "$1"' sh '{}'
        printed ""
        holds in p_1.json p_2.json
    done
}

@test "retries and dead letters keep the order" {
    put p_{1..6}.json
    once 6 -j 3 --ordered -r 1 --retry-delay 1ms --dead-letter dead in -c \
        'cat; [[ $HM_PAYLOAD_ID != p_4 && $HM_PAYLOAD_ID:$HM_ATTEMPT != p_2:1 ]]'
    printed p_1 p_2 p_3 p_5 p_6
    holds dead p_4.json
}

@test "a signal lets all that runs finish, in order" {
    put p_{1..4}.json
    start -j 3 --ordered in -c 'cat; gate'
    await test -e at.p_1 -a -e at.p_2 -a -e at.p_3
    kill "$pid"
    touch go
    ends 143
    same "$(words run.out)" "p_1 p_2 p_3"
    holds in p_4.json
}

@test "batches keep their order too, and --keep tells where to resume" {
    put p_{10..49}.json
    exits 1 hm-consume --keep -j 4 --ordered -b 3 in -c 'cat "$@"; [[ $* != *p_23* ]]'
    printed p_{10..21}
    has "$err" "--after p_21"
    once 0 -j 4 --ordered -b 3 in cat '{}'
    printed p_{10..49}
}

@test "it is refused with --worker" {
    once 2 -j 2 --ordered --worker in relay cat
    has "$err" --ordered --worker
}

@test "a signal that leaves a later half waiting still commits the earlier one" {
    put p_1.json p_2.json
    start -j 2 --ordered -b 2 --dead-letter dead in -c 'cat "$@"; (($# == 1)); HM_PAYLOAD_ID=half gate'
    await_file at.half
    kill "$pid"
    await state_is stopping
    touch go
    ends 143
    same "$(<run.out)" p_1
    holds in p_2.json
}

@test "a signal during an outage stops the run, and blames no entry that waited for its turn" {
    put p_{1..3}.json
    start -j 3 --ordered --tempfail-retries forever --retry-delay 1h in -c 'gate; exit 75'
    await test -e at.p_1 -a -e at.p_2 -a -e at.p_3
    touch go
    await status_is '.state == "retrying" and .inFlight == []'
    kill "$pid"
    ends 143
    state_is stopped
    holds in p_{1..3}.json
}
