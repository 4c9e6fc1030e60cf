"""Takes the wait for a core out of a pair's samples, which is most of the noise on a busy machine.

Unlike CPU time, what is left still holds sleep, I/O and locks. A worker reports no waits if it may have been
waiting for its own threads or children. Its partners then keep theirs too, or it would look slower.
"""

from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

Fields = dict[str, Any]


def settle(pair: Sequence[Fields]) -> float:
    """Completes the times of a pair's trials, and returns how long their workers were queued in all."""
    good = [fields for fields in pair if fields["status"] == "ok"]
    if all(fields.get("core_waits") for fields in good):
        for fields in good:
            _take_out(fields)
    for fields in good:
        fields["seconds"] = median(fields["samples"])
    return float(sum(fields["queued_s"] for fields in good))


def _take_out(fields: Fields) -> None:
    waits_s = fields["core_waits"]
    fields["samples"] = [sample - wait for sample, wait in zip(fields["samples"], waits_s, strict=True)]
    fields["wall_seconds"], fields["core_wait_seconds"] = median(fields["samples"]), fmean(waits_s)
    fields["first_call_seconds"] -= fields["first_call_wait_s"]
