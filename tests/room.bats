# The handler's copy where room is short.
load support/helpers

edquot=122

within_a_tenth() {
    fill 20 100000
    # About 6 MB are free, so a tenth holds 6 copies at most.
    once 0 -b 20 -a "$FAR" in -c 'cat "$@" >/dev/null; echo $#'
    same "$(head -n 1 <<<"$out")" 6

    fill 12 400000
    once 0 -j 12 -a "$FAR" in -c 'find in/.hm-consume/work -type f 2>/dev/null | wc -l || true'
    same "$(head -n 4 <<<"$out" | sort -u)" 1
}

@test "copies take a tenth of the free space: a batch ends early, and a job waits" {
    on_tmpfs size=8m within_a_tenth
}

through_tmpdir() {
    fill 1 3000000
    once 0 --no-trash in -c 'cmp "$1" in/p_1000.json; echo "$1"'
    has "$out" "$T/tmp/"
    same "$err$(ls tmp)$(debris)" ""

    fill 1 3000000
    mount -t tmpfs -o size=1m none tmp
    once 4 --dead-letter "$FAR" in note
    has "$err" "No space left" "$T/in" "$T/tmp" --no-copy "only reads"
    TMPDIR=absent once 4 in note
    has "$err" "No space left" absent --no-copy
    same "$(names "$FAR")$(ls tmp)$(debris)" ""
    once 0 --no-copy in note
    logged p_1000
}

@test "a copy that does not fit goes to TMPDIR, and after that the run halts with no dead letter" {
    on_tmpfs size=4m through_tmpdir
}

@test "a copy that passes a quota frees the trash first, and is tried again in DIR" {
    for call in create pwrite; do
        put p_1.json
        once 0 in true
        put p_2.json
        exits 0 env "${injected[@]}" INJECT=$call:1:$edquot INJECT_PATH=/p_2.json hm-consume --once in -c 'cat; echo "$1"'
        same "$(plain_paths <<<"$out" | words)$err" "p_2 WORK/p_2.json"
        same "$(trashed)" p_2.json
    done
}

under_limit() {
    # This filesystem does not tell its free space, as none tells of a quota.
    fill 8 300000
    for options in "-b 8" "-j 8"; do
        # shellcheck disable=SC2086
        TMPDIR=absent exits 0 env "${injected[@]}" INJECT_UNKNOWN_ROOM=1 hm-consume --once -a "$FAR" $options in cksum '{}'
        same "$(wc -l <<<"$out")$(names in)" 8
        exits 0 hm-consume --redo 1h in
    done
}

@test "under a limit that we cannot see, a batch is halved and a job waits, rather than halt" {
    on_tmpfs size=3600k under_limit
}
