# Work that is done ahead of an entry's turn changes no result.
load support/helpers

# prepared NAME ARG...: starts a run whose first handler waits, and returns once NAME is open ahead.
prepared() {
    let_settle
    start --once --poll "${@:2}" in -c 'cat "$@"; HM_PAYLOAD_ID=first gate'
    await_file at.first
    await has_open "$1"
    await status_is '.state == "working"'
}

@test "a payload or its metadata that is damaged after its early check is not delivered" {
    for options in --count=9 --batch=2; do
        for file in payload.json metadata.json; do
            put_folder p_1 p_2
            [[ $options == --count* ]] || put_folder p_0
            prepared p_2/payload.json $options
            printf X | dd of=in/p_2/$file conv=notrunc
            touch go
            ends 3
            lacks "$(<run.out)" _2
            rm -r go at.first in/p_2
        done
    done
}

@test "an entry that is opened for writing after its early check is waited for" {
    has_feature LEASES || return 0
    put p_1.json p_2.json
    prepared p_2.json
    exec 4>>in/p_2.json
    touch go
    await holds in p_2.json 4>&-
    await state_is waiting 4>&-
    echo more >&4
    exec 4>&-
    ends 0
    same "$(words run.out)" "p_1 p_2 more"
}

@test "an entry that is mended before its turn is delivered" {
    put_folder p_1 p_2
    echo p_X >in/p_2/payload.json
    prepared p_2/payload.json
    echo p_2 >in/p_2/payload.json
    touch go
    ends 0
    same "$(words run.out)" "p_1 p_2"
}

@test "a replay that comes meanwhile goes first, and an entry that goes is passed over" {
    put p_1.json p_3.json p_4.json
    let_settle
    start --once in -c 'cat; HM_PAYLOAD_ID=first gate'
    await has_open p_3.json
    put p_2.json
    rm in/p_3.json
    touch go
    ends 0
    has_feature INOTIFY || return 0
    same "$(words run.out)" "p_1 p_2 p_4"
}

# copied_ahead PATH: starts a run whose first handler waits, and returns once PATH is copied ahead.
copied_ahead() {
    let_settle
    start --once "${@:2}" in -c 'cat "$@"; ls -A "${1%/*}" >>seen; HM_PAYLOAD_ID=first gate'
    await eval "cmp in/$1 in/.hm-consume/work/*/$1"
    await_file at.first
}

@test "a copy that was made ahead is the one that the handler gets" {
    put p_1.json p_2.json
    copied_ahead p_2.json
    # While it is open, no other file can get its inode.
    exec {early}<"$(echo in/.hm-consume/work/*/p_2.json)"
    script note <<<'stat -c %i in/.hm-consume/work/*/p_2.json >inode'
    touch go
    ends 0
    same "$(<inode)" "$(stat -Lc %i "/dev/fd/$early")"
}

@test "it is not, if the entry or the copy has changed since, however little shows" {
    for change in 'printf X 1<>in/p_2.json; touch -r stamp in/p_2.json' 'sed -i s/p/Y/ in/.hm-consume/work/*/p_2.json' \
        'let_settle; printf Z 1<>in/.hm-consume/work/*/p_2.json; touch -r stamp in/.hm-consume/work/*/p_2.json' \
        'rm -r "$(dirname in/.hm-consume/work/*/p_2.json)"'; do
        put p_1.json p_2.json
        touch -r in/p_2.json stamp
        copied_ahead p_2.json
        eval "$change"
        expected=$(<in/p_2.json)
        touch go
        ends 0
        same "$(words run.out)$(debris)" "p_1 $expected"
        rm go at.first
    done
}

@test "a further file of a folder that changes after the early copy is copied again" {
    put_folder p_1 p_2
    echo old >in/p_2/notes
    let_settle
    start --once in -c 'gate; cat "${1%/*}"/notes 2>/dev/null || true'
    await eval 'cmp in/p_2/payload.json in/.hm-consume/work/*/p_2/p_2.json'
    echo new 1<>in/p_2/notes
    touch go
    ends 0
    same "$(<run.out)" new
}

@test "a batch gets no copy of an entry that has dropped out of it" {
    put p_{1..6}.json
    copied_ahead p_6.json -b 3
    rm in/p_5.json
    touch go
    ends 0
    same "$(words seen)" "p_1.json p_2.json p_3.json p_4.json p_6.json"
}

@test "the early copy of an entry that is removed goes too, also in a follower" {
    put p_1.json p_2.json
    let_settle
    start -i 20ms in gate
    await compgen -G 'in/.hm-consume/work/*/p_2.json'
    rm in/p_2.json
    touch go
    await eval '[[ -z $(find in/.hm-consume/work -type f) ]]'
}
