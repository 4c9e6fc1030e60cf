"""Says why cases were measured, and how many were not because the change cannot reach them."""

from collections.abc import Iterator, Sequence

from benchctl.analysis.outcome import Outcome
from benchctl.views.units import counted

_MOST_NAMED = 3
_SENTENCES = {
    "call": "{cases} run{s} {names}, which changed",
    "path": "{cases} may run {names}, which changed, on a path that a brief run did not take",
    "import": "{cases} may depend on {names}, which changed and is used on import",
    "module": "{cases} import{s} {names}, which changed outside of functions",
    "file": "{cases} read{s} {names}, which changed",
    "beside": "{cases} use{s} the package that holds {names}, which changed",
    "unknown": "{cases} may be affected, since {names}",
}


def reach_notes(outcomes: Sequence[Outcome]) -> Iterator[str]:
    groups: dict[tuple[str, str], list[tuple[str, ...]]] = {}
    for reach in filter(None, (outcome.b.reach for outcome in outcomes)):
        groups.setdefault((reach.kind, reach.names[0] if reach.kind == "unknown" else ""), []).append(
            reach.names
        )
    for (kind, why), names in groups.items():
        if kind in _SENTENCES:
            cases = f"{len(names)} of {len(outcomes)} cases" if len(outcomes) > 1 else "the case"
            listed = why or _either(list(dict.fromkeys(name for own in names for name in own)))
            yield _SENTENCES[kind].format(cases=cases, s="s" if len(names) == 1 else "", names=listed)
    if count := sum(outcome.verdict == "unaffected" for outcome in outcomes):
        yield f"unaffected: the change cannot reach {counted(count, 'case')}; --all measures every case"


def _either(names: Sequence[str]) -> str:
    shown = [f"`{name}`" for name in names[:_MOST_NAMED]]
    *others, last = shown if len(names) == len(shown) else [*shown, f"{len(names) - len(shown)} more"]
    return f"{', '.join(others)} or {last}" if others else last
