"""Turns a command's parsed flags into the options of an experiment."""

from argparse import Namespace
from dataclasses import replace

from benchctl.cli.configured import default_targets
from benchctl.common.errors import UsageError
from benchctl.sides.interpreters import find_project_python
from benchctl.spec.catalog import Catalog, find_catalog
from benchctl.spec.commands import COMMAND_FLAGS
from benchctl.spec.operands import Operand, parse_inputs, parse_operand, parse_operands
from benchctl.spec.options import ExperimentOptions
from benchctl.spec.overrides import Override
from benchctl.spec.secrets import HIDDEN


def experiment_options(flags: Namespace) -> ExperimentOptions:
    if any(HIDDEN in word for word in (*flags.arguments, *flags.pytest_args)):
        raise UsageError(
            f"{HIDDEN}> stands for a secret that benchctl has not kept; type the value in its place"
        )
    values = dict(vars(flags))
    for name in ("operands", "a", "b"):
        values[name] = [operand for word in values.get(name, ()) for operand in parse_operands(word)]
    if values.get("inputs"):
        values["inputs"] = parse_inputs(values["inputs"])
    if values.get("sides"):
        values["sides"] = _one_override_per_side(values["sides"])
    operands = [*values["operands"], *values["a"], *values["b"], *(values.get("sides") or ())]
    is_resumed_run = "multirun" in values and any(map(_asks_to_resume, operands))
    # A run that is resumed has its target in its folder.
    if is_resumed_run or any(map(_names_target, operands)):
        if flags.is_cmd_configured:
            values |= dict.fromkeys(COMMAND_FLAGS)
    elif not values.get("cmd"):
        values["operands"][:0] = map(parse_operand, default_targets(flags))
    return ExperimentOptions.from_flags(values)


def project_catalog(flags: Namespace) -> Catalog:
    return replace(find_catalog(flags.config_dir), project_python=find_project_python())


def _names_target(operand: Operand) -> bool:
    return not isinstance(operand, Override) or operand.key in ("suite", "suite._target_")


def _asks_to_resume(operand: Operand) -> bool:
    is_key = isinstance(operand, Override) and operand.key in ("resume", "run.resume")
    return is_key and not str(operand).lower().endswith("=false")


def _one_override_per_side(text: str) -> list[Override]:
    from benchctl.spec.grammar import values_of  # It loads Hydra, which `list` does without.

    if not (override := Override.parse(text)).value:
        raise UsageError(f"--sides takes KEY=A,B,..., not {text!r}")
    return [replace(override, value=value) for value in values_of(override)]
