"""A trial under way in a worker."""

from collections.abc import Sequence
from typing import TypeVar, cast

from benchctl.common.protocol import Begin, Finished, Message, Ready, Request, TrialFailure, WarmUp
from benchctl.engine.launch.worker import Worker

_Reply = TypeVar("_Reply")


class OpenTrial:
    """A trial's timeout is for all its own requests together, and leaves out the turns of other sides."""

    ready: Ready

    def __init__(self, worker: Worker, timeout_s: float) -> None:
        self.worker, self._timeout_s, self._began_at_s = worker, timeout_s, 0.0
        self.requests: list[Request[object]] = []
        self.end: Finished | TrialFailure | None = None

    @property
    def is_set_up(self) -> bool:
        return bool(self.requests)

    def begin(self, request: Begin) -> None:
        """A trial that has been set up beforehand goes on from there."""
        self.ask(WarmUp() if self.is_set_up else request)

    def extend_timeout(self, extra_s: float) -> None:
        self._began_at_s += extra_s

    def ask(self, request: Request[_Reply]) -> _Reply | None:
        """Returns None once the trial has ended."""
        self.tell(request)
        return cast("_Reply | None", self.answer())

    def tell(self, request: Request[object]) -> None:
        """Several workers can be told before any is waited for, so that they work at the same time."""
        if not self.end:
            if not self.requests:
                self._began_at_s = self.worker.waited_s
            self.requests.append(request)
            self.worker.tell(request)

    def answer(self) -> Message | None:
        if self.end:
            return None
        reply = self.worker.answer(self._timeout_s, self.worker.waited_s - self._began_at_s)
        if isinstance(reply, Finished | TrialFailure):
            self.end = reply
            return None
        if isinstance(reply, Ready):
            self.ready = reply
        return reply

    @property
    def failure(self) -> str | None:
        return self.end.reason if isinstance(self.end, TrialFailure) and self.end.status == "failed" else None


def ask_together(requests: Sequence[tuple[OpenTrial, Request[object]]]) -> None:
    for trial, request in requests:
        trial.tell(request)
    for trial, _ in requests:
        trial.answer()
