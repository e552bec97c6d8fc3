"""Breaks the code that lets an entry leave in many small ways, and checks that a test notices each.

Usage: mutate.py BUILD [SECONDS [PATTERN]]   as root; needs clang

A mutant has one of these changes, which its name shows:

    (no word)  deletes an operand of && or ||, or the test of an if or ?:, with any call in it
    drop       deletes a statement that is a call, or an assignment to a member
    reset      makes |=, &= or += a plain assignment
    bound      moves the bound of <, <=, > or >= by one

One run of the tests records which of them reach which mutant. Then each mutant gets those that
reach it, for at most SECONDS (default 60). One that passes them all must be listed in
survivors.txt. PATTERN chooses mutants by the names that are printed.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SUPPORT = Path(__file__).resolve().parent
ROOT = SUPPORT.parents[1]
BUILD = Path(sys.argv[1]).resolve()
BUDGET = float(sys.argv[2]) if sys.argv[2:] else 60
PATTERN = sys.argv[3] if sys.argv[3:] else ""
WORK = Path("/var/tmp", f"hm-mutants.{os.getpid()}")

# Each file, with a pattern for its functions.
TARGETS = {
    **{str(path.relative_to(ROOT / "src")): "" for pattern in ("commit/*.c", "fs/*.c")
       for path in sorted(ROOT.glob(f"src/{pattern}"))},
    "payload/payload.c": "presence|untouched|reopen|scan|folder|writing",
    "payload/verify.c": "digest|conclude|same_bytes",
    **dict.fromkeys(["payload/copy.c", "payload/prefetch.c", "spool/doubt.c", "spool/generation.c",
                     "spool/handled.c", "spool/marks.c", "spool/shelves.c", "spool/workdir.c",
                     "handler/deploy.c", "loop/committing.c", "loop/judge.c", "loop/policy.c",
                     "loop/settle.c", "util/fd.c"], ""),
}
# Leaks and races are for the sanitizers to find.
NEVER_DROPPED = r"(\(void\))?(free|pthread_\w+|\w+_close|\w+_free\w*)\("
AREAS = [*sorted(path.stem for path in ROOT.glob("tests/*.bats")), "system/disks", "system/mounts",
         "slow/order"]
SKIPPED_AREAS = {"model", "resources", "state", "status", "terminal", "timeout", "usage"}
# Almost every test reaches these files, so those that are about them go first.
HOME_AREAS = {
    "commit/flush|fs/mounts|spool/doubt": "flush|disks",
    "commit/(recall|records|redo)|spool/marks": "redo|flush",
    "commit/(trash|tidy|emptying|re[cs])|spool/(gen|shelves)": "trash|flush|redo",
    "fs/clone|payload/copy|spool/workdir": "ahead|copy|room",
    "commit/departure|payload/verify": "hidden-writes|lingering",
}
SWEPT = ["file+remembered", "folder+archive+bare+sync", "file+dead+taken+far",
         "file+jobs+pipe", "file+requeue+shared", "file+redo+archive+far", "folder+redo",
         "file+reboot", "file+notrash"]

# A test's record has a byte for each mutant.
REACHED, MATTERED = 1, 2
RECORDER = """
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
const int mutant = CHOSEN;
static char unused[16384], *record = unused;
_Bool mutant_note(int number, _Bool forced, _Bool value)
{
    __atomic_or_fetch(&record[number], value == forced ? 1 : 3, __ATOMIC_RELAXED);
    return value;
}
__attribute__((constructor)) static void open_record(void)
{
    char path[4096];
    snprintf(path, sizeof path, RECORDS "/%s", getenv("HM_TEST_CASE"));
    int fd = mutant < 0 ? syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CREAT, 0666) : -1;
    if (fd >= 0 && syscall(SYS_ftruncate, fd, sizeof unused) == 0)
        record = mmap(0, sizeof unused, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    syscall(SYS_fchmod, fd, 0666);
    syscall(SYS_close, fd);
}
"""
PRELUDE = """extern const int mutant; _Bool mutant_note(int, _Bool, _Bool);
#define MUTANT(n, forced, ...) (mutant == n ? forced : mutant_note(n, forced, (__VA_ARGS__)))
#define IS_MUTANT(n) (mutant_note(n, 0, 1) && mutant == n)
"""

Mutant = namedtuple("Mutant", "name start end opening closing has_call")
FLAGS = [f"-I{BUILD}", f"-I{ROOT}/src", "-w", "-O1", "-pthread",
         *subprocess.getoutput("pkg-config --cflags --libs libcjson libcrypto").split()]


def span(node, text):
    first, last = (end.get("expansionLoc", end) for end in node["range"].values())
    end, depth = last["offset"] + last["tokLen"], 0
    # A macro's arguments lie outside its range.
    while "expansionLoc" in node["range"]["end"] and (depth or text[end] == "("):
        depth += (text[end] == "(") - (text[end] == ")")
        end += 1
    return first["offset"], end


def is_in_macro(node):
    places = [end.get("expansionLoc", {}).get("offset") for end in node["range"].values()]
    return places[0] is not None and places[0] == places[1]


def is_compound(node):
    while node["kind"] in ("ParenExpr", "ImplicitCastExpr") or node.get("opcode") == "!":
        node = node["inner"][0]
    return node.get("opcode") in ("&&", "||") and not is_in_macro(node)


def conditions(node):
    """Yields each condition with the value that makes it vanish."""
    if "range" not in node or is_in_macro(node):
        return
    for index, child in enumerate(node.get("inner", [])):
        is_test = index == 0 and node["kind"] in ("IfStmt", "ConditionalOperator")
        if (is_test or node.get("opcode") in ("&&", "||")) and not is_compound(child):
            yield child, node.get("opcode") == "&&"
        yield from conditions(child)


def statements(node):
    inner = node.get("inner", [])
    first = {"CompoundStmt": 0, "IfStmt": 1, "ForStmt": 4, "WhileStmt": 1}.get(node.get("kind"))
    return [] if first is None else inner[first:]


def other_changes(node, text):
    """Yields a word, the node that names the change, the one to wrap, and what to wrap it in."""
    if "range" not in node or is_in_macro(node):
        return
    for statement in statements(node):
        core = statement["inner"][0] if statement.get("kind") == "CStyleCastExpr" else statement
        sets_member = core.get("opcode") == "=" and core["inner"][0]["kind"] == "MemberExpr"
        if (sets_member or core.get("kind") == "CallExpr") and not is_in_macro(statement) \
                and not re.match(NEVER_DROPPED, text[slice(*span(statement, text))]):
            yield "drop ", statement, statement, "(IS_MUTANT(#) ? (void)0 : (void)(", "))"
    operator = node.get("opcode")
    if operator in ("|=", "&=", "+=") and "*" not in node["type"]["qualType"]:
        target = text[slice(*span(node["inner"][0], text))]
        start = "-1" if operator == "&=" else "0"
        yield "reset ", node, node, f"(IS_MUTANT(#) ? {target} = {start} : 0, ", ")"
    # A sign tells success from failure, and is no bound.
    if operator in ("<", "<=", ">", ">=") and not (
            operator in ("<", ">=") and text[slice(*span(node["inner"][1], text))] == "0"):
        yield "bound ", node, node["inner"][operator in ("<", ">=")], "(IS_MUTANT(#) + (", "))"
    for child in node.get("inner", []):
        yield from other_changes(child, text)


def find_mutants(file):
    path = ROOT / "src" / file
    text, found, seen = path.read_text(), [], Counter()
    tree = json.loads(subprocess.check_output(
        ["clang", *FLAGS, "-fsyntax-only", "-Xclang", "-ast-dump=json", path]))
    for function in tree["inner"]:
        name = function.get("name", "")
        is_ours = "includedFrom" not in function["loc"] and function["kind"] == "FunctionDecl"
        if not is_ours or not re.search(TARGETS[file], name) or f"{name}(" not in text:
            continue
        deletions = [("", node, node, f"MUTANT(#, {forced:d}, ", ")")
                     for node, forced in conditions(function)]
        for word, node, wrapped, *wrapping in [*deletions, *other_changes(function, text)]:
            words = " ".join(text[slice(*span(node, text))].split())
            label = f"{file} {name}: {word}{words[:60].strip()}"
            seen[label] += 1
            label += f" #{seen[label]}" * (seen[label] > 1)
            has_call = '"CallExpr"' in json.dumps(node)
            found.append(Mutant(label, *span(wrapped, text), *wrapping, has_call))
    return found


def compile_all():
    """Puts every mutant into one set of objects, behind a number."""
    mutants, objects = [], []
    for source in sorted(ROOT.glob("src/*/*.c")):
        file, text, insertions = str(source.relative_to(ROOT / "src")), source.read_text(), []
        for mutant in find_mutants(file) if file in TARGETS else []:
            opening, number = mutant.opening.replace("#", str(len(mutants))), len(mutants)
            insertions += [(mutant.start, 1, (-mutant.end, number), opening),
                           (mutant.end, 0, (-mutant.start, -number), mutant.closing)]
            mutants.append(mutant)
        for offset, _, _, words in sorted(insertions, reverse=True):
            text = text[:offset] + words + text[offset:]
        objects.append(WORK / file.replace("/", "-").replace(".c", ".o"))
        subprocess.run(["cc", *FLAGS, "-xc", "-c", "-o", objects[-1], "-"], text=True, check=True,
                       input=PRELUDE + text)
    subprocess.check_call(["cc", "-r", "-o", WORK / "all.o", *objects])
    return mutants


def link(number):
    """Returns a build directory whose binary is that mutant, or none for -1."""
    build = WORK / f"build{number}"
    (build / "tests/bin").mkdir(parents=True)
    for name in "config.h", "tests/bin/inject.so":
        (build / name).symlink_to(BUILD / name)
    subprocess.run(["cc", f"-DCHOSEN={number}", f'-DRECORDS="{WORK}/records"', "-c", "-o",
                    build / "chosen.o", "-xc", "-", *FLAGS], input=RECORDER, text=True, check=True)
    table = [BUILD / "tests/support/policy-table.o",
             WORK / "loop-policy.o", WORK / "util-outcome.o"]
    for name, objects in ("hm-consume", [WORK / "all.o"]), ("tests/bin/policy-table", table):
        subprocess.check_call(["cc", "-o", build / name, build / "chosen.o", *objects, *FLAGS])
    return build


def run(build, command, patience):
    """A mutant may hang or leave anything behind, so it gets processes and places of its own."""
    with tempfile.TemporaryDirectory(dir=WORK) as disk, \
            tempfile.TemporaryDirectory(dir="/dev/shm") as far:
        for place in disk, far:
            os.chmod(place, 0o755)
        variables = {"HM_BUILD": build, "HM_TEST_DISK": disk, "T": disk, "HM_TEST_FAR": far,
                     "FAR": far, "HM_TEST_SEED": "1", "HM_TEST_SCALE": "1", "LC_ALL": "C",
                     "PYTHONDONTWRITEBYTECODE": "1", "PATH": f"{build}:{os.environ['PATH']}"}
        return subprocess.run(
            ["timeout", "-s", "KILL", str(patience), "unshare", "-pf", "--kill-child",
             "--mount-proc", "tini", "--", *command], env={**os.environ, **variables},
            stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")


def record_tests(pool):
    """Returns each case's command, usual seconds and record."""
    build, cases = link(-1), {}
    (WORK / "records").mkdir()
    (WORK / "records").chmod(0o777)
    files = [ROOT / f"tests/{area}.bats" for area in AREAS if area not in SKIPPED_AREAS]
    commands = [["bats", "--tap", "--timing", file] for file in files]
    commands.append([sys.executable, SUPPORT / "sweep.py", "error", *SWEPT])
    for command, result in zip(commands, pool.map(lambda c: run(build, c, 900), commands)):
        # The recording upsets a test that watches every call.
        for name in re.findall(r"^not ok \d+ (.*)", result.stdout, re.M):
            print("left out, since it fails with no mutant:", name, flush=True)
        for name, ms in re.findall(r"^ok \d+ (.*) in (\d+)ms$", result.stdout, re.M):
            only = "^" + re.sub(r"[][.*+?^$(){}|\\]", r"\\\g<0>", name) + "$"
            cases[name.replace("/", "")] = ["bats", "-f", only, command[-1]], int(ms) / 1000
    for path in (WORK / "records").glob("strike *"):
        cases[path.name] = [sys.executable, SUPPORT / "sweep.py", *path.name.split()], 0.2
    return [(*cases[path.name], path.read_bytes()) for path in sorted((WORK / "records").iterdir())
            if path.name in cases]


def choose_tests(number, mutants, cases):
    """Tests that take a rare way through its function, and then through its file, come first."""
    def ways(prefix):
        near = [n for n, other in enumerate(mutants) if other.name.startswith(prefix)]
        return [bytes(record[n] for n in near) for _, _, record in reaching]

    # To drop a call can matter even where its result does not.
    wanted = REACHED if mutants[number].has_call else MATTERED
    reaching = [case for case in sorted(cases, key=lambda case: case[1])
                if case[2][number] & (wanted if case[0][0] == "bats" else MATTERED)]
    name = mutants[number].name
    rank = [0.0] * len(reaching)
    for weight, prefix in (4, name.partition(":")[0]), (1, name.partition(" ")[0]):
        found = list(zip(ways(prefix), (case[0][0] for case in reaching)))
        usual, earlier = Counter(found), Counter()
        for index, way in enumerate(found):
            rank[index] += weight * (earlier[way] + (usual[way] > 3) / 2)
            earlier[way] += 1
    home = next((areas for files, areas in HOME_AREAS.items() if re.match(files, name)), "^$")
    for index, (command, seconds, record) in enumerate(reaching):
        rank[index] += 4 * (not record[number] & MATTERED) + 3 * (command[0] != "bats") + seconds
        # Nothing but slow/order notices a missing sync.
        if re.search(f"{home}|slow/order", str(command[-1])):
            rank[index] = seconds - 100
    return [case[:2] for _, case in sorted(zip(rank, reaching), key=lambda pair: pair[0])]


def survives(number, mutants, cases):
    tests = choose_tests(number, mutants, cases)
    build, began = link(number), time.monotonic()
    verdict = f"passes all {len(tests)} tests that reach it"
    for count, (command, seconds) in enumerate(tests):
        if time.monotonic() - began > BUDGET:
            verdict = f"passes {count} of the {len(tests)} tests that reach it"
            break
        if run(build, command, 5 + 3 * seconds).returncode != 0:
            verdict = None
            break
    shutil.rmtree(build)
    print(f"{mutants[number].name} -- {verdict or 'killed'}", flush=True)
    return verdict


def main():
    listed = re.findall(r"^    (\S.*)$", (SUPPORT / "survivors.txt").read_text(), re.M)
    mutants = compile_all()
    chosen = [(n, mutant) for n, mutant in enumerate(mutants) if re.search(PATTERN, mutant.name)]
    print(len(chosen), "mutants", flush=True)
    with ThreadPoolExecutor(os.cpu_count() + 1) as pool:
        cases = record_tests(pool)
        verdicts = list(pool.map(lambda pair: survives(pair[0], mutants, cases), chosen))
    alive = [mutant.name for (_, mutant), verdict in zip(chosen, verdicts) if verdict]
    wrong = [f"not listed: {name}" for name in alive if name not in listed]
    wrong += [f"listed, but no such mutant: {name}" for name in listed
              if name not in (mutant.name for mutant in mutants)]
    print(*wrong, f"{len(chosen) - len(alive)} killed, {len(alive)} survived", sep="\n")
    return bool(wrong)


WORK.mkdir()
try:
    sys.exit(main())
finally:
    shutil.rmtree(WORK)
