"""Makes directories of payloads, and times commands on them."""

import base64
import hashlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
KIB, MIB, GIB = 2**10, 2**20, 2**30
TRUE = "/bin/true"
PYTHON = "/usr/bin/python3"
OURS = "hm-consume"

# The same small environment for every contender: its size is part of an exec's cost.
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LC_ALL": "C"}


@dataclass
class Run:
    seconds: float
    peak_mib: float


def payload_id(number: int) -> str:
    return f"p_{number:027d}"


def write_folder(folder: Path, data: bytes, digest: str) -> None:
    folder.mkdir()
    (folder / "payload.json").write_bytes(data)
    metadata = {
        "formatVersion": 1,
        "payloadId": folder.name,
        "streamId": "_bench",
        "publishedTimestamp": "2026-10-08T14:02:11.123Z",
        "payloadFile": "payload.json",
        "bytesCount": len(data),
        "contentHashAlgorithm": "sha256",
        "contentHash": digest,
        "validationType": "basic",
    }
    (folder / "metadata.json").write_text(json.dumps(metadata, indent=2))


def fill(directory: Path, count: int, size: int, folders: bool = False) -> None:
    """Makes DIR afresh, and flushes it so that no write-back runs while we time."""
    shutil.rmtree(directory, ignore_errors=True)
    (directory / ".hypermass").mkdir(parents=True)
    data = b'{"text":"%s"}\n' % os.urandom(size // 2 - 6).hex().encode() if size else b""
    digest = base64.b64encode(hashlib.sha256(data).digest()).decode()
    for number in range(count):
        if folders:
            write_folder(directory / payload_id(number), data, digest)
        else:
            (directory / f"{payload_id(number)}.json").write_bytes(data)
    os.sync()


def entries(directory: Path) -> int:
    return sum(name.startswith("p_") for name in os.listdir(directory))


def timed(command: list[str], home: Path) -> Run:
    """GNU time reports the peak: a child of ours would start from our own size."""
    report = home / "peak"
    start = time.perf_counter()
    subprocess.run(
        ["/usr/bin/time", "-f", "%M", "-o", str(report), *command],
        env={**ENVIRONMENT, "HOME": str(home)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return Run(time.perf_counter() - start, int(report.read_text()) / 1024)


class Rig:
    """The programs under test, and a directory on each kind of filesystem."""

    def __init__(self, binary: Path, limit: Path, disk: Path, memory: Path, rounds: int,
                 baseline: Path | None) -> None:
        self.binary, self.limit, self.rounds, self.baseline = binary, limit, rounds, baseline
        self.homes = {"disk": disk, "tmpfs": memory}
        self.archive = disk / "archive"
        self.peak_mib = 0.0
        self.use("disk")

    def use(self, kind: str) -> None:
        self.home = self.homes[kind]
        self.dir = self.home / "stream"

    def ours(self, *words: str) -> list[str]:
        return [str(self.binary), "--once", str(self.dir), *words]

    def shell(self, script: str) -> list[str]:
        """$1 is DIR."""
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

    def for_baseline(self, command: list[str]) -> list[str]:
        usage = subprocess.check_output([str(self.baseline), "--help"], text=True)
        words = [word for word in command[1:] if word != "--no-copy" or word in usage]
        return [str(self.baseline), *words]

    def baseline_name(self) -> str:
        return subprocess.check_output([str(self.baseline), "--version"], text=True).strip()

    def compare(self, title: str, contenders: Mapping[str, "partial[float]"],
                has_baseline: bool = True) -> None:
        """The baseline does what the first contender does, with --no-copy only if it has that."""
        first = next(iter(contenders.values()))
        if self.baseline and has_baseline:
            # The command is the one argument that is a list.
            args = [self.for_baseline(arg) if isinstance(arg, list) else arg for arg in first.args]
            theirs = partial(first.func, *args, **first.keywords)
            contenders = {**contenders, self.baseline_name(): theirs}
        measure(title, self.rounds, contenders)


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def measure(title: str, rounds: int, contenders: Mapping[str, Callable[[], float]]) -> None:
    """Prints a block of the table. Contenders take turns, so that a drift hits all alike."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    names = list(contenders)
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(contenders[name]())
    print(title)
    for name, values in samples.items():
        middle = statistics.median(values)
        ratio = statistics.median(samples[names[0]]) / middle
        spread = f"{digits(min(values))} to {digits(max(values))}"
        row = f"  {name:<32}{digits(middle):>8}   {spread:<20}{ratio:.2f}"
        print(row if name != names[0] else row[:-4].rstrip(), flush=True)


def show(what: str, value: float) -> None:
    """Adds a row for a figure that is measured once."""
    print(f"  {what:<32}{digits(value):>8}", flush=True)
