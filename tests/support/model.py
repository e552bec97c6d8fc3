"""Plays seeded random histories against hm-consume, and checks them against the promises.

Usage: model.py [OPTION]...   where each of retries, dead, archive, skip, jobs, worker, timeout,
                              tempfail, redo is tried in about half of the histories

Every handler reports to us over a socket and waits for our verdict. So we know at each instant
what is in flight, and choose what happens meanwhile: an arrival, a replay, a signal or a kill.
"""

import json
import os
import random
import select
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from producer import BUILD, EXACT_KILLS, FAR, HOME, INJECTOR, PATIENCE, SCALE, SEED
from producer import debris, entries, files_of, id_of, is_stopped, put, wait_for

HISTORIES = 12 * SCALE
STEPS = 40
DEAD_LETTER_LIMIT = 2
HAS_EVENTS = "#define HAVE_INOTIFY" in (BUILD / "config.h").read_text()

CLOCK = HOME / "clock"
TIMED_OUT = "by --timeout"

HANDLER = """
read -r payload
exec 4<>"/dev/tcp/127.0.0.1/$PORT"
echo "$HM_PAYLOAD_ID $HM_ATTEMPT $HM_REDELIVERED $payload" >&4
read -r status <&4
exit "$status"
"""


def expect_end(connection):
    connection.settimeout(PATIENCE)
    assert connection.recv(1) == b"", "the handler was not stopped"


class History:
    NOTABLE = "kill", "redo", TIMED_OUT

    def __init__(self, seed, features):
        self.random = random.Random(seed)
        self.features = {feature for feature in features if self.random.random() < 0.5}
        self.jobs = 3 if "jobs" in self.features else 1
        self.retries = 2 if "retries" in self.features else 0
        self.dir = HOME / f"in{seed}"
        self.archive = self.random.choice([HOME, FAR]) / f"archive{seed}"
        self.dead = self.random.choice([HOME, FAR]) / f"dead{seed}"
        (self.dir / ".hypermass").mkdir(parents=True)
        self.server = socket.create_server(("127.0.0.1", 0))
        self.story = [f"with {sorted(self.features)}"]
        self.consumer = None

        self.sent = {}  # every entry so far, by name
        self.owed = set()  # the names that may not leave DIR, as no handler has earned that
        self.late = set()  # replays that this run may not have seen yet
        self.highest = ""  # the highest id that a handler has seen
        self.archived, self.dead_letters, self.in_trash = set(), set(), set()
        self.row = 0  # dead letters in a row

    def tell(self, event):
        self.story.append(event)

    def present(self):
        return {name for name in os.listdir(self.dir) if name.startswith("p_")}

    def skippable(self, name):
        return {"skip", "archive"} <= self.features and name in self.archived

    def arrive(self, name=None):
        if name:
            self.late.add(name)
        else:
            name = f"p_{len(self.sent):03}" + self.random.choice(["", ".json"])
            self.sent[name] = files_of(name, f"{id_of(name)}\n".encode())
        self.tell(f"{name} arrives")
        if not self.skippable(name):
            self.owed.add(name)
        put(self.dir, name, self.sent[name])

    def replay(self):
        # With redo, each name is in the trash once, so that the model knows what comes back.
        in_trash = self.in_trash if "redo" in self.features else set()
        if gone := sorted(self.sent.keys() - self.present() - in_trash):
            self.arrive(self.random.choice(gone))

    def redo(self):
        """The consumer is at rest, and is held so that it sees all that comes back at once."""
        waiting = self.present()
        if "redo" not in self.features or waiting != self.owed:
            return
        self.tell("redo")
        self.consumer.send_signal(signal.SIGSTOP)
        wait_for(lambda: is_stopped(self.consumer.pid), "the consumer to stop")
        held = self.archived if "archive" in self.features else self.in_trash
        moved = subprocess.check_output(["hm-consume", "--redo", "1h", self.dir], text=True,
                                        stderr=subprocess.DEVNULL)
        self.consumer.send_signal(signal.SIGCONT)
        assert moved.split() == sorted(held - waiting), f"the wrong entries came back: {moved}"
        assert entries(self.dir) == {name: self.sent[name] for name in held | waiting}, "not whole"
        self.owed |= held
        self.late |= held
        held.clear()

    def start(self):
        self.polls = self.random.random() < 0.3 or not HAS_EVENTS
        skip = ["--skip-archived"] if "skip" in self.features else []
        options = {
            "retries": ["--retries", "2", "--retry-delay", "1ms"],
            "dead": ["--dead-letter", self.dead, "--dead-letter-limit", str(DEAD_LETTER_LIMIT)],
            "archive": ["--archive", self.archive, *skip],
            "jobs": ["--jobs", "3"],
            "worker": ["--worker"],
            "timeout": ["--timeout", "1h"],
            "tempfail": ["--tempfail-status", "7", "--tempfail-retries", "1", "--retry-delay=1ms"],
        }
        words = [word for feature in sorted(self.features) for word in options.get(feature, [])]
        words += ["--poll", "--interval", "5ms"] if self.polls else ["--interval", "1h"]
        words += [self.dir, *["relay"] * ("worker" in self.features), "bash", "-c", HANDLER]
        self.tell(f"start, {'polling' if self.polls else 'watching'}")
        self.flights, self.attempts, self.ending, self.late = {}, {}, None, set()
        self.tempfails = Counter()
        CLOCK.touch()
        warp = [f"LD_PRELOAD={INJECTOR}", "INJECT_TRACE=/dev/null", f"INJECT_CLOCK={CLOCK}"]
        launcher = ["env", "--default-signal", *(warp if "timeout" in self.features else [])]
        with open(HOME / "model.err", "a") as messages:
            self.consumer = subprocess.Popen(
                [*launcher, "hm-consume", *EXACT_KILLS, *words], stderr=messages,
                env={**os.environ, "PORT": str(self.server.getsockname()[1])})

    def accept(self):
        wait_for(lambda: select.select([self.server], [], [], 0.05)[0] or self.consumer.poll(),
                 "a handler to start")
        assert self.consumer.poll() is None, f"it ended with {self.consumer.poll()}"
        connection = self.server.accept()[0]
        with connection.makefile() as report:
            id, attempt, redelivered, payload = report.readline().split()
        name = next(name for name in self.sent if id_of(name) == id)
        self.tell(f"{name} starts, attempt {attempt}")
        assert name in self.owed and name not in self.flights, "it was not due"
        assert payload == id, "wrong bytes"
        assert int(attempt) == self.attempts.get(name, 0) + 1, "wrong HM_ATTEMPT"
        assert redelivered == "1" or id > self.highest, "HM_REDELIVERED hides a repeat"
        self.flights[name] = connection
        self.attempts[name] = int(attempt)
        return name

    def fill_slots(self):
        """Takes in every handler that is now due, so that the consumer is at rest afterwards."""
        waiting = sorted(self.owed - self.flights.keys())
        retrying = [name for name in waiting if name in self.attempts]
        fresh = [name for name in waiting if name not in self.attempts]
        count = min(len(waiting), self.jobs - len(self.flights))
        started = {self.accept() for _ in range(count)}
        assert started >= set(retrying), "a retry was overtaken"
        for name in set(fresh) - started:
            excused = self.polls and name in self.late
            assert excused or all(other < name for other in started - set(retrying)), "out of order"
        self.highest = max([self.highest, *map(id_of, started)])

    def answer(self, name, status):
        self.tell(f"{name} exits {status}")
        with self.flights.pop(name) as connection:
            if status == TIMED_OUT:
                self.skip_an_hour()
                expect_end(connection)
            else:
                connection.sendall(b"%d\n" % status)

    def skip_an_hour(self):
        """Only once the consumer sleeps, for by then it has set the handler's deadline."""
        process = Path(f"/proc/{self.consumer.pid}/stat")
        wait_for(lambda: process.read_text().split()[2] == "S", "the consumer to wait")
        os.truncate(CLOCK, CLOCK.stat().st_size + 3601)
        self.consumer.send_signal(signal.SIGCHLD)

    def leaves(self, name, destination):
        self.owed.remove(name)
        del self.attempts[name], self.tempfails[name]
        wait_for(lambda: name not in self.present(), f"{name} to leave DIR")
        destination.add(name)

    def finish(self, name, status):
        if status == 0:
            self.answer(name, 0)
            self.row = 0
            self.leaves(name, self.archived if "archive" in self.features else self.in_trash)
            return
        self.answer(name, status)
        if "tempfail" in self.features and status in (7, 75):
            self.tempfails[name] += 1
            status, may_retry = 75, self.tempfails[name] <= 1
        else:
            may_retry = self.attempts[name] - self.tempfails[name] <= self.retries
        if may_retry and not self.ending:
            return
        may_bury = "dead" in self.features and status != 75 and self.row < DEAD_LETTER_LIMIT
        if may_bury and not self.ending:
            self.row += 1
            self.leaves(name, self.dead_letters)
        elif not self.ending:
            self.ending = 1
            wait_for(lambda: self.halted_on(name), "the halt")

    def halted_on(self, name):
        report = json.loads(subprocess.check_output(["hm-consume", "--status", "--json", self.dir]))
        in_flight = [flight["payloadId"] for flight in report["inFlight"]]
        return id_of(name) not in in_flight and report["lastFailure"]

    def assert_nothing_starts(self):
        assert not select.select([self.server], [], [], 0)[0], "a handler started out of turn"

    def wind_down(self):
        for name in sorted(self.flights):
            self.finish(name, self.random.choice([0, 0, 1]))
        status = self.consumer.wait(PATIENCE)
        assert status == self.ending, f"it ended with {status}, not {self.ending}"
        self.assert_nothing_starts()

    def interrupt(self, number):
        self.tell(signal.Signals(number).name)
        if not self.flights:
            # A running handler is the proof that the consumer has set up its signals.
            self.arrive()
            self.fill_slots()
        self.consumer.send_signal(number)
        self.ending = -number
        if number == signal.SIGQUIT:
            for connection in self.flights.values():
                with connection:
                    expect_end(connection)
            self.flights = {}

    def kill(self):
        """The successor starts beside the orphans, and their success must commit nothing."""
        self.tell("kill")
        self.consumer.kill()
        self.consumer.wait()
        orphans = self.flights
        self.start()
        for connection in orphans.values():
            time.sleep(self.random.random() * 0.03)
            self.assert_nothing_starts()
            with connection:
                connection.sendall(b"0\n")

    def step(self):
        action = self.random.choices(
            ["arrive", "replay", "succeed", "fail", "signal", "kill", "redo"],
            [6, 3, 8, 5, 1, 1, 1])[0]
        if action == "arrive":
            for _ in range(self.random.randint(1, 3)):
                self.arrive()
        elif action == "replay":
            self.replay()
        elif action == "redo":
            self.redo()
        elif action == "signal":
            self.interrupt(self.random.choice(
                [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT]))
        elif action == "kill":
            self.kill()
        elif self.flights:
            # Several handlers would all time out, in an order that we could not foretell.
            may_time_out = "timeout" in self.features and len(self.flights) == 1
            failures = [1, 1, 7, 75] + [TIMED_OUT] * 4 * may_time_out
            status = 0 if action == "succeed" else self.random.choice(failures)
            self.finish(self.random.choice(sorted(self.flights)), status)
        if self.ending:
            self.wind_down()
            self.start()
        self.fill_slots()
        assert self.owed <= self.present(), "an entry left DIR without its handler's success"

    def play(self):
        self.start()
        for _ in range(STEPS):
            self.step()
        while self.flights:
            self.finish(min(self.flights), 0)
            self.fill_slots()
        wait_for(lambda: not self.present(), "DIR to empty")
        self.interrupt(signal.SIGTERM)
        self.finish(min(self.flights), 0)
        self.wind_down()
        for place, names in (self.archive, self.archived), (self.dead, self.dead_letters):
            assert entries(place) == {name: self.sent[name] for name in names}, f"{place} is wrong"
            assert not debris(place)
        assert not debris(self.dir)

    def close(self):
        self.consumer.kill()
        self.consumer.wait()
        self.server.close()


def main(kind=History):
    os.chdir(HOME)
    story = []
    for seed in range(SEED, SEED + HISTORIES):
        history = kind(seed, sys.argv[1:])
        try:
            history.play()
        except Exception:
            print(*history.story, f"To see this again: HM_TEST_SEED={seed}", sep="\n")
            raise
        finally:
            history.close()
        story += history.story
    print(f"{HISTORIES} histories of {len(story)} events in all, with",
          ", ".join(f"{sum(word in event for event in story)} {word}" for word in kind.NOTABLE))


if __name__ == "__main__":
    main()
