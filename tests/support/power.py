"""Cuts the power under a consumer, starts it again under another boot's id, and checks the output.

Usage: power.py CUTS SCENARIO...   as root, in a mount namespace of its own

A disk is an image. The cut commits its journal, as any other program's fsync would, and shuts it
down without flushing anything else. btrfs cannot be shut down, so there the cut saves the image as
it is, and puts it back after the unmount. The handler never syncs. Besides the options of the same
names, a scenario can have these traits:

    xfs      the disks are XFS, and not ext4; likewise "btrfs"
    fuse     the disks are used through bindfs
    far      the archive is on a second disk
    outside  the output goes to a second disk, through stdout; with "bypath" the handler opens it
    destsync another program syncs the archive just before the cut
    noboot   the consumer cannot see the boot's id
    drop     there is no reboot: the disk drops out under the consumer, and comes back
    killed   the cut comes after a kill, and a run from another directory that finds nothing to do
    harm     the handler writes a result beside its copy, and then removes the copy
    live     the entries arrive unsynced while the consumer runs
    exit     the cut comes just after the run has ended
    during   it comes after a flush, during which further entries were committed
    twice    a second one comes in the middle of the recovery
"""

import fcntl
import os
import random
import signal
import struct
import subprocess
import sys
import time
import uuid
from pathlib import Path

from producer import FAR, HOME, INJECTOR, PATIENCE, SCALE, SEED
from producer import debris, entries, files_of, has_leftover, id_of, is_stopped, put, wait_for

ENTRIES = 32
SHUTDOWN, NO_LOG_FLUSH = 0x8004587D, 2
LOG, BOOT, CLOCK, HOLD = FAR / "log", FAR / "boot", FAR / "clock", FAR / "hold"
MKFS = {"ext4": ["mkfs.ext4", "-q", "-b", "4096", "-E", "lazy_itable_init=0"],
        "xfs": ["mkfs.xfs", "-q"], "btrfs": ["mkfs.btrfs", "-q"]}
WITHOUT_BOOT_ID = ["unshare", "--mount", "sh", "-c",
                   'mount -t proc -o subset=pid none /proc && exec "$@"', "sh"]

# The log lies in memory, which the cut does not reach.
HANDLER = """
[ -z "$OUT" ] || exec >>"$OUT"
[ $# -gt 0 ] || set -- /dev/stdin
for path; do
    [ "$REJECT" != "$(head -n 1 "$path")" ] || exit 1
    cat "$path"; head -n 1 "$path" >>"$LOG"
    [ -z "$HARM" ] || { echo result >"$path.log"; rm "$path"; }
done
"""


def unmount(path):
    wait_for(lambda: not subprocess.run(["umount", path], capture_output=True).returncode,
             "the disk to be free")


class Disk:
    def __init__(self, name, kind, is_tight, has_fuse):
        blank, self.image, self.path = FAR / f"{kind}.blank", FAR / f"{name}.img", HOME / name
        # Two btrfs filesystems must not have one id.
        if kind == "btrfs":
            blank.unlink(missing_ok=True)
        if not blank.exists():
            subprocess.check_call(["truncate", "-s", "128M" if kind == "ext4" else "300M", blank])
            subprocess.check_call([*MKFS[kind], blank], stdout=subprocess.DEVNULL)
        subprocess.check_call(["cp", "--sparse=always", blank, self.image])
        self.path.mkdir(exist_ok=True)
        self.kind, self.daemon = kind, None
        self.view = HOME / f"{name}.view" if has_fuse else self.path
        self.view.mkdir(exist_ok=True)
        self.mount()
        # With little room, flushes come early and often, and the trash is freed as well.
        if is_tight:
            space = os.statvfs(self.path)
            with open(self.path / "filler", "wb") as filler:
                os.posix_fallocate(filler.fileno(), 0, space.f_bavail * space.f_frsize - 5 * 2**20)

    def mount(self):
        options = "loop,nouuid" if self.kind == "xfs" else "loop"
        subprocess.check_call(["mount", "-o", options, self.image, self.path])
        if self.view != self.path:
            self.daemon = subprocess.Popen(["bindfs", "-f", self.path, self.view])
            wait_for(self.view.is_mount, "bindfs")

    def unmount(self):
        if self.daemon:
            unmount(self.view)
            self.daemon.wait(PATIENCE)
        unmount(self.path)
        if (saved := self.image.with_suffix(".cut")).exists():
            saved.replace(self.image)

    def commit_journal(self):
        with open(self.path / f"other{time.time_ns()}", "wb") as other:
            os.fsync(other.fileno())

    def cut(self):
        if self.kind == "btrfs":
            saved = self.image.with_suffix(".cut")
            subprocess.check_call(["cp", "--sparse=always", self.image, saved])
            return
        root = os.open(self.path, os.O_RDONLY)
        device = os.fstat(root).st_dev
        backing = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}/loop/backing_file")
        assert backing.read_text().strip() == str(self.image), "this is not our own disk"
        fcntl.ioctl(root, SHUTDOWN, struct.pack("I", NO_LOG_FLUSH))
        os.close(root)


def handled():
    return LOG.read_text().split()


def data_of(name):
    return f"{id_of(name)}\n".encode() * 2000


class Trial:
    def __init__(self, scenario, chance):
        self.traits, self.chance = set(scenario.split("+")), chance
        # A batch of 8 shares one flush of the archive's filesystem.
        self.batch = 8 if "group" in self.traits else 5 if "batch" in self.traits else 1
        kind = next((kind for kind in MKFS if kind in self.traits), "ext4")
        may_be_tight = not self.traits & {"during", "twice", "btrfs", "drop", "killed"}
        is_tight = may_be_tight and chance.random() < 0.5
        has_outside = bool(self.traits & {"outside", "bypath"})
        self.disks = [Disk(name, kind, is_tight, "fuse" in self.traits)
                      for name in ["one", "two"][:1 + (has_outside or "far" in self.traits)]]
        self.home = self.disks[0].view
        self.dir, self.dead = self.home / "in", self.home / "dead"
        self.dest = self.disks["far" in self.traits].view / "dest"
        self.out = self.disks[has_outside].view / "out"
        names = [f"p_{n:02}" + ("" if "folder" in self.traits else ".json") for n in range(ENTRIES)]
        self.sent = {name: files_of(name, data_of(name)) for name in names}
        self.letters = names[:1] if "dead" in self.traits else []
        self.due = list(names)
        (self.dir / ".hypermass").mkdir(parents=True)
        self.arrive(0 if "live" in self.traits else 4 if "during" in self.traits else ENTRIES)
        self.out.touch()
        for disk in self.disks:
            subprocess.check_call(["sync", "--file-system", disk.path])
        for path in LOG, CLOCK, HOLD:
            path.write_text("")

    def arrive(self, count):
        for _ in range(count):
            name = self.due.pop(0)
            put(self.dir, name, self.sent[name])

    def start(self, *words, cwd=None, **variables):
        options = {"archive": ["--archive", self.dest], "skip": ["--skip-archived"],
                   "sync": ["--sync"], "notrash": ["--no-trash"], "jobs": ["-j", "3"],
                   "ordered": ["--ordered"], "batch": ["--batch", str(self.batch)],
                   "worker": ["--worker"]}
        words += tuple(word for trait in sorted(self.traits) for word in options.get(trait, []))
        handler = ["sh", "-c", HANDLER, "sh", "{}"]
        if "worker" in self.traits:
            handler = ["relay", *handler[:-1]]
        if variables:
            variables.update(LD_PRELOAD=INJECTOR, INJECT_TRACE=FAR / "trace")
        variables.update(LOG=LOG, HARM="1" * ("harm" in self.traits), TMPDIR=self.home,
                         OUT="" if "outside" in self.traits else self.out,
                         REJECT="".join(map(id_of, self.letters)) or "nothing")
        with open(self.out if "outside" in self.traits else os.devnull, "ab") as out, \
                open(FAR / "err", "a") as err:
            return subprocess.Popen(
                [*WITHOUT_BOOT_ID * ("noboot" in self.traits), "hm-consume", "-i", "20ms",
                 "--dead-letter", self.dead, "--dead-letter-limit", "99", *words, self.dir,
                 *handler],
                cwd=cwd or self.home, stdout=out, stderr=err, env={**os.environ, **variables})

    def await_handlers(self, consumer, count):
        wait_for(lambda: len(handled()) >= count or consumer.poll() is not None, "the handlers")

    def run_until_cut(self):
        count = self.chance.randrange(1, ENTRIES - 4)
        if "exit" in self.traits:
            consumer = self.start("--once")
            assert consumer.wait(PATIENCE) == 0
        elif "during" in self.traits:
            consumer = self.commit_during_flush()
        elif "killed" in self.traits:
            consumer = self.start(cwd=self.out.parent)
            wait_for(lambda: not any(self.dir.glob("p_*")), "the commits")
            consumer.kill()
            consumer.wait()
            assert self.start("--once").wait(PATIENCE) == 0
        elif self.traits & {"twice", "drop"}:
            consumer = self.start()
            wait_for(lambda: not any(self.dir.glob("p_*")), "the commits")
        else:
            consumer = self.start()
            for number in range(1, count + 1 if "live" in self.traits else 0):
                self.arrive(1)
                self.await_handlers(consumer, number)
            self.await_handlers(consumer, count)
            # This chooses the instant; nothing waits on it.
            time.sleep(self.chance.random() * 0.004)
        return consumer

    def commit_during_flush(self):
        consumer = self.start(INJECT_CLOCK=CLOCK, INJECT_HOLD=HOLD)
        wait_for(lambda: not any(self.dir.glob("p_*")), "the first commits")
        (FAR / "trace").write_text("")
        os.truncate(HOLD, 1)
        os.truncate(CLOCK, 5)
        wait_for(lambda: "synced" in (FAR / "trace").read_text(), "the flush")
        self.arrive(4)
        wait_for(lambda: not any(self.dir.glob("p_*")), "the later commits")
        os.truncate(HOLD, 2)
        wait_for(lambda: any(self.dir.glob(".hm-consume/trash/*/*")), "the flush to end")
        return consumer

    def cut(self, consumer):
        if consumer.poll() is None:
            consumer.send_signal(signal.SIGSTOP)
            wait_for(lambda: is_stopped(consumer.pid), "the consumer to stop")
        # After an exit, or with two disks, it also matters what a journal has not got yet.
        if "destsync" in self.traits and self.dest.exists():
            subprocess.check_call(["sync", self.dest])
        for disk in self.disks:
            if "exit" not in self.traits and (len(self.disks) == 1 or self.chance.random() < 0.7):
                disk.commit_journal()
            disk.cut()
        if "drop" in self.traits:
            consumer.send_signal(signal.SIGTERM)
            consumer.send_signal(signal.SIGCONT)
        else:
            consumer.kill()
            BOOT.write_text(f"{uuid.uuid4()}\n")
        consumer.wait(PATIENCE)
        for disk in self.disks:
            disk.unmount()
            disk.mount()

    def cut_recovery(self):
        number = self.chance.randrange(2, ENTRIES)
        consumer = self.start(INJECT=f"rename:{number}:-{signal.SIGSTOP:d}")
        wait_for(lambda: is_stopped(consumer.pid), "the recovery")
        self.cut(consumer)

    def check_whole(self):
        for name, files in [*entries(self.dir).items(), *entries(self.dest).items()]:
            assert files == self.sent[name] or "live" in self.traits, f"{name} is partial"

    def recover(self):
        """Returns how many entries had arrived, and how many of them the cut has damaged."""
        self.check_whole()
        before, was_dead = handled(), entries(self.dead)
        (FAR / "err").write_text("")
        status = self.start("--once").wait(PATIENCE)
        messages = (FAR / "err").read_text()
        assert status in (0, 6), f"the next run: {messages}"
        self.check_whole()
        output, repeats = self.out.read_bytes(), set(before) & set(handled()[len(before):])
        arrived = [name for name in self.sent if name not in self.due + self.letters]
        lost = [name for name in arrived if data_of(name) not in output]
        assert not lost or "live" in self.traits, f"the output of {lost} is lost: {messages}"
        unnoticed = [name for name in lost if name not in messages]
        for name in unnoticed:
            assert "folder" not in self.traits and f"{id_of(name)}\n".encode() in output, \
                f"{name} is lost in silence"
        if "archive" in self.traits:
            kept = entries(self.dest)
            assert all(kept.get(name) == self.sent[name] for name in set(arrived) - set(lost)), \
                "an entry is in neither place"
        for name in self.letters:
            assert entries(self.dead)[name] == self.sent[name], "the dead letter is partial"
            assert not (name in was_dead and "moved to the dead" in messages), "it came back"
        # bindfs does not pass on the sync of a directory, so a cut can undo the last commits.
        if self.traits & {"exit", "sync"} and "fuse" not in self.traits:
            jobs = 0 if "exit" in self.traits else 3 if "jobs" in self.traits else 1
            assert len(repeats) <= jobs * self.batch, f"{repeats} came back"
        left = [*entries(self.dir), *debris(self.dir), *debris(self.dest)]
        if "harm" in self.traits:
            assert all(has_leftover(name, self.dir, self.home) for name in arrived), "no leftover"
            left = [path for path in left if not path.startswith("leftovers")]
        assert not left, f"the next run left {left}"
        return len(arrived), len(lost)

    def close(self):
        for disk in self.disks:
            disk.unmount()


def main():
    BOOT.write_text(f"{uuid.uuid4()}\n")
    subprocess.check_call(["mount", "--bind", BOOT, "/proc/sys/kernel/random/boot_id"])
    chance, cuts, arrived, damaged = random.Random(SEED), int(sys.argv[1]) * SCALE, 0, 0
    for scenario in sys.argv[2:]:
        for _ in range(cuts):
            trial = Trial(scenario, chance)
            try:
                trial.cut(trial.run_until_cut())
                if "twice" in trial.traits:
                    trial.cut_recovery()
                counts = trial.recover()
            except AssertionError as failure:
                sys.exit(f"{scenario}: {failure}")
            arrived, damaged = arrived + counts[0], damaged + counts[1]
            trial.close()
    print(f"{cuts * len(sys.argv[2:])} cuts; {damaged} of {arrived} payloads lost their own bytes")
    assert damaged <= arrived / 10, "too many arrivals were damaged"


if __name__ == "__main__":
    main()
