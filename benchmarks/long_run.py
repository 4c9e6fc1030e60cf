"""Whether the coordinator's memory and its cost per trial stay flat over a long run.

    python benchmarks/long_run.py [--cases 100] [--repeats 100] [--isolation round]

It watches a real `benchctl run` of an empty workload from outside, and exits 1 if either has grown.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil

WORKLOAD = (
    "class Empty:\n  def __init__(self, x): pass\n  def setup(self, backend): pass\n  def run(self): pass\n"
)
PARTS = 10
# A coordinator that kept each trial would gain several times this; a shared machine's speed moves by less.
MOST_GAINED_BYTES, MOST_SLOWDOWN = 2e6, 1.5


@dataclass(frozen=True)
class Reading:
    trials: int
    wall_s: float
    cpu_s: float
    rss_bytes: int


def watch(folder, options):
    """Readings while trials are being added, and the largest RSS of all, which the final table has."""
    (folder / "empty.py").write_text(WORKLOAD)
    keys = [f"x=range(0,{options.cases})", f"repeats={options.repeats}", f"isolation={options.isolation}"]
    command = [
        sys.executable,
        "-P",
        "-m",
        "benchctl",
        "run",
        "empty.py:Empty",
        *keys,
        "warmup=0",
        "sampling=0",
    ]
    journal, total = folder / "results/a/trials.ndjson", options.cases * options.repeats
    readings, trials, offset, peak_bytes = [], 0, 0, 0
    with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as run:
        while run.poll() is None:
            with suppress(FileNotFoundError, psutil.Error):
                cpu_s, rss_bytes = sum(run.cpu_times()[:2]), run.memory_info().rss
                peak_bytes = max(peak_bytes, rss_bytes)
                with journal.open("rb") as lines:
                    lines.seek(offset)
                    trials, offset = trials + lines.read().count(b"\n"), lines.tell()
                if 0 < trials < total:
                    readings.append(Reading(trials, time.monotonic(), cpu_s, rss_bytes))
            time.sleep(0.05)
    if run.returncode or trials != total:
        sys.exit(f"the run exited {run.returncode} after {trials} of {total} trials")
    return readings, peak_bytes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--isolation", choices=["round", "trial"], default="round")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        readings, peak_bytes = watch(Path(folder), options)
    goals = [part * options.cases * options.repeats / PARTS for part in range(PARTS + 1)]
    marks = [min(readings, key=lambda reading: abs(reading.trials - goal)) for goal in goals]
    if len(set(marks)) < len(marks):
        sys.exit("the run was too short to watch; raise --cases or --repeats")
    print(f"{'trials':>7}  {'RSS':>9}  {'CPU per trial':>13}  {'wall per trial':>14}")
    costs_s = []
    for start, end in pairwise(marks):
        count = end.trials - start.trials
        costs_s.append((end.cpu_s - start.cpu_s) / count)
        wall_ms = 1e3 * (end.wall_s - start.wall_s) / count
        print(
            f"{end.trials:7}  {end.rss_bytes / 1e6:6.1f} MB  {1e3 * costs_s[-1]:10.2f} ms  {wall_ms:11.2f} ms"
        )
    gained_bytes, slowdown = (
        marks[-1].rss_bytes - marks[1].rss_bytes,
        median(costs_s[-3:]) / median(costs_s[:3]),
    )
    print(f"\nmemory gained after the first tenth: {gained_bytes / 1e6:.2f} MB")
    print(f"CPU per trial, the last three tenths over the first three: {slowdown:.2f}")
    print(f"largest RSS, with the final table: {peak_bytes / 1e6:.1f} MB")
    return int(gained_bytes > MOST_GAINED_BYTES or slowdown > MOST_SLOWDOWN)


if __name__ == "__main__":
    sys.exit(main())
