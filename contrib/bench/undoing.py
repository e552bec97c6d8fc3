"""The cases for the trash, --redo and the flush."""

import os
import statistics
import subprocess
import sys
import time
from functools import partial

from catching_up import XARGS, batched
from rig import GIB, KIB, MIB, OURS, TRUE, Rig, entries, fill, measure, payload_id, show, timed

WEEK = 7 * 86400


def add_generation(rig: Rig, start_ms: int, size: int) -> None:
    """It is empty, but its name is all that tells its size."""
    hour = rig.dir / ".hm-consume/trash" / str(start_ms // 3600000)
    (hour / f"{start_ms}.{start_ms}.{size}.1").mkdir(parents=True)


def at_limit(rig: Rig, count: int) -> float:
    """The trash is full, and its oldest part is as many real entries as this run brings."""
    rig.drain(batched(rig, "cat"), count)
    space = os.statvfs(rig.dir)
    oldest = list(rig.dir.glob(".hm-consume/trash/*/*"))
    used = sum(int(path.name.split(".")[2]) for path in oldest)
    limit = min(4 * GIB, space.f_bavail * space.f_frsize // 9)
    time.sleep(0.01)
    add_generation(rig, time.time_ns() // 10**6, limit - used * 101 // 100)
    fill(rig.home / "next", count, KIB)
    for path in (rig.home / "next").glob("p_*"):
        path.rename(rig.dir / path.name)
    os.sync()
    seconds = timed(batched(rig, "cat"), rig.home).seconds
    if any(path.exists() for path in oldest):
        sys.exit("bench: the trash was not at its limit")
    return count / seconds


def steady(rig: Rig) -> None:
    xargs = partial(rig.drain, rig.shell(XARGS), 10000)
    without = partial(rig.drain, batched(rig, "--no-trash", "cat"), 10000)
    for name, ours in ("the trash at its limit", partial(at_limit, rig, 10000)), \
                      ("--no-trash", without):
        measure(f"steady: cat, 1000 at a time, with {name} (payloads/s)", rig.rounds,
                {OURS: ours, "xargs -n1000": xargs})


def redo(rig: Rig) -> None:
    rig.use("tmpfs")
    rig.drain(batched(rig, "cat"), 200000)
    run = timed([str(rig.binary), "--redo", "1h", str(rig.dir)], rig.home)
    if entries(rig.dir) != 200000:
        sys.exit("bench: --redo has not brought everything back")
    print("redo: 200,000 entries, from a trash on tmpfs")
    show("entries/s", 200000 / run.seconds)
    show("peak MiB", run.peak_mib)


def full_trash(rig: Rig) -> None:
    def cost(words: list[str], directory: str) -> float:
        return 1000 * timed([str(rig.binary), words[0], directory, *words[1:]], rig.home).seconds

    fill(rig.dir, 0, 0)
    fill(empty := rig.home / "empty", 0, 0)
    now = int(time.time())
    for start in range(now - WEEK + 3600, now, 6):
        add_generation(rig, 1000 * start, 8 * KIB)
    for directory in rig.dir, empty:
        cost(["--once", TRUE], str(directory))
    os.sync()
    for words in ["--once", TRUE], ["--status"]:
        measure(f"full_trash: {words[0]} with nothing waiting (milliseconds)", 3 * rig.rounds, {
            "100,000 generations": partial(cost, words, str(rig.dir)),
            "none": partial(cost, words, str(empty)),
        })


def flush(rig: Rig) -> None:
    def cost(command: list[str]) -> float:
        """As from cron: the stream has been consumed before, and each run finds one new entry."""
        fill(rig.dir, 1, KIB)
        timed(command, rig.home)
        times = []
        for number in range(1, 31):
            (rig.dir / f"{payload_id(number)}.json").write_bytes(bytes(KIB))
            times.append(timed(command, rig.home).seconds)
        return 1000 * statistics.median(times)

    rig.compare("flush: --once with one entry waiting (milliseconds)",
                {OURS: partial(cost, rig.ours(TRUE))})
    rig.compare("flush: /bin/true, with a flush for each (payloads/s)",
                {"--sync": partial(rig.drain, rig.ours("--sync", TRUE), 600)})


def neighbour(rig: Rig) -> None:
    """A handler prints the time at which it runs, for long enough to span a flush."""
    def run(command: list[str]) -> tuple[float, float]:
        fill(rig.dir, 700, KIB)
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=rig.home) as consumer:
            assert consumer.stdout
            times = []
            for line in consumer.stdout:
                times.append(int(line))
                # A gigabyte is waiting at the flush in the background, and another at the last.
                if len(times) in (100, 600):
                    writers.append(subprocess.Popen(
                        ["dd", "if=/dev/zero", f"of={rig.home}/big{len(times)}", f"bs={MIB}",
                         "count=1024", "status=none"]))
        delay = time.time_ns() - times[-1]
        while writers:
            writers.pop().wait()
        for path in rig.home.glob("big*"):
            path.unlink()
        return max(later - earlier for earlier, later in zip(times, times[1:])) / 1e6, delay / 1e6

    writers: list[subprocess.Popen[bytes]] = []
    handler = "dash", "-c", "date +%s%N; sleep 0.01"
    commands = {OURS: rig.ours(*handler), "--no-sync": rig.ours("--no-sync", *handler)}
    if rig.baseline:
        commands[rig.baseline_name()] = rig.for_baseline(commands[OURS])
    runs = {name: [run(command) for _ in range(3)] for name, command in commands.items()}
    for index, what in enumerate(["the longest gap", "the delay at exit"]):
        measure(f"neighbour: {what}, beside 1 GiB of writes (milliseconds)", 3,
                {name: iter([pair[index] for pair in pairs]).__next__
                 for name, pairs in runs.items()})


CASES = [steady, redo, full_trash, flush, neighbour]
