load support/helpers

@test "--keep handles each entry once, exits, and writes nothing in DIR" {
    put p_1.json p_3.json
    put_folder p_2
    before=$(snapshot in)
    exits 0 hm-consume --keep in cat
    printed p_1 p_2 p_3
    exits 0 hm-consume -k -j 2 in cat
    same "$(sort <<<"$out" | words)" "p_1 p_2 p_3"
    same "$(snapshot in)" "$before"
}

@test "--keep reads a read-only archive" {
    put p_1.json
    put_folder p_2
    once 0 -a store in true
    unprivileged
    chmod -R a-w store
    exits 0 "${user[@]}" hm-consume --keep store cat
    printed p_1 p_2
    same "$err" ""
}

@test "--keep works beside a consumer" {
    put p_1.json
    start in gate
    await_file at.p_1
    exits 0 hm-consume --keep in cat
    printed p_1
}

@test "a halt under --keep prints the --after to resume with" {
    put p_1.json p_2.json p_3.json p_4.json
    echo 1 | tee fail.p_1 >fail.p_3
    exits 1 hm-consume --keep in note
    lacks "$err" --after
    rm fail.p_1 log
    exits 1 hm-consume --keep in note
    same "${err##* with }" "--after p_2"
    rm fail.p_3
    exits 0 hm-consume --keep --after p_2 in note
    logged p_1 p_2 p_3 p_3 p_4
}

@test "under --jobs that --after lies below every entry that has not succeeded" {
    put p_1.json p_2.json p_3.json p_4.json
    echo 1 >fail.p_2
    touch go.p_{1,3,4}
    start --keep -j 4 in gate
    await grep p_4 log
    touch go
    ends 1
    has "$(<run.err)" "--after p_1"
}

@test "--after leaves alone the entries up to that id, whatever their extension" {
    put p_1.json p_2.json p_2.xml p_20.json p_3.json
    once 0 --after p_2 in cat
    printed p_20 p_3
    holds in p_1.json p_2.json p_2.xml
}

@test "a batch's list in TMPDIR is for us alone" {
    put p_1.json
    TMPDIR=$FAR exits 0 hm-consume --keep -b 2 in -c 'cat "$@"; stat -c "%a %n" "$HM_BATCH_PATH"'
    has "$out" "600 $FAR/"
}

@test "an earlier entry that is compressed meanwhile does not hide where to resume" {
    put p_{1..4}.json
    exits 3 hm-consume --keep --poll in -c '[[ $HM_PAYLOAD_ID != p_4 ]] || {
        # Within one tick of the start, a new file looks older than the run.
        touch a; until touch b && [[ b -nt a ]]; do :; done; gzip in/p_1.json; }'
    same "${err##* with }" "--after p_4"
}
