"""Asks backends about their devices, each in a worker of its own."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

from benchctl.common.protocol import Describe, Load, Loaded, TrialFailure
from benchctl.common.records import DEFAULT_NUMBER_TYPE, DeviceKey, RatedWork
from benchctl.engine.launch.pool import WorkerPool, worker_pool
from benchctl.engine.launch.worker import Worker
from benchctl.engine.tuning import START_TIMEOUT_S
from benchctl.sides.side import WorkerEnv
from benchctl.spec.plugins import backend_targets


def survey_backends(with_timers: bool = False) -> list[dict[str, Any]]:
    """Returns, for each backend, what it says of its best device, or the `reason` why it has none."""
    with worker_pool() as pool:
        return [{"backend": name, **_survey(pool, name, with_timers)} for name in backend_targets()]


def _survey(pool: WorkerPool, name: str, with_timers: bool) -> dict[str, Any]:
    with pool.start(WorkerEnv()) as worker:
        loaded = _open(worker, WorkerEnv(), name, None)
        if isinstance(loaded, TrialFailure):  # Reasons are listed apart from their backends.
            return {
                "device": None,
                "reason": f"backend {name}: " * (name not in loaded.reason) + loaded.reason,
            }
        timer = describe(worker, "timer") if with_timers else {}
        return {"device": loaded.device, **describe(worker, "device"), **timer, "reason": None}


def describe(
    worker: Worker, topic: Literal["device", "timer", "ceilings"], number_types: Collection[str] = ()
) -> dict[str, Any]:
    report = worker.ask(Describe(topic=topic, number_types=sorted(number_types)), START_TIMEOUT_S)
    return {"reason": report.reason} if isinstance(report, TrialFailure) else report.fields


def with_ceilings(
    environment: Mapping[str, Any], rated: Collection[RatedWork], pool: WorkerPool, env: WorkerEnv
) -> dict[str, Any]:
    """Ceilings are measured after the last trial, since that takes memory and heats the device."""

    def ceilings(key: DeviceKey) -> dict[str, Any]:
        if not (number_types := {work.number_type for work in rated if work.device == key}):
            return {}
        with pool.start(env) as worker:
            loaded = _open(worker, env, *key)
            rates = (
                {"reason": loaded.reason}
                if isinstance(loaded, TrialFailure)
                else describe(worker, "ceilings", number_types - {DEFAULT_NUMBER_TYPE})
            )
        return {"ceilings_reason": rates["reason"]} if "reason" in rates else {"ceilings": rates}

    return {**environment, "devices": [{**d, **ceilings(DeviceKey.of(d))} for d in environment["devices"]]}


def _open(worker: Worker, env: WorkerEnv, backend: str, device: str | None) -> Loaded | TrialFailure:
    request = Load(backend=backend_targets()[backend], device=device, import_paths=list(env.import_paths))
    return worker.ask(request, START_TIMEOUT_S)
