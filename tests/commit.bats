# What can happen to an entry, or to DEST, in the middle of its commit.
load support/helpers

enoent=2 eio=5 eexist=17 exdev=18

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

@test "a long batch of repeats is not cut short by the limit on tries" {
    for _ in 1 2; do
        truncate -s 9M in/p_{10..19}.json
        once 0 -b 10 -a store in -c 'cat "$@" >/dev/null'
    done
    holds in
}

@test "a payload that its handler removed pushes nothing in the archive aside" {
    mkdir store
    echo older | tee store/p_1.json >"$FAR/p_1.json"
    for dest in store "$FAR"; do
        put p_1.json
        once 0 --sync -a "$dest" in rm '{}'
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

@test "a payload that has changed before its commit leaves its namesake alone" {
    mkdir store
    echo older >store/p_1.json
    put p_1.json
    once 3 -a store in -c 'echo more >>"$1"'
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

@test "without --sync, nothing on one filesystem is synced" {
    put p_{1..6}.json
    hm-consume -1 --count 1 -a store in true
    struck 0 INJECT=fsync:1:$eio -b 3 --count 3 -a store in cat '{}'
    struck 0 INJECT=fsync:1:$eio -b 3 in cat '{}'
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
    once 1 -b 2 --dead-letter dead in -c 'cat "$@"; echo new >new; mv new "$1"; false'
    printed p_1 p_2
    holds dead
}
