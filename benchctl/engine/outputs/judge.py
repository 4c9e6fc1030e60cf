"""The engine's end of a judge: a worker of the reference's that times nothing, and rules on others' calls."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import TypeVar

from benchctl.common.errors import is_out_of_memory
from benchctl.common.judging import (
    DescribeInputs,
    Draw,
    Expect,
    Expectation,
    Inputs,
    JudgeCall,
    Piece,
    Ruling,
    ShownCall,
    WantPiece,
)
from benchctl.common.protocol import Begin, Request, TrialFailure
from benchctl.common.records import Case
from benchctl.engine.launch.loading import start_timeout_s
from benchctl.engine.launch.open_trial import OpenTrial
from benchctl.engine.round_workers import RoundWorkers
from benchctl.spec.criteria import Criteria

_Reply = TypeVar("_Reply")


class ReferenceFailed(Exception):
    def __init__(self, failure: TrialFailure) -> None:
        self.failure = failure


class Judge:
    """Making one starts its process, which then sets up beside the sides."""

    def __init__(self, workers: RoundWorkers, case: Case, begin: Begin, criteria: Criteria) -> None:
        self._workers, self._case, self._begin, self._criteria = workers, case, begin, criteria
        self._timeout_s = start_timeout_s(workers.plans[0].side)
        begin.pauses_after_set_up = True
        self._start()

    def _start(self) -> None:
        self.worker = self._workers.start_another(0, self._case)
        self.worker.tell(self._begin)
        self._unread_replies = 2

    def await_set_up(self) -> None:
        while self._unread_replies:
            self._unread_replies -= 1
            if isinstance(reply := self.worker.answer(self._timeout_s), TrialFailure):
                raise ReferenceFailed(reply)

    def _ask(self, request: Request[_Reply]) -> _Reply:
        self.await_set_up()
        if isinstance(reply := self.worker.ask(request, self._timeout_s), TrialFailure):
            raise ReferenceFailed(reply)
        return reply

    def inputs(self) -> Inputs:
        return self._ask(DescribeInputs())

    def expect(self, draw: Draw) -> Expectation:
        """A reference may refuse negated inputs by an assertion on the GPU, which takes a new process."""
        seed, factor, _ = draw
        try:
            return self._ask(Expect(draw=draw))
        except ReferenceFailed as failed:
            if factor == 1 or is_out_of_memory(failed.failure.reason):
                raise
        self.worker.close()
        self._start()
        self.expect((seed, 1, None))  # The new judge learns the size of the output for inputs as given.
        return Expectation(is_usable=False, changed_arguments=[], digests={})

    def rule(self, call: ShownCall, trial: OpenTrial) -> Ruling:
        """The judge must have been told to expect this call's draw."""
        rtol, atol = self._criteria.rtol, self._criteria.atol
        reply = self._ask(
            JudgeCall(layout=call.layout, digests=call.digests, at_hand=call.at_hand, rtol=rtol, atol=atol)
        )
        while isinstance(reply, WantPiece):
            reply = self._ask(trial.ask(reply) or Piece(is_lost=True))
        return reply

    def paused(self) -> AbstractContextManager[None]:
        """Its idle threads may spin, and would take cores from a timed call."""
        return self.worker.paused()
