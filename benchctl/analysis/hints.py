"""The `ab` command that would settle what a comparison left unclear."""

import math
import re
from collections.abc import Iterator, Sequence

from benchctl.analysis.comparison import Comparison
from benchctl.analysis.outcome import Outcome
from benchctl.common.notices import Kind
from benchctl.common.records import Case, Run, value_text
from benchctl.spec.arguments import without
from benchctl.spec.experiment import SideOptions
from benchctl.spec.keys import KEYS
from benchctl.spec.operands import ONE_PROCESS_PER_ROUND
from benchctl.spec.overrides import Override, last_value
from benchctl.spec.selection import case_text
from benchctl.spec.stored import decode_spec
from benchctl.spec.targets import CallableTarget, CommandTarget, closing_arguments, inputs_of

# Measuring for four times as long halves the interval.
_LONGER = 4
# Names of cases that would take more room than this are left out, and the command measures every case.
_MOST_CASE_CHARACTERS = 120


def longer_ab_arguments(a: Run, comparison: Comparison) -> list[str] | None:
    """Returns the stored `ab` command with more time for the unclear cases."""
    spec = decode_spec(a.experiment, a.overrides)
    unclear = [outcome for outcome in comparison.outcomes if outcome.verdict == "unclear"]
    if not (spec.arguments and any(outcome.turns and not outcome.is_too_busy for outcome in unclear)):
        return None
    if any(map(Kind.NOTHING_IMPORTED.matches, comparison.notices)):  # The sides would stay alike.
        return None
    cases = case_flags(comparison)
    kept = without(spec.arguments, "--budget", "--max-time", "--shard", *(["--case"] if cases else []))
    if spec.timing.budget_s:
        return [*kept, *cases, "--budget", f"{math.ceil(_LONGER * spec.timing.budget_s)}s"]
    others_s = 0 if cases else _spent_s(comparison.outcomes) - _spent_s(unclear)
    return [*kept, *cases, "--max-time", f"{math.ceil(_LONGER * _spent_s(unclear) + others_s)}s"]


def _spent_s(outcomes: Sequence[Outcome]) -> float:
    summaries = {outcome.a.case: outcome.a for outcome in outcomes}.values()
    return sum(trial.duration_s or 0 for summary in summaries for trial in summary.good_trials)


def new_ab_arguments(a: Run, b: Run, comparison: Comparison) -> list[str] | None:
    """Returns an `ab` command for runs that were made apart, if they say how they were made."""
    unclear = [outcome for outcome in comparison.outcomes if outcome.verdict == "unclear"]
    sides = [decode_spec(run.experiment, run.overrides).side for run in (a, b)]
    if not unclear or any(outcome.pair_count for outcome in unclear) or not all(map(_can_be_typed, sides)):
        return None
    if closing_arguments(sides[0].named_target) != closing_arguments(sides[1].named_target):
        return None  # The sides of `ab` share those.
    if (inputs := inputs_of(sides[0].named_target)) != inputs_of(sides[1].named_target):
        return None
    in_a, in_b = map(_overrides, sides)
    shared = {key: override for key, override in in_a.items() if in_b.get(key) == override}
    cases = [outcome.b.case for outcome in comparison.outcomes]
    for axis, values, kept in _narrowing(b, [outcome.b.case for outcome in unclear], cases):
        if (key := f"suite.grid.{axis}") in shared or key not in in_a | in_b:
            shared[key] = Override(key, values, "++" if key in shared and "+" in shared[key].prefix else "")
            cases = kept
    shared_target, side_flags = _target_arguments(*sides)
    for flag, side, overrides in zip(("--a", "--b"), sides, (in_a, in_b), strict=True):
        own = [override for key, override in overrides.items() if key not in shared]
        side_flags += [word for override in own for word in (flag, _as_typed(override, side))]
    revisions = _revisions(a, b, differ_otherwise=bool(side_flags))
    if not (side_flags or revisions):  # Whatever differed between the runs, `ab` could not bring it back.
        return None
    return [
        *shared_target,
        *(_as_typed(override, sides[0]) for override in shared.values()),
        *side_flags,
        *revisions,
        *([f"--inputs={inputs}"] if inputs else []),
        *([f"-k={sides[1].select}"] if sides[1].select else []),
        *([f"--build={sides[1].build}"] if sides[1].build else []),
        *(case_flags(comparison) if len(cases) > len(unclear) else ()),
    ]


def _can_be_typed(side: SideOptions) -> bool:
    if isinstance(side.named_target, CallableTarget):
        return not side.named_target.is_handed_over
    return bool(side.named_target or last_value(side.overrides, "suite"))


def _target_arguments(a: SideOptions, b: SideOptions) -> tuple[list[str], list[str]]:
    """Returns the arguments for a target that the sides share, and the flags for those that they do not."""
    if a.named_target == b.named_target:
        return a.named_target.arguments() if a.named_target else [], []
    flags = []
    for flag, target in (("--a", a.named_target), ("--b", b.named_target)):
        if isinstance(target, CommandTarget):
            flags += target.arguments()
        elif target:
            flags += [word for argument in target.arguments() for word in (flag, argument)]
    return [], flags


def case_flags(comparison: Comparison) -> list[str]:
    """The flags name the unclear cases by the axes that tell cases apart."""
    cases = list(dict.fromkeys(outcome.a.case for outcome in comparison.outcomes))
    axes = dict.fromkeys(axis for case in cases for axis in case.params if axis not in comparison.across)
    telling = [axis for axis in axes if len({value_text(case.params.get(axis)) for case in cases}) > 1]
    unclear = dict.fromkeys(o.a.case for o in comparison.outcomes if o.verdict == "unclear")
    texts = dict.fromkeys(case_text(case.params, telling) for case in unclear)
    flags = [f"--case={text}" for text in texts] if len(unclear) < len(cases) and all(texts) else []
    return flags if len(" ".join(flags)) <= _MOST_CASE_CHARACTERS else []


def _as_typed(override: Override, side: SideOptions) -> str:
    """Returns the override as people type it, as some shells reject bare brackets."""
    value = override.value and re.sub(r"^\[([^\[\]]+,[^\[\]]+)\]$", r"\1", override.value)
    is_implied = side.named_target and override.prefix == "++" and override.key.startswith("suite.")
    return str(Override(override.key, value, "" if is_implied else override.prefix))


def _overrides(side: SideOptions) -> dict[str, Override]:
    """Leaves out what `ab` decides for itself."""
    return {
        override.key: override
        for override in side.overrides
        if not (override.key in KEYS and KEYS[override.key].is_shared)
        and not override.key.startswith("hydra")
        and override != ONE_PROCESS_PER_ROUND
    }


def _narrowing(
    run: Run, wanted: Sequence[Case], remaining: Sequence[Case]
) -> Iterator[tuple[str, str, list[Case]]]:
    """Yields the axes that leave out settled cases or that a sweep varied, with the values to keep."""
    suite = run.config.get("suite")
    grid = suite.get("grid") if isinstance(suite, dict) else None
    for axis, configured in grid.items() if isinstance(grid, dict) else ():
        values = list(dict.fromkeys(value_text(case.params.get(axis)) for case in wanted))
        if not all(re.fullmatch(r"[\w./+-]+", value) and value != "null" for value in values):
            continue
        kept = [case for case in remaining if value_text(case.params.get(axis)) in values]
        is_sweep = run.seed is None
        if len(kept) < len(remaining) or (is_sweep and configured is not None):
            remaining = kept
            yield axis, ",".join(values), kept


def _revisions(a: Run, b: Run, differ_otherwise: bool) -> list[str]:
    """A side with uncommitted changes can only be the working tree, which is `ab`'s default."""
    commits = [run.environment.get("git_commit") for run in (a, b)]
    are_dirty = [bool(run.environment.get("git_dirty")) for run in (a, b)]
    if not all(isinstance(commit, str) and re.fullmatch("[0-9a-f]+", commit) for commit in commits):
        return []
    if commits[0] == commits[1] and are_dirty[0] == are_dirty[1] and (differ_otherwise or not are_dirty[0]):
        return []
    if all(are_dirty):
        are_dirty[0] = False
    sides = zip(("--a-rev", "--b-rev"), commits, are_dirty, strict=True)
    return [word for flag, commit, is_dirty in sides if not is_dirty for word in (flag, str(commit)[:12])]
