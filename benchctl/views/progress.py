"""What goes to standard error while a run is under way."""

import sys
import time
from collections.abc import Sequence
from statistics import fmean
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from benchctl.records import Case, Trial
from benchctl.views.rendering import printable

_LOG_INTERVAL_S = 15


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


class RunProgress:
    """A bar on a terminal, and a line now and then in a log.

    It is drawn only between trials: a thread that redrew it would compete with the timed calls.
    """

    def __init__(self, title: str, cases: Sequence[Case], repeats: int) -> None:
        self._title = printable(title)
        self._trials_left = dict.fromkeys(cases, repeats)
        self._durations_s: dict[Case, float] = {}
        self._reported: set[object] = set()
        self._done = 0
        self._logged_at = time.monotonic()
        console = Console(stderr=True)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[left]}"),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task(self._title, total=len(cases) * repeats, left="")

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def record(self, trial: Trial) -> None:
        if trial.status == "failed" and (trial.case, trial.reason) not in self._reported:
            say(f"failed: {trial.case.name}: {trial.reason}")
            if trial.traceback and trial.traceback not in self._reported:
                say(trial.traceback.rstrip())
            self._reported |= {(trial.case, trial.reason), trial.traceback}
        if trial.status == "skipped":
            self._trials_left[trial.case] = 0
        else:
            self._trials_left[trial.case] -= 1
            self._durations_s[trial.case] = trial.duration_s or 0
            self._done += 1
        self._draw()

    def seconds_left(self) -> float | None:
        """Cases differ by orders of magnitude, so each is expected to take as long as it last did."""
        if not self._durations_s:
            return None
        typical_s = fmean(self._durations_s.values())
        return sum(
            count * self._durations_s.get(case, typical_s) for case, count in self._trials_left.items()
        )

    def _draw(self) -> None:
        total, left_s = self._done + sum(self._trials_left.values()), self.seconds_left()
        left = "" if left_s is None else "{}:{:02} left".format(*divmod(round(left_s), 60))
        self._bar.update(self._task, completed=self._done, total=total, left=left, refresh=True)
        if self._bar.disable and time.monotonic() - self._logged_at >= _LOG_INTERVAL_S:
            self._logged_at = time.monotonic()
            say(f"{self._title}: {self._done}/{total} trials, {left}")
