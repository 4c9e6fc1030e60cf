"""One round of `ab`: a worker for each side, and the two taking turns."""

import os
import random
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from benchctl.records import Case
from benchctl.running.plan import load_arguments, place_of, start_timeout_s, trial_arguments
from benchctl.running.sides import Side
from benchctl.running.turns import Turns, rhythms_for
from benchctl.running.workers import Reply, Worker

# A case of each side, by the side's position. One that has no partner is measured alone.
Match = dict[int, Case]
# Whether these cases slow each other down in short turns. Their first pair finds out for the rest.
Disturbed = dict[tuple[Case, ...], bool]

# Unless the user says otherwise, a pair warms up and samples in proportion to what it cost to start.
# Noise may lie between pairs or between a pair's samples, and a near even split loses little either way.
_LEAST_WARMUP_S, _WARMUP_PER_START = 0.01, 0.2
_LEAST_SAMPLING_S, _SAMPLING_PER_START = 0.05, 1.5
# On a crowded host calls get slower and noisier at once, which is no time to take fewer of them.
_WANTED_SAMPLES, _LONGEST_STRETCH_S = 32, 0.15
_ALIKE_BATCHES = 4


@dataclass(frozen=True)
class Seating:
    order: list[int]
    """The sides' positions. Going first may be worth something."""
    core: int | None
    """Cores differ, each with neighbours and free pages of its own. None where one cannot be chosen."""


def draw_seating(match: Match, chance: random.Random) -> Seating:
    core = chance.choice(sorted(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else None
    return Seating(chance.sample(list(match), len(match)), core)


class PairedRound(ExitStack):
    def __init__(self, sides: Sequence[Side], chance: random.Random, disturbed: Disturbed) -> None:
        super().__init__()
        self._sides, self._chance, self._disturbed = sides, chance, disturbed
        self._workers: dict[tuple[int, str, str], Worker] = {}
        self._start_s = 0.0

    def measure(self, match: Match, seating: Seating) -> dict[int, Reply]:
        order, started = seating.order, time.monotonic()
        workers, replies = self._loaded_workers(match, order)
        for at in order:
            if replies[at]["status"] == "ok":
                replies[at] = self._begin(workers[at], self._sides[at], match[at], seating.core)
        ready = {at: workers[at] for at in order if replies[at]["status"] == "ok"}
        if ready:
            replies |= self._take_turns(ready, replies, match, time.monotonic() - started)
        # A failure may have left the process broken: its CUDA context, say.
        for at in order:
            if replies[at]["status"] == "failed" or self._sides[at].settings.isolation == "trial":
                self._workers.pop((at, *place_of(match[at]))).hang_up()
        for worker in workers.values():
            if worker not in self._workers.values():
                worker.close()
        return {at: {**replies[at], "process": workers[at].name} for at in order}

    def _loaded_workers(self, match: Match, order: list[int]) -> tuple[dict[int, Worker], dict[int, Reply]]:
        """New workers start side by side. Nothing is being timed yet."""
        workers, new, started = {}, [], time.monotonic()
        for at in order:
            side, key = self._sides[at], (at, *place_of(match[at]))
            if key not in self._workers or not self._workers[key].alive:
                self._workers[key] = self.enter_context(side.crew.start())
                arguments = load_arguments(side.crew, side.settings, *key[1:])
                self._workers[key].tell("load", for_turns=True, **arguments)
                new.append(at)
            workers[at] = self._workers[key]
        replies: dict[int, Reply] = {at: {"status": "ok"} for at in order}
        for at in new:
            replies[at] = workers[at].answer(start_timeout_s(self._sides[at].settings))
            if replies[at]["status"] != "ok":
                workers[at].close()
            self._start_s = time.monotonic() - started
        return workers, replies

    def _begin(self, worker: Worker, side: Side, case: Case, core: int | None) -> Reply:
        arguments = trial_arguments(side.settings, side.plan, case)
        if "warmup" not in side.settings.chosen_keys:
            affordable_s = max(_LEAST_WARMUP_S, _WARMUP_PER_START * self._start_s)
            arguments["warmup_s"] = min(arguments["warmup_s"], affordable_s)
        reply = worker.ask("begin_turns", side.settings.timeout_s, core=core, **arguments)
        if side.origins and worker.alive:  # By now it has made its late imports too.
            imported = worker.ask("imports", start_timeout_s(side.settings))
            side.origins.check(imported.get("files", {}), imported.get("libraries", ()))
        return reply

    def _take_turns(
        self, workers: dict[int, Worker], habits: dict[int, Reply], match: Match, prepared_s: float
    ) -> dict[int, Reply]:
        habits = {at: habits[at] for at in workers}
        has_threads = any(habit["has_threads"] for habit in habits.values())
        on_gpu = any(place_of(match[at])[1] != "cpu" for at in workers)
        turns = Turns(workers, {at: self._sides[at].settings.timeout_s for at in workers}, has_threads)
        is_pinned = not on_gpu and all(habit["computes_alone"] for habit in habits.values())
        for at in workers:
            turns.order(at, is_pinned=is_pinned, batch=_batch(habits, at))
        sample_s = {at: habit["call_s"] * _batch(habits, at) for at, habit in habits.items()}
        longest_s = max(sample_s.values())
        rhythms = rhythms_for(
            sample_s, has_threads or on_gpu, lambda: self._is_disturbed(match, turns, longest_s)
        )
        turns.sample_for(self._sampling_s(prepared_s, longest_s), rhythms, self._chance)
        for at in workers:
            turns.order(at, finish=True)
        return turns.ended

    def _is_disturbed(self, match: Match, turns: Turns, sample_s: float) -> bool:
        if (cases := tuple(match.values())) not in self._disturbed:
            self._disturbed[cases] = turns.disturb_each_other(sample_s)
        return self._disturbed[cases]

    def _sampling_s(self, prepared_s: float, sample_s: float) -> float:
        """For both sides together."""
        asked_s = sum(side.settings.sampling_s for side in self._sides)
        if any("sampling" in side.settings.chosen_keys for side in self._sides):
            return asked_s
        stretched_s = min(_WANTED_SAMPLES * sample_s, _LONGEST_STRETCH_S)
        return min(asked_s, max(_LEAST_SAMPLING_S, stretched_s, _SAMPLING_PER_START * prepared_s))


def _batch(habits: dict[int, Reply], at: int) -> int:
    """Like calls get like batches, so that they pay alike for the start of a sample."""
    own, largest = habits[at]["batch"], max(habit["batch"] for habit in habits.values())
    return int(largest if largest <= _ALIKE_BATCHES * own else own)
