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

from rig import ENVIRONMENT, entries, fill, judge, medians, payload_id, timed

HERE = Path(__file__).resolve().parent
KIB, MIB, GIB = 2**10, 2**20, 2**30
TRUE = "/bin/true"
PYTHON = "/usr/bin/python3"
READER = [PYTHON, str(HERE / "reader.py")]
OURS = "hm-consume"

# Shell peers. $1 is DIR.
DASH_LOOP = f'for f in "$1"/p_*; do {TRUE} <"$f" && rm "$f" || exit; done'
NAMES = 'cd "$1" && printf "%s\\n" p_*'
XARGS = f"""{NAMES} | xargs -n1 dash -c '{TRUE} <"$0" && rm "$0" || exit 255'"""
PARALLEL = f"{NAMES} | parallel --will-cite -j1 --halt now,fail=1 '{TRUE} <{{}} && rm {{}}'"
INOTIFYWAIT = """inotifywait -qm -e moved_to --format %f "$1" |
    while read -r f; do /bin/date +%s%N <"$1/$f" && rm "$1/$f"; done"""


class Bench:
    def __init__(self, binary: Path, limit: Path, home: Path, rounds: int) -> None:
        self.binary, self.limit, self.home, self.rounds = str(binary), str(limit), home, rounds
        self.dir = home / "stream"
        self.peak_mib = 0.0

    def ours(self, *words: str) -> list[str]:
        return [self.binary, "--once", str(self.dir), *words]

    def poller(self, *words: str) -> list[str]:
        return [PYTHON, str(HERE / "poller.py"), str(self.dir), *words]

    def shell(self, script: str) -> list[str]:
        return ["dash", "-c", script, "dash", str(self.dir)]

    def drain(self, command: list[str], count: int, size: int = KIB,
              folders: bool = False) -> float:
        """Payloads per second, from start to exit."""
        fill(self.dir, count, size, folders)
        run = timed(command, self.home)
        if entries(self.dir):
            sys.exit(f"{command} left entries behind")
        self.peak_mib = run.peak_mib
        return count / run.seconds

    def spawn_rate(self, count: int, folders: bool = False) -> float:
        # Unused, but a disk can stay busy after a flush, and the limit must meet that as well.
        fill(self.dir, count, KIB, folders)
        return count / timed([self.limit, str(count), TRUE], self.home).seconds

    def files(self) -> None:
        """1 KiB files, handler /bin/true (payloads/s)"""
        rate = medians(self.rounds, {
            "limit": partial(self.spawn_rate, 4000),
            OURS: partial(self.drain, self.ours(TRUE), 4000),
            "Python poller": partial(self.drain, self.poller(TRUE), 4000),
            "dash loop": partial(self.drain, self.shell(DASH_LOOP), 1000),
            "xargs": partial(self.drain, self.shell(XARGS), 1000),
            "GNU parallel": partial(self.drain, self.shell(PARALLEL), 400),
        })
        for peer, least in ("limit", 0.85), ("Python poller", 1.25), ("dash loop", 2):
            judge(f"against the {peer}", rate[OURS] / rate[peer], least)

    def folders(self) -> None:
        """1 KiB folders, verified, handler /bin/true (payloads/s)"""
        rate = medians(self.rounds, {
            "limit": partial(self.spawn_rate, 3000, folders=True),
            OURS: partial(self.drain, self.ours(TRUE), 3000, folders=True),
            "Python poller": partial(self.drain, self.poller(TRUE), 3000, folders=True),
        })
        for peer, least in ("limit", 0.7), ("Python poller", 1.5):
            judge(f"against the {peer}", rate[OURS] / rate[peer], least)

    def worker(self) -> None:
        """1 KiB files, a Python handler that reads each (payloads/s)"""
        rate = medians(self.rounds, {
            "--worker": partial(self.drain, self.ours("--worker", *READER), 20000),
            "Python poller": partial(self.drain, self.poller(*READER), 150),
        })
        judge("against the poller", rate["--worker"] / rate["Python poller"], 100)

    def overlap(self) -> None:
        """32 MiB folders, handler sleeps 60 ms (payloads/s)"""
        drain = partial(self.drain, count=24, size=32 * MIB, folders=True)
        rate = medians(self.rounds, {
            "verified": partial(drain, self.ours("sleep", "0.06")),
            "--no-verify": partial(drain, self.ours("--no-verify", "sleep", "0.06")),
        })
        judge("verified against not", rate["verified"] / rate["--no-verify"], 0.9)

    def large(self) -> None:
        """one 1 GiB folder, in the page cache (MiB/s)"""
        fill(self.dir, 1, GIB, folders=True)
        ours = self.ours("--keep", TRUE)
        openssl = ["openssl", "dgst", "-sha256", str(self.dir / payload_id(0) / "payload.json")]
        rate = medians(self.rounds, {
            OURS: lambda: 1024 / timed(ours, self.home).seconds,
            "openssl dgst": lambda: 1024 / timed(openssl, self.home).seconds,
        })
        judge("against openssl", rate[OURS] / rate["openssl dgst"], 1)
        judge("peak MiB", timed(ours, self.home).peak_mib, most=10)

    def jobs(self) -> None:
        """1 KiB files, handler sleeps 50 ms (payloads/s)"""
        rate = medians(self.rounds, {
            "--jobs 32": partial(self.drain, self.ours("--jobs", "32", "sleep", "0.05"), 1920),
            "one job": partial(self.drain, self.ours("sleep", "0.05"), 60),
        })
        judge("against one job", rate["--jobs 32"] / rate["one job"], 28)

    def arrive(self, number: int, read_start: Callable[[], str]) -> float:
        staged = self.dir / ".hypermass" / "arriving"
        staged.write_bytes(bytes(KIB))
        time.sleep(0.02)
        arrival = time.time_ns()
        staged.rename(self.dir / f"{payload_id(number)}.json")
        return (int(read_start()) - arrival) / 1000

    def reaction(self, command: list[str]) -> float:
        """Median microseconds from a rename to the handler's reading of the clock."""
        with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True,
                              start_new_session=True) as process:
            assert process.stdout
            try:
                # inotifywait misses what arrives before its watch.
                time.sleep(0.5)
                delays = [self.arrive(number, process.stdout.readline) for number in range(100)]
                while entries(self.dir):
                    time.sleep(0.01)
            finally:
                os.killpg(process.pid, signal.SIGTERM)
        return statistics.median(delays)

    def latency(self) -> None:
        """arrival to handler start (microseconds)"""
        ours = [self.binary, str(self.dir), "/bin/date", "+%s%N"]
        for once_held in 0, 200000:
            fill(self.dir, once_held, 0)
            for path in self.dir.glob("p_*"):
                path.unlink()
            os.sync()
            print(f"  in a directory that once held {once_held} entries")
            delay = medians(self.rounds, {
                OURS: partial(self.reaction, ours),
                "inotifywait | while read": partial(self.reaction, self.shell(INOTIFYWAIT)),
            })
            judge("against inotifywait", delay[OURS] / delay["inotifywait | while read"], most=1.2)

    def backlog(self) -> None:
        """whole backlogs of 1 KiB files, handler /bin/true (microseconds per entry)"""
        peaks: dict[int, float] = {}

        def cost(count: int) -> float:
            rate = self.drain(self.ours(TRUE), count)
            peaks[count] = max(self.peak_mib, peaks.get(count, 0))
            return 1e6 / rate

        costs = medians(self.rounds, {"10000 entries": partial(cost, 10**4)})
        # One round, since these take minutes and are their own average.
        costs |= medians(1, {f"{n} entries": partial(cost, n) for n in (10**5, 10**6)})
        judge("dearest against cheapest", max(costs.values()) / min(costs.values()), most=1.3)
        judge("peak MiB at 100,000", peaks[10**5], most=20)
        judge("peak MiB at 1,000,000", peaks[10**6], most=100)

    def status(self) -> None:
        """--status on 100,000 files (milliseconds)"""
        fill(self.dir, 10**5, KIB)
        command = [self.binary, "--status", str(self.dir)]
        cost = medians(self.rounds, {OURS: lambda: 1000 * timed(command, self.home).seconds})
        judge("milliseconds", cost[OURS], most=1000)


CASES = ["files", "folders", "worker", "overlap", "large", "jobs", "latency", "status", "backlog"]


def check_machine(place: Path) -> None:
    needed = {"parallel": "parallel", "inotifywait": "inotify-tools", "/usr/bin/time": "time",
              "dash": "dash", "openssl": "openssl", PYTHON: "python3"}
    if missing := [package for tool, package in needed.items() if not shutil.which(tool)]:
        sys.exit(f"bench: install these packages first: {' '.join(missing)}")
    kind = subprocess.check_output(["stat", "-fc", "%T", str(place)], text=True).strip()
    if kind in ("tmpfs", "ramfs"):
        sys.exit(f"bench: {place} is in memory; give --place a directory on a real disk")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build directory")
    parser.add_argument("--place", type=Path, default=Path("/var/tmp"), help="on a real disk")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("cases", nargs="*", help=f"any of: {' '.join(CASES)} (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {' '.join(unknown)}")
    check_machine(arguments.place)

    build = arguments.build.resolve()
    with tempfile.TemporaryDirectory(prefix="hm-bench.", dir=arguments.place) as home:
        bench = Bench(build / "hm-consume", build / "contrib/bench/limit", Path(home).resolve(),
                      arguments.rounds)
        for name in arguments.cases or CASES:
            case = getattr(bench, name)
            print(f"{name}: {case.__doc__}", flush=True)
            case()


if __name__ == "__main__":
    main()
