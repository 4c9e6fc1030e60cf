"""A row of Google Benchmark's JSON."""

from collections.abc import Mapping
from typing import Any

_UNIT_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_NOT_COUNTERS = (
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"),
    *("iterations", "real_time", "cpu_time"),
)


def figures_of(row: Mapping[str, Any]) -> tuple[float, dict[str, float]]:
    """Returns the seconds of one iteration, and the other metrics."""
    unit_s = _UNIT_SECONDS[row["time_unit"]]
    numbers = {
        name: value for name, value in row.items() if type(value) in (int, float) and abs(value) < 1e100
    }
    cpu = {"cpu_seconds": numbers["cpu_time"] * unit_s} if "cpu_time" in numbers else {}
    return row["real_time"] * unit_s, cpu | {
        name: numbers[name] for name in numbers if name not in _NOT_COUNTERS
    }
