"""Decides what a run will measure, and in what order. Bad input is refused here, before any folder exists."""

import random
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from benchctl.errors import UsageError, unknown
from benchctl.plugins import backend_targets
from benchctl.records import Case
from benchctl.running import grid
from benchctl.running.settings import Settings, Suite
from benchctl.running.workers import Crew, Reply, Worker, guarded_crew

# Importing torch from a network drive can outlast a timeout that was chosen with the trial in mind.
_LEAST_START_TIMEOUT_S = 120.0


class UnloadableWorkload(UsageError):
    pass


@dataclass(frozen=True)
class Plan:
    cases: list[Case] = field(default_factory=list)
    unavailable: dict[Case, str] = field(default_factory=dict)
    """The cases whose backend was asked for and does not work here, each with the reason."""
    needing_conversion: set[Case] = field(default_factory=set)
    """The cases with a value such as a Path, which is stored as text."""
    devices: list[dict[str, Any]] = field(default_factory=list)
    start_s: list[float] = field(default_factory=list)
    """How long a worker took to start, for each device."""
    sizes: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    module_files: dict[str, str] = field(default_factory=dict)
    """What workers had imported once they had loaded the workload."""


def load(worker: Worker, crew: Crew, settings: Settings, backend: str, device: str | None) -> Reply:
    """Have a new worker open the backend and import the workload."""
    return worker.ask("load", start_timeout_s(settings), **load_arguments(crew, settings, backend, device))


def start_timeout_s(settings: Settings) -> float:
    return max(settings.timeout_s, _LEAST_START_TIMEOUT_S)


def load_arguments(crew: Crew, settings: Settings, backend: str, device: str | None) -> dict[str, Any]:
    return {
        "import_paths": crew.import_paths,
        "scratch": crew.home.scratch,
        "backend": backend_targets()[backend],
        "device": device,
        "workload": settings.suite.target,
    }


def make_plan(settings: Settings, crew: Crew) -> Plan:
    """Try each backend and device in a worker, and have it check the grid against the workload."""
    suite, plan = settings.suite, Plan()
    refusals: dict[tuple[str, str | None], str] = {}
    installed = [name for name in suite.default_backends if name in backend_targets()]
    if not settings.backends and not installed:
        raise unknown("backend", suite.default_backends[0], backend_targets())
    for backend in settings.backends or installed:
        for device in settings.devices:
            if reason := _scout(plan, settings, crew, backend, device):
                refusals[backend, device] = reason
    if not plan.devices:
        kind = UnloadableWorkload if plan.warnings else UsageError
        raise kind("; ".join(dict.fromkeys(refusals.values())))
    if not plan.cases:
        raise UsageError(f"suite {suite.name} excludes every case that was asked for; see its 'exclude' key")
    for (backend, device), reason in refusals.items():
        is_device_unmet = device and all((name, device) in refusals for name in installed)
        if not (settings.backends or is_device_unmet):
            continue
        for case in _cases(settings, grid.points(suite, _size(settings, device)), backend, device):
            plan.unavailable[case] = reason
    if len(set(plan.sizes.values())) > 1:
        chosen = ", ".join(f"{size} on {device}" for device, size in plan.sizes.items())
        plan.warnings.append(f"the size is {chosen}; set size= to compare across devices")
    plan.cases[:] = dict.fromkeys([*plan.cases, *plan.unavailable])
    return plan


def check_grids(jobs: Sequence[Settings], import_paths: Sequence[str]) -> None:
    """Refuse a sweep with a bad grid in any job, without opening a device."""
    with guarded_crew(import_paths) as crew:
        for _, alike in groupby(jobs, key=lambda settings: settings.suite.target):
            group = list(alike)
            with crew.start() as worker:
                # A workload that cannot be loaded here may load where its job runs, and else fails there.
                if load(worker, crew, group[0], "cpu", None)["status"] == "ok":
                    for settings in group:
                        _check_grid_at_either_size(worker, settings)


def _check_grid_at_either_size(worker: Worker, settings: Settings) -> None:
    """Which size a job gets depends on a device that has not been opened yet."""
    try:
        _check_grid(worker, settings.suite, _size(settings, None))
    except UsageError as error:
        try:
            _check_grid(worker, settings.suite, _size(settings, "cuda"))
        except UsageError:
            raise error from None


def rounds(cases: Sequence[Case], repeats: int, seed: int) -> Iterator[list[Case]]:
    shuffler = random.Random(seed)
    for _ in range(repeats):
        yield shuffler.sample(cases, len(cases))


def place_of(case: Case) -> tuple[str, str]:
    return case.params["backend"], case.params["device"]


def trial_arguments(settings: Settings, plan: Plan, case: Case) -> dict[str, Any]:
    """What a worker needs to know to begin a trial."""
    return {
        "point": {axis: value for axis, value in case.params.items() if axis not in ("backend", "device")},
        "convert": case in plan.needing_conversion,
        "warmup_s": settings.warmup_s,
        "skip_on_oom": settings.suite.skip_on_oom,
        "timer": settings.timer,
        "cache": settings.cache,
    }


def _scout(plan: Plan, settings: Settings, crew: Crew, backend: str, device: str | None) -> str | None:
    """Add one backend's cases to the plan, or return why it cannot run."""
    suite, started = settings.suite, time.monotonic()
    is_asked_for = bool(settings.backends or device)
    with crew.start() as worker:
        loaded = load(worker, crew, settings, backend, device)
        start_s = time.monotonic() - started
        if loaded["status"] == "skipped":
            return str(loaded["reason"])
        if loaded["status"] == "failed":
            reason = f"cannot load {suite.target} on backend {backend}: {loaded['reason']}"
            if settings.backends:
                raise UnloadableWorkload(reason)
            plan.warnings.append(reason)
            return reason
        device = loaded["device"]
        if any((known["backend"], known["device"]) == (backend, device) for known in plan.devices):
            return None
        size = _size(settings, device)
        checked = _check_grid(worker, suite, size)
        plan.module_files.update(worker.ask("imports", _LEAST_START_TIMEOUT_S).get("files", {}))
        described = worker.ask("describe", _LEAST_START_TIMEOUT_S)
    facts = described.get("facts", {"reason": described.get("reason")})
    if facts.get("is_software") and not is_asked_for:  # Slow, and its times say nothing about a GPU.
        return f"backend {backend} has only a software device; to use that, add backend={backend}"
    cases = _cases(settings, checked["points"], backend, device)
    plan.cases.extend(cases)
    plan.needing_conversion.update(cases if checked["convert"] else ())
    plan.devices.append({"backend": backend, "device": device, **facts})
    plan.start_s.append(start_s)
    if suite.sizes:
        plan.sizes[device] = size
    return None


def _check_grid(worker: Worker, suite: Suite, size: str) -> Reply:
    null_axes = [axis for axis, values in suite.grid.items() if values is None]
    points = grid.points(suite, size)
    checked = worker.ask("check_points", _LEAST_START_TIMEOUT_S, points=points, null_axes=null_axes)
    if checked["status"] != "ok":
        raise UsageError(checked["reason"])
    return checked


def _size(settings: Settings, device: str | None) -> str:
    preferred = settings.size or ("full" if (device or "").startswith("cuda") else "small")
    return preferred if preferred in settings.suite.sizes else next(iter(settings.suite.sizes), preferred)


def _cases(
    settings: Settings, points: Sequence[Mapping[str, Any]], backend: str, device: str | None
) -> list[Case]:
    params = grid.unique({**point, "backend": backend, "device": device} for point in points)
    return [Case(settings.suite.name, p) for p in params if not grid.is_excluded(settings.suite, p)]
