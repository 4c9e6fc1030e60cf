"""What this machine offers."""

from collections.abc import Mapping, Sequence
from typing import Any

from benchctl.views.table import Column, Table


def backend_table(backends: Sequence[Mapping[str, Any]]) -> Table:
    def details(backend: Mapping[str, Any]) -> str:
        libraries = [f"{name} {version}" for name, version in backend.get("libraries", {}).items()]
        return ", ".join(filter(None, [backend.get("model"), *libraries]))

    columns = [
        Column("backend", [backend["backend"] for backend in backends]),
        Column("device", [backend["device"] or "none" for backend in backends], styles={"none": "dim"}),
        Column("", [details(backend) for backend in backends]),
    ]
    return Table([], columns, [backend["reason"] for backend in backends if backend["reason"]])
