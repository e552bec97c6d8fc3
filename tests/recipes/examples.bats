# Runs what the documents show.
load ../support/helpers

# A home with the stream, the files and the scripts that the examples speak of.
make_home() {
    export HOME=$T dir=$T/hypermass/subscriptions/_254gGE43g
    echo '{"rows": [1, 2]}' >sample.json
    mkdir contrib
    ln -s "$ROOT/contrib/hm-feed" contrib
    rm -r in
    ln -s "$dir" in
    script load.py <<<'grep -q rows "$@" && echo load >>log'
    script insert <<<'grep -q 2 && echo insert >>log'
    script import <<<'grep -q rows "${1#--file=}" && echo import >>log'
    mv bin/* .
    # An example that follows the stream would never end.
    script hm-consume <<<'[[ $1 == --@(status|check|requeue|redo) ]] || set -- --once "$@"; exec "$HM_BUILD/hm-consume" "$@"'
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

@test "the README's jobs run, and --redo brings their payloads back" {
    make_home
    run_each < <(sed -n '/^Your command/,/^Installing/s/^    //p' "$ROOT/README")
    logged load load
    same "$(names "$dir" | wc -w)" 3
}

@test "so do its next steps" {
    make_home
    run_each < <(sed -n '/^Next steps/,/^Which mode/s/^    //p' "$ROOT/README")
    logged load load load load
    [[ -n $(names "$dir.done") ]]
}

@test "the manual's examples run" {
    make_home
    run_each < <(literals <"$ROOT/man/hm-consume.1")
    logged load insert import
}

# section HEADING [STATUS]: runs its examples from hm-consume(7).
section() {
    exits "${2:-0}" bash -ec "$(sed -n "/^\.Sh $1/,/^\.Sh/p" "$ROOT/man/hm-consume.7" | literals)"
}

@test "from the manual alone, a poison payload dies, is reported, and after a fix is archived" {
    make_home
    script hm-consume <<<'[[ $1 == --@(status|check|requeue|redo) ]] || set -- --once --retry-delay 1ms "$@"
        exec "$HM_BUILD/hm-consume" "$@"'
    echo '{}' >poison.json
    poison=$(hm-feed --id p_001m4dh7t0hh8xpngcphahtex2g "$dir" poison.json)
    touch -d 2026-10-08 "$dir/$poison"
    printf '#!/usr/bin/env python3\nimport json\njson.loads(input())["rows"]\n' >load.py
    section "SETTING A STREAM UP" 6
    section "WATCHING IT" 1
    has "$out" "1 dead letter" "KeyError: 'rows'" --requeue

    install "$SUPPORT/bin/note" new.py
    section "DEPLOYING A HANDLER"
    section "REPAIRING DEAD LETTERS"
    has "$out" "KeyError: 'rows'"
    section "SETTING A STREAM UP"
    holds "$dir.done" "$poison"
    section "WATCHING IT"
    section "HALTS, REPLAYS AND BACKFILLS"
    logged "${poison%.*}"{,,}
}

@test "the protocol page's worker runs" {
    literals <"$ROOT/man/hm-consume-worker.7" >worker.py
    put p_1.json p_22.json
    once 0 --worker in python3 worker.py
    printed 4 bytes 5 bytes
}

@test "the demo shows order, a halt, the resume and a redo" {
    exits 0 "$ROOT/contrib/demo"
    same "$(grep -oE '"item": "[a-z]+"|exit status 1' <<<"$out" | sed 's/.*: //' | words)" \
        '"apples" "bread" exit status 1 "cheese" "dates" "apples" "bread" "cheese" "dates"'
    same "$(grep -c '^out/p_.*json:{"ITEM"' <<<"$out")" 4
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

@test "hm-feed's ids sort by time among real ones, with BusyBox's tools and a clock of seconds" {
    need busybox
    script date <<<'[[ $1 == +%s ]] && echo "$NOW" || busybox date "$@"'
    for tool in base64 cat mkdir mktemp mv rm wc; do ln -s "$(command -v busybox)" "bin/$tool"; done
    echo 1 >a.txt
    # The time in this real id is 2026-10-08T10:34:11.857Z.
    real=p_001m4dh7t0hh8xpngcphahtex2g
    {
        NOW=1791455651 hm-feed in a.txt a.txt
        NOW=1791455651 hm-feed --folder in a.txt
        echo $real
        NOW=1791455652 hm-feed in a.txt
    } >fed
    sort -c fed
    same "$(grep -cE '^p_0[0-9a-hjkmnp-tv-z]{26}(\.txt)?$' fed)" 5
    once 0 in cat
    printed 1 1 1 1
}
