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

redo_histories() {
    python3 "$SUPPORT/redo_model.py" >figures || fail "$(<figures)"
}

@test "--redo is exact through replays, dead letters, archives, a full disk and a jumping clock" {
    PATIENCE=$((5 * PATIENCE)) on_tmpfs size=4m,nr_inodes=2000 redo_histories
    sed 's/^/# /' figures >&3
}
