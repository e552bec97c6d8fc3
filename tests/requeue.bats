load support/helpers

# bury [DIR [DEST]]: makes a dead letter of each entry.
bury() {
    once 6 --capture-stderr --dead-letter "${2:-dead}" --dead-letter-limit 99 "${1:-in}" -c \
        'printf "Traceback\n  here\nKeyError:\t$HM_PAYLOAD_ID\e\n" >&2; false'
}

requeue() { exits "$1" hm-consume --requeue "${@:2}"; }

reasons() { (cd "${1:-dead}/.reasons" && echo *); }

@test "letters go back whole and oldest first, and their reasons go" {
    for dest in dead "$FAR/dead"; do
        put p_3.json p_1.json
        put_folder p_2 p_4
        echo damaged >in/p_4/metadata.json
        before=$(cd in && find p_* -printf '%p %s %m %T@\n' | grep '\.json')
        bury in "$dest"
        same "$(<"$dest/.reasons/p_2.from")" "$T/in"
        requeue 0 in
        printed p_1.json p_2 p_3.json p_4
        same "$(cd in && find p_* -printf '%p %s %m %T@\n' | grep '\.json' | sort)" "$(sort <<<"$before")"
        holds "$dest"
        same "$err$(reasons "$dest")" "*"
        requeue 0 in
        same "$out$err" ""
        once 3 in cat
        printed p_1 p_2 p_3
        rm -r in/p_4
    done
}

@test "--dry-run and --status tell what died and why, and change nothing" {
    put p_{1..4}.json
    bury
    before=$(snapshot in; snapshot dead)
    requeue 0 --dry-run in p_2
    same "$out" $'p_2.json\tthe script exited with status 1\tKeyError:\\x09p_2\\x1b'
    exits 0 hm-consume --status in
    has "$out" "4 in $T/dead" "p_1.json: the script exited" 'KeyError:\x09p_3'
    lacks "$out" p_4
    same "$(snapshot in; snapshot dead)" "$before"
    bash -ec "$(grep -o 'hm-consume --requeue.*' <<<"$out")"
    holds in p_{1..4}.json
}

@test "a running consumer delivers them, into its own archive" {
    put p_1.json
    echo 1 >fail.p_1
    start -i 20ms -a store --dead-letter dead in note
    await holds dead p_1.json
    rm fail.p_1
    requeue 0 in
    await holds store p_1.json
}

@test "an ID is an id, a name or a path, and one that is no letter moves nothing" {
    put p_1.json p_2.json p_11.json
    put_folder p_3
    bury
    requeue 2 in p_1 p_9
    has "$err" p_9
    holds in
    requeue 0 in dead/p_3/ p_2.json p_1 p_1
    printed p_1.json p_2.json p_3
    holds dead p_11.json
}

@test "nothing in DIR is overwritten or renamed, and equal bytes leave one copy" {
    for dest in dead "$FAR/dead"; do
        put p_{1..3}.json
        put_folder p_4
        edit_metadata p_4 '.bytesCount = 9'
        bury in "$dest"
        echo other >in/p_1.json
        cp -r "$dest"/{p_2.json,p_4} in
        requeue 6 in
        has "$err" "p_1.json stays"
        printed p_2.json p_3.json p_4
        same "$(cat in/p_1.json "$dest/p_1.json" | words)" "other p_1"
        holds in p_{1..3}.json p_4
        same "$(reasons "$dest")" "p_1.json p_1.json.from p_1.json.stderr"
        rm -r in/p_*
    done
}

@test "streams that share DEST see only their own letters, and each gets a shared one" {
    mkdir other
    put p_1.json p_2.json
    cp in/p_2.json other
    echo p_3 >other/p_3.json
    bury
    bury other
    status_is '.deadLetters == 2'
    requeue 2 in p_3
    requeue 0 in
    holds in p_1.json p_2.json
    holds dead p_2.json p_3.json
    status_is '.deadLetters == 0'
    requeue 0 other
    holds other p_2.json p_3.json
    same "$(names dead)$(reasons)" "*"
}

@test "the origins follow a letter that is pushed aside, and those of a removed one are dropped" {
    mkdir other
    put p_1.json
    echo different >other/p_1.json
    once 6 --dead-letter dead other false
    bury
    same "$(cat dead/.reasons/p_1.json{.~1~,}.from | words)" "$T/other $T/in"
    rm dead/p_1.json
    echo third >other/p_1.json
    bury other
    status_is '.deadLetters == 0'
}

@test "a letter of an older release, or from a DIR that has gone, is moved only when named" {
    mkdir -p dead/.reasons
    echo p_1 | tee dead/p_1.json "dead/p_2 it's.json"
    echo "it broke" >dead/.reasons/p_1.json
    echo "no such table" >dead/.reasons/p_1.json.stderr
    echo "$T/gone" >"dead/.reasons/p_2 it's.json.from"
    python3 "$SUPPORT/state_v1.py" in --activity "$T/dead"
    status_is '.deadLetters == 2'
    requeue 6 -n in
    same "$out" $'p_1.json\tit broke\tno such table\np_2 it\'s.json\t\t'
    requeue 6 in
    holds in
    sed -n 's/.*stream, run: //p' <<<"$err" | bash -e
    holds in p_1.json "p_2 it's.json"
    same "$(reasons)" "*"
}

@test "an origin is known through a link, after an editor, and with a newline in its path" {
    put p_1.json
    bury
    ln -s in link
    printf '\xef\xbb\xbf%s\r\n\r\n' "$T/link" >dead/.reasons/p_1.json.from
    requeue 0 in
    holds dead
    mv in $'in\nside'
    mkdir in
    bury $'in\nside'
    requeue 0 --dead-letter dead in
    holds in
    requeue 0 $'in\nside'
    printed p_1.json
}

@test "a letter that was set aside still counts, and stays" {
    put p_1.json
    bury
    once 1 dead false
    paste_advice
    status_is '.deadLetters == 1 and .needsPerson'
    requeue 0 in
    has "$err" "set aside"
    holds in
}

@test "it is status 5 while a consumer drains DEST, and DEST may not be DIR" {
    put p_1.json
    bury
    start dead gate
    await_file at.p_1
    requeue 5 in
    requeue 2 --dead-letter in in
    holds dead p_1.json
}

@test "it waits for DEST's lock before it looks at DIR" {
    put p_1.json
    bury
    put p_1.json
    hold_lock dead
    start --requeue in
    await grep "incoming.lock; waiting" run.err
    rm in/p_1.json busy
    ends 0
    holds in p_1.json
}

@test "a DIR that goes meanwhile is not made again" {
    put p_1.json
    bury
    hold_lock dead
    start --requeue in
    await grep "incoming.lock; waiting" run.err
    rm -r in busy
    ends 4
    [[ ! -e in ]]
    holds dead p_1.json
}

@test "with no dead letters known there is nothing to move, and a consumer's options are refused" {
    requeue 0 in
    has "$err" --dead-letter
    requeue 2 in p_1
    requeue 0 --dead-letter absent in
    [[ ! -e absent ]]
    requeue 2 --archive store in
    requeue 2
}

@test "a letter with other origins is copied, and only a line that leads nowhere can be claimed" {
    mkdir other
    hm-consume -1q --dead-letter dead other true
    put p_1.json p_2.json p_3.json
    bury
    printf '%s\n' "$T/other" "$T/dead/p_1.json/gone" >dead/.reasons/p_1.json.from
    printf '%s\n' "$T/in" other >dead/.reasons/p_2.json.from
    echo "$T/other" >dead/.reasons/p_3.json.from
    echo other >dead/.reasons/p_4.json.from
    touch dead/p_4.json
    mv dead/{,aside-}p_3.json
    status_is '.deadLetters == 3'
    requeue 0 in p_1 p_2
    holds in p_1.json p_2.json
    same "$(cat dead/.reasons/p_{1,2}.json.from | words)" "$T/other other"
    bury
    same "$(words dead/.reasons/p_2.json.from)" "other $T/in"
}

@test "letters without some or all of their files can be pushed aside and named" {
    long=p_$(printf '%0249d' 1).txt
    mkdir dead
    echo older | tee dead/p_1.json dead/p_2.json dead/p_2.json.gz
    requeue 0 --dead-letter dead in p_2.json
    printed p_2.json
    put p_1.json "$long"
    bury
    echo newer >in/p_1.json
    rm dead/.reasons/p_1.json.*
    bury
    requeue 0 in "$long" p_1
    holds in "$long" p_1.json
}

@test "origins that cannot be read, and a report that cannot be written, are status 4" {
    put p_1.json p_2.json
    bury
    exits 4 sh -c 'hm-consume --requeue in >/dev/full'
    has "$err" "standard output"
    holds in p_1.json
    truncate -s 2M dead/.reasons/p_2.json.from
    requeue 4 in
    has "$err" p_2.json.from
    put p_2.json
    once 4 --after p_1 --dead-letter dead in false
    holds in p_1.json p_2.json
}

@test "a letter that goes, changes or becomes another stream's meanwhile is left alone" {
    put p_{1..4}.json
    bury in "$FAR"
    hm-consume -1q --dead-letter "$FAR" bin true
    hold_lock in
    start --requeue in
    await grep "incoming.lock; waiting" run.err
    echo more >>"$FAR/p_1.json"
    rm "$FAR/p_2.json"
    echo "$T/bin" >"$FAR/.reasons/p_3.json.from"
    rm busy
    ends 6
    same "$(<run.out)" p_4.json
    has "$(<run.err)" "p_1.json stays: it has just changed"
    lacks "$(<run.err)" p_3
}

@test "a letter that someone removes during its move is not reported as moved" {
    put p_1.json
    bury in "$FAR"
    hold_lock in
    start --requeue in
    await grep "incoming.lock; waiting" run.err
    rm "$FAR/p_1.json" busy
    ends 0
    same "$(<run.out)$(names in)" ""
}

@test "a letter is dropped only if the copy in DIR has each of its files" {
    while read -r status change; do
        rm -rf dead in/p_*
        put_folder p_1
        mkdir in/p_1/notes
        echo a | tee in/p_1/notes/a >in/p_1/.hidden
        bury </dev/null
        cp -r dead/p_1 in
        eval "$change"
        before=$(contents in)
        requeue "$status" -n in </dev/null
        requeue "$status" in </dev/null
        same "$(contents in)" "$before"
        [[ $status == 6 ]] && holds dead p_1 || holds dead
    done <<'END'
6 rm in/p_1/metadata.json
6 edit_metadata p_1 '.bytesCount = 9'
6 edit_metadata p_1 '.streamId = "_other"'
6 rm -r in/p_1; echo p_1 >in/p_1
6 rm in/p_1/notes/a
6 echo b >in/p_1/notes/a
0 rm in/p_1/.hidden; touch in/p_1/more
END
}

@test "by that rule, two streams' letters that differ only in metadata are both kept, and both count" {
    put_folder p_1
    cp -a in other
    edit_metadata p_1 '.streamId = "_ours"'
    bury
    bury other
    holds dead p_1 p_1.~1~
    exits 1 hm-consume --check in
    has "$out" "1 dead letter"
    requeue 0 in
    has "$err" p_1.~1~
    requeue 6 in p_1
    requeue 0 other
    holds other p_1
}

@test "a letter follows a stream that was copied or moved, once it is named" {
    mkdir home
    mv in home
    echo text >home/in/p_1.json
    bury home/in home/dead
    cp -a home copy
    once 0 --dead-letter copy/dead copy/in true
    exits 1 hm-consume --check copy/in
    requeue 6 copy/in
    requeue 0 copy/in p_1
    holds copy/dead

    mv home/in home/moved
    mkdir home/in
    requeue 0 home/moved p_1
    holds home/moved p_1.json
}

@test "a stream whose path has a tab or is not UTF-8 keeps its letters to itself" {
    once 0 --dead-letter dead in true
    for dir in $'a\tb' $'caf\xe9' 'c\x41'; do
        mkdir "$dir"
        echo text >"$dir/p_1.json"
        bury "$dir"
        status_is '.deadLetters == 0'
        requeue 0 "$dir"
        printed p_1.json
    done
}

@test "many letters need few descriptors" {
    mkdir -p "$FAR"/{in/.hypermass,dead/.reasons}
    for number in {1000..1299}; do
        echo x >"$FAR/dead/p_$number.json"
        echo "$FAR/in" >"$FAR/dead/.reasons/p_$number.json.from"
    done
    exits 0 bash -c 'ulimit -n 24; hm-consume --requeue --dead-letter "$FAR/dead" "$FAR/in"'
    holds "$FAR/dead"
}
