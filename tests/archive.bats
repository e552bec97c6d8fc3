load support/helpers

listing() { (cd "$1" && find p_* -printf '%p %m %T@\n' | sort); }

@test "--archive keeps names, bytes, modes and mtimes, on this filesystem and on another" {
    [[ $(stat -c %d "$T") != $(stat -c %d "$FAR") ]]
    for dest in new/deep/store "$FAR/store"; do
        put p_1.json
        put_folder p_2
        mkdir in/p_2/extra
        ln -s ../payload.json in/p_2/extra/link
        chmod 640 in/p_1.json
        touch -d 2020-01-02T03:04:05.678Z in/p_*
        before=$(listing in)
        once 0 -a "$dest" in cat
        same "$err" ""
        holds in
        same "$(listing "$dest")" "$before"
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
