"""`ab`: sides that take turns."""

import filecmp
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from benchctl.commands.compare import Criteria
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind, Notice
from benchctl.common.observer import Observer
from benchctl.common.target import Target
from benchctl.engine import tuning
from benchctl.engine.experiment import Experiment, measure
from benchctl.engine.stopping import StoppingRule, WhenKnown
from benchctl.sides import git
from benchctl.sides.opening import opened_sides
from benchctl.sides.side import Side, SideSpec
from benchctl.sides.snapshots import Making
from benchctl.spec.definitions import definition_of
from benchctl.spec.grammar import translate
from benchctl.spec.hydra_app import App
from benchctl.spec.overrides import Override
from benchctl.spec.shorthand import Command, Word, arguments_of, spelled_out
from benchctl.storage.folder import refuse_unusable, side_names

_DEFAULT_LABEL = "the default"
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
            or _DEFAULT_LABEL
        )


@dataclass(frozen=True)
class Timing:
    budget_s: float | None = None
    max_time_s: float | None = None

    def rule(self, specs: Sequence[SideSpec], criteria: Criteria, family: int = 1) -> StoppingRule:
        least_rounds = max(spec.settings.repeats for spec in specs)
        if self.budget_s and self.max_time_s:
            raise UsageError(
                "--budget measures every case for its time, and --max-time stops early; choose one"
            )
        if self.budget_s:
            return StoppingRule(least_rounds, self.budget_s)
        is_patient = self.max_time_s or any("repeats" in spec.chosen_keys for spec in specs)
        return WhenKnown(
            least_rounds,
            metric=criteria.named_metric(),
            threshold=criteria.threshold,
            max_time_s=self.max_time_s,
            patience_s=math.inf if is_patient else tuning.PATIENCE_S,
            family=family,
        )


@dataclass(frozen=True)
class Measured:
    folder: Path
    labels: list[str]
    notices: list[Notice]


def ab(
    app: App,
    shared: Sequence[Word],
    typed: Sequence[TypedSide],
    timing: Timing,
    making: Making,
    criteria: Criteria,
    observer: Observer,
    profiles: bool = False,
) -> Measured:
    # Of all sides, so that a word means the same on each.
    arguments = arguments_of([*shared, *(word for side in typed for word in side.words)])
    common = spelled_out(shared, arguments, observer)
    own = [spelled_out(side.words, arguments, observer) for side in typed]
    compose, labels = cache(app.job_config), _labels(typed)  # Two revisions have the same overrides.
    specs = [
        replace(_spec(side, common, overrides, compose), label=label)
        for side, overrides, label in zip(typed, own, labels, strict=True)
    ]
    if profiles and any(Target(spec.settings.suite.target).is_command for spec in specs):
        raise UsageError("--profile looks into Python calls and GPU kernels, and not into a program")
    refuse_unusable(out := translate(common, is_sweep=False).out)
    rule = timing.rule(specs, criteria)
    # Now, since the working tree may change while the sides are measured.
    sameness = _sameness(*specs) if len(specs) == 2 else []
    with opened_sides(specs, app.catalog, making, observer) as sides:
        title, varied = f"ab {sides[0].settings.suite.name}", _varied([o for side in own for o in side])
        experiment = Experiment(
            title, sides, rule, out, varied, criteria.ignore, False, criteria.check_outputs, profiles
        )
        folder = measure(experiment, observer)
        notices = [] if any(side.origins and side.origins.doubt for side in sides) else sameness
        for later in sides[1:]:
            notices += [*_unlike_defaults(sides[0], later), *_edited(sides[0], later)]
    return Measured(folder, labels, notices)


def dealt(
    words: Sequence[Word], typed: Sequence[TypedSide], varied: Sequence[Override] = ()
) -> tuple[list[Word], list[TypedSide]]:
    """The shared words, and the sides: one for each of several targets, or for each of `varied`."""
    targets = [word for word in words if isinstance(word, Target | Command)]
    if len(targets) > 1 and varied:
        raise UsageError("several targets are the sides already; --sides goes with one")
    if len(varied) == 1:
        raise UsageError(f"--sides takes two values or more, as in --sides {varied[0]},...")
    if not (own := varied or (targets if len(targets) > 1 else ())):
        return list(words), list(typed)
    if len(own) > len(typed) and any(side.label([]) != _DEFAULT_LABEL for side in typed):
        raise UsageError("the flags that begin with --a and --b are for two sides")
    sides = (
        typed if len(own) == len(typed) else [TypedSide(name, []) for name in islice(side_names(), len(own))]
    )
    shared = [word for word in words if varied or not isinstance(word, Target | Command)]
    return shared, [replace(side, words=[word, *side.words]) for side, word in zip(sides, own, strict=True)]


def _labels(typed: Sequence[TypedSide]) -> list[str]:
    labels = [side.label(typed) for side in typed]
    is_ambiguous = len(set(labels)) < len(labels) > 2
    return [f"{s.name}: {text}" if is_ambiguous else text for s, text in zip(typed, labels, strict=True)]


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
    if replace(a, name=b.name, overrides=b.overrides, revision=b.revision, label=b.label) != b:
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
