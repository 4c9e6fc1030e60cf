"""Asks a backend about its device. Every member that is asked for is optional."""

from typing import Any

from benchctl.worker.plain import plain


def report(backend: Any, topic: str) -> dict[str, Any]:
    if topic == "device" and hasattr(backend, "describe"):
        return dict(plain(backend.describe()))
    if topic == "ceilings" and hasattr(backend, "ceilings"):
        return {str(name): float(rate) for name, rate in backend.ceilings().items()}
    if topic == "timer" and hasattr(backend, "device_timer") and backend.device != "cpu":
        with backend.device_timer() as timer:
            return {"timer": str(timer.method), "timer_note": getattr(timer, "note", None)}
    return {}
