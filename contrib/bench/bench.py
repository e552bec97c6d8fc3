"""Runs hm-consume and its peers on the same work. See the README beside this file."""

import argparse
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import catching_up
import undoing
from catching_up import batched
from rig import ENVIRONMENT, GIB, HERE, KIB, MIB, OURS, PYTHON, TRUE
from rig import Rig, entries, fill, payload_id, show, timed

READER = [PYTHON, str(HERE / "reader.py")]

# Shell peers. $1 is DIR.
DASH_LOOP = f'for f in "$1"/p_*; do {TRUE} <"$f" && rm "$f" || exit; done'
NAMES = 'cd "$1" && printf "%s\\n" p_*'
XARGS = f"""{NAMES} | xargs -n1 dash -c '{TRUE} <"$0" && rm "$0" || exit 255'"""
PARALLEL = f"{NAMES} | parallel --will-cite -j1 --halt now,fail=1 '{TRUE} <{{}} && rm {{}}'"
INOTIFYWAIT = """inotifywait -qm -e moved_to --format %f "$1" |
    while read -r f; do /bin/date +%s%N <"$1/$f" && rm "$1/$f"; done"""


def poller(rig: Rig, *words: str) -> list[str]:
    return [PYTHON, str(HERE / "poller.py"), str(rig.dir), *words]


def spawn_rate(rig: Rig, count: int, folders: bool = False) -> float:
    # Unused, but a disk can stay busy after a flush, and the limit must meet that as well.
    fill(rig.dir, count, KIB, folders)
    return count / timed([str(rig.limit), str(count), TRUE], rig.home).seconds


def processes(rig: Rig) -> None:
    for kind in "tmpfs", "disk":
        rig.use(kind)
        rig.compare(f"processes: /bin/true, on {kind} (payloads/s)", {
            OURS: partial(rig.drain, rig.ours(TRUE), 1500),
            "starting only": partial(spawn_rate, rig, 1500),
            "starting and deleting": partial(rig.drain, [str(rig.limit), str(rig.dir), TRUE], 1500),
        })


def files(rig: Rig) -> None:
    rig.compare("files: /bin/true, against what people write (payloads/s)", {
        OURS: partial(rig.drain, rig.ours(TRUE), 1500),
        "Python poller": partial(rig.drain, poller(rig, TRUE), 1500),
        "dash loop": partial(rig.drain, rig.shell(DASH_LOOP), 400),
        "xargs": partial(rig.drain, rig.shell(XARGS), 300),
        "GNU parallel": partial(rig.drain, rig.shell(PARALLEL), 150),
    })


def folders(rig: Rig) -> None:
    rig.compare("folders: verified, /bin/true (payloads/s)", {
        OURS: partial(rig.drain, rig.ours(TRUE), 1500, folders=True),
        "starting only": partial(spawn_rate, rig, 1500, folders=True),
        "Python poller": partial(rig.drain, poller(rig, TRUE), 1500, folders=True),
    })


def worker(rig: Rig) -> None:
    rig.compare("worker: a Python handler that reads each (payloads/s)", {
        "--worker": partial(rig.drain, rig.ours("--worker", *READER), 10000),
        "Python poller": partial(rig.drain, poller(rig, *READER), 100),
    })


def overlap(rig: Rig) -> None:
    drain = partial(rig.drain, count=24, size=32 * MIB, folders=True)
    rig.compare("overlap: 32 MiB folders, a handler that sleeps 150 ms (payloads/s)", {
        "copied and verified": partial(drain, rig.ours("sleep", "0.15")),
        "--no-copy --no-verify": partial(drain, rig.ours("--no-copy", "--no-verify", "sleep",
                                                         "0.15")),
    }, has_baseline=False)


def no_copy(rig: Rig) -> None:
    rig.compare("no_copy: cat on files of 20 MB (payloads/s)", {
        OURS: partial(rig.drain, rig.ours("cat"), 20, 20 * 10**6),
        "--no-copy": partial(rig.drain, rig.ours("--no-copy", "cat"), 20, 20 * 10**6),
    })
    rig.compare("no_copy: cat, 1000 at a time (payloads/s)", {
        "--no-copy --batch": partial(rig.drain, batched(rig, "--no-copy", "cat"), 10000),
    })
    rig.compare("no_copy: a Python worker that reads each (payloads/s)", {
        "--no-copy --worker": partial(rig.drain, rig.ours("--no-copy", "--worker", *READER), 10000),
    })


def large(rig: Rig) -> None:
    def rate(command: list[str]) -> float:
        return 1024 / timed(command, rig.home).seconds

    fill(rig.dir, 1, GIB, folders=True)
    copied = ["env", f"TMPDIR={rig.home}", *rig.ours("--keep", TRUE)]
    openssl = ["openssl", "dgst", "-sha256", str(rig.dir / payload_id(0) / "payload.json")]
    rig.compare("large: one 1 GiB folder, in the page cache (MiB/s)", {
        "--no-copy": partial(rate, rig.ours("--keep", "--no-copy", TRUE)),
        "openssl dgst": partial(rate, openssl),
        "copied too": partial(rate, copied),
    }, has_baseline=False)
    show("peak MiB, copied too", timed(copied, rig.home).peak_mib)


def jobs(rig: Rig) -> None:
    rig.compare("jobs: a handler that sleeps 50 ms (payloads/s)", {
        "--jobs 32": partial(rig.drain, rig.ours("--jobs", "32", "sleep", "0.05"), 1920),
        "one job": partial(rig.drain, rig.ours("sleep", "0.05"), 40),
    }, has_baseline=False)


def arrive(directory: Path, number: int, read_start: Callable[[], str]) -> float:
    staged = directory / ".hypermass" / "arriving"
    staged.write_bytes(bytes(KIB))
    time.sleep(0.02)
    arrival = time.time_ns()
    staged.rename(directory / f"{payload_id(number)}.json")
    return (int(read_start()) - arrival) / 1000


def reaction(command: list[str], directory: Path) -> float:
    """Median microseconds from a rename to the handler's reading of the clock."""
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True,
                          start_new_session=True) as process:
        assert process.stdout
        try:
            # inotifywait misses what arrives before its watch.
            time.sleep(0.5)
            delays = [arrive(directory, number, process.stdout.readline) for number in range(40)]
            while entries(directory):
                time.sleep(0.01)
        finally:
            os.killpg(process.pid, signal.SIGTERM)
    return statistics.median(delays)


def link_names(directory: Path, count: int) -> None:
    """Many entries in little time: each file has a thousand names."""
    fill(directory, 0, 0)
    for number in range(count):
        path = f"{directory}/{payload_id(number)}.json"
        if number % 1000 == 0:
            Path(original := path).write_bytes(bytes(KIB))
        else:
            os.link(original, path)


def latency(rig: Rig) -> None:
    ours = [str(rig.binary), str(rig.dir), "/bin/date", "+%s%N"]
    for once_held in 0, 200000:
        link_names(rig.dir, once_held)
        for path in rig.dir.glob("p_*"):
            path.unlink()
        os.sync()
        rig.compare(f"latency: in a directory that once held {once_held:,} (microseconds)", {
            OURS: partial(reaction, ours, rig.dir),
            "inotifywait": partial(reaction, rig.shell(INOTIFYWAIT), rig.dir),
        })


def backlog(rig: Rig) -> None:
    print("backlog: a million entries on tmpfs, /bin/true")
    rig.use("tmpfs")
    link_names(rig.dir, 10**6)
    first = timed(rig.ours("--count", "1", TRUE), rig.home)
    more = timed(rig.ours("--count", "10000", TRUE), rig.home)
    show("seconds to the first payload", first.seconds)
    show("microseconds for each further", 1e6 * (more.seconds - first.seconds) / 10000)
    show("the same in a backlog of 10,000", 1e6 / rig.drain(rig.ours(TRUE), 10000))
    show("peak MiB", more.peak_mib)


def status(rig: Rig) -> None:
    def cost(command: list[str]) -> float:
        return 1000 * timed(command, rig.home).seconds

    fill(rig.dir, 10**5, KIB)
    rig.compare("status: --status on 100,000 files (milliseconds)",
                {OURS: partial(cost, [str(rig.binary), "--status", str(rig.dir)])})


CASES = {case.__name__: case for case in [processes, files, folders, worker, overlap, no_copy,
                                          large, jobs, latency, backlog, status,
                                          *catching_up.CASES, *undoing.CASES]}


def check_machine(place: Path) -> None:
    needed = {"parallel": "parallel", "inotifywait": "inotify-tools", "/usr/bin/time": "time",
              "dash": "dash", "jq": "jq", "openssl": "openssl", PYTHON: "python3"}
    if missing := [package for tool, package in needed.items() if not shutil.which(tool)]:
        sys.exit(f"bench: install these packages first: {' '.join(missing)}")
    kind = subprocess.check_output(["stat", "-fc", "%T", str(place)], text=True).strip()
    if kind in ("tmpfs", "ramfs"):
        sys.exit(f"bench: {place} is in memory; give --place a directory on a real disk")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build directory")
    parser.add_argument("--place", type=Path, default=Path("/var/tmp"), help="on a real disk")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--baseline", type=Path, help="another hm-consume to run beside this one")
    parser.add_argument("cases", nargs="*", help=f"any of: {' '.join(CASES)} (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {' '.join(unknown)}")
    check_machine(arguments.place)

    build = arguments.build.resolve()
    print(f"{'median':>42}   {'range':<20}ratio")
    for name in arguments.cases or CASES:
        with (tempfile.TemporaryDirectory(prefix="hm-bench.", dir=arguments.place) as disk,
              tempfile.TemporaryDirectory(prefix="hm-bench.", dir="/dev/shm") as memory):
            CASES[name](Rig(build / "hm-consume", build / "contrib/bench/limit",
                            Path(disk).resolve(), Path(memory).resolve(), arguments.rounds,
                            arguments.baseline))


if __name__ == "__main__":
    main()
