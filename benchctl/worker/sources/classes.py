"""A workload class, whose fields are the axes."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from benchctl.common.protocol import Begin, CheckedPoints, CheckPoints, Finished
    from benchctl.worker.sources import Measure
    from benchctl.worker.sources.arguments import Signature


class ClassSource:
    def __init__(self, build: Callable[..., Any]) -> None:
        self._build = build

    def signature(self) -> Signature:
        from benchctl.worker.sources.arguments import of_class  # It needs inspect and typing.

        return of_class(self._build)

    def check(self, request: CheckPoints) -> CheckedPoints:
        return self.signature().check(request.points, request.null_axes)

    def host(self, begin: Begin, measure: Measure) -> Finished:
        point = self.signature().arguments(begin.point) if begin.convert else begin.point
        return measure(lambda: self._build(**point))
