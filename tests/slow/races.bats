# tests/project/mutants.bats shows that race.py fails without the protection.
load ../support/helpers

@test "entries that arrive during a listing keep their order, with events" {
    same "$(python3 "$SUPPORT/race.py" $((10 * HM_TEST_SCALE)))" 0
}

@test "entries that arrive during a listing keep their order, with --poll" {
    same "$(python3 "$SUPPORT/race.py" $((10 * HM_TEST_SCALE)) --poll)" 0
}

@test "a large idle directory is no longer listed, yet polling still finds an arrival" {
    need strace
    python3 -c '
for number in range(2000):
    open(f"in/.{number:0252}", "w").close()'
    ASAN_OPTIONS=detect_leaks=0 spawn run strace -o trace -e trace=getdents64,poll,ppoll \
        hm-consume --poll -i 20ms --count 1 in note
    await eval '(($(tail -n 20 trace | grep -c poll) == 20))'
    put p_1.json
    ends 0
    logged p_1
}
