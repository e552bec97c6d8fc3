load support/helpers

@test "a large copy and a large output under --jobs stay under 10 MiB" {
    need /usr/bin/time
    truncate -s 30M in/p_1.json
    /usr/bin/time -f %M -o peak hm-consume --once -j 2 -a "$FAR" in cat >got
    cmp got "$FAR/p_1.json"
    (($(<peak) < 10240))
}

@test "an idle consumer makes no call of any kind between its looks, on any thread" {
    need strace
    put_folder p_1
    spawn run strace -f -o trace hm-consume -i 1h in true
    await holds in
    await test -d in/.hm-consume/trash
    await grep -E 'poll\(.*(35[0-9]{5}|3600000|tv_sec=3[56][0-9]{2})' trace
    # Other runs, which wait to retry, let the time pass: first for the threads, then for a tick.
    mkdir -p other/.hypermass
    echo >other/p_1.json
    exits 1 hm-consume -r 1 --retry-delay 200ms other false
    calls=$(wc -l <trace)
    exits 1 hm-consume -r 1 --retry-delay 1.2 other false
    same "$(wc -l <trace)" "$calls"
    kill "$(hm-consume --status --json in | jq .pid)"
    ends 143
}

@test "a batch of 10,000 folders, with the next one prepared, stays under 40 MiB" {
    need /usr/bin/time
    PYTHONPATH=$SUPPORT python3 -c '
from producer import FAR, files_of, put
for number in range(21000):
    put(FAR, f"p_{number:027}", files_of(f"p_{number:027}", b"x"))'
    exits 0 /usr/bin/time -f %M -o peak hm-consume --once --batch 10000 "$FAR" cat '{}'
    same ${#out} 21000
    (($(<peak) < 40960))
}

@test "a stack limit of 128 KiB is enough" {
    put_folder p_1 p_2
    echo 1 >fail.p_2
    exits 1 bash -c 'ulimit -s 128; exec hm-consume --once -v -j 2 -a "$FAR" in sh -c "cat; note"'
    printed p_1
    has "$err" halted
}

@test "256 KiB of stack is enough for the deepest metadata.json" {
    put_folder p_1
    sed -i "1a \"deep\": $(printf '[%.0s' {1..998})$(printf ']%.0s' {1..998})," in/p_1/metadata.json
    exits 0 bash -c 'ulimit -s 256; hm-consume --status in && exec hm-consume --once -a "$FAR" in true'
    holds in
}
