#!/usr/bin/env python3
"""A worker that runs an unchanged Python script, and pays for its imports only once.

    hm-consume --worker DIR python3 preload.py [--path] SCRIPT [ARG]...

SCRIPT runs in a fork for each payload, with the usual stdin, HM_* variables and exit statuses.
--path adds the payload's path as its last argument. It is read once, so restart after an edit.

Forking is unsafe if an import starts a thread, opens a connection or a GPU, or does part of the
work itself, since that happens once for all payloads. It is also unsafe on macOS once an import has
used a system framework. A random generator that an import seeded, such as NumPy's, repeats itself.
"""

import ast
import atexit
import contextlib
import ctypes
import gc
import io
import json
import marshal
import os
import re
import socket
import sys
import types
from collections.abc import Callable
from functools import partial
from typing import Any

TEMPFAIL = 75
FLUSH_C_STREAMS = ctypes.CDLL(None).fflush


def import_ahead(tree: ast.Module, path: str) -> None:
    for statement in tree.body:
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            # The script meets the same error in its own run, and may expect it.
            with contextlib.suppress(Exception, SystemExit):
                exec(compile(ast.Module([statement], []), path, "exec"), {})
        elif not isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
            # What follows a change to these may import differently.
            if re.search(r"\bsys\.path\b|\bsite\.|\benviron\b|\bchdir\b", ast.unparse(statement)):
                return


def variables_of(request: dict[str, Any]) -> dict[str, str]:
    return {"HM_" + re.sub("(?=[A-Z])", "_", key).upper():
            "" if value is None else str(int(value) if isinstance(value, bool) else value)
            for key, value in request.items()}


def become_handler(variables: dict[str, str]) -> None:
    os.environ.update(variables)
    payload = os.open(variables["HM_PAYLOAD_PATH"], os.O_RDONLY)
    os.dup2(payload, 0)
    os.close(payload)


def run(code: types.CodeType, script: types.ModuleType) -> int:
    try:
        exec(code, vars(script))
    except SystemExit as end:
        if end.code is None or isinstance(end.code, int):
            return end.code or 0
        print(end.code, file=sys.stderr)
        return 1
    except BaseException:
        sys.excepthook(*sys.exc_info())
        return 1
    return 0


def open_files() -> list[Any]:
    """Those made since gc.freeze, newest first, so that a wrapper comes before what it wraps."""
    return [thing for thing in reversed(gc.get_objects()) if issubclass(type(thing), io.IOBase)]


def finish(script: types.ModuleType, older_files: list[Any]) -> None:
    """What the interpreter does at its exit, less taking every module apart, which is slow."""
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    for name in reversed(list(vars(script))):
        if not name.startswith("__"):
            delattr(script, name)
    for file in sys.stdout, sys.stderr, *open_files(), *older_files:
        # One that is closed or detached has nothing to write.
        with contextlib.suppress(ValueError):
            file.close()
    gc.collect()
    FLUSH_C_STREAMS(None)


def answer(replies: int, id: str, status: int) -> None:
    # hm-consume has its own rules for the other statuses, so it must see them.
    if status > 1 and status != TEMPFAIL:
        sys.exit(status)
    word = {0: "ok", TEMPFAIL: "tempfail"}.get(status, "fail")
    reason = f" exit status {status}" if status > 0 else f" killed by signal {-status}"
    os.write(replies, f"{word} {id}{reason if status else ''}\n".encode())


def handle(code: types.CodeType, wants_path: bool, older_files: list[Any],
           variables: dict[str, str]) -> int:
    become_handler(variables)
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    script.__file__ = os.path.abspath(sys.argv[0])
    sys.argv += [variables["HM_PAYLOAD_PATH"]] * wants_path
    status = run(code, script)
    finish(script, older_files)
    return status & 255


class Fork:
    """It is made while the last one runs, and reports before it exits, since both take time."""

    def __init__(self, work: Callable[[dict[str, str]], int], private: list[int]) -> None:
        self.link, theirs = (end.detach() for end in socket.socketpair())
        self.pid = os.fork()
        if self.pid:
            os.close(theirs)
            return
        status, pid = 1, os.getpid()
        try:
            for descriptor in self.link, *private:
                os.close(descriptor)
            if message := b"".join(iter(partial(os.read, theirs, 4096), b"")):
                status = work(marshal.loads(message))
                # The script may have forked too.
                if os.getpid() == pid:
                    os.write(theirs, bytes([status]))
        except BaseException as error:
            os.write(2, f"preload.py: {error!r}\n".encode())
        finally:
            os._exit(status)

    def start(self, variables: dict[str, str]) -> None:
        with socket.socket(fileno=os.dup(self.link)) as link:
            link.sendall(marshal.dumps(variables))
            link.shutdown(socket.SHUT_WR)

    def status(self) -> int:
        report = os.read(self.link, 1)
        os.close(self.link)
        return report[0] if report else os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def serve(work: Callable[[dict[str, str]], int], requests: int, replies: int) -> None:
    spare = Fork(work, [requests, replies])
    for line in open(requests, "rb", closefd=False):
        request = json.loads(line)
        current = spare
        current.start(variables_of(request))
        spare = Fork(work, [requests, replies, current.link])
        answer(replies, request["payloadId"], current.status())
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def main() -> None:
    wants_path = sys.argv[1:2] == ["--path"]
    del sys.argv[:1 + wants_path]
    if not sys.argv or "HM_REPLY_FD" not in os.environ:
        sys.exit(__doc__)
    replies = int(os.environ.pop("HM_REPLY_FD"))

    # An import that reads stdin must fail, and so run in each fork, not succeed once on nothing.
    requests = os.dup(0)
    with open(os.devnull, "wb") as nothing:
        os.dup2(nothing.fileno(), 0)
    sys.stdin = open(0, encoding=sys.stdin.encoding, errors=sys.stdin.errors, newline="\n",
                     closefd=False)

    with open(sys.argv[0], "rb") as source:
        syntax = ast.parse(source.read(), sys.argv[0])
    code = compile(syntax, sys.argv[0], "exec")
    sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
    gc.freeze()
    import_ahead(syntax, sys.argv[0])
    older_files = open_files()
    for file in sys.stdout, *older_files:
        with contextlib.suppress(ValueError):
            file.flush()
    gc.freeze()
    serve(partial(handle, code, wants_path, older_files), requests, replies)


if __name__ == "__main__":
    main()
