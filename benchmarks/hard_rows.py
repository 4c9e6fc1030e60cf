"""The rows of verdicts.py that only `ab` is asked: a busy host, and workloads that depend on chance."""

import time
from collections import Counter
from statistics import median

from busy import busy_host
from command import TARGETS, cases

CALL_MS = {"busy-0.1ms": 0.1, "busy-20ms": 20}
BY_CHANCE = {"hash-seed": "hash_seed", "addresses": "addresses"}
SUITE = "busy-suite"
TRIES = dict.fromkeys(CALL_MS, 20) | dict.fromkeys(BY_CHANCE, 40) | {SUITE: 1}
_SCALES = (1, 1.1, 2)


def one_try(row, folder, env, suite):
    if row in BY_CHANCE:
        sides = [f"{TARGETS}/by_chance.py:{BY_CHANCE[row]}_{side}" for side in "ab"]
        return _ab(*sides, f"out={folder}/out", env=env)
    with busy_host():
        if row == SUITE:
            return _ab(suite.name, "--threshold=5%", f"out={folder}/out", env=env, cwd=suite.parent)
        typed = [f"{TARGETS}/timed.py:loop", f"ms={CALL_MS[row]}", "--threshold=5%"]
        return [
            _ab(*typed, "--a=scale=1", f"--b=scale={scale}", f"out={folder}/{scale}", env=env)[0]
            for scale in _SCALES
        ]


def _ab(*arguments, **options):
    began = time.monotonic()
    found = cases("ab", *arguments, **options)
    took_s, kept = time.monotonic() - began, ("name", "verdict", "statistic", "interval", "pairs")
    return [{**{key: case[key] for key in kept}, "took_s": took_s} for case in found]


def report(tries):
    """Prints the table of the rows that have tries, and returns whether `ab` met its targets in those."""
    is_met = True
    print("| row | tool | verdicts | seconds to a verdict |\n|---|---|---|--:|")
    for (tool, row), found in tries.items():
        if row in TRIES and found:
            lines, is_row_met = _summary(row, found)
            is_met &= is_row_met or tool != "benchctl ab"
            for name, results in lines.items():
                counts = Counter(result["verdict"] for result in results).most_common()
                tally = ", ".join(f"{verdict} {count}/{len(results)}" for verdict, count in counts)
                print(f"| {name} | {tool} | {tally} | {median(r['took_s'] for r in results):.1f} |")
    return is_met


def _summary(row, found):
    """Returns the results under each line of the table, and whether they meet the row's target."""
    if row in CALL_MS:
        unchanged, slowed, doubled = zip(*found, strict=True)
        lines = {f"{row}, unchanged": unchanged, f"{row}, +10%": slowed, f"{row}, doubled": doubled}
        is_met = min(_share(unchanged, "same"), _share(slowed, "slower")) >= 18 / 20
        return lines, is_met and not _share(doubled, "unclear")
    results = [result for one_try in found for result in one_try]
    if row == SUITE:
        return {f"{row}, unchanged": results}, _share(results, "same") >= 18 / 20
    return {f"{row}, equal work": results}, _share(results, "slower", "faster") <= 3 / 40


def _share(results, *verdicts):
    return sum(result["verdict"] in verdicts for result in results) / len(results)
