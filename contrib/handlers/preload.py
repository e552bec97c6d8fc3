#!/usr/bin/env python3
"""A worker that runs an unchanged Python script, and pays for its imports only once.

    hm-consume --worker DIR python3 preload.py [--path] SCRIPT [ARG]...

SCRIPT runs in a fork for each payload, with the usual stdin, HM_* variables and exit statuses, and
ends by Python's own shutdown. --path adds the payload's path as its last argument. SCRIPT is read
once, so restart after an edit. This needs Python 3.9 or later.

Only the imports at SCRIPT's top are done ahead, and only of the standard library and installed
packages. Any other statement ends them, as does an import of your own module, so put those last.
If a trial shows that they cannot be shared, there is a warning and nothing is imported ahead.

What still differs from plain Python: a traceback starts in this file, and all payloads share one
hash seed. Whatever else a library does on import, such as to read the clock or sys.argv, make a
file or seed a generator of its own, is not done again for each payload. Only on Linux can the trial
see the threads that a library such as DuckDB or Polars starts; elsewhere such a script can hang. On
macOS a fork can also crash if an import has used a system framework.
"""

import ast
import gc
import importlib.util
import json
import os
import re
import signal
import sys
import warnings
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType
from typing import Any, Optional, cast


def is_installed(spec: Optional[ModuleSpec]) -> bool:
    places = spec and (spec.submodule_search_locations or [spec.origin or "built-in"])
    return all(place in ("built-in", "frozen") or place.startswith(os.path.dirname(os.__file__))
               or re.search("/(site|dist)-packages/", place) for place in places or [""])


def leading_imports(script: ast.Module) -> CodeType:
    found: list[ast.stmt] = []
    for statement in script.body:
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
            continue
        names = [alias.name for alias in statement.names] if type(statement) is ast.Import else []
        if isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            names = [statement.module]
        specs = [importlib.util.find_spec(name.partition(".")[0]) for name in names]
        if not specs or not all(map(is_installed, specs)):
            break
        found.append(statement)
    return cast(CodeType, compile(ast.Module(found, []), sys.argv[0], "exec"))


def count_threads() -> int:
    """Counts those that a fork would lack. Only Linux shows the ones that Python did not start."""
    # A pool that knows how to survive a fork, as OpenBLAS's does, stops itself at this one.
    warnings.simplefilter("ignore", DeprecationWarning)
    os.waitpid(os.fork() or os._exit(0), 0)
    tasks = "/proc/self/task"
    return len(os.listdir(tasks) if os.path.isdir(tasks) else sys._current_frames())


def try_out(imports: CodeType) -> None:
    """Runs in a throwaway fork. Writes a NUL, then what is wrong with the imports, and exits."""
    def report(trouble: str) -> None:
        os.write(1, b"\0" + trouble.encode(errors="replace"))
        os._exit(0)

    def look_up(variables: Any, name: Any, real: Any = type(os.environ).__getitem__) -> Any:
        if os.fsdecode(name).startswith("HM_"):
            report(f"look up {os.fsdecode(name)}")
        return real(variables, name)

    # With one of them set, a copy of the whole environment is noticed too.
    os.environ["HM_PAYLOAD_ID"] = ""
    setattr(type(os.environ), "__getitem__", look_up)
    modules, descriptors = set(sys.modules), os.listdir("/dev/fd")
    try:
        exec(imports, {})
    except BaseException as error:
        report(f"raise {error!r}")
    for name in sys.modules.keys() - modules:
        if (spec := getattr(sys.modules[name], "__spec__", None)) and not is_installed(spec):
            report(f"import {name}, which is not installed")
    if count_threads() > 1:
        report("start a thread")
    report("" if os.listdir("/dev/fd") == descriptors else "leave a descriptor open")


def import_ahead(imports: CodeType) -> None:
    reader, writer = os.pipe()
    if (trial := os.fork()) == 0:
        # Reading stdin now fails, and anything that is printed comes ahead of the report.
        for descriptor in 0, 1, 2:
            os.dup2(writer, descriptor)
        try_out(imports)
    os.close(writer)
    report = os.read(reader, 500).decode(errors="replace")
    os.close(reader)
    os.kill(trial, signal.SIGKILL)
    os.waitpid(trial, 0)
    if report == "\0":
        exec(imports, {})
    else:
        trouble = report[1:] if report.startswith("\0") else "print or exit"
        print(f"preload.py: warning: the imports of {sys.argv[0]} {trouble}, so each payload gets "
              "a fresh interpreter", file=sys.stderr)


def answer(replies: int, payload_id: str, wait_status: int) -> None:
    status = os.waitstatus_to_exitcode(wait_status)
    if word := {0: "ok", 1: "fail", 75: "tempfail"}.get(status):
        reason = f" exit status {status}" if status else ""
        os.write(replies, f"{word} {payload_id}{reason}\n".encode())
        return
    # hm-consume has its own rules for any other end, so we end in the same way.
    if status < 0:
        if status != -signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status)


def serve(requests: int, replies: int) -> Any:
    """Returns only in a fork, with its request. Each fork is made while the one before works."""
    running, line = 0, b""
    with open(requests, "rb") as lines:
        while True:
            reader, writer = os.pipe()
            if (fork := os.fork()) == 0:
                break
            os.close(reader)
            if running:
                answer(replies, json.loads(line)["payloadId"], os.waitpid(running, 0)[1])
            # Not sys.exit: the libraries' exit handlers are to run only after a payload.
            running, line = fork, lines.readline() or os._exit(0)
            with open(writer, "wb") as pipe:
                pipe.write(line)
    os.close(writer)
    os.close(replies)
    # Touching each object makes the fork copy its memory now, and not during its shutdown.
    gc.get_referents(*gc.get_objects())
    with open(reader, "rb") as pipe_end:
        return json.loads(pipe_end.read() or os._exit(0))


def become_script(path: str, request: dict[str, Any], wants_path: bool) -> None:
    for key, value in request.items():
        text = "" if value is None else str(int(value) if isinstance(value, bool) else value)
        os.environb[("HM_" + re.sub("(?=[A-Z])", "_", key).upper()).encode()] = text.encode()
    sys.argv += [os.environ["HM_PAYLOAD_PATH"]] * wants_path
    with open(os.environ["HM_PAYLOAD_PATH"], "rb") as payload:
        os.dup2(payload.fileno(), 0)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    # The script gets the real __main__, emptied of this file's names.
    loader, names = SourceFileLoader("__main__", path), globals()
    for name in [name for name in names if not name.startswith("__")]:
        del names[name]
    names.update(__doc__=None, __file__=path, __loader__=loader)


def main() -> CodeType:
    """Returns only in a fork, with the script's code."""
    wants_path = sys.argv[1:2] == ["--path"]
    del sys.argv[:1 + wants_path]
    if not sys.argv or "HM_REPLY_FD" not in os.environ:
        sys.exit(__doc__)
    replies, requests = int(os.environ.pop("HM_REPLY_FD")), os.dup(0)
    path = os.path.join(os.getcwd(), sys.argv[0])
    with open(path, "rb") as source:
        script = ast.parse(source.read(), path)
    if not script.body:
        print(f"preload.py: {path} is empty, and would discard every payload", file=sys.stderr)
        sys.exit(126)

    # sys.stdin was made for a pipe, and would not seek.
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    stdin = open(0, encoding=sys.stdin.encoding, errors=sys.stdin.errors, newline="\n",
                 closefd=False)
    cast(Any, stdin.buffer).raw.name = "<stdin>"
    vars(sys).update(stdin=stdin, __stdin__=stdin)
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    # A module beside the script wins over one of the same name that we have imported.
    for name in sys.modules.keys() - {"__main__"}:
        if PathFinder.find_spec(name.partition(".")[0], sys.path[:1]):
            del sys.modules[name]

    code: CodeType = compile(script, path, "exec")
    import_ahead(leading_imports(script))
    become_script(path, serve(requests, replies), wants_path)
    return code


if __name__ == "__main__":
    exec(main())
