# When a batch shares one flush of the filesystem. tests/slow checks the order of its steps.
load support/helpers

# syncs COUNT DIRTY-KIB [VARIABLE]...: archives that many from memory, and counts each kind of sync.
syncs() {
    printf '\nDirty: %d kB\nWriteback: %d kB\n' $(($2 / 2)) $(($2 / 2)) >meminfo
    rm -rf store "${FAR:?}"/p_*
    hm-consume -1q -a store "$FAR" true
    for number in $(seq -w "$1"); do head -c "${size:-1}" /dev/zero >"$FAR/p_$number.json"; done
    rm -f trace
    env "${injected[@]}" INJECT_MEMINFO=meminfo "${@:3}" hm-consume --once -b 2000 -a store "$FAR" cat '{}' >/dev/null
    holds "$FAR"
    echo "$(grep -c ^syncfs trace) flushes, $(grep -c ^fsync trace) syncs"
}

@test "a batch is flushed together, unless it is small or others have much to write" {
    need_flush
    same "$(syncs 20 100)" "1 flushes, 1 syncs"
    same "$(syncs 1 0)" "0 flushes, 2 syncs"
    same "$(syncs 20 1000000)" "0 flushes, 21 syncs"
    same "$(syncs 20 0 INJECT_MEMINFO=absent)" "0 flushes, 21 syncs"
}

@test "not before Linux 5.8, which would hide its errors" {
    need_flush
    for release in 4.19.0 5.7.19; do same "$(syncs 8 0 INJECT_RELEASE=$release)" "0 flushes, 9 syncs"; done
    for release in 5.8.0 5.15.0 6.1.0; do same "$(syncs 8 0 INJECT_RELEASE=$release)" "1 flushes, 1 syncs"; done
}

@test "nor on a filesystem that is not known to honour it" {
    put p_{1..9}.json
    printf '\nDirty: 0 kB\nWriteback: 0 kB\n' >meminfo
    env "${injected[@]}" INJECT_MEMINFO=meminfo hm-consume --once -b 9 -a "$FAR" in cat '{}'
    not grep ^syncfs trace
}

@test "what is staged at once is bounded, in bytes and in entries" {
    need_flush
    same "$(size=9M syncs 3 0)" "0 flushes, 6 syncs"
    same "$(size=2M syncs 16 0)" "2 flushes, 2 syncs"
    same "$(syncs 1100 0)" "2 flushes, 2 syncs"
}

@test "on one filesystem it is flushed only under --sync, or for repeats" {
    need_flush
    printf '\nDirty: 0 kB\nWriteback: 0 kB\n' >meminfo
    hm-consume -1 -a store in true
    while read -r first flushes syncs options; do
        put "p_$first"{0..9}.json
        rm -f trace
        # shellcheck disable=SC2086
        env "${injected[@]}" INJECT_MEMINFO=meminfo hm-consume --once -b 10 -a store $options in cat '{}' >/dev/null
        same "$(grep -c ^syncfs trace) $(grep -c ^fsync trace)" "$flushes $syncs"
    done <<<$'1 0 0\n2 1 2 --sync\n1 1 1'
}
