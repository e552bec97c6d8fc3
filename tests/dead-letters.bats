load support/helpers

@test "failed and damaged entries move to DEST with their reasons, and the status is 6" {
    for dest in dead "$FAR/dead"; do
        put p_1.json p_3.json
        put_folder p_2
        echo p_X >in/p_2/payload.json
        mkfifo in/p_4
        echo 9 >fail.p_1
        once 6 --quiet --dead-letter "$dest" in note
        has "$err" "p_1.json: note exited with status 9" "p_2: hash mismatch"
        holds in
        holds "$dest" p_1.json p_2 p_4
        has "$(<"$dest/.reasons/p_1.json")" "status 9"
        has "$(<"$dest/.reasons/p_2")" "hash mismatch"
        has "$(<"$dest/.reasons/p_4")" FIFO
    done
}

@test "an entry is a dead letter only once its retries are spent, also after timeouts" {
    put p_1.json
    once 6 -r 2 --retry-delay 1ms -t 50ms --dead-letter dead in gate
    same "$(grep -c 'trying again' <<<"$err")" 2
    has "$(<dead/.reasons/p_1.json)" "timed out"
}

@test "with no dead letter the status is 0" {
    put p_1.json
    once 0 --dead-letter dead in true
}

@test "after three in a row the next failure halts, in later runs too" {
    put p_{1..6}.json
    once 6 --count 2 --dead-letter dead in false
    for _ in 1 2; do
        once 1 --dead-letter dead in false
        has "$err" --dead-letter-limit "payloads are not to blame" "requeue the dead letters with this command, and run again"
        lacks "$err" aside
        holds dead p_{1..3}.json
    done
    lacks "$(hm-consume --status in)" aside
    paste_advice
    holds in p_{1..6}.json
}

@test "a success starts the count afresh" {
    put p_{1..6}.json
    echo 1 | tee fail.p_{1,3,5,6}
    once 1 --dead-letter dead --dead-letter-limit 1 in note
    holds dead p_{1,3,5}.json
    holds in p_6.json
}

@test "an outage or a typo halts instead" {
    put p_1.json
    once 1 --dead-letter dead -r 1 --retry-delay 1ms in -c 'exit 75'
    once 1 --dead-letter dead in -c 'no-such-command'
    once 1 --dead-letter dead in -c 'exit 126'
    once 127 --dead-letter dead in no-such-command
    once 1 --dead-letter dead --worker in -c 'echo nonsense >&3; cat'
    put_folder p_0
    edit_metadata p_0 '.formatVersion = 2'
    once 3 --dead-letter dead in true
    holds in p_0 p_1.json
    holds dead
}

@test "dead letters can be fed back by consuming DEST" {
    put p_1.json
    put_folder p_2
    once 6 --dead-letter dead in false
    once 0 dead cat
    printed p_1 p_2
    holds dead
}

@test "a second dead letter of one name keeps the first, and its reason" {
    for status in 3 4; do
        echo $status >in/p_1.json
        once 6 --dead-letter dead in -c 'exit "$(cat)"'
    done
    same "$(cat dead/p_1.json{.~1~,} | words)" "3 4"
    has "$(<dead/.reasons/p_1.json.~1~)" "status 3"
    has "$(<dead/.reasons/p_1.json)" "status 4"
}

@test "a dead-letter directory that is not writable is found before any handler runs" {
    put p_1.json
    mkdir -m 555 dead
    unprivileged
    exits 4 "${user[@]}" hm-consume --once --dead-letter dead in note
    [[ ! -e log ]]
}

@test "a move that fails does not count towards the limit" {
    put p_1.json
    mkdir dead
    touch dead/.reasons
    for _ in 1 2 3; do once 4 --dead-letter dead in false; done
    rm dead/.reasons
    once 6 --dead-letter dead --dead-letter-limit 1 in false
}

@test "after the halt at the limit, --status too says to requeue before running again" {
    put p_1.json p_2.json
    once 1 --dead-letter dead --dead-letter-limit 1 in false
    exits 0 hm-consume --status in
    has "$out" "requeue, and then run again"
}
