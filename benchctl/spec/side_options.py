"""Works out from a command's options which sides it has, and what each of them gets."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from benchctl.common.errors import UsageError
from benchctl.common.observer import Observer
from benchctl.spec.experiment import SideOptions, side_names
from benchctl.spec.inputs import with_inputs
from benchctl.spec.keys import KEYS
from benchctl.spec.operands import Operand, arguments_of, overrides_among, target_among
from benchctl.spec.options import ExperimentOptions, SideFlags
from benchctl.spec.overrides import Override
from benchctl.spec.targets import (
    COMMAND_AXIS,
    CallableTarget,
    CommandTarget,
    CompiledTarget,
    PathsTarget,
    Target,
)


def lone_side(options: ExperimentOptions, suite_axes: Collection[str], observer: Observer) -> SideOptions:
    arguments = arguments_of(options.operands, options.inputs)
    overrides = overrides_among(options.operands, arguments, suite_axes, observer)
    return with_inputs([_side(options, target_among(options.operands), overrides)], options)[0]


def compared_sides(
    options: ExperimentOptions, suite_axes: Collection[str], observer: Observer
) -> tuple[list[SideOptions], list[str]]:
    """Returns the sides of `ab`, and the axes that set them apart."""
    shared, side_flags = _distributed(options)
    # The arguments are those of all sides' targets, so that a word means the same on each side.
    own_operands = [operand for flags in side_flags for operand in flags.operands]
    arguments = arguments_of([*shared, *own_operands], options.inputs)
    shared_target = target_among(shared)
    shared_overrides = overrides_among(shared, arguments, suite_axes, observer)
    sides, varied_axes = [], []
    for name, flags, label in zip(side_names(), side_flags, _labels(side_flags), strict=False):
        target = target_among(flags.operands)
        overrides = overrides_among(flags.operands, arguments, suite_axes, observer)
        _refuse_shared_keys(name, overrides)
        varied_axes += _varied_axes(target, overrides)
        # A side's own target and its own suite each take the place of whichever of those is shared.
        replaced = {override.key for override in overrides} | ({"suite"} if target else set())
        kept = [override for override in shared_overrides if override.key not in replaced]
        side = _side(options, target if "suite" in replaced else shared_target, [*kept, *overrides])
        sides.append(
            replace(
                side,
                name=name,
                label=label,
                revision=flags.revision,
                python=flags.python or side.python,
                variables=dict(flags.variables),
                requirements=tuple(flags.requirements),
            )
        )
    return with_inputs(sides, options), list(dict.fromkeys(varied_axes))


def _side(options: ExperimentOptions, target: Target | None, overrides: Sequence[Override]) -> SideOptions:
    if options.pytest_args:
        if type(target) is not PathsTarget:
            raise UsageError("the words after -- are for pytest, and go with files or folders of benchmarks")
        target = PathsTarget(target.paths, tuple(options.pytest_args))
    return SideOptions(
        named_target=target,
        overrides=tuple(overrides),
        select=options.k,
        cases=tuple(options.case),
        revision=options.rev,
        python=options.python,
        build=options.build,
        # Benchmarks that are compiled with the code could not be taken from another revision.
        benchmarks_from="revision" if isinstance(target, CompiledTarget) else options.benchmarks_from,
    )


def _distributed(options: ExperimentOptions) -> tuple[list[Operand], list[SideFlags]]:
    """Returns the shared operands and each side's flags. Several targets make a side each."""
    side_flags = [options.a, options.b]
    targets = [operand for operand in options.operands if isinstance(operand, CallableTarget | CommandTarget)]
    if len(targets) > 1 and options.sides:
        raise UsageError("several targets are the sides already; --sides goes with one")
    if len(options.sides) == 1:
        raise UsageError(f"--sides takes two values or more, as in --sides {options.sides[0]},...")
    one_each: Sequence[Operand] = options.sides or (targets if len(targets) > 1 else [])
    if not one_each:
        return list(options.operands), side_flags
    if len(one_each) > len(side_flags):
        if any(flags != SideFlags() for flags in side_flags):
            raise UsageError("the flags that begin with --a and --b are for two sides")
        side_flags = [SideFlags()] * len(one_each)
    shared = [operand for operand in options.operands if options.sides or operand not in one_each]
    return shared, [
        replace(flags, operands=(operand, *flags.operands))
        for flags, operand in zip(side_flags, one_each, strict=True)
    ]


def _labels(side_flags: Sequence[SideFlags]) -> list[str]:
    has_revisions = any(flags.revision for flags in side_flags)
    labels = []
    for flags in side_flags:
        code = flags.revision or ("the working tree" if has_revisions else None)
        if code and code.endswith("..."):
            code = f"the merge base with {code.removesuffix('...')}"
        variables = (f"{name}={value}" for name, value in flags.variables.items())
        parts = [code, flags.python, *flags.requirements, *variables, *map(str, flags.operands)]
        labels.append(" ".join(filter(None, parts)) or "the default")
    # Among more than two sides the label is all that tells them apart, so it must be unique.
    if len(labels) > 2 and len(set(labels)) < len(labels):
        return [f"{name}: {label}" for name, label in zip(side_names(), labels, strict=False)]
    return labels


def _refuse_shared_keys(side_name: str, overrides: Sequence[Override]) -> None:
    for override in overrides:
        if override.key in KEYS and KEYS[override.key].is_shared:
            word = f"{override.key}={override.value}"
            raise UsageError(
                f"{override.key} holds for both sides; give {word} without --{side_name.lower()}"
            )


def _varied_axes(target: Target | None, overrides: Sequence[Override]) -> list[str]:
    """Cases are paired across whatever a side sets for itself, and so are never paired with themselves."""
    keys = {override.key for override in overrides}
    axes = [override.axis for override in overrides if override.axis]
    if target or "suite" in keys:
        axes.append("suite")
    if isinstance(target, CommandTarget):
        axes.append(COMMAND_AXIS)
    if "backend" in keys:
        return [*axes, "backend", "device"]
    return [*axes, "device"] if "device" in keys else axes
