# Runs what the documents show.
load ../support/helpers

# A home with the stream, the files and the scripts that the examples speak of.
make_home() {
    export HOME=$T dir=$T/hypermass/subscriptions/_254gGE43g
    echo '{"rows": [1, 2]}' >sample.json
    mkdir contrib
    ln -s "$ROOT/contrib/hm-feed" contrib
    ln -s "$dir" stream
    script load.py <<<'grep -q rows && echo load >>log'
    script insert <<<'grep -q 2 && echo insert >>log'
    script import <<<'grep -q rows "${1#--file=}" && echo import >>log'
    mv bin/* .
    # An example that follows the stream would never end.
    script hm-consume <<<'[[ $1 == --status ]] || set -- --once "$@"; exec "$HM_BUILD/hm-consume" "$@"'
}

# Runs each command on stdin, with a fresh payload waiting.
run_each() {
    local command
    # Without -r, so that continued lines are joined.
    # shellcheck disable=SC2162
    while read command; do
        [[ $command != '#'* && $command != PATH=* && -n $command ]] || continue
        [[ -n $(names "$dir" 2>/dev/null) ]] || hm-feed --folder "$dir" sample.json
        exits 0 bash -c "${command#'* * * * * '}" </dev/null
    done
}

literals() { sed -n '/^\.Bd -literal/,/^\.Ed/{/^\./d; s/\\e/\\/g; p}' "$ROOT/man/$1"; }

@test "the README's quick start runs" {
    make_home
    run_each < <(sed -n '/^Quick start/,/^Promises/s/^    //p' "$ROOT/README")
    logged load
    [[ -n $(names ~/done) ]]
}

@test "the manual's examples run" {
    make_home
    run_each < <(literals hm-consume.1)
    logged insert import import load load load load load load
}

@test "the protocol page's worker runs" {
    literals hm-consume-worker.7 >worker.py
    put p_1.json p_22.json
    once 0 --worker in python3 worker.py
    printed 4 bytes 5 bytes
}

@test "the demo shows order, a halt and the resume" {
    exits 0 "$ROOT/contrib/demo"
    same "$(grep -oE '"item": "[a-z]+"|exit status 1' <<<"$out" | sed 's/.*: //' | words)" \
        '"apples" "bread" exit status 1 "cheese" "dates"'
}

@test "hm-feed makes ids that sort in order, keeps extensions, and leaves nothing behind" {
    echo 1 >a.tar.gz
    echo 2 >plain
    exits 0 hm-feed new a.tar.gz plain
    same "$(names new)" "$(words <<<"$out")"
    [[ $out == p_*.tar.gz$'\n'p_*.bin ]]
    not hm-feed new absent
    same "$(find new/.hypermass -mindepth 2)" ""
    exits 2 hm-feed --id ../x new plain
}
