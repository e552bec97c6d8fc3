# What can happen to an entry, or to DEST, in the middle of its commit.
load support/helpers

enoent=2 eio=5 eacces=13 enolck=37 enosys=38 eexist=17 exdev=18

struck() { exits "$1" env "${injected[@]}" "$2" hm-consume --once "${@:3}"; }

# waits_for_lock ARG...: starts a run that archives to $FAR, and returns when its commit is waiting.
waits_for_lock() {
    hold_lock "$FAR"
    start --once -a "$FAR" "$@"
    await grep "incoming.lock; waiting" run.err
}

@test "a move that finds a name gone or taken is tried again, but not for ever" {
    put p_1.json p_2.json
    struck 0 INJECT=rename:1:$enoent -b 2 -a store in cat '{}'
    holds store p_1.json p_2.json
    put p_3.json
    struck 4 INJECT_LIE=$eexist -a store --sync in true
    struck 4 INJECT_LIE=$exdev -a store --sync in true
    holds in p_3.json
}

@test "a rename that the filesystem cannot do becomes a copy" {
    put p_{1..3}.json
    struck 0 INJECT=rename:2:$exdev -b 3 -a store in cat '{}'
    same "$(cat store/p_* | words)" "p_1 p_2 p_3"
    holds in
}

@test "a batch of payloads that are each too large for a group is committed whole" {
    truncate -s 17M in/p_{1..3}.json
    once 0 -b 3 -a store in -c 'cat "$@" | wc -c'
    same "$out$err" $((51 << 20))
    holds in
}

@test "a payload that its handler removed pushes nothing in the archive aside" {
    mkdir store
    echo older | tee store/p_1.json >"$FAR/p_1.json"
    for dest in store "$FAR"; do
        put p_1.json
        once 0 --sync -a "$dest" --no-copy in rm '{}'
        lacks "$err" changed
        same "$(cat "$dest"/p_*)" older
        holds "$dest" p_1.json
    done
}

@test "a payload that is removed during its copy is not published" {
    put p_1.json
    hm-consume -1 --after p_1 -a "$FAR" in true
    start_paused fsync:1 --once -a "$FAR" in true
    rm in/p_1.json
    kill -CONT "$pid"
    ends 0
    holds "$FAR"
    same "$(ls -A "$FAR/.hm-consume/incoming")" ""
}

@test "a payload that has changed before its commit leaves the older entry of its name alone" {
    mkdir store
    echo older >store/p_1.json
    put p_1.json
    once 3 -a store in -c 'echo more >>in/p_1.json'
    holds store p_1.json
}

@test "a payload that is replaced just before its copy never shows in the archive unhandled" {
    put p_1.json
    waits_for_lock --skip-archived in cat
    echo newer >in/.hypermass/new
    mv in/.hypermass/new in/p_1.json
    rm busy
    ends 0
    same "$(words run.out)" "p_1 newer"
}

@test "an entry that goes while its commit waits is not remembered" {
    put p_1.json
    waits_for_lock in true
    rm in/p_1.json
    kill "$pid"
    ends 143
    [[ ! -e in/.hm-consume/handled/p_1.json ]]
}

@test "--keep is content with a handler that writes to its payload, and syncs nothing" {
    put p_1.json
    struck 0 INJECT=fsync:1:$eio --keep --sync in -c 'note; echo more >>"$1"'
    once 1 --keep in -c 'note; echo more >>"$1"; false'
    logged p_1 p_1
}

@test "under --no-sync, nothing on one filesystem is synced" {
    put p_{1..6}.json
    hm-consume -1 --count 1 -a store in true
    struck 0 INJECT=fsync:1:$eio --no-sync -b 3 --count 3 -a store in cat '{}'
    struck 0 INJECT=fsync:1:$eio --no-sync -b 3 in cat '{}'
}

@test "a damaged entry that is replaced before its move is not made a dead letter" {
    put_folder p_1
    echo '{' >in/p_1/metadata.json
    hold_lock dead
    start --once --dead-letter dead --dead-letter-limit 1 in cat
    await grep "incoming.lock; waiting" run.err
    mv in/p_1 old
    put_folder p_1
    rm busy
    ends 0
    same "$(<run.out)" p_1
    holds dead
}

@test "a handler that fails after replacing any payload of its batch makes no dead letter" {
    put p_1.json p_2.json
    once 1 -b 2 --dead-letter dead --no-copy in -c 'cat "$@"; echo new >new; mv new "$1"; false'
    printed p_1 p_2
    holds dead
}

@test "DEST's lock may be missing or busy, but not broken" {
    hm-consume -1 -a "$FAR" in true
    for error in $enolck $enosys $eacces; do
        put "p_$error.json"
        struck 0 INJECT="lock:2:$error" -a "$FAR" in true
        same "$err" ""
    done
    # Some systems say EACCES for a lock that is busy.
    same "$(tac trace | grep -m 2 -o '^!*lock' | words)" 'lock !lock'
    put p_1.json
    struck 4 INJECT=lock:2:$eio -a "$FAR" in true
    has "$err" incoming.lock "Input/output error"
}

@test "what a killed run left in the trash and in DEST is cleared, even with nothing to do" {
    mkdir -p in/.hm-consume{/trash/1.2.3,/hm-consume.1,-leaving}/a store/.hm-consume/incoming/1/a
    once 0 -a store in true
    same "$(find in/.hm-consume/trash store/.hm-consume/incoming -mindepth 1 ! -name CACHEDIR.TAG)$(debris)" ""
}

@test "a full archive still takes a repeat, and output that cannot be synced is named" {
    need_namespaces
    mkdir small
    head -c 100000 /dev/zero >in/p_1.json
    exits 0 unshare -rm sh -c 'mount -t tmpfs -o size=128k none small && cp in/p_1.json small &&
        exec hm-consume --once -a small in true'
    put p_2.json
    struck 4 INJECT=fsync:1:$eio --sync in true
    has "$err" "cannot sync standard output"
    holds in p_2.json
}

@test "a shorter payload takes the name if its metadata vouches for it, as does any over an empty one" {
    for field in bytesCount contentHash; do
        rm -rf store
        put_folder p_1
        once 0 -a store in true
        printf p_ >short.json
        hm-feed --folder --id p_1 in short.json
        edit_metadata p_1 "del(.$field)"
        once 0 -a store in true
        same "$(<store/p_1/payload.json)" p_
    done
    mkdir store/p_2
    touch store/p_2/payload.json
    put_folder p_2
    edit_metadata p_2 '.bytesCount = 9'
    once 0 --no-verify -a store in true
    same "$(<store/p_2/payload.json)" p_2
}

@test "an older copy without metadata counts as archived, and is completed only if its names fit" {
    mkdir -p store/p_{1,2}
    echo p_1 >store/p_1/payload.json
    echo p_2 >store/p_2/payload.txt
    echo p_3 >store/p_3
    put_folder p_{1..3}
    once 0 --skip-archived -a store in false
    holds store p_1 p_2 p_2.~1~ p_3 p_3.~1~
    exits 0 hm-consume --keep store cat
    printed p_{1..3}
}

@test "an entry that cannot be opened can be a dead letter beside a sound one of its name" {
    mkdir dead
    put_folder p_1
    cp -r in/p_1 dead
    echo '{' >in/p_1/metadata.json
    once 6 --dead-letter dead in true
    holds dead p_1 p_1.~1~
}

@test "the entry itself, mounted under its name in DEST, is no copy of it" {
    need_namespaces
    put p_1.json
    put_folder p_2
    mkdir -p store/p_2
    touch store/p_1.json
    for name in p_1.json p_2; do
        exits 4 unshare -rm sh -c "mount --bind in/$name store/$name && exec hm-consume --once -a store in true"
        has "$err" "the entry itself"
        mv "in/$name" .
    done
}

@test "a remembered success is erased as soon as its entry has gone" {
    put p_1.json
    struck 4 INJECT_LIE=$eio in true
    [[ -e in/.hm-consume/handled/p_1.json ]]
    once 0 in false
    [[ ! -e in/.hm-consume/handled/p_1.json ]]
}
