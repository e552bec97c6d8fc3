# --capture-stderr
load support/helpers

kept() { same "$(hm-consume --status --json in | jq -r .lastFailure.stderr)" "$1"; }

@test "stderr reaches ours as it is written, and a failure's goes to --status" {
    put p_1.json p_2.json
    echo 1 >fail.p_2
    start --once --capture-stderr in -c 'printf "about\t%s\nmore" "$HM_PAYLOAD_ID" >&2; gate'
    await grep "about.p_1" run.err
    touch go
    ends 1
    grep -x 'hm-consume: p_2.json: the script exited with status 1' run.err
    lacks "$(<run.err)" --capture-stderr
    kept $'about\tp_2\nmore'
    exits 0 hm-consume --status in
    has "$out" $'| about\tp_2' "| more"
}

@test "without it, only --status mentions it, and shows no earlier text" {
    put p_1.json
    once 1 --capture-stderr in -c 'echo old >&2; false'
    once 1 -r 1 --retry-delay 1ms in false
    lacks "$err" --capture-stderr
    kept null
    exits 0 hm-consume --status in
    has "$out" --capture-stderr
    once 1 --capture-stderr in false
    exits 0 hm-consume --status in
    lacks "$out" --capture-stderr
}

@test "a flood passes whole, and its last 2 KiB are kept" {
    put p_1.json
    exits 0 bash -c 'hm-consume --once --capture-stderr in -c "seq 1000000 >&2; false" 2>&1 |
        grep -v "^hm-consume\|^ " | cmp - <(seq 1000000)'
    kept "$(seq 1000000 | tail -c 2048)"
}

@test "binary bytes and escape sequences harm neither the terminal nor the JSON" {
    put p_1.json
    mkdir other
    once 1 --capture-stderr in -c 'printf "a\0\033[2J\377\302\233é\rz\n" >&2; false'
    kept 'a\x00\x1b[2J\xff\xc2\x9bé\x0dz'
    for others in "" other; do
        # shellcheck disable=SC2086
        exits 0 hm-consume --status in $others
        has "$out" 'a\x00\x1b[2J'
        same "$(tr -d '[:print:]\né' <<<"$out")" ""
    done
}

@test "a dead letter's text lies beside its reason, which stays one line" {
    for text in first second; do
        echo $text >in/p_1.json
        once 6 --capture-stderr --dead-letter dead in -c 'cat >&2; echo more >&2; false'
    done
    same "$(<dead/.reasons/p_1.json)" "the script exited with status 1"
    same "$(cat dead/.reasons/p_1.json{.~1~,}.stderr | words)" "first more second more"
    rm dead/p_1.json
    put p_1.json
    once 6 --capture-stderr --dead-letter dead in false
    [[ ! -e dead/.reasons/p_1.json.stderr ]]
}

@test "each job, batch and worker's request has its own text" {
    for mode in "-j 3 in" "-b 1 in" "-w in relay" "-w -j 2 in relay"; do
        put p_{1..3}.json
        [[ $mode == -b* ]] && path=('{}') || path=()
        # shellcheck disable=SC2086
        once 6 --capture-stderr --dead-letter-limit 99 --dead-letter dead $mode \
            sh -c 'cat "$@" >&2; false' sh "${path[@]}"
        for id in p_{1..3}; do same "$(<"dead/.reasons/$id.json.stderr")" "$id"; done
        rm -r dead
    done
}

@test "the kept text is no more readable than the payload" {
    while read -r entry_mode file_mode expected; do
        put_folder p_1
        chmod "$entry_mode" in/p_1
        chmod "$file_mode" in/p_1/payload.json
        once 1 --capture-stderr in -c 'cat >&2; false' </dev/null
        same "$(stat -c %a in/.hm-consume/stderr)" "$expected"
        once 6 --capture-stderr --dead-letter dead in -c 'cat >&2; false' </dev/null
        same "$(stat -c %a dead/.reasons/p_1.stderr)" "$expected"
        [[ ! -e in/.hm-consume/stderr ]]
        rm -r dead in/.hm-consume
    done <<<$'755 644 644\n755 600 600\n750 644 640\n700 644 600'
}

@test "a background process may go on writing after its handler has ended" {
    put p_1.json
    start --capture-stderr in -c '(linger child; echo late >&2) &'
    await holds in
    await_file child
    rm child
    await grep late run.err
}
