"""What a design is given, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from benchctl.common.protocol import Finished
from benchctl.common.records import TurnLength
from benchctl.engine.launch.open_trial import OpenTrial
from benchctl.engine.matching import Match


@dataclass(frozen=True)
class Placement:
    """The schedule draws this for each pair, so that no side is favoured by where or when it runs."""

    order: list[int]
    """The sides are set up in this order, and being first may be worth something."""
    core: int | None
    """Each core has neighbours and free pages of its own. This is None where a core cannot be chosen."""
    turn_seed: int
    sampling_per_start: float
    """Interleaved sides sample for this many times as long as it took to start them."""
    is_long_lived: bool = False
    """The sides then sample until they have timed 1,000 calls or a second's worth."""


@dataclass(frozen=True)
class Extras:
    """A worker does these besides timing its calls."""

    profile: bool = False
    output_folder: Path | None = None
    """Each side saves the outputs of its first and last calls below this folder."""
    max_saved_values: int = 0


NO_EXTRAS = Extras()


@dataclass(frozen=True)
class PairResult:
    trials: dict[int, OpenTrial]
    """These have all ended, and are in the order in which their sides were set up."""
    turn_length: TurnLength
    findings: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)
    """A design that checks outputs has further fields for each side's trial."""

    @property
    def is_ok(self) -> bool:
        return all(isinstance(trial.end, Finished) for trial in self.trials.values())

    @property
    def failures(self) -> dict[int, str]:
        return {side: trial.failure for side, trial in self.trials.items() if trial.failure}

    @property
    def called_s(self) -> float:
        """The pair cannot have taken less than the time of its calls."""
        ends = [trial.end for trial in self.trials.values() if isinstance(trial.end, Finished)]
        return float(sum(end.fields["first_call_seconds"] + sum(end.fields["samples"]) for end in ends))


class Design(Protocol):
    def measure(self, match: Match, placement: Placement, extras: Extras = NO_EXTRAS) -> PairResult: ...
