"""Google Benchmark."""

from __future__ import annotations

import json
import os
import re
import sys
import tempfile

from benchctl.common.errors import ReportedFailure, Skip
from benchctl.common.harness_output.google import figures_of
from benchctl.worker.harnesses import BRIEF_S, Program, Reading

TITLE = "Google Benchmark"
MARKS: tuple[bytes, ...] = (
    b"--benchmark_list_tests",
    b"libbenchmark.",
    b"libbenchmark_main.",
    b"_ZN9benchmark10Initialize",
)
ESTIMATES_WAITS = False
# A program gives up its core this often just to start and to end.
_OWN_BLOCKS = 2


def build(path: str, out: str) -> list[Program]:
    """Only the project knows how to build its programs, and says so with --build."""
    return []


def names(program: Program) -> list[str]:
    (ended := program.run("--benchmark_list_tests=true")).require_success()
    return list(dict.fromkeys(filter(None, ended.output.decode(errors="replace").splitlines())))


def can_be_brief(program: Program) -> bool:
    return True


def measure(program: Program, name: str, is_brief: bool) -> Reading:
    """The result goes to a file, where the benchmark's own prints cannot split it."""
    pattern = re.sub(r"[.\[()*+?{|$]", r"[\g<0>]", re.sub(r"[\\^]", r"\\\g<0>", name))
    with tempfile.TemporaryDirectory() as folder:
        file = os.path.join(folder, "result.json")
        # Every version takes a bare number of seconds, though the newer ones would rather have a unit.
        words = (
            f"--benchmark_filter=^{pattern}$",
            f"--benchmark_min_time={BRIEF_S}",
            "--benchmark_repetitions=1",
        )
        ended = program.run(*words, f"--benchmark_out={file}", "--benchmark_out_format=json")
        ended.require_success()
        try:
            with open(file, encoding="utf-8", errors="replace") as stream:
                rows = json.load(stream)["benchmarks"]
        except (OSError, ValueError):
            rows = []
    for row in rows:
        if row.get("error_occurred"):
            raise ReportedFailure(row.get("error_message") or "an error occurred", None)
        if row.get("skipped"):
            raise Skip(row.get("skip_message") or "no reason given")
    # A benchmark may ask for repetitions of its own, and for their aggregates alone.
    timed = [row for row in rows if row.get("aggregate_name", "median") == "median" and "real_time" in row]
    if not timed:
        raise ReportedFailure(f"the program gave no result for {name}", None)
    seconds, metrics = figures_of(timed[-1])
    return Reading(seconds, timed[0]["iterations"], metrics, ended)


def wait_s(program: Program, name: str, reading: Reading) -> float | None:
    """If the program never slept or joined a thread, all time that was not CPU time was a wait for a core."""
    usage = reading.ended.usage
    if sys.platform != "linux" or usage.ru_nvcsw > _OWN_BLOCKS or "/manual_time" in name:
        return None
    if not usage.ru_nivcsw:  # Some sandboxes count no switches, not even those of a program that sleeps.
        return 0
    return max(reading.seconds - (reading.metrics.get("cpu_seconds") or reading.seconds), 0)
