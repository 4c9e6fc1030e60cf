"""A trial under way in a worker."""

from typing import TypeVar

from benchctl.common.protocol import Begin, Finished, Ready, Request, TrialFailure, WarmUp
from benchctl.engine.launch.worker import Worker

_Reply = TypeVar("_Reply")


class OpenTrial:
    """A trial's timeout is for all its own requests together, and leaves out the turns of other sides."""

    ready: Ready

    def __init__(self, worker: Worker, timeout_s: float) -> None:
        self.worker, self._timeout_s, self._began_at_s = worker, timeout_s, 0.0
        self.requests: list[Request[object]] = []
        self.end: Finished | TrialFailure | None = None

    def begin(self, request: Begin) -> None:
        self._began_at_s = self.worker.waited_s
        if ready := self.ask(request):
            self.ready = ready

    def start_set_up(self, request: Begin) -> None:
        """Several workers can set up at once. `await_set_up` and `warm_up` then stand for `begin`."""
        request.pauses_after_set_up, self._began_at_s = True, self.worker.waited_s
        if not self.end:
            self.worker.tell(request)

    def await_set_up(self) -> None:
        if not self.end and isinstance(reply := self.worker.answer(self._timeout_s), TrialFailure):
            self.end = reply

    def warm_up(self) -> None:
        if ready := self.ask(WarmUp()):
            self.ready = ready

    def extend_timeout(self, extra_s: float) -> None:
        self._began_at_s += extra_s

    def ask(self, request: Request[_Reply]) -> _Reply | None:
        """Returns None once the trial has ended."""
        if self.end:
            return None
        self.requests.append(request)
        reply = self.worker.ask(request, self._timeout_s, self.worker.waited_s - self._began_at_s)
        if isinstance(reply, Finished | TrialFailure):
            self.end = reply
            return None
        return reply

    @property
    def failure(self) -> str | None:
        return self.end.reason if isinstance(self.end, TrialFailure) and self.end.status == "failed" else None
