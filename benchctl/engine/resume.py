"""What an interrupted run has done, and whether what is asked for now would be the same run."""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchctl.common.errors import UsageError
from benchctl.common.records import Case, DeviceKey, value_key, value_text
from benchctl.engine import digests
from benchctl.engine.plan import Plan
from benchctl.sides.side import Side
from benchctl.storage.unfinished import StoredRun, finished_trials, stored_run

FREE_KEYS = ("out", "resume", "timeout", "fail_fast", "suite.description")
"""These change no figure, and so may differ when a run is resumed."""

_MOST_NAMED = 3
_UNSET = object()


@dataclass
class Finished:
    """Empty for a run that begins."""

    stored: StoredRun | None = None
    count: int = 0
    rounds: dict[Case, set[int]] = field(default_factory=dict)
    skipped: set[Case] = field(default_factory=set)
    elapsed_s: float = 0.0
    rated_devices: set[DeviceKey] = field(default_factory=set)

    def has(self, case: Case, round_number: int) -> bool:
        return case in self.skipped or round_number in self.rounds.get(case, ())

    def trials_left(self, cases: Iterable[Case], repeats: int) -> dict[Case, int]:
        return {case: sum(not self.has(case, number) for number in range(repeats)) for case in cases}

    def is_complete(self, repeats: int) -> bool:
        manifest = self.stored and self.stored.manifest
        return bool(
            manifest and manifest.complete and not any(self.trials_left(manifest.planned, repeats).values())
        )

    def seed_or(self, chosen: int | None) -> int:
        seed = self.stored.manifest.seed if self.stored else chosen
        return secrets.randbelow(2**32) if seed is None else seed

    def plan_for(self, here: Plan) -> Plan:
        """This machine's plan, cut to the stored cases in their stored order, from which the seed draws."""
        if not self.stored:
            return here
        cases, worked = self.stored.manifest.planned, self.stored.manifest.environment["devices"]
        runnable, unavailable = set(here.cases) - set(here.unavailable), {}
        for case, left in self.trials_left(cases, here.side.settings.repeats).items():
            if not left or case in runnable:
                continue
            if DeviceKey.of(case.params) in map(DeviceKey.of, worked):
                offer = "this machine offers " + ", ".join(" on ".join(DeviceKey.of(d)) for d in here.devices)
                raise UsageError(
                    f"cannot resume {self.stored.folder}: {case.name} cannot run here: "
                    f"{here.unavailable.get(case) or offer}\n  Resume it on a machine like its own"
                )
            unavailable[case] = here.unavailable.get(case, "it could not run when the run began")
        used = {DeviceKey.of(case.params) for case in cases}
        devices = [info for info in here.devices if DeviceKey.of(info) in used]
        return replace(here, cases=cases, unavailable=unavailable, devices=devices)


def earlier(folder: Path, side: Side) -> Finished:
    finished = Finished(stored := stored_run(folder))
    if stored:
        refuse_changes(stored, side)
    for trial in finished_trials(stored) if stored else ():
        finished.count += 1
        finished.elapsed_s = max(finished.elapsed_s, (trial.started_s or 0) + (trial.duration_s or 0))
        if trial.status == "skipped":
            finished.skipped.add(trial.case)
        else:
            finished.rounds.setdefault(trial.case, set()).add(trial.round)
        if trial.gives_rates:
            finished.rated_devices.add(DeviceKey.of(trial.case.params))
    return finished


def refusal(folder: Path, differences: Sequence[str]) -> UsageError:
    more = f"; and {len(differences) - _MOST_NAMED} more" if len(differences) > _MOST_NAMED else ""
    return UsageError(
        f"cannot resume {folder}: {'; '.join(differences[:_MOST_NAMED])}{more}\n"
        "  Put that back as it was, or start a new run with another out="
    )


def refuse_changes(stored: StoredRun, side: Side) -> None:
    manifest, now = stored.manifest, side.spec.config
    before = {**manifest.config, "seed": None if now.get("seed") is None else manifest.seed}
    unknowable = [f"{side.target} lies in no file, so it may have changed"] if side.pickled else []
    edits = digests.changes(manifest.sources or {}, side.search_paths)
    if found := [*_config_changes("", before, now), *edits, *unknowable]:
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
