"""`benchctl report`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from benchctl.backends.extras import require
from benchctl.cli.compare import criteria_of
from benchctl.cli.exit_codes import ExitCode
from benchctl.commands.report import sections_of
from benchctl.commands.show import show
from benchctl.common.errors import Skip, UsageError
from benchctl.common.notices import Notice
from benchctl.formats.folders import read_history, side_folders
from benchctl.formats.reading import read_result
from benchctl.spec.catalog import find_catalog
from benchctl.storage.folder import write_whole, writing_to
from benchctl.views.history import ShownHistory
from benchctl.views.progress import Terminal, say, warn
from benchctl.views.report.figure import Section
from benchctl.views.report.trend import trend_sections


def main(options: Namespace) -> int:
    _require_extra()
    from benchctl.views.report.page import page

    _refuse_overwriting(options.output, options.results)
    sections, notices, findings = _sections(options)
    with writing_to(options.output):
        options.output.parent.mkdir(parents=True, exist_ok=True)
    write_whole(
        options.output,
        page(
            ", ".join(path.resolve().name for path in options.results),
            findings,
            [n.message for n in notices],
            sections,
        ),
    )
    for warning in notices:
        warn(warning)
    say(f"Saved in {options.output}")
    return ExitCode.DONE


def _sections(options: Namespace) -> tuple[list[Section], list[Notice], list[str]]:
    if len(options.results) == 1 and (history := read_history(options.results[0])):
        return trend_sections(ShownHistory(history)), ShownHistory(history).notices, []
    catalog, terminal = find_catalog(options.config_dir), Terminal()
    paths = [path for given in options.results for path in side_folders(given) or [given]]
    runs = [read_result(path, catalog.formats(terminal)) for path in paths]
    labels = [run.label or path.resolve().name for run, path in zip(runs, paths, strict=True)]
    names = labels if len(set(labels)) == len(labels) else list(map(str, paths))
    shown = {name: show(run, catalog, terminal) for name, run in zip(names, runs, strict=True)}
    return sections_of(shown, criteria_of(options), options.x, options.series)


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
