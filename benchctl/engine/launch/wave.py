"""Pairs of workers that have started together, and wait for their turn or for their common end."""

from collections import deque
from collections.abc import Collection, Iterable
from contextlib import ExitStack

from benchctl.engine.launch.open_trial import OpenTrial
from benchctl.engine.launch.worker import Worker, close_together

Trials = dict[int, OpenTrial]


class Wave:
    """Every worker but those of the present pair is stopped, so that none can disturb a timed call."""

    def __init__(self, pairs: Iterable[Trials], start_s: float) -> None:
        self._waiting, self._pauses = deque(pairs), dict[Worker, ExitStack]()
        self.start_s = start_s / len(self._waiting)
        """Each pair has this share in the time that the wave took to start."""
        self.hold(trial.worker for pair in self._waiting for trial in pair.values())

    def __len__(self) -> int:
        """Counts the pairs that still wait, so a wave is false once its last pair has been taken."""
        return len(self._waiting)

    def take(self, sides: Collection[int]) -> Trials:
        trials = self._waiting.popleft()
        for side in sides:
            self._pauses.pop(trials[side].worker).close()
        return {side: trials[side] for side in sides}

    def hold(self, workers: Iterable[Worker]) -> None:
        for worker in workers:
            self._pauses[worker] = ExitStack()
            self._pauses[worker].enter_context(worker.paused())

    def end(self) -> None:
        for pause in self._pauses.values():
            pause.close()
        close_together(self._pauses)
        self._waiting.clear()
        self._pauses.clear()
