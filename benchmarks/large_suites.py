"""How long a suite of many cases takes after a small change, and in several jobs.

    python benchmarks/large_suites.py reach loop    300 cases: a comment, a change to three, and --all
    python benchmarks/large_suites.py jobs hash     200 cases, ten 3% slower: --jobs auto, and one job

Exits 1 if a comment takes over 5 s, a change over a tenth of --all, or the jobs over a fifth of one job.
"""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from command import benchctl

# Each call takes about half a millisecond. The loop's speed differs by a percent or two from one process to
# the next, so a verdict on it takes several times as many pairs as one on the hash.
WORKLOADS = {
    "loop": (15_000, "total = 0.5\n    for _ in repeat(None, {size}):\n        total = total * 0.5 + 1.0"),
    "hash": (250_000, "md5(DATA[:{size}])"),
}
START = "from hashlib import md5\nfrom itertools import repeat\nDATA = memoryview(bytes(range(256)) * 2000)\n"
# Otherwise each worker's start would hang on which of pytest's plugins happen to be installed.
WITHOUT_PLUGINS = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
TEST = "\ndef test_{number}(benchmark):\n    benchmark(library.work_{number})\n"


def write_library(folder, workload, count, slower=(), factor=1.0, remark=""):
    size, body = WORKLOADS[workload]
    bodies = (body.format(size=round(size * (factor if number in slower else 1))) for number in range(count))
    functions = (f"def work_{number}():\n    {text}\n" for number, text in enumerate(bodies))
    (folder / "library.py").write_text(remark + START + "".join(functions))


def make_project(folder, workload, count):
    write_library(folder, workload, count)
    (folder / "test_suite.py").write_text(
        "import library\n" + "".join(TEST.format(number=n) for n in range(count))
    )
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-qm", "first"]):
        subprocess.run([*git, *words], check=True)


def timed_ab(folder, title, *words, slower=()):
    with TemporaryDirectory() as out:
        began = time.monotonic()
        printed = benchctl(
            "ab", "test_suite.py", *words, f"out={out}", "--format=json", cwd=folder, env=WITHOUT_PLUGINS
        )
        took_s = time.monotonic() - began
    verdicts = {
        int(c["params"]["benchmark"].rpartition("_")[2]): c["verdict"] for c in json.loads(printed)["cases"]
    }
    planted = Counter(verdict for number, verdict in verdicts.items() if number in slower)
    others = Counter(verdict for number, verdict in verdicts.items() if number not in slower)
    print(f"{title}: {took_s:.1f} s; planted {dict(planted)}; others {dict(others)}", flush=True)
    return took_s


def reach(folder, workload, words):
    make_project(folder, workload, 300)
    write_library(folder, workload, 300, remark="# A remark.\n")
    timed_ab(folder, "a comment, with cold caches", *words)
    comment_s = timed_ab(folder, "a comment", *words)
    write_library(folder, workload, 300, slower := (7, 150, 299), 1.1)
    change_s = timed_ab(folder, "a change to three cases", *words, slower=slower)
    all_s = timed_ab(folder, "the same with --all", "--all", *words, slower=slower)
    print(f"the change takes {change_s / all_s:.3f} of the time of --all")
    return comment_s <= 5 and change_s <= all_s / 10


def jobs(folder, workload, words):
    make_project(folder, workload, 200)
    write_library(folder, workload, 200, slower := range(3, 200, 20), 1.03)
    jobs_s = timed_ab(folder, "--jobs auto", "--all", "--jobs=auto", *words, slower=slower)
    alone_s = timed_ab(folder, "one job", "--all", *words, slower=slower)
    print(f"the jobs are {alone_s / jobs_s:.1f} times as quick")
    return alone_s >= 5 * jobs_s


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        sys.exit(not {"reach": reach, "jobs": jobs}[sys.argv[1]](Path(scratch), sys.argv[2], sys.argv[3:]))
