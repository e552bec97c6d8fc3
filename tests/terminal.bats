load support/helpers

ERASE=$'\r\e[K'

on_terminal() { spawn run env TERM=xterm python3 "$SUPPORT/terminal.py" "$@"; }

backlog() {
    put p_{1..4}.json
    touch go.p_1
}

@test "a long backlog shows one updating line, which is cleared at the end" {
    backlog
    on_terminal 80 'hm-consume --once in gate >/dev/null'
    await grep -E '1 done, 3 remaining, [0-9.]+/min, [0-9.]+s left' screen
    touch go.p_2
    await grep '2 done, 2 remaining' screen
    touch go
    ends 0
    same "$(wc -l <screen)" 0
    [[ $(tr -d " " <screen) == *"left$ERASE" ]]
}

@test "the line fits the width, and clears itself before a message" {
    backlog
    echo 1 >fail.p_2
    on_terminal 24 'hm-consume --once in gate >/dev/null'
    await grep remaining screen
    touch go
    ends 1
    [[ $(<screen) =~ 1\ done,\ 3\ remaining.{5}$'\r' ]]
    has "$(<screen)" "${ERASE}hm-consume: p_2.json: gate exited"
}

@test "there is no line in a log, under --quiet, on a dumb terminal or beside the handler's output" {
    script slowly <<'END'
# Outlasts the line of a consumer that started after all of these.
touch "$T/waiting.$PPID"
until [[ -e $T/go || ! -d $T ]]; do sleep 0.01; done
END
    put p_1.json
    on_terminal 80 'k="hm-consume --keep in"
        $k slowly >/dev/null 2>log &
        $k -q slowly >/dev/null &
        TERM=dumb $k slowly >/dev/null &
        $k slowly &
        until (($(ls waiting.* 2>/dev/null | wc -l) == 4)); do sleep 0.01; done
        touch go.p_1; echo p_2 >in/p_2.json; $k gate >/dev/null; wait'
    await grep "1 done" screen
    touch go
    ends 0
    lacks "$(<screen)" "0 done"
    lacks "$(<log)" remaining
}

@test "a background job draws no line, also from a container that cannot see the foreground" {
    need_namespaces
    backlog
    touch go.p_2
    # timeout gives its command a process group inside the container.
    on_terminal 80 'set -m
        hm-consume --keep --after p_1 in gate >/dev/null &
        unshare -rpf timeout 1h hm-consume --keep --after p_1 in gate >/dev/null &
        until (($(grep -c p_2 log) == 2)); do sleep 0.01; done 2>/dev/null
        hm-consume --keep in gate >/dev/null; wait'
    await grep "2 done" screen
    touch go
    ends 0
    lacks "$(<screen)" "1 done, 2 remaining"
}

@test "Ctrl-C does not reach the handler, and says what we wait for" {
    put p_1.json p_2.json
    on_terminal 80 'exec hm-consume in gate'
    await_file at.p_1
    printf '\003' >keys
    await grep "waiting for p_1.json" screen
    touch go
    ends 130
    logged p_1
    holds in p_2.json
}

@test "a prompt on /dev/tty fails at once" {
    put p_1.json
    on_terminal 80 'hm-consume --once in -c "read -r </dev/tty"'
    ends 1
    has "$(<screen)" /dev/tty
}

@test "a handler's errors start on a row of their own, below the line" {
    need tmux
    backlog
    tmux=(tmux -S "$T/tmux" -f /dev/null)
    spawn server "${tmux[@]}" -D
    await test -S tmux
    "${tmux[@]}" new-session -d -x 60 -y 20 bash -c \
        "PATH='$PATH' hm-consume --once in -c 'gate; echo oops >&2' >/dev/null; linger shell"
    await eval '"${tmux[@]}" capture-pane -p | grep remaining'
    touch go
    await_file shell
    await eval '[[ $("${tmux[@]}" capture-pane -p | grep -cx oops) == 4 ]]'
    "${tmux[@]}" kill-server
}
