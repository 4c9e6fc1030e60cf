"""`benchctl ab`."""

import math
from argparse import Namespace
from dataclasses import replace
from typing import Any

from benchctl.analysis.comparison import Comparison
from benchctl.analysis.hints import case_flags
from benchctl.cli.compare import criteria_of, deliver
from benchctl.cli.words import without, words_of
from benchctl.commands.ab import Timing, TypedSide, ab, dealt
from benchctl.commands.compare import compare
from benchctl.common import shell
from benchctl.common.errors import UsageError
from benchctl.formats.folders import read_folder, side_folders
from benchctl.sides.snapshots import Making
from benchctl.spec.catalog import find_catalog
from benchctl.spec.grammar import values_of
from benchctl.spec.hydra_app import hydra_app
from benchctl.spec.overrides import Override
from benchctl.spec.settings import seconds
from benchctl.spec.shorthand import parse_word
from benchctl.views.progress import Terminal, say


def main(options: Namespace) -> int:
    timing, criteria = timing_of(options), criteria_of(options)
    sides = [_side(name, vars(options)) for name in "ab"]
    shared, sides = dealt(words_of(options), sides, _varied(options.sides) if options.sides else ())
    making = Making(options.build, options.benchmarks_from)
    with hydra_app(find_catalog(options.config_dir)) as app:
        measured = ab(app, shared, sides, timing, making, criteria, Terminal(), options.profile)
    say(f"Saved in {measured.folder}")
    runs = list(map(read_folder, side_folders(measured.folder)))
    found = compare(runs, measured.labels, criteria, measured.notices)
    wants_more = any(o.verdict == "unclear" and o.pair_count for o in found.comparison.outcomes)
    settling = _with_more_time(options, found.comparison) if wants_more else None
    # A case that fails only in A is most often one that B has fixed or added.
    fails_in_b = any(trial.status == "failed" for run in runs[1:] for trial in run.trials)
    return deliver(
        replace(found, settling=settling, says_failures=options.format != "table"), options.format, fails_in_b
    )


def timing_of(options: Namespace) -> Timing:
    given = {"--budget": options.budget, "--max-time": options.max_time}
    return Timing(*(seconds(flag, text) if text is not None else None for flag, text in given.items()))


def _varied(text: str) -> list[Override]:
    if not (override := Override.parse(text)).value:
        raise UsageError(f"--sides takes KEY=A,B,..., not {text!r}")
    return [replace(override, value=value) for value in values_of(override)]


def _side(name: str, given: dict[str, Any]) -> TypedSide:
    revision, python, variables, requirements = (
        given[f"{name}_{flag}"] for flag in ("rev", "python", "env", "with")
    )
    return TypedSide(
        name.upper(), list(map(parse_word, given[name])), revision, python, dict(variables), requirements
    )


def _with_more_time(options: Namespace, comparison: Comparison) -> str:
    """Four times as long halves the interval."""
    unclear = {o.a.case: o.a for o in comparison.outcomes if o.verdict == "unclear"}.values()
    spent_s = sum(trial.duration_s or 0 for summary in unclear for trial in summary.good_trials)
    chosen, budget_s = case_flags(comparison), timing_of(options).budget_s
    kept = without(options.arguments, "--budget", "--max-time", *["--case"] * bool(chosen))
    flag, time_s = ("--budget", budget_s) if budget_s else ("--max-time", spent_s)
    return shell.join(["benchctl", "ab", *kept, *chosen, flag, f"{math.ceil(4 * time_s)}s"])
