"""Turns a command's parsed flags into the options of an experiment."""

from argparse import Namespace
from dataclasses import replace

from benchctl.common.errors import UsageError
from benchctl.spec.grammar import values_of
from benchctl.spec.operands import parse_operand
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
        values[name] = [parse_operand(word) for word in values.get(name, ())]
    if values.get("sides"):
        values["sides"] = _one_override_per_side(values["sides"])
    return ExperimentOptions.from_flags(values)


def _one_override_per_side(text: str) -> list[Override]:
    if not (override := Override.parse(text)).value:
        raise UsageError(f"--sides takes KEY=A,B,..., not {text!r}")
    return [replace(override, value=value) for value in values_of(override)]
