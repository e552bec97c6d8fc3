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
from pathlib import Path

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
    data = os.urandom(size)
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


def medians(rounds: int, contenders: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """Interleaves the contenders, so that a drift in the machine hits all alike."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    names = list(contenders)
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(contenders[name]())
    for name, values in samples.items():
        middle = statistics.median(values)
        print(f"  {name:<34}{middle:>10.1f}   ({min(values):.1f} to {max(values):.1f})")
    sys.stdout.flush()
    return {name: statistics.median(values) for name, values in samples.items()}


def judge(what: str, value: float, least: float = 0, most: float = float("inf")) -> None:
    target = f"at least {least:g}" if least else f"at most {most:g}"
    verdict = "met" if least <= value <= most else "MISSED"
    print(f"  => {what}: {value:.2f} ({target}: {verdict})", flush=True)
