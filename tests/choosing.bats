# --after, --before, and an entry in the place of DIR.
load support/helpers

published() { touch -d "$2" "in/$1"; }

chosen() {
    exits 0 hm-consume --dry-run "$@" in
    words <<<"$out"
}

@test "--before takes lower ids, also when entries are deleted or arrive later" {
    put p_{1..4}.json p_33.json
    same "$(chosen --after p_1 --before p_33)" "p_2.json p_3.json"
    start -i 20ms --count 3 --before p_3 in cat
    await holds in p_3.json p_33.json p_4.json
    put p_0.json
    ends 0
    same "$(words run.out)" "p_1 p_2 p_0"
}

@test "a range of times has its start and lacks its end, in any zone and form" {
    put p_{1..4}.json
    published p_1.json 2026-09-30T23:59:59.999Z
    published p_2.json 2026-10-01T00:00:00Z
    published p_3.json 2026-10-01T12:00:00.123Z
    published p_4.json 2026-11-01T00:00:00Z
    export TZ=Asia/Tokyo
    same "$(chosen --after 2026-10-01 --before 2026-11-01)" "p_2.json p_3.json"
    for time in 2026-10-01T12:00 '2026-10-01 12:00:00Z' 2026-10-01T14:00:00.123+02:00 2026-10-01T02:30-09:30 \
        2026-10-01T02:30-0930 2026-10-01T14:00+02; do
        same "$(chosen --after "$time")" "p_3.json p_4.json"
        same "$(chosen --before "$time")" "p_1.json p_2.json"
    done
    same "$(chosen --after 2026-10-01T12:00:00.124)" p_4.json
}

@test "a folder goes by its metadata, or by its mtime if that does not parse" {
    put_folder p_1 p_2
    edit_metadata p_1 '.publishedTimestamp = "2020-05-05T10:00:00.5+02:00"'
    edit_metadata p_2 '.publishedTimestamp = "soon"'
    published p_2 2021-01-01T00:00:00Z
    same "$(chosen --after 2020-05-05T08:00:00.500 --before 2020-05-05T08:00:00.501)" p_1
    same "$(chosen --after 2021-01-01 --before 2021-01-02)" p_2
    for zone in +0000 +00; do
        edit_metadata p_1 ".publishedTimestamp = \"2019-05-05T10:00:00$zone\""
        same "$(chosen --before 2020-01-01)" p_1
    done
}

@test "what is out of range cannot halt the run, and a halt's --after can be added" {
    put p_{3..5}.json
    put_folder p_1 p_2
    edit_metadata p_1 '.publishedTimestamp = "2020-01-01T00:00:00Z" | .bytesCount = 9'
    echo '{' >in/p_2/metadata.json
    published p_2 2020-01-01
    echo 1 >fail.p_4
    exits 1 hm-consume --keep --after 2021-01-01 in note
    has "$err" "--after p_3"
    rm fail.p_4
    exits 0 hm-consume --keep --after 2021-01-01 --after p_3 in note
    logged p_3 p_4 p_4 p_5
}

@test "a time that does not parse or cannot be shows the forms, as does a second one" {
    for time in 123 yesterday 2026-02-29 2026-13-01 2026-00-10 2026-1-1 2026-10-01T 2026-10-01T14 2026-10-01T24:00 \
        2026-10-01T14:60 2026-10-01T14:00:60 2026-10-01T14:00:00. 2026-10-01T14:00+2 2026-10-01T14:00+24:00 \
        ' 2026-10-01' 2026-10-01x ''; do
        exits 2 hm-consume --dry-run --before "$time" in
        has "$err" --before '2026-10-01T14:00[:00[.123]]'
    done
    exits 0 hm-consume --dry-run --before 2028-02-29 in
    exits 2 hm-consume --dry-run --after 2026-10-01 --after 2026-10-02 in
    exits 2 hm-consume --dry-run --before p_1 --before p_2 in
}

@test "an entry in the place of DIR is taken alone" {
    put p_1.json p_3.json
    put_folder p_2 p_4
    rm in/p_4/metadata.json
    before=$(snapshot in)
    for path in in/p_1.json "$T/in/p_2/" in/p_4; do
        exits 0 hm-consume --keep "$path" -c 'cat; note'
        same "$err" ""
    done
    (cd in && hm-consume --keep p_3.json note)
    logged p_1 p_2 p_4 p_3
    exits 0 hm-consume --dry-run in/p_2
    printed p_2
    same "$(snapshot in)" "$before"
    exits 4 hm-consume --keep in/p_9.json cat
}

@test "times and a lone entry need --keep or --dry-run" {
    put p_1.json
    put_folder p_2
    for words in "--after 2020-01-01 in" "--before 2099-01-01 -a store in" in/p_1.json "--delete in/p_2"; do
        # shellcheck disable=SC2086
        once 2 $words note
        has "$err" --keep
    done
    holds in p_1.json p_2
}

@test "a stream whose own name starts with p_ is still a DIR" {
    mkdir -p p_a/.hypermass p_b p_c
    touch p_{a,b}/payload.json
    echo one >p_b/p_1.json
    for dir in p_a p_c p_b; do once 0 $dir cat; done
    printed one
}
