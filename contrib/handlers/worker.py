#!/usr/bin/env python3
"""A worker that saves each payload in a directory. Put your own work in handle().

hm-consume --worker DIR ./worker.py DEST
"""

import json
import os
import shutil
import sys
from typing import Any


def handle(request: dict[str, Any]) -> None:
    # After "ok" the entry leaves DIR, so the copy must be on the disk by then. It gets its name
    # only when it is whole.
    dest, name = sys.argv[1], request["payloadName"]
    draft = os.path.join(dest, "." + name)
    with open(request["payloadPath"], "rb") as payload, open(draft, "wb") as copy:
        shutil.copyfileobj(payload, copy)
        copy.flush()
        os.fsync(copy.fileno())
    os.replace(draft, os.path.join(dest, name))
    directory = os.open(dest, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


with open(int(os.environ["HM_REPLY_FD"]), "w", encoding="utf-8") as replies:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            handle(request)
            print("ok", request["payloadId"], file=replies, flush=True)
        except Exception as error:
            # A full disk or a lost connection is an outage, and no fault of the payload.
            word = "tempfail" if isinstance(error, OSError) else "fail"
            print(word, request["payloadId"], *str(error)[:500].split(), file=replies, flush=True)
