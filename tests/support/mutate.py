"""Disables each condition of the code that lets an entry leave, and checks that a test notices.

Usage: mutate.py BUILD [SECONDS [PATTERN]]   as root; needs clang

A condition is an operand of && or ||, or the whole test of an if or ?:. To disable it is to delete
it, with any call in it. One run of the tests records which of them reach which condition. Then each
mutant gets those that reach it, for at most SECONDS (default 60). One that passes them all must be
listed in survivors.txt. PATTERN chooses mutants by the names that are printed.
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
    **{f"commit/{path.name}": "" for path in sorted(ROOT.glob("src/commit/*.c"))},
    "payload/payload.c": "presence|untouched|byproduct|reopen",
    **dict.fromkeys(["payload/prefetch.c", "spool/handled.c", "loop/judge.c", "loop/policy.c"], ""),
}
AREAS = [*sorted(path.stem for path in ROOT.glob("tests/*.bats")), "system/mounts", "slow/order"]
SKIPPED_AREAS = {"model", "resources", "state", "status", "terminal", "timeout", "usage"}
SWEPT = ["file+remembered", "folder+archive+bare+sync", "file+dead+taken+far",
         "file+jobs+pipe", "file+requeue+shared"]

# A test's record has a byte for each condition.
REACHED, MATTERED = 1, 2
RECORDER = """
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
const int mutant = CHOSEN;
static char unused[4096], *record = unused;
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
"""

Mutant = namedtuple("Mutant", "name start end forced has_call")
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
        for node, forced in conditions(function):
            start, end = span(node, text)
            words = " ".join(text[start:end].split())
            label = f"{file} {name}: {words[:60].strip()}"
            seen[label] += 1
            label += f" #{seen[label]}" * (seen[label] > 1)
            found.append(Mutant(label, start, end, forced, '"CallExpr"' in json.dumps(node)))
    return found


def compile_all():
    """Puts every mutant into one set of objects, behind a number."""
    mutants, objects = [], []
    for source in sorted(ROOT.glob("src/*/*.c")):
        file, text, insertions = str(source.relative_to(ROOT / "src")), source.read_text(), []
        for mutant in find_mutants(file) if file in TARGETS else []:
            opening = f"MUTANT({len(mutants)}, {mutant.forced:d}, "
            insertions += [(mutant.start, 1, -mutant.end, opening), (mutant.end, 0, 0, ")")]
            mutants.append(mutant)
        for offset, _, _, words in sorted(insertions, reverse=True):
            text = text[:offset] + words + text[offset:]
        objects.append(WORK / file.replace("/", "-").replace(".c", ".o"))
        subprocess.run(["cc", *FLAGS, "-xc", "-c", "-o", objects[-1], "-"], text=True, check=True,
                       input=PRELUDE + text)
    subprocess.check_call(["cc", "-r", "-o", WORK / "all.o", *objects])
    return mutants


def link(number):
    """Returns a build directory whose binary has that condition disabled, or none for -1."""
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
    for index, (command, seconds, record) in enumerate(reaching):
        rank[index] += 4 * (not record[number] & MATTERED) + 3 * (command[0] != "bats") + seconds
        # Nothing else notices a missing sync.
        if "slow/order" in str(command[-1]):
            rank[index] = 2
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
