# What differs under cron, in containers, and for users who are not root.
load support/helpers

@test "it runs with an empty environment" {
    put p_1.json
    exits 0 env -i "$HM_BUILD/hm-consume" --once in -c cat
    printed p_1
}

@test "with stdin and stderr closed, no message lands in a file of ours" {
    put p_1.json p_2.json
    exits 1 sh -c 'exec hm-consume --once -v in -c "cat; echo noise >&2; false" <&- 2>&-'
    printed p_1
    not grep -rE 'noise|halted' in
}

@test "with stdout closed, output is a failure and not a loss" {
    put p_1.json
    exits 1 sh -c 'exec hm-consume --once in cat >&-'
    exits 4 sh -c 'exec hm-consume --once -j 2 in cat >&-'
    holds in p_1.json
}

@test "when the reader of stdout has gone, the entry stays" {
    put p_1.json
    exits 0 python3 -c '
import os, subprocess
reader, writer = os.pipe()
os.close(reader)
for jobs in "12":
    print(subprocess.call(["hm-consume", "-1j", jobs, "in", "cat"], stdout=writer))'
    printed 1 4
    holds in p_1.json
}

@test "when the reader of stderr has gone, delivery goes on" {
    put p_1.json p_2.json
    exits 0 python3 -c '
import os, subprocess
reader, writer = os.pipe()
os.close(reader)
subprocess.check_call(["hm-consume", "-1v", "in", "cat"], stderr=writer)'
    printed p_1 p_2
}

@test "a low descriptor limit is enough, and the handler gets it back unchanged" {
    put_folder p_{10..49}
    exits 0 bash -c 'ulimit -Sn 16; exec hm-consume --once --count 20 -j 10 in -c "ulimit -Sn"'
    same "$(uniq <<<"$out")" 16
    exits 0 bash -c 'ulimit -n 32; exec hm-consume --once -a "$FAR" in cat'
    printed p_{30..49}
}

@test "a file size limit halts an archive copy, and loses nothing" {
    head -c 3000000 /dev/zero >in/p_1.json
    exits 4 bash -c 'ulimit -f 1000; exec hm-consume --once -a "$FAR" in true'
    has "$err" "File too large"
    holds in p_1.json
    holds "$FAR"
    same "$(ls -A "$FAR/.hm-consume/incoming")" ""
}

@test "an inherited child's exit is not taken for the handler's" {
    put p_1.json
    echo 1 >fail.p_1
    spawn run sh -c 'linger child & exec hm-consume --once in gate'
    await test -e at.p_1 -a -e child
    child=$(<child)
    rm child
    await not ps -p "$child"
    touch go
    ends 1
    holds in p_1.json
}

@test "as process 1 it reaps orphans, and still ends on TERM" {
    need_namespaces
    put p_1.json p_2.json p_3.json
    script orphaning <<'END'
case $HM_PAYLOAD_ID in
p_1) (sleep 0 & echo $! >orphan) ;;
p_2) while [[ -e /proc/$(<orphan) ]]; do sleep 0.01; done; echo $PPID; kill $PPID ;;
esac
END
    exits 143 unshare -rpf --mount-proc hm-consume in orphaning
    printed 1
    holds in p_3.json
}

@test "a read-only mount is found before the handler runs, and --keep and --status work on it" {
    need_namespaces
    put p_1.json
    read_only=(unshare -rm sh -c 'mount --bind -o ro in in && exec hm-consume "$@"' sh)
    exits 4 "${read_only[@]}" --once in note
    has "$err" "$T/in" "Read-only file system"
    [[ ! -e log ]]
    exits 0 "${read_only[@]}" --keep in cat
    printed p_1
    exits 0 "${read_only[@]}" --status in
}

@test "a mount inside a handled folder is not emptied" {
    need_namespaces
    put_folder p_1
    mkdir in/p_1/mounted
    touch "$FAR/precious"
    exits 0 unshare -rm sh -c 'mount --bind "$FAR" in/p_1/mounted && exec hm-consume --once --no-trash --no-copy in true'
    has "$err" "mount point"
    [[ -e $FAR/precious ]]
}

@test "a DIR, folder or DEST that is not writable is found before the handler runs" {
    put_folder p_1
    mkdir store
    unprivileged
    exits 0 "${user[@]}" hm-consume --once --after p_9 -a store in note
    for place in in in/p_1 store; do
        chmod a-w $place
        exits 4 "${user[@]}" hm-consume --once -a store in note
        has "$err" "$T/$place" "Permission denied"
        chmod u+w $place
    done
    [[ ! -e log ]]
}

@test "a payload that may not be read is a system error, not a dead letter" {
    put p_1.json
    unprivileged
    chmod 0 in/p_1.json
    exits 4 "${user[@]}" hm-consume --once --dead-letter dead in note
    has "$err" "$T/in/p_1.json" "Permission denied"
    holds in p_1.json
}

@test "another user's entry in a sticky DIR is found before the handler runs" {
    need_root
    unprivileged
    chown 0 in
    chmod 1777 in
    put p_1.json
    exits 4 "${user[@]}" hm-consume --once in note
    has "$err" sticky
    [[ ! -e log ]]
}

@test "one run as root does not lock the owner out, whatever root's umask" {
    need_root
    put p_1.json p_3.json p_4.json
    put_folder p_2 p_5
    unprivileged
    words=(hm-consume --once -a "$FAR/new/store" --dead-letter dead in -c '[[ $1 != *p_[13].json ]]')
    exits 6 bash -c 'umask 077; exec "$@" --count 2' bash "${words[@]}"
    exits 6 "${user[@]}" "${words[@]}"
    holds "$FAR/new/store" p_2 p_4.json p_5
    holds dead p_1.json p_3.json
    same "$(find in dead "$FAR" -user 0)" ""
}

@test "a link in place of our own files is not followed" {
    mkdir outside
    touch outside/precious
    put p_1.json
    for path in .hm-consume .hm-consume/lock; do
        rm -rf in/.hm-consume
        mkdir -p "$(dirname "in/$path")"
        ln -s "$T/outside" "in/$path"
        once 4 in note
        has "$err" "$T/in/$path"
    done
    same "$(ls outside)" precious
}

@test "a mount that refuses exclusive renames, as NFS does, still has nothing overwritten" {
    einval=22
    # The portable build makes no such rename, and takes the same path unasked.
    has_feature RENAMEAT2 && plan=rename:1:$einval || plan=none:0:0
    for number in 1 2; do
        put p_1.json
        echo "$number" >>in/p_1.json
        exits 0 env "${injected[@]}" INJECT="$plan" hm-consume --once -a store in true
    done
    not has_feature RENAMEAT2 2>/dev/null || [[ $(grep -c '^!rename' trace) == 2 ]]
    same "$(cat store/p_1.json{.~1~,} | words)" "p_1 1 p_1 2"
}

@test "a disk that has filled up since the last run can still be drained" {
    need_namespaces
    mkdir small
    exits 0 unshare -rm bash -ec 'mount -t tmpfs -o size=256k none small
        echo one >a.txt
        hm-feed small a.txt >/dev/null
        hm-consume --once small cat
        hm-feed --folder small a.txt a.txt >/dev/null
        cat /dev/zero >small/p_9.bin 2>/dev/null || hm-consume --once small sh -c "head -c 4 | tr -cd a-z; echo"'
    printed one one one
}

@test "root follows a user's link to DEST only where that user can write" {
    need_root
    put p_1.json
    mkdir mine
    unprivileged
    mkdir roots
    "${user[@]}" ln -s roots store
    once 4 -a store/new in true
    has "$err" "a link of user 65534" "$T/roots"
    same "$(ls -A roots)" ""
    "${user[@]}" ln -sfn mine store
    once 0 -a store in true
    holds mine p_1.json
}

@test "root gives away only what it has created" {
    need_root
    put p_1.json
    unprivileged
    mkdir -m 700 in/secret
    "${user[@]}" mv in/secret in/.hm-consume
    once 0 in true
    same "$(stat -c '%u %a' in/.hm-consume)" "0 700"
}

@test "trash that cannot be freed gives one warning, and the rest of it is freed" {
    need_root
    put_folder p_1 p_2
    touch in/p_1/{a..z}
    unprivileged
    mkdir in/p_1/@eaDir
    touch in/p_1/@eaDir/thumbnail
    exits 0 "${user[@]}" hm-consume --once --no-trash in true
    has "$err" @eaDir "only trash"
    same "$(find in/.hm-consume/*/ -type f -printf %f)" thumbnail
    exits 0 "${user[@]}" hm-consume --once in true
    same "$err" ""
}

@test "a first run on a full disk says what to free, and that is enough" {
    need_namespaces
    mkdir small
    exits 0 unshare -rm bash -ec 'mount -t tmpfs -o size=256k none small
        echo one | tee small/p_{1..4}.json >/dev/null
        cat /dev/zero >small/filler 2>/dev/null || true
        hm-consume --once -j 4 small cat 2>full.err && exit 1
        truncate -s "-$(sed -n "s/.* free \([0-9]*\) KiB.*/\1/p" full.err)K" small/filler
        hm-consume --once -j 4 small cat'
    printed one one one one
}

@test "a stdout on a full disk makes no dead letter" {
    need_namespaces
    head -c 300000 /dev/zero >in/p_1.json
    mkdir small
    exits 1 unshare -rm sh -c 'mount -t tmpfs -o size=128k none small &&
        exec hm-consume --once --dead-letter dead in cat >small/out'
    has "$err" "standard output is full"
    holds in p_1.json
}

@test "a link that replaces our trash gets no file of ours, and loses none of its own" {
    mkdir outside
    touch outside/precious
    put p_1.json p_2.json
    once 0 in -c 'ln -sfn "$T/outside" in/.hm-consume/trash'
    same "$err$(ls outside)" precious
    same "$(trashed)" "p_1.json p_2.json"
}
