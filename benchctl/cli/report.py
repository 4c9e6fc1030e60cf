"""`benchctl report`: one self-contained page of plots."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchctl.analysis.comparison import compare
from benchctl.analysis.pairing import renamed
from benchctl.analysis.summary import summarise
from benchctl.backends.extras import require
from benchctl.cli.catalog import Catalog, find_catalog
from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.options import Parser, add_config_dir, percentage
from benchctl.cli.show import own_tables, warnings_of
from benchctl.errors import Skip, UsageError
from benchctl.formats.reading import read_result
from benchctl.storage.folder import write_whole, writing_to
from benchctl.views.comparison import comparison_table
from benchctl.views.progress import say, warn
from benchctl.views.report import sizes
from benchctl.views.report.distribution import distributions
from benchctl.views.report.environment import environment
from benchctl.views.report.figure import Result, Section
from benchctl.views.report.order import in_order
from benchctl.views.report.ratios import ratios
from benchctl.views.report.scaling import against_size
from benchctl.views.result import result_table


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    _require_extra()
    from benchctl.views.report.page import page

    _refuse_overwriting(options.output, options.results)
    catalog = find_catalog(options.config_dir)
    runs = {str(path): read_result(path, catalog.formats()) for path in options.results}
    results = [Result(name, run, summarise(run)) for name, run in runs.items()]
    sizes.check_choices([s for result in results for s in result.summaries], options.x, options.series)
    sections, warnings = _sections(results, catalog, options)
    with writing_to(options.output):
        options.output.parent.mkdir(parents=True, exist_ok=True)
    write_whole(options.output, page(", ".join(runs), warnings, sections))
    for warning in warnings:
        warn(warning)
    say(f"Saved in {options.output}")
    return ExitCode.DONE


def _parser() -> Parser:
    parser = Parser("report", "Draw results as one HTML page that works offline.")
    add = parser.add_argument
    add("results", metavar="RESULT", type=Path, nargs="+", help="later ones are compared with the first")
    add("-o", "--output", metavar="FILE.html", type=Path, default=Path("report.html"), help="(report.html)")
    add("--x", metavar="AXIS", help="the axis or metric that is the size (the likeliest)")
    add("--series", metavar="AXIS", help="draw a line for each value of this axis (backends and variants)")
    add("--threshold", type=percentage, default=0.02, metavar="P", help="as for compare (2%%)")
    add("--ignore", action="append", default=[], metavar="AXIS", help="as for compare")
    add("--rename", action="append", default=[], nargs=2, metavar=("OLD", "NEW"), help="as for compare")
    add_config_dir(parser)
    return parser


def _require_extra() -> None:
    try:
        for module in ("jinja2", "plotly"):
            require(module, "report", "report")
    except Skip as missing:
        raise UsageError(str(missing)) from None


def _refuse_overwriting(output: Path, results: Sequence[Path]) -> None:
    """An earlier page may be replaced. Anything else there is likely a result, named by mistake."""
    with writing_to(output):
        if output.is_dir():
            raise UsageError(f"{output} is a folder; name a file, as in -o {output / 'report.html'}")
        is_page = output.suffix.lower() in (".html", ".htm")
        if output.exists() and (not is_page or output.resolve() in map(Path.resolve, results)):
            raise UsageError(
                f"{output} exists and is not a page, so it is not overwritten; choose another -o"
            )


def _sections(
    results: Sequence[Result], catalog: Catalog, options: argparse.Namespace
) -> tuple[list[Section], list[str]]:
    own_warnings = {result.name: warnings_of(result.run, result.summaries) for result in results}
    warnings = [
        f"{name}: {text}" if len(results) > 1 and name not in text else text
        for name, texts in own_warnings.items()
        for text in texts
    ]
    said = [text for texts in own_warnings.values() for text in texts]
    sections = []
    for other in results[1:]:
        section, found = _comparison(results[0], other, options)
        sections.append(section)
        warnings += [text for text in found if not any(text.endswith(own) for own in said)]
    time_metrics = [result.run.metric for result in results if result.run.metric != "memory_bytes"]
    sections += [
        against_size(results, "Time", [*filter(None, time_metrics), "seconds"], options.x, options.series),
        against_size(results, "Memory", ["peak_extra_bytes", "memory_bytes"], options.x, options.series),
        distributions(results),
        in_order(results),
        *(_figures_of(result, catalog) for result in results),
        environment(results),
    ]
    return sections, list(dict.fromkeys(warnings))


def _comparison(a: Result, b: Result, options: argparse.Namespace) -> tuple[Section, Sequence[str]]:
    metric = a.run.metric or b.run.metric or "seconds"
    try:
        comparison = compare(renamed(a.run, options.rename), b.run, metric, options.threshold, options.ignore)
    except UsageError as error:
        if options.ignore or options.rename:
            raise
        # Results of different suites still make a page.
        return Section(f"{b.name} over {a.name}", [str(error)]), [f"{b.name} is not compared: {error}"]
    table = comparison_table(comparison, a.name, b.name)
    return replace(ratios(comparison, a.name, b.name), tables=[table]), comparison.warnings


def _figures_of(result: Result, catalog: Catalog) -> Section:
    table = result_table(result.run, result.summaries, result.run.metric or "seconds")
    return Section(f"Cases of {result.name}", [], tables=[table, *own_tables(result.run, catalog)])
