"""How often `ab` and its peers get a known change right, and how long they take.

    python benchmarks/verdicts.py LOG                 every tool in turn, then the table (about an hour)
    python benchmarks/verdicts.py LOG --minutes 5     add to LOG for a while
    python benchmarks/verdicts.py LOG --tool "benchctl ab" --before FOLDER     beside an earlier benchctl
    python benchmarks/verdicts.py LOG --row busy-20ms --tries 5     some rows, with fewer tries
    python benchmarks/verdicts.py LOG --row busy-suite --suite FOLDER     a project's benchmarks, unchanged
    python benchmarks/verdicts.py LOG --minutes 0     only the table

Each try is appended to LOG, so that a run can be taken up again, and logs can be joined with `cat`.
The busy rows spin two processes for each core that this one may use, so under `taskset` they keep to those.
Exits 1 if `ab` misses a target in a row that has tries.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import earlier
import hard_rows
import peers
from command import TARGETS, cases
from known import KINDS

SCALES = (1, 1.03)
FINE = "fine"  # This row plants +1% in the interpreter's loop, and asks at a threshold of 0.5%.
TOOLS = {"benchctl ab": 40, "pyperf": 5, "pytest-benchmark": 10, "asv": 5}
TRIES = {(tool, kind): count for kind in KINDS for tool, count in TOOLS.items()}
TRIES |= {("benchctl ab", kind): count for kind, count in {"torch": 40, "cache": 10, "pages": 10}.items()}
TRIES |= {("benchctl ab", row): count for row, count in {FINE: 5, **hard_rows.TRIES}.items()}
EARLIER = "earlier ab"
TRIES |= {(EARLIER, kind): count for (tool, kind), count in TRIES.items() if tool == "benchctl ab"}
PEERS = {"pyperf": peers.pyperf, "pytest-benchmark": peers.pytest_benchmark, "asv": peers.asv}


def ab(folder, kind, scale, env):
    typed = ["suite=known", f"suite.grid.kind={kind}", "--threshold=1%"]
    if kind == "torch":
        typed[:2] = [f"{TARGETS}/with_torch.py:loop"]
    if kind == FINE:
        typed[1:] = ["suite.grid.kind=interpreter", "--threshold=0.5%", "--max-time=20s"]
    out, began = folder / str(scale), time.monotonic()
    (case,) = cases("ab", *typed, f"--sides=suite.grid.scale=1,{scale}", f"out={out}", env=env)
    took_s = time.monotonic() - began
    at_default = cases("compare", out / "a", out / "b", env=env)[0]["verdict"]
    return {
        **{key: case[key] for key in ("verdict", "interval", "pairs")},
        "scale": scale,
        "took_s": took_s,
        "at_default": at_default,
    }


def one_try(tool, kind, before, suite):
    with TemporaryDirectory() as scratch:
        if tool in PEERS:
            return [{"verdict": said, "took_s": s} for said, s in PEERS[tool](Path(scratch), kind, SCALES)]
        env = earlier.versions(before)["before" if tool == EARLIER else "now"]
        if kind in hard_rows.TRIES:
            return hard_rows.one_try(kind, scratch, env, suite)
        return [ab(Path(scratch), kind, scale, env) for scale in ((1, 1.01) if kind == FINE else SCALES)]


def read(log):
    tries = {(tool, kind): [] for tool, kind in TRIES}
    for record in map(json.loads, log.read_text().splitlines() if log.exists() else []):
        tries[record["tool"], record["kind"]].append(record["results"])
    return tries


def alarms(results, key="verdict"):
    return sum(result[key] in ("slower", "faster") for result in results)


def report(tries):
    """Prints the table, and returns whether `ab` met its targets."""
    is_met, notes = True, []
    print(
        "| workload | tool | false alarms | +3% called slower | seconds to a verdict |\n|---|---|--:|--:|--:|"
    )
    for (tool, kind), found in tries.items():
        if kind in hard_rows.TRIES or not found:
            continue
        unchanged, slowed = zip(*found, strict=True)
        caught, count = sum(result["verdict"] == "slower" for result in slowed), len(found)
        took_s = median([result["took_s"] for result in (*unchanged, *slowed)] or [0])
        print(f"| {kind} | {tool} | {alarms(unchanged)}/{count} | {caught}/{count} | {took_s:.1f} |")
        if tool not in PEERS:
            covered = sum(
                result["interval"][0] <= result["scale"] <= result["interval"][1] for result in slowed
            )
            at_default, pairs = alarms(unchanged, "at_default"), median([r["pairs"] for r in slowed] or [0])
            notes.append(
                f"{kind}, {tool}: covered {covered}/{count}; {at_default} false alarms at 2%; {pairs:g} pairs"
            )
        if tool == "benchctl ab" and kind in (*KINDS, "torch"):
            is_met &= 40 * caught >= 36 * count and 40 * covered >= 35 * count
            is_met &= 40 * alarms(unchanged) <= 3 * count and 40 * at_default <= count
    print("", *notes, "", sep="\n")
    return hard_rows.report(tries) and is_met and any(tries.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("log", type=Path)
    parser.add_argument("--minutes", type=float, default=float("inf"))
    parser.add_argument("--tool", action="append", choices=TOOLS)
    parser.add_argument("--row", action="append", choices=dict.fromkeys(row for _, row in TRIES))
    parser.add_argument("--tries", type=int, help="of each row, in place of its full number")
    remark = "a project's folder of benchmarks, whose code can be imported, for the row busy-suite"
    parser.add_argument("--suite", type=lambda text: Path(text).resolve(), metavar="FOLDER", help=remark)
    earlier.add_option(parser)
    options = parser.parse_args()
    if hard_rows.SUITE in (options.row or ()) and not options.suite:
        parser.error(f"the row {hard_rows.SUITE} needs --suite")
    rows = options.row or [row for _, row in TRIES if options.suite or row != hard_rows.SUITE]
    tools = [*(options.tool or TOOLS), *([EARLIER] if options.before else [])]
    until = time.monotonic() + 60 * options.minutes
    while time.monotonic() < until:
        # Always the one furthest behind, so that every tool meets the machine in all its moods.
        tries = {key: found for key, found in read(options.log).items() if key[0] in tools and key[1] in rows}
        done = {key: len(found) / (options.tries or TRIES[key]) for key, found in tries.items()}
        tool, kind = min(done, key=done.get)
        if done[tool, kind] >= 1:
            break
        record = {"tool": tool, "kind": kind, "results": one_try(tool, kind, options.before, options.suite)}
        with options.log.open("a") as log:
            print(json.dumps(record), file=log)
    sys.exit(not report(read(options.log)))


if __name__ == "__main__":
    main()
