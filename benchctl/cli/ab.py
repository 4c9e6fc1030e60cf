"""`benchctl ab`."""

import math
import shlex
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from benchctl.cli.compare import criteria_of, deliver
from benchctl.cli.words import words_of
from benchctl.commands.ab import TypedSide, ab
from benchctl.commands.compare import compare
from benchctl.config.app import hydra_app
from benchctl.config.catalog import find_catalog
from benchctl.config.overrides import Override
from benchctl.config.settings import seconds
from benchctl.config.shorthand import parse_word
from benchctl.formats.folders import read_folder
from benchctl.sides.snapshots import Making
from benchctl.views.progress import Terminal, say


def main(options: Namespace) -> int:
    budget_s, shared = seconds("--budget", options.budget), words_of(options)
    sides, making = (
        [_side(name, vars(options)) for name in "ab"],
        Making(options.build, options.benchmarks_from),
    )
    with hydra_app(find_catalog(options.config_dir)) as app:
        measured = ab(app, shared, sides, budget_s, making, criteria_of(options), Terminal())
    say(f"Saved in {measured.folder}\n")
    a, b = (read_folder(measured.folder / name) for name in "ab")
    found = compare(a, b, measured.labels, criteria_of(options), measured.warnings)
    wants_more = any(o.verdict == "unclear" and o.pair_count for o in found.comparison.outcomes)
    settling = _with_more_budget(options.arguments, budget_s) if wants_more else None
    # A case that fails only in A is most often one that B has fixed or added.
    fails_in_b = any(trial.status == "failed" for trial in b.trials)
    return deliver(replace(found, settling=settling), options.format, fails_in_b)


def _side(name: str, given: dict[str, Any]) -> TypedSide:
    revision, python, variables, requirements = (
        given[f"{name}_{flag}"] for flag in ("rev", "python", "env", "with")
    )
    return TypedSide(
        name.upper(), list(map(parse_word, given[name])), revision, python, dict(variables), requirements
    )


def _with_more_budget(arguments: Sequence[str], budget_s: float) -> str:
    """Four times the budget halves the interval."""
    kept = [
        word
        for word, before in zip(arguments, ["", *arguments], strict=False)
        if before != "--budget" and Override.parse(word).key not in ("--budget", "out", "run.out")
    ]
    return shlex.join(["benchctl", "ab", *kept, "--budget", f"{math.ceil(4 * budget_s)}s"])
