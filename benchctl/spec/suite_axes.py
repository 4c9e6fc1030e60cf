"""Finds the axes of the suites that a command names, so that `n=4` can stand for `suite.grid.n=4`."""

from benchctl.spec.catalog import Catalog
from benchctl.spec.hydra_app import hydra_app
from benchctl.spec.keys import KEYS
from benchctl.spec.options import ExperimentOptions
from benchctl.spec.overrides import Override


def short_axes(options: ExperimentOptions, catalog: Catalog) -> set[str]:
    """Returns the typed keys that are an axis of every named suite, and mean nothing else in its config."""
    operands = [*options.operands, *options.a.operands, *options.b.operands, *options.sides]
    overrides = [operand for operand in operands if isinstance(operand, Override)]
    suites = [name for o in overrides if o.key == "suite" and o.value for name in o.value.split(",")]
    typed = {o.key for o in overrides if o.key.isidentifier()} - {"suite", *KEYS}
    if not (suites and typed):  # Composing a config is slow.
        return set()
    with hydra_app(catalog) as app:
        return typed.intersection(*map(app.unambiguous_axes, dict.fromkeys(suites)))
