"""The model for --batch and --ordered, with stdout a pipe and commits that sometimes fail.

Usage: window_model.py [OPTION]...   of batch, jobs, retries, dead, archive; see model.py

It keeps its own window, and so knows exactly which batch must start next, with which entries.
That needs filesystem events.
"""

import json
import os
import signal
import subprocess
from dataclasses import dataclass

from model import DEAD_LETTER_LIMIT, STEPS, History, main
from producer import HOME, PATIENCE, debris, entries, id_of, wait_for

HANDLER = """
ids=$(cat "$@" | paste -sd ,)
exec 4<>"/dev/tcp/127.0.0.1/$PORT"
echo "$ids $HM_ATTEMPT" >&4
read -r status <&4
[[ $status != 0 && $JOBS == 1 ]] || echo "$ids"
exit "$status"
"""


@dataclass
class Batch:
    names: list
    attempt: int = 1
    is_half: bool = False
    connection: object = None
    status: int = None

    def ids(self):
        return ",".join(map(id_of, self.names))


class WindowHistory(History):
    NOTABLE = "kill", "halved", "dropped", "commit fails"

    def __init__(self, seed, features):
        super().__init__(seed, features)
        self.size = 4 if "batch" in self.features else 1
        self.output, self.expected_output = HOME / f"out{seed}", []
        with open(self.output, "wb") as out:
            self.reader = subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=out)

    def start(self):
        options = {
            "batch": ["--batch", "4"],
            "jobs": ["--jobs", "3", "--ordered"],
            "retries": ["--retries", "2", "--retry-delay", "1ms"],
            "dead": ["--dead-letter", self.dead, "--dead-letter-limit", str(DEAD_LETTER_LIMIT)],
            "archive": ["--archive", self.archive],
        }
        words = [word for feature in sorted(self.features) for word in options.get(feature, [])]
        self.tell("start")
        self.window, self.ending, self.has_gap = [], None, False
        variables = {"PORT": str(self.server.getsockname()[1]), "JOBS": str(self.jobs)}
        with open(HOME / "model.err", "a") as messages:
            self.consumer = subprocess.Popen(
                ["env", "--default-signal", "hm-consume", "-i", "1h", *words, self.dir,
                 "bash", "-c", HANDLER, "bash", "{}"],
                stdout=self.reader.stdin, stderr=messages, env={**os.environ, **variables})

    def running(self):
        return [batch for batch in self.window if batch.connection]

    def due(self):
        """The batches that must start now."""
        head = self.window[0] if self.window else None
        due = [head] if head and not head.connection and head.status is None else []
        while len(self.running()) + len(due) < self.jobs:
            under_way = {name for batch in self.window for name in batch.names}
            names = sorted(self.owed - under_way)[:self.size]
            is_full = len(self.window) >= (4 * self.jobs if self.jobs > 1 else 1)
            if not names or is_full or any(batch.status or batch.is_half for batch in self.window):
                break
            self.window.append(Batch(names))
            due.append(self.window[-1])
        return due

    def fill_slots(self):
        due = {f"{batch.ids()} {batch.attempt}\n": batch for batch in self.due()}
        self.server.settimeout(PATIENCE)
        while due:
            connection = self.server.accept()[0]
            with connection.makefile() as report:
                line = report.readline()
            self.tell(f"{line.strip()} starts")
            assert line in due, f"it was not due, but {list(due)}"
            due.pop(line).connection = connection
        self.assert_nothing_starts()

    def status(self):
        return json.loads(subprocess.check_output(["hm-consume", "--status", "--json", self.dir]))

    def answer(self, batch, status):
        self.tell(f"{batch.ids()} exits {status}")
        with batch.connection:
            batch.connection.sendall(b"%d\n" % status)
        batch.connection, batch.status = None, status
        if batch is not self.window[0]:
            wait_for(lambda: id_of(batch.names[0]) not in str(self.status()["inFlight"]), "its end")

    def leave(self, names, destination):
        self.owed -= set(names)
        wait_for(lambda: not self.present() & set(names), f"{names} to leave DIR")
        destination.update(names)

    def judge_failure(self, batch):
        is_searching = batch.is_half and len(batch.names) > 1 and batch.status != 75
        may_bury = "dead" in self.features and batch.status != 75 and not self.ending
        if batch.attempt <= self.retries and not is_searching and not self.ending:
            self.window.insert(0, Batch(batch.names, batch.attempt + 1, batch.is_half))
        elif may_bury and len(batch.names) > 1:
            self.tell("halved")
            middle = (len(batch.names) + 1) // 2
            self.window[:0] = [Batch(half, is_half=True)
                               for half in (batch.names[:middle], batch.names[middle:])]
        elif may_bury and self.row < DEAD_LETTER_LIMIT:
            self.row += 1
            self.leave(batch.names, self.dead_letters)
        else:
            self.ending, self.has_gap = self.ending or 1, True

    def settle(self):
        while self.window and not self.window[0].connection:
            if self.window[0].status is None and not self.ending:
                return
            batch = self.window.pop(0)
            if batch.status:
                self.judge_failure(batch)
            elif batch.status is None or self.has_gap:
                self.tell("dropped")
                self.has_gap = True
            else:
                self.row = 0
                self.expected_output.append(batch.ids())
                self.leave(batch.names, self.archived if "archive" in self.features else set())

    def wind_down(self):
        wait_for(lambda: self.status()["state"] in ("stopping", "stopped", "halted"), "the stop")
        while self.running():
            self.answer(self.random.choice(self.running()), self.random.choice([0, 0, 1]))
            self.settle()
        self.settle()
        status = self.consumer.wait(PATIENCE)
        assert status == self.ending, f"it ended with {status}, not {self.ending}"
        assert self.owed == self.present(), "an entry left DIR out of turn"

    def kill(self):
        self.tell("kill")
        self.consumer.kill()
        self.consumer.wait()
        for batch in self.running():
            with batch.connection:
                batch.connection.sendall(b"1\n")
        self.start()

    def fail_commit(self):
        self.tell("commit fails")
        hidden = self.archive.with_name("hidden")
        self.archive.rename(hidden)
        self.archive.symlink_to(HOME)
        batch = self.window[0]
        self.answer(batch, 0)
        assert self.consumer.wait(PATIENCE) == 4
        self.archive.unlink()
        hidden.rename(self.archive)
        self.row = 0
        self.expected_output.append(batch.ids())
        self.start()
        self.leave(batch.names, self.archived)

    def step(self):
        action = self.random.choices(
            ["arrive", "succeed", "fail", "signal", "kill", "break"], [6, 8, 5, 1, 1, 3])[0]
        if action == "arrive" or not self.running():
            for _ in range(self.random.randint(1, 6)):
                self.arrive()
                self.fill_slots()
        elif action == "signal":
            self.tell("SIGTERM")
            self.consumer.terminate()
            self.ending = -signal.SIGTERM
        elif action == "kill":
            self.kill()
        elif action == "break" and "archive" in self.features and self.jobs == 1:
            self.fail_commit()
        else:
            status = self.random.choice([1, 1, 1, 75]) if action == "fail" else 0
            self.answer(self.random.choice(self.running()), status)
            self.settle()
        if self.ending:
            self.wind_down()
            self.start()
        self.fill_slots()
        assert self.owed == self.present(), "an entry left DIR out of turn"

    def play(self):
        self.start()
        for _ in range(STEPS):
            self.step()
        while self.running():
            self.answer(self.running()[0], 0)
            self.settle()
            if self.ending:
                self.wind_down()
                self.start()
            self.fill_slots()
        self.consumer.terminate()
        self.consumer.wait(PATIENCE)
        self.reader.communicate(timeout=PATIENCE)
        assert self.output.read_text().split() == self.expected_output, "the output is wrong"
        for place, names in (self.archive, self.archived), (self.dead, self.dead_letters):
            assert entries(place) == {name: self.sent[name] for name in names}, f"{place} is wrong"
        assert not self.present() and not debris(self.dir)


if __name__ == "__main__":
    main(WindowHistory)
