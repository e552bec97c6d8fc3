# tests/project/mutants.bats shows that these fail without the protection.
load support/helpers

@test "entries that arrive during a listing keep their order, with events" {
    same "$(python3 "$SUPPORT/race.py" $((10 * HM_TEST_SCALE)))" 0
}

@test "entries that arrive during a listing keep their order, with --poll" {
    same "$(python3 "$SUPPORT/race.py" $((10 * HM_TEST_SCALE)) --poll)" 0
}
