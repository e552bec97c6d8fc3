"""Lets entries arrive while hm-consume lists a large directory. Prints how many runs misordered.

Usage: race.py RUNS [OPTION]...
"""

import os
import subprocess
import sys
import time

from producer import HOME, PATIENCE, put, wait_for

FILLERS, ARRIVALS = 40000, 100
DIR = HOME / "in"


def make_listing_slow():
    (DIR / ".filler").touch()
    for number in range(FILLERS):
        os.link(DIR / ".filler", DIR / f".{number:0252}")


def is_listing(pid):
    """A listing has its own descriptor for DIR, which has moved off the start."""
    try:
        for fd in os.listdir(f"/proc/{pid}/fd"):
            if os.readlink(f"/proc/{pid}/fd/{fd}") == str(DIR):
                with open(f"/proc/{pid}/fdinfo/{fd}") as info:
                    if int(info.readline().split()[1]) > 0:
                        return True
    except OSError:
        pass
    return False


def keeps_order(run, options):
    ids = [f"p_{run:03}{number:03}" for number in range(ARRIVALS)]
    command = ["hm-consume", "--interval", "1ms", "--count", str(ARRIVALS), *options, DIR, "cat"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as consumer:
        try:
            # An idle consumer lists a large directory only for a while after it has changed.
            wait_for(lambda: is_listing(consumer.pid) or os.utime(DIR), "a listing")
            for id in ids:
                put(DIR, f"{id}.json", {".": f"{id}\n".encode()})
                time.sleep(0.001)
            delivered = consumer.communicate(timeout=PATIENCE)[0].split()
        finally:
            consumer.kill()
    assert sorted(delivered) == ids
    return delivered == ids


kind = subprocess.check_output(["stat", "-fc", "%T", DIR], text=True).strip()
assert kind != "tmpfs", "tmpfs hides this race; set HM_TEST_DISK to a directory on a disk"
make_listing_slow()
print(sum(not keeps_order(run, sys.argv[2:]) for run in range(int(sys.argv[1]))))
