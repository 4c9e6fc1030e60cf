"""Two changes that `ab` must catch at its defaults: a slow tenth call, and one between two git commits."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from command import cases

TRIES = 10
OLD = """def count(words):
    counts = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts
"""
NEW = OLD.replace("        counts[word]", "        word = word.strip()\n        counts[word]")
WORKLOAD = """import library

class Count:
    def setup(self, backend):
        self.words = [str(number % 500) for number in range(15_000)]

    def run(self):
        return library.count(self.words)
"""


def slow_tenth_call(folder):
    return cases(
        "ab",
        "suite=known",
        "suite.grid.kind=interpreter",
        "--b",
        "suite.grid.tenth_call_scale=1.5",
        cwd=folder,
    )


def two_commits(folder):
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    subprocess.run([*git, "init", "-q"], cwd=folder, check=True)
    for source in (OLD, NEW):
        (folder / "library.py").write_text(source)
        for step in (["add", "library.py"], ["commit", "-qm", "count words"]):
            subprocess.run([*git, *step], cwd=folder, check=True)
    (folder / "bench.py").write_text(WORKLOAD)
    (folder / "conf/suite").mkdir(parents=True)
    (folder / "conf/suite/count.yaml").write_text("_target_: bench.Count\n")
    return cases("ab", "suite=count", "--a-rev", "HEAD~", cwd=folder, config_dir=folder / "conf")


def main():
    is_met = True
    for change in (slow_tenth_call, two_commits):
        found = []
        for _ in range(TRIES):
            with TemporaryDirectory() as scratch:
                found += change(Path(scratch))
        caught = sum(case["verdict"] == "slower" for case in found)
        ratios = " ".join(f"{case['ratio']:.3f}" for case in found)
        print(f"{change.__name__}: slower {caught}/{TRIES} times, with ratios {ratios}", flush=True)
        is_met &= caught >= 0.9 * TRIES
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
