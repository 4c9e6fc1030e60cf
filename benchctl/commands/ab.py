"""`ab`: sides that take turns for a time."""

import filecmp
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from benchctl.commands.compare import Criteria
from benchctl.config.app import App
from benchctl.config.definitions import definition_of
from benchctl.config.grammar import translate
from benchctl.config.overrides import Override
from benchctl.config.shorthand import Command, Word, arguments_of, spelled_out
from benchctl.engine.experiment import Experiment, measure
from benchctl.engine.stopping import TimeBudget
from benchctl.errors import UsageError
from benchctl.notices import Kind, Notice
from benchctl.observer import Observer
from benchctl.sides import git
from benchctl.sides.opening import opened_sides
from benchctl.sides.side import Side, SideSpec
from benchctl.sides.snapshots import Making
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
    variables: Mapping[str, str] = field(default_factory=dict)
    requirements: Sequence[str] = ()

    def label(self, others: Sequence["TypedSide"]) -> str:
        words = (
            word.name if isinstance(word, Target) and word.is_handed_over else word for word in self.words
        )
        tree = self.revision or ("the working tree" if any(other.revision for other in others) else None)
        variables = (f"{name}={value}" for name, value in self.variables.items())
        return (
            " ".join(map(str, filter(None, [tree, self.python, *self.requirements, *variables, *words])))
            or "the default"
        )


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
    making: Making,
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
    sameness = _sameness(*specs)  # Now, since the working tree may change while the sides are measured.
    with opened_sides(specs, app.catalog, making, observer) as sides:
        title, varied = f"ab {sides[0].settings.suite.name}", _varied([o for side in own for o in side])
        experiment = Experiment(
            title, sides, rule, out, varied, criteria.ignore, False, criteria.check_outputs
        )
        folder = measure(experiment, observer)
        has_doubt = any(side.origins and side.origins.doubt for side in sides)
        warnings = [*([] if has_doubt else sameness), *_unlike_defaults(*sides), *_edited(*sides)]
    return Measured(folder, [side.label(typed) for side in typed], warnings)


def _with_targets_dealt(
    shared: Sequence[Word], typed: Sequence[TypedSide]
) -> tuple[list[Word], list[TypedSide]]:
    """Two targets are A and B."""
    if len(targets := [word for word in shared if isinstance(word, Target | Command)]) > 2:
        raise UsageError(f"ab compares two functions, not {len(targets)}")
    if len(targets) < 2:
        return list(shared), list(typed)
    dealt = [replace(s, words=[t, *s.words]) for s, t in zip(typed, targets, strict=True)]
    return [word for word in shared if word not in targets], dealt


def _spec(
    side: TypedSide,
    common: Sequence[Override],
    own: Sequence[Override],
    compose: Callable[[tuple[Override, ...]], dict[str, Any]],
) -> SideSpec:
    for override in own:
        if override.key in _SHARED_KEYS:
            word = f"{override.key}={override.value}"
            raise UsageError(
                f"{override.key} holds for both sides; give {word} without --{side.name.lower()}"
            )
    kept = [override for override in common if override.subject not in {o.subject for o in own}]
    if (typed := translate([*kept, *own], is_sweep=False)).is_sweep:
        raise UsageError("ab makes no sweep; list an axis' values, as in suite.grid.n=1,2")
    if (config := compose(tuple(typed.for_hydra))).get("resume"):
        raise UsageError("ab cannot resume, since its sides must be measured together; run it again")
    return SideSpec(
        config, typed.for_hydra, side.name, side.revision, side.python, side.variables, side.requirements
    )


def _varied(own: Sequence[Override]) -> list[str]:
    """Cases are paired across whatever --a and --b set, and so never with themselves."""
    keys = {override.subject for override in own}
    keys |= {"device"} if "backend" in keys else set()
    return [*(override.axis for override in own if override.axis), *keys & {"suite", "backend", "device"}]


def _sameness(a: SideSpec, b: SideSpec) -> list[Notice]:
    if replace(a, name="", overrides=(), revision=None) != replace(b, name="", overrides=(), revision=None):
        return []
    if not (a.revision or b.revision):
        return [Kind.SAME_SIDES()]
    tree = git.working_tree()
    commits = [spec.revision and git.commit_of(tree, spec.revision) for spec in (a, b)]
    return [] if git.differ(tree, commits) else [Kind.SAME_TREES()]


def _edited(a: Side, b: Side) -> list[Notice]:
    """A function's file may be the code under test. If other code changed too, it is likely not."""
    if not (a.origins and b.origins and a.file and b.file and a.file.name == b.file.name):
        return []
    trees, files = (a.origins.own_tree, b.origins.own_tree), a.origins.own_files & b.origins.own_files
    changed = {trees[1] / f for f in files if not filecmp.cmp(trees[0] / f, trees[1] / f, shallow=False)}
    return [Kind.BENCHMARK_EDITED(file=b.file.name)] if b.file in changed and len(changed) > 1 else []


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
