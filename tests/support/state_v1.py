"""Writes DIR/.hm-consume/state in version 1 of its format. Never change what this writes.

Usage: state_v1.py DIR [--flight PID] [--activity DEAD-LETTERS]
"""

import sys
from pathlib import Path


def record(*fields):
    body = b"".join(field.encode() + b"\0" for field in ("hm-consume 1", *fields))
    digest = 0xCBF29CE484222325
    for byte in body:
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return body.ljust(1008, b"\0") + b"%016x" % digest


records = [
    record("p_5", "p_5.json", "payload.json", "3"),
    record("p_5.json", "it broke", "1791468131123000000"),
]
if "--flight" in sys.argv:
    # Born by the first nanosecond after boot, so any process with that pid now is another.
    records.append(record(sys.argv[-1], "1", "", "p_5", "1791468131123000000"))
own = Path(sys.argv[1], ".hm-consume")
own.mkdir(exist_ok=True)
(own / "state").write_bytes(b"".join(records))

if "--activity" in sys.argv:
    (own / "activity").write_bytes(
        record("stopped", "0", "0", "p_4", "1791468130000000000")
        + record("p_5.json", "it broke", "1791468131123000000", "1")
        + record("p_3.json.gz", "", ""))
    (own / "stderr").write_text("no such table\n")
    (own / "dead-letters").write_text(sys.argv[-1])
    (own / "handled").mkdir()
    # Of the four bytes "p_5" and a newline.
    (own / "handled/p_5.json").write_text("o92aAeAaa39F8dkWHrq2B8au4+6W6EOMLi82QHknrI4=")
