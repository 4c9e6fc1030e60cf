"""`ab`: sides that take turns for a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from benchctl.commands.compare import Criteria
from benchctl.config.app import App
from benchctl.config.definitions import definition_of
from benchctl.config.grammar import translate
from benchctl.config.overrides import Override
from benchctl.config.shorthand import Word, arguments_of, spelled_out
from benchctl.engine.experiment import Experiment, measure
from benchctl.engine.stopping import TimeBudget
from benchctl.errors import UsageError
from benchctl.notices import Kind, Notice
from benchctl.observer import Observer
from benchctl.sides import revisions
from benchctl.sides.side import Side, SideSpec, opened_sides
from benchctl.storage.folder import refuse_unusable
from benchctl.target import Target

_SHARED_KEYS = ("out", "seed", "repeats", "resume")


@dataclass(frozen=True)
class TypedSide:
    """What was said of one side alone."""

    name: str
    words: Sequence[Word]
    revision: str | None = None
    python: str | None = None

    def label(self, other: "TypedSide") -> str:
        words = (
            word.name if isinstance(word, Target) and word.is_handed_over else word for word in self.words
        )
        tree = "the working tree" if other.revision and not self.revision else self.revision
        return " ".join(map(str, filter(None, [tree, self.python, *words]))) or "the default"


@dataclass(frozen=True)
class Measured:
    folder: Path
    labels: list[str]
    warnings: list[Notice]


def ab(
    app: App,
    shared: Sequence[Word],
    typed: Sequence[TypedSide],
    budget_s: float,
    build: str | None,
    criteria: Criteria,
    observer: Observer,
) -> Measured:
    shared, typed = _with_targets_dealt(shared, typed)
    # Of both sides, so that a word means the same on each.
    arguments = arguments_of([*shared, *(word for side in typed for word in side.words)])
    common = spelled_out(shared, arguments, observer)
    own = [spelled_out(side.words, arguments, observer) for side in typed]
    compose = cache(app.job_config)  # Two revisions have the same overrides.
    specs = [_spec(side, common, overrides, compose) for side, overrides in zip(typed, own, strict=True)]
    refuse_unusable(out := translate(common, is_sweep=False).out)
    rule = TimeBudget(max(spec.settings.repeats for spec in specs), budget_s)
    with opened_sides(specs, app.catalog, build, observer) as sides:
        title, varied = f"ab {sides[0].settings.suite.name}", _varied([o for side in own for o in side])
        experiment = Experiment(
            title, sides, rule, out, varied, criteria.ignore, False, criteria.check_outputs
        )
        folder = measure(experiment, observer)
        warnings = [side.origins.warning for side in sides if side.origins and side.origins.warning]
        warnings = [*(warnings or _sameness(*sides)), *_unlike_defaults(*sides)]
    return Measured(folder, [typed[0].label(typed[1]), typed[1].label(typed[0])], warnings)


def _with_targets_dealt(
    shared: Sequence[Word], typed: Sequence[TypedSide]
) -> tuple[list[Word], list[TypedSide]]:
    """Two targets are A and B."""
    if len(targets := [word for word in shared if isinstance(word, Target)]) > 2:
        raise UsageError(f"ab compares two functions, not {len(targets)}")
    if len(targets) < 2:
        return list(shared), list(typed)
    dealt = [
        TypedSide(s.name, [t, *s.words], s.revision, s.python) for s, t in zip(typed, targets, strict=True)
    ]
    return [word for word in shared if word not in targets], dealt


def _spec(
    side: TypedSide,
    common: Sequence[Override],
    own: Sequence[Override],
    compose: Callable[[tuple[Override, ...]], dict[str, Any]],
) -> SideSpec:
    for override, word in zip(own, side.words, strict=True):
        if override.key in _SHARED_KEYS:
            raise UsageError(
                f"{override.key} holds for both sides; give {word} without --{side.name.lower()}"
            )
    kept = [override for override in common if override.subject not in {o.subject for o in own}]
    if (typed := translate([*kept, *own], is_sweep=False)).is_sweep:
        raise UsageError("ab makes no sweep; list an axis' values, as in suite.grid.n=1,2")
    if (config := compose(tuple(typed.for_hydra))).get("resume"):
        raise UsageError("ab cannot resume, since its sides must be measured together; run it again")
    return SideSpec(config, typed.for_hydra, side.name, side.revision, side.python)


def _varied(own: Sequence[Override]) -> list[str]:
    """Cases are paired across whatever --a and --b set, and so never with themselves."""
    keys = {override.subject for override in own}
    keys |= {"device"} if "backend" in keys else set()
    return [*(override.axis for override in own if override.axis), *keys & {"suite", "backend", "device"}]


def _sameness(a: Side, b: Side) -> list[Notice]:
    if (a.spec.config, a.env.python) != (b.spec.config, b.env.python):
        return []
    if not (a.spec.revision or b.spec.revision):
        return [Kind.SAME_SIDES()]
    commits = [side.environment.get("git_commit") for side in (a, b)]
    return [] if revisions.differ(revisions.working_tree(), commits) else [Kind.SAME_TREES()]


def _unlike_defaults(a: Side, b: Side) -> Iterator[Notice]:
    in_a, in_b = _defaults(a), _defaults(b)
    for name, default in in_a.items():
        if in_b.get(name, default) != default:
            yield Kind.UNLIKE_DEFAULTS(name=name, a=default, b=in_b[name])


def _defaults(side: Side) -> dict[str, str]:
    """Those of the target's arguments that no axis sets, as source text."""
    found = definition_of(side.target, side.file)
    arguments = found.arguments.items() if found else ()
    return {name: text for name, text in arguments if text and side.settings.suite.grid.get(name) is None}
