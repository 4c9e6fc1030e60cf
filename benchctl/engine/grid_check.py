"""Has a worker hold a suite's grid against its workload, and selects the benchmarks that -k names."""

from collections.abc import Sequence
from itertools import groupby

from benchctl.common import shell
from benchctl.common.errors import UsageError
from benchctl.common.protocol import CheckedPoints, CheckPoints, TrialFailure
from benchctl.common.records import NAME_AXIS
from benchctl.engine.launch.loading import load_request, start_timeout_s
from benchctl.engine.launch.pool import worker_pool
from benchctl.engine.launch.worker import Worker
from benchctl.engine.tuning import START_TIMEOUT_S
from benchctl.sides.side import Side
from benchctl.spec import grid
from benchctl.spec.selection import selector
from benchctl.spec.targets import CommandTarget, PathsTarget


def size_on(side: Side, device: str | None) -> str:
    preferred = side.keys.size or ("full" if (device or "").startswith("cuda") else "small")
    return preferred if preferred in side.suite.sizes else next(iter(side.suite.sizes), preferred)


def check_grid(worker: Worker, side: Side, device: str | None) -> CheckedPoints:
    request = CheckPoints(
        points=grid.points(side.suite, size_on(side, device)),
        null_axes=[axis for axis, values in side.suite.grid.items() if values is None],
        has_partner=bool(side.name),
    )
    checked = worker.ask(request, START_TIMEOUT_S)
    if isinstance(checked, TrialFailure):
        raise UsageError(side.secrets.hide(checked.reason))
    is_selected = selector(side.spec.select)
    checked.points = [point for point in checked.points if is_selected(str(point.get(NAME_AXIS, "")))]
    if side.spec.select and not (checked.points or checked.broken):
        words = (
            side.spec.target.arguments() if isinstance(side.spec.target, PathsTarget | CommandTarget) else ()
        )
        raise UsageError(f"no benchmark is selected; benchctl list {shell.join(words)} names them")
    return checked


def check_grids(jobs: Sequence[Side]) -> None:
    """Refuses a sweep that has a bad grid in any job, without opening a device."""
    with worker_pool() as pool:
        for _, group in groupby(jobs, key=lambda side: side.target):
            first, *_ = alike = list(group)
            with pool.start(first.env) as worker:
                loaded = worker.ask(load_request(first, pool, "cpu", None), start_timeout_s(first))
                # A workload that cannot be loaded here may load where its job runs, and else fails there.
                if isinstance(loaded, TrialFailure):
                    continue
                for side in alike:
                    _check_grid_at_either_size(worker, side)


def _check_grid_at_either_size(worker: Worker, side: Side) -> None:
    """Which size a job gets depends on a device that has not been opened yet."""
    try:
        check_grid(worker, side, None)
    except UsageError as error:
        try:
            check_grid(worker, side, "cuda")
        except UsageError:
            raise error from None
