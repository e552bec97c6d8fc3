# tests/project/mutants.bats shows that race.py fails without the protection.
load ../support/helpers

@test "entries that arrive during a listing keep their order, with events" {
    same "$(python3 "$SUPPORT/race.py" $((10 * HM_TEST_SCALE)))" 0
}

@test "entries that arrive during a listing keep their order, with --poll" {
    same "$(python3 "$SUPPORT/race.py" $((10 * HM_TEST_SCALE)) --poll)" 0
}

make_dir_large() {
    python3 -c '
for number in range(2000):
    open(f"in/.{number:0252}", "w").close()'
}

@test "a large idle directory is no longer listed, yet polling still finds an arrival" {
    need strace
    make_dir_large
    ASAN_OPTIONS=detect_leaks=0 spawn run strace -o trace -e trace=getdents64,poll,ppoll \
        hm-consume --poll -i 20ms --count 1 in note
    await eval '(($(tail -n 20 trace | grep -c poll) == 20))'
    put p_1.json
    ends 0
    logged p_1
}

@test "a change in a large directory is listed, however old it is when first seen" {
    make_dir_large
    put p_1.json
    start --poll -i 300ms --count 4 in note
    for number in 2 3 4; do
        await holds in
        put "p_$number.json"
    done
    ends 0
    logged p_1 p_2 p_3 p_4

    # Here no commit changes DIR afterwards. The sleep lets the change age.
    put p_5.json
    once 0 --keep --poll in -c 'cat; test -e in/p_6.json || echo p_6 >in/p_6.json; sleep 0.1'
    printed p_5 p_6
}

@test "requeueing against a consumer that fails each letter at once loses none" {
    for dest in dead "$FAR/dead"; do
        put p_1.json p_3.json
        put_folder p_2
        start -q -i 5ms -j 3 --dead-letter "$dest" --dead-letter-limit 99999 in false
        await holds "$dest" p_1.json p_2 p_3.json
        for ((round = 0; round < 60 * HM_TEST_SCALE; round++)); do
            # A copy that is back in DIR, as after a killed requeue, lets each side see a duplicate.
            echo p_1 >copy
            ((round % 2)) || ln copy in/p_1.json 2>/dev/null || true
            rm copy
            hm-consume --requeue in >>moved
        done
        await holds in
        kill "$pid"
        ends 143
        (($(wc -l <moved) > 10))
        requeue_all=$(hm-consume --requeue in | words)
        same "$requeue_all" "p_1.json p_2 p_3.json"
        once 0 in cat
        printed p_1 p_2 p_3
        rm moved
    done
}

@test "--redo against a consumer that is freeing brings back whole folders, and owns up to the rest" {
    PYTHONPATH=$SUPPORT python3 -c '
from producer import HOME, files_of, put
for number in range(400):
    put(HOME / "stock", f"p_{number:03}", files_of(f"p_{number:03}", b"x"))'
    split=0
    for ((round = 0; round < 6 * HM_TEST_SCALE; round++)); do
        rm -rf in
        cp -r stock in
        once 0 -b 400 in cat '{}'
        # This one finds it all a week old. The redo has its list by the time that the freeing begins.
        spawn redo setsid env "${injected[@]}" INJECT="rename:$((round * 20 + 1)):-$(kill -l STOP)" hm-consume --redo 1h in
        redo=$pid
        await eval '[[ $(ps -o stat= -p $redo) == T* ]]'
        INJECT_WALL=700000 INJECT_PATH=/freed. start_paused rename:2 --once --before p_ in true
        kill -CONT "$redo" "$pid"
        ends 0
        await is_dead "$redo"
        count=$(names in | wc -w)
        ends $((count == 400 ? 0 : 6)) "$redo"
        same "$(words redo.out)" "$(names in)"
        exits 0 hm-consume --keep -b 400 in cat '{}'
        same "${#out} $(find in/p_* -type f 2>/dev/null | wc -l)" "$count $((2 * count))"
        split=$((split + (count > round * 20 && count < 400)))
    done
    echo "# $split races were split between the two" >&3
    ((split > 0))
}
