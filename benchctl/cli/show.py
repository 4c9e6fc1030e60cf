"""`benchctl show`: one result as a table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchctl.analysis.baseline import speedups
from benchctl.analysis.cautions import cautions
from benchctl.analysis.summary import Summary, figure_names, summarise
from benchctl.cli.catalog import Catalog, find_catalog
from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.options import Parser, add_config_dir, add_output_options
from benchctl.cli.output import emit
from benchctl.errors import UsageError, describe, unknown
from benchctl.formats.reading import read_result
from benchctl.records import Run
from benchctl.views.growth import growth_tables
from benchctl.views.progress import warn
from benchctl.views.result import own_table, result_json, result_table
from benchctl.views.table import Table


def main(arguments: Sequence[str]) -> int:
    parser = Parser("show", "Print one result as a table.")
    parser.add_argument("result", type=Path, help="a run's folder, a sweep's folder, or a file")
    parser.add_argument(
        "--baseline", metavar="AXIS=VALUE", help="add speed-ups over the cases with this value"
    )
    add_output_options(parser)
    add_config_dir(parser)
    options = parser.parse_args(arguments)
    catalog = find_catalog(options.config_dir)
    run = read_result(options.result, catalog.formats())
    print_result(run, catalog, options.format, options.metric, options.baseline)
    return ExitCode.DONE


def print_result(
    run: Run, catalog: Catalog, style: str = "table", metric: str | None = None, baseline: str | None = None
) -> None:
    summaries, metric = summarise(run), metric or run.metric or "seconds"
    if metric != "seconds" and metric not in figure_names(summaries):
        raise unknown("metric", metric, figure_names(summaries))
    gains = None
    if baseline is not None:
        axis, equals, value = baseline.partition("=")
        if not equals:
            raise UsageError(f"--baseline takes AXIS=VALUE, not {baseline!r}")
        gains = speedups(summaries, axis, value, metric)
    warnings = warnings_of(run, summaries)
    emit(
        style,
        result_json(summaries, metric, gains, warnings, run=run),
        lambda: [
            result_table(run, summaries, metric, gains),
            *growth_tables(summaries, metric),
            *own_tables(run, catalog),
        ],
        warnings,
    )


def warnings_of(run: Run, summaries: Sequence[Summary]) -> list[str]:
    return [*run.warnings, *cautions(run, summaries)]


def own_tables(run: Run, catalog: Catalog) -> list[Table]:
    tables = []
    for suite in dict.fromkeys(case.suite for case in run.by_case() if case.title is None):
        good = replace(run, trials=[trial for trial in run.trials if trial.case.suite == suite]).good_part()
        try:
            summary = getattr(catalog.document_of(suite), "summary", None)
            if summary and good.trials and (rows := summary(good)):
                tables.append(own_table(rows))
        except Exception as error:  # The plugin's fault, which should not hide the main table.
            warn(f"suite {suite} could not make its own table: {describe(error)}")
    return tables
