# Takes a protection out of a copy of the source, to show that the test for it can fail.
load ../support/helpers

# mutate FILE OLD NEW [OLD NEW]...
mutate() {
    local file=src/$1 text flags objects
    cp -r "$ROOT/src" .
    text=$(<"$file")
    for ((i = 2; i < $#; i += 2)); do
        has "$text" "${*:i:1}"
        text=${text/"${*:i:1}"/"${*:i+1:1}"}
    done
    printf '%s\n' "$text" >"$file"
    read -ra flags < <(pkg-config --cflags --libs libcjson libcrypto)
    mapfile -t objects < <(cd "$ROOT" && printf "$HM_BUILD/%s\n" src/*/*.c | sed 's/c$/o/' | grep -v "${file%c}o")
    cc -pthread -I"$HM_BUILD" -Isrc -o bin/hm-consume "$file" "${objects[@]}" "${flags[@]}"
}

caught() {
    PATIENCE=300 exits 1 python3 "$SUPPORT/$2.py" "${@:3}"
    has "$err" "$1"
}

@test "the race test catches a consumer that lists once, and takes events only as a wake-up" {
    mutate spool/arrivals.c 'strcmp(name, arrivals->highest) > 0' false \
        'state = ARRIVALS_FIRST_LISTING' 'state = ARRIVALS_SECOND_LISTING' \
        $'add(arrivals, name);\n        /*' 'arrivals->owes_listing = true; /*'
    for how in --delete --poll; do
        rm -r in
        mkdir in
        misordered=$(python3 "$SUPPORT/race.py" 10 -q $how)
        echo "# $misordered of 10 runs out of order with $how" >&3
        ((misordered > 0))
    done
}

@test "the crash sweep catches a copy that is made under its final name" {
    mutate commit/transfer.c 'payload->stored, &transfer->staging.dir,' \
        'payload->stored, &transfer->dir,' 'placement->staged = create_new_name();
    return tree_copy(payload->home' 'strcpy(placement->staged.text, payload->name); return tree_copy(payload->home' \
        'dir_move(&transfer->staging.dir, placement->staged.text, to, name, outcome)' true
    caught "partial in DEST" sweep kill file+archive+far
}

@test "the crash sweep catches a folder that is taken apart in place" {
    mutate commit/departure.c 'trash_put(route->trash, departure->payload, route->kind, is_repeat, outcome)' \
        'tree_remove(departure->payload->home, departure->payload->name, outcome)'
    caught "partial in DIR" sweep kill folder+notrash
}

@test "the error sweep catches a write that is not checked" {
    mutate fs/clone.c '!fd_write_at(pump->copy, pump->buffer, (size_t)got, *offset)' \
        '(fd_write_at(pump->copy, pump->buffer, (size_t)got, *offset), false)'
    caught "partial in DEST" sweep error file+archive+far+nocopy
}

@test "the trace catches a copy that is not synced" {
    mutate fs/clone.c '!options.sync || fd_sync(copy)' true
    caught "is not synced" sweep order file+archive+far
}

@test "the model catches a successor that does not wait for an orphan" {
    ulimit -c 0
    mutate loop/takeover.c 'handler_record_is_live(&record)' false
    caught "out of turn" model archive
}

# cuts_catch TEXT CUTS SCENARIO
cuts_catch() {
    need_root
    PATIENCE=300 exits 1 unshare --mount python3 "$SUPPORT/power.py" "${@:2}"
    [[ $err =~ $1 ]]
}

@test "the power cuts catch a run without the flush" {
    mutate fs/volume.c 'syncfs(fd) == 0' true
    cuts_catch "output of .* is lost" 3 file+exit
}

@test "they catch one without the recovery" {
    mutate spool/doubt.c 'strcmp(generation->boot, boot) == 0' true
    cuts_catch "output of .* is lost" 10 file
}

@test "they catch one that counts a commit made during a flush" {
    mutate commit/trash.c 'tidy_file(&trash->tidy, round->closed_at,' 'tidy_file(&trash->tidy, trash->latest,'
    cuts_catch "output of .* is lost" 3 file+during
}

@test "they catch a copy that is not synced" {
    mutate fs/clone.c '!options.sync || fd_sync(copy)' true
    cuts_catch "is partial|neither place" 30 file+archive+far
}

@test "the model catches ordered jobs that commit what ran ahead of a failure" {
    mutate loop/settle.c 'batch->follows_kept_entry &&' 'false &&'
    caught "out of turn" window_model jobs
}

@test "the trace catches a batch whose copies are not flushed" {
    need_flush
    mutate commit/commit.c 'volume_flush(dest->fd)' true
    caught "is not synced" sweep order file+batch+group+archive+inward
}

# missed_by AREA TITLE: that quick test fails with the mutant.
missed_by() {
    mkdir -p build/tests
    ln -s "$T/bin/hm-consume" "$HM_BUILD/config.h" build
    ln -s "$HM_BUILD/tests/bin" build/tests
    HM_BUILD=$T/build PATH=${PATH#"$BATS_LIBEXEC:"} exits 1 bats -f "$2" "$ROOT/tests/$1.bats"
    has "$out" "not ok 1"
}

@test "the trace catches a duplicate that goes before DEST is synced" {
    mutate commit/commit.c 'has_discards |=' 'has_discards ='
    caught "is not synced" sweep order file+batch+archive+same
}

@test "a test catches --sync skipping DEST when a later entry fails" {
    mutate commit/commit.c 'has_renamed |=' 'has_renamed ='
    missed_by archive "a later entry fails"
}

@test "a test catches a record that looks before it hashes" {
    mutate spool/handled.c 'enum presence presence = payload_presence(payload, outcome);' '' \
        'if (!verify_digest(' 'enum presence presence = payload_presence(payload, outcome); if (!verify_digest('
    missed_by remembered "while they are hashed"
}

@test "the crash sweep catches leftovers that are not moved before the commit" {
    mutate loop/committing.c 'return batch->was_sent && !batch->commit.letter &&' 'return false &&'
    caught "leftovers are lost" sweep kill file+leave
}

@test "a quick test catches trash that is freed for room without a flush" {
    mutate commit/trash.c 'if (round.owes_flush)' 'if (round.owes_flush && !frees_all)'
    missed_by trash "flushed first"
}

@test "a quick test catches a run under --sync that skips the recovery" {
    mutate loop/takeover.c 'if (recover(' 'if (run->settings->sync || recover('
    missed_by flush "recovers too"
}

@test "a quick test catches --redo missing a generation that straddles the hour" {
    mutate commit/records.c '(since - GENERATION_SPAN) / HOUR' 'since / HOUR'
    missed_by redo "in the hour before"
}

@test "a quick test catches a flush that ignores errors beyond DIR's filesystem" {
    mutate commit/flush.c 'if (!volume_flush(dir->fd))' 'if (!volume_flush(dir->fd) && i == 0)'
    missed_by flush "any of the run's own"
}

@test "a quick test catches a generation that is emptied before it is marked as freed" {
    mutate commit/tidy.c 'bool is_marked = change_state(' \
        '(void)empty(tidy, &generation, EMPTY_BUT_REPEATS, &met); bool is_marked = change_state('
    missed_by trash "marked as freed before"
}

@test "the cuts catch a flush that leaves the further disks out" {
    mutate commit/flush.c 'return flush_other_filesystems(flush, outcome);' 'return true;'
    cuts_catch "output of .* is lost" 3 file+bypath+exit
}

@test "they catch a failed flush that is forgotten when its disk drops out" {
    mutate spool/doubt.c '|| is_remembered(generation)' ''
    cuts_catch "output of .* is lost" 3 file+drop
}

@test "they catch an entry that reaches an archive on btrfs without its note" {
    mutate commit/commit.c '&& !route->trash->orders_names' '&& false'
    cuts_catch "output of .* is lost" 10 file+btrfs+archive+skip+destsync
}

@test "the model of --redo catches an outdated version that comes back" {
    mutate commit/redo.c 'if (items->is_outdated)' 'if (false)'
    missed_by model "is exact"
}
