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
    export HM_CONSUME_DIR=$T/hypermass/subscriptions/$STREAM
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
    cron[-1]=$(sed -n 's/^0 \* \* \* \* //p' "$ROOT/contrib/crontab")
    exits 1 "${cron[@]}"
    has "$out" halted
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
    script hm-consume <<<'exit 2'
    not hm-metrics hm.prom in
    has "$(<hm.prom)" 'running{stream="in"} 1'
    same "$(echo hm.prom*)" hm.prom
}

@test "hm-metrics makes one call, survives a bad DIR, and tells equal names apart" {
    need promtool
    mkdir -p a/orders b/orders
    put p_{1..3}.json
    echo 1 | tee fail.p_{2,3}
    once 1 --dead-letter dead --dead-letter-limit 1 in note
    touch in/aside-p_0.json
    script hm-consume <<<'echo call >>calls; exec "$HM_BUILD/hm-consume" "$@"'
    # This zone is always in summer time.
    TZ=AAA-10BBB,J1/0,J365/25 exits 0 hm-metrics hm.prom nowhere in/ {a,b}/orders
    same "$(<calls)$out$err" call
    promtool check metrics <hm.prom
    has "$(<hm.prom)" 'readable{stream="nowhere"} 0' 'readable{stream="in"} 1' \
        'state{stream="in",state="halted"} 1' 'state{stream="in",state="idle"} 0' \
        'needs_person{stream="nowhere"} 1' 'needs_person{stream="in"} 1' \
        'dead_letters{stream="in"} 1' 'set_aside_entries{stream="in"} 1' \
        "running{stream=\"$T/a/orders\"} 0" "running{stream=\"$T/b/orders\"} 0"
    success=$(sed -n 's/.*last_success_timestamp_seconds{stream="in"} //p' hm.prom)
    ((success <= EPOCHSECONDS && success > EPOCHSECONDS - 600))
    hm-metrics hm.prom nowhere
    has "$(<hm.prom)" 'readable{stream="nowhere"} 0'
}

@test "the cron line of hm-metrics finds both programs" {
    make_home
    cp "$ROOT/contrib/hm-metrics" bin
    command=$(sed -n 's/^# *\* \* \* \* \* //p' bin/hm-metrics)
    search=$(sed -n 's/^# *PATH=//p' bin/hm-metrics)
    exits 0 env -i HOME="$T" PATH="${search/\/usr\/local\/bin/$HM_BUILD}" sh -c \
        "${command/\/var\/lib\/prometheus\/node-exporter/$T}"
    has "$(<hm.prom)" 'readable{stream="in"} 1'
}

@test "each alert rule fires on its own trouble, and uses metrics that exist" {
    need promtool
    cp "$ROOT/contrib/alerts.yml" .
    promtool check rules alerts.yml
    hm-metrics hm.prom in
    while read -r metric; do grep "^$metric{" hm.prom; done < <(grep -o 'hm_consume_[a-z_]*' alerts.yml)
    cat >test.yml <<'END'
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'hm_consume_readable{stream="well"}', values: 1x30}
      - {series: 'hm_consume_state{stream="well",state="halted"}', values: 0x30}
      - {series: 'hm_consume_oldest_age_seconds{stream="well"}', values: 5x30}
      - {series: 'hm_consume_state{stream="a",state="halted"}', values: 1x30}
      - {series: 'hm_consume_oldest_age_seconds{stream="b"}', values: 2000x30}
      - {series: 'hm_consume_dead_letters{stream="c"}', values: 1x30}
      - {series: 'hm_consume_set_aside_entries{stream="c"}', values: 0x30}
      - {series: 'hm_consume_needs_person{stream="d"}', values: 1x30}
      - {series: 'hm_consume_needs_person{stream="well"}', values: 0x30}
      - {series: 'node_textfile_mtime_seconds{file="/x/hm.prom"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, stream) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="HmConsumeHalted",stream="a"}', value: 1}
          - {labels: '{alertname="HmConsumeBehind",stream="b"}', value: 1}
          - {labels: '{alertname="HmConsumeEntriesPutAside",stream="c"}', value: 1}
          - {labels: '{alertname="HmConsumeNeedsPerson",stream="d"}', value: 1}
          - {labels: '{alertname="HmConsumeMetricsStale"}', value: 1}
END
    promtool test rules test.yml
}
