"""Gives the sides their inputs: those of `--inputs`, or those in the file of the first side's module."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from benchctl.common.errors import UsageError
from benchctl.spec.definitions import definition_of, definitions, source_file
from benchctl.spec.experiment import SideOptions
from benchctl.spec.options import ExperimentOptions
from benchctl.spec.overrides import Override, last_value
from benchctl.spec.targets import CallableTarget, Target


def with_inputs(sides: Sequence[SideOptions], options: ExperimentOptions) -> list[SideOptions]:
    first = sides[0].named_target
    model = first if isinstance(first, CallableTarget) and _is_module(first) else None
    if model and not (options.inputs or "get_inputs" in definitions(source_file(model, ["."]))):
        model = None  # A workload class may have a method `forward` too.
    inputs = options.inputs or (model and CallableTarget(f"{model.place}:get_inputs"))
    if not inputs:
        if options.criteria.inputs_as_given:
            raise UsageError("--inputs-as-given goes with --inputs, or with torch modules")
        return list(sides)
    has_module = any(_is_module(side.named_target) for side in sides)
    changed = []
    for side in sides:
        if not isinstance(side.named_target, CallableTarget):
            raise UsageError("only a function or a torch module can be given inputs; name it as FILE.py:NAME")
        overrides = side.overrides
        if has_module and not last_value(overrides, "backend"):
            overrides = (*overrides, Override("backend", "torch"))
        target = structs.replace(side.named_target, inputs=inputs, model=model)
        changed.append(replace(side, named_target=target, overrides=overrides))
    return changed


def _is_module(target: Target | None) -> bool:
    if not isinstance(target, CallableTarget):
        return False
    definition = definition_of(target, source_file(target, ["."]))
    return bool(definition and definition.is_module)
