"""Whether `unaffected` holds in a real project, when one function after another is made slower.

    cd PROJECT; python .../planted.py PACKAGE_FOLDER COUNT [ARGUMENTS OF AB]

The working tree must be clean, and is edited and restored. Every second function is drawn from those that
the benchmarks run, since most others reach no case at all. Then each case is measured under --all, with
all the slowdowns at once by which it was unaffected. A planted function takes some 30 us longer, and leaves
a mark when it runs, which shows a wrong `unaffected` more surely than any time. Exits 1 if there is a mark.
"""

import ast
import json
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from command import benchctl

BRIEF = ("--a-rev=HEAD", "--budget=1ms", "warmup=0", "sampling=0")
MARK = "open({mark!r}, 'a').write({text!r})"
SPIN = "sum(range(1000))"


def functions_in(package):
    """Yields each function's file, its name, and the place of its first statement after any docstring."""
    for file in sorted(path for path in package.rglob("*.py") if "tests" not in path.parts):
        lines = file.read_text().splitlines()
        for node in ast.walk(ast.parse(file.read_text())):
            is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            if is_function and (body := node.body[ast.get_docstring(node) is not None :]):
                line = min(part.lineno for part in (body[0], *getattr(body[0], "decorator_list", ())))
                if not lines[line - 1][: body[0].col_offset].strip():
                    yield file, node.name, line - 1, body[0].col_offset


def plant(statements):
    """Each function gets its statement as its first."""
    for file in {function[0] for function in statements}:
        lines = file.read_text().splitlines(keepends=True)
        own = ((line, column, text) for (place, _, line, column), text in statements.items() if place == file)
        for line, column, text in sorted(own, reverse=True):
            lines.insert(line, f"{' ' * column}{text}\n")
        file.write_text("".join(lines))


def restore(package):
    subprocess.run(["git", "checkout", "-q", "--", package], check=True)


def cases_of(*words):
    with TemporaryDirectory() as out:
        return json.loads(benchctl("ab", *BRIEF, f"out={out}", "--format=json", *words, codes=[3]))["cases"]


def functions_that_run(functions, package, mark, words):
    once = "globals().get('_ran_{0}') or globals().__setitem__('_ran_{0}', {1})"
    plant({f: once.format(at, MARK.format(mark=str(mark), text=f"{at}\n")) for at, f in enumerate(functions)})
    try:
        with TemporaryDirectory() as out:
            commit = subprocess.check_output(["git", "stash", "create"], text=True).strip()
            benchctl("run", f"--rev={commit}", *words, "repeats=1", *BRIEF[2:], f"out={out}", codes=[3])
    finally:
        restore(package)
    return [functions[at] for at in sorted(set(map(int, mark.read_text().split())))]


def planted_cases(functions, package, mark, words):
    plant({f: f"{MARK.format(mark=str(mark), text=f[1] + ' ')}; {SPIN}" for f in functions})
    mark.unlink(missing_ok=True)
    try:
        return cases_of(*words)
    finally:
        restore(package)


def main(package, count, *words):
    if subprocess.check_output(["git", "status", "--porcelain", package]):
        sys.exit(f"commit your changes in {package} first")
    functions, rng, totals = list(functions_in(Path(package))), random.Random(0), Counter()
    unaffected_by, groups = defaultdict(list), defaultdict(list)
    with TemporaryDirectory() as scratch:
        mark = Path(scratch, "mark")
        run = functions_that_run(functions, package, mark, words)
        print(f"the benchmarks run {len(run)} of {len(functions)} functions", flush=True)
        chosen = rng.sample(run, int(count) // 2)
        chosen += rng.sample([f for f in functions if f not in chosen], int(count) - len(chosen))
        for function in chosen:
            began, found = time.monotonic(), planted_cases([function], package, mark, [*words, "repeats=1"])
            for case in (case for case in found if case["verdict"] == "unaffected"):
                unaffected_by[case["params"]["benchmark"]].append(function)
            totals += (counts := Counter(case["reach"]["kind"] for case in found))
            print(
                f"{function[0].name}:{function[1]} {dict(counts)} {time.monotonic() - began:.0f} s",
                flush=True,
            )

        for name, own in unaffected_by.items():
            groups[tuple(own)].append(f"--case={name}")
        for group, flags in groups.items():
            found = planted_cases(group, package, mark, [*words, "--all", "repeats=5", *flags])
            assert len(found) == len(flags)
            marks = set(mark.read_text().split()) if mark.exists() else set()
            totals += (counts := Counter(case["verdict"] for case in found)) + Counter(marks=len(marks))
            print(f"--all with {len(group)} slowdowns: {dict(counts)}; marks: {sorted(marks)}", flush=True)
    print(f"in all: {dict(totals)}")
    sys.exit(bool(totals["marks"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
