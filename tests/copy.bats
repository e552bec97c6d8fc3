# Each attempt gets a copy of its entries. tests/room.bats has the copy on a full disk.
load support/helpers

files_in() { (cd "$1" && find . -mindepth 1 -printf '%P\n' | sort | words); }

put_both_layouts() {
    put p_1.json p_3.json
    put_folder p_2 p_4
    touch -d 2020-01-02T03:04:05.678Z in/p_*
}

@test "every path and standard input lead to the copy, in every mode" {
    put_folder p_1 p_2 p_3
    once 0 --count 1 in -c 'echo "$1" "$HM_PAYLOAD_PATH" "$HM_METADATA_PATH" "$(readlink /proc/self/fd/0)"'
    same "$(plain_paths <<<"$out")" "WORK/p_1/p_1.json WORK/p_1/p_1.json WORK/p_1/metadata.json WORK/p_1/p_1.json"
    once 0 --count 1 -b 2 in -c 'echo "$@"; jq -r .payloadPath,.metadataPath "$HM_BATCH_PATH"'
    same "$(plain_paths <<<"$out" | words)" "WORK/p_2/p_2.json WORK/p_2/p_2.json WORK/p_2/metadata.json"
    once 0 --worker in -c 'tee request | relay cat'
    same "$out $(jq -r .payloadPath request | plain_paths)" "p_3 WORK/p_3/p_3.json"
}

@test "the directory holds the copies and nothing else, each a file of its own with the entry's mode and time" {
    put p_1.json
    put_folder p_2
    mkdir in/p_2/more
    echo notes >in/p_2/more/notes
    ln -s payload.json in/p_2/alias
    chmod 640 in/p_1.json
    chmod 444 in/p_2/payload.json
    chmod 750 in/p_2
    touch -d 2020-01-02T03:04:05.678Z in/p_1.json in/p_2{/payload.json,}
    before=$(contents in)
    once 0 -b 2 in -c 'cp -a "${1%/*}" seen; find "${1%/*}" -type f -links +1; cat "$@" >/dev/null'
    same "$out$err" ""
    same "$(stat -c '%a %y' seen/p_2/p_2.json)" "$(stat -c '%a %y' seen/p_2/payload.json)"
    cmp seen/p_2/{p_2,payload}.json
    same "$(contents seen | grep -v p_2/p_2.json)" "$before"
    same "$(cd seen && echo *)$(debris)" "p_1.json p_2"
}

# Each line is a script, which must leave each id once in ./db.
HARMFUL='sed -i s/p_/x_/ "$1"; sed s/x_/p_/ "$1" >>db
sort -o "$1" "$1"; cat "$1" >>db; : >"$1"
cat "$1" >>db; rm "$1"
gzip "$1"; mv "$1.gz" out/; zcat "out/${1##*/}.gz" >>db
cat "$1" >>db; echo row >"${1%.*}.log"
mv "$1" out/; cat "out/${1##*/}" >>db; echo later >>"out/${1##*/}"
cat "$1" >>db; chmod 0 "$1"; rm -f "${1%/*}"/{metadata,payload}.json'

@test "no handler can harm a payload: plain, in batches, under --jobs or in a worker" {
    mkdir out
    put_both_layouts
    cp -a in start
    script each <<<'for path; do harm "$path" || exit; done'
    while read -r harm; do
        script harm <<<"set -e; $harm"
        for mode in "in harm {}" "-b 3 in each {}" "-j 3 -a store in harm {}" "-w in relay each"; do
            rm -rf in db out/* store
            cp -a start in
            # The worker's command gets the path from its standard input.
            [[ $mode != -w* ]] || mode="-w in relay by-stdin"
            script by-stdin <<<'harm "$(readlink /proc/self/fd/0)"'
            # shellcheck disable=SC2086
            once 0 $mode </dev/null
            same "$(sort db | words)" "p_1 p_2 p_3 p_4"
            exits 0 hm-consume --redo 1h in
            same "$(contents in)$(debris)" "$(contents start)"
        done
    done <<<"$HARMFUL"
}

@test "nor under --keep, which leaves nothing in DIR or in TMPDIR" {
    mkdir out
    put_both_layouts
    before=$(snapshot in)
    while read -r harm; do
        exits 0 hm-consume --keep in -c "$harm" </dev/null
        same "$(words db)" "p_1 p_2 p_3 p_4"
        rm -f db out/*
    done < <(grep -v '\.log' <<<"$HARMFUL")
    exits 0 hm-consume --keep in cp '{}' out/
    holds out p_{1..4}.json
    same "$(snapshot in)$(ls -A tmp)" "$before"
}

@test "under --keep the copies lie in a directory of mode 0700 in TMPDIR, with their leftovers" {
    put p_1.json
    TMPDIR=tmp exits 0 hm-consume --keep in -c 'stat -c "%a %n" "${1%/*/*}"; touch "$1.log"'
    same "$out" "700 $(echo "$T"/tmp/*)"
    has "$err" "$(echo "$T"/tmp/*/p_1)"
    [[ -e $(echo tmp/*/p_1/p_1.json.log) ]]
    TMPDIR=absent exits 4 hm-consume --keep in note
    has "$err" absent --no-copy
}

@test "a retry and each half of a batch see the original bytes, and no file of another attempt" {
    put p_1.json p_2.json
    once 6 -b 2 -r 1 --retry-delay 1ms --dead-letter dead in -c '
        cat "$@" >>log; ls "${1%/*}" | grep -vx "p_..json" >>log || true; echo "${1%/*}" >>paths
        for path; do echo spoiled >"$path"; touch "$path.tmp"; done; [[ $* != *p_2* ]]'
    logged p_1 p_2 p_1 p_2 p_1 p_2 p_2
    same "$(sort paths | uniq -d)$(debris)$(<dead/p_2.json)" p_2
    same "$(files_in in/leftovers)" "p_1 p_1/p_1.json.tmp"
}

@test "a script that removes its input and fails has lost nothing" {
    put_both_layouts
    before=$(contents in)
    once 1 -r 1 --retry-delay 1ms in -c 'cat "$1"; rm "$1"; false'
    printed p_1 p_1
    same "$(contents in)$(debris)" "$before"
}

@test "under --archive, one warning a run tells that an edit was discarded" {
    put_both_layouts
    once 0 --count 2 -a store in -c 'sed -i s/p/q/ "$1"'
    has "$err" p_1.json discarded original
    same "$(wc -l <<<"$err") $(cat store/p_1.json store/p_2/payload.json | words)" "1 p_1 p_2"
    once 0 --count 1 -a store in rm '{}'
    same "$err" ""
    once 0 in sed -i s/p/q/ '{}'
    same "$err" ""
}

@test "what a handler leaves moves to DIR/leftovers, with one warning, and is never delivered" {
    for _ in 1 2; do
        echo p_1 | gzip >in/p_1.json.gz
        put_folder p_2
        once 0 in -c 'if [[ $1 == *.gz ]]; then gunzip "$1"; else touch "$1.log"; fi; cat "${1%.gz}"'
        printed p_1 p_2
        has "$err" "$T/in/leftovers/p_1"
        same "$(wc -l <<<"$err")$(debris)" 1
    done
    same "$(cd in/leftovers && find . -type f | sort | words)" \
        "./p_1.~1~/p_1.json ./p_1/p_1.json ./p_2.~1~/p_2/p_2.json.log ./p_2/p_2/p_2.json.log"
    status_is '.leftovers == 4 and .pending == 0 and (.needsPerson | not)'
    exits 0 hm-consume --status in
    has "$out" "Leftovers:    4 in $T/in/leftovers"
}

@test "a folder that has taken the copy's name is a leftover too" {
    put p_1.json
    once 0 in -c 'rm "$1"; mkdir "$1"; echo result >"$1/rows"'
    same "$(<in/leftovers/p_1/p_1.json/rows)" result
}

@test "if DIR/leftovers cannot be used, they are kept in work/, and no link is followed" {
    mkdir elsewhere
    ln -s ../elsewhere in/leftovers
    put p_1.json
    once 0 in -c 'touch "$1.log"'
    has "$err" "$T/in/.hm-consume/work/p_1"
    once 0 in true
    same "$(files_in in/.hm-consume/work)$(ls elsewhere)" "p_1 p_1/p_1.json.log"
}

@test "after a failure they stay until the next run, and the halt says where" {
    put p_1.json
    once 1 in -c 'echo why >"$1.log"; false'
    place=$(grep -o "$T/in/.hm-consume/work/attempt-[0-9a-f]*" <<<"$err")
    same "$(files_in "$place")" p_1.json.log
    once 1 in false
    lacks "$err" left
    same "$(debris)" ""
    [[ ! -e in/leftovers ]]
}

@test "after a kill the copy stays for the old handler, and goes at the next run" {
    put p_1.json
    start in -c 'touch "$1.tmp"; gate; cat "$1" >>log'
    await_file at.p_1
    kill -KILL "$pid"
    ends 137
    start --once in true
    await grep "still at work" run.err
    touch go
    ends 0
    logged p_1 p_1
    same "$(debris)" ""
}

@test "what a handler has moved elsewhere is its own, even the whole directory" {
    put p_1.json
    put_folder p_2 p_3
    once 0 in -c 'mv "${1%/*}" "out.$HM_PAYLOAD_ID"'
    same "$err$(files_in out.p_1); $(files_in out.p_3)" "p_1.json; metadata.json p_3.json payload.json"
    same "$(trashed)$(debris)" "p_1.json p_2 p_3"
}

@test "in work/ only the directories of attempts are removed, and a handler may remove it all" {
    put p_1.json p_2.json
    once 0 in -c 'mkdir -p "${1%/*}/../out"; cp "$1" "${1%/*}/../out"; cp "$1" "${1%/*}.out"'
    once 0 in true
    same "$(cat in/.hm-consume/work/{out/*,*.out} | words)" "p_1 p_2 p_1 p_2"
    put p_3.json
    once 0 -r 1 --retry-delay 1ms in -c 'cat; rm -rf in/.hm-consume/work; ((HM_ATTEMPT > 1))'
    printed p_3 p_3
}

@test "a link in the place of a name of ours is not followed" {
    mkdir -p precious/p_1
    touch precious/{p_1/,}payload.json
    for path in '${1%/*}' '${1%/*/*}'; do
        put_folder p_1
        once 0 in -c "rm -r \"$path\"; ln -s \"\$T/precious\" \"$path\""
    done
    same "$(files_in precious)" "p_1 p_1/payload.json payload.json"
}

@test "what a background process writes late is kept, and reaches no other attempt" {
    put p_1.json
    start -i 20ms --count 2 in -c 'echo "${1%/*}" >place; ls "${1%/*}"'
    await holds in
    touch "$(<place)/late"
    put p_2.json
    ends 0
    same "$(words run.out); $(files_in in/leftovers)" "p_1.json p_2.json; p_1 p_1/late"
}

@test "a background process that works in its attempt's directory reaches no later copy" {
    script handle <<'END'
if [[ $HM_PAYLOAD_ID == p_1 ]]; then
    cd "${1%/*}"
    while [[ -d $T ]]; do
        if [[ -e $T/sweep ]]; then
            for file in *.json; do [[ ! -e $file ]] || echo spoiled >"$file"; done
            rm "$T/sweep"
        fi
        sleep 0.01
    done >/dev/null 2>&1 </dev/null &
else
    touch sweep
    while [[ -e sweep ]]; do sleep 0.01; done
fi
cat "$1"
END
    put p_{1..5}.json
    once 0 in handle '{}'
    printed p_{1..5}
}

@test "read-only folders, in the entry or from the handler, are no obstacle" {
    put_folder p_1 p_2
    mkdir in/p_1/sub
    touch in/p_1/sub/file
    chmod 555 in/p_1/sub
    unprivileged
    exits 0 "${user[@]}" hm-consume --once in -c 'chmod 0 "${1%/*}" "${1%/*/*}"'
    same "$err$(debris)" ""
    [[ ! -e in/leftovers ]]
}

@test "a copy that cannot be removed repeats no success, and is no leftover" {
    ebusy=16
    put p_1.json p_2.json
    exits 0 env "${injected[@]}" INJECT=unlinkat:1:$ebusy INJECT_PATH=/p_1.json hm-consume --once in -c 'ls "${1%/*}"'
    same "$(words <<<"$out")$err$(debris)" "p_1.json p_2.json"
    [[ ! -e in/leftovers ]]
}

@test "holes are kept, and no copy is synced" {
    truncate -s 1G in/p_1.bin
    echo middle | dd of=in/p_1.bin bs=1M seek=500 conv=notrunc
    exits 0 env "${injected[@]}" hm-consume --once in -c 'cmp "$1" in/p_1.bin; stat -c %b "$1"'
    ((out < 1000))
    not grep -E '^(fsync|sync_file_range).*/work/' trace
    truncate -s 100K in/p_2.bin
    once 0 in -c 'cmp "$1" in/p_2.bin; stat -c %b "$1"'
    ((out < 100))
}

@test "root gives the copy its entry's owner, and a user lets nobody else read it" {
    need_root
    put p_1.json p_2.json
    unprivileged
    once 0 --count 1 in stat -c %u:%g '{}'
    printed 65534:65534
    # The user may read this only as its owner, and cannot give the copy its group.
    chown 65534:4242 in/p_2.json
    chmod 640 in/p_2.json
    exits 0 "${user[@]}" hm-consume --once in stat -c '%g %a' '{}'
    printed 65534 600
}

@test "an ACL admits the same readers to the copy as to the entry" {
    need setfacl
    has_feature LINUX_XATTR_H || return 0
    put p_1.json p_2.json
    chmod 640 in/p_2.json
    setfacl -m u:4242:r,g::-,o::- in/p_1.json
    setfacl -d -m u:4343:r in
    once 0 in -c 'diff <(getfacl -cnp "$1") <(getfacl -cnp "in/${1##*/}")'
}

@test "a user who may read an entry only by an ACL keeps the copy to themselves" {
    need_root
    need setfacl
    has_feature LINUX_XATTR_H || return 0
    put p_1.json
    unprivileged
    chown 4242:4242 in/p_1.json
    chmod 044 in/p_1.json
    setfacl -m u:65534:r,u:4343:- in/p_1.json
    exits 0 "${user[@]}" hm-consume --once in -c 'stat -c %a "$1"; cat "$1"'
    printed 400 p_1
}

@test "a user gives the copy its entry's group, if that is one of theirs" {
    need_root
    put p_1.json
    unprivileged
    chown 4242:4343 in/p_1.json
    chmod 640 in/p_1.json
    exits 0 setpriv --reuid=65534 --regid=65534 --groups=4343 hm-consume --once in stat -c '%u:%g %a' '{}'
    printed 65534:4343 640
}

@test "a directory whose mode a handler has changed serves no other attempt" {
    put p_{1..4}.json
    once 0 in -c 'stat -c %a "${1%/*}"; chmod 777 "${1%/*}"'
    printed 755 755 755 755
}

@test "a folder that loses a further file during its copy is still delivered" {
    put_folder p_1
    echo text >in/p_1/notes
    start_paused_at open /in/p_1/notes --once in -c 'ls "${1%/*}"'
    rm in/p_1/notes
    kill -CONT "$pid"
    ends 0
    same "$(words run.out)" "metadata.json p_1.json payload.json"
}

@test "a payload that changes between its check and its copy never reaches the handler" {
    put_folder p_1
    touch -r in/p_1/payload.json stamp
    let_settle
    start_paused_at create /p_1/payload.json --once in note
    printf X 1<>in/p_1/payload.json
    touch -r stamp in/p_1/payload.json
    kill -CONT "$pid"
    ends 3
    has "$(<run.err)" "hash mismatch"
    [[ ! -e log ]]
}

@test "nor does one that is cut short or removed meanwhile" {
    for change in "truncate -s 2" rm; do
        put p_1.json p_2.json
        start_paused_at create /p_1.json --once in -c 'echo "$(cat):$HM_BYTES_COUNT"'
        $change in/p_1.json
        kill -CONT "$pid"
        ends 0
        words run.out >>log
    done
    logged p_:2 p_2:4 p_2:4
}

@test "a stalled copy delays no other handler's timeout and no signal" {
    put p_1.json p_2.json
    : >hold
    INJECT_HOLD_WRITE=/p_2.json INJECT_HOLD=hold start_warped -j 2 -t 1h --no-sync in gate
    await_file at.p_1
    await grep '^pwrite.*/p_2.json' trace
    await eval 'skip_ahead 3601; grep "timed out" run.err'
    kill "$pid"
    await eval 'skip_ahead 3; is_dead $pid'
    ends 143
    holds in p_1.json p_2.json
}

@test "nor does it count against --timeout" {
    put p_1.json
    : >hold
    INJECT_HOLD_WRITE=/p_1.json INJECT_HOLD=hold start_warped --once -t 1h --no-sync in cat
    await grep '^pwrite.*/p_1.json' trace
    skip_ahead 7200
    truncate -s 1 hold
    ends 0
    same "$(<run.out)" p_1
}

@test "on SMB standard input is one more copy, whatever its size, unless TMPDIR cannot take it" {
    has_feature SYS_STATFS_H || return 0
    check='cmp - "$1"; readlink /proc/self/fd/0'
    truncate -s 200M in/p_1.bin
    echo end >>in/p_1.bin
    INJECT_SMB=1 exits 0 env "${injected[@]}" hm-consume --once in -c "$check"
    has "$out" "$T/tmp/" "(deleted)"
    put p_2.json
    INJECT_SMB=1 TMPDIR=absent exits 0 env "${injected[@]}" hm-consume --once in -c "$check"
    same "$(plain_paths <<<"$out")$(ls -A tmp)" WORK/p_2.json
}

@test "a stall of that copy delays no signal either" {
    has_feature SYS_STATFS_H || return 0
    put p_1.json
    : >hold
    INJECT_SMB=1 INJECT_HOLD_WRITE=$T/tmp/ INJECT_HOLD=hold start_warped --no-sync in note
    await grep "^pwrite.*$T/tmp/" trace
    kill "$pid"
    await eval 'skip_ahead 3; is_dead $pid'
    ends 143
    holds in p_1.json
    [[ ! -e log ]]
}

@test "a batch counts as read if its last copy was opened under either name, moved or linked" {
    has_feature INOTIFY || return 0
    put_folder p_1 p_2
    once 1 -b 2 in sh -c 'cat "$1"' sh '{}'
    has "$err" "without opening"
    for use in 'cat "${2%/*}/payload.json"' 'mv "$2" taken' 'mv "${2%/*}/payload.json" taken' 'ln -f "$2" taken'; do
        once 0 -b 2 in sh -c "$use" sh '{}'
        exits 0 hm-consume --redo 1h in
    done
}

@test "a folder with a hard link beside its payload, as a killed 2.0.0 left it, is delivered" {
    put_folder p_1 p_2
    rm in/p_2/metadata.json
    for id in p_1 p_2; do ln in/$id/{payload,$id}.json; done
    once 0 -a store in -c 'cat "$1"; stat -c %h "$1"; : >"$1"'
    printed p_1 1 p_2 1
    same "$(cat store/*/payload.json | words)" "p_1 p_2"
}

@test "a folder whose name leaves no room for an extension is delivered as payload.json" {
    mkdir "in/p_$(printf %0253d 1)"
    echo text >"$(echo in/p_*)/payload.json"
    once 0 in -c 'echo "${1##*/}"; cat'
    printed payload.json text
}

@test "--no-copy hands out the entry's own paths, and halts a copy of folders into a directory" {
    mkdir out
    put p_0.json
    put_folder p_1
    exits 0 hm-consume --keep --no-copy in -c 'echo "$1" "$HM_METADATA_PATH"'
    printed "$T/in/p_0.json " "$T/in/p_1/payload.json" "$T/in/p_1/metadata.json"
    once 2 --no-copy --dead-letter dead in cp '{}' out/
    has "$err" "-c 'cp" '$HM_PAYLOAD_NAME'
    same "$(files_in out) $(names in)" "p_0.json p_1"
    once 0 --no-copy in -- cp '{}' out/
    same "$(files_in out)" "p_0.json payload.json"
    [[ ! -e in/.hm-consume/work ]]
}
