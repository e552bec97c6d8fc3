load support/helpers

@test "a large copy and a large output under --jobs stay under 10 MiB" {
    need /usr/bin/time
    truncate -s 30M in/p_1.json
    /usr/bin/time -f %M -o peak hm-consume --once -j 2 -a "$FAR" in cat >got
    cmp got "$FAR/p_1.json"
    (($(<peak) < 10240))
}

@test "an idle consumer makes no call between its looks" {
    need strace
    put_folder p_1
    spawn run strace -o trace -e trace=poll,ppoll hm-consume -i 1h in true
    await holds in
    await sleeps_for_the_hour
    kill "$(hm-consume --status --json in | jq .pid)"
    ends 143
    (($(wc -l <trace) < 50))
}

@test "a stack limit of 128 KiB is enough" {
    put_folder p_1 p_2
    echo 1 >fail.p_2
    exits 1 bash -c 'ulimit -s 128; exec hm-consume --once -v -j 2 -a "$FAR" in sh -c "cat; note"'
    printed p_1
    has "$err" halted
}
