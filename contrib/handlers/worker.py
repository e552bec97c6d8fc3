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
    target = os.path.join(sys.argv[1], request["payloadName"])
    with open(request["payloadPath"], "rb") as payload, open(target, "wb") as copy:
        shutil.copyfileobj(payload, copy)
        # After "ok" the entry is deleted, so nothing may be left in a buffer.
        copy.flush()
        os.fsync(copy.fileno())


with open(int(os.environ["HM_REPLY_FD"]), "w", encoding="utf-8") as replies:
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            handle(request)
            print("ok", request["payloadId"], file=replies, flush=True)
        except Exception as error:
            print("fail", request["payloadId"], *str(error)[:500].split(), file=replies, flush=True)
