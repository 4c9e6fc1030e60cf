"""Decides which case of A is compared with which case of B."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from benchctl.analysis.names import shared_ends
from benchctl.analysis.summary import Summary
from benchctl.common import shell
from benchctl.common.errors import UsageError, unknown
from benchctl.common.notices import Kind, Notice
from benchctl.common.records import Case, Run, Trial, point_key, value_key, value_text

# Cases may be paired across devices and backends unasked, since those change only where the work runs. Any
# other axis, such as a size, can change the work itself, so it is ignored only on request.
_PLACE_AXES: Sequence[tuple[str, ...]] = ((), ("device",), ("backend",), ("backend", "device"))
_VERSION = "version"
_Pairs = list[tuple[Summary, Summary]]


@dataclass(frozen=True)
class Pairing:
    pairs: Sequence[tuple[Summary, Summary]]
    only_a: Sequence[Summary]
    only_b: Sequence[Summary]
    across: dict[str, tuple[str, str]]
    """These are the axes on which paired cases differ, each with its values in A and in B."""
    notices: Sequence[Notice] = ()
    of_changed_code: Sequence[tuple[Summary, Summary]] = ()
    """These would be pairs, but that the benchmark's own code differs."""


def pair_cases(
    side_a: Sequence[Summary], side_b: Sequence[Summary], ignore: Collection[str] = (), remedy: str = ""
) -> Pairing:
    """Pairs the cases of two sides. `remedy` ends the error for cases that differ only in ignored axes."""
    axes = list(dict.fromkeys(axis for summary in (*side_a, *side_b) for axis in _identity(summary.case)))
    for axis in ignore:
        if axis not in axes and not (axis == _VERSION and any(map(_version, side_a))):
            raise unknown("axis", axis, axes)
    for name, side in (("A", side_a), ("B", side_b)):
        if _index(side, ignore) is None:
            raise UsageError(
                f"without {', '.join(ignore)}, some cases of {name} cannot be told apart{remedy}"
            )
    pairs = _match_full_names(side_a, side_b) or _match_titles(side_a, side_b)
    if not pairs or set(ignore) - {_VERSION}:
        # Titles are tried first, because the files of two different tools share nothing else.
        pairs = _match_anywhere(side_a, side_b, ignore) or pairs
    if not pairs:
        raise nothing_in_common(side_a, side_b, _hint(side_a, side_b, axes, ignore))
    matched = pairs
    pairs, notices = (pairs, []) if _VERSION in ignore else _of_same_code(pairs)
    if not pairs:
        raise UsageError(
            "\n  ".join(["no case can be compared", *(notice.message for notice in notices[:2])])
        )
    paired_a = {a.case for a, _ in pairs}
    matched_a, matched_b = ({summary.case for summary in side} for side in zip(*matched, strict=True))
    return Pairing(
        pairs=pairs,
        only_a=[summary for summary in side_a if summary.case not in matched_a],
        only_b=[summary for summary in side_b if summary.case not in matched_b],
        across=_differences(pairs, axes),
        notices=notices,
        of_changed_code=[(a, b) for a, b in matched if a.case not in paired_a],
    )


def renamed(run: Run, rules: Sequence[Sequence[str]]) -> Run:
    """Returns side A with each rule's old text replaced by its new, in names and in text parameters."""
    for old, new in rules:
        cases = {case: _renamed_case(case, old, new) for case in (*run.cases, *run.by_case())}
        if not old or all(case == other for case, other in cases.items()):
            example = next(iter(cases)).name
            raise UsageError(f"--rename {old!r} {new!r} changes no case of A, such as {example}")
        if len(set(cases.values())) < len(cases):
            raise UsageError(f"with {old!r} renamed to {new!r}, some cases of A cannot be told apart")
        run = replace(
            run,
            trials=[_renamed_trial(trial, cases[trial.case], old, new) for trial in run.trials],
            cases=list(cases.values()),
            notices=[*run.notices, Kind.RENAMED(old=old, new=new)],
        )
    return run


def _renamed_trial(trial: Trial, case: Case, old: str, new: str) -> Trial:
    name = trial.conditions.get("full_name")
    conditions = {**trial.conditions, "full_name": name.replace(old, new)} if name else trial.conditions
    return replace(trial, case=case, conditions=conditions)


def _renamed_case(case: Case, old: str, new: str) -> Case:
    params = {axis: v.replace(old, new) if isinstance(v, str) else v for axis, v in case.params.items()}
    if case.title is None:
        return Case(case.suite.replace(old, new), params)
    return Case(case.suite, params, case.title.replace(old, new))


def _match_full_names(side_a: Sequence[Summary], side_b: Sequence[Summary]) -> _Pairs:
    """Go's titles hold their package only in a file of several, so this pairs such a file with one of one."""

    def index(side: Sequence[Summary]) -> dict[str, Summary]:
        trials = ((summary, [*summary.good_trials, *summary.failed_trials]) for summary in side)
        return {
            own[0].conditions["full_name"]: s for s, own in trials if own and "full_name" in own[0].conditions
        }

    in_a, in_b = index(side_a), index(side_b)
    pairs = [(summary, in_b[name]) for name, summary in in_a.items() if name in in_b]
    return pairs if any(a.case.title != b.case.title for a, b in pairs) else []


def _match_titles(side_a: Sequence[Summary], side_b: Sequence[Summary]) -> _Pairs:
    def index(side: Sequence[Summary]) -> dict[str, Summary]:
        exact = {s.case.title: s for s in side if s.case.title is not None}
        # Titles are normalised, because macOS spells the accents in file names as separate characters.
        composed = {unicodedata.normalize("NFC", title): summary for title, summary in exact.items()}
        return composed if len(composed) == len(exact) else exact

    index_b = index(side_b)
    return [(summary, index_b[title]) for title, summary in index(side_a).items() if title in index_b]


def _match_anywhere(side_a: Sequence[Summary], side_b: Sequence[Summary], ignore: Collection[str]) -> _Pairs:
    attempts = (_match(side_a, side_b, [*ignore, *place_axes]) for place_axes in _PLACE_AXES)
    return next(filter(None, attempts), [])


def _version(summary: Summary) -> object:
    """Returns asv's hash of the benchmark's code, or None for any other case."""
    is_imported = summary.case.title is not None
    return summary.good_trials[0].conditions.get(_VERSION) if is_imported and summary.good_trials else None


def _of_same_code(pairs: _Pairs) -> tuple[_Pairs, list[Notice]]:
    """Returns the pairs whose benchmark has the same code on both sides, and warnings about the others."""
    kept: _Pairs = []
    changed: dict[str, list[str]] = {}
    for a, b in pairs:
        if None in (_version(a), _version(b)) or _version(a) == _version(b):
            kept.append((a, b))
        else:
            changed.setdefault(b.case.name.partition("(")[0], []).append(b.case.name)
    return kept, [Kind.BENCHMARK_CHANGED(cases, name=name) for name, cases in changed.items()]


def nothing_in_common(side_a: Sequence[Summary], side_b: Sequence[Summary], hint: str = "") -> UsageError:
    def examples(side: Sequence[Summary]) -> str:
        names = [s.case.name + (" (skipped)" if s.status == "skipped" else "") for s in side[:3]]
        return ", ".join(names) + (f" and {len(side) - 3} more" if len(side) > 3 else "")

    return UsageError(
        f"no case ran on both sides{hint}\n  A has {examples(side_a)}\n  B has {examples(side_b)}"
    )


def _identity(case: Case) -> dict[str, Any]:
    return {"suite": case.suite, **{axis: value for axis, value in case.params.items() if value is not None}}


def _index(side: Sequence[Summary], without: Collection[str]) -> dict[object, Summary] | None:
    """Indexes the cases by all axes but those in `without`. It returns None if two cases would become one."""
    index: dict[object, Summary] = {
        point_key({axis: v for axis, v in _identity(summary.case).items() if axis not in without}): summary
        for summary in side
    }
    return index if len(index) == len(side) else None


def _match(side_a: Sequence[Summary], side_b: Sequence[Summary], without: Collection[str]) -> _Pairs:
    index_a, index_b = _index(side_a, without) or {}, _index(side_b, without) or {}
    return [(summary, index_b[key]) for key, summary in index_a.items() if key in index_b]


def _differences(pairs: Sequence[tuple[Summary, Summary]], axes: Sequence[str]) -> dict[str, tuple[str, str]]:
    identities = [(_identity(a.case), _identity(b.case)) for a, b in pairs]

    def values(axis: str, side: int) -> str:
        return ", ".join(dict.fromkeys(value_text(both[side].get(axis, "unstated")) for both in identities))

    return {
        axis: (values(axis, 0), values(axis, 1))
        for axis in axes
        if any(value_key(a.get(axis)) != value_key(b.get(axis)) for a, b in identities)
    }


def _hint(
    side_a: Sequence[Summary], side_b: Sequence[Summary], axes: Sequence[str], ignore: Collection[str]
) -> str:
    for axis in axes:
        if _match_anywhere(side_a, side_b, [*ignore, axis]):
            return f"; to pair cases that differ in {axis}, add --ignore {shell.quote(axis)}"
    if side_a[0].case.title is None or side_b[0].case.title is None:
        return ""
    return f"; to pair cases under other names, add --rename {_likely_rule(side_a, side_b)}"


def _likely_rule(side_a: Sequence[Summary], side_b: Sequence[Summary]) -> str:
    """Suggests a rule for --rename: the part in which the first names differ, if it pairs most others too."""
    names = [side[0].case.name for side in (side_a, side_b)]
    start, end = shared_ends(names)
    old, new = (name[len(start) : len(name) - len(end)] for name in names)
    names_b = {summary.case.name for summary in side_b}
    explained = sum(summary.case.name.replace(old, new) in names_b for summary in side_a)
    is_likely = old and "-" not in (old[:1], new[:1]) and 2 * explained > min(len(side_a), len(side_b))
    return shell.join([old, new]) if is_likely else "OLD NEW"
