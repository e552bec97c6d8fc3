# An entry that stays although it was removed, and new ones that only look like that.
load support/helpers

@test "an entry that outlives its removal is delivered once, and halts the run with status 4" {
    mkdir -p {file,folder,archived}/.hypermass
    echo p_1 | tee file/p_1.json file/p_2.json archived/p_1.json >source.json
    hm-feed --folder --id p_1 folder source.json
    for dir in file folder archived; do
        [[ $dir == archived ]] && options=(-a store) || options=(-b 2)
        spawn $dir env "${injected[@]}" INJECT_LIE=0 hm-consume "${options[@]}" $dir cat '{}'
    done
    for pid in "${started[@]}"; do ends 4; done
    same "$(cat {folder,archived}.out | words)" "p_1 p_1"
    for dir in file folder archived; do
        has "$(<$dir.err)" "$T/$dir/p_1" "still there" "will not be run again"
        once 0 $dir false
    done
}

# Sets $call to the first lookup of p_1.json that follows its removal. The number of lookups would
# vary with a copy, or with an entry that has only just arrived.
find_lookup() {
    export INJECT_PATH=/in/p_1.json
    put p_1.json
    let_settle
    env "${injected[@]}" hm-consume --once --no-copy "$@"
    call=fstatat:$(awk '/^fstatat.*\/in\/p_1.json/ { n++ } /^(unlinkat|rename)\t[^\t]*\/p_1.json/ { print n + 1; exit }' trace)
    rm -rf log trace store in/.hm-consume
    put p_1.json
    await eval '(($(date +%s) > $(stat -c %Z in/p_1.json)))'
    let_settle
}

# Succeeds if the entry has been removed, and has not been looked up since.
has_just_removed() { [[ $(grep -E '^(fstatat|rename).*/in/p_1.json' trace | tail -n 1) == rename* ]]; }

replay_at_once() {
    find_lookup in note
    start_paused "$call" --once --no-copy in note
    has_just_removed
    holds in
    put p_1.json
    kill -CONT "$pid"
    ends 0
    logged p_1 p_1
}

move_back_at_once() {
    find_lookup -a store in note
    start_paused "$call" --once --no-copy -a store in note
    has_just_removed
    mv store/p_1.json in
    kill -CONT "$pid"
    ends 0
    logged p_1 p_1
    holds store p_1.json
}

@test "a replay that comes at once is delivered" {
    replay_at_once
}

@test "so is the same inode, if it is moved back at once" {
    move_back_at_once
}

@test "both are delivered on a share too" {
    INJECT_SMB=1 replay_at_once
    rm -r log trace in/.hm-consume
    INJECT_SMB=1 move_back_at_once
}

@test "on a share the payload is closed before it leaves" {
    has_feature SYS_STATFS_H || return 0
    put p_1.json
    INJECT_SMB=1 start_paused rename:1 --once in true
    not has_open p_1.json
    kill -CONT "$pid"
    ends 0
    same "$(names in)$(debris)" ""
}

@test "there a refusal to move it is waited out, but not for ever" {
    eacces=13 ebusy=16
    for error in $eacces $ebusy; do
        put_folder p_1
        exits 0 env "${injected[@]}" INJECT_SMB=1 INJECT="rename:1:$error" hm-consume --once -b 2 in cat '{}'
    done
    put_folder p_1
    exits 4 env "${injected[@]}" INJECT_SMB=1 INJECT_LIE=$eacces hm-consume --once --sync in true
    has "$err" "hold the payload open" "will not be run again"
}

# waits_by_clock CALL:N ERRNO: that call takes a minute, so few more tries may follow it.
waits_by_clock() {
    : >clock
    INJECT_CLOCK=clock INJECT_SMB=1 INJECT_LIE=$2 start_paused "$1" --once --no-copy -a store in note
    skip_ahead 60
    : >trace
    kill -CONT "$pid"
    ends 4
    (($(grep -c '^fstatat.*p_1\.json' trace) < 10))
}

@test "on a slow share both waits end by the clock, not after so many tries" {
    has_feature SYS_STATFS_H || return 0
    eacces=13
    INJECT_SMB=1 find_lookup -a store in note
    waits_by_clock "$call" 0
    rm -r trace in/.hm-consume
    waits_by_clock "$call" $eacces
}
