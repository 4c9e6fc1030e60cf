"""What an interrupted run has done, and whether what is asked for now would be the same run."""

import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from benchctl.common.errors import UsageError
from benchctl.common.records import Case, DeviceKey, RatedWork, Shard, Trial, value_key, value_text
from benchctl.engine import digests
from benchctl.engine.plan import Plan
from benchctl.sides.side import Side
from benchctl.spec.experiment import ExperimentSpec, SideOptions, side_names
from benchctl.spec.keys import KEYS
from benchctl.spec.secrets import Secrets
from benchctl.spec.stored import current_config, decode_spec, encode_config, encode_side, encode_spec
from benchctl.spec.targets import CallableTarget
from benchctl.storage.folder import JOURNAL, refuse_results_in
from benchctl.storage.unfinished import StoredRun, finished_trials, stored_run

CHANGEABLE_KEYS = (*(name for name, key in KEYS.items() if key.may_change_on_resume), "suite.description")
"""These change no figure, and so may differ when a run is resumed."""
_FLAGS = {
    "named_target": "the target",
    "select": "-k",
    "cases": "--case",
    "revision": "--rev",
    "build": "--build",
    "benchmarks_from": "--benchmarks-from",
    "python": "--python",
    "variables": "a side's environment",
    "requirements": "a side's packages",
}
_MOST_NAMED = 3
_UNSET = object()


@dataclass
class EarlierTrials:
    """This is what one side's folder holds from before an interruption. It is empty for a new run."""

    stored: StoredRun | None = None
    count: int = 0
    trials: list[Trial] = field(default_factory=list)
    """Only one of several sides keeps them, since its cases stop by what they show."""
    rounds: dict[Case, set[int]] = field(default_factory=dict)
    skipped: set[Case] = field(default_factory=set)
    elapsed_s: float = 0.0
    rated_work: set[RatedWork] = field(default_factory=set)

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

    def plan_for(self, plan: Plan) -> Plan:
        """Returns this machine's plan with the stored cases, in the order from which the seed draws."""
        if not self.stored:
            return plan
        manifest = self.stored.manifest
        runnable = {*plan.cases, *(Case(case.suite, true) for case, true in plan.secret_params.items())}
        runnable -= plan.unavailable.keys()
        unavailable = {}
        for case, left in self.trials_left(manifest.planned, plan.side.keys.repeats).items():
            if not left or case in runnable:
                continue
            if DeviceKey.of(case.params) in map(DeviceKey.of, manifest.environment["devices"]):
                offer = "this machine offers " + ", ".join(" on ".join(DeviceKey.of(d)) for d in plan.devices)
                raise UsageError(
                    f"cannot resume {self.stored.folder}: {case.name} cannot run here: "
                    f"{plan.unavailable.get(case) or offer}\n  Resume it on a machine like its own"
                )
            unavailable[case] = plan.unavailable.get(case, "it could not run when the run began")
        used = {DeviceKey.of(case.params) for case in manifest.planned}
        devices = [info for info in plan.devices if DeviceKey.of(info) in used]
        return replace(plan, cases=manifest.planned, unavailable=unavailable, devices=devices)


def earlier_sides(spec: ExperimentSpec, sides: Sequence[Side]) -> list[EarlierTrials]:
    """Refuses a folder that holds results, unless they are to be resumed."""
    out = spec.out
    earlier = [_earlier_trials(out, side) if out and spec.may_resume else EarlierTrials() for side in sides]
    if out and not (spec.may_resume and (out / sides[0].name.lower() / JOURNAL).exists()):
        refuse_results_in(out, *(side.document.file_name for side in sides if side.document))
    return earlier


def is_complete(earlier: Sequence[EarlierTrials], sides: Sequence[Side]) -> bool:
    if len(sides) == 1:
        return earlier[0].is_complete(sides[0].keys.repeats)
    return all(side.stored and side.stored.manifest.complete for side in earlier)


def _earlier_trials(folder: Path, side: Side) -> EarlierTrials:
    if not (stored := stored_run(folder / side.name.lower(), is_side=bool(side.name))):
        return EarlierTrials()
    refuse_changes(stored, side)
    earlier = EarlierTrials(stored)
    for trial in finished_trials(stored):
        earlier.count += 1
        earlier.trials += [trial] if side.name else []
        earlier.elapsed_s = max(earlier.elapsed_s, (trial.started_s or 0) + (trial.duration_s or 0))
        if trial.status == "skipped":
            earlier.skipped.add(trial.case)
        else:
            earlier.rounds.setdefault(trial.case, set()).add(trial.round)
        if trial.rated_work:
            earlier.rated_work.add(trial.rated_work)
    return earlier


def refusal(folder: Path, differences: Sequence[str]) -> UsageError:
    more = f"; and {len(differences) - _MOST_NAMED} more" if len(differences) > _MOST_NAMED else ""
    return UsageError(
        f"cannot resume {folder}: {'; '.join(differences[:_MOST_NAMED])}{more}\n"
        "  Put that back as it was, or start a new run with another out="
    )


def refuse_changes(stored: StoredRun, side: Side) -> None:
    manifest, secrets = stored.manifest, side.secrets
    options = decode_spec(manifest.experiment or {}, manifest.overrides).side
    before, now = current_config(manifest.config, options), current_config(side.spec.config, side.spec)
    before["seed"] = None if side.keys.seed is None else manifest.seed
    changes = [
        *flag_changes(options, side.spec, secrets),
        *_config_changes("", encode_config(before, secrets), encode_config(now, secrets)),
        *digests.changes(manifest.sources or {}, side.search_paths),
    ]
    if isinstance(side.target, CallableTarget) and side.target.is_handed_over:
        changes.append(f"{side.target} lies in no file, so it may have changed")
    if changes:
        raise refusal(stored.folder.parent if side.name else stored.folder, changes)


def refuse_other_experiment(
    stored: StoredRun,
    spec: ExperimentSpec,
    plan: Plan,
    code: Mapping[str, str],
    shard: Shard | None,
    side_count: int,
) -> None:
    """Refuses to resume a comparison whose criteria, code, cases, shard or number of sides have changed.

    `refuse_changes` has checked the side's own options by now. These checks need its plan too.
    """
    manifest, name = stored.manifest, plan.side.name
    before, now = lasting_terms(manifest.stored_experiment), lasting_terms(encode_spec(spec, plan.side.spec))
    changes = list(_config_changes("", before, now))
    changes += [
        f"{file} has changed in {name}" for file, d in (manifest.code or {}).items() if d not in code.values()
    ]
    if manifest.planned != plan.cases or manifest.shard != shard:
        changes.append("it has other cases, or is another shard")
    if (stored.folder.parent / next(islice(side_names(), side_count, None)).lower() / JOURNAL).exists():
        changes.append("it has more sides")
    if changes:
        raise refusal(stored.folder.parent, changes)


def lasting_terms(experiment: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the stored terms that decide when a case stops. A gate only reads the verdicts."""
    terms = decode_spec(experiment, [])
    timing = {"--all" if name == "measures_all" else name: v for name, v in asdict(terms.timing).items()}
    return timing | asdict(replace(terms.criteria, fail_on_regression=False, strict=False))


def flag_changes(before: SideOptions, now: SideOptions, secrets: Secrets) -> Iterator[str]:
    old, new = encode_side(before, secrets), encode_side(now, secrets)
    for name, flag in _FLAGS.items():
        if old[name] != new[name]:
            # Only the stored form of a side's variables hides all their values.
            values = (
                (old[name], new[name]) if name == "variables" else (getattr(before, name), getattr(now, name))
            )
            was, is_now = (secrets.hide(f"{value or 'unset'}") for value in values)
            yield f"{flag} was {was} and is now {is_now}"


def _config_changes(key: str, before: Any, now: Any) -> Iterator[str]:
    if key in CHANGEABLE_KEYS:
        return
    if isinstance(before, Mapping) and isinstance(now, Mapping):
        for name in dict.fromkeys([*before, *now]):
            inner = f"{key}.{name}" if key else str(name)
            yield from _config_changes(inner, before.get(name, _UNSET), now.get(name, _UNSET))
    elif _UNSET in (before, now) or value_key(before) != value_key(now):
        old, new = ("unset" if value is _UNSET else f"{value_text(value):.60}" for value in (before, now))
        yield f"{key} was {old} and is now {new}"
