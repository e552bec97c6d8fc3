"""The cases for a backlog that unchanged programs must get through."""

import glob
import os
import shutil
import subprocess
import sys
import time
from functools import partial

from rig import HERE, KIB, OURS, PYTHON, TRUE, Rig, entries, fill, measure, show, timed

XARGS = """cd "$1" && ls | xargs -n1000 sh -c 'cat "$@" && rm "$@"' sh"""
HANDLERS = HERE.parent / "handlers"


def batched(rig: Rig, *words: str, size: int = 1000) -> list[str]:
    return rig.ours("--batch", str(size), *words, "{}")


def batch(rig: Rig) -> None:
    for kind, count in ("disk", 10000), ("tmpfs", 20000):
        rig.use(kind)
        rig.compare(f"batch: cat, 1000 at a time, on {kind} (payloads/s)", {
            "--batch": partial(rig.drain, batched(rig, "cat"), count),
            "xargs -n1000": partial(rig.drain, rig.shell(XARGS), count),
        })


def jq(rig: Rig) -> None:
    rig.compare("jq: jq -c . in batches of 1000 (payloads/s)", {
        "--batch": partial(rig.drain, batched(rig, "jq", "-c", "."), 10000),
        "a process each": partial(rig.drain, rig.ours("jq", "-c", "."), 60),
    }, has_baseline=False)


def batch_folders(rig: Rig) -> None:
    for kind, count in ("disk", 4000), ("tmpfs", 20000):
        rig.use(kind)
        rig.compare(f"batch_folders: verified, cat, 1000 at a time, on {kind} (payloads/s)",
                    {"--batch": partial(rig.drain, batched(rig, "cat"), count, folders=True)})


def big_batches(rig: Rig) -> None:
    rig.use("tmpfs")
    command = batched(rig, "cat", size=10000)
    peaks: dict[int, float] = {}

    def cost(count: int) -> float:
        rate = rig.drain(command, count)
        peaks[count] = max(rig.peak_mib, peaks.get(count, 0))
        return 1e6 / rate

    measure("big_batches: cat, 10,000 at a time, on tmpfs (microseconds each)", 3,
            {f"{count:,} entries": partial(cost, count) for count in (200000, 20000)})
    show("peak MiB at 200,000", peaks[200000])
    rig.drain(command, 30000, folders=True)
    show("peak MiB, 30,000 folders", rig.peak_mib)
    drain_into(rig, batched(rig, "--archive", str(rig.archive), "cat", size=10000), 30000, False)
    show("peak MiB, 30,000 archived", rig.peak_mib)


def postgres(rig: Rig) -> None:
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"), default=None)
    if not programs:
        sys.exit("bench: install postgresql first")
    home = rig.home / "postgres"
    home.mkdir()
    # The server refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        rig.home.chmod(0o755)
        shutil.chown(home, user)
    subprocess.run([f"{programs}/initdb", "-D", home, "-U", "bench", "-A", "trust", "--no-sync"],
                   user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)
    login = ["-h", str(home), "-U", "bench", "-d", "postgres"]
    fresh_table = ["psql", "-Xq", *login, "-c", "DROP TABLE IF EXISTS payloads",
                   "-c", "CREATE TABLE payloads (id text PRIMARY KEY, body bytea NOT NULL)"]

    def load(command: list[str], count: int) -> float:
        while subprocess.run(fresh_table, capture_output=True).returncode:
            assert server.poll() is None, "the server has ended"
            time.sleep(0.1)
        return rig.drain(command, count)

    handler = [str(HANDLERS / "postgres"), *login]
    with subprocess.Popen([f"{programs}/postgres", "-D", home, "-k", home, "-h", ""], user=user,
                          cwd=home, stderr=subprocess.DEVNULL) as server:
        try:
            rig.compare("postgres: the example handler, in batches of 1000 (payloads/s)", {
                "--batch": partial(load, batched(rig, *handler), 10000),
                "a process each": partial(load, rig.ours(*handler), 40),
            }, has_baseline=False)
        finally:
            server.terminate()


def preload(rig: Rig) -> None:
    script = rig.home / "script.py"
    for modules, count in ("argparse, json, logging, sqlite3", 60), ("json, pandas", 8):
        script.write_text(f"import sys, {modules}\nassert json.load(sys.stdin)\n")
        preloaded = rig.ours("--worker", PYTHON, str(HANDLERS / "preload.py"), str(script))
        rig.compare(f"preload: import {modules} (payloads/s)", {
            "preload.py": partial(rig.drain, preloaded, 12 * count),
            "a process each": partial(rig.drain, rig.ours(PYTHON, str(script)), count),
        }, has_baseline=False)


def ordered(rig: Rig) -> None:
    handler = ["--jobs", "16", "dash", "-c", "sleep 0.05; exec cat"]
    rig.compare("ordered: 16 jobs that sleep 50 ms and print (payloads/s)", {
        "--ordered": partial(rig.drain, rig.ours("--ordered", *handler), 800),
        "in any order": partial(rig.drain, rig.ours(*handler), 800),
    }, has_baseline=False)


def drain_into(rig: Rig, command: list[str], count: int, folders: bool) -> float:
    """The archive is made afresh on the disk, and must have every entry afterwards."""
    shutil.rmtree(rig.archive, ignore_errors=True)
    rig.archive.mkdir()
    rate = rig.drain(command, count, folders=folders)
    if entries(rig.archive) != count:
        sys.exit(f"{command} has not archived everything")
    return rate


def archive(rig: Rig) -> None:
    drain = partial(drain_into, rig)
    for kind, options, peer in [
        ("disk", "", 'mv -t "$0" "$@" && sync -f .'),
        ("disk", "--sync", 'sync -f . && mv -t "$0" "$@" && sync "$0" .'),
        ("tmpfs", "", 'cp -rpt "$0" "$@" && sync -f "$0" && rm -r "$@"'),
    ]:
        rig.use(kind)
        ours = batched(rig, *options.split(), "--archive", str(rig.archive), "cat")
        for folders, count in (False, 10000), (True, 4000):
            paths = '$(printf "%s/payload.json " "$@")' if folders else '"$@"'
            script = f'cd "$1" && ls | xargs -n1000 sh -c \'cat {paths} && {peer}\' "$2"'
            xargs = [*rig.shell(script), str(rig.archive)]
            layout = "folders" if folders else "files"
            how = f"with {options}" if options else f"from {kind}"
            rig.compare(f"archive: cat, 1000 {layout} at a time, {how} (payloads/s)", {
                "--archive": partial(drain, ours, count, folders),
                "xargs -n1000": partial(drain, xargs, count, folders),
            }, has_baseline=False)


def recommended(rig: Rig) -> None:
    safe = ["--archive", str(rig.archive), "--dead-letter", str(rig.home / "dead"),
            "--timeout", "10m", "--retries", "3", "--tempfail-retries", "forever",
            "--capture-stderr"]
    drain = partial(drain_into, rig)
    rig.compare("recommended: /bin/true, with the manual's options (payloads/s)", {
        "recommended": partial(drain, rig.ours(*safe, TRUE), 3000, False),
        "no options": partial(rig.drain, rig.ours(TRUE), 3000),
        "recommended and --sync": partial(drain, rig.ours(*safe, "--sync", TRUE), 600, False),
    }, has_baseline=False)


def replay(rig: Rig) -> None:
    def cost(count: int) -> float:
        fill(rig.dir, count, KIB)
        shutil.rmtree(rig.archive, ignore_errors=True)
        shutil.copytree(rig.dir, rig.archive)
        for path in sorted(rig.dir.glob("p_*"))[::10]:
            path.write_text("other")
        os.sync()
        words = "--quiet", "--archive", str(rig.archive), "--skip-archived", "cat"
        return 1e6 * timed(batched(rig, *words, size=10000), rig.home).seconds / count

    measure("replay: --skip-archived; a tenth have other bytes (microseconds each)", 3,
            {f"{count:,} entries": partial(cost, count) for count in (4000, 1000)})


def choosing(rig: Rig) -> None:
    def cost(command: list[str]) -> float:
        return 1000 * timed(command, rig.home).seconds

    fill(rig.dir, 10**5, KIB)
    for path in sorted(rig.dir.glob("p_*"))[50000:50050]:
        os.utime(path, (1600000000, 1600000000))
    ours = rig.ours("--keep", "--after", "2020-09-01", "--before", "2020-10-01", "cat")
    peer = 'find "$1" -newermt 2020-09-01 ! -newermt 2020-10-01 | sort | xargs -n1 cat'
    found = [subprocess.check_output(command) for command in (ours, rig.shell(peer))]
    assert found[0] == found[1] and len(found[0]) == 50 * KIB
    rig.compare("choosing: cat on 50 of 100,000 files, by time (milliseconds)",
                {OURS: partial(cost, ours), "find": partial(cost, rig.shell(peer))}, False)


CASES = [batch, archive, recommended, replay, choosing, jq, batch_folders, big_batches, postgres,
         preload, ordered]
