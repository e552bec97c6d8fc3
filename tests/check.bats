# --check, needsPerson, and directories of streams.
load support/helpers

is_well() {
    exits 0 hm-consume --check "$@"
    same "$out$err" ""
}

# Waits until all that has happened so far is over a second ago.
let_time_pass() {
    local now=$EPOCHSECONDS
    await eval '((EPOCHSECONDS > now + 1))'
}

@test "it is silent while all is well, and prints only the marked rows otherwise" {
    mkdir -p well/.hypermass
    put p_1.json
    is_well in well
    once 1 --capture-stderr in -c 'echo "KeyError: id" >&2; false'
    exits 1 hm-consume --check in well
    grep -E '^! in +halted .* KeyError: id$' <<<"$out"
    lacks "$out" well
    status_is .needsPerson
    once 6 --dead-letter dead in false
    exits 1 hm-consume --check in
    has "$out" "1 dead letter"
    rm dead/p_1.json
    is_well in
    status_is '.needsPerson == false'
}

@test "one that cannot be read, or shows no sign of a stream, is marked even when alone" {
    exits 1 hm-consume --check nowhere
    has "$out" "! " "No such file"
    mkdir bare
    exits 1 hm-consume --check bare
    has "$out" "wrong directory?"
    exits 0 hm-consume --status bare
    has "$out$err" Attention "wrong directory?"
    once 0 bare true
    is_well bare
}

@test "an entry that has lain for DURATION with no success is marked, whatever the consumer does" {
    put p_1.json p_2.json
    start in gate
    await_file at.p_1
    is_well in
    let_time_pass
    exits 1 hm-consume --check=1s in
    has "$out" working stuck
    touch go.p_1
    await status_is '.lastSuccess.payloadId == "p_1"'
    last=$(hm-consume --status --json in | jq -r .lastSuccess.time)
    # A DURATION between the age of the success and that of the arrival.
    is_well "--check=$(($(date +%s%3N) - $(date -d "$last" +%s%3N) + 900))ms" in
}

@test "a replay between two runs of cron marks the stream for neither --status nor --check" {
    put p_1.json
    touch -d '-3 days' in/p_1.json
    status_is '.needsPerson == false'
    is_well in
}

@test "a stream that retries for ever stays marked, whatever moves its entry's ctime" {
    put_folder p_1
    INJECT_WALL=-7200 start_warped -r forever --retry-delay 1h in false
    await state_is retrying
    chown -R $EUID in
    exits 1 hm-consume --check in
    has "$out" retrying stuck
    status_is .needsPerson
}

@test "an archive is never stuck, unless something consumes it" {
    put p_1.json
    once 0 -a store in true
    at_time 7200 0 --check store
    once 0 -d --after p_1 store true
    at_time 7200 1 --check store
}

@test "a doubt marks a stream: dead letters that cannot be read, or a link that leads nowhere" {
    mkdir -p all/a/.hypermass
    ln -s "$T/unmounted" all/b
    exits 1 hm-consume --check all
    has "$out" "! b" "No such file"
    once 0 --dead-letter dead in true
    unprivileged
    chmod 0 dead
    exits 1 "${user[@]}" hm-consume --check in
    has "$out" "dead letters cannot be read"
}

@test "a name is never cut out of our own message" {
    exits 1 hm-consume --check 'nope;x'
    has "$out" "! nope;x" "No such file"
}

@test "a directory of streams stands for them, and is the default" {
    mkdir -p hypermass/subscriptions/{notes,b/.hypermass}
    export HOME=$T
    exits 0 hm-consume --status
    grep -E '^  .*b +stopped' <<<"$out"
    is_well
    ln -s "$T/in" hypermass/subscriptions/c
    put p_1.json
    once 1 in false
    exits 1 hm-consume --check
    has "$out" "in " halted
    exits 0 hm-consume --status --json hypermass/subscriptions
    same "$(jq .needsPerson <<<"$out" | words)" "false true"

    once 0 hypermass/subscriptions true
    has "$err" "wrong directory?" "Give one of them"
    exits 1 hm-consume --check
    touch hypermass/subscriptions/p_1.json
    is_well
}

@test "a stream that may not be read does not drop out of its directory" {
    mkdir -p all/{a,b}/.hypermass
    unprivileged
    chmod 0 all/b
    exits 1 "${user[@]}" hm-consume --check all
    has "$out" "! b" "Permission denied"
}

@test "it takes no option of a consumer, and only a real DURATION" {
    exits 2 hm-consume --check --once in
    exits 2 hm-consume --check --status in
    exits 2 hm-consume --check=soon in
    exits 2 hm-consume --check= in
}
