# Work that is done ahead of an entry's turn changes no result.
load support/helpers

is_old() { (($(date +%s%3N) > $(stat -c %.3Z source.json | tr -d .) + 50)); }

# prepared NAME ARG...: starts a run whose first handler waits, and returns once NAME is open ahead.
prepared() {
    touch source.json
    await is_old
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
    touch source.json
    await is_old
    start --once in -c 'cat; HM_PAYLOAD_ID=first gate'
    await has_open p_3.json
    put p_2.json
    rm in/p_3.json
    touch go
    ends 0
    has_feature INOTIFY || return 0
    same "$(words run.out)" "p_1 p_2 p_4"
}
