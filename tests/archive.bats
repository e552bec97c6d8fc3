load support/helpers

@test "--archive keeps names, bytes, modes and mtimes, on this filesystem and on another" {
    [[ $(stat -c %d "$T") != $(stat -c %d "$FAR") ]]
    for dest in new/deep/store "$FAR/store"; do
        put p_1.json
        put_folder p_2
        mkdir in/p_2/extra
        ln -s ../payload.json in/p_2/extra/link
        chmod 640 in/p_1.json
        touch -d 2020-01-02T03:04:05.678Z in/p_*
        before=$(contents in)
        once 0 -a "$dest" in cat
        same "$err" ""
        holds in
        same "$(contents "$dest")" "$before"
        exits 0 hm-consume --keep "$dest" cat
        printed p_1 p_2
    done
}

@test "a failed entry is not archived" {
    put p_1.json
    once 1 --archive store in false
    holds in p_1.json
    holds store
}

@test "a replay of the same bytes leaves one copy, in silence" {
    for dest in store "$FAR"; do
        for _ in 1 2; do
            put p_1.json
            put_folder p_2
            once 0 -a "$dest" in cat
            printed p_1 p_2
            same "$err" ""
        done
        holds "$dest" p_1.json p_2
        holds in
    done
}

@test "of two copies, the one with metadata.json remains" {
    for dest in store "$FAR"; do
        put_folder p_1 p_2
        rm in/p_1/metadata.json
        once 0 -a "$dest" in true
        put_folder p_1 p_2
        rm in/p_2/metadata.json
        once 0 -a "$dest" in true
        holds "$dest" p_1 p_2
        [[ -s $dest/p_1/metadata.json && -s $dest/p_2/metadata.json ]]
    done
}

@test "other bytes under a taken name push the older ones to .~1~, then .~2~" {
    for dest in store "$FAR"; do
        for text in one two six; do
            echo $text | tee in/p_1.json >source.json
            hm-feed --folder --id p_2 in source.json
            once 0 -a "$dest" in true
        done
        has "$err" "warning: p_1.json" "p_1.json.~2~" "p_2.~2~"
        same "$(cat "$dest"/p_1.json{.~1~,.~2~,} | words)" "one two six"
        same "$(cat "$dest"/p_2{.~1~,.~2~,}/payload.json | words)" "one two six"
    done
}

@test "a damaged copy in the archive never stands for a sound one" {
    mkdir -p store/p_1
    ln -s "$T/in/p_2.json" store/p_2.json
    put_folder p_1
    put p_2.json
    once 0 -a store --skip-archived in cat
    printed p_1 p_2
    same "$(cat store/p_1/payload.json store/p_2.json | words)" "p_1 p_2"
}

@test "deleting from an archive needs --delete" {
    put p_1.json
    once 0 -a store in true
    once 2 store cat
    has "$err" "is an archive" --keep --delete
    holds store p_1.json
    once 0 -d store cat
    printed p_1
    holds store
}

@test "an archive can be rotated while the consumer runs" {
    start -i 20ms -a store in true
    put p_1.json
    await holds store p_1.json
    mv store old
    put p_2.json
    await holds store p_2.json
    holds old p_1.json
    once 2 store cat
}

@test "an archive that comes to lead to DIR halts the run, and nothing is lost" {
    put p_1.json
    once 4 -a store in -c 'rm -r store; ln -s in store'
    has "$err" "$T/store"
    holds in p_1.json
}

@test "two streams can share an archive on another filesystem" {
    mkdir other
    for number in {10..40}; do
        echo "a$number" >"in/p_a$number.json"
        echo "b$number" >"other/p_b$number.json"
    done
    start --once -a "$FAR" in true
    once 0 -a "$FAR" other true
    ends 0
    same "$(cat "$FAR"/p_* | words)" "$(echo a{10..40} b{10..40})"
}

@test "a full archive is found before the handler runs" {
    need_namespaces
    head -c 300000 /dev/zero >in/p_1.json
    mkdir small
    exits 4 unshare -rm sh -c 'mount -t tmpfs -o size=128k none small &&
        exec hm-consume --once -a small in note'
    has "$err" "$T/small" "No space left"
    [[ ! -e log ]]
    holds in p_1.json
}

@test "--skip-archived commits a replay without running the handler" {
    for dest in store "$FAR"; do
        put p_1.json p_3.json
        put_folder p_2
        once 0 -a "$dest" in true
        put p_1.json p_4.json
        put_folder p_2
        echo new >in/p_3.json
        once 0 -v -a "$dest" --skip-archived in cat
        printed new p_4
        has "$err" "p_1 4 bytes skipped" "p_2 4 bytes skipped"
        holds in
        holds "$dest" p_1.json p_2 p_3.json p_3.json.~1~ p_4.json
    done
}

@test "skipped entries count towards --count" {
    put p_1.json
    once 0 -a store in true
    put p_1.json p_2.json
    once 0 -a store --skip-archived --count 1 in note
    holds in p_2.json
    [[ ! -e log ]]
}

@test "a payload that changes while its commit waits is delivered, not removed" {
    put p_1.json
    once 0 -a "$FAR" in true
    put p_1.json
    hold_lock "$FAR"
    start --once -a "$FAR" in cat
    await grep "incoming.lock; waiting" run.err
    echo newer >replacement
    mv replacement in/p_1.json
    rm busy
    ends 0
    same "$(words run.out)" "p_1 newer"
    same "$(cat "$FAR"/p_1.json{.~1~,} | words)" "p_1 newer"
}

@test "a payload that is replaced during a slow commit is delivered, and not archived unhandled" {
    for dest in store "$FAR/store"; do
        hm-consume -1 -a "$dest" in true
        put p_1.json
        # It stops in the flush before the commit, or at the sync of the copy.
        [[ $dest == store ]] && place=run.out || place=incoming
        start_paused_at fsync "$place" --once --sync --skip-archived -a "$dest" in note
        echo newer >replacement
        mv replacement in/p_1.json
        kill -CONT "$pid"
        ends 0
        logged p_1 p_1
        same "$(cat "$dest"/p_*)" newer
        rm log
    done
}

@test "a payload that was taken away and comes back during the commit is not deleted" {
    hm-consume -1 -a "$FAR" in true
    put p_1.json
    put_folder p_2
    for path in in/p_1.json in/p_2; do
        # It stops at the sync of DEST, which has got nothing.
        start_paused_at fsync "$FAR" --count 1 -a "$FAR" in -c "[[ -e once ]] || { touch once; mv $path away; }"
        mv away "$path"
        kill -CONT "$pid"
        ends 0
        [[ -s $FAR/${path#in/} ]]
        rm once
    done
    holds in
}

@test "an emptied, cut or damaged entry never takes the name from a sound one" {
    for dest in store "$FAR"; do
        put p_1.json p_2.json
        put_folder p_3
        once 0 -a "$dest" in true
        : >in/p_1.json
        printf p_ >in/p_2.json
        put_folder p_3
        echo p_X >in/p_3/payload.json
        once 0 --no-verify -a "$dest" in true
        same "$(cat "$dest"/p_{1.json,2.json,3/payload.json} | words)" "p_1 p_2 p_3"
        same "$(cat "$dest"/p_{1.json.~1~,2.json.~1~,3.~1~/payload.json})" p_p_X
    done
}

@test "a copy whose metadata has a wrong hash gives way to a sound replay of the same bytes" {
    put_folder p_1
    edit_metadata p_1 '.contentHash = "wrong"'
    once 0 --no-verify -a store in true
    put_folder p_1
    once 0 -a store in true
    holds store p_1 p_1.~1~
    exits 0 hm-consume --keep store cat
}

@test "a hard link in the archive is a copy like any other" {
    put p_1.json
    mkdir store
    ln in/p_1.json store
    once 0 -a store in true
    holds in
    same "$(<store/p_1.json)" p_1
}

# paused_at CALL:N: archives p_1.json to $FAR, and stops itself just before that call there.
paused_at() {
    put p_1.json
    start_paused "$1" --once -a "$FAR" in true
    has "$(grep '^!' trace | tail -n 1)" "$FAR/"
}

@test "an older entry of its name that goes or comes during the commit causes no halt" {
    put p_1.json
    once 0 -a "$FAR" in true
    paused_at fsync:1
    rm "$FAR/p_1.json"
    kill -CONT "$pid"
    ends 0

    paused_at fsync:1
    echo p_1 >"$FAR/p_1.json"
    kill -CONT "$pid"
    ends 0
    holds in
    holds "$FAR" p_1.json

    paused_at lock:2
    rm "$FAR/p_1.json"
    kill -CONT "$pid"
    ends 0
    holds "$FAR" p_1.json
}

@test "a deep folder is copied and removed, and debris in DEST blocks nobody" {
    put_folder p_1
    deep=$(printf 'a/%.0s' {1..100})
    mkdir -p "in/p_1/$deep" "$FAR/.hm-consume/incoming/entry/$(printf 'a/%.0s' {1..600})"
    once 0 -a "$FAR" in true
    same "$err$(debris)" ""
    [[ -d $FAR/p_1/$deep ]]
}

@test "an archive whose parent is rotated is made again, but never behind a new link" {
    mkdir elsewhere
    put p_1.json p_2.json
    once 0 --count 1 -a all/store in -c 'mv all old'
    holds all/store p_1.json
    once 4 -a all/store in -c 'rm -r all; ln -s elsewhere all'
    has "$err" "$T/all" "a link"
    same "$(ls -A elsewhere)" ""
}

@test "a link to an archive that is not there creates nothing" {
    put p_1.json
    ln -s absent/store link
    once 4 -a link in note
    [[ ! -e absent && ! -e log ]]
}

@test "a new DEST is no more open than DIR, nor than the umask allows" {
    chmod 751 in
    (umask 077 && hm-consume -1 -a private/store --dead-letter dead in true)
    (umask 002 && hm-consume -1 -a store in true)
    same "$(stat -c %a private private/store dead store | words)" "700 700 700 751"
}

@test "a repeat that has a file more is kept beside the older copy" {
    for dest in store "$FAR"; do
        put_folder p_1
        once 0 -a "$dest" in true
        put_folder p_1
        echo more >in/p_1/notes
        once 0 -a "$dest" --skip-archived in false
        holds "$dest" p_1 p_1.~1~
        [[ -s $dest/p_1/notes ]]
    done
}

@test "payloads that differ only after many chunks are no duplicates" {
    for ending in a b; do
        { head -c 1000000 /dev/zero && echo $ending; } >in/p_1.json
        once 0 -a store --skip-archived in note
    done
    logged p_1 p_1
    holds store p_1.json p_1.json.~1~
}

@test "--sync makes the first of a batch durable in the archive, also if a later entry fails" {
    eio=5
    put p_1.json p_2.json
    exits 4 env "${injected[@]}" INJECT=rename:1:$eio INJECT_PATH=/p_2 hm-consume -1 --sync -b 2 -a store in cat '{}'
    holds store p_1.json
    sed -n '/^!rename/,$p' trace | grep -P "^fsync\t$T/store\t"
}
