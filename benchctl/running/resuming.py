"""What an interrupted run has done, and whether what is asked for now would be the same run."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchctl.errors import UsageError
from benchctl.records import Case, Trial, value_key, value_text
from benchctl.running import sources
from benchctl.running.ceilings import gives_rates
from benchctl.running.plan import Plan, place_of
from benchctl.storage.unfinished import StoredRun

FREE_KEYS = ("out", "resume", "timeout", "fail_fast", "suite.description")
"""These change no figure, and so may differ when a run is resumed."""

_MOST_NAMED = 3
_UNSET = object()


@dataclass
class Finished:
    count: int = 0
    rounds: dict[Case, set[int]] = field(default_factory=dict)
    skipped: set[Case] = field(default_factory=set)
    elapsed_s: float = 0.0
    rated_places: set[tuple[str, str]] = field(default_factory=set)

    def has(self, case: Case, round_number: int) -> bool:
        return case in self.skipped or round_number in self.rounds.get(case, ())

    def trials_left(self, cases: Iterable[Case], repeats: int) -> dict[Case, int]:
        return {case: sum(not self.has(case, number) for number in range(repeats)) for case in cases}


def tally(trials: Iterable[Trial]) -> Finished:
    finished = Finished()
    for trial in trials:
        finished.count += 1
        finished.elapsed_s = max(finished.elapsed_s, (trial.started_s or 0) + (trial.duration_s or 0))
        if trial.status == "skipped":
            finished.skipped.add(trial.case)
        else:
            finished.rounds.setdefault(trial.case, set()).add(trial.round)
        if gives_rates(trial):
            finished.rated_places.add(place_of(trial.case))
    return finished


def refusal(folder: Path, differences: Sequence[str]) -> UsageError:
    more = f"; and {len(differences) - _MOST_NAMED} more" if len(differences) > _MOST_NAMED else ""
    return UsageError(
        f"cannot resume {folder}: {'; '.join(differences[:_MOST_NAMED])}{more}\n"
        "  Put that back as it was, or start a new run with another out="
    )


def refuse_changes(stored: StoredRun, config: Mapping[str, Any], import_paths: Sequence[str]) -> None:
    before = {**stored.config, "seed": None if config.get("seed") is None else stored.seed}
    now = json.loads(json.dumps(config))  # As it would be stored: with text for keys.
    if found := [*_config_changes("", before, now), *sources.changes(stored.sources, import_paths)]:
        raise refusal(stored.folder, found)


def _config_changes(key: str, before: Any, now: Any) -> Iterator[str]:
    if key in FREE_KEYS:
        return
    if isinstance(before, Mapping) and isinstance(now, Mapping):
        for name in dict.fromkeys([*before, *now]):
            inner = f"{key}.{name}" if key else str(name)
            yield from _config_changes(inner, before.get(name, _UNSET), now.get(name, _UNSET))
    elif _UNSET in (before, now) or value_key(before) != value_key(now):
        old, new = ("unset" if value is _UNSET else f"{value_text(value):.60}" for value in (before, now))
        yield f"{key} was {old} and is now {new}"


def stored_plan(stored: StoredRun, finished: Finished, here: Plan, repeats: int) -> Plan:
    """This machine's plan, cut to the stored cases in their stored order, from which the seed draws."""
    worked = {(facts.get("backend"), facts.get("device")) for facts in stored.environment["devices"]}
    runnable = set(here.cases) - set(here.unavailable)
    unavailable, lacking = {}, []
    for case, left in finished.trials_left(stored.cases, repeats).items():
        if not left or case in runnable:
            continue
        if place_of(case) in worked:
            lacking.append(f"{case.name} cannot run here: {here.unavailable.get(case) or _offer(here)}")
        else:
            unavailable[case] = here.unavailable.get(case, "it could not run when the run began")
    if lacking:
        raise UsageError(
            f"cannot resume {stored.folder}: {lacking[0]}\n  Resume it on a machine like its own"
        )
    places = set(map(place_of, stored.cases))
    devices = [facts for facts in here.devices if (facts["backend"], facts["device"]) in places]
    return replace(here, cases=list(stored.cases), unavailable=unavailable, devices=devices)


def _offer(here: Plan) -> str:
    return "this machine offers " + ", ".join(f"{f['backend']} on {f['device']}" for f in here.devices)
