"""The source for airspeed velocity's benchmarks. A worker that has none of them imports nothing further."""

from __future__ import annotations

from typing import TYPE_CHECKING

from benchctl.common.protocol import Load
from benchctl.worker.sources.paths import listed_origins

if TYPE_CHECKING:
    from benchctl.worker.sources import Serve

_TOOL = "asv"


def find(load: Load, serve: Serve) -> None:
    if (origins := listed_origins(load, _TOOL)) == []:
        serve({})
        return
    from benchctl.worker.sources.asv_discovery import discover
    from benchctl.worker.sources.asv_suites import Module, modules_of

    if origins is None:
        modules = modules_of(load)
    else:
        modules = [Module(file, package, config) for package, config, *files in origins for file in files]
    serve(discover(load, modules, _TOOL) if modules else {})
