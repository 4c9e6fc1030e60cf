"""The files that criterion leaves in the folder `new` of each benchmark."""

from collections.abc import Mapping
from typing import Any

DESCRIPTION, SAMPLES = "benchmark.json", "sample.json"
_RATES = {"Bytes": "bytes_per_s", "BytesDecimal": "bytes_per_s", "Elements": "items_per_s"}


def figures_of(
    description: Mapping[str, Any], samples: Mapping[str, Any]
) -> tuple[list[float], dict[str, float]]:
    """Returns each sample's seconds for one iteration, and the throughput at their median."""
    seconds = [
        time_ns / count / 1e9 for count, time_ns in zip(samples["iters"], samples["times"], strict=True)
    ]
    middle_s, amounts = sorted(seconds)[len(seconds) // 2], description.get("throughput") or {}
    return seconds, {_RATES[unit]: amount / middle_s for unit, amount in amounts.items() if unit in _RATES}
