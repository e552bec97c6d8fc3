"""Strikes hm-consume at each of its calls in turn, and checks the promises after each strike.

Usage: sweep.py kill|error|order SCENARIO...
       sweep.py strike SCENARIO CALL NUMBER ERRNO
"""

import errno
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import count, groupby
from pathlib import Path

from producer import FAR, HOME, INJECTOR, PATIENCE, SCALE, SEED
from producer import debris, digest_of, entries, files_of, has_leftover, id_of, put, trashed

WRITING = ["EIO", "ENOSPC", "EACCES"]
READING = ["EIO", "EACCES", "ENOMEM"]
STARTING = ["EAGAIN", "ENOMEM"]

# The errors that fit each call. The first table's calls change something that outlives a kill.
CHANGES = {
    **dict.fromkeys(["create", "mkdirat", "mknodat", "symlinkat", "linkat", "rename"], WRITING),
    **dict.fromkeys(["write", "pwrite", "fsync", "syncfs", "ftruncate"], ["EIO", "ENOSPC"]),
    **dict.fromkeys(["unlink", "unlinkat", "rmdir", "futimens", "utimensat"], ["EIO", "EACCES"]),
    **dict.fromkeys(["fchmod", "fchown", "lock"], ["EIO"]),
    **dict.fromkeys(["fork", "setsid", "execve"], STARTING),
}
ERRORS = {
    **CHANGES,
    **dict.fromkeys(["open", "stat", "lstat", "statx", "fstatat", "faccessat"], READING),
    **dict.fromkeys(["access", "realpath"], READING),
    **dict.fromkeys(["read", "pread", "readdir", "fstat", "fstatvfs", "dup2", "ioctl"], ["EIO"]),
    **dict.fromkeys(["sync_file_range", "fgetxattr"], ["EIO"]),
    **dict.fromkeys(["pipe", "poll", "inotify_init1"], ["ENOMEM"]),
    "inotify_add_watch": ["ENOSPC", "ENOMEM"],
    "pthread_create": ["EAGAIN"],
}

# Logs whether it got the right bytes. It rejects p_1 if that is to become a dead letter.
# With LEAVE it also spoils its copy, and writes a result beside it.
HANDLER = """
echo "start $HM_PAYLOAD_ID" >>log
cmp -s - "$HM_PAYLOAD_ID" && echo "end $HM_PAYLOAD_ID" >>log
echo "$HM_PAYLOAD_ID"
[ -z "$LEAVE" ] || echo result | tee "$HM_PAYLOAD_PATH" >"$HM_PAYLOAD_PATH.log"
[ "$HM_PAYLOAD_ID" != "$REJECT" ] || ! echo rejected >&2
"""

# The same for each path of a batch. It rejects the whole batch, before it has done anything.
BATCH_HANDLER = """
case "$*" in */"${REJECT:-nothing}"[./]*)
    printf 'start %s\\nend %s\\n' "$REJECT" "$REJECT" >>log
    exit 1
esac
for path; do
    id=${path##*/}
    HM_PAYLOAD_ID=${id%%[./]*} HM_PAYLOAD_PATH=$path sh -c "$HANDLER" <"$path" || exit
done
"""

# The first payload spans more than one write of a copy.
PAYLOADS = {"p_1": b"one\n" * 70000, "p_2": b"two\n"}

# Enough for one flush of the filesystem to take the place of a sync for each.
GROUP = {f"p_{number}": b"%d\n" % number for number in range(1, 9)}


class Trial:
    """One scenario, such as folder+archive+far, laid out afresh in directories of its own."""

    numbers = count()

    def __init__(self, scenario):
        self.traits = traits = set(scenario.split("+"))
        # The names are new, because a killed run's handler may still write in the last trial's.
        name = f"{os.getpid()}/{next(self.numbers)}"
        self.home, self.far = HOME / name, FAR / name
        for place in self.home, self.far:
            shutil.rmtree(place.parent, ignore_errors=True)
            place.mkdir(parents=True)
        # With "inward", DIR is in memory and DEST on the disk.
        self.dir = (self.far if "inward" in traits else self.home) / "in"
        self.dest = (self.far if "far" in traits else self.home) / "dest"
        self.log = self.home / "log"
        self.log.touch()
        (self.home / "tmp").mkdir()
        self.lost_record = self.lacked_room = self.flush_failed = self.freeing_failed = False
        self.clearing_failed = False

        self.sent = {}
        for id, data in (GROUP if "group" in traits else PAYLOADS).items():
            (self.home / id).write_bytes(data)
            name = id if "folder" in traits else f"{id}.json"
            self.sent[name] = files_of(name, data)
            put(self.dir, name, self.sent[name])
        self.first = min(self.sent)
        self.older = self.older_entry()
        if self.older:
            put(self.dest, self.first, self.older)
        if "remembered" in traits:
            self.remember_first()

    def remember_first(self):
        """As a run leaves it whose handler succeeded and whose commit failed."""
        records = self.dir / ".hm-consume/handled"
        records.mkdir(parents=True)
        (records / self.first).write_text(digest_of(PAYLOADS["p_1"]))

    def older_entry(self):
        if "same" in self.traits:
            return self.sent[self.first]
        if "bare" in self.traits:
            return {"payload.json": PAYLOADS["p_1"]}
        return files_of(self.first, b"older\n") if "taken" in self.traits else None

    def command(self):
        options = {
            "archive": ["--archive", self.dest],
            # Each strike can be counted as a dead letter, without one being made.
            "dead": ["--dead-letter", self.dest, "--dead-letter-limit", "9"],
            "retry": ["--retries", "1", "--retry-delay", "1ms"],
            "skip": ["--skip-archived"],
            "sync": ["--sync"],
            "nocopy": ["--no-copy"],
            "notrash": ["--no-trash"],
            "jobs": ["--jobs", "2"],
            "ordered": ["--ordered"],
            "worker": ["--worker"],
            "batch": ["--batch", "8"],
            "capture": ["--capture-stderr"],
        }
        chosen = [word for trait in sorted(self.traits) for word in options.get(trait, [])]
        relay = [shutil.which("relay")] if "worker" in self.traits else []
        script = [BATCH_HANDLER, "sh", "{}"] if "batch" in self.traits else [HANDLER]
        return ["hm-consume", "--once", *chosen, self.dir, *relay, "/bin/sh", "-c", *script]

    def run(self, **variables):
        reject = "p_1" if "dead" in self.traits else ""
        # No sync matters to a kill, and a real one would wait for the other tests' files.
        environment = {**os.environ, "T": str(self.home), "REJECT": reject, "HANDLER": HANDLER,
                       "LD_PRELOAD": INJECTOR, "INJECT_TRACE": os.devnull, "INJECT_NO_DISK": "1",
                       "LEAVE": "1" * ("leave" in self.traits), "TMPDIR": self.home / "tmp",
                       **variables}
        # Files, not pipes: we must not wait for an orphaned handler, which is the successor's job.
        with open(self.home / "out", "ab") as out, open(self.home / "err", "w+") as err:
            if "pipe" in self.traits:
                reader = subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=out)
                out = reader.stdin
            status = subprocess.call(self.command(), cwd=self.home, env=environment, stdout=out,
                                     stderr=err, timeout=PATIENCE)
            if "pipe" in self.traits:
                reader.communicate(timeout=PATIENCE)
            err.seek(0)
            return status, err.read()

    def traced_run(self, **variables):
        trace = self.home / "trace"
        status, messages = self.run(INJECT_TRACE=trace, **variables)
        return status, messages, [line.split("\t") for line in trace.read_text().splitlines()]

    def must_be_kept(self, name):
        return "archive" in self.traits or ("dead" in self.traits and name == self.first)

    def must_be_handled(self, name):
        return not (self.traits & {"skip", "remembered"} and name == self.first)

    def check_nothing_lost(self):
        log = self.log.read_text().splitlines()
        waiting, kept = entries(self.dir), entries(self.dest)
        for name, files in waiting.items():
            assert files == self.sent[name], f"{name} is partial in DIR"
        for name, files in kept.items():
            assert files in (self.sent.get(name), self.older), f"{name} is partial in DEST"
        for name in self.sent.keys() - waiting.keys():
            assert f"end {id_of(name)}" in log or not self.must_be_handled(name), f"{name} is lost"
            assert kept.get(name) == self.sent[name] or not self.must_be_kept(name), "not in DEST"
            if not (self.must_be_kept(name) or "notrash" in self.traits or self.lacked_room):
                assert trashed(self.dir).get(name) == self.sent[name], f"{name} is not in the trash"
            if "leave" in self.traits:
                assert has_leftover(name, self.dir, self.home / "tmp"), "its leftovers are lost"
            if "jobs" in self.traits and not self.traits & {"worker", "dead"}:
                assert id_of(name) in (self.home / "out").read_text(), "its output is lost"
        if ("jobs" not in self.traits or "ordered" in self.traits) and not self.flush_failed:
            last = list(self.sent)[len(self.sent) - len(waiting):]
            assert sorted(waiting) == last, "a hole in DIR"
        if "taken" in self.traits:
            assert self.older in kept.values(), "the older payload is lost"
        if "dead" in self.traits and self.first not in waiting:
            assert (self.dest / ".reasons" / self.first).read_text(), "a dead letter has no reason"

    def check_log(self):
        log = [line.split() for line in self.log.read_text().splitlines()]
        starts = [id for event, id in log if event == "start"]
        due = [id_of(name) for name in self.sent if self.must_be_handled(name)]
        twice = "retry" in self.traits or {"batch", "dead"} <= self.traits
        tries = {id: 2 if twice and id == "p_1" else 1 for id in due}
        repeated = [id for id in due if starts.count(id) > tries[id]]
        assert all(starts.count(id) <= 2 * tries[id] for id in due), f"too many repeats: {log}"
        if "remembered" in self.traits and (self.lost_record or self.flush_failed):
            starts = [id for id in starts if id != "p_1"]
        skipped = {"p_1"} if self.flush_failed and "skip" in self.traits else set()
        assert set(starts) - skipped == set(due), f"the wrong payloads were handled: {log}"
        for id in due if "jobs" in self.traits else [None]:
            events = [event for event, whose in log if id in (None, whose)]
            assert events == ["start", "end"] * (len(events) // 2), f"overlap or bad bytes: {log}"
        if self.flush_failed:
            return
        if "batch" in self.traits and "jobs" not in self.traits:
            firsts = list(dict.fromkeys(starts))
            assert firsts == due and starts[-1] == due[-1], f"out of order: {log}"
        elif "jobs" not in self.traits:
            assert [id for id, _ in groupby(starts)] == due, f"out of order: {log}"
            assert len(repeated) <= 1, f"more than the one in flight was repeated: {log}"

    def check_recovery(self, first_messages=""):
        self.check_nothing_lost()
        log = self.log.read_text()
        status, messages = self.run()
        for id in re.findall(r"(p_\d)\S*(?: to .*?)?: .*will not be run again", first_messages):
            assert f"start {id}" not in self.log.read_text()[len(log):], "a success was forgotten"
        assert status in ((0, 6) if "dead" in self.traits else (0,)), f"the next run: {messages}"
        self.check_nothing_lost()
        self.check_log()
        assert not entries(self.dir), "the next run left entries"
        kept = sum(map(self.must_be_kept, self.sent)) + ("taken" in self.traits)
        assert len(entries(self.dest)) == kept, "DEST holds a copy too many"
        # What could not be freed at its flush goes with the rest of its generation.
        left = [path for path in debris(self.dir) + debris(self.dest)
                if not (self.freeing_failed and "/trash/" in path)]
        # A directory that could not be examined is kept, in case the handler has left something.
        if "leave" in self.traits or self.clearing_failed:
            left = [path for path in left if not re.match(r"leftovers|\.hm-consume/work/p_", path)]
        assert not left, f"debris: {left}"

    def check_report(self, status, messages, error, struck):
        """A failure that is not reported must be one that the run could do without."""
        handler_failed_first = status == 1 and "dead" in self.traits
        cannot_run = status == 126 and "/bin/" in struck[1]
        assert status in (0, 4, 6) or handler_failed_first or cannot_run, f"status {status}"
        if status in (0, 6):
            assert not entries(self.dir), "success, with entries left"
            return
        removing = struck[0] in ("rename", "unlinkat") and struck[1].startswith(f"{self.dir}/p_")
        if removing and not self.traits & {"dead", "skip", "remembered"}:
            assert "will not be run again" in messages, "a failed commit will repeat its handler"
        cause = os.strerror(error)
        line = next((line for line in messages.splitlines() if cause in line), None)
        assert line, "the message lacks the cause"
        if struck[1].startswith((str(HOME), str(FAR))) and not struck[1].endswith("/out"):
            assert str(self.home) in line or str(self.far) in line, "the message lacks the path"
        assert re.search(r"[Rr]un again", "".join(messages.splitlines()[-2:])), "no next step"


class RequeueTrial(Trial):
    """The entries start as dead letters, and --requeue is struck. The first may be shared."""

    def __init__(self, scenario):
        super().__init__(scenario)
        shutil.rmtree(self.dest, ignore_errors=True)
        (self.dest / ".reasons").mkdir(parents=True)
        for stream in self.dir, self.home:
            (stream / ".hm-consume").mkdir()
            (stream / ".hm-consume/dead-letters").write_text(str(self.dest))
        self.staying = [self.first] if "shared" in self.traits else []
        for name, files in self.sent.items():
            put(self.dest, name, files)
            (self.dest / ".reasons" / name).write_text("it broke\n")
            origins = f"{self.dir}\n" + f"{self.home}\n" * (name in self.staying)
            (self.dest / ".reasons" / f"{name}.from").write_text(origins)
            if "same" not in self.traits or name != self.first:
                (self.dir / name).rename(self.dir / ".hypermass" / name)

    def command(self):
        return ["hm-consume", "--requeue", self.dir]

    def check_nothing_lost(self):
        back, dead = entries(self.dir), entries(self.dest)
        for name, files in [*back.items(), *dead.items()]:
            assert files == self.sent[name], f"{name} is partial"
        assert back.keys() | dead.keys() == self.sent.keys(), "a letter is lost"
        assert not back or self.first in back, "out of order"
        assert dead.keys() >= set(self.staying), "the other stream's letter is lost"
        for name in dead:
            assert (self.dest / ".reasons" / name).exists(), "a dead letter has no reason"

    def check_report(self, status, messages, error, struck):
        assert status in (0, 4), f"status {status}"
        assert status == 4 or entries(self.dir) == self.sent, "success, with letters left"
        assert status == 0 or os.strerror(error) in messages, "the message lacks the cause"

    def check_recovery(self, first_messages=""):
        self.check_nothing_lost()
        status, messages = self.run()
        assert status == 0, f"the next run: {messages}"
        self.check_nothing_lost()
        assert entries(self.dir) == self.sent and list(entries(self.dest)) == self.staying
        assert not (left := debris(self.dir) + debris(self.dest)), f"debris: {left}"


class RedoTrial(RequeueTrial):
    """The entries have been handled, and --redo is struck. The first may be back in DIR."""

    def __init__(self, scenario):
        Trial.__init__(self, scenario)
        self.words = None
        assert self.run()[0] == 0
        if "replayed" in self.traits:
            put(self.dir, self.first, self.sent[self.first])
        self.words, self.staying = ["hm-consume", "--redo", "1h", self.dir], []

    def command(self):
        return self.words or Trial.command(self)

    def check_nothing_lost(self):
        back, away = entries(self.dir), {**trashed(self.dir), **entries(self.dest)}
        for name, files in [*back.items(), *away.items()]:
            assert files == self.sent[name], f"{name} is partial"
        assert back.keys() | away.keys() == self.sent.keys(), "an entry is lost"
        assert not back or self.first in back, "out of order"

    def check_recovery(self, first_messages=""):
        self.check_nothing_lost()
        status, messages = self.run()
        assert status == 0, f"the next run: {messages}"
        assert entries(self.dir) == self.sent and not entries(self.dest) and not trashed(self.dir)


class RebootTrial(Trial):
    """Another boot has handled the entries and lost the log, and the run after it is struck."""

    def __init__(self, scenario):
        super().__init__(scenario)
        (self.home / "boot").write_text("earlier")
        self.run(INJECT_BOOT="boot", INJECT="syncfs:1:0", INJECT_PATH=str(self.dir))
        assert not entries(self.dir)
        self.log.write_text("")
        self.traits.add("skip" if "archive" in self.traits else "")

    def must_be_handled(self, name):
        return True

    def check_nothing_lost(self):
        held = {**trashed(self.dir), **entries(self.dest), **entries(self.dir)}
        for name, files in self.sent.items():
            assert held.get(name) == files or f"end {id_of(name)}" in self.log.read_text(), "lost"

    def check_log(self):
        log = self.log.read_text()
        assert all(f"end {id_of(name)}" in log for name in self.sent), "work is lost"


def trial_of(scenario):
    kinds = {"requeue": RequeueTrial, "redo": RedoTrial, "reboot": RebootTrial}
    return next((kind for trait, kind in kinds.items() if trait in scenario), Trial)(scenario)


def strike(scenario, call, number, error):
    """Returns whether the run got as far as that call, and what went wrong, if anything."""
    os.environ["HM_TEST_CASE"] = f"strike {scenario} {call} {number} {error}"
    trial = trial_of(scenario)
    status, messages, trace = trial.traced_run(INJECT=f"{call}:{number}:{error}")
    struck = next((line for line in trace if line[0].startswith("!")), None)
    trial.lost_record = bool(error and struck and "/handled/" in struck[1])
    trial.freeing_failed = bool(error and struck and "/flushed." in struck[1])
    trial.clearing_failed = bool(error and struck and "/work" in struck[1])
    trial.lacked_room = error == errno.ENOSPC
    trial.flush_failed = "a failed flush" in messages
    try:
        if error and struck and struck[0] == "!syncfs" and not re.search("dead|sync", scenario):
            assert entries(trial.dir) == trial.sent, "an entry went although its flush failed"
        if not struck:
            assert status in (0, 6), f"status {status} without a strike"
        elif error:
            trial.check_report(status, messages, error, struck)
        else:
            assert status == -signal.SIGKILL, f"status {status}"
        trial.check_recovery(messages)
    except AssertionError as failure:
        return struck, f"{scenario} {call}:{number}:{error} at {struck}: {failure}\n{messages}"
    return struck, None


def sweep_call(mode, scenario, call):
    """Returns one item per strike: what went wrong, or None."""
    results = []
    for number in count(1):
        errors = [getattr(errno, name) for name in ERRORS[call]] if mode == "error" else [0]
        if SCALE == 1:
            errors = [errors[(SEED + number) % len(errors)]]
        for error in errors:
            struck, failure = strike(scenario, call, number, error)
            if not struck:
                return results + [failure] * bool(failure)
            results.append(failure)


def calls_made(scenario):
    calls = Counter(line[0] for line in trial_of(scenario).traced_run()[2])
    # A libc that names its calls otherwise would slip past the injector, and pass every sweep.
    assert calls["open"] and calls["fstatat"]
    assert re.search("requeue|redo", scenario) or all(
        calls[call] for call in ("pread", "lock", "pwrite", "execve"))
    assert calls["rename"] or calls["unlinkat"]
    return calls


def sweep(mode, scenarios):
    wanted = ERRORS if mode == "error" else CHANGES
    # A group's eight entries would only repeat the reading calls of the other scenarios.
    work = [(mode, s, call) for s in scenarios for call in calls_made(s)
            if call in (CHANGES if "group" in s else wanted)]
    with ProcessPoolExecutor(2 * os.cpu_count()) as pool:
        results = sum(pool.map(sweep_call, *zip(*work)), [])
    if failures := list(filter(None, results)):
        sys.exit(f"{len(failures)} strikes broke a promise:\n" + "\n".join(failures[:8]))
    print(len(results), "crash points" if mode == "kill" else "injected errors")


def check_order(scenario):
    """What must be on the disk before a source goes, and before the next handler starts."""
    trial = Trial(scenario)
    trace = trial.traced_run()[2]

    def synced(path, after, before):
        """A flush counts for a file only if it comes after the last change to it."""
        changed = [i for i, line in enumerate(trace[:before])
                   if line[0] in ("create", "write", "pwrite", "futimens") and line[1] == str(path)]
        place = trial.home if path.is_relative_to(trial.home) else trial.far
        flushed = path not in (trial.dir, trial.dest) and any(
            line[0] == "syncfs" and Path(line[1]).is_relative_to(place)
            for line in trace[max([after, *changed]):before])
        assert flushed or ["fsync", str(path), ""] in trace[after:before], \
            f"{scenario}: {path} is not synced"

    starts = [i for i, line in enumerate(trace) if line[0] == "execve"] + [len(trace)]
    if "batch" in trial.traits:
        starts = [starts[0]] * len(trial.sent)
        syncs = sum(line[0] in ("fsync", "syncfs") for line in trace[starts[0]:])
        assert "group" not in trial.traits or syncs <= 9, f"{scenario}: {syncs} syncs"
        for directory in trial.dir, trial.dest:
            count = trace[starts[0]:].count(["fsync", str(directory), ""])
            # Once more before a duplicate is discarded.
            most = 1 + ("same" in trial.traits and directory == trial.dest)
            assert count <= most, f"{scenario}: {directory} is synced {count} times"
    ends = [len(trace)] * len(starts) if "batch" in trial.traits else starts[1:]
    for (name, files), start, next_start in zip(trial.sent.items(), starts, ends):
        source = trial.dir / name
        gone = max(i for i, line in enumerate(trace)
                   if line[0] in ("rename", "unlinkat") and line[1] == str(source))
        if "same" in trial.traits and name == trial.first:
            for path in ".", *files:
                synced(trial.dest / name / path, start, gone)
            synced(trial.dest, start, gone)
        elif trial.traits & {"far", "inward"} and trial.must_be_kept(name):
            shown = max(i for i, line in enumerate(trace) if line[2] == str(trial.dest / name))
            staged = Path(trace[shown][1])
            assert staged.parent == trial.dest / ".hm-consume/incoming"
            for path in ".", *files:
                synced(staged / path, start, shown)
            synced(trial.dest, shown, gone)
        elif trial.traits & {"sync", "dead"} and trial.must_be_kept(name):
            for path in ".", *files:
                synced(source / path, start, gone)
            synced(trial.dest, gone, next_start)
        if "dead" in trial.traits and name == trial.first:
            synced(trial.dest / ".reasons", start, gone)
        if "sync" in trial.traits:
            synced(trial.dir, gone, next_start)
        if "sync" in trial.traits and not ("dead" in trial.traits and name == trial.first):
            synced(trial.home / "out", start, gone)
    if "sync" not in trial.traits:
        def first(call, pattern, after=0):
            return next((i for i, line in enumerate(trace) if i >= after and line[0] == call
                         and re.search(pattern, line[1])), len(trace))

        flush = first("syncfs", f"^{trial.dir}$", gone)
        marked = first("rename", r"/unflushed\.[^/]*$")
        assert flush < marked < first("fsync", r"/\.hm-consume$", marked) < len(trace), \
            f"{scenario}: a generation is marked without a flush, or the mark is not synced"
        assert first("unlinkat", r"/[nst]_") > marked, f"{scenario}: freed before its flush"
    if trial.traits & {"archive", "sync"} == {"archive"} and trial.traits & {"far", "inward"}:
        shown = next((i for i, line in enumerate(trace) if f"{trial.dest}/p_" in line[2]), 0)
        assert not shown or first("linkat", "") < first("fsync", r"/unflushed\.") < shown, \
            f"{scenario}: a note is not synced before its copy shows"
    trial.check_recovery()


if __name__ == "__main__":
    if sys.argv[1] == "order":
        for scenario in sys.argv[2:]:
            check_order(scenario)
    elif sys.argv[1] == "strike":
        sys.exit(strike(*sys.argv[2:4], *map(int, sys.argv[4:]))[1])
    else:
        sweep(sys.argv[1], sys.argv[2:])
