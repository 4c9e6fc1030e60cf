"""Makes each side's plan. Bad input is refused here, before any folder exists."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from importlib import import_module

from benchctl.common.errors import UsageError, unknown
from benchctl.common.notices import Kind, Notice
from benchctl.common.protocol import CheckedPoints, Imports, ListImports, TrialFailure
from benchctl.common.records import NAME_AXIS, Case, DeviceKey
from benchctl.engine.grid_check import check_grid, size_on
from benchctl.engine.launch.loading import load_request, start_timeout_s
from benchctl.engine.launch.pool import WorkerPool
from benchctl.engine.plan import Plan
from benchctl.engine.survey import describe
from benchctl.engine.tuning import START_TIMEOUT_S, TOLERABLE_START_UP_S
from benchctl.sides.side import Side
from benchctl.spec import grid
from benchctl.spec.experiment import ExperimentSpec
from benchctl.spec.plugins import backend_targets
from benchctl.spec.selection import is_named, selector
from benchctl.spec.suite import Point


class UnloadableWorkload(UsageError):
    pass


def make_plans(spec: ExperimentSpec, sides: Sequence[Side], pool: WorkerPool) -> list[Plan]:
    """A side that cannot load the workload, as an old revision may not, fails the other sides' cases."""
    # A comparison will need its statistics, whose import then costs no time of its own.
    pool.fork_servers.prepare(meanwhile=lambda: len(sides) > 1 and import_module("scipy.special"))
    threads = ThreadPoolExecutor(os.cpu_count())
    futures = [threads.submit(_make_plan, side, pool) for side in sides]
    try:
        wait(futures)
    finally:  # An interrupt must not wait for an import, and the end of the pool frees the threads.
        threads.shutdown(wait=False, cancel_futures=True)
    plans: dict[str, Plan] = {}
    for side, future in zip(sides, futures, strict=True):
        try:
            plans[side.name] = future.result()
        except UsageError as error:
            if spec.verifies and plans and isinstance(error, UnloadableWorkload):
                plans[side.name] = _failed_plan(side, next(iter(plans.values())), str(error))
                continue
            is_tolerated = spec.tolerates_refusals or isinstance(error, UnloadableWorkload)
            others_may_plan = bool(plans) or side is not sides[-1]
            if not (is_tolerated and others_may_plan and all(map(side.spec.runs_same_cases, spec.sides))):
                raise type(error)(f"{side.name}: {error}" if side.name else str(error)) from error
    pool.fork_servers.add([modules for plan in plans.values() for modules in plan.preloadable])
    working = next(iter(plans.values()))
    every_plan = [
        plans.get(side.name) or replace(working, side=side, devices=[], listing={}) for side in sides
    ]
    for plan in every_plan[1:]:
        _number_alike(plan, every_plan[0])
    every_plan = [_with_lost_cases(plan, every_plan) if plan.broken else plan for plan in every_plan]
    return [_with_listing_of_cases(_without_unselected_files(plan)) for plan in every_plan]


def _failed_plan(side: Side, reference: Plan, reason: str) -> Plan:
    """A candidate that does not compile fails the reference's cases, and costs the others nothing."""
    cases = [Case(side.suite.name, case.params) for case in reference.cases]
    return Plan(side, cases, unavailable=dict.fromkeys(cases, reason), has_failed=True)


def slow_starts(plan: Plan) -> list[Notice]:
    keys = plan.side.keys
    start_up_s = max(plan.start_s) * len(plan.cases) * keys.repeats
    is_slow = keys.isolation == "trial" and len(plan.cases) > 1 and start_up_s >= TOLERABLE_START_UP_S
    return [Kind.SLOW_STARTS(seconds=start_up_s)] if is_slow else []


def _with_lost_cases(plan: Plan, every_plan: Sequence[Plan]) -> Plan:
    """The other sides know which benchmarks a broken file holds, and those fail on this side."""
    alike = [other for other in every_plan if other.side.spec.runs_same_cases(plan.side.spec)]
    known = dict.fromkeys(case for other in alike for case in other.cases if case not in other.broken)
    planned = set(plan.cases)
    if not (lost := [case for case in known if case not in planned]):
        return plan
    kept = [c for c in plan.cases if c not in plan.broken or all(c in other.broken for other in alike)]
    return replace(plan, cases=[*kept, *lost])


def _number_alike(plan: Plan, first: Plan) -> None:
    """Gives a name such as `job0` the value that it has on the first side, if both have the same values.

    A set of objects is ordered by their addresses, which no hash seed fixes.
    """
    families: dict[str, list[str]] = {}
    for name, entry in plan.listing.items():
        if entry["is_numbered"] and name in first.listing:
            families.setdefault(entry["family"], []).append(name)
    for names in families.values():
        own, wanted = ([one.listing[name]["fingerprint"] for name in names] for one in (plan, first))
        if sorted(own) == sorted(wanted):
            for name, fingerprint in zip(names, wanted, strict=True):
                plan.listing[name]["fingerprint"] = fingerprint


def _without_unselected_files(plan: Plan) -> Plan:
    """A broken file is only warned of if the user has chosen among the benchmarks, and some remain."""
    spec, is_selected = plan.side.spec, selector(plan.side.spec.select)
    unselected = [
        case
        for case in plan.cases
        if case in plan.broken and not (is_selected(plan.name_of(case)) and is_named(case.params, spec.cases))
    ]
    if not unselected or all(case in plan.broken for case in plan.cases):
        return plan
    notices = [Kind.FILE_UNREAD(file=plan.name_of(case), reason=plan.broken[case]) for case in unselected]
    plan.side.known_notices.extend(notices)
    cases = [case for case in plan.cases if case not in unselected]
    return replace(plan, cases=cases, notices=[*plan.notices, *notices])


def _with_listing_of_cases(plan: Plan) -> Plan:
    """Later workers then import no file that they do not need. A broken one gives lost cases their error."""
    names = set(map(plan.name_of, plan.cases)) if plan.listing else set()
    if not names <= plan.listing.keys():
        names.update(map(plan.name_of, plan.broken))
    return replace(plan, listing={name: entry for name, entry in plan.listing.items() if name in names})


def _make_plan(side: Side, pool: WorkerPool) -> Plan:
    """Tries each backend and device in a worker, which also checks the grid against the workload."""
    keys, suite, plan = side.keys, side.suite, Plan(side)
    installed = [name for name in suite.default_backends if name in backend_targets()]
    if not keys.backends and not installed:
        raise unknown("backend", suite.default_backends[0], backend_targets())
    refusals: dict[tuple[str, str | None], str] = {}
    for backend in keys.backends or installed:
        for device in keys.devices:
            if reason := _try_backend(plan, pool, backend, device):
                refusals[backend, device] = reason
    if not plan.devices:
        error_type = UnloadableWorkload if plan.notices else UsageError
        raise error_type("; ".join(dict.fromkeys(refusals.values())))
    if not plan.cases:
        if side.spec.cases:
            raise UsageError(f"no case is selected by --case {side.spec.cases[0]!r}")
        raise UsageError(f"suite {suite.name} excludes every case that was asked for; see its 'exclude' key")
    for (backend, device), reason in refusals.items():
        if keys.backends or (device and all((name, device) in refusals for name in installed)):
            cases = _cases(plan, grid.points(suite, size_on(side, device)), backend, device)
            plan.unavailable.update(dict.fromkeys(cases, reason))
    for case in plan.cases:
        if reason := side.incomparable.get(str(case.params.get(NAME_AXIS, ""))):
            plan.unavailable[case] = reason
    if len(set(plan.sizes.values())) > 1:
        sizes = ", ".join(f"{size} on {device}" for device, size in plan.sizes.items())
        plan.notices.append(Kind.SIZES_DIFFER(sizes=sizes))
    plan.cases[:] = dict.fromkeys([*plan.cases, *plan.unavailable])
    return plan


def _try_backend(plan: Plan, pool: WorkerPool, backend: str, device: str | None) -> str | None:
    """Adds one backend's cases to the plan, or returns why it cannot run."""
    side, started = plan.side, time.monotonic()
    with pool.start(side.env, has_listing_seed=bool(side.paths)) as worker:
        loaded = worker.ask(load_request(side, pool, backend, device), start_timeout_s(side))
        start_s = time.monotonic() - started
        if isinstance(loaded, TrialFailure):
            return _reason_for(plan, backend, loaded)
        if DeviceKey(backend, loaded.device) in map(DeviceKey.of, plan.devices):
            return None
        checked = check_grid(worker, side, loaded.device)
        if isinstance(imports := worker.ask(ListImports(), START_TIMEOUT_S), Imports):
            plan.module_files.update(imports.files)
            plan.preloadable.append(imports.preloadable)
        info = describe(worker, "device")
    # A software device runs only on request, since its times say nothing about a GPU.
    if info.get("is_software") and not (side.keys.backends or device):
        return f"backend {backend} has only a software device; to use that, add backend={backend}"
    _add_cases(plan, checked, backend, loaded.device)
    plan.devices.append({"backend": backend, "device": loaded.device, **info})
    plan.start_s.append(start_s)
    if side.suite.sizes:
        plan.sizes[loaded.device] = size_on(side, loaded.device)
    return None


def _reason_for(plan: Plan, backend: str, failure: TrialFailure) -> str:
    side = plan.side
    reason: str = side.secrets.scrub(failure.reason)
    if failure.status == "skipped":
        return reason
    what = side.secrets.hide(f"{side.spec.target} on backend {backend}")
    if reason.startswith("ModuleNotFoundError") and not side.interpreter.is_own:
        what += f" with {side.interpreter}"
    notice = Kind.UNLOADABLE(what=what, reason=reason)
    if side.keys.backends:
        raise UnloadableWorkload(notice.message)
    plan.notices.append(notice)
    return notice.message


def _add_cases(plan: Plan, checked: CheckedPoints, backend: str, device: str) -> None:
    cases = _cases(plan, checked.points, backend, device)
    # A file that cannot be imported is kept whatever -k says, since it may hold selected benchmarks.
    place = {"backend": backend, "device": device}
    suite, hide = plan.side.suite.name, plan.side.secrets.hide
    broken = {Case(suite, {NAME_AXIS: name, **place}): hide(reason) for name, reason in checked.broken}
    plan.listing.update(checked.listing or {})
    plan.notices.extend(Notice(kind, hide(message)) for kind, message in checked.notices)
    plan.cases.extend([*cases, *broken])
    plan.broken.update(broken)
    if checked.convert:
        plan.needing_conversion.update(cases)
    names = set(checked.needing_own_process)
    plan.needing_own_process.update(case for case in cases if str(case.params.get(NAME_AXIS)) in names)


def _cases(plan: Plan, points: Sequence[Point], backend: str, device: str | None) -> list[Case]:
    side, cases = plan.side, []
    for point in points:
        place = {"backend": backend, "device": device}
        params, hidden = {**point, **place}, {**side.secrets.hide(point), **place}
        is_wanted = is_named(params, side.spec.cases) or is_named(hidden, side.spec.cases)
        if is_wanted and not grid.is_excluded(side.suite, params):
            cases.append(Case(side.suite.name, hidden))
            if hidden != params:
                plan.secret_params[cases[-1]] = params
    return list(dict.fromkeys(cases))
