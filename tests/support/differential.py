"""Runs each script of scripts.txt plainly and under preload.py, and compares all that it leaves.

Usage: differential.py PYTHON PRELOAD   PYTHON lies in a virtual environment
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from producer import HOME, PATIENCE, files_of, put

PYTHON, PRELOAD = sys.argv[1:]
SITE = next(Path(PYTHON).parents[1].glob("lib/*/site-packages"))


def fill(stream):
    """The second payload is large enough to set off several collections."""
    for name, count in ("p_1.json", 2), ("p_2", 5000), ("p_3.json", 1):
        rows = [{"n": n, "text": f"é{n}"} for n in range(count)]
        put(stream, name, files_of(name, json.dumps(rows).encode()))


def run(home, files, *command):
    work = home / "work"
    shutil.rmtree(work, ignore_errors=True)
    for path, text in files.items():
        target = SITE / path[len("site/"):] if path.startswith("site/") else work / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)
    with open(home / "out", "wb") as out, open(home / "err", "wb") as err:
        status = subprocess.call(["hm-consume", "-k", "--no-copy", home / "in", *command], cwd=work,
                                 stdout=out, stderr=err, timeout=PATIENCE)
    if (pids := work / "pids").exists():
        os.kill(int(pids.read_text()), signal.SIGKILL)
        pids.unlink()
    errors = (home / "err").read_text()
    return {
        "status": status,
        "handler's end": re.findall(r"^hm-consume: p_.*?((?:status|signal) \d+)", errors, re.M),
        "stdout": (home / "out").read_bytes(),
        "stderr": re.sub(r'^hm-consume: .*\n|^  File ".*/preload\.py.*\n(    .*\n)*| at 0x\w+', "",
                         errors, flags=re.M),
        "files": {str(path.relative_to(work)): path.read_bytes() for path in work.rglob("*")
                  if path.is_file() and str(path.relative_to(work)) not in files},
    }


def compare(text):
    """Returns what is wrong, or None."""
    heading, _, body = text.partition("\n")
    pieces = ["load.py", *re.split(r"^-- (.*)\n", body, flags=re.M)]
    files = dict(zip(pieces[::2], pieces[1::2]))
    home = HOME / re.sub(r"\W", "_", heading)
    fill(home / "in")
    plain = run(home, files, PYTHON, "load.py", "word", "{}")
    preloaded = run(home, files, "--worker", PYTHON, PRELOAD, "--path", "load.py", "word")
    preloaded["stderr"], warnings = re.subn(r"preload\.py: warning: .*\n", "", preloaded["stderr"])

    if plain["status"] != heading.endswith("fails"):
        return f"{heading}: plain Python gives {plain}"
    if not (plain["status"] or plain["stdout"] or plain["files"]):
        return f"{heading}: it leaves nothing to compare"
    if warnings != heading.endswith("fresh"):
        return f"{heading}: {warnings} warnings"
    for what in plain:
        if plain[what] != preloaded[what]:
            return f"{heading}: {what}: {plain[what]!r:.500} became {preloaded[what]!r:.500}"


os.environ.pop("PYTHONUNBUFFERED", None)
scripts = re.split(r"^== ", Path(__file__).with_name("scripts.txt").read_text(), flags=re.M)[1:]
with ThreadPoolExecutor(2) as pool:
    if failures := list(filter(None, pool.map(compare, scripts))):
        sys.exit("\n".join(failures))
print(len(scripts), "scripts leave the same")
