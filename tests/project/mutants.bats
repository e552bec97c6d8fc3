# Takes a protection out of a copy of the source, to show that the test for it can fail.
load ../support/helpers

# mutate FILE OLD NEW [OLD NEW]...
mutate() {
    local file=src/$1 text flags
    cp -r "$ROOT/src" .
    text=$(<"$file")
    for ((i = 2; i < $#; i += 2)); do
        has "$text" "${*:i:1}"
        text=${text/"${*:i:1}"/"${*:i+1:1}"}
    done
    printf '%s\n' "$text" >"$file"
    read -ra flags < <(pkg-config --cflags --libs libcjson libcrypto)
    cc -pthread -I"$HM_BUILD" -Isrc -o bin/hm-consume src/*/*.c "${flags[@]}"
}

caught() {
    PATIENCE=300 exits 1 python3 "$SUPPORT/$2.py" "${@:3}"
    has "$err" "$1"
}

@test "the race test catches a consumer that lists once, and takes events only as a wake-up" {
    mutate spool/arrivals.c 'strcmp(name, listing->highest) <= 0' true \
        'dir_each(dir, find_highest, &listing, outcome)' true '!*listing.highest' false \
        '        queue_add(&arrivals->waiting, name);' 'arrivals->list_at = DUE_NOW;'
    for how in --delete --poll; do
        rm -r in
        mkdir in
        misordered=$(python3 "$SUPPORT/race.py" 20 -q $how)
        echo "# $misordered of 20 runs out of order with $how" >&3
        ((misordered > 0))
    done
}

@test "the crash sweep catches a copy that is made under its final name" {
    mutate commit/transfer.c '&dock->incoming, STAGED_ENTRY, outcome)' 'to, name, outcome)' \
        'dir_move(&dock->incoming, STAGED_ENTRY, to, name, outcome)' true
    caught "partial in DEST" sweep kill file+archive+far
}

@test "the crash sweep catches a folder that is taken apart in place" {
    mutate commit/trash.c 'dir_move(payload->home, payload->name, &trash->dir, name.text,' \
        'tree_remove(payload->home, payload->name,'
    caught "partial in DIR" sweep kill folder
}

@test "the error sweep catches a write that is not checked" {
    mutate fs/tree.c 'io_copy(source, copy)' '(io_copy(source, copy) || true)'
    caught "partial in DEST" sweep error file+archive+far
}

@test "the trace catches a copy that is not synced" {
    mutate fs/tree.c '(fsync(fd) == 0 || (errno' '(true || (errno'
    caught "is not synced" sweep order file+archive+far
}

@test "the model catches a successor that does not wait for an orphan" {
    ulimit -c 0
    mutate loop/takeover.c 'session_is_alive(&flight.session)' false
    caught "out of turn" model archive
}
