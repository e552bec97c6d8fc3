load support/helpers

@test "--jobs starts that many, in order, and commits each as it succeeds" {
    put p_{1..5}.json
    start --once --jobs 3 in gate
    await test -e at.p_1 -a -e at.p_2 -a -e at.p_3
    status_is '[.inFlight[].payloadId] == ["p_1", "p_2", "p_3"]'
    touch go.p_2
    await_file at.p_4
    holds in p_{1,3,4,5}.json
    status_is '[.inFlight[].payloadId] | sort == ["p_1", "p_3", "p_4"]'
    touch go
    ends 0
    same "$(sort log | words)" "$(echo p_{1..5})"
}

@test "on a failure nothing new starts, the others finish, and the first failure gives the status" {
    put p_1.json p_2.json p_5.json
    mkdir in/p_3
    echo 1 >fail.p_1
    start --once -j 3 in gate
    await grep "p_3: " run.err
    touch go
    ends 3
    has "$(<run.err)" "p_1.json: gate exited"
    holds in p_1.json p_3 p_5.json
}

@test "each handler's output comes in one piece, and a failed one's is dropped" {
    put p_{1..6}.json
    exits 1 hm-consume -j 6 in -c \
        'for _ in 1 2 3; do printf "$HM_PAYLOAD_ID\n%.0s" {1..30000}; done; [[ $1 != *6.json ]]'
    same "$(uniq -c <<<"$out" | sort | tr -s ' \n' ' ')" "$(printf ' 90000 p_%d' 1 2 3 4 5) "
}

@test "output to /dev/stdout is kept whole as well" {
    put p_1.json
    once 0 -j 2 in -c 'echo one; echo two >/dev/stdout; echo three'
    printed one two three
}

@test "output that cannot be passed on keeps the entry" {
    put p_1.json
    exits 4 sh -c 'exec hm-consume --once -j 2 in cat >/dev/full'
    has "$err" "standard output" "No space left"
    holds in p_1.json
}

@test "a reader that stalls holds up the commit, but not a second signal" {
    head -c 1000000 /dev/zero >in/p_1.json
    mkfifo run.out
    exec {reader}<>run.out
    start -j 2 in cat
    read -r -d '' -u "$reader"
    await insist TERM
    ends 143
    holds in p_1.json
}

@test "with one job, output is passed on as it comes" {
    put p_1.json
    start -j 1 in -c 'cat; gate'
    await grep p_1 run.out
    holds in p_1.json
}

@test "a background process that holds the handler's stdout blocks nothing" {
    put p_1.json
    once 0 -j 2 in -c 'cat; linger child 2>/dev/null &'
    printed p_1
}

@test "--count is not overshot" {
    put p_{1..6}.json
    once 0 -j 4 --count 3 in true
    holds in p_{4..6}.json
}

@test "nothing new starts while an entry waits for its retry" {
    put p_{1..3}.json
    echo 1 >fail.p_1
    touch go.p_1 go.p_3
    start -j 2 -r 1 --retry-delay 1h in gate
    await grep "trying again" run.err
    touch go.p_2
    await holds in p_1.json p_3.json
    kill "$pid"
    ends 143
    [[ ! -e at.p_3 ]]
}

@test "a signal lets every running handler finish" {
    put p_{1..3}.json
    start -j 2 in gate
    await test -e at.p_1 -a -e at.p_2
    kill "$pid"
    touch go
    ends 143
    holds in p_3.json
}

@test "polling does not start an entry that is in flight again" {
    put p_1.json
    start -j 3 --poll -i 1ms --count 3 in gate
    touch go.p_2 go.p_3
    for name in p_2.json p_3.json; do
        put $name
        await holds in p_1.json
    done
    touch go
    ends 0
    logged p_2 p_3 p_1
}

@test "a timeout ends only its own handler" {
    put p_{1..4}.json
    touch go.p_{2..4}
    once 6 -j 2 -t 2 --dead-letter dead -a "$FAR" in gate
    holds dead p_1.json
    holds "$FAR" p_{2..4}.json
}

@test "when the system refuses another process, a job waits for a running one to end" {
    put p_{1..4}.json
    eagain=11
    spawn run env "${injected[@]}" INJECT=fork:3:$eagain hm-consume --once -j 4 in gate
    await grep '^!fork' trace
    await test -e at.p_1 -a -e at.p_2
    same "$(grep -c fork trace)" 3
    touch go
    ends 0
    same "$(sort log | words)$(<run.err)" "p_1 p_2 p_3 p_4"
}
