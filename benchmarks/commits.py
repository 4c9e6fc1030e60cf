"""How often `--profile`, `bisect` and `history` find what was planted.

    python benchmarks/commits.py ROW [--tries N] [--first SEED]

A line is printed for each try, and then the tally.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from command import benchctl, cases

STEP = (
    "def part_{number}():\n    total = 0.5\n    for _ in range({count}):\n        total = total * 0.5 + 1.0\n"
)
ON_AND_OFF = """
import random, time
while True:
    until = time.monotonic() + random.uniform(0.5, 3)
    while time.monotonic() < until:
        pass
    time.sleep(random.uniform(0.5, 3))
"""


def library(scales, comment_lines=0):
    """Ten functions of about 0.1 ms each, and one that calls them."""
    parts = [STEP.format(number=number, count=round(2000 * scale)) for number, scale in enumerate(scales)]
    calls = "".join(f"    part_{number}()\n" for number in range(len(scales)))
    return "#\n" * comment_lines + "\n".join(parts) + f"\ndef work():\n{calls}"


def repository(folder, versions):
    """Returns the commits."""
    git = ["git", "-C", folder, "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    subprocess.run([*git, "init", "-q", "-b", "main"], check=True)
    for number, text in enumerate(versions):
        (folder / "library.py").write_text(text)
        subprocess.run([*git, "add", "library.py"], check=True)
        subprocess.run([*git, "commit", "-qm", f"Version {number}"], check=True)
    return subprocess.check_output([*git, "rev-list", "--reverse", "main"], text=True).split()


def profile(folder, rng, is_planted=True):
    """The call gets 5% slower, all of it in one function, and every line moves."""
    slowed = rng.randrange(10) if is_planted else None
    repository(folder, [library([1] * 10), library([1.5 if n == slowed else 1 for n in range(10)], 3)])
    (case,) = cases("ab", "library.py:work", "--a-rev=main~", "--profile", "--max-time=1s", cwd=folder)
    return [entry["name"] for entry in case["profile"][:1]] == [f"part_{slowed}"] * is_planted


def bisect(folder, rng, is_planted=True):
    """A 10% step among 64 commits. The two broken ones are neither the culprit nor its parent."""
    culprit = rng.randrange(1, 64)
    broken = rng.sample(sorted(set(range(1, 63)) - {culprit - 1, culprit}), 2)
    versions = [library([1.1 if is_planted and n >= culprit else 1] * 10, n) for n in range(64)]
    commits = repository(folder, [text + "(" * (n in broken) for n, text in enumerate(versions)])
    found = json.loads(
        benchctl("bisect", "library.py:work", f"{commits[0]}..main", "--format=json", cwd=folder)
    )
    return found["commit"] == (commits[culprit] if is_planted else None)


def history(folder, rng):
    """Two steps of 10%, either way, among 40 commits, while another process loads a core on and off."""
    steps = {at: rng.choice([1.1, 1 / 1.1]) for at in rng.sample(range(1, 40), 2)}
    scales = [1.0]
    for number in range(1, 40):
        scales.append(scales[-1] * steps.get(number, 1))
    commits = repository(folder, [library([scale] * 10, n) for n, scale in enumerate(scales)])
    with subprocess.Popen([sys.executable, "-c", ON_AND_OFF]) as load, ExitStack() as stack:
        stack.callback(load.kill)
        (case,) = cases("history", "library.py:work", f"{commits[0]}..main", cwd=folder)
    return {commits.index(step["after"]) for step in case["steps"]} == steps.keys()


ROWS = {
    "profile": (10, profile),
    "profile-unchanged": (10, lambda *given: profile(*given, is_planted=False)),
    "bisect": (20, bisect),
    "bisect-unchanged": (20, lambda *given: bisect(*given, is_planted=False)),
    "history": (10, history),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("row", choices=ROWS)
    parser.add_argument("--tries", type=int)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    (tries, one_try), found = ROWS[options.row], []
    for seed in range(options.first, options.first + (options.tries or tries)):
        with TemporaryDirectory() as scratch:
            began = time.monotonic()
            found.append((one_try(Path(scratch), random.Random(seed)), time.monotonic() - began))
        print(
            f"{options.row} {seed}: {'right' if found[-1][0] else 'WRONG'} in {found[-1][1]:.1f} s",
            flush=True,
        )
    rights, took_s = zip(*found, strict=True)
    print(f"right {sum(rights)} times of {len(rights)}, in a median of {median(took_s):.1f} s")


if __name__ == "__main__":
    main()
