# For builds that look processes up in /proc, and so see a handler's whole session.
load support/helpers

@test "a timeout also ends a child that has made its own process group" {
    put p_1.json
    once 1 --timeout 1 in -c 'set -m; linger child & wait'
    await is_dead "$(<child)"
}

@test "a successor also waits for such a child" {
    put p_1.json
    start in -c 'set -m; linger child & kill -KILL $PPID'
    ends 137
    await_file child
    once 5 --timeout 50ms in true
    rm child
    once 0 in true
}

@test "a recorded pid that now belongs to another process blocks nothing" {
    spawn stranger setsid linger stranger
    await_file stranger
    put p_1.json
    python3 "$SUPPORT/state_v1.py" in --flight "$(<stranger)"
    once 0 in cat
    same "$out$err" p_1
}

@test "nor does it in a container, where that process's session has no number" {
    need_namespaces
    put p_1.json
    script inside <<'END'
set -em
linger stranger &
(($(ps -o sid= -p $!) == 0))
python3 "$1/state_v1.py" in --flight $!
hm-consume --once --if-locked skip in cat
END
    exits 0 unshare -rpf --mount-proc --kill-child inside "$SUPPORT"
    same "$out$err" p_1
}

@test "a restarted container does not wait for a pid of its former life" {
    need_namespaces
    put p_1.json
    spawn run unshare -rpf --mount-proc --kill-child hm-consume in gate
    await_file at.p_1
    kill -KILL "$pid"
    ends 137
    await status_is '.running | not'
    once 0 in cat
    same "$out$err" p_1
}

@test "stopping many jobs lists /proc a few times, and not once for each" {
    ulimit -c 0
    put p_{100..199}.json
    start_warped -j 100 in sleep 1000
    await status_is '.inFlight | length == 100'
    kill -QUIT "$pid"
    ends 131
    # Listed once for each handler, /proc would be read at least 100 times, three times over.
    (($(grep -c $'^open\t/proc\t' trace) < 100))
    (($(grep -c $'^open\t/proc/[0-9]*/stat' trace) < 2000))
}

@test "a timeout kills a forking process group of its own before the retry starts" {
    put p_1.json
    script breed <<'END'
trap '' TERM
echo $$ >group
for _ in {1..400}; do sleep 60 & done
wait
END
    once 0 -t 150ms --kill-after 1ms -r 1 --retry-delay 1ms in -c '
        ((HM_ATTEMPT == 1)) || exec cp /dev/null retried
        set -m; breed & wait'
    same "$(ps -e -o pgid= -o stat= | awk -v group="$(<group)" '$1 == group && $2 !~ /Z/')" ""
}
