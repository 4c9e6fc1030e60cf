"""Shows this machine's hardware, its backends and its noise."""

from collections.abc import Mapping, Sequence
from typing import Any

from benchctl.analysis.noise import POWER, Noise
from benchctl.views import units
from benchctl.views.table import Column, Table


def machine_line(environment: Mapping[str, Any]) -> str:
    cores = environment["cores"] and units.counted(environment["cores"], "core")
    memory = units.figure(environment["memory_bytes"], "bytes")
    return ", ".join(
        filter(None, [environment["cpu"], cores, memory, environment["os"], environment["python"]])
    )


def backend_table(backends: Sequence[Mapping[str, Any]]) -> Table:
    def details(backend: Mapping[str, Any]) -> str:
        libraries = [f"{name} {version}" for name, version in backend.get("libraries", {}).items()]
        timer = backend.get("timer") and f"device time by {backend['timer']}"
        return ", ".join(filter(None, [backend.get("model"), *libraries, timer]))

    columns = [
        Column("backend", [backend["backend"] for backend in backends]),
        Column("device", [backend["device"] or "none" for backend in backends], styles={"none": "dim"}),
        Column("", [details(backend) for backend in backends]),
    ]
    notes = (backend.get(key) for backend in backends for key in ("reason", "caveat", "timer_note"))
    return Table([], columns, list(dict.fromkeys(filter(None, notes))))


def noise_table(noise: Noise, budget_s: float) -> Table:
    rows = {
        "between the calls of one process": noise.within_process,
        "between processes": noise.between_processes,
        "between two that take turns": noise.between_partners,
    }
    columns = [
        Column("noise of a 1 ms loop", list(rows)),
        Column("", [*map(units.percent, rows.values())], True),
    ]
    verdict = (
        f"In {budget_s:g} s ({noise.pair_count} pairs of processes), benchctl ab finds a change of "
        f"{units.percent(noise.resolution)} here, {POWER:.0%} of the time."
    )
    return Table([], columns, [verdict])
