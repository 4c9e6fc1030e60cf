"""What `benchctl compare` costs on large results, and what refusing a hostile file costs. Linux only.

    python benchmarks/large_results.py [--trials 100000] [--samples 200] [--no-tenfold]

The peer is Python's json module, which parses the same lines and keeps nothing. The files, 3.5 GB at ten
times the default size, go into a temporary folder. Exits 1 if a target is missed.
"""

import argparse
import gzip
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchctl import Case, Peak, Run, Trial
from benchctl.common.records import Rss
from benchctl.storage.folder import JOURNAL
from benchctl.storage.journal import trial_line
from benchctl.storage.writer import RunWriter

BENCHCTL = [sys.executable, "-P", "-m", "benchctl"]
PARSE_ONLY = "import json, sys\nfor path in sys.argv[1:]:\n    for line in open(path): json.loads(line)"
ROUNDS = 50
SLOWDOWN = 1.5
MOST_SECONDS, MOST_MB, MOST_GROWTH = 5, 500, 12
CAP_BYTES = 10**9


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    exit_code: int
    output: str


def cost_of(command: list[str], cap_bytes: int | None = None) -> Cost:
    def cap() -> None:
        if cap_bytes:
            resource.setrlimit(resource.RLIMIT_AS, (cap_bytes, cap_bytes))

    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=out, stderr=errors, preexec_fn=cap)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        said = errors if child.returncode else out
        said.seek(0)
        return Cost(seconds, usage.ru_maxrss * 1024 / 1e6, child.returncode, said.read())


def write_side(folder: Path, trial_count: int, sample_count: int, is_slower: bool) -> None:
    """Lines with every field that a real run fills. On the slower side, every tenth case is slower."""
    draw = random.Random(is_slower).gauss
    cases = [
        Case(
            "sorting",
            {"n": 1000 + n // 2, "variant": ("plain", "keyed")[n % 2], "backend": "cpu", "device": "cpu"},
        )
        for n in range(trial_count // ROUNDS)
    ]
    # Spelling out millions of samples would take minutes, so lines share a few lists of them.
    lists = [[float(f"{draw(1e-3, 1e-5):.7g}") for _ in range(sample_count)] for _ in range(97)]
    spelled = [msgspec.Raw(json.dumps(samples, separators=(",", ":"))) for samples in lists]
    model = Trial(
        case=cases[0],
        timer="wall",
        timer_method="perf_counter",
        cache="warm",
        batch=1,
        rss=[Rss(sample_count, *[14_155_776] * 4)],
        host_memory=Peak(12_288, "VmHWM, reset after malloc_trim"),
    )
    record = json.loads(trial_line(model))
    writer = RunWriter.create(folder, Run(trials=(), cases=cases, config={"repeats": ROUNDS}))
    with (folder / JOURNAL).open("ab") as journal:
        for position in range(ROUNDS * len(cases)):
            round_number, number = divmod(position, len(cases))
            seconds = draw(1e-3, 1e-5) * (SLOWDOWN if is_slower and number % 10 == 0 else 1)
            probes = {"interpreter": draw(2e-4, 1e-6), "memory": draw(2e-3, 1e-5)}
            record |= dict.fromkeys(
                ("seconds", "wall_seconds", "first_call_seconds", "call_seconds"), seconds
            )
            record |= {
                "params": cases[number].params,
                "round": round_number,
                "process": f"5e1f0c77a2b9-{position}",
                "started_s": position * 0.43,
                "duration_s": 0.43 + seconds,
                "samples": spelled[position % len(spelled)],
                "metrics": {"elements": 1000 + number},
                "conditions": {"cpu_share": 0.998, "queued_share": 0.001, "probes": probes},
            }
            journal.write(msgspec.json.encode(record) + b"\n")
    writer.mark_complete()


def compare_at(trial_count: int, sample_count: int, with_peer: bool) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        sides = [Path(scratch, name) for name in "ab"]
        for side in sides:
            write_side(side, trial_count // 2, sample_count, is_slower=side.name == "b")
        journals = [side / JOURNAL for side in sides]
        os.sync()  # Writing the files back would compete with the timed commands.
        ours = cost_of([*BENCHCTL, "compare", *map(str, sides)])
        peer = cost_of([sys.executable, "-c", PARSE_ONLY, *map(str, journals)]) if with_peer else None
        size_mb = sum(journal.stat().st_size for journal in journals) / 1e6
    expected = len(range(0, trial_count // 2 // ROUNDS, 10))
    if ours.exit_code or f"\n{expected} slower," not in ours.output:
        sys.exit(f"compare did not find the {expected} slower cases:\n{ours.output[-1000:]}")
    beside = f"; {ours.seconds / peer.seconds:.2f}x the time of parsing alone" if peer else ""
    cost = f"{ours.seconds:.1f} s, {ours.megabytes:,.0f} MB{beside}"
    print(f"{trial_count:,} trials, {size_mb:,.0f} MB on disk: {cost}", flush=True)
    return ours


def refuses(what: str, content: bytes) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "result.json")
        path.write_bytes(content)
        cost = cost_of([*BENCHCTL, "show", str(path)], CAP_BYTES)
        message = cost.output.strip().replace(str(path), path.name)
    print(f"{what}: exit {cost.exit_code} in {cost.seconds:.1f} s, {cost.megabytes:.0f} MB\n  {message}")
    return cost.exit_code == 2 and "limit" in message


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trials", type=int, default=100_000, help="of both sides together")
    parser.add_argument("--samples", type=int, default=200, help="per trial; 200 is a default run's most")
    parser.add_argument("--tenfold", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    met = [
        refuses("10 GB in gzip, under a 1 GB cap", gzip.compress(b" " * 10_000_000) * 1000),
        refuses("JSON nested a million deep, under a 1 GB cap", b"[" * 10**6 + b"]" * 10**6),
    ]
    base = compare_at(options.trials, options.samples, with_peer=True)
    met.append(base.seconds <= MOST_SECONDS and base.megabytes <= MOST_MB)
    if options.tenfold:
        large = compare_at(10 * options.trials, options.samples, with_peer=False)
        growth = (large.seconds / base.seconds, large.megabytes / base.megabytes)
        print("ten times the size: {:.1f}x the time, {:.1f}x the memory".format(*growth))
        met.append(max(growth) <= MOST_GROWTH)
    print("every target is met" if all(met) else "a target is missed")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
