# What the messages say, and that the commands in them work when pasted.
load support/helpers

@test "a mismatch or an empty metadata.json gives the whole replay command, with the id before" {
    script hypermass <<<'echo "$*" >>"$T/log"'
    for file in payload.json metadata.json; do
        rm -rf in subscriptions
        mkdir -p subscriptions/_offline
        ln -s subscriptions/_offline in
        mkdir in/.hypermass
        put_folder p_1 p_2
        : >in/p_2/$file
        once 3 in true
        once 3 in true
        paste_advice
        holds in/
    done
    logged replay _offline -p p_1 replay _offline -p p_1
}

@test "so does an empty payload" {
    script hypermass <<<'echo "$*" >>"$T/log"'
    mkdir _254
    echo text >_254/p_1.json
    : >_254/p_2.json
    once 3 _254 true
    paste_advice
    logged replay _254 -p p_1
}

@test "with no earlier id known, no command is made up" {
    put_folder p_1
    : >in/p_1/payload.json
    once 3 in true
    has "$err" "id of the payload before" allowance
    same "$(grep -c '^    ' <<<"$err")" 1
}

@test "a halt's lines fit 80 columns, with the command on one of its own" {
    put p_1.json p_2.json
    once 1 in false
    same "$(grep -v '^    ' <<<"$err" | awk 'length > 80')" ""
    same "${err##*$'\n'}" "    mv $T/in/p_1.json $T/in/aside-p_1.json"
}

@test "the command in --status works too" {
    put "p_1 it's.json"
    once 1 in false
    exits 0 hm-consume --status in
    bash -ec "${out##*$'\n'}"
    holds in
}

@test "a line of shell given as COMMAND suggests -c" {
    put p_1.json
    once 127 in "tr a-z A-Z | sed 's/_/ /'"
    lacks "$err" PATH
    words=$(sed -n 's/.*write: //p' <<<"$err")
    exits 0 bash -c "hm-consume --once in $words"
    printed P 1
}

@test "an id that is delivered twice, under two names, gives a warning" {
    put p_1.json p_1.sync-conflict-X.json p_2.json
    once 0 in cat
    printed p_1 p_1 p_2
    has "$err" "p_1.sync-conflict-X.json has the same id as p_1.json"
    same "$(wc -l <<<"$err")" 1
}

@test "after a signal, a log hears what we wait for once that has taken two seconds" {
    put p_1.json
    start_warped in gate
    await_file at.p_1
    kill "$pid"
    await state_is stopping
    skip_ahead 2
    await grep "waiting for p_1.json to finish" run.err
    touch go
    ends 143
}

@test "-c reads no rc file, even when started through ssh" {
    put p_1.json
    echo 'echo read >&2' >.bashrc
    exits 0 env -u SHLVL HOME="$T" SSH_CLIENT='::1 1 22' hm-consume --once in -c true
    same "$err" ""
}

@test "a directory's name is taken for the stream's id only if it looks like one" {
    mkdir -p subscriptions/orders
    echo text >subscriptions/orders/p_1.json
    hm-feed --folder --id p_2 subscriptions/orders subscriptions/orders/p_1.json
    sed -i /streamId/d subscriptions/orders/p_2/metadata.json
    echo TEXT >subscriptions/orders/p_2/payload.json
    once 3 subscriptions/orders true
    has "$err" "hypermass replay STREAM_ID"
    lacks "$err" "replay orders"
}

@test "a batch that only takes too long is not blamed on a payload" {
    put p_1.json p_2.json
    once 1 -b 40 -t 50ms in -c 'cat "$@"; linger busy'
    has "$err" "Lower --batch or raise --timeout"
    lacks "$err" "at fault"
}

@test "a disk that is too full for a batch's list says that a plain run needs none" {
    need_namespaces
    mkdir small
    exits 0 unshare -rm bash -ec 'mount -t tmpfs -o size=100k none small
        truncate -s 1 small/p_{1000..1999}.json
        hm-consume -1q -b 1000 --no-copy small cat {} || hm-consume -1q small true'
    has "$err" "No space left" "a smaller --batch"
}

@test "-n with a number, as for xargs, names --count" {
    exits 4 hm-consume -n 1 in cat
    has "$err" --count
}
