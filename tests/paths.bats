# In a folder, the handler's path is a link that has the payload's own name.
load support/helpers

files_in() { (cd "$1" && echo *); }

@test "the path ends in HM_PAYLOAD_NAME wherever it is given, and is a hard link beside the rest" {
    put_folder p_1 p_2 p_3 p_4
    once 0 --count 1 in -c 'echo "$1" "$HM_PAYLOAD_PATH"; [[ ! -L $1 && $1 -ef in/p_1/payload.json ]]; ls "${1%/*}"'
    printed "$T/in/p_1/p_1.json"{,} metadata.json p_1.json payload.json
    once 0 --count 2 -b 2 in -c 'echo "$@"; jq -r .payloadPath "$HM_BATCH_PATH"'
    printed "$T"/in/p_{2/p_2,3/p_3}.json "$T"/in/p_{2/p_2,3/p_3}.json
    once 0 --worker in -c 'tee request | relay cat'
    same "$out $(jq -r .payloadPath request)" "p_4 $T/in/p_4/p_4.json"
}

@test "the link reaches no trash, archive or dead letter, stays after no failure, and moves no time" {
    while read -r status place options; do
        put_folder p_1
        touch -d 2020-01-02T03:04:05.678Z in/p_1
        before=$(contents in)
        # shellcheck disable=SC2086
        once "$status" $options in -c "[[ \$(date -r in/p_1 +%Y) == 2020 ]] || exit 127; exit $((status > 0))" </dev/null
        [[ $options != --delete ]] || hm-consume --redo 1h in
        same "$(contents "$place")" "$before"
        rm -r "${place:?}/p_1"
    done <<END
0 in --delete
0 store -a store
0 $FAR -a $FAR
6 dead --dead-letter dead
1 in -r 1 --retry-delay 1ms
END
}

@test "the next run removes a link that a kill has left, also where it runs no handler" {
    mkdir store
    put_folder p_1 p_2
    cp -a in/p_1 store
    before=$(contents in)
    start -j 2 in gate
    await test -e at.p_1 -a -e at.p_2
    kill -KILL "$pid"
    ends 137
    touch go
    exits 0 hm-consume --keep in cat
    [[ -e in/p_1/p_1.json && -e in/p_2/p_2.json ]]
    once 0 -a store --skip-archived in cat
    printed p_2
    same "$(contents store)" "$before"
}

@test "moving or removing the link does not take the payload" {
    mkdir out
    for command in 'mv "$1" out/' 'rm "$1"'; do
        put_folder p_1
        before=$(contents in)
        once 0 -a store in -c "$command"
        same "$err$(contents store)" "$before"
        rm -r store
    done
    put_folder p_2
    once 1 -r 1 --retry-delay 1ms in -c 'note; rm "$1"; false'
    logged p_2 p_2
    holds out p_1.json
}

@test "a handler may change what it has moved away" {
    put_folder p_1
    once 0 in -c 'note; mv "$1" mine; echo more >>mine'
    logged p_1
    holds in
}

@test "a link that the handler replaces is a by-product, on each run" {
    for options in --delete "-a store"; do
        put_folder p_1
        # shellcheck disable=SC2086
        once 3 $options in sed -i s/p/q/ '{}'
        # shellcheck disable=SC2086
        once 3 $options in true
        has "$err" "$T/in/p_1/p_1.json" by-product
        same "$(cat in/p_1/{p_1,payload}.json | words)" "q_1 p_1"
        rm -r in/p_1
    done
}

@test "our link does not pass for the handler's having read its batch" {
    has_feature INOTIFY || return 0
    put_folder p_1 p_2
    once 1 -b 2 in sh -c 'cat "$1"' sh '{}'
    has "$err" "without opening"
    same "$(files_in in/p_2)" "metadata.json payload.json"
}

@test "the last name of a payload is never removed, though it is our link" {
    put_folder p_1
    once 0 in -c 'mv "${1%/*}" mine; rm mine/payload.json'
    same "$(<mine/p_1.json)" p_1
}

@test "gzip -d takes a linked file only with -c" {
    echo text | gzip >a.txt.gz
    hm-feed --folder in a.txt.gz
    once 1 in gzip -d '{}'
    once 0 in gzip -dc '{}'
    printed text
}

@test "with no link the path is the file's own, and a copy into a directory halts before it runs" {
    eperm=1
    mkdir out
    put p_0.json
    put_folder p_1
    exits 0 hm-consume --keep --after p_0 in echo '{}'
    printed "$T/in/p_1/payload.json"
    exits 2 hm-consume --keep in cp '{}' out/
    has "$err" "-c 'cp" '$HM_PAYLOAD_NAME'
    exits 2 env "${injected[@]}" INJECT=linkat:1:$eperm hm-consume --once --dead-letter dead in cp '{}' out/
    same "$(files_in out) $(names in)" "p_0.json p_1"
    exits 0 hm-consume --keep in -- cp '{}' out/
    exits 0 hm-consume --keep in -c 'cp "$1" "out/$HM_PAYLOAD_NAME"'
    same "$(files_in out)" "p_0.json p_1.json payload.json"
}

@test "nor is there one for a user who could not put the folder's time back" {
    need_root
    unprivileged
    put_folder p_1
    chmod -R a+w in/p_1
    exits 0 "${user[@]}" hm-consume --once in echo '{}'
    printed "$T/in/p_1/payload.json"
}

@test "a new file in a folder that is to be deleted halts each run, until it is moved" {
    for options in --delete "-b 3"; do
        put_folder p_1 p_2
        echo came with it | tee in/p_{1,2}/README
        await eval 'touch now; [[ now -nt in/p_2/README ]]'
        # shellcheck disable=SC2086
        once 3 $options in -c 'for path; do sort "$path" | tee "${path%.*}_clean.csv" >"${path%/*}/b"; done'
        while [[ -n $(find in -name b -o -name '*.csv') ]]; do
            # shellcheck disable=SC2086
            once 3 $options in cat '{}'
            lacks "$err" README
            rm "$(grep -o "$T/in/p_[^ ]*/[^ ]*" <<<"$err" | head -n 1)"
        done
        once 0 in true
    done
}

@test "hidden names, desktop litter and what came with a folder are none, also on a retry or a replay" {
    put_folder p_1
    once 3 in -c 'touch "$1.out"'
    rm in/p_1/*.out
    once 0 in true
    for id in p_2 p_1; do
        put_folder $id
        mkdir in/$id/notes
        once 1 in false
        once 0 in -c 'cd "${1%/*}"; touch .DS_Store Thumbs.db desktop.ini x~; mkdir @eaDir'
    done
}

@test "what remains of a folder whose payload was renamed is archived" {
    for dest in store "$FAR"; do
        put_folder p_1
        once 0 -a "$dest" in -c 'mv "$(dirname "$1")"/{payload,data}.json'
        same "$(files_in "$dest/p_1") $(<"$dest/p_1/data.json")" "data.json metadata.json p_1"
    done
    put_folder p_2
    once 3 in -c 'mv "$(dirname "$1")"/{payload,data}.json'
    [[ -e in/p_2/data.json ]]
}
