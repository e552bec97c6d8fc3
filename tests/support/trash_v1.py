"""Writes a trash in version 1 of its format. Never change what this writes.

Usage: trash_v1.py DIR ARCHIVE
"""

import os
import sys
import time
from pathlib import Path

own, archive = Path(sys.argv[1], ".hm-consume"), Path(sys.argv[2])
now = int(time.time())


def make(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


def filed(age):
    start = now - age
    return own / f"trash/{start // 3600}/{start}000.{start}500.8192.3"


make(archive, {"p_3.json": "p_3\n", ".hm-consume/archive": "hm-consume archive 1\n"})
os.utime(archive / "p_3.json", (1791468131, 1791468131))
make(own, {"last-archive": str(archive)})
make(filed(300), {"t_1.json": "earlier\n", "t_2/payload.json": "p_2\n"})
make(filed(200), {"t_1.json": "later\n"})
notes = make(filed(100), {"archive": str(archive)})
(notes / "a18dc92c606b01e04_3.json").hardlink_to(notes / "archive")
make(own / f"flushed.{now - 50}000", {"t_4.json": "p_4\n"})
(own / f"freed.{now - 9000}000").mkdir()
