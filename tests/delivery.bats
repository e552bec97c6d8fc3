load support/helpers

@test "payloads of every layout are delivered in name order, then deleted, in silence" {
    put p_4.json p_1.xml
    put_folder p_3 p_2
    rm in/p_3/metadata.json
    once 0 in cat
    printed p_1 p_2 p_3 p_4
    same "$err" ""
    holds in
}

@test "binary payloads arrive byte for byte" {
    head -c 700000 /dev/urandom >a.bin
    hm-feed in a.bin
    hm-feed --folder in a.bin
    hm-consume --once in cat >got
    cat a.bin a.bin | cmp - got
}

@test "names that are not entries are left alone, and .hypermass is not changed" {
    put p_1.json p_2.json~ notes.txt .p_3.json P_4.json
    before=$(snapshot in/.hypermass)
    once 0 in cat
    printed p_1
    same "$(find in -maxdepth 1 -type f | sort | words)" \
        "in/.p_3.json in/P_4.json in/notes.txt in/p_2.json~"
    same "$(snapshot in/.hypermass)" "$before"
}

@test "order is by byte, under C and under en_US.UTF-8" {
    [[ -e /usr/share/i18n/locales/en_US ]] || unavailable locales
    localedef -i en_US -f UTF-8 "$T/en_US.UTF-8"
    ordered=(p_-z p_1 p_B p_Z p__a p_a p_a1b p_aB p_ab p_é)
    # The locale is in force, and does sort these otherwise.
    [[ $(printf '%s\n' "${ordered[@]}" | env LOCPATH="$T" LC_ALL=en_US.UTF-8 sort | words) != "${ordered[*]}" ]]
    for locale in C en_US.UTF-8; do
        put "${ordered[@]}"
        exits 0 env LOCPATH="$T" LC_ALL=$locale hm-consume --once in cat
        printed "${ordered[@]}"
    done
}

@test "a failure keeps the entry and starts nothing later; the next run resumes there" {
    put p_1.json p_2.json p_3.json
    echo 7 >fail.p_2
    once 1 in note
    has "$err" "p_2.json: note exited with status 7" "is kept, and 1 more entry is waiting" "run again"
    holds in p_2.json p_3.json
    rm fail.p_2
    once 0 in note
    logged p_1 p_2 p_2 p_3
}

@test "the command that a halt prints sets just that entry aside, whatever its name" {
    for name in p_1.json "p_1 it's \$(touch pwned).json" $'p_1\n\e[2J\xff.json'; do
        rm -rf in/.hm-consume
        put "$name" p_2.json
        once 1 in false
        lacks "$err" $'\e'
        paste_advice
        holds in p_2.json
        [[ -f in/aside-$name && ! -e pwned ]]
    done
}

@test "setting an entry aside twice overwrites nothing" {
    for _ in 1 2; do
        put p_1.json
        once 1 in false
        paste_advice
    done
    same "$(find in -name 'aside*' | wc -l)" 2
}

@test "a handler that is killed has failed" {
    put p_1.json
    once 1 in -c 'kill -KILL $$'
    has "$err" "p_1.json" "killed by signal 9"
    holds in p_1.json
}

@test "an empty payload is damaged, unless its metadata says so or --no-verify is given" {
    : | tee in/p_1.json empty.json
    hm-feed --folder --id p_2 in empty.json
    mkdir in/p_3
    : >in/p_3/payload.json
    once 3 in note
    has "$err" p_1.json empty --no-verify
    once 0 --no-verify --count 1 in note
    once 3 in note
    logged p_1 p_2
}

@test "--quiet still prints errors" {
    put p_1.json
    once 1 -q in false
    has "$err" "p_1.json: false exited with status 1"
}

@test "an entry that is removed before its turn is passed over" {
    put p_1.json p_2.json p_4.json
    put_folder p_3
    once 0 in -c 'cat; rm -rf in/p_2.json in/p_3'
    printed p_1 p_4
    same "$err" ""
}

@test "a replayed name is delivered again" {
    put p_1.json p_2.json
    once 0 in note
    put p_1.json
    once 0 in note
    logged p_1 p_2 p_1
}

@test "--once also takes what arrives while it runs" {
    put p_1.json
    for how in --interval=1h --poll; do
        start --once "$how" in gate
        await_file at.p_1
        put p_2.json
        touch go
        ends 0
        logged p_1 p_2
        rm log go at.*
        put p_1.json
    done
}

@test "without --once it follows the directory, by events or by polling" {
    for how in --delete --poll; do
        start "$how" --interval 20ms in note
        for number in 1 2 3; do
            put "p_$number.json"
            await holds in
        done
        kill "$pid"
        ends 143
    done
    logged p_1 p_2 p_3 p_1 p_2 p_3
}

@test "--poll looks only as often as --interval says" {
    need strace
    put p_1.json
    ASAN_OPTIONS=detect_leaks=0 spawn run strace -o trace -e trace=poll,ppoll,inotify_add_watch \
        hm-consume --poll -i 1h in note
    await sleeps_for_the_hour
    kill "$(hm-consume --status --json in | jq .pid)"
    ends 143
    not grep inotify trace
}

@test "--count stops after that many entries, and waits for them if need be" {
    put p_1.json p_2.json p_3.json
    exits 0 hm-consume --count 2 in note
    holds in p_3.json
    start --count 2 -i 20ms in note
    await holds in
    put p_4.json p_5.json
    ends 0
    logged p_1 p_2 p_3 p_4
    holds in p_5.json
}

@test "--dry-run prints the names in order, and checks, runs and changes nothing" {
    put p_2.json $'p_3\e.json'
    mkdir in/p_1
    before=$(snapshot in)
    exits 0 hm-consume --dry-run in
    printed p_1 p_2.json 'p_3\x1b.json'
    exits 0 hm-consume -n --count 1 --after p_1 --archive store in note
    printed p_2.json
    same "$(snapshot in)" "$before"
    [[ ! -e log && ! -e store ]]
}

@test "--verbose gives time, id, size, outcome and duration, on stderr" {
    put p_1.json p_2.json
    echo 1 >fail.p_2
    once 1 -v in note
    same "$out" ""
    grep -E '^hm-consume: [0-9-]{10}T[0-9:.]{12}Z p_1 4 bytes deleted [0-9]+\.[0-9]{3}s$' <<<"$err"
    has "$err" "p_2 4 bytes failed"
}

@test "a directory with neither .hypermass nor an entry gets one warning" {
    mkdir other
    once 0 other cat
    has "$err" "$T/other" "wrong directory"
    same "$(wc -l <<<"$err")" 1
    once 0 in cat
    same "$err" ""
}

@test "a DIR that is missing is status 4, and is not created" {
    once 4 nowhere cat
    has "$err" nowhere "No such file"
    [[ ! -e nowhere ]]
    touch file
    once 4 file cat
    has "$err" "$T/file" "Not a directory"
}
