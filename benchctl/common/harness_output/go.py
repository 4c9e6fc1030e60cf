"""The text that `go test -bench` prints."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"
# The name is matched apart from the figures, because a benchmark's output can come between them.
_NAME = re.compile(r"\s*(Benchmark[^\sa-z]\S*)")
# The count of iterations is optional, because at the start of a line it is removed as a line number.
FIGURES = re.compile(rf"(?:^\s*|\d\s+)({_NUMBER}\s+ns/op\b.*)")
_SETTING = re.compile(r"\s*(goos|goarch|pkg|cpu):\s+(.*\S)")
_FAILURE = re.compile(r"--- FAIL: (Benchmark\S+)")
_METRICS = {"B/op": ("allocated_bytes", 1), "allocs/op": ("allocations", 1), "MB/s": ("bytes_per_s", 1e6)}


def rows_in(text: str, settings: dict[str, str]) -> Iterator[tuple[str, str, int, dict[str, Any]]]:
    """Yields each result with its package, name and process, and records the header's values in `settings`.

    The lines of -count share one process, and each new header begins another.
    """
    name, starts = None, Counter[str]()
    for line in text.splitlines():
        if setting := _SETTING.match(line):
            settings[setting[1]] = setting[2]
            starts[setting[1]] += 1
        if named := _NAME.match(line):
            name = named[1]
        package, process = settings.get("pkg", ""), starts["goos"]
        if failed := _FAILURE.search(line):
            yield package, failed[1], process, {"status": "failed", "reason": "go test reported a failure"}
        elif name and (figures := FIGURES.search(line)):
            yield package, name, process, _fields(figures[1])
            name = None


def _fields(figures: str) -> dict[str, Any]:
    values = {unit: float(number) for number, unit in re.findall(rf"({_NUMBER})\s+(\S+/\S+)", figures)}
    seconds = values.pop("ns/op") / 1e9
    known = ((*_METRICS.get(unit, (unit, 1)), value) for unit, value in values.items())
    metrics = {name: scale * value for name, scale, value in known}
    return {
        "seconds": seconds,
        "samples": [seconds],
        "statistic": "mean",
        "timer": "wall",
        "metrics": metrics,
    }
