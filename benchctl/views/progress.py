"""Writes progress and warnings to standard error while a run is under way."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from benchctl.common.notices import Notice
from benchctl.common.observer import Standing
from benchctl.common.records import Case, Trial
from benchctl.spec.secrets import Secrets
from benchctl.views.rendering import printable
from benchctl.views.units import counted

# A log gets a line this often, which shows that the run is alive without flooding the log.
_LOG_INTERVAL_S = 15


def say(message: str) -> None:
    """Everything on standard error passes here, so whatever quotes a command or a URL is made safe here."""
    print(printable(Secrets().scrub(message)), file=sys.stderr, flush=True)


def warn(notice: Notice) -> None:
    say(f"warning: {notice.message}")


class Terminal:
    """The terminal is the command line's Observer."""

    say, warn = staticmethod(say), staticmethod(warn)

    @contextmanager
    def watch(
        self,
        title: str,
        trials_left: Mapping[Case, int],
        trials_done: int,
        standing: Callable[[], Standing] | None,
    ) -> Iterator[Callable[[Trial, str], None]]:
        bar = TimedProgress(title, standing) if standing else RunProgress(title, trials_left, trials_done)
        with bar:
            yield bar.record


class _Bar:
    """Shows a bar on a terminal, and a line now and then in a log.

    It is drawn only between trials, because a thread that redrew it would compete with the timed calls.
    """

    def __init__(self, title: str) -> None:
        self._title = printable(title)
        self._reported: set[int] = set()
        self._logged_at = time.monotonic()
        console = Console(stderr=True)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[state]}"),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task(self._title, total=1, state="")

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def _report_failure(self, trial: Trial, heading: str) -> None:
        if trial.status != "failed":
            return
        # Only hashes are kept, because a long run may fail with a new message every time.
        if (key := hash((heading, trial.case, trial.reason))) not in self._reported:
            say(f"{heading}: {trial.case.name}: {trial.reason}")
            if trial.traceback and hash(trial.traceback) not in self._reported:
                say(trial.traceback.rstrip())
            self._reported |= {key, hash(trial.traceback)}

    def _draw(self, share: float, done: str, left_s: float | None) -> None:
        state = done
        if left_s:
            minutes, seconds = divmod(round(left_s), 60)
            state += f", about {minutes}:{seconds:02} left"
        self._bar.update(self._task, completed=share, state=state, refresh=True)
        if self._bar.disable and time.monotonic() - self._logged_at >= _LOG_INTERVAL_S:
            self._logged_at = time.monotonic()
            say(f"{self._title}: {state}")


class RunProgress(_Bar):
    """Shows the progress of `run`.

    It keeps running totals, so a trial costs the same however many cases there are.
    """

    def __init__(self, title: str, trials_left: Mapping[Case, int], done: int = 0) -> None:
        super().__init__(title)
        self._trials_left, self._done = dict(trials_left), done
        self._durations_s: dict[Case, float] = {}
        self._left = self._left_unseen = sum(trials_left.values())
        self._left_seen_s = self._one_of_each_s = 0.0

    def record(self, trial: Trial, _side: str = "") -> None:
        self._report_failure(trial, "failed")
        self._count(trial.case, -1)
        if trial.status == "skipped":
            self._trials_left[trial.case] = 0
        else:
            self._trials_left[trial.case] -= 1
            self._durations_s[trial.case] = trial.duration_s or 0
            self._done += 1
        self._count(trial.case, +1)
        total = self._done + self._left
        self._draw(self._done / max(total, 1), f"{self._done}/{total} trials", self.seconds_left())

    def _count(self, case: Case, sign: int) -> None:
        """Adds a case to the running totals, or with a `sign` of -1 takes it out of them."""
        left = sign * self._trials_left[case]
        self._left += left
        if case in self._durations_s:
            self._left_seen_s += left * self._durations_s[case]
            self._one_of_each_s += sign * self._durations_s[case]
        else:
            self._left_unseen += left

    def seconds_left(self) -> float | None:
        """Estimates the time left from each case's last duration, because cases differ by orders of
        magnitude.
        """
        if not self._durations_s:
            return None
        typical_s = self._one_of_each_s / len(self._durations_s)
        return max(0.0, self._left_seen_s + self._left_unseen * typical_s)


class TimedProgress(_Bar):
    """Shows the progress of `ab`, which goes on until its cases are decided or its time is up."""

    def __init__(self, title: str, standing: Callable[[], Standing]) -> None:
        super().__init__(title)
        self._standing, self._began = standing, time.monotonic()

    def record(self, trial: Trial, side: str) -> None:
        self._report_failure(trial, f"failed in {side}")
        done, count, left_s, stops_when_known, unclear = self._standing()
        elapsed_s = time.monotonic() - self._began
        state = f"{done - unclear} of {counted(count, 'case')} {'decided' if stops_when_known else 'done'}"
        share = max(done / count, elapsed_s / (elapsed_s + left_s + 1e-9))
        self._draw(share, state + (f", {unclear} unclear" if unclear else ""), left_s)
