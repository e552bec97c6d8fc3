"""Cuts the power under a running consumer, and checks what is on the disks afterwards.

Usage: power.py CUTS SCENARIO...   as root, in a mount namespace of its own

A disk is an ext4 image with a journal. The cut shuts it down without flushing anything.
"""

import fcntl
import os
import random
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

from producer import FAR, HOME, PATIENCE, SCALE, SEED
from producer import debris, entries, files_of, id_of, put, wait_for

ENTRIES = 32
SHUTDOWN, NO_LOG_FLUSH = 0x8004587D, 2
BLANK, LOG = FAR / "blank.img", FAR / "log"

# The log lies in memory, which the cut does not reach.
HANDLER = 'cat "$@"; for path; do echo "${path#*/in/}"; done >>"$LOG"'


class Disk:
    def __init__(self, name):
        self.image, self.path = FAR / f"{name}.img", HOME / name
        subprocess.check_call(["cp", "--sparse=always", BLANK, self.image])
        self.path.mkdir(exist_ok=True)
        self.mount()

    def mount(self):
        subprocess.check_call(["mount", "-o", "loop", self.image, self.path])

    def unmount(self):
        wait_for(lambda: not subprocess.run(["umount", self.path], capture_output=True).returncode,
                 "the disk to be free")

    def commit_journal(self):
        """As any other program's fsync would. Names then outlive the cut, but not all contents."""
        with open(self.path / "other", "wb") as other:
            os.fsync(other.fileno())

    def cut(self):
        root = os.open(self.path, os.O_RDONLY)
        device = os.fstat(root).st_dev
        backing = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/loop/backing_file")
        assert backing.read_text().strip() == str(self.image), "this is not our own disk"
        fcntl.ioctl(root, SHUTDOWN, struct.pack("I", NO_LOG_FLUSH))
        os.close(root)


def is_stopped(pid):
    return all(path.read_text().rpartition(") ")[2][0] in "TZ"
               for path in Path(f"/proc/{pid}/task").glob("*/stat"))


def handled():
    return [id_of(line.partition("/")[0]) for line in LOG.read_text().splitlines()]


class Trial:
    def __init__(self, scenario, chance):
        self.traits, self.chance = set(scenario.split("+")), chance
        # A batch of 8 shares one flush of the filesystem.
        self.batch = 8 if "group" in self.traits else 5 if "batch" in self.traits else 1
        self.disks = [Disk("one"), *([Disk("two")] if "far" in self.traits else [])]
        self.dir, self.out = self.disks[0].path / "in", self.disks[0].path / "out"
        self.dest = self.disks[-1].path / "dest"
        names = [f"p_{n:02}" + ("" if "folder" in self.traits else ".json") for n in range(ENTRIES)]
        self.sent = {name: files_of(name, self.data(name)) for name in names}
        for name, files in self.sent.items():
            put(self.dir, name, files)
        self.out.touch()
        subprocess.check_call(["sync", "--file-system", self.dir])
        LOG.write_text("")

    def data(self, name):
        return f"{id_of(name)}\n".encode() * 2000

    def start(self):
        options = {"archive": ["--archive", self.dest], "sync": ["--sync"], "jobs": ["-j", "3"],
                   "ordered": ["--ordered"], "batch": ["--batch", str(self.batch)]}
        words = [word for trait in sorted(self.traits) for word in options.get(trait, [])]
        with open(self.out, "ab") as out:
            return subprocess.Popen(
                ["hm-consume", "--once", "-q", *words, self.dir, "sh", "-c", HANDLER, "sh", "{}"],
                stdout=out, env={**os.environ, "LOG": LOG})

    def cut(self):
        """Returns whether the consumer was still at work."""
        count = self.chance.randrange(1, ENTRIES - 4)
        consumer = self.start()
        wait_for(lambda: len(handled()) >= count or consumer.poll() is not None, "the handlers")
        # This chooses the instant; nothing waits on it.
        time.sleep(self.chance.random() * 0.004)
        consumer.send_signal(signal.SIGSTOP)
        wait_for(lambda: is_stopped(consumer.pid), "the consumer to stop")
        for disk in self.disks:
            if self.chance.random() < 0.5:
                disk.commit_journal()
            disk.cut()
        consumer.kill()
        status = consumer.wait()
        for disk in self.disks:
            disk.unmount()
            disk.mount()
        return status != 0

    def check(self):
        waiting, kept, log = entries(self.dir), entries(self.dest), handled()
        for name, files in [*waiting.items(), *kept.items()]:
            assert files == self.sent[name], f"{name} is partial"
        output = self.out.read_bytes()
        for name in self.sent.keys() - waiting.keys():
            assert id_of(name) in log, f"{name} has gone without a handler"
            assert name in kept or "archive" not in self.traits, f"{name} is in neither place"
            assert self.data(name) in output or "sync" not in self.traits, f"{name}: output is lost"
        if "jobs" not in self.traits or "ordered" in self.traits:
            assert sorted(waiting) == list(self.sent)[ENTRIES - len(waiting):], "a hole in DIR"
        if "sync" in self.traits and "jobs" not in self.traits:
            repeats = [name for name in waiting if id_of(name) in log]
            assert len(repeats) <= self.batch, f"{repeats} came back"

    def recover(self):
        assert self.start().wait(PATIENCE) == 0, "the next run failed"
        self.check()
        assert not entries(self.dir) and not debris(self.dir) and not debris(self.dest)
        for disk in self.disks:
            disk.unmount()


def main():
    # What other programs have yet to write must not decide how a batch is synced.
    (FAR / "meminfo").write_text("\nDirty: 0 kB\nWriteback: 0 kB\n")
    subprocess.check_call(["mount", "--bind", FAR / "meminfo", "/proc/meminfo"])
    subprocess.check_call(["mkfs.ext4", "-q", "-b", "4096", "-E", "lazy_itable_init=0", BLANK,
                           "16M"], stdout=subprocess.DEVNULL)
    chance, cuts, runs = random.Random(SEED), int(sys.argv[1]) * SCALE, 0
    for scenario in sys.argv[2:]:
        landed = 0
        for _ in range(20 * cuts):
            trial = Trial(scenario, chance)
            landed += trial.cut()
            runs += 1
            try:
                trial.check()
                trial.recover()
            except AssertionError as failure:
                sys.exit(f"{scenario}: {failure}")
            if landed == cuts:
                break
        assert landed == cuts, f"{scenario}: the consumer kept ending before the cut"
    print(cuts * len(sys.argv[2:]), "cuts under a working consumer, of", runs)


if __name__ == "__main__":
    main()
