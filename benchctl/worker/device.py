"""Asks a backend about its device. Every member that is asked for is optional."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from benchctl.worker.plain import plain


def report(backend: Any, topic: str, number_types: Sequence[str] = ()) -> dict[str, Any]:
    if topic == "device" and hasattr(backend, "describe"):
        return dict(plain(backend.describe()))
    if topic == "ceilings" and hasattr(backend, "ceilings"):
        rates = dict(backend.ceilings())
        for name in number_types if hasattr(backend, "matmul_ceiling") else ():
            with suppress(Exception):  # A device that lacks one type still has its other ceilings.
                rates[f"{name}_flops_per_s"] = backend.matmul_ceiling(name)
        return {str(name): float(rate) for name, rate in rates.items() if rate is not None}
    if topic == "timer" and hasattr(backend, "device_timer") and backend.device != "cpu":
        with backend.device_timer() as timer:
            return {"timer": str(timer.method), "timer_note": getattr(timer, "note", None)}
    return {}
