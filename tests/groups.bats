# When the copies of a batch share one flush of the filesystem. tests/slow checks the order of the steps.
load support/helpers

# syncs COUNT [VARIABLE]...: archives that many from memory, and counts each kind of sync in DEST.
syncs() {
    rm -rf store "${FAR:?}"/p_*
    hm-consume -1q -a "${dest:=$T/store}" "${dir:=$FAR}" true
    for number in $(seq -w "$1"); do head -c "${size:-1}" /dev/zero >"$dir/p_$number.json"; done
    rm -f trace
    env "${injected[@]}" "${@:2}" hm-consume --once --no-sync -b 2000 -a "$dest" "$dir" cat '{}' >/dev/null
    holds "$dir"
    echo "$(grep -c "^syncfs.$dest" trace) flushes, $(grep -c "^fsync.$dest" trace) syncs"
}

@test "the copies of a batch are flushed together, unless they are few" {
    need_flush
    same "$(syncs 20)" "1 flushes, 1 syncs"
    same "$(syncs 1)" "0 flushes, 2 syncs"
}

@test "not before Linux 5.8, which would hide its errors" {
    need_flush
    for release in 4.19.0 5.7.19; do same "$(syncs 8 INJECT_RELEASE=$release)" "0 flushes, 9 syncs"; done
    for release in 5.8.0 5.15.0 6.1.0; do same "$(syncs 8 INJECT_RELEASE=$release)" "1 flushes, 1 syncs"; done
}

@test "nor on a filesystem that is not known to honour it" {
    same "$(dir=$T/in dest=$FAR syncs 9)" "0 flushes, 10 syncs"
}

@test "what is staged at once is bounded, in bytes and in entries" {
    need_flush
    same "$(size=9M syncs 3)" "0 flushes, 6 syncs"
    same "$(size=2M syncs 16)" "2 flushes, 2 syncs"
    same "$(syncs 1100)" "2 flushes, 2 syncs"
}

@test "on one filesystem only repeats need it" {
    need_flush
    hm-consume -1 -a store in true
    for expected in "0 0" "1 1"; do
        put p_{0..9}.json
        rm -f trace
        env "${injected[@]}" hm-consume --once --no-sync -b 10 -a store in cat '{}' >/dev/null
        same "$(grep -c ^syncfs trace) $(grep -c ^fsync trace)" "$expected"
    done
}
