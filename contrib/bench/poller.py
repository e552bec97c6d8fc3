"""A client as Hypermass's guide describes one: list, sort, handle, remove.

Usage: poller.py DIR COMMAND [ARG]...

Folders are verified against their metadata. It exits when DIR is empty.
"""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys


def verified_payload(folder: str) -> str:
    with open(os.path.join(folder, "metadata.json"), "rb") as file:
        metadata = json.load(file)
    path = os.path.join(folder, metadata["payloadFile"])
    with open(path, "rb") as file:
        data = file.read()
    digest = base64.b64encode(hashlib.sha256(data).digest()).decode()
    if (len(data), digest) != (metadata["bytesCount"], metadata["contentHash"]):
        sys.exit(f"{path} is damaged")
    return path


def handle(entry: str, command: list[str]) -> None:
    is_folder = os.path.isdir(entry)
    with open(verified_payload(entry) if is_folder else entry, "rb") as payload:
        subprocess.run(command, stdin=payload, check=True)
    if is_folder:
        shutil.rmtree(entry)
    else:
        os.unlink(entry)


def main(directory: str, command: list[str]) -> None:
    while names := sorted(n for n in os.listdir(directory) if n.startswith("p_")):
        for name in names:
            handle(os.path.join(directory, name), command)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
