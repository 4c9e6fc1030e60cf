"""Decides what a side will measure. Bad input is refused here, before any folder exists."""

import os
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from benchctl.common import shell
from benchctl.common.errors import UsageError, unknown
from benchctl.common.notices import Kind, Notice
from benchctl.common.protocol import CheckedPoints, CheckPoints, Imports, ListImports, Load, TrialFailure
from benchctl.common.records import NAME_AXIS, Case, DeviceKey
from benchctl.engine.launch.pool import WorkerPool, worker_pool
from benchctl.engine.launch.worker import Worker
from benchctl.engine.survey import describe
from benchctl.engine.tuning import START_TIMEOUT_S, TOLERABLE_START_UP_S
from benchctl.sides.side import Side
from benchctl.spec import grid
from benchctl.spec.plugins import backend_targets, package_folder
from benchctl.spec.selection import is_named, selector
from benchctl.spec.settings import Settings, Suite

_LENT = ("asv_runner", "pympler")
"""To an interpreter that lacks them. Both are pure Python."""


class UnloadableWorkload(UsageError):
    pass


@dataclass(frozen=True)
class Plan:
    side: Side
    cases: list[Case] = field(default_factory=list)
    unavailable: dict[Case, str] = field(default_factory=dict)
    """The cases whose backend was asked for and does not work here, each with the reason."""
    needing_conversion: set[Case] = field(default_factory=set)
    needing_own_process: set[Case] = field(default_factory=set)
    broken: set[Case] = field(default_factory=set)
    """Each stands for a file of benchmarks that cannot be imported."""
    devices: list[dict[str, Any]] = field(default_factory=list)
    start_s: list[float] = field(default_factory=list)
    """How long a worker took to start, for each device."""
    sizes: dict[str, str] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    module_files: dict[str, str] = field(default_factory=dict)
    """What workers had imported once they had loaded the workload."""
    preloadable: list[list[str]] = field(default_factory=list)
    """For each device."""


def load_request(
    side: Side, pool: WorkerPool, backend: str, device: str | None, in_turns: bool = False
) -> Load:
    suite = side.settings.suite
    target: dict[str, Any] = {"kind": "callable", "reference": str(side.target)}
    if side.benchmarks:
        target = {"kind": "paths", "paths": list(side.benchmarks)}
    if side.target.is_command:
        target = {"kind": "command", "prepare": suite.prepare, "shell": suite.shell}
    return Load(
        backend=backend_targets()[backend],
        device=device,
        import_paths=list(side.env.import_paths),
        first_paths=list(side.env.first_paths),
        target=target,
        pickled=side.pickled,
        scratch=side.env.scratch,
        shared_folder=os.path.join(pool.folder, side.name),
        spare_paths=[str(folder.parent) for name in _LENT if (folder := package_folder(name))]
        if side.benchmarks
        else [],
        in_turns=in_turns,
    )


def start_timeout_s(side: Side) -> float:
    return max(side.settings.timeout_s, START_TIMEOUT_S)


def make_plans(sides: Sequence[Side], pool: WorkerPool, is_lenient: bool = False) -> list[Plan]:
    """A side that cannot load the workload, as an old revision may not, fails the others' cases.

    With `is_lenient`, so does one that refuses them.
    """
    pool.parents.prepare()
    threads = ThreadPoolExecutor(os.cpu_count())
    futures = [threads.submit(make_plan, side, pool) for side in sides]
    plans: dict[str, Plan] = {}
    try:
        wait(futures)
    finally:  # An interrupt must not wait for an import; the pool's end frees the threads.
        threads.shutdown(wait=False, cancel_futures=True)
    for side, future in zip(sides, futures, strict=True):
        try:
            plans[side.name] = future.result()
        except UsageError as error:
            is_one_suite = all(other.settings == side.settings for other in sides)
            if not (
                (is_lenient or isinstance(error, UnloadableWorkload))
                and is_one_suite
                and (plans or side is not sides[-1])
            ):
                raise type(error)(f"{side.name}: {error}" if side.name else str(error)) from error
    pool.parents.add([modules for plan in plans.values() for modules in plan.preloadable])
    sound = next(iter(plans.values()))
    every = [plans.get(side.name) or replace(sound, side=side, devices=[]) for side in sides]
    return [_with_lost_cases(plan, every) if plan.broken else plan for plan in every]


def _with_lost_cases(plan: Plan, every: Sequence[Plan]) -> Plan:
    """The other sides know which benchmarks a broken file holds, and those fail here."""
    alike = [other for other in every if other.side.settings == plan.side.settings]
    known = [case for other in alike for case in other.cases if case not in other.broken]
    if not (lost := [case for case in dict.fromkeys(known) if case not in set(plan.cases)]):
        return plan
    kept = [c for c in plan.cases if c not in plan.broken or all(c in other.broken for other in alike)]
    return replace(plan, cases=[*kept, *lost])


def make_plan(side: Side, pool: WorkerPool) -> Plan:
    """Try each backend and device in a worker, and have it check the grid against the workload."""
    settings, suite, plan = side.settings, side.settings.suite, Plan(side)
    refusals: dict[tuple[str, str | None], str] = {}
    installed = [name for name in suite.default_backends if name in backend_targets()]
    if not settings.backends and not installed:
        raise unknown("backend", suite.default_backends[0], backend_targets())
    for backend in settings.backends or installed:
        for device in settings.devices:
            if reason := _try_backend(plan, pool, backend, device):
                refusals[backend, device] = reason
    if not plan.devices:
        kind = UnloadableWorkload if plan.notices else UsageError
        raise kind("; ".join(dict.fromkeys(refusals.values())))
    if not plan.cases:
        if suite.cases:
            raise UsageError(f"no case is selected by --case {suite.cases[0]!r}")
        raise UsageError(f"suite {suite.name} excludes every case that was asked for; see its 'exclude' key")
    for (backend, device), reason in refusals.items():
        if settings.backends or (device and all((name, device) in refusals for name in installed)):
            cases = _cases(suite, grid.points(suite, _size(settings, device)), backend, device)
            plan.unavailable.update(dict.fromkeys(cases, reason))
    if len(set(plan.sizes.values())) > 1:
        chosen = ", ".join(f"{size} on {device}" for device, size in plan.sizes.items())
        plan.notices.append(Kind.SIZES_DIFFER(sizes=chosen))
    plan.cases[:] = dict.fromkeys([*plan.cases, *plan.unavailable])
    return plan


def slow_starts(plan: Plan) -> list[Notice]:
    settings = plan.side.settings
    start_up_s = max(plan.start_s) * len(plan.cases) * settings.repeats
    is_slow = settings.isolation == "trial" and len(plan.cases) > 1 and start_up_s >= TOLERABLE_START_UP_S
    return [Kind.SLOW_STARTS(seconds=start_up_s)] if is_slow else []


def _try_backend(plan: Plan, pool: WorkerPool, backend: str, device: str | None) -> str | None:
    """Add one backend's cases to the plan, or return why it cannot run."""
    side, settings, started = plan.side, plan.side.settings, time.monotonic()
    with pool.start(side.env) as worker:
        loaded = worker.ask(load_request(side, pool, backend, device), start_timeout_s(side))
        start_s = time.monotonic() - started
        if isinstance(loaded, TrialFailure):
            if loaded.status == "skipped":
                return loaded.reason
            what = " ".join(side.benchmarks) or side.target
            notice = Kind.UNLOADABLE(what=f"{what} on backend {backend}", reason=loaded.reason)
            if settings.backends:
                raise UnloadableWorkload(notice.message)
            plan.notices.append(notice)
            return notice.message
        if DeviceKey(backend, loaded.device) in map(DeviceKey.of, plan.devices):
            return None
        size = _size(settings, loaded.device)
        checked = _check_grid(worker, settings.suite, size, has_partner=bool(side.name))
        if isinstance(imports := worker.ask(ListImports(), START_TIMEOUT_S), Imports):
            plan.module_files.update(imports.files)
            plan.preloadable.append(imports.preloadable)
        info = describe(worker, "device")
    if info.get("is_software") and not (settings.backends or device):  # Its times say nothing about a GPU.
        return f"backend {backend} has only a software device; to use that, add backend={backend}"
    cases = _cases(settings.suite, checked.points, backend, loaded.device)
    # A file that cannot be imported may hold some of those that were selected.
    broken = [
        Case(settings.suite.name, {NAME_AXIS: name, "backend": backend, "device": loaded.device})
        for name in checked.broken
    ]
    plan.cases.extend([*cases, *broken])
    plan.broken.update(broken)
    plan.needing_conversion.update(cases if checked.convert else ())
    plan.needing_own_process.update(
        c for c in cases if c.params.get(NAME_AXIS) in checked.needing_own_process
    )
    plan.devices.append({"backend": backend, "device": loaded.device, **info})
    plan.start_s.append(start_s)
    if settings.suite.sizes:
        plan.sizes[loaded.device] = size
    return None


def check_grids(jobs: Sequence[Side]) -> None:
    """Refuse a sweep with a bad grid in any job, without opening a device."""
    with worker_pool() as pool:
        for _, alike in groupby(jobs, key=lambda side: side.target):
            first, *_ = group = list(alike)
            with pool.start(first.env) as worker:
                # A workload that cannot be loaded here may load where its job runs, and else fails there.
                if not isinstance(
                    worker.ask(load_request(first, pool, "cpu", None), start_timeout_s(first)), TrialFailure
                ):
                    for side in group:
                        _check_grid_at_either_size(worker, side.settings)


def _check_grid_at_either_size(worker: Worker, settings: Settings) -> None:
    """Which size a job gets depends on a device that has not been opened yet."""
    try:
        _check_grid(worker, settings.suite, _size(settings, None))
    except UsageError as error:
        try:
            _check_grid(worker, settings.suite, _size(settings, "cuda"))
        except UsageError:
            raise error from None


def _check_grid(worker: Worker, suite: Suite, size: str, has_partner: bool = False) -> CheckedPoints:
    null_axes = [axis for axis, values in suite.grid.items() if values is None]
    checked = worker.ask(
        CheckPoints(points=grid.points(suite, size), null_axes=null_axes, has_partner=has_partner),
        START_TIMEOUT_S,
    )
    if isinstance(checked, TrialFailure):
        raise UsageError(checked.reason)
    if suite.select or suite.benchmarks:
        names, is_chosen = [str(point.get(NAME_AXIS, "")) for point in checked.points], selector(suite.select)
        chosen = {name for name in names if is_chosen(name)}
        if not (chosen or checked.broken):
            raise UsageError(
                f"no benchmark is selected; benchctl list {shell.join(suite.benchmarks)} names them"
            )
        checked.points = [point for point, name in zip(checked.points, names, strict=True) if name in chosen]
    return checked


def _size(settings: Settings, device: str | None) -> str:
    preferred = settings.size or ("full" if (device or "").startswith("cuda") else "small")
    return preferred if preferred in settings.suite.sizes else next(iter(settings.suite.sizes), preferred)


def _cases(suite: Suite, points: Sequence[Mapping[str, Any]], backend: str, device: str | None) -> list[Case]:
    params = grid.unique({**point, "backend": backend, "device": device} for point in points)
    return [
        Case(suite.name, point)
        for point in params
        if not grid.is_excluded(suite, point) and is_named(point, suite.cases)
    ]
