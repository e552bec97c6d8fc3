# The shipped crontab under a real cron, and the shipped unit under a real systemd.
load ../support/helpers

under_cron() {
    local stream=hypermass/subscriptions/_254gGE43g
    overlay /etc /usr/sbin /usr/local/bin
    mount -t tmpfs none /var/spool
    # faketime leaves its semaphores there.
    mount -t tmpfs none /dev/shm
    mount -t tmpfs none /run
    rm -rf /etc/crontab /etc/cron.d/* /usr/sbin/sendmail
    printf '#!/bin/sh\ncat >>"%s/mail"\n' "$T" >/usr/sbin/sendmail
    chmod +x /usr/sbin/sendmail
    # Only to count the runs.
    printf '#!/bin/sh\n"%s/bin/hm-consume" "$@"; set -- $?; echo "$1" >>"%s/runs"; exit "$1"\n' \
        "$T" "$T" >/usr/local/bin/hm-consume
    chmod +x /usr/local/bin/hm-consume
    mkdir -p "${stream%/*}" /var/spool/cron/crontabs
    ln -s "$T/in" $stream
    script load <<<"export T=$T PATH=$T/bin:\$PATH; gate || ! echo 'no such table' >&2"
    add_tester
    crontab -u tester "$ROOT/contrib/crontab"

    put p_1.json
    spawn cron faketime -f '+0 x60' cron -f
    await_file at.p_1
    await grep -x 0 runs
    holds in p_1.json
    touch go
    await holds in
    await eval '(($(wc -l <runs) >= 4))'
    logged p_1
    [[ ! -e mail ]]

    echo 1 >fail.p_2
    put p_2.json
    await grep aside-p_2.json mail
    has "$(<mail)" "To: tester" "no such table" halted
    await status_is '.state == "halted" and .lastFailure.stderr == "no such table\n"'
}

@test "under cron it is silent on success and on overlap, and mails a halt" {
    need cron crontab faketime
    isolated under_cron
}

ctl() {
    "${user[@]}" systemctl --user "$@"
}

unit_has() {
    [[ $(ctl show --value -p "$2" "hm-consume@$1") == "$3" ]]
}

start_user_manager() {
    overlay /etc
    mount -t tmpfs none /run
    mount -t tmpfs none /var/log
    mount -t cgroup2 none /sys/fs/cgroup
    mkdir -p /run/systemd/system /run/user/54321 .config/{hm-consume,systemd/user/hm-consume@.service.d}
    cp stage/*/*/share/systemd/user/*.service .config/systemd/user
    printf '[Service]\nRestartSec=200ms\n' >.config/systemd/user/hm-consume@.service.d/quick.conf
    add_tester
    chown -R tester /run/user/54321 /sys/fs/cgroup
    export HOME=$T XDG_RUNTIME_DIR=/run/user/54321
    unset XDG_CONFIG_HOME DBUS_SESSION_BUS_ADDRESS
    spawn journal /lib/systemd/systemd-journald
    await test -S /run/systemd/journal/stdout
    # Without the default target, so that none of this machine's user services start.
    printf '[Unit]\nDefaultDependencies=no\n' | tee .config/systemd/user/{bare,basic}.target >/dev/null
    spawn manager "${user[@]}" /lib/systemd/systemd --user --unit=bare.target
    await ctl is-active bare.target
}

under_systemd() {
    mkdir -p .config/hm-consume hypermass/subscriptions
    script load <<<"export PATH=$T/bin:\$PATH; gate || ! echo 'no such table' >&2"
    ln -s "$T/bin/load" .config/hm-consume/_1
    # A file as the first release documented it.
    printf 'T=%s\nOPTIONS=--archive %s/store\n' "$T" "$T" >.config/hm-consume/_1.env
    start_user_manager

    # It starts before DIR exists, and may exit before systemd has seen the start succeed.
    ctl start --no-block hm-consume@_1
    await unit_has _1 ExecMainStatus 4
    await not unit_has _1 NRestarts 0
    put p_1.json p_2.json
    ln -s "$T/in" hypermass/subscriptions/_1
    await_file at.p_1

    # A stop lets the handler finish.
    ctl stop --no-block hm-consume@_1
    await state_is stopping
    touch go.p_1
    await unit_has _1 ActiveState inactive
    holds store p_1.json

    # A kill restarts it.
    ctl start hm-consume@_1
    await_file at.p_2
    rm at.p_2
    kill -KILL "$(ctl show --value -p MainPID hm-consume@_1)"
    await_file at.p_2

    # A halt stays down.
    echo 1 >fail.p_2
    touch go
    await unit_has _1 ActiveState failed
    unit_has _1 ExecMainStatus 1
    status_is '.state == "halted" and .lastFailure.stderr == "no such table\n"'
    await eval 'journalctl -D /run/log/journal | grep "no such table"'

    # Another instance names its DIR, takes batches, and outlives a handler that is killed.
    unit_has _1 OOMPolicy continue
    mv in "my data"
    script batch <<<"((HM_ATTEMPT > 1)) || kill -KILL \$\$; cat \"\$@\" >$T/loaded"
    ln -s "$T/bin/batch" .config/hm-consume/_2
    printf 'OPTIONS=-b 9 -r 1 --retry-delay 1ms\nHM_CONSUME_DIR=%s/my data\nHM_CONSUME_ARGS={}\n' "$T" \
        >.config/hm-consume/_2.env
    ctl start hm-consume@_2
    await grep p_2 loaded
    unit_has _2 NRestarts 0
}

with_drop_in() {
    mkdir -p .config/{hm-consume,systemd/user/hm-consume@.service.d} hypermass/subscriptions/_{1,2,3}/.hypermass share
    cp stage/*/*/share/doc/hm-consume/examples/recommended.conf .config/systemd/user/hm-consume@.service.d
    script load <<<'[[ $(cat) == good ]]'
    for id in _1 _2 _3; do
        ln -s "$T/bin/load" .config/hm-consume/$id
        echo good >hypermass/subscriptions/$id/p_1.json
    done
    echo bad >hypermass/subscriptions/_2/p_2.json
    printf 'OPTIONS=--retry-delay 1ms\nHM_CONSUME_DEAD_LETTER=%s/my dead\n' "$T" >.config/hm-consume/_2.env
    echo "HM_CONSUME_ARCHIVE=$T/share/store" >.config/hm-consume/_3.env
    mkdir .config/systemd/user/hm-consume@_3.service.d
    sed "s|^#\(ExecStartPre=.* \).*|\1$T/share|" .config/systemd/user/*@.service.d/recommended.conf \
        >.config/systemd/user/hm-consume@_3.service.d/recommended.conf
    start_user_manager

    ctl enable --now hm-consume@_1 hm-consume@_2
    await holds hypermass/archive/_1 p_1.json
    await holds "my dead" p_2.json
    holds hypermass/archive/_2 p_1.json

    not ctl start hm-consume@_3
    [[ ! -e share/store ]]
    mount -t tmpfs none share
    await holds share/store p_1.json

    # The share goes. The restarts that follow must not archive on the local disk.
    umount -l share
    echo good >p_2.json
    mv p_2.json hypermass/subscriptions/_3
    restarts=$(ctl show --value -p NRestarts hm-consume@_3)
    await eval '(($(ctl show --value -p NRestarts hm-consume@_3) > restarts + 1))'
    [[ ! -e share/store ]]
    holds hypermass/subscriptions/_3 p_2.json
}

# Moves this process to a control group, which becomes the root of all that it sees.
in_cgroup() {
    echo $$ >"$1/cgroup.procs"
    unshare --cgroup bash -Eec "source '$SUPPORT/helpers.bash'; $(declare -f ctl unit_has start_user_manager "$2")
        started=(); trap 'echo failed: \$BASH_COMMAND >&2' ERR; $2"
}

with_systemd() {
    need_root
    [[ -x /lib/systemd/systemd ]] || unavailable systemd
    hierarchy=$(findmnt -nt cgroup2 -o TARGET | head -n 1)
    [[ -n $hierarchy ]] || unavailable cgroup2
    make -s -C "$HM_BUILD" install DESTDIR="$T/stage" bindir="$T/bin" >/dev/null
    group=$(mktemp -d "$hierarchy/hm-test.XXXXXX")
    chmod 755 "$group"
    status=0
    isolated in_cgroup "$group" "$1" || status=$?
    await find "$group" -depth -type d -delete
    same $status 0
}

@test "under systemd it waits for DIR, stops gently, restarts after a kill, and a halt stays down" {
    with_systemd under_systemd
}

@test "the drop-in gives each stream its own archive and dead letters, and can wait for a share" {
    with_systemd with_drop_in
}
