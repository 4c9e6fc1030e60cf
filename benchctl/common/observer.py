"""How the work under way reaches whoever is watching."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from benchctl.common.notices import Notice
from benchctl.common.records import Case, Trial


class Standing(NamedTuple):
    """This is how far an experiment has come that goes on for a time, and not for a number of trials."""

    cases_done: int
    case_count: int
    left_s: float
    stops_when_known: bool
    unclear_count: int = 0
    """This many of the cases that are done have ended without a clear verdict."""


class Observer(Protocol):
    """An observer holds only plain data, since a launcher may pickle it."""

    def say(self, message: str) -> None: ...

    def warn(self, notice: Notice) -> None: ...

    def watch(
        self,
        title: str,
        trials_left: Mapping[Case, int],
        trials_done: int,
        standing: Callable[[], Standing] | None,
    ) -> AbstractContextManager[Callable[[Trial, str], None]]:
        """Its value is called with each trial as it ends, and the name of the trial's side."""
