# systemd, cron and Prometheus.
load ../support/helpers

STREAM=_254gGE43g

# Makes $T the home of a user whose stream is `in`.
make_home() {
    mkdir -p hypermass/subscriptions .config/hm-consume
    ln -s "$T/in" hypermass/subscriptions/$STREAM
}

install_unit() {
    make -s -C "$HM_BUILD" install DESTDIR="$T/stage" bindir="$HM_BUILD" >/dev/null
    unit=$(find "$T/stage" -path '*/systemd/user/hm-consume@.service')
}

setting() { sed -n "s/^$1=//p" "$unit"; }

@test "systemd-analyze finds nothing wrong with the installed unit" {
    need systemd-analyze
    install_unit
    XDG_RUNTIME_DIR=$T exits 0 systemd-analyze --user verify --man=no "${unit/@/@$STREAM}"
    same "$out$err" ""
}

@test "the unit's command lets a handler finish on stop, and only a system error restarts" {
    make_home
    install_unit
    command=$(setting ExecStart | sed "s|%h|$T|g; s|%E|$T/.config|g; s|%i|$STREAM|g")
    stays_down=" $(setting RestartPreventExitStatus) "
    same "$(setting KillMode) $(setting Restart)" "mixed on-failure"

    exits 127 sh -c "$command"
    ln -s "$SUPPORT/bin/gate" .config/hm-consume/$STREAM
    put p_1.json p_2.json
    OPTIONS="--archive store" spawn run sh -c "exec $command"
    await_file at.p_1
    kill "$pid"
    touch go
    ends 143
    holds store p_1.json
    echo 9 >fail.p_2
    exits 1 sh -c "$command"
    has "$stays_down" " 1 " " 2 " " 3 " " 126 " " 127 "
    mv in gone
    exits 4 sh -c "$command"
    lacks "$stays_down" " 4 "
}

@test "the crontab's command is silent on success and on overlap, and speaks on a halt" {
    make_home
    script load <<<"T=$T PATH=$SUPPORT/bin:\$PATH exec gate"
    command=$(sed -n 's/^\* \* \* \* \* //p' "$ROOT/contrib/crontab")
    lacks "$command" %
    cron=(env -i HOME="$T" LOGNAME=tester SHELL=/bin/sh
        PATH="$HM_BUILD:$(sed -n 's/^PATH=//p' "$ROOT/contrib/crontab")" /bin/sh -c "$command")
    put p_1.json
    spawn first "${cron[@]}"
    await_file at.p_1
    exits 0 "${cron[@]}"
    touch go
    ends 0
    same "$out$err$(cat first.*)" ""
    logged p_1

    put p_2.json
    echo 1 >fail.p_2
    exits 1 "${cron[@]}"
    has "$err" p_2.json halted
}

@test "hm-metrics writes what promtool accepts, for a halted stream and an idle one" {
    need promtool
    put p_1.json p_2.json
    touch -d '-1 hour' in/p_1.json
    once 1 in false
    mkdir 'a"\b'
    hm-metrics hm.prom in 'a"\b'
    promtool check metrics <hm.prom
    has "$(<hm.prom)" 'pending_payloads{stream="in"} 2' 'pending_bytes{stream="in"} 8' \
        'oldest_age_seconds{stream="in"} 36' 'running{stream="in"} 0' 'failing{stream="in"} 1' \
        'failing{stream="a\"\\b"} 0' 'in_flight_seconds{stream="in"} 0'

    start in gate
    await_file at.p_1
    hm-metrics hm.prom in
    has "$(<hm.prom)" 'running{stream="in"} 1'
    not hm-metrics hm.prom nowhere
    has "$(<hm.prom)" 'running{stream="in"} 1'
    same "$(echo hm.prom*)" hm.prom
}
