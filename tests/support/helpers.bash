# shellcheck shell=bash
# Loaded by every test file. A test runs in its own directory $T, on disk, where `in` is an empty
# subscription directory. $FAR is an empty directory on another filesystem.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
SUPPORT=$ROOT/tests/support
: "${HM_BUILD:?run the tests with make check}"

# How long anything may take before it counts as hung.
PATIENCE=${HM_TEST_PATIENCE:-60}

export LC_ALL=C PYTHONDONTWRITEBYTECODE=1
export HM_TEST_SEED=${HM_TEST_SEED:-1} HM_TEST_SCALE=${HM_TEST_SCALE:-1}
# In a coverage build, a run as another user would complain that it cannot save its counts.
export GCOV_ERROR_FILE=/dev/null
# A sanitizer's default status of 1 would pass for a halt.
export ASAN_OPTIONS=exitcode=99:verify_asan_link_order=0 UBSAN_OPTIONS=exitcode=99:halt_on_error=1
export TSAN_OPTIONS=exitcode=99:halt_on_error=1:atexit_sleep_ms=0

setup() {
    umask 022
    T=$(realpath "$(mktemp -d "${HM_TEST_DISK:-/var/tmp}/hm-test.XXXXXX")")
    FAR=$(mktemp -d "${HM_TEST_FAR:-/dev/shm}/hm-test.XXXXXX")
    chmod 755 "$T" "$FAR"
    mkdir "$T/tmp"
    export T FAR TMPDIR=$T/tmp PATH=$T/bin:$HM_BUILD:$ROOT/contrib:$SUPPORT/bin:$PATH
    # For mutate.py.
    export HM_TEST_CASE=${BATS_TEST_DESCRIPTION//\//}
    cd "$T" || return
    mkdir -p bin in/.hypermass
    started=()
}

teardown() {
    local process
    for process in "${started[@]}"; do
        if [[ $(ps -o ppid= -p "$process") -eq $BASHPID ]]; then
            kill -KILL "$process"
            wait "$process" 2>/dev/null || true
        fi
    done
    # Shown only if the test has failed.
    find "$T" -maxdepth 1 -name '*.err' -type f -size +0 -exec tail -n 20 {} + | cut -c 1-500
    chmod -R u+rwx "$T" "$FAR" 2>/dev/null || true
    await rm -rf "$T" "$FAR"
}

fail() {
    printf '%s\n' "$@" >&2
    return 1
}

unavailable() {
    [[ -z ${CI-} ]] || fail "CI may not skip, but this test needs $1"
    skip "needs $1"
}

need() {
    local tool
    for tool; do
        command -v "$tool" >/dev/null || unavailable "$tool"
    done
}

need_root() { ((EUID == 0)) || unavailable root; }

need_namespaces() {
    unshare -rpfm --mount-proc true 2>/dev/null || unavailable "user and pid namespaces"
}

need_flush() {
    [[ $(stat -fc %T "$T") =~ ^(ext2/ext3|xfs|btrfs)$ ]] || unavailable "ext4, XFS or btrfs"
}

# Assertions

not() { if "$@"; then fail "should have failed: $*"; fi; }

same() { [[ $1 == "$2" ]] || fail "expected: $2" "     got: $1"; }

has() {
    local text=$1 piece
    for piece in "${@:2}"; do
        [[ $text == *"$piece"* ]] || fail "missing: $piece" "     in: $text" || return
    done
}

lacks() { [[ $1 != *"$2"* ]] || fail "unwanted: $2" "      in: $1"; }

# The lines of a file, or of stdin, joined by spaces.
words() { paste -sd ' ' "${1:--}"; }

names() { find "$1" -mindepth 1 -maxdepth 1 -name 'p_*' -printf '%f\n' | sort | words; }

holds() { same "$(names "$1")" "${*:2}"; }

# The names of the entries that the trash of that DIR holds or has noted, once for each record.
trashed() {
    find "${1:-in}/.hm-consume" -regextype egrep -regex '.*/[0-9a-z.+-]+\.[0-9a-z+-]+/[ta][0-9a-f]*_[^/]*' -prune \
        -printf '%f\n' | sed 's/^[^_]*/p/' | sort | words
}

# What a finished run should not have left in that DIR.
debris() {
    find "${1:-in}/" -maxdepth 3 -regextype egrep \
        -regex '.*/\.hm-consume(-[^/]*|/(hm-consume|(un)?flushed|failed)\.[^/]*|/work/[^/]*)' -printf '%f\n'
}

# Shortens the directory of each attempt in `in` to WORK.
plain_paths() { sed -E "s|$T/in/\.hm-consume/work/attempt-[0-9a-f]{16}|WORK|g"; }

logged() { same "$(words log)" "$*"; }

# Everything about a tree that a change would show in.
snapshot() { find "$1" -printf '%p %y %s %m %T@ %C@\n' | sort; }

# All that a move must keep of the entries in a directory.
contents() { (cd "$1" && find p_* -printf '%p %m %T@\n' -type f -exec cksum {} + | sort); }

# The examples in a piece of a manual page.
literals() { sed -n '/^\.Bd -literal/,/^\.Ed/{/^\./d; s/\\e/\\/g; s/^\\&//; p}'; }

# Entries

# put NAME...: files that arrive as the producer's do. Each holds its id and a newline.
put() {
    local name
    for name; do
        printf '%s\n' "${name%%.*}" >in/.hypermass/new
        mv in/.hypermass/new "in/$name"
    done
}

# put_folder ID...: likewise, with metadata.json and payload.json.
put_folder() {
    local id
    for id; do
        printf '%s\n' "$id" >source.json
        hm-feed --folder --id "$id" in/.hypermass/stock source.json >/dev/null
        # A replay has the same time of publication.
        sed -i 's/"2[0-9-]*T[0-9:.]*Z"/"2026-10-08T14:02:11.123Z"/' "in/.hypermass/stock/$id/metadata.json"
        mv "in/.hypermass/stock/$id" in/
    done
}

# fill COUNT BYTES: entries from p_1000.json on.
fill() {
    python3 -c '
import sys
for number in range(1000, 1000 + int(sys.argv[1])):
    open(f"in/p_{number}.json", "w").write("x" * int(sys.argv[2]))' "$@"
}

# Waits until all that exists is old enough for any change to show in its ctime.
let_settle() {
    local now
    now=$(date +%s%3N)
    await eval '(($(date +%s%3N) > now + 50))'
}

edit_metadata() {
    jq "$2" "in/$1/metadata.json" >edited.json
    mv edited.json "in/$1/metadata.json"
}

# script NAME: makes a command of stdin.
script() {
    # A link of that name must not be written through.
    rm -f "bin/$1"
    { echo '#!/bin/bash' && cat; } >"bin/$1"
    chmod +x "bin/$1"
}

# Running

# exits STATUS COMMAND...: leaves its output in $out and $err.
exits() {
    local status=0
    timeout -s KILL "$PATIENCE" "${@:2}" >"$T/last.out" 2>"$T/last.err" 3>&- || status=$?
    out=$(<"$T/last.out") err=$(<"$T/last.err")
    [[ $status == "$1" ]] || fail "status $status, not $1, from: ${*:2}" "$err"
}

once() { exits "$1" hm-consume --once "${@:2}"; }

# Runs the first command that the last messages suggest, as a person would paste it.
paste_advice() { bash -ec "$(grep -m 1 '^    ' <<<"$err" || echo false)"; }

printed() { same "$(words <<<"$out")" "$*"; }

# spawn NAME COMMAND...: runs it in the background, as $pid, writing NAME.out and NAME.err.
spawn() {
    env --default-signal "${@:2}" >"$T/$1.out" 2>"$T/$1.err" 3>&- &
    pid=$!
    started+=("$pid")
}

start() { spawn run hm-consume "$@"; }

# For a command to run with the injector: env "${injected[@]}" [INJECT=...] COMMAND...
injected=(LD_PRELOAD="$HM_BUILD/tests/bin/inject.so" INJECT_TRACE=trace)

# Like start, but skip_ahead SECONDS then moves its monotonic clock on.
start_warped() {
    : >clock
    spawn run env "${injected[@]}" INJECT_CLOCK=clock hm-consume "$@"
}

# at_time SECONDS STATUS ARG...: runs hm-consume with its wall clock off by that much.
at_time() { exits "$2" env "${injected[@]}" INJECT_WALL="$1" hm-consume "${@:3}"; }

skip_ahead() {
    truncate -s "+$1" clock
    kill -CHLD "$pid"
}

# start_paused CALL:N ARG...: like start, but returns once it has stopped just before that call.
start_paused() {
    spawn run setsid env "${injected[@]}" INJECT="$1:-$(kill -l STOP)" hm-consume "${@:2}"
    await eval '[[ $(ps -o stat= -p $pid) == T* ]]'
}

# start_paused_at CALL PATTERN ARG...: likewise, before the first such call on a path with that text.
start_paused_at() { INJECT_PATH=$2 start_paused "$1:1" "${@:3}"; }

# stall FILE: makes it a full pipe that nobody reads, unless the test reads descriptor $stalled.
stall() {
    mkfifo "$1"
    exec {stalled}<>"$1"
    dd if=/dev/zero of="$1" bs=4096 oflag=nonblock 2>/dev/null || true
}

# await COMMAND...: waits until it succeeds.
await() {
    local deadline=$((SECONDS + PATIENCE))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || fail "gave up waiting for: $*" || return
        sleep 0.01
    done
}

await_file() { await test -e "$1"; }

is_dead() { [[ $(ps -o stat= -p "$1") =~ ^(Z|$) ]]; }

# has_open PATTERN: does $pid hold a descriptor for such a path?
has_open() { readlink "/proc/$pid/fd"/* | grep -q "$1"; }

# Does strace's ./trace show a poll that is still waiting out --interval 1h?
sleeps_for_the_hour() { grep -qE ', (35[0-9]{5}|3600000|\{tv_sec=3[56][0-9]{2},.*)$' trace; }

# ends STATUS [PID]: for a process from spawn. A signal's status is 128 plus its number.
ends() {
    local status=0 process=${2:-$pid}
    await is_dead "$process"
    wait "$process" 2>/dev/null || status=$?
    same "status $status" "status $1"
}

# Sends a signal until it counts as a second one.
insist() { kill "-$1" "$pid" 2>/dev/null || true; is_dead "$pid"; }

# hold_lock DEST: acts as another stream's consumer that is busy there, until ./busy is removed.
hold_lock() {
    mkdir -p "$1/.hm-consume"
    spawn other python3 -c '
import fcntl, os, sys
with open(sys.argv[1], "w") as lock:
    fcntl.lockf(lock, fcntl.LOCK_EX)
    os.system("linger busy")' "$1/.hm-consume/incoming.lock"
    await_file busy
}

status_is() { hm-consume --status --json in | jq -e "$1" >/dev/null; }

state_is() { status_is ".state == \"$1\""; }

has_feature() { grep -q "^#define HAVE_$1 " "$HM_BUILD/config.h"; }

# Sets the array `user` to a prefix that runs a command as someone whom permissions bind, and gives
# that user the test's files.
unprivileged() {
    user=(env)
    ((EUID == 0)) || return 0
    need setpriv
    cp "$HM_BUILD/hm-consume" "$SUPPORT"/bin/* bin/
    chown -R 65534:65534 "$T" "$FAR"
    user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
}

own_functions() { sed -n '/^[a-z0-9_]*() {$/,/^}$/p' "$BATS_TEST_FILENAME"; }

# isolated FUNCTION [ARG]...: runs it as root, with mounts, processes and a network of its own. All
# that it has mounted or started ends with it. It may use these helpers and the test file's.
isolated() {
    need_root
    unshare --mount --pid --net --fork --kill-child --mount-proc bash -Eec \
        'source "$0"; eval "$1"; started=(); trap "echo failed: \$BASH_COMMAND >&2" ERR; "${@:2}"' \
        "$SUPPORT/helpers.bash" "$(own_functions)" "$@" 3>&-
}

# on_tmpfs OPTIONS FUNCTION: runs it with `in` on a small filesystem of its own. It may use these
# helpers and the test file's.
on_tmpfs() {
    need_namespaces
    exits 0 unshare -rm bash -Eec 'source "$0"; eval "$1"; trap "echo failed: \$BASH_COMMAND >&2" ERR
        mount -t tmpfs -o "$2" none in; mkdir in/.hypermass; "$3"' "$SUPPORT/helpers.bash" "$(own_functions)" "$@"
}

# Lets an isolated test change these directories for itself alone.
overlay() {
    local path layers
    for path; do
        layers=$(mktemp -d "$T/layers.XXXXXX")
        mount -t tmpfs none "$layers"
        mkdir "$layers"/{upper,work}
        mount -t overlay -o "lowerdir=$path,upperdir=$layers/upper,workdir=$layers/work" none "$path"
    done
}

# Adds the user `tester`, whose home is $T. Needs an overlay on /etc.
add_tester() {
    echo "tester:x:54321:54321::$T:/bin/sh" >>/etc/passwd
    echo "tester:*:20000:0:99999:7:::" >>/etc/shadow
    echo "tester:x:54321:" >>/etc/group
    cp "$HM_BUILD/hm-consume" "$SUPPORT"/bin/* bin/
    find "$T" -xdev ! -name 'layers.*' -exec chown -h tester: {} +
    user=(setpriv --reuid=tester --regid=tester --clear-groups)
}

# survives_harm [OPTION]...: a handler that edits, moves and litters harms neither layout in `in`.
# It runs as `user`, if that array is set.
survives_harm() {
    local before
    before=$(cd in && cksum p_*.json p_*/*)
    exits 0 "${user[@]}" hm-consume --once "$@" in/ -c 'for path; do
        sed -i s/p_/x_/ "$path"; cat "$path"; echo result >"$path.log"; rm "$path"; done'
    same "$(sort <<<"$out" | words)" "x_1 x_2"
    same "$(find in/leftovers -type f -printf '%f\n' | sort | words)" "p_1.json.log p_2.json.log"
    exits 0 "${user[@]}" hm-consume --redo 1h --before p_3 in/
    same "$(cd in && cksum p_*.json p_*/*)" "$before"
    rm -r in/p_* in/leftovers
}

# driver NAME ARG...: runs one of the Python drivers, and shows the figures that it prints.
driver() {
    python3 "$SUPPORT/$1.py" "${@:2}" >"$T/figures" 3>&- || fail "$(<"$T/figures")"
    sed 's/^/# /' "$T/figures" >&3
}
