load support/helpers

redo() { exits "$1" hm-consume --redo "${@:2}"; }

@test "what a handler did not save comes back as it was, from the trash or from any archive" {
    for options in --delete "-b 2" "-a store" "-a $FAR" "-j 3 --sync" --no-sync; do
        put p_3.json p_1.json
        put_folder p_2
        touch -d 2020-01-02T03:04:05.678Z in/p_*
        before=$(contents in)
        # shellcheck disable=SC2086
        once 0 $options in cksum '{}'
        redo 0 1h in
        printed p_1.json p_2 p_3.json
        same "$err$(contents in)" "$before"
        same "$(find . "$FAR" -name 'payload.json' | wc -l)" 1
        redo 0 1h in
        same "$out$err" ""
        once 0 --no-trash in cat
        printed p_1 p_2 p_3
        rm -r in/.hm-consume
    done
}

@test "the trash then counts as empty" {
    put p_1.json p_2.json
    once 0 in true
    before=$(hm-consume --status --json in | jq .trashBytes)
    redo 0 1h --after p_1 in
    status_is ".trashBytes > 0 and .trashBytes < $before"
    redo 0 1h in
    status_is '.trashBytes == 0 and .redoableSince == null'
}

@test "--dry-run tells when each was handled, and changes nothing" {
    put p_1.json $'p_2\e.json'
    at_time -600 0 --once --count 1 in true
    once 0 -a store in true
    before=$(snapshot .  | grep -v last\\.)
    redo 0 1h --dry-run in
    same "$(cut -f 2 <<<"$out" | words)" 'p_1.json p_2\x1b.json'
    age=$((EPOCHSECONDS - $(date -d "${out%%$'\t'*}" +%s)))
    ((age >= 600 && age < 660))
    same "$(snapshot . | grep -v last\\. | tail -n +2)" "$(tail -n +2 <<<"$before")"
}

@test "SINCE counts the time of handling, as a duration or a time, and ids narrow it" {
    put p_{1..5}.json
    touch -d 2020-01-01 in/p_*
    at_time -7200 0 --once --count 1 in true
    at_time -600 0 --once --count 1 in true
    once 0 in true
    chosen() { hm-consume -n in --redo "$@" | cut -f 2 | words; }
    same "$(chosen 5m)" "p_3.json p_4.json p_5.json"
    same "$(chosen "$(date -ud '-1 hour' +%FT%T)")" "p_2.json p_3.json p_4.json p_5.json"
    same "$(chosen "$(hm-consume --status --json in | jq -r .redoableSince)" --before p_3)" "p_1.json p_2.json"
    same "$(chosen 7d --after p_1 --before p_4)" "p_2.json p_3.json"
    same "$(chosen 2099-01-01)" ""
}

@test "anything else is a usage error" {
    for words in "soon in" "0 in" "p_1 in" "1h" "1h in cat" "1h in --once" "1h in -a store" \
        "1h in -n --after 2026-01-01" "1h in --requeue" "1h in -c cat"; do
        # shellcheck disable=SC2086
        redo 2 $words
    done
    redo 0 1h in
    [[ ! -e in/.hm-consume ]]
    redo 4 1h nowhere
}

@test "after the clock has stepped back, it misses nothing and the latest still wins" {
    echo first >in/p_1.json
    once 0 in true
    echo second >in/p_1.json
    put p_2.json
    at_time -86400 0 --once in true
    at_time -86400 0 --redo 1m in
    printed p_1.json p_2.json
    same "$(<in/p_1.json)" second
}

@test "a name that one run has handled twice comes back in its later form" {
    put p_1.json p_2.json
    once 0 in -c '[[ $HM_PAYLOAD_ID == p_1 ]] || echo again >in/p_1.json'
    redo 0 1h in
    same "$(cat in/p_* | words)" "again p_2"
}

@test "a running consumer delivers them again, also before their flush" {
    put p_1.json p_2.json
    start -i 20ms --count 4 in note
    await holds in
    redo 0 1h in
    ends 0
    logged p_1 p_2 p_1 p_2
}

@test "nothing in DIR is overwritten: the same bytes are passed over, and others give status 6" {
    for options in --delete "-a store"; do
        put p_{1..3}.json
        # shellcheck disable=SC2086
        once 0 $options in true
        put p_1.json
        echo other >in/p_2.json
        redo 6 1h -n in
        redo 6 1h in
        printed p_3.json
        has "$err" p_2.json
        same "$(wc -l <<<"$err") $(cat in/p_* | words)" "1 p_1 other p_3"
        rm -r in/p_* in/.hm-consume
    done
    holds store p_2.json
}

@test "a replay in DIR is not skipped after a redo" {
    put p_1.json
    once 0 -a store in true
    put p_1.json
    redo 0 1h in
    once 0 -a store --skip-archived in cat
    printed p_1
}

@test "it reaches what was freed only with status 6" {
    put p_1.json
    at_time -7200 0 --once --no-trash in true
    put p_2.json
    once 0 in true
    redo 0 1h -n in
    redo 6 3h -n in
    redo 6 3h in
    printed p_2.json
    has "$err" "no longer has"
    start -i 20ms --no-trash in true
    await holds in
    redo 6 1h in
    holds in
}

@test "each entry leaves the archive that it went to, and one that has left gives status 6" {
    put p_{1..4}.json
    once 0 --count 2 -a one in true
    once 0 --count 1 -a "$FAR" in true
    once 0 -a gone in true
    rm -r one/p_1.json gone
    redo 6 1h in
    printed p_2.json p_3.json
    has "$err" p_1.json p_4.json
    same "$(wc -l <<<"$err")" 1
    [[ ! -e gone ]]
}

@test "only this stream's entries move from a shared archive, even where names clash" {
    mkdir other
    echo ours >in/p_1.json
    once 0 -a store in true
    echo theirs | tee other/p_1.json >other/p_2.json
    once 0 -a store other true
    redo 0 1h in
    same "$(cat in/p_*)" ours
    holds store p_1.json p_2.json
    once 0 -a store in true
    rm store/p_1.json
    redo 6 1h in
    holds in
}

@test "what was skipped, taken by its handler or made a dead letter is not redone" {
    mkdir store
    put p_1.json p_2.json p_3.json
    cp in/p_1.json store
    once 6 -a store --skip-archived --dead-letter "$FAR" --no-copy in -c '[[ $HM_PAYLOAD_ID == p_2 ]]; rm "$1"'
    redo 0 1h in
    holds in
}

@test "the longest name comes back too" {
    long=p_$(printf %0249d 1).txt
    for options in --delete "-a store"; do
        put "$long"
        # shellcheck disable=SC2086
        once 0 $options in true
        redo 0 1h in
        holds in "$long"
    done
}

@test "a generation that is filed under it is found again" {
    put p_1.json p_2.json
    start_warped -i 1h --before p_3 in true
    consumer=$pid
    await holds in
    spawn redo setsid env "${injected[@]}" INJECT_PATH=/unflushed. INJECT="open:1:-$(kill -l STOP)" hm-consume --redo 1h -n in
    await eval '[[ $(ps -o stat= -p $pid) == T* ]]'
    pid=$consumer skip_ahead 5
    await compgen -G 'in/.hm-consume/trash/*/*'
    kill -CONT "$pid"
    ends 0
    same "$(cut -f 2 redo.out | words)" "p_1.json p_2.json"
}

@test "it waits for the archive's lock, under which a consumer may be dropping a duplicate" {
    put p_1.json
    once 0 -a store in true
    hold_lock store
    start --redo 1h in
    await grep "waiting for it" run.err
    holds store p_1.json
    rm busy
    ends 0
    holds in p_1.json
}

@test "an earlier form of a name does not stand in for the latest" {
    put p_1.json
    once 0 in true
    echo later >in/p_1.json
    once 0 -a store in true
    rm store/p_1.json
    exits 6 hm-consume --redo 1h in
    holds in
}

@test "what was skipped is not redone before its flush either" {
    mkdir store
    put p_1.json
    cp -p in/p_1.json store
    start_warped -i 1h -a store --skip-archived in false
    await holds in
    exits 0 hm-consume --redo 1h in
    printed
}

@test "of several archived entries with one name it takes ours, or none" {
    put p_1.json
    once 0 -a store in true
    mv store/p_1.json ours
    echo other | tee store/p_1.json{,.~1~}
    exits 6 hm-consume --redo 1h in
    holds in
    rm store/p_1.json
    mv ours store/p_1.json.~2~
    exits 0 hm-consume --redo 1h in
    same "$(<in/p_1.json)" p_1
}

@test "it never takes less than was asked from the end of a generation" {
    put p_1.json
    INJECT_WALL=0 start_warped -i 20ms in true
    await holds in
    skip_ahead 3
    put p_2.json
    await holds in
    kill "$pid"
    ends 143
    ended=$(hm-consume --status --json in | jq -r .lastSuccess.time)
    redo 0 "$(date -ud "$ended - 1 second" +%FT%T.%3N)" in
    has "$out" p_2.json
}

@test "the latest wins also after a kill and a step back of the clock" {
    put p_1.json
    INJECT_WALL=3600 start_warped -i 1h in true
    await holds in
    kill -KILL "$pid"
    ends 137
    echo later >in/p_1.json
    once 0 in true
    redo 0 1h in
    same "$(<in/p_1.json)" later
}

@test "an archived entry whose time has been changed still comes back" {
    put p_1.json
    once 0 -a store in true
    touch -d 2020-01-01 store/p_1.json
    redo 0 1h in
    holds in p_1.json
}
