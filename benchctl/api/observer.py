"""The library's `Observer`, which logs and issues Python's warnings where the command line prints."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from benchctl.common.notices import Notice
from benchctl.common.records import Trial
from benchctl.spec.secrets import Secrets

_log = logging.getLogger("benchctl")


class LoggingObserver:
    def say(self, message: str) -> None:
        _log.info("%s", Secrets().scrub(message))

    def warn(self, notice: Notice) -> None:
        warnings.warn(Secrets().scrub(notice.message), stacklevel=2)

    @contextmanager
    def watch(self, title: str, *_: object) -> Iterator[Callable[[Trial, str], None]]:
        yield lambda trial, side: _log.debug("%s: %s %s is %s", title, side, trial.case.name, trial.status)
