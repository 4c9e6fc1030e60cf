"""The workers of the present round, and what the engine learns from them about the workload."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from benchctl.common.protocol import Imports, ListImports, Loaded, TrialFailure
from benchctl.common.records import Case, DeviceKey
from benchctl.engine.launch.loading import load_request, start_timeout_s
from benchctl.engine.launch.locks import DeviceLocks
from benchctl.engine.launch.open_trial import OpenTrial
from benchctl.engine.launch.pool import WorkerPool
from benchctl.engine.launch.worker import Worker
from benchctl.engine.matching import Match
from benchctl.engine.plan import Plan
from benchctl.spec.targets import COMMAND_AXIS, CommandTarget


class RoundWorkers:
    """A side has one worker for each device, which may serve several cases of a round."""

    def __init__(self, plans: Sequence[Plan], pool: WorkerPool, locks: DeviceLocks, is_seeded: bool) -> None:
        self.plans, self.pool, self._locks, self._is_seeded = plans, pool, locks, is_seeded
        self.start_s = 0.0
        """The latest workers took this long to start."""
        self._workers: dict[tuple[int, DeviceKey], Worker] = {}
        self._unmatched: dict[str, Sequence[str]] = {}
        self._exits = ExitStack()
        self._begun: set[tuple[int, Case]] = set()
        self._preloadable: set[tuple[str, ...]] = set()
        self._case_count = sum(len(plan.cases) - len(plan.unavailable) for plan in plans)

    @contextmanager
    def round(self) -> Iterator[None]:
        """All workers end with the round, so that no two rounds share a process."""
        with self._exits:
            yield
        self.pool.fork_servers.end_round()

    def load(self, match: Match, is_interleaved: bool) -> dict[int, OpenTrial]:
        """A case whose parameters a worker lacks gets workers with the seed under which it was listed."""
        trials = self._load(match, is_interleaved)
        if any(self._lacks_parameters(trials[side].worker, side, case) for side, case in match.items()):
            for side, case in match.items():
                self.plans[side].needing_listing_seed.add(case)
                self.plans[side].needing_own_process.add(case)
            return self._load(match, is_interleaved)
        return trials

    def _lacks_parameters(self, worker: Worker, side: int, case: Case) -> bool:
        plan, unmatched = self.plans[side], self._unmatched.get(worker.name, ())
        return plan.name_of(case) in unmatched and case not in plan.needing_listing_seed

    def _load(self, match: Match, is_interleaved: bool) -> dict[int, OpenTrial]:
        """New workers start at the same time, which does no harm while nothing is timed."""
        trials, loading, started = {}, [], time.monotonic()
        for side, case in match.items():
            plan, device = self.plans[side], DeviceKey.of(case.params)
            if case in plan.needing_own_process:
                self.end({side: case})
            worker = self._workers.get((side, device))
            if not (worker and worker.alive):
                request = load_request(plan.side, self.pool, *device, is_interleaved)
                request.listing, request.is_seeded = plan.listing or None, self._is_seeded
                request.has_listing_seed = case in plan.needing_listing_seed
                worker = self._workers[side, device] = self._exits.enter_context(
                    self.pool.start(plan.side.env, request.has_listing_seed)
                )
                worker.tell(request)
                loading.append(side)
            trials[side] = OpenTrial(worker, plan.timeout_s(case))
        for side in loading:
            reply = trials[side].worker.answer(start_timeout_s(self.plans[side].side))
            if isinstance(reply, TrialFailure):
                trials[side].end = reply
                trials[side].worker.close()
            elif isinstance(reply, Loaded) and reply.unmatched:
                self._unmatched[trials[side].worker.name] = reply.unmatched
            self.start_s = time.monotonic() - started
        return trials

    def start_another(self, side: int, case: Case) -> Worker:
        """Returns a further worker of this side, whose reply to its Load is still to be read."""
        plan = self.plans[side]
        worker = self._exits.enter_context(self.pool.start(plan.side.env))
        worker.tell(load_request(plan.side, self.pool, *DeviceKey.of(case.params)))
        return worker

    def end(self, match: Match) -> None:
        keys = [(side, DeviceKey.of(case.params)) for side, case in match.items()]
        workers = [self._workers.pop(key) for key in keys if key in self._workers]
        for worker in workers:  # They all hear of it first, so that they exit at the same time.
            worker.hang_up()
        for worker in workers:
            worker.close()

    def note_begun(self, side: int, case: Case, trial: OpenTrial) -> None:
        """Only a workload that has been set up and called shows its devices and its late imports."""
        plan = self.plans[side]
        if not trial.end:
            for info in trial.ready.other_devices:
                self._locks.hold([info])
                if DeviceKey.of(info) not in map(DeviceKey.of, plan.devices):
                    plan.devices.append(info)
        if trial.worker.alive and (plan.side.origins or (side, case) not in self._begun):
            self._begun.add((side, case))
            imports = trial.worker.ask(ListImports(), start_timeout_s(plan.side))
            if isinstance(imports, Imports):
                self._note_imports(plan, imports)
        if plan.side.origins and isinstance(plan.side.target, CommandTarget):
            command, env = str(plan.point_of(case)[COMMAND_AXIS]), plan.side.env
            plan.side.origins.check_command(command, str(env.folder), env.variables["PATH"])

    def _note_imports(self, plan: Plan, imports: Imports) -> None:
        plan.module_files.update(imports.files)
        self._preloadable.add(tuple(imports.preloadable))
        if len(self._begun) == self._case_count:
            self.pool.fork_servers.add(list(self._preloadable))
        if plan.side.origins:
            plan.side.origins.check(imports)
