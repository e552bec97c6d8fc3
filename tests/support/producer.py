"""What the drivers share: entries laid down as Hypermass does, and waiting."""

import base64
import hashlib
import json
import os
import re
import time
from pathlib import Path

SEED = int(os.environ["HM_TEST_SEED"])
SCALE = int(os.environ["HM_TEST_SCALE"])
HOME, FAR = Path(os.environ["T"]), Path(os.environ["FAR"])
BUILD = Path(os.environ["HM_BUILD"])
INJECTOR = BUILD / "tests/bin/inject.so"
PATIENCE = 60
HAS_BOOT_ID = "#define HAVE_PROCFS" in (BUILD / "config.h").read_text()
# Without a boot id, a kill repeats all that was not flushed. This limits it to what was in flight.
EXACT_KILLS = [] if HAS_BOOT_ID else ["--no-sync"]


def id_of(name):
    return name.partition(".")[0]


def digest_of(data):
    return base64.b64encode(hashlib.sha256(data).digest()).decode()


def files_of(name, data):
    """The entry, as a map of relative paths to bytes. A name without a dot is a folder."""
    if "." in name:
        return {".": data}
    metadata = {
        "formatVersion": 1,
        "payloadId": name,
        "payloadFile": "payload.json",
        "bytesCount": len(data),
        "contentHashAlgorithm": "sha256",
        "contentHash": digest_of(data),
    }
    return {"payload.json": data, "metadata.json": json.dumps(metadata).encode()}


def put(directory, name, files):
    staged = directory / ".hypermass" / "new"
    (staged.parent if "." in files else staged).mkdir(parents=True, exist_ok=True)
    for path, data in files.items():
        (staged / path).write_bytes(data)
    staged.rename(directory / name)


def files_in(entry):
    return {str(path.relative_to(entry)): path.read_bytes()
            for path in (entry.iterdir() if entry.is_dir() else [entry])}


def entries(directory):
    """Everything in a directory under a p_ name, in the form of files_of."""
    return {entry.name: files_in(entry) for entry in directory.glob("p_*")}


def trashed(directory):
    """The entries that the generations hold, in the form of `entries`."""
    found = {}
    for pattern in "*flushed.*/[tns]_*", "failed.*/[tns]_*", "trash/*/*/t_*":
        found.update({"p" + path.name[1:]: files_in(path)
                      for path in (directory / ".hm-consume").glob(pattern)})
    return found


def has_leftover(name, directory, temporary):
    """Whether the file ID.json.log, which a handler wrote beside its copy, is kept for good."""
    places = [*directory.glob("leftovers/p_*"), *directory.glob(".hm-consume/work/p_*"),
              *temporary.glob("*/p_*")]
    return any(path.read_text() == "result\n"
               for place in places for path in place.rglob(f"{id_of(name)}.json.log"))


def debris(directory):
    """What lies in a directory besides entries and the files that belong there."""
    own = r"lock|state|activity|dead-letters|last-archive|handled|archive|incoming|incoming\.lock"
    own += "|watched|work"
    records = r"/archive|/from\.[0-9a-f]+|/[tar][0-9a-f]*_.*"
    shelf = rf"/(notes\.|repeats\.)?[\d-]+(/total|/[\d.]+({records})?)?"
    trash = rf"freed\.[\d-]+|trash(/CACHEDIR\.TAG|{shelf})?"
    known = re.compile(rf"(p_|\.hyper|\.reasons).*|\.hm-consume(/({own}|{trash}))?")
    paths = (str(path.relative_to(directory)) for path in directory.rglob("*"))
    return [path for path in paths if not known.fullmatch(path)]


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.002)
    return found


def is_stopped(pid):
    return all(path.read_text().rpartition(") ")[2][0] in "TZ"
               for path in Path(f"/proc/{pid}/task").glob("*/stat"))
