"""Feeds one consumer 30,000 payloads in waves, and checks that it does not grow."""

import os
import subprocess
from pathlib import Path

from producer import FAR, HOME, PATIENCE, SCALE, files_of, put, wait_for

WAVES, WAVE = 100 * SCALE, 300
DIR = FAR / "in"


def at_rest(pid):
    """Descriptors and resident KiB, once all that the wave left has been freed."""
    def descriptors():
        links = subprocess.run(["find", f"/proc/{pid}/fd", "-type", "l", "-printf", "%l\n"],
                               capture_output=True, text=True).stdout.splitlines()
        busy = any(word in link for link in links for word in ("/p_", "/trash/", "(deleted)"))
        return not busy and len(links)

    count = wait_for(descriptors, "the consumer to let go of its payloads")
    status = Path(f"/proc/{pid}/status").read_text()
    return count, int(status.partition("VmRSS:")[2].split()[0])


(DIR / ".hypermass").mkdir(parents=True)
samples = []
with subprocess.Popen(["hm-consume", "--interval", "20ms", DIR, "true"], cwd=HOME) as consumer:
    try:
        for wave in range(WAVES):
            for number in range(wave * WAVE, (wave + 1) * WAVE):
                name = f"p_{number:09}" + ("" if number % 4 == 0 else ".json")
                put(DIR, name, files_of(name, b"{}\n"))
            wait_for(lambda: not (DIR / name).exists(), "the wave to be consumed")
            samples.append(at_rest(consumer.pid))
        consumer.terminate()
        consumer.wait(PATIENCE)
    finally:
        consumer.kill()

assert sorted(os.listdir(DIR)) == [".hm-consume", ".hypermass"]
# A listing's descriptor comes and goes, so take the least of several samples.
(early_fds, early_kib), (late_fds, late_kib) = min(samples[10:20]), min(samples[-10:])
print(f"{WAVES * WAVE} payloads: {early_fds} descriptors and {early_kib} KiB early on, "
      f"{late_fds} and {late_kib} at the end")
# The smallest leak, one 32-byte block per payload, would come to 750 KiB.
assert late_fds == early_fds and late_kib - early_kib < 512
