"""Opens an experiment's sides, with the workers and the lock that this takes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from benchctl.common.observer import Observer
from benchctl.common.protocol import Harness, ListHarness, TrialFailure
from benchctl.engine.launch.loading import load_request, start_timeout_s
from benchctl.engine.launch.locks import DeviceLocks
from benchctl.engine.launch.pool import worker_pool
from benchctl.sides.opening import open_sides
from benchctl.sides.side import Side
from benchctl.spec.catalog import Catalog
from benchctl.spec.experiment import ExperimentSpec


def opened_sides(
    spec: ExperimentSpec,
    catalog: Catalog,
    observer: Observer,
    on_failure: Callable[[Side, str], None] | None = None,
) -> AbstractContextManager[list[Side]]:
    """With `on_failure`, a side that cannot be built is reported to it and left out."""
    return open_sides(spec, catalog, _Engine(spec.title, observer), observer, on_failure)


@dataclass(frozen=True)
class _Engine:
    title: str
    observer: Observer

    def list_harness(self, side: Side) -> Harness | TrialFailure:
        with worker_pool() as pool, pool.start(side.env, has_listing_seed=bool(side.paths)) as worker:
            loaded = worker.ask(load_request(side, pool, "cpu", None), start_timeout_s(side))
            return (
                loaded
                if isinstance(loaded, TrialFailure)
                else worker.ask(ListHarness(), start_timeout_s(side))
            )

    @contextmanager
    def cpu_lock(self) -> Iterator[None]:
        with DeviceLocks(f"a build for {self.title}", self.observer) as locks:
            locks.hold([{"device": "cpu"}])
            yield
