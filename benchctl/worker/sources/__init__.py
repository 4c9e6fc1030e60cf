"""Where a worker's timed calls come from."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    from benchctl.common.protocol import Begin, CheckedPoints, CheckPoints, Finished

    Measure = Callable[[Callable[[], Any]], Finished]
    """Runs a trial of the workload that its argument builds."""

    class Source(Protocol):
        def check(self, request: CheckPoints) -> CheckedPoints: ...

        def host(self, begin: Begin, measure: Measure) -> Finished: ...
