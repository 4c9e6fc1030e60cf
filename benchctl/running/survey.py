"""Finds out which backends work on this machine."""

from typing import Any

from benchctl.plugins import backend_targets
from benchctl.running.workers import guarded_crew

_TIMEOUT_S = 120


def survey_backends(with_timers: bool = False) -> list[dict[str, Any]]:
    """For each backend, the facts of its best device, or the `reason` why it has none."""
    found = []
    with guarded_crew([]) as crew:
        for name, target in backend_targets().items():
            with crew.start() as worker:
                opened = worker.ask("load", _TIMEOUT_S, import_paths=[], backend=target, device=None)
                facts = worker.ask("describe", _TIMEOUT_S).get("facts", {}) if "device" in opened else {}
                if with_timers and facts:
                    timer = worker.ask("timers", _TIMEOUT_S)
                    facts |= {"timer": timer.get("method"), "timer_note": timer.get("note")}
            reason = opened.get("reason")
            if reason and name not in reason:  # Reasons are listed apart from their backends.
                reason = f"backend {name}: {reason}"
            found.append({"backend": name, "device": opened.get("device"), "reason": reason, **facts})
    return found
