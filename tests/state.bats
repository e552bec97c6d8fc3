load support/helpers

@test "state of version 1 opens whole" {
    python3 "$SUPPORT/state_v1.py" in
    put p_5.json p_6.json
    status_is '.lastFailure == {payloadId: "p_5", reason: "it broke", time: "2026-10-08T14:02:11.123Z", stderr: null}'
    status_is '.state == "halted"'
    # Three dead letters in a row are on record.
    once 1 --dead-letter dead in false
    has "$err" --dead-letter-limit
    once 0 in -c 'echo "$HM_REDELIVERED"'
    same "$(words <<<"$out")$err" "1 0"

    python3 "$SUPPORT/state_v1.py" in
    put p_5.csv
    once 0 in true
    has "$err" "same id as p_5.json"
}

@test "so do the activity, the kept stderr and a remembered success of version 1" {
    mkdir dead
    touch dead/p_1.json
    python3 "$SUPPORT/state_v1.py" in --activity "$T/dead"
    put p_3.json p_5.json
    status_is '.state == "halted" and .deadLetters == 1 and .lastFailure.stderr == "no such table\n"'
    status_is '.lastSuccess == {payloadId: "p_4", time: "2026-10-08T14:02:10.000Z"}'
    once 0 in cat
    same "$out$err" p_3
    holds in
}

@test "an archive of version 1 is still known as one" {
    mkdir in/.hm-consume
    echo "hm-consume archive 1" >in/.hm-consume/archive
    once 2 in true
}

@test "a truncated or garbled state never blocks consumption, and is mended" {
    state=in/.hm-consume/state
    for damage in "truncate -s 0 $state" "truncate -s 500 $state" "truncate -s 1030 $state" \
        "truncate -s 1T $state" "sed -i s/p_5/p_9/ $state" "yes | head -c 9000 >$state" \
        "rm $state; mkfifo $state" "rm $state; mkdir -p $state/x" "rm $state; ln -s /dev/zero $state"; do
        rm -rf in/.hm-consume
        python3 "$SUPPORT/state_v1.py" in --activity nowhere
        bash -ec "$damage; ${damage//"$state"/in/.hm-consume/activity}"
        put p_7.json
        status_is '.pending == 1'
        exits 0 hm-consume --keep in true
        once 0 in cat
        printed p_7
        once 0 in cat
        same "$err" ""
    done
}
