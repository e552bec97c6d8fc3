load support/helpers

redo() { exits "$1" hm-consume --redo "${@:2}"; }

HOUR=3600 YEAR=31536000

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
        same "$out" ""
        has "$err" "nothing came back"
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
    before=$(snapshot in && snapshot store)
    redo 0 1h --dry-run in
    same "$(cut -f 2 <<<"$out" | words)" 'p_1.json p_2\x1b.json'
    age=$((EPOCHSECONDS - $(date -d "${out%%$'\t'*}" +%s)))
    ((age >= 600 && age < 660))
    same "$(snapshot in && snapshot store)" "$before"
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
    for words in "soon in" "0 in" "p_1 in" "1h" "1h in cat" "1h in --once" "1h in --dead-letter dead" \
        "1h in -n --after 2026-01-01" "1h in --requeue" "1h in -c cat"; do
        # shellcheck disable=SC2086
        redo 2 $words
    done
    redo 0 1h in
    [[ ! -e in/.hm-consume ]]
    redo 4 1h nowhere
    redo 4 1h -a nowhere in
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
    has_feature PROCFS || return 0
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

@test "ids and names choose what comes back, and one that was not handled since then is named" {
    put p_1.json
    at_time -7200 0 --once in true
    put p_2.json p_4.json p_5.json
    put_folder p_3
    once 0 in true
    redo 0 1h in p_3 in/p_2.json
    printed p_2.json p_3
    redo 6 1h in p_1 p_4 p_9
    printed p_4.json
    has "$err" "2 cannot be redone" p_1 p_9
    holds in p_2.json p_3 p_4.json
}

@test "if nothing comes back it says so, and how far back the trash reaches" {
    put p_1.json
    at_time -7200 0 --once in true
    redo 0 1h in
    has "$err" "nothing came back" "$(hm-consume --status --json in | jq -r .redoableSince)"
    rm -r in/.hm-consume/trash
    redo 0 1h in
    has "$err" "nothing came back" "the trash is empty"
}

@test "a directory of streams is a usage error" {
    put p_1.json
    once 0 in true
    redo 2 1h .
    has "$err" "directory of streams" "$T/in"
}

@test "it finds a generation that began in the hour before SINCE" {
    local hour=$((EPOCHSECONDS / HOUR - 1))
    generation=in/.hm-consume/trash/$((hour - 1))/$((hour * HOUR - 2))000.$((hour * HOUR + 2))000.4096.2
    mkdir -p "$generation"
    echo p_1 >"$generation/t_1.json"
    redo 0 "$(date -ud @$((hour * HOUR + 1)) +%FT%T)" in
    printed p_1.json
}

@test "one run under a fast clock misdates only what it handled, and holds up no expiry" {
    put p_1.json
    at_time $YEAR 0 --once in true
    put p_2.json
    at_time $((-2 * HOUR)) 0 --once in true
    put p_3.json
    once 0 in true
    redo 0 10m -n in
    same "$(cut -f 2 <<<"$out" | words)" "p_1.json p_3.json"
    at_time $((8 * 24 * HOUR)) 0 --once in true
    same "$(trashed)" p_1.json
}

@test "a clock that steps back frees nothing early" {
    put p_1.json
    once 0 in true
    put p_2.json
    at_time -$YEAR 0 --once in true
    once 0 in true
    same "$(trashed)" p_1.json
    redo 0 1h in
    printed p_1.json
}

@test "a follower skips nothing that comes back from an archive on another filesystem" {
    fill 20 10
    start -a "$FAR" --skip-archived in note
    await holds in
    rm log
    redo 0 1h in
    await holds in
    same "$(wc -l <log) $(wc -l <<<"$out")" "20 20"
}

@test "a copy of a stream leaves the original's archive alone, unless --archive says otherwise" {
    put p_1.json
    once 0 -a store in true
    cp -a in copy
    cp -a store copy-store
    redo 6 1h copy
    has "$err" "--archive DEST"
    redo 0 1h --archive copy-store copy
    holds copy p_1.json
    holds copy-store
    holds store p_1.json
}

@test "the recovery in a copy of a stream copies from the archive" {
    put p_1.json
    start_warped -i 1h -a store in true
    await holds in
    kill -KILL "$pid"
    ends 137
    cp -a in copy
    echo another >boot
    exits 0 env "${injected[@]}" INJECT_BOOT=boot hm-consume --once copy cat
    printed p_1
    holds store p_1.json
}

@test "an outdated version never comes back, whatever became of the latest" {
    for options in "--dead-letter dead" --no-trash; do
        echo old >in/p_1.json
        once 0 in true
        echo new >in/p_1.json
        once 0 in true
        redo 0 1h in
        # shellcheck disable=SC2086
        hm-consume --once $options in -- test "$options" = --no-trash || true
        hm-consume --redo 1h in || true
        holds in
    done
}

@test "a total that --redo has made stale does not block the freeing" {
    put p_1.json
    once 0 in true
    shelf=$(echo in/.hm-consume/trash/[0-9]*)
    start=$((${shelf##*/} * HOUR))000
    mkdir "${shelf%/*}/$((${shelf##*/} - 1))"
    echo "$((start - 9000)).$((start - 5000)).4096.2" >"${shelf%/*}/$((${shelf##*/} - 1))/total"
    at_time $((8 * 24 * HOUR)) 0 --once in true
    same "$(ls in/.hm-consume/trash)" CACHEDIR.TAG
}

@test "two at once bring each entry back once, and neither misses one" {
    fill 300 1
    once 0 -b 300 -a store in cat '{}'
    spawn first hm-consume --redo 1h in
    redo 0 1h in
    ends 0
    same "$(cat first.out last.out | sort | words)" "$(names in)"
    same "$(names in | wc -w)" 300
}

@test "a signal ends the recovery's wait for an archive's lock" {
    ulimit -c 0
    put p_1.json
    start_warped -i 1h -a store in true
    await holds in
    kill -KILL "$pid"
    ends 137
    hold_lock store
    echo another >boot
    for signal in TERM QUIT; do
        INJECT_BOOT=boot start_warped in true
        await grep "waiting for it" run.err
        kill -$signal "$pid"
        ends $((128 + $(kill -l $signal)))
        rm run.err
    done
    rm busy
    exits 0 env "${injected[@]}" INJECT_BOOT=boot hm-consume --once in cat
    printed p_1
}

@test "a trash in version 1 of its format is redone, with its notes" {
    python3 "$SUPPORT/trash_v1.py" in "$T/store"
    status_is '.trashBytes > 0'
    once 0 in false
    redo 0 1h in
    printed p_1.json p_2 p_3.json p_4.json
    same "$(cat in/p_1.json in/p_2/payload.json in/p_[34].json | words)" "later p_2 p_3 p_4"
    redo 0 1h in
    holds store
}

@test "a replay that has become a dead letter outdates the earlier version, unless it is damaged" {
    put p_1.json p_2.json
    once 0 in true
    echo new >in/p_1.json
    : >in/p_2.json
    once 6 --dead-letter dead in false
    redo 0 1h in
    printed p_2.json
}

@test "an entry that is archived again while --redo is still at work keeps its new note" {
    put p_1.json
    start -i 20ms -a store in note
    await holds store p_1.json
    spawn redo setsid env "${injected[@]}" INJECT_PATH=/r_1 INJECT="rename:1:-$(kill -l STOP)" hm-consume --redo 1h in
    await eval '[[ $(ps -o stat= -p $pid) == T* ]]'
    await logged p_1 p_1
    # Without its quick path, the consumer waits for the lock that --redo holds.
    await eval 'holds store p_1.json || grep "waiting for it" run.err'
    kill -CONT "$pid"
    ends 0
    await holds store p_1.json
    redo 0 1h in
    printed p_1.json
}

@test "an outdated version stays away if its replay was freed on a disk with no room left" {
    enospc=28
    echo old >in/p_1.json
    once 0 -a store in true
    echo new >in/p_1.json
    exits 0 env "${injected[@]}" INJECT=mkdirat:1:$enospc INJECT_PATH=/freed. hm-consume --once --no-trash in true
    grep '^!' trace
    once 0 in true
    redo 6 1h in
    holds in
}

use_up_inodes() {
    for ((number = 0; ; number++)); do : 2>/dev/null >in/filler$number || break; done
}

replay_without_room() {
    echo old >in/p_1.json
    put p_2.json
    once 0 -a "$FAR" in true
    echo new >in/p_1.json
    use_up_inodes
    once 0 in true
    rm in/filler*
    hm-consume --redo 1h in || true
    holds in p_2.json
}

@test "an outdated version stays away if there was no room to record the replay at all" {
    on_tmpfs size=4m,nr_inodes=2000 replay_without_room
}

# The archive has p_1.json from one run, and the trash has the same bytes from a later run.
archive_and_trash() {
    put p_1.json
    once 0 -a store in true
    put p_1.json
    once 0 in true
}

@test "what comes back from the trash is not skipped, though the archive has it from before" {
    archive_and_trash
    start -i 20ms -a store --skip-archived in note
    await state_is idle
    redo 0 1h in
    await holds in
    put p_1.json
    await holds in
    logged p_1
}

@test "nor is it skipped by a run that starts just before it is back" {
    archive_and_trash
    start_paused_at rename /t_1.json --redo 1h in
    once 0 -a store --skip-archived in false
    kill -CONT "$pid"
    ends 0
    once 0 -a store --skip-archived in note
    logged p_1
    same "$(ls in/.hm-consume/handled)" ""
}

@test "an outdated version stays away while the record of its replay moves to a shelf" {
    put p_1.json
    once 0 in true
    echo new >in/p_1.json
    start_paused_at rename /trash/repeats. --once --no-trash in true
    consumer=$pid
    start_paused_at open "/$(basename in/.hm-consume/trash/[0-9]*/*.*)" --redo 1h in
    kill -CONT "$consumer"
    ends 0 "$consumer"
    kill -CONT "$pid"
    ends 6
    holds in
}

archive_without_room() {
    put p_1.json
    once 0 -a in/store in true
    exits 0 hm-consume --redo 1970-01-01 -n in
    put p_2.json p_3.json
    use_up_inodes
    once 0 -a in/store --no-copy in true
    exits 6 hm-consume --redo 1h -n in
    has "$err" "no longer has everything"
}

@test "it tells of entries that were archived with no room for a note or for a mark" {
    on_tmpfs nr_inodes=2000 archive_without_room
}

@test "it tells of what was freed, though the clock has since been forward and back" {
    put p_1.json
    at_time $((9 * HOUR)) 0 --once --no-trash in true
    put p_2.json
    at_time $((-2 * HOUR)) 0 --once in true
    put p_3.json
    once 0 --no-trash in true
    at_time $((10 * HOUR)) 0 --once in true
    redo 6 1h in
}

@test "it tells of a generation that was freed though it could not be renamed" {
    enospc=28
    put p_1.json
    exits 0 env "${injected[@]}" INJECT=rename:1:$enospc INJECT_PATH=/freed. hm-consume --once --no-trash in true
    grep '^!' trace
    redo 6 1h in
}

@test "--dry-run changes nothing, though a real run would store repeats and demands" {
    python3 "$SUPPORT/trash_v1.py" in "$T/old-store"
    archive_and_trash
    before=$(snapshot in; snapshot store; snapshot old-store)
    redo 0 1h -n in
    same "$(cut -f 2 <<<"$out" | words)" "p_1.json p_2 p_3.json p_4.json"
    same "$(snapshot in; snapshot store; snapshot old-store)" "$before"
}

@test "a replay that was handled under a slow clock still outdates the earlier version" {
    put p_1.json
    once 0 in true
    echo new >in/p_1.json
    at_time $((-9 * HOUR)) 0 --once in true
    redo 0 1h in
    holds in
    redo 0 10h in
    same "$(<in/p_1.json)" new
}

@test "a follower dates a commit by a clock that has just stepped back" {
    ln -s 0 wall
    put p_1.json
    INJECT_WALL=$T/wall start_warped -i 20ms in true
    await holds in
    ln -sfn -- $((-9 * HOUR)) wall
    put p_2.json
    await holds in
    redo 0 1h -n in
    same "$(cut -f 2 <<<"$out")" p_1.json
}

@test "with ids, it is no failure that other entries have been freed" {
    put p_1.json
    once 0 --no-trash in true
    put p_2.json
    once 0 in true
    redo 0 1h in p_2
    same "$err" ""
    redo 6 1h in p_1
    has "$err" "p_1 (not in the trash)" "no longer has everything"
}

@test "what was freed under a fast clock long ago is no failure now" {
    put p_1.json
    at_time $YEAR 0 --once --no-trash in true
    put p_2.json
    at_time $((-2 * HOUR)) 0 --once in true
    put p_3.json
    once 0 in true
    redo 0 1h in
    printed p_3.json
    redo 6 3h in
}

@test "a replay that the archive already had comes back, though the archive has two versions" {
    for version in old new; do
        echo $version >in/p_1.json
        once 0 -a store in true
    done
    rm -r in/.hm-consume
    echo new >in/p_1.json
    touch -d 2020-01-02 in/p_1.json
    once 0 -a store in true
    redo 0 1h in
    printed p_1.json
    same "$(cat in/p_1.json)" new
    same "$(cat store/p_1.json*)" old
}

@test "a replay that its handler took away outdates the earlier version" {
    echo old >in/p_1.json
    once 0 in true
    echo new >in/p_1.json
    once 0 --no-copy in mv '{}' taken
    redo 0 1h in
    holds in
}
