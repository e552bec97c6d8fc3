"""Plays random histories in which --redo meets all that can change what the trash holds.

Usage: redo_model.py   with $T/in on a small tmpfs of its own; see model.py

A follower runs all the while, and is now and then started again with other options. Entries are
replayed with the same or with new bytes, and some become dead letters. The disk fills, and the
clock jumps by days, forward and back.
"""

import contextlib
import os
import random
import shutil
import signal
import subprocess
from itertools import count

from model import main
from producer import EXACT_KILLS, FAR, HOME, INJECTOR, PATIENCE
from producer import debris, files_of, id_of, put, wait_for

STEPS = 50
DAY = 86400
DISK, CLOCK = HOME / "in", HOME / "clock"

HANDLER = """
read -r payload
if [ -e "$WORK/poison.$HM_PAYLOAD_ID" ]; then result=failed; else result=done; fi
echo "$payload $result" >>"$WORK/log"
[ $result = done ]
"""


class RedoHistory:
    NOTABLE = "redo", "comes back", "replay", "clock", "fills", "dead letter"

    def __init__(self, seed, features):
        self.random = random.Random(seed)
        self.dir, self.work = DISK / "stream", FAR / f"work{seed}"
        self.archives = [DISK / "archive", self.work / "archive"]
        (self.dir / ".hypermass").mkdir(parents=True)
        self.work.mkdir()
        (self.work / "log").touch()
        self.story, self.consumer, self.lines_read = [], None, 0
        self.versions = {}  # of each name, the latest that has arrived
        self.days = {}  # of each name that was last handled with success, the clock's day then
        self.lowest_days = {}  # of each of those, the lowest day that the clock has shown since
        self.unsure = set()  # the names whose last replay was skipped
        self.latest_day = 0
        self.set_clock(0)

    def tell(self, event):
        self.story.append(event)

    def set_clock(self, day):
        self.day, self.latest_day = day, max(day, self.latest_day)
        self.lowest_days = {name: min(day, lowest) for name, lowest in self.lowest_days.items()}
        (HOME / "new-clock").symlink_to(str(day * DAY))
        (HOME / "new-clock").replace(CLOCK)

    def run(self, *words, **arguments):
        variables = {"LD_PRELOAD": INJECTOR, "INJECT_TRACE": os.devnull, "INJECT_WALL": CLOCK,
                     "INJECT_NO_DISK": "1", "WORK": self.work, "TMPDIR": self.work}
        with open(HOME / "model.err", "a") as messages:
            return subprocess.Popen(["hm-consume", *words], stderr=messages, text=True,
                                    env={**os.environ, **variables}, **arguments)

    def start(self):
        archive = ["--archive", self.random.choice(self.archives)]
        options = self.random.choice([[], [], ["--no-trash"], archive,
                                      [*archive, "--skip-archived"]])
        self.tell(f"start {' '.join(map(str, options))}")
        self.consumer = self.run(*options, *EXACT_KILLS, "-i", "5ms", "--dead-letter",
                                 self.work / "dead", "--dead-letter-limit", "999", self.dir,
                                 "sh", "-c", HANDLER)
        # --redo goes by the archive that the stream last used, so the run must have begun.
        if "--skip-archived" in options and not (DISK / "filler").exists():
            wait_for(lambda: self.last_archive() == str(archive[1]), "the run to begin")

    def last_archive(self):
        with contextlib.suppress(FileNotFoundError):
            return (self.dir / ".hm-consume/last-archive").read_text()

    def stop(self):
        self.consumer.send_signal(self.random.choice([signal.SIGTERM, signal.SIGKILL]))
        self.consumer.wait(PATIENCE)

    def arrive(self, name):
        self.days.pop(name, None)
        self.unsure.add(name)
        put(self.dir, name, files_of(name, f"{id_of(name)} {self.versions[name]}\n".encode()))

    def add_entry(self):
        name = f"p_{len(self.versions):03}" + self.random.choice(["", ".json"])
        self.tell(f"{name} arrives")
        self.versions[name] = 1
        self.arrive(name)

    def replay(self):
        name = self.random.choice(sorted(self.versions))
        self.versions[name] += self.random.choice([0, 1, 1])
        self.tell(f"replay of {name}, version {self.versions[name]}")
        self.arrive(name)

    def poison(self):
        name = self.random.choice(sorted(self.versions))
        marker = self.work / f"poison.{id_of(name)}"
        marker.unlink() if marker.exists() else marker.touch()

    def is_at_rest(self):
        return not any(self.dir.glob("p_*")) or self.consumer.poll() is not None

    def settle(self):
        """Waits until DIR is empty, and returns the names that were delivered meanwhile."""
        wait_for(self.is_at_rest, "DIR to empty")
        assert self.consumer.poll() is None, f"it ended with {self.consumer.poll()}"
        lines = (self.work / "log").read_text().splitlines()[self.lines_read:]
        self.lines_read += len(lines)
        names = {id_of(name): name for name in self.versions}
        for id, version, result in map(str.split, lines):
            name = names[id]
            assert int(version) == self.versions[name], f"{name} came in version {version}"
            self.unsure.discard(name)
            self.days[name] = self.lowest_days[name] = self.day
            if result == "failed":
                self.tell(f"{name} is a dead letter")
                del self.days[name]
        return {names[line.split()[0]] for line in lines}

    def fill_disk(self):
        """The consumer may halt, but must lose nothing and forget no replay."""
        self.stop()
        self.replay()
        self.add_entry()
        self.tell("the disk fills")
        filler, size = DISK / "filler", self.random.choice([0, 65536])
        filler.mkdir()
        with contextlib.suppress(OSError):
            for number in count():
                (filler / str(number)).write_bytes(bytes(size))
        self.start()
        wait_for(self.is_at_rest, "DIR to empty")
        self.stop()
        shutil.rmtree(filler)
        self.start()

    def redo(self):
        days = self.random.choice([0, 0, 999])
        chosen = self.random.sample(sorted(self.versions), self.random.choice([0, 0, 1]))
        self.tell(f"redo {days} days {chosen}")
        process = self.run("--redo", f"{days * 24 + 1}h", self.dir, *chosen, stdout=subprocess.PIPE)
        printed = set(process.communicate(timeout=PATIENCE)[0].split())
        self.story += [f"{name} comes back" for name in sorted(printed)]
        due = {name for name, day in self.days.items() if day >= self.day - days}
        asked = set(chosen or self.versions)
        assert process.returncode in (0, 6), f"status {process.returncode}"
        assert printed <= asked & (due | self.unsure), "more came back than was asked for"
        # What was handled before the clock showed an earlier time may have been freed unannounced.
        sure = {name for name in asked & due if self.lowest_days[name] >= self.day - days}
        assert process.returncode == 6 or printed >= sure, "some stayed away in silence"
        assert self.settle() == printed, "what was printed is not what was delivered"

    def jump(self):
        self.set_clock(self.day + self.random.choice([-400, -2, -1, 1, 2, 400]))
        self.tell(f"the clock jumps to day {self.day}")

    def restart(self):
        self.stop()
        self.start()

    def play(self):
        self.start()
        self.add_entry()
        moves = {self.add_entry: 4, self.replay: 6, self.poison: 2, self.restart: 5, self.redo: 6,
                 self.jump: 1, self.fill_disk: 1}
        for _ in range(STEPS):
            self.settle()
            self.random.choices(list(moves), moves.values())[0]()
        self.settle()
        self.stop()
        self.set_clock(self.latest_day + 8)
        assert self.run("--once", self.dir, "false").wait(PATIENCE) == 0
        left = [*self.dir.glob(".hm-consume/trash/*/*"), *self.dir.glob(".hm-consume/freed.*/*")]
        assert not left + debris(self.dir), f"the trash is not freed: {left + debris(self.dir)}"

    def close(self):
        self.consumer.kill()
        self.consumer.wait()
        for path in self.dir, self.archives[0], DISK / "filler":
            shutil.rmtree(path, ignore_errors=True)


if __name__ == "__main__":
    main(RedoHistory)
