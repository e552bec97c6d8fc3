# For builds with inotify. With an interval of an hour, only an event can explain progress.
load support/helpers

@test "an event wakes the consumer before its interval" {
    put p_1.json
    start --interval 1h --count 3 in note
    await holds in
    put p_2.json
    await holds in
    put_folder p_3
    ends 0
    logged p_1 p_2 p_3
}

@test "a replay goes ahead of newer entries that wait, also under --once" {
    put p_2.json p_3.json
    put_folder p_4
    start --once in gate
    await_file at.p_2
    put p_1.json
    touch go
    ends 0
    logged p_2 p_1 p_3 p_4
}

@test "after the event queue overflows, all arrive in order without waiting for the interval" {
    limit=$(</proc/sys/fs/inotify/max_queued_events)
    put p_0.json
    start --interval 1h --count 201 in note
    await holds in
    kill -STOP "$pid"
    put p_{100..199}.json
    python3 - "$limit" <<'END'
import os, sys
open("in/.a", "w").close()
for _ in range(int(sys.argv[1]) // 2 + 1):
    os.rename("in/.a", "in/.b")
    os.rename("in/.b", "in/.a")
END
    put p_{000..099}.json
    kill -CONT "$pid"
    ends 0
    logged p_0 p_{000..199}
}

@test "a DIR that is deleted or renamed is noticed without waiting for the interval" {
    # The removal is repeated, because the consumer may still be writing its own files.
    for change in 'await rm -rf in' 'mv in gone'; do
        mkdir -p in/.hypermass
        put p_1.json
        start --interval 1h in true
        await holds in
        $change
        ends 4
    done
}

@test "when no watch can be had, it warns and polls" {
    need_namespaces
    spawn run unshare -r sh -c 'echo 0 >/proc/sys/user/max_inotify_instances &&
        exec hm-consume -i 20ms --count 1 in note'
    await grep "polling instead" run.err
    put p_1.json
    ends 0
    logged p_1
}

@test "a batch whose last payload was never opened is not committed, unless with --poll" {
    put p_{1..5}.json
    put_folder p_6
    script first-only <<<'hm-consume --status in >/dev/null; cat "$1"'
    for size in 2 6; do
        once 1 -b $size -r 1 --dead-letter dead in first-only '{}'
        has "$err" "without opening" --poll
        holds in p_{1..5}.json p_6
    done
    once 0 -b 6 --poll in first-only '{}'
    holds in
}

@test "linking, moving or removing it, or opening the list, counts as well" {
    for script in 'ln "${@: -1}" link' 'mv "${@: -1}" moved' 'rm "$@"' 'cat "$HM_BATCH_PATH"' \
        'last=${*: -1}; mv "${last%/*}" folder'; do
        put p_1.json
        put_folder p_2
        once 0 -b 2 in -c "$script"
        holds in
    done
}

@test "random histories keep the promises of --batch and --ordered, and remember successes" {
    driver window_model batch jobs retries dead archive
}

@test "a replay that comes while a large payload is being hashed goes first" {
    truncate -s 20M large.bin
    hm-feed --folder --id p_2 in large.bin
    start_paused pread:30 --once in note
    has "$(tail -n 1 trace)" payload.bin
    put p_1.json
    kill -CONT "$pid"
    ends 0
    logged p_1 p_2
}
