"""`compare` at a threshold of 10%, on runs made at least 4 minutes apart.

    python benchmarks/drift.py FOLDER [--add N]

Adds N recordings to FOLDER, of 12 s each: unchanged and 25% slower, in turn. Then it compares every unchanged
one with every later one, so the comparisons share their runs. Exits 1 if a target is missed.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import combinations
from pathlib import Path

from command import benchctl as command

import benchctl

COMPUTING, SCALES = ("interpreter", "json", "hash"), (1, 1.25)


def started(folder):
    return datetime.fromisoformat(json.loads((folder / "run.json").read_text())["started"])


def tallies(folder):
    found = defaultdict(Counter)
    runs = [(started(path), benchctl.load(path)) for path in sorted(folder.iterdir())]
    for (then, a), (later, b) in combinations(runs, 2):
        if a.cases[0].params["scale"] == 1 and later - then >= timedelta(minutes=4):
            for case in benchctl.compare(a, b, ignore="scale", threshold=0.1).cases:
                found[case.params["kind"], case.params["scale"]][case.verdict] += 1
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--add", type=int, default=40)
    options = parser.parse_args()
    first = len(list(options.folder.glob("*")))
    for number in range(first, first + options.add):
        grid = (f"suite.grid.kind={','.join(COMPUTING)},memory", f"suite.grid.scale={SCALES[number % 2]}")
        command("run", "suite=known", *grid, f"out={options.folder / f'{number:03}'}")
    found = tallies(options.folder)
    for (kind, scale), tally in sorted(found.items()):
        print(f"{kind} at {scale}x: {', '.join(f'{n} {verdict}' for verdict, n in tally.most_common())}")
    unchanged, slowed = (sum((found[kind, scale] for kind in COMPUTING), Counter()) for scale in SCALES)
    is_calm = unchanged["slower"] + unchanged["faster"] < 0.05 * unchanged.total()
    is_sharp = slowed["slower"] >= 0.85 * slowed.total() and unchanged["same"] >= 0.5 * unchanged.total()
    sys.exit(not (is_calm and is_sharp))


if __name__ == "__main__":
    main()
