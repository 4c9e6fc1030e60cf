"""Has a judge check one pair's calls: first untimed ones on unusual inputs, and then timed ones."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from benchctl.common.judging import AdoptWeights, Draw, Expectation, Ruling, ShowCall, ShownCall
from benchctl.common.protocol import TrialFailure
from benchctl.engine.designs.pair import Pair
from benchctl.engine.outputs.evidence import Evidence, change_of, described
from benchctl.engine.outputs.judge import Judge, ReferenceFailed

_OTHER_INPUTS = (
    "{place} is not what the reference gets; the inputs must follow from the seed and from axes that "
    "all sides share, so let their function take an argument `seed`"
)


class Verification:
    def __init__(self, pair: Pair, judge: Judge, evidence: Mapping[int, Evidence]) -> None:
        self._pair, self._judge, self._evidence = pair, judge, evidence
        self._has_checked_reference = False

    def screen(self, draws: Iterable[Draw]) -> list[str]:
        """Returns the changes to the inputs on which the reference never gave an answer.

        The reference's own side gets only the first draw, which shows whether it agrees with itself.
        """
        is_usable: dict[str, bool] = {}
        sides = [side for side in sorted(self._pair.running) if not self._evidence[side].is_screened]
        hopeful = sides
        for number, draw in enumerate(draws):
            if not hopeful:
                break
            expectation = self._judge.expect(draw)
            is_usable[change_of(draw)] = is_usable.get(change_of(draw)) or expectation.is_usable
            if expectation.is_usable:
                hopeful = [
                    side for side in hopeful if self._try(side, draw, expectation, not number) and side
                ]
                self._end_wrong(sides[:1] if 0 in sides else [])
        self._end_wrong(sides)
        for side in self._pair.running:
            self._evidence[side].is_screened = True
        return [change for change in is_usable if not is_usable[change]]

    def _try(self, side: int, draw: Draw, expectation: Expectation, is_first: bool) -> bool:
        """Returns whether the side is worth trying on further inputs."""
        trial, evidence = self._pair.trials[side], self._evidence[side]
        ruling = self._untimed_ruling(side, draw, expectation)
        is_spoilt = False
        # Equal seeds give equal weights only to constructors that draw in the same order.
        if is_first and ruling.fault and (weights := trial.ask(AdoptWeights())) and weights.have_changed:
            again = self._untimed_ruling(side, draw, expectation)
            evidence.adopts_weights = not again.fault or again.relative < ruling.relative
            ruling, is_spoilt = (again, False) if evidence.adopts_weights else (ruling, True)
        if isinstance(trial.end, TrialFailure):
            trial.end.reason = f"on {described(draw)}: {trial.end.reason}"
            return False
        evidence.add(draw, ruling, is_timed=False)
        return evidence.could_pass and not is_spoilt

    def _untimed_ruling(self, side: int, draw: Draw, expectation: Expectation) -> Ruling:
        if not (call := self._pair.trials[side].ask(ShowCall(draw=draw))):
            return Ruling()
        if call.unfinished and side:
            return _beyond_tolerance(
                f"{call.unfinished} was still being written after the call had returned; "
                "make the current stream wait for any other that the call uses"
            )
        return self._ruling(side, call, expectation)

    def _ruling(self, side: int, call: ShownCall, expectation: Expectation) -> Ruling:
        trial = self._pair.trials[side]
        ruling = self._judge.rule(call, trial)
        if ruling.fault and (made := trial.ask(ShowCall(draw=call.draw, makes_call=False))):
            for place, digest in expectation.digests.items():
                if made.digests.get(place) != digest and place not in expectation.changed_arguments:
                    return _beyond_tolerance(_OTHER_INPUTS.format(place=place))
        return ruling

    def check_timed_calls(self) -> None:
        """Checks the calls that the sides have kept. Of the reference's, one in each trial is enough."""
        for side, trial in sorted(self._pair.running.items()):
            evidence = self._evidence[side]
            while not evidence.fault and (call := trial.ask(ShowCall())) and call.draw:
                if side or not self._has_checked_reference:
                    ruling = self._ruling(side, call, self._judge.expect(call.draw))
                    evidence.add(call.draw, ruling, is_timed=not trial.end)
                    self._has_checked_reference = True
            self._end_wrong([side])

    def _end_wrong(self, sides: Iterable[int]) -> None:
        """A side that has failed leaves at once, which frees its memory."""
        for side in sides:
            if (evidence := self._evidence[side]).fault:
                what = "the output is wrong" if side else "the reference does not agree with itself"
                reason = f"{what}: {evidence.finding().reason}"
                self._pair.trials[side].end = TrialFailure(status="failed", reason=reason)
        self._pair.discard(*(side for side, trial in self._pair.trials.items() if trial.end))
        if 0 in self._pair.trials and isinstance(end := self._pair.trials[0].end, TrialFailure):
            raise ReferenceFailed(end)


def _beyond_tolerance(fault: str) -> Ruling:
    return Ruling(fault=fault, absolute=math.inf, relative=math.inf)
