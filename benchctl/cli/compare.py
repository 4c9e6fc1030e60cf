"""`benchctl compare`: a verdict on each case of two results."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchctl.analysis.comparison import compare, gate_failures
from benchctl.cli.catalog import Catalog, find_catalog
from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.options import Parser, add_config_dir, add_output_options, percentage
from benchctl.cli.output import emit
from benchctl.errors import UsageError
from benchctl.formats.reading import read_result
from benchctl.records import Run
from benchctl.views.comparison import comparison_json, comparison_table
from benchctl.views.progress import say


def main(arguments: Sequence[str]) -> int:
    parser = Parser("compare", "Give a verdict on each case that two results share.")
    parser.add_argument(
        "a", metavar="A", type=Path, help="the baseline: a run's or sweep's folder, or a file"
    )
    parser.add_argument("b", metavar="B", type=Path, help="the candidate")
    add_verdict_options(parser)
    options = parser.parse_args(arguments)
    a, b = _read_both(options.a, options.b, find_catalog(options.config_dir))
    return judge(a, b, str(options.a), str(options.b), options)


def add_verdict_options(parser: Parser) -> None:
    add = parser.add_argument
    add("--threshold", type=percentage, default=0.02, metavar="P", help="the least change that matters (2%%)")
    add("--fail-on-regression", action="store_true", help="exit 1 if a case is slower, or fails only in B")
    add("--strict", action="store_true", help="the same, and also if one is unclear, or missing in B")
    add("--ignore", action="append", default=[], metavar="AXIS", help="pair cases that differ in this axis")
    add_output_options(parser)
    add_config_dir(parser)


def judge(a: Run, b: Run, name_a: str, name_b: str, options: argparse.Namespace) -> int:
    comparison = compare(a, b, options.metric, options.threshold, options.ignore)
    emit(
        options.format,
        comparison_json(comparison),
        lambda: [comparison_table(comparison, name_a, name_b)],
        comparison.warnings,
    )
    failures = (
        gate_failures(comparison, options.strict) if options.fail_on_regression or options.strict else []
    )
    for failure in failures:
        say(f"gate: {failure}")
    return ExitCode.GATE_FAILED if failures else ExitCode.DONE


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
