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
from benchctl.engine.launch.wave import Wave
from benchctl.engine.launch.worker import Worker, close_together
from benchctl.engine.matching import Match
from benchctl.engine.plan import Plan
from benchctl.spec.targets import COMMAND_AXIS, CommandTarget


class RoundWorkers:
    """A side has one worker for each device, which may serve several cases of a round."""

    def __init__(
        self,
        plans: Sequence[Plan],
        matches: Sequence[Match],
        pool: WorkerPool,
        locks: DeviceLocks | None,
        is_seeded: bool,
        is_traced: bool = False,
    ) -> None:
        """A job has no `locks`, since its engine holds them."""
        self.plans, self.pool, self._locks = plans, pool, locks
        self._is_seeded, self._is_traced = is_seeded, is_traced
        self.case_count = len(matches)
        self.start_s = 0.0
        """The latest workers took this long to start."""
        self.wave: Wave | None = None
        self._workers: dict[tuple[int, DeviceKey], Worker] = {}
        self._unmatched: dict[str, Sequence[str]] = {}
        self._exits = ExitStack()
        self._unbegun = {item for match in matches for item in match.items()}
        self._preloadable: set[tuple[str, ...]] = set()

    @contextmanager
    def round(self) -> Iterator[None]:
        """All workers end with the round, so that no two rounds share a process."""
        with self._exits:
            yield
            self.start_afresh()
        self.pool.fork_servers.end_round()

    def start_afresh(self) -> None:
        close_together(self._workers.values())
        self._workers.clear()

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
        keys = {side: (side, DeviceKey.of(case.params)) for side, case in match.items()}
        self.end({side: case for side, case in match.items() if case in self.plans[side].needing_own_process})
        if self.wave and is_interleaved:
            trials = self.wave.take(match)
        else:
            living = {side: self._workers[key] for side, key in keys.items() if key in self._workers}
            trials = {
                s: OpenTrial(w, self.plans[s].timeout_s(match[s])) for s, w in living.items() if w.alive
            }
            if lacking := {side: case for side, case in match.items() if side not in trials}:
                trials |= self.start_pairs(lacking, 1, is_interleaved)[0]
        self._workers |= {keys[side]: trial.worker for side, trial in trials.items()}
        return {side: trials[side] for side in match}

    def start_pairs(
        self, match: Match, count: int, is_interleaved: bool = True
    ) -> list[dict[int, OpenTrial]]:
        """Each pair comes from a fork server of its own."""
        self.pool.fork_servers.prepare()
        began = time.monotonic()
        pairs = [
            {side: self._start(side, case, is_interleaved, server) for side, case in match.items()}
            for server in range(count)
        ]
        for side, trial in (item for pair in pairs for item in pair.items()):
            reply = trial.worker.answer(start_timeout_s(self.plans[side].side))
            if isinstance(reply, TrialFailure):
                trial.end = reply
                trial.worker.close()
            elif isinstance(reply, Loaded) and reply.unmatched:
                self._unmatched[trial.worker.name] = reply.unmatched
        self.start_s = (time.monotonic() - began) / count
        return pairs

    def _start(self, side: int, case: Case, is_interleaved: bool, server: int) -> OpenTrial:
        plan = self.plans[side]
        request = load_request(plan.side, self.pool, *DeviceKey.of(case.params), is_interleaved)
        request.listing, request.is_seeded, request.is_traced = (
            plan.listing or None,
            self._is_seeded,
            self._is_traced,
        )
        request.has_listing_seed = case in plan.needing_listing_seed
        worker = self._exits.enter_context(self.pool.start(plan.side.env, request.has_listing_seed, server))
        worker.tell(request)
        return OpenTrial(worker, plan.timeout_s(case))

    def start_another(self, side: int, case: Case) -> Worker:
        """Returns a further worker of this side, whose reply to its Load is still to be read."""
        plan = self.plans[side]
        worker = self._exits.enter_context(self.pool.start(plan.side.env))
        worker.tell(load_request(plan.side, self.pool, *DeviceKey.of(case.params)))
        return worker

    def end(self, match: Match) -> None:
        keys = [(side, DeviceKey.of(case.params)) for side, case in match.items()]
        workers = [self._workers.pop(key) for key in keys if key in self._workers]
        if self.wave is None:
            close_together(workers)
        else:
            self.wave.hold(workers)

    def end_wave(self) -> None:
        if self.wave is not None:
            self.wave.end()
        self.wave = None

    def note_begun(self, side: int, case: Case, trial: OpenTrial) -> None:
        """Only a workload that has been set up and called shows its devices and its late imports."""
        plan = self.plans[side]
        if self._locks is not None and not trial.end:
            for info in trial.ready.other_devices:
                self._locks.hold([info])
                if DeviceKey.of(info) not in map(DeviceKey.of, plan.devices):
                    plan.devices.append(info)
        if trial.worker.alive and (plan.side.origins or (side, case) in self._unbegun):
            self._unbegun.discard((side, case))
            imports = trial.worker.ask(ListImports(), start_timeout_s(plan.side))
            if isinstance(imports, Imports):
                self._note_imports(plan, imports)
        self.check_command(side, case)

    def check_command(self, side: int, case: Case) -> None:
        plan = self.plans[side]
        if plan.side.origins and isinstance(plan.side.target, CommandTarget):
            command, env = str(plan.point_of(case)[COMMAND_AXIS]), plan.side.env
            plan.side.origins.check_command(command, str(env.folder), env.variables["PATH"])

    def _note_imports(self, plan: Plan, imports: Imports) -> None:
        plan.module_files.update(imports.files)
        self._preloadable.add(tuple(imports.preloadable))
        if not self._unbegun:
            self.pool.fork_servers.add(list(self._preloadable))
        if plan.side.origins:
            plan.side.origins.check(imports)
