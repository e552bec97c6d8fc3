"""Runs a shell command on a pseudo-terminal, and exits with its status.

Usage: terminal.py COLUMNS COMMAND

What the terminal is sent goes to $T/screen, and what appears in the file $T/keys is typed.
"""

import fcntl
import os
import pty
import select
import struct
import sys
import termios
from pathlib import Path

home = Path(os.environ["T"])
pid, terminal = pty.fork()
if pid == 0:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 24, int(sys.argv[1]), 0, 0))
    os.execvp("bash", ["bash", "-c", sys.argv[2]])

with open(home / "screen", "wb", buffering=0) as screen:
    while True:
        keys = home / "keys"
        if keys.exists() and keys.stat().st_size:
            os.write(terminal, keys.read_bytes())
            keys.unlink()
        try:
            if select.select([terminal], [], [], 0.01)[0]:
                screen.write(os.read(terminal, 4096))
        except OSError:
            break
status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
sys.exit(status if status >= 0 else 128 - status)
