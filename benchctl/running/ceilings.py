"""Measures the ceilings of the devices on which a workload reported bytes or flops."""

from collections.abc import Collection, Mapping
from typing import Any

from benchctl.plugins import backend_targets
from benchctl.records import Trial
from benchctl.running.workers import Crew

_TIMEOUT_S = 120


def gives_rates(trial: Trial) -> bool:
    return "bytes" in trial.metrics or "flops" in trial.metrics


def with_ceilings(
    environment: Mapping[str, Any], places: Collection[tuple[str, str]], crew: Crew
) -> dict[str, Any]:
    """Each in a worker of its own after the last trial, since it takes memory and heats the device."""
    devices = [
        {**facts, **_measure(*place, crew)}
        if (place := (facts["backend"], facts["device"])) in places
        else facts
        for facts in environment["devices"]
    ]
    return {**environment, "devices": devices}


def _measure(backend: str, device: str, crew: Crew) -> dict[str, Any]:
    with crew.start() as worker:
        target = backend_targets()[backend]
        reply = worker.ask("load", _TIMEOUT_S, import_paths=crew.import_paths, backend=target, device=device)
        if reply["status"] == "ok":
            reply = worker.ask("ceilings", _TIMEOUT_S)
    return {"ceilings": reply["ceilings"]} if "ceilings" in reply else {"ceilings_reason": reply["reason"]}
