"""The `ab` command that would settle what a comparison left unclear."""

import re
from collections.abc import Iterator, Sequence

from benchctl.analysis.comparison import Comparison
from benchctl.common.records import Case, Run, value_text
from benchctl.common.target import Target
from benchctl.spec.overrides import TARGET_KEY, Override, parsed
from benchctl.spec.selection import case_text

# `ab` decides these itself.
_LEFT_OUT = ("out", "seed", "repeats", "resume", "hydra", "suite.rev", "suite.build", "suite.cases")


def settling_arguments(a: Run, b: Run, comparison: Comparison) -> list[str] | None:
    """None if nothing is unclear, or the results do not say how they were made, or `ab` made them."""
    unclear = [outcome for outcome in comparison.outcomes if outcome.verdict == "unclear"]
    in_a, in_b = _overrides(a), _overrides(b)
    if not unclear or "suite" not in in_a or "suite" not in in_b or any(o.pair_count for o in unclear):
        return None
    if any(Target(side["suite"].text).is_handed_over for side in (in_a, in_b)):
        return None
    shared = {key: override for key, override in in_a.items() if in_b.get(key) == override}
    every_case = [outcome.b.case for outcome in comparison.outcomes]
    for axis, values, kept in _narrowing(b, [outcome.b.case for outcome in unclear], every_case):
        if (key := f"suite.grid.{axis}") in shared or key not in in_a | in_b:
            shared[key] = Override(key, values, "++" if key in shared and "+" in shared[key].prefix else "")
            every_case = kept
    own = [
        word
        for flag, overrides in (("--a", in_a), ("--b", in_b))
        for key, override in overrides.items()
        if key not in shared
        for word in (flag, _as_typed(override, overrides))
    ]
    revisions = _revisions(a, b, differ_otherwise=bool(own))
    # A function that git does not track may have been edited between the runs, and its old self is gone.
    if not (own or revisions or in_a["suite"].key == "suite"):
        return None
    typed = (_as_typed(override, in_a) for override in shared.values())
    return [*typed, *own, *revisions, *(case_flags(comparison) if len(every_case) > len(unclear) else ())]


def case_flags(comparison: Comparison) -> list[str]:
    """They name the unclear cases, by the axes that tell cases apart. Empty if all are unclear."""
    cases = list(dict.fromkeys(outcome.a.case for outcome in comparison.outcomes))
    axes = dict.fromkeys(axis for case in cases for axis in case.params if axis not in comparison.across)
    telling = [axis for axis in axes if len({value_text(case.params.get(axis)) for case in cases}) > 1]
    unclear = dict.fromkeys(o.a.case for o in comparison.outcomes if o.verdict == "unclear")
    texts = dict.fromkeys(case_text(case.params, telling) for case in unclear)
    return [f"--case={text}" for text in texts] if len(unclear) < len(cases) and all(texts) else []


def _as_typed(override: Override, among: dict[str, Override]) -> str:
    """As people type it. Some shells reject bare brackets."""
    is_function = among["suite"].key == TARGET_KEY and re.match("[^<].*:", among["suite"].text)
    if is_function and override.key == TARGET_KEY:
        return override.text
    value = override.value and re.sub(r"^\[([^\[\]]+,[^\[\]]+)\]$", r"\1", override.value)
    is_implied = is_function and override.prefix == "++" and override.key.startswith("suite.")
    return str(Override(override.key, value, "" if is_implied else override.prefix))


def _overrides(run: Run) -> dict[str, Override]:
    keyed = {override.key: override for override in parsed(run.overrides)}
    if TARGET_KEY in keyed and "suite" not in keyed:
        keyed = {"suite": keyed.pop(TARGET_KEY), **keyed}
    return {
        key: override
        for key, override in keyed.items()
        if {key, re.split("[./]", key)[0]}.isdisjoint(_LEFT_OUT)
    }


def _narrowing(
    run: Run, wanted: Sequence[Case], remaining: Sequence[Case]
) -> Iterator[tuple[str, str, list[Case]]]:
    """The axes that leave out settled cases, and those that a sweep varied, with the values to keep."""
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
