# When the filesystems are flushed, and what comes back after a reboot. tests/system cuts the power.
load support/helpers

eio=5

traced() {
    rm -f trace
    exits "$1" env "${injected[@]}" "${@:2}"
}

flushed() { same "$(awk '$1 == "syncfs" { print $2 }' trace | words)" "$*"; }

# killed ARG...: leaves all entries handled, and none flushed.
killed() {
    start_warped -i 1h "$@" in note
    await holds in
    kill -KILL "$pid"
    ends 137
    rm log
}

# rebooted STATUS ARG...: a run under another boot's id.
rebooted() {
    echo "$RANDOM-$RANDOM" >boot
    traced "$1" INJECT_BOOT=boot hm-consume --once "${@:2}"
}

@test "the filesystems of DIR, the archive, the working directory and stdout are each flushed once" {
    put p_{1..4}.json
    traced 0 hm-consume --count 1 in true
    flushed "$T/in"
    traced 0 hm-consume --count 1 -a "$FAR" in true
    flushed "$T/in" "$FAR"
    traced 0 INJECT_TRACE="$T/trace" env -C "$FAR" "${injected[0]}" hm-consume --count 1 "$T/in" true
    flushed "$T/in" "$FAR"
}

@test "so is that of a stdout elsewhere, while a working directory that we may not read is skipped" {
    put p_1.json
    mkdir -m 311 closed
    unprivileged
    cp "$HM_BUILD/tests/bin/inject.so" bin
    (cd closed && "${user[@]}" env LD_PRELOAD="$T/bin/inject.so" INJECT_TRACE="$T/trace" hm-consume -1 "$T/in" cat >"$FAR/out")
    flushed "$T/in" "$FAR/out"
}

@test "a run that commits nothing flushes nothing, and nor do --keep and --no-sync" {
    traced 0 hm-consume --once in true
    flushed
    put p_1.json
    traced 1 hm-consume --once in false
    flushed
    traced 0 hm-consume --keep in true
    flushed
    traced 0 hm-consume --once --no-sync in true
    flushed
    once 2 --sync --no-sync in true
}

@test "a follower flushes within 5 seconds of a commit, and not while it is idle" {
    put p_1.json
    start_warped -i 1h in mv '{}' taken
    await holds in
    skip_ahead 5
    await grep ^syncfs trace
    for _ in 1 2 3; do
        rounds=$(grep -c 'open.*/trash' trace)
        await eval 'skip_ahead 5; (($(grep -c "open.*/trash" trace) > rounds))'
    done
    kill "$pid"
    ends 143
    flushed "$T/in"
}

@test "a halt and each signal end with a flush" {
    ulimit -c 0
    put p_1.json p_2.json
    echo 1 >fail.p_2
    traced 1 hm-consume --once in note
    flushed "$T/in"
    for signal in TERM QUIT; do
        rm trace
        put p_1.json
        start_warped --before p_2 in true
        await holds in p_2.json
        kill -$signal "$pid"
        ends $((128 + $(kill -l $signal)))
        flushed "$T/in"
        same "$(debris)" ""
    done
}

@test "handlers go on during a flush, which covers only what came before it, and nothing is freed sooner" {
    put p_1.json
    : >hold
    INJECT_HOLD=hold start_warped -i 20ms --no-trash in note
    await holds in
    skip_ahead 5
    await grep ^syncfs trace
    put p_2.json
    await holds in
    same "$(find in -name 'n_*' | wc -l)" 2
    truncate -s 2 hold
    await eval '[[ $(find in -name "n_*" -printf %f) == n_2.json ]]'
    await compgen -G 'in/.hm-consume/freed.??*'
    compgen -G 'in/.hm-consume/unflushed.*/n_2.json'
}

@test "after a kill in this boot, commits are only flushed, and a later reboot repeats nothing" {
    put p_1.json
    killed
    traced 0 hm-consume --once in false
    flushed "$T/in"
    rebooted 0 in false
    same "$err$(trashed)" p_1.json
}

@test "after a reboot they are delivered again, first, with one warning and HM_REDELIVERED" {
    has_feature PROCFS || return 0
    for options in --delete --no-trash "-a store --skip-archived" "-a $FAR --skip-archived"; do
        put p_1.json
        put_folder p_2
        # shellcheck disable=SC2086
        killed $options
        # As a cut leaves files that were never synced.
        truncate -c -s 0 in/.hm-consume/state in/.hm-consume/unflushed.*/archive
        put p_3.json
        # shellcheck disable=SC2086
        rebooted 0 --no-sync $options in -c 'echo "$(cat):$HM_REDELIVERED"'
        printed p_1:1 p_2:1 p_3:0
        has "$err" "2 entries are back"
        same "$(wc -l <<<"$err")$(debris)" 1
        rm -r in/.hm-consume
    done
}

@test "one that has left the archive is named, and gives status 6, unless its source is still there" {
    has_feature PROCFS || return 0
    put p_1.json p_2.json
    killed -a store
    rm store/p_1.json
    rebooted 6 -a store in cat
    printed p_2
    has "$err" "cannot come back: p_1.json"
    put p_3.json
    killed -a "$FAR"
    rm "$FAR/p_3.json"
    rebooted 0 -a "$FAR" in cat
    printed p_3
}

@test "an earlier version that cannot come back is named too, and stays in the trash" {
    has_feature PROCFS || return 0
    put p_1.json
    killed
    echo other >in/p_1.json
    rebooted 6 in cat
    printed other
    same "$(trashed)" "p_1.json p_1.json"
}

@test "nothing comes back after --sync or --no-sync, nor a dead letter" {
    for options in --sync --no-sync "--dead-letter $FAR"; do
        put p_1.json
        [[ $options != --dead* ]] || echo 1 >fail.p_1
        # shellcheck disable=SC2086
        killed $options
        rebooted 0 in false
    done
}

@test "a kill repeats what was not flushed if either run has no boot id" {
    for boots in "absent absent" "absent boot" "boot absent"; do
        echo known >boot
        put p_1.json
        INJECT_BOOT=${boots% *} killed
        traced 0 INJECT_BOOT="${boots#* }" hm-consume --once in cat
        printed p_1
        traced 0 INJECT_BOOT="${boots#* }" hm-consume --once in false
    done
}

@test "a run under --sync or --no-sync recovers too" {
    for option in --sync --no-sync; do
        put p_1.json
        killed
        rebooted 0 $option in cat
        printed p_1
    done
}

@test "under --sync, a failed flush of what a killed run left halts the run, and brings that back" {
    has_feature PROCFS || return 0
    for mode in --once --interval=1h; do
        put p_1.json
        killed
        INJECT=syncfs:1:$eio start_warped $mode --sync in note
        await eval 'skip_ahead 5; is_dead $pid'
        ends 4
        has "$(<run.err)" "Input/output error"
        holds in p_1.json
    done
}

@test "a failed flush counts on any of the run's own filesystems" {
    put p_1.json
    traced 4 INJECT=syncfs:1:$eio INJECT_PATH="$FAR" hm-consume --once -a "$FAR" in true
    has "$err" "$FAR" "Input/output error"
    holds in p_1.json
    traced 4 INJECT_TRACE="$T/trace" INJECT=syncfs:1:$eio INJECT_PATH="$FAR" \
        env -C "$FAR" "${injected[0]}" hm-consume -1 "$T/in" true
    holds in p_1.json
}

# Leaves p_1.json handled, as on a disk that has dropped out before the flush and has come back.
dropped_out() {
    put p_1.json
    : >hold
    INJECT=synced:1:$eio INJECT_HOLD=hold start_warped -i 1h in true
    await holds in
    skip_ahead 5
    await grep ^syncfs trace
    # The next run finds the generation as it was before the flush.
    cp -a in/.hm-consume/unflushed.* "$FAR"
    mv in/.hm-consume/unflushed.* away
    truncate -s 9 hold
    ends 4
    mv "$FAR"/unflushed.* in/.hm-consume
}

@test "a failed flush is remembered though the disk cannot record it" {
    has_feature PROCFS || return 0
    dropped_out
    once 0 in cat
    printed p_1
    once 0 in false
}

@test "it is not forgotten when another stream recovers a generation of the same millisecond" {
    has_feature PROCFS || return 0
    dropped_out
    start=$(echo in/.hm-consume/unflushed.* | grep -o '[0-9]*' | head -n 1)
    mkdir -p "other/.hm-consume/failed.$start"
    echo p_2 >"other/.hm-consume/failed.$start/t_2.json"
    once 0 other cat
    printed p_2
    once 0 in cat
    printed p_1
}

@test "if a flush fails, its entries go back and the run halts" {
    for options in --delete --no-trash "-a store" "-a $FAR" --sync; do
        put p_1.json p_2.json
        # shellcheck disable=SC2086
        traced 4 INJECT=syncfs:1:$eio hm-consume --once $options in true
        has "$err" "$T/in" "Input/output error"
        holds in p_1.json p_2.json
        once 0 in cat
        printed p_1 p_2
    done
    holds store
    holds "$FAR"
}

@test "a follower halts on that too, and a kill in the middle of it forgets nothing" {
    put p_1.json
    INJECT=syncfs:1:$eio start_warped -i 1h in true
    await holds in
    skip_ahead 5
    ends 4
    holds in p_1.json
    killed
    mv in/.hm-consume/unflushed.* in/.hm-consume/failed.$EPOCHSECONDS"000"
    once 0 in cat
    printed p_1
}

@test "the disk records a failed flush at once, and what is committed afterwards goes back too" {
    put p_1.json p_2.json
    INJECT=syncfs:1:$eio start_warped -i 1h -j 2 in gate
    touch go.p_1
    await holds in p_2.json
    await_file at.p_2
    skip_ahead 5
    await compgen -G 'in/.hm-consume/failed.*/t_1.json'
    touch go
    ends 4
    holds in p_1.json p_2.json
    grep '^mkdirat.*/failed\.' trace
}

@test "a recovery takes an entry from the archive that its note names, whatever this run has" {
    put p_1.json
    killed -a store
    mkdir other
    echo other >other/p_1.json
    rebooted 0 -a other in cat
    printed p_1
    holds store
}

@test "a success is remembered only after a flush" {
    put p_1.json
    traced 4 INJECT_LIE=$eio INJECT=syncfs:1:$eio hm-consume --once in note
    has "$err" "will run again"
    traced 4 INJECT_LIE=$eio hm-consume --once in note
    same "$(grep -oE '^syncfs|^create.*/handled/' trace | cut -c 1-6 | head -n 2 | words)" "syncfs create"
    logged p_1 p_1
}

@test "a payload starts on its way to the disk before its handler, and an error there halts the run" {
    has_feature SYNC_FILE_RANGE || return 0
    put_folder p_1
    for file in payload.json metadata.json; do
        traced 4 INJECT=sync_file_range:1:$eio INJECT_PATH=$file hm-consume --once --dead-letter dead in note
        has "$err" "$T/in/p_1/$file" "Input/output error"
    done
    [[ ! -e log ]]
}

@test "a commit made during a flush that fails goes back too, though the next flush would succeed" {
    put p_1.json
    : >hold
    INJECT=synced:1:$eio INJECT_HOLD=hold start_warped -i 20ms in true
    await holds in
    skip_ahead 5
    await grep ^syncfs trace
    put p_2.json
    await holds in
    truncate -s 9 hold
    ends 4
    holds in p_1.json p_2.json
}

# The syncs of the state, DIR and $FAR, and the renames of unflushed generations.
recovery_steps() {
    awk -F '\t' -v dir="$T/in" -v far="$FAR" '
        $1 == "fsync" && $2 == dir "/.hm-consume/state" { print "state" }
        $1 == "fsync" && ($2 == dir || $2 == far) { print $2 == dir ? "DIR" : "archive" }
        $1 == "rename" && $2 ~ /\/unflushed\.[^\/]*$/ { print "done" }' trace | words
}

@test "the recovery syncs the state first, and DIR and the archive before it counts as done" {
    has_feature PROCFS || return 0
    put p_1.json
    killed
    rebooted 0 --no-sync in true
    same "$(recovery_steps)" "state DIR done"
    put p_2.json
    killed -a "$FAR"
    rm in/.hm-consume/unflushed.*/s_2.json
    rebooted 1 -a "$FAR" in false
    same "$(recovery_steps)" "state DIR DIR archive done"
}

@test "a source that the cut has torn gives way to its copy in the archive" {
    has_feature PROCFS || return 0
    put p_1.json
    killed -a "$FAR"
    truncate -s 2 in/.hm-consume/unflushed.*/s_1.json
    rebooted 0 -a "$FAR" in cat
    printed p_1
}

@test "each generation takes at most 5 seconds of commits, also while a flush is held up" {
    put p_1.json
    : >hold
    INJECT_WALL=0 INJECT_HOLD=hold start_warped -i 20ms in true
    await holds in
    for number in 2 3; do
        skip_ahead 60
        await grep ^syncfs trace
        put p_$number.json
        await holds in
    done
    at_time 120 0 --redo 30s --dry-run in
    same "${out#*$'\t'}" p_3.json
}

@test "what a killed run left is flushed, whatever follows it, and also under --no-sync" {
    put p_1.json
    killed
    status_is '.trashBytes > 0'
    mkdir in/.hm-consume/freed.$((EPOCHSECONDS + 1))000
    put p_2.json
    traced 0 hm-consume --once --no-sync in true
    flushed "$T/in"
}

@test "a follower wakes for its flush by itself, though its handler has left no record" {
    put p_1.json
    spawn run env "${injected[@]}" hm-consume -i 1h in mv '{}' taken
    await grep ^syncfs trace
}

@test "of several unflushed forms of a name the latest comes back, and another is named" {
    has_feature PROCFS || return 0
    for form in same other same; do
        echo $form >in/p_1.json
        killed
        mv in/.hm-consume/unflushed.* .
    done
    mv unflushed.* in/.hm-consume
    rebooted 6 in cat
    printed same
    has "$err" "cannot come back: p_1.json"
}

@test "an archived entry comes back though the cut has changed it, its note's path and the state" {
    has_feature PROCFS || return 0
    mkdir store
    echo older >store/p_1.json
    put p_1.json
    killed -a store
    truncate -s 2 store/p_1.json
    truncate -s 0 in/.hm-consume/{state,unflushed.*/archive}
    truncate -s 30 in/.hm-consume/unflushed.*/archive
    rebooted 0 --before p_0 in false
    once 0 in -c 'echo "$(cat):$HM_REDELIVERED"'
    printed p_:1
}

@test "an error in opening what must be synced halts the run, and keeps the entry" {
    put p_1.json
    traced 4 INJECT_TRACE="$T/trace" INJECT=open:1:$eio INJECT_PATH="$FAR" env -C "$FAR" "${injected[0]}" hm-consume -1 "$T/in" true
    has "$err" "cannot open $FAR"
    # The second is for syncing the note, before the copy shows.
    traced 4 INJECT=open:2:$eio INJECT_PATH=/unflushed. hm-consume --once -a "$FAR" in true
    holds "$FAR"
    holds in p_1.json
}
