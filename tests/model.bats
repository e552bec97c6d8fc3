load support/helpers

play() {
    ulimit -c 0
    driver model "$@"
}

@test "random arrivals, replays, failures, signals and kills keep the promises" {
    play archive
}

@test "they do with retries of both kinds, dead letters, timeouts and --skip-archived" {
    play archive retries dead skip timeout tempfail
}

@test "they do with --jobs and --worker" {
    play jobs worker archive retries dead skip timeout
}

@test "they do when --redo brings entries back" {
    play redo archive jobs retries
}
