"""`compare` on runs recorded minutes apart: false alarms, doublings caught, and how often it is unclear.

    python benchmarks/drift.py FOLDER [--minutes 5]

Records 40 baselines, then 40 unchanged and 40 doubled runs (about a quarter of an hour), and takes up
where it left off. Exits 1 unless each workload has at most 2 false alarms and 38 doublings caught.
"""

import argparse
import json
import sys
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

from command import benchctl, cases
from known import KINDS

TRIES = 40
LATER = {"unchanged": 1, "doubled": 2}


def started(folder):
    return datetime.fromisoformat(json.loads((folder / "run.json").read_text())["started"])


def report(folder):
    tallies = {(change, kind): Counter() for change in LATER for kind in KINDS}
    gaps_min, moves = [], []
    for number in range(TRIES):
        for change in LATER:
            a, b = folder / f"baseline-{number}", folder / f"{change}-{number}"
            gaps_min.append((started(b) - started(a)).total_seconds() / 60)
            for case in cases("compare", a, b, "--ignore", "scale"):
                tallies[change, case["params"]["kind"]][case["verdict"]] += 1
                moves += [case["ratio"]] if change == "unchanged" else []
    print(f"{min(gaps_min):.0f} to {max(gaps_min):.0f} minutes apart")
    print(f"unchanged code read {min(moves):.2f}x to {max(moves):.2f}x")
    for (change, kind), tally in tallies.items():
        print(
            f"{change}, {kind}: {', '.join(f'{count} {verdict}' for verdict, count in tally.most_common())}"
        )
    false_alarms = max(
        tallies["unchanged", kind]["slower"] + tallies["unchanged", kind]["faster"] for kind in KINDS
    )
    return false_alarms <= 2 and min(tallies["doubled", kind]["slower"] for kind in KINDS) >= 38


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=float("inf"))
    options = parser.parse_args()
    until = time.monotonic() + 60 * options.minutes
    wanted = [("baseline", 1, number) for number in range(TRIES)]
    wanted += [(change, scale, number) for number in range(TRIES) for change, scale in LATER.items()]
    for name, scale, number in wanted:
        if not (out := options.folder / f"{name}-{number}").exists():
            if time.monotonic() > until:
                sys.exit("not finished yet")
            benchctl("run", "suite=known", f"suite.grid.scale={scale}", f"out={out}")
    sys.exit(not report(options.folder))


if __name__ == "__main__":
    main()
