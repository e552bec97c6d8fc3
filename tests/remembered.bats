# A handler that has succeeded is not run again because its commit failed.
load support/helpers

# A file size limit lets the handler run, and fails each copy to $FAR.
limited() { exits "$1" bash -c 'ulimit -f 100; exec hm-consume --once --no-copy -a "$FAR" "$@"' bash "${@:2}"; }

put_large() {
    local name
    for name; do yes "$name" | head -c 200000 >"in/$name"; done
}

@test "later runs halt without the handler while the commit fails, and then finish it" {
    put_large p_1.json
    put p_2.json
    limited 4 in note
    has "$err" "File too large" "will not be run again"
    lacks "$err" aside
    exits 0 hm-consume --status in
    lacks "$out" aside
    limited 4 in note
    limited 4 -j 2 in note
    logged p_1
    once 0 -v -a "$FAR" in note
    has "$err" "p_1 200000 bytes archived"
    logged p_1 p_2
    holds "$FAR" p_1.json p_2.json
}

@test "the record goes with its entry, however that goes, so a replay is delivered" {
    for removal in "hm-consume --once in false" "rm in/p_1.json"; do
        put_large p_1.json
        limited 4 in note
        $removal
        once 0 in false
        put_large p_1.json
        once 0 in note
    done
    logged p_1 p_1 p_1 p_1
}

@test "other bytes under that name are delivered, and the same bytes in a new file are not" {
    put_large p_1.json
    limited 4 in note
    cp in/p_1.json copy
    printf x | dd of=in/p_1.json conv=notrunc
    limited 4 in note
    cp in/p_1.json copy
    mv copy in/p_1.json
    once 0 in note
    logged p_1 p_1
}

@test "--keep ignores the record" {
    put_large p_1.json
    limited 4 in note
    exits 0 hm-consume --keep in note
    logged p_1 p_1
}

@test "it covers every job that had come so far" {
    put_large p_{1..3}.json
    limited 4 -j 3 in -c 'note; until (($(wc -l <log) == 3)); do sleep 0.01; done'
    once 0 -j 3 in false
    holds in
}

@test "it covers the rest of a batch, and later entries wait until that is committed" {
    put p_1.json p_3.json p_4.json
    put_large p_2.json
    handler=(in -c 'cat "$@" >/dev/null; basename -a "$@" >>log')
    limited 4 --batch 3 "${handler[@]}"
    holds in p_{2..4}.json
    limited 4 --batch 3 "${handler[@]}"
    once 0 --batch 3 "${handler[@]}"
    logged p_{1..4}.json
}

@test "a halt by a guard, or output that cannot be passed on, is not remembered" {
    put_folder p_1
    once 3 in -c 'note; touch -d "+$((RANDOM + 1)) sec" in/p_1/payload.json'
    exits 4 sh -c 'exec hm-consume --once -j 2 in -c "note; cat" >/dev/full'
    once 0 in note
    logged p_1 p_1 p_1 p_1
}

@test "an entry that was skipped, or was to be a dead letter, is not remembered" {
    put_large p_1.json
    exits 4 bash -c 'ulimit -f 100; exec hm-consume --once --dead-letter "$FAR" in false'
    once 0 in note
    put p_2.json
    once 0 -a store in true
    put p_2.json
    eio=5
    exits 4 env "${injected[@]}" INJECT=fsync:1:$eio hm-consume --once -a store --skip-archived in note
    once 0 in note
    logged p_1 p_2
}

@test "if the record cannot be written, the message says that the handler will run again" {
    put_large p_1.json
    mkdir in/.hm-consume
    touch in/.hm-consume/handled
    limited 4 in note
    has "$err" "will run again" "$T/in/.hm-consume/handled"
    once 0 in note
    logged p_1 p_1
}

@test "bytes that were written after the handler are not remembered as handled" {
    put p_1.json
    hold_lock "$FAR"
    start --once -a "$FAR" in note
    await grep "incoming.lock; waiting" run.err
    echo more >>in/p_1.json
    kill "$pid"
    ends 143
    has "$(<run.err)" "will run again"
    once 0 in cat
    printed p_1 more
}

@test "bytes that are written while they are hashed for the record are not taken as handled" {
    eio=5
    put p_1.json
    INJECT_LIE=$eio start_paused_at pread /in/p_1.json --once --no-copy in cat
    echo unseen >in/p_1.json
    kill -CONT -- "-$pid"
    ends 4
    once 0 in cat
    printed unseen
}
