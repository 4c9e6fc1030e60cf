"""What sides cost: `ab` between revisions, beside the same command in place and a bare build.

    python benchmarks/sides.py                         a small project, in this environment
    cd PROJECT; python .../sides.py --here ARGUMENTS   that project, in its own environment, with warm caches

Exits 1 if warm sides add over 2 s, or a side takes over 3 s on top of its build.
"""

import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from command import benchctl

ROUNDS = 7
BRIEF = ("--budget=1ms", "repeats=2", "warmup=0", "sampling=0")
FILES = {
    "pyproject.toml": '[build-system]\nrequires = ["setuptools"]\n[project]\nname = "pkg"\nversion = "1"',
    "src/pkg/__init__.py": "def work(): return 1",
    "benchmarks/b.py": "import pkg\ndef bench_work(): pkg.work()",
}


def seconds(action, *arguments, **options):
    began = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - began


def ab_s(folder, cache, *arguments):
    with TemporaryDirectory() as out:
        env = {**os.environ, "BENCHCTL_CACHE_DIR": str(cache)}
        return seconds(benchctl, "ab", *arguments, *BRIEF, f"out={out}", cwd=folder, env=env)


def small_project(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-qm", "first"]):
        subprocess.run([*git, *words], check=True)
    (folder / "src/pkg/__init__.py").write_text("def work(): return 2")
    return folder


def bare_build_s(folder, target):
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--target"]
    subprocess.run(["git", "clone", "-q", folder, target], check=True)
    return seconds(subprocess.run, [*pip, target / "built", target], check=True, capture_output=True)


def main():
    is_here, arguments = sys.argv[1:2] == ["--here"], sys.argv[2:]
    added, on_top = [], []
    with TemporaryDirectory() as name:
        scratch = Path(name)
        folder = Path.cwd() if is_here else small_project(scratch / "project")
        in_place = ["--a-env=SIDE=a"] if is_here else ["--a-env=PYTHONPATH=src", "--b-env=PYTHONPATH=src"]
        ab_s(folder, scratch / "warm", *arguments)
        for count in range(ROUNDS):  # The commands take turns, because the machine's speed drifts.
            in_place_s = ab_s(folder, scratch / "warm", *arguments, *in_place)
            added.append(ab_s(folder, scratch / "warm", *arguments) - in_place_s)
            if not is_here:
                per_side_s = (ab_s(folder, scratch / f"cold{count}") - in_place_s) / 2
                on_top.append(per_side_s - bare_build_s(folder, scratch / f"bare{count}"))
    print(f"warm sides add {median(added):.2f} s to a command of {in_place_s:.2f} s")
    if on_top:
        holds = "holds" if find_spec("torch") else "lacks"
        print(f"a side takes {median(on_top):.2f} s on top of its build, where the environment {holds} torch")
    sys.exit(median(added) > 2 or median(on_top or [0]) > 3)


if __name__ == "__main__":
    main()
