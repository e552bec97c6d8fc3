# What the trash keeps, and when it is freed. tests/redo.bats has the way back.
load support/helpers

DAY=86400

@test "a handled entry lies in the trash, under no p_ name, and --status shows that" {
    put p_1.json
    put_folder p_2
    once 0 -v in true
    has "$err" "p_1 4 bytes deleted"
    same "$(trashed)" "p_1.json p_2"
    same "$(find in -name 'p_*')$(debris)" ""
    status_is '.trashBytes > 8 and .trashBytes < 100000 and (.redoableSince | endswith("Z"))'
    exits 0 hm-consume --status in
    has "$out" "Trash:" "--redo reaches back"
}

@test "it is no more readable than DIR" {
    once 0 in true
    chmod 711 in
    put p_1.json
    once 0 in true
    same "$(stat -c %a in/.hm-consume/trash/*/*)" 711
}

@test "--no-trash keeps nothing, and conflicts with what would" {
    put p_1.json
    put_folder p_2
    once 0 --no-trash --delete in true
    same "$(find in/.hm-consume -mindepth 2)$(debris)" ""
    status_is '.trashBytes == 0 and .redoableSince == null'
    once 2 --no-trash -a store in true
    once 2 --no-trash --keep in true
}

@test "of an archived entry only a note stays, also where it was copied" {
    for dest in store "$FAR"; do
        put_folder p_1
        once 0 -a "$dest" in true
    done
    same "$(trashed)" "p_1 p_1"
    same "$(find in -name 'payload*')" ""
}

@test "a run with nothing to do frees what is 7 days old, and no more" {
    put p_1.json
    once 0 in true
    put p_2.json
    at_time $((2 * DAY)) 0 --once in true
    at_time $((7 * DAY - 60)) 0 --once in true
    same "$(trashed)" "p_1.json p_2.json"
    at_time $((7 * DAY + 60)) 0 --once in true
    same "$(trashed)" p_2.json
    at_time $((10 * DAY)) 0 --once in true
    same "$(ls in/.hm-consume/trash) $(compgen -G 'in/.hm-consume/freed.*' | wc -l)" "CACHEDIR.TAG 1"
}

@test "so does an idle consumer" {
    put p_1.json
    once 0 in true
    INJECT_WALL=0 start_warped -i 1h in true
    await state_is idle
    skip_ahead $((8 * DAY))
    await eval '[[ -z $(trashed) ]]'
}

out_of_blocks() {
    fill 100 16000
    once 0 in true
    same "$err" ""
    # A tenth of 4 MiB holds 25 of them.
    read -ra kept < <(trashed)
    ((${#kept[@]} >= 20 && ${#kept[@]} <= 25))
    same "${kept[*]}" "$(seq -f p_%g.json $((1100 - ${#kept[@]})) 1099 | words)"

    head -c 3500000 /dev/zero >in/filler
    once 0 in true
    (($(trashed | wc -w) <= 4))
}

@test "it keeps the newest, in a tenth of the blocks that would be free without it" {
    on_tmpfs size=4m out_of_blocks
}

out_of_inodes() {
    for options in --delete "-a $FAR"; do
        fill 600 1
        # shellcheck disable=SC2086
        once 0 -b 100 $options in cat '{}'
        (($(trashed | wc -w) > 40 && $(find in/.hm-consume/trash/*/* | wc -l) <= 100))
        has "$(trashed)" p_1599.json
        rm -r in/.hm-consume
    done
}

@test "and in a tenth of the inodes, of which each note takes one" {
    on_tmpfs size=64m,nr_inodes=1000 out_of_inodes
}

@test "it is at most 4 GiB, however large the disk" {
    (($(df --output=avail -BG . | tr -dc 0-9) > 45)) || return 0
    for number in 1 2 3; do
        put p_$number.json
        once 0 in true
        # The name is all that tells a generation's size.
        for path in in/.hm-consume/trash/*/*; do
            IFS=. read -r start end bytes inodes <<<"${path##*/}"
            ((bytes > 1000000)) || mv "$path" "${path%/*}/$start.$end.1500000000.$inodes"
        done
    done
    once 0 in true
    same "$(trashed)" "p_2.json p_3.json"
}

nearly_full() {
    fill 12 300000
    mkdir in/out
    once 0 --no-copy in cp '{}' in/out/
    same "$(names in/out | wc -w)" 12
}

@test "a backlog drains where there is room for only one more payload" {
    on_tmpfs size=4m nearly_full
}

no_inode_left() {
    once 0 in true
    put p_1.json
    put_folder p_2
    for ((number = 0; ; number++)); do : 2>/dev/null >in/filler$number || break; done
    once 0 in cat
    printed p_1 p_2
    holds in
}

@test "and where not even a generation can be made" {
    on_tmpfs size=4m,nr_inodes=40 no_inode_left
}

@test "a quota frees the trash, and the commit or the batch's list is tried again" {
    edquot=122
    for plan in rename:1:$edquot,/p_2 create:1:$edquot,/hm-consume.; do
        put p_1.json
        once 0 in true
        put p_2.json p_3.json
        exits 0 env "${injected[@]}" INJECT="${plan%,*}" INJECT_PATH="${plan#*,}" hm-consume --once -b 2 in cat '{}'
        printed p_2 p_3
        same "$(trashed)" "p_2.json p_3.json"
    done
}

@test "an entry that cannot be renamed there is removed, but only after a flush" {
    has_feature SYNCFS || return 0
    exdev=18
    put_folder p_1 p_2
    exits 0 env "${injected[@]}" INJECT=rename:1:$exdev INJECT_PATH=/p_1 hm-consume --once -b 2 in cat '{}'
    same "$(grep -oE '^syncfs|^rename.*-leaving' trace | cut -c 1-6 | head -n 2 | words)" "syncfs rename"
    same "$(trashed)$(names in)$(debris)" p_2
    exits 6 hm-consume --redo 1h in
}

on_a_terminal() {
    fill 100 16000
    python3 "$SUPPORT/terminal.py" 80 'hm-consume --once in true'
    same "$(grep -c 'trash has room' screen)" 1
    rm screen
    head -c 3500000 /dev/zero >in/filler
    python3 "$SUPPORT/terminal.py" 80 'hm-consume --once in true'
    [[ ! -s screen ]]
}

@test "a terminal is told once when a run has to free what it handled itself" {
    on_tmpfs size=4m on_a_terminal
}

@test "the trash may be removed under a running consumer" {
    put p_1.json
    once 0 in true
    put p_2.json p_3.json
    once 0 in -c 'rm -rf in/.hm-consume/trash'
    same "$err$(trashed)" "p_2.json p_3.json"
}

@test "a garbled trash stops nothing, and is cleared" {
    trash=in/.hm-consume/trash
    while read -r damage; do
        rm -rf in/.hm-consume
        put p_1.json
        once 0 in true </dev/null
        eval "$damage"
        put p_2.json
        status_is '.pending == 1'
        once 0 in cat </dev/null
        printed p_2
        has "$(trashed)" p_2.json
        same "$(find $trash -name 'junk*' -o -type p)" ""
        exits 0 hm-consume --redo 1h in </dev/null
        rm in/p_*
    done <<'END'
rm -r $trash; touch $trash
rm -r $trash; mkfifo $trash
mkdir -p $trash/{junk,007,5/junk,5/1.2.3.4/junk}; touch $trash/6
hour=$(echo $trash/[0-9]*); rm -r $hour; touch $hour
echo junk >"$(echo $trash/[0-9]*)/total"
touch in/.hm-consume/{unflushed,flushed,freed,failed}.{x,99999999999999999999}
touch in/.hm-consume/{unflushed.5.other,flushed.6} "$(echo $trash/[0-9]*)/$(date +%s)000.$(date +%s)001.1.1"
END
}

@test "neither a start nor --status looks at each generation of a busy hour" {
    python3 -c '
import os, time
for start in range(int(time.time()) - 7200, int(time.time()), 5):
    os.makedirs(f"in/.hm-consume/trash/{start // 3600}/{start}000.{start}001.4096.2")'
    once 0 in true
    for words in "--once in true" "--status in"; do
        rm -f trace
        # shellcheck disable=SC2086
        exits 0 env "${injected[@]}" hm-consume $words
        (($(wc -l <trace) < 400))
    done
    status_is '.trashBytes == 1440 * 4096'
    put p_1.json
    once 0 in true
    status_is '.trashBytes > 1440 * 4096'
}

@test "a folder has lost its record before it is taken apart, so --redo cannot find half of it" {
    put_folder p_1
    once 0 in true
    INJECT_WALL=$((8 * DAY)) start_paused_at unlinkat /payload.json --once in true
    same "$(find in -name payload.json | wc -l) $(find in -name 't_*' | wc -l)" "1 0"
}

@test "delivery goes on if the open generation is removed too" {
    put p_1.json p_2.json
    once 0 in -c 'rm -rf in/.hm-consume/unflushed.*'
    same "$(trashed)" p_2.json
}

@test "one that cannot be filed gives one warning, and stays for the next run" {
    eio=5
    put p_1.json
    exits 0 env "${injected[@]}" INJECT=rename:1:$eio INJECT_PATH=/trash/ hm-consume --once in true
    has "$err" "only trash"
    once 0 in true
    same "$(trashed)$(debris)" p_1.json
}

one_huge_payload() {
    put p_1.json p_2.json
    once 0 in true
    head -c 1500000 /dev/zero >in/p_3.json
    put p_4.json
    once 0 in true
    same "$(trashed)" "p_1.json p_2.json p_4.json"
}

@test "a payload that is larger than the limit goes alone" {
    on_tmpfs size=4m one_huge_payload
}

fill_up() {
    cat /dev/zero >in/filler 2>/dev/null || true
}

full_for_a_moment() {
    put p_1.json
    once 0 -a "$FAR" in true
    put p_2.json
    fill_up
    once 0 in true
    rm in/filler
    exits 0 hm-consume --redo 1h in p_1
}

@test "a disk that is full for a moment keeps an archive's notes" {
    on_tmpfs size=4m full_for_a_moment
}

no_room_for_dest() {
    fill 20 1
    once 0 in true
    put p_2000.json
    for ((number = 0; ; number++)); do : 2>/dev/null >in/filler$number || break; done
    once 0 -a in/new/store in true
    holds in/new/store p_2000.json
}

@test "the trash is freed if there is no room to make a DEST" {
    on_tmpfs size=4m,nr_inodes=400 no_room_for_dest
}

no_room_to_recover() {
    fill 3 100000
    once 0 in true
    head -c 100000 /dev/zero >in/p_2000.json
    start_warped -i 1h -a "$FAR" in true
    await holds in
    kill -KILL "$pid"
    ends 137
    rm in/.hm-consume/unflushed.*/s_*
    fill_up
    echo another >boot
    exits 0 env "${injected[@]}" INJECT_BOOT=boot hm-consume --once in wc -c
    printed 100000
}

@test "and if the recovery finds none" {
    on_tmpfs size=8m no_room_to_recover
}

@test "what is freed for room is flushed first" {
    has_feature SYNCFS || return 0
    enospc=28
    put p_{1..4}.json
    exits 0 env "${injected[@]}" INJECT=rename:1:$enospc INJECT_PATH=/p_3 hm-consume --once -b 2 in cat '{}'
    same "$(grep -oE '^syncfs|^unlinkat.*/t_1' trace | cut -c 1-6 | head -n 2 | words)" "syncfs unlink"
}

@test "a generation is marked as freed before anything in it goes" {
    put p_1.json p_2.json
    once 0 in true
    INJECT_WALL=$((8 * DAY)) start_paused_at unlinkat /t_ --once in true
    exits 6 hm-consume --redo 1h in
    holds in
}

@test "backup programs can leave it out" {
    put p_1.json
    once 0 in true
    has "$(tar -c in | tar -t)" t_1.json
    lacks "$(tar -c --exclude-caches in | tar -t)" t_1.json
}
