"""A Python handler that reads its payload: once from stdin, or as a worker."""

import os
import sys

if "HM_REPLY_FD" in os.environ:
    import json

    for line in sys.stdin:
        request = json.loads(line)
        with open(request["payloadPath"], "rb") as payload:
            payload.read()
        os.write(3, f"ok {request['payloadId']}\n".encode())
else:
    sys.stdin.buffer.read()
