"""`benchctl compare`: a verdict on each case of two results."""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path

from benchctl.analysis.advice import settling_arguments
from benchctl.analysis.comparison import Comparison, compare, gate_failures, memory_gate_failures
from benchctl.analysis.pairing import renamed
from benchctl.cli.catalog import Catalog, find_catalog
from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.options import Parser, add_config_dir, add_output_options, percentage
from benchctl.cli.output import emit
from benchctl.errors import UsageError
from benchctl.formats.reading import read_result
from benchctl.records import Run
from benchctl.views.comment import pull_request_comment
from benchctl.views.comparison import comparison_json, comparison_table
from benchctl.views.progress import say, warn

_DEFAULT_THRESHOLD = 0.02


def main(arguments: Sequence[str]) -> int:
    parser = Parser("compare", "Give a verdict on each case that two results share.")
    add = parser.add_argument
    add("a", metavar="A", type=Path, help="the baseline: a run's or sweep's folder, or a file")
    add("b", metavar="B", type=Path, help="the candidate")
    rule = ("OLD", "NEW")
    add("--rename", nargs=2, action="append", default=[], metavar=rule, help="read OLD in A's names as NEW")
    add_verdict_options(parser)
    options = parser.parse_args(arguments)
    a, b = _read_both(options.a, options.b, find_catalog(options.config_dir))
    comparison = comparison_of(renamed(a, options.rename), b, options)
    settling = settling_arguments(a, b, comparison)
    command = settling and ["benchctl", "ab", *settling, *_carried_options(options)]
    return deliver(comparison, [str(options.a), str(options.b)], command, options)


def add_verdict_options(parser: Parser) -> None:
    add = parser.add_argument
    matters = "the least change that matters (2%%)"
    add("--threshold", type=percentage, default=_DEFAULT_THRESHOLD, metavar="P", help=matters)
    add("--memory-threshold", type=percentage, metavar="P", help="exit 1 if a peak of memory grew by more")
    add("--fail-on-regression", action="store_true", help="exit 1 if a case is slower, or fails only in B")
    add("--strict", action="store_true", help="the same, and also if one is unclear, or missing in B")
    add("--ignore", action="append", default=[], metavar="AXIS", help="pair cases that differ in this axis")
    add_output_options(parser)
    add_config_dir(parser)


def comparison_of(a: Run, b: Run, options: argparse.Namespace) -> Comparison:
    metric = options.metric or a.metric or b.metric or "seconds"
    return compare(a, b, metric, options.threshold, options.ignore, options.memory_threshold)


def deliver(
    comparison: Comparison, names: Sequence[str], command: Sequence[str] | None, options: argparse.Namespace
) -> int:
    """Print the comparison and apply the gate. `command` would settle the unclear cases."""
    settling, table = shlex.join(command) if command else None, comparison_table(comparison, *names)
    is_gated = options.fail_on_regression or options.strict
    failures = gate_failures(comparison, options.strict) if is_gated else []
    failures += memory_gate_failures(comparison, options.strict)
    if options.format == "markdown":
        print(pull_request_comment(comparison, table, settling, failures), flush=True)
        for warning in comparison.warnings:
            warn(warning)
    else:
        emit(options.format, comparison_json(comparison, settling), lambda: [table], comparison.warnings)
    if settling:
        say(f"To settle what is unclear: {settling}")
    for failure in failures:
        say(f"gate: {failure}")
    return ExitCode.GATE_FAILED if failures else ExitCode.DONE


def _carried_options(options: argparse.Namespace) -> list[str]:
    threshold = None if options.threshold == _DEFAULT_THRESHOLD else f"{100 * options.threshold:g}%"
    given = [("--config-dir", options.config_dir), ("--metric", options.metric), ("--threshold", threshold)]
    given += [("--ignore", axis) for axis in options.ignore]
    return [word for flag, value in given if value for word in (flag, value)]


def _read_both(path_a: Path, path_b: Path, catalog: Catalog) -> list[Run]:
    """If one side cannot be read, the error still says what the other holds."""
    runs: list[Run] = []
    lines: list[str] = []
    for name, path in (("A", path_a), ("B", path_b)):
        try:
            runs.append(read_result(path, catalog.formats()))
        except UsageError as error:
            lines.insert(0, f"{name}: {error}")
        else:
            lines.append(f"{name}, {path}, has {runs[-1].trials[0].case.name}")
    if len(runs) < 2:
        raise UsageError("\n  ".join(lines))
    return runs
