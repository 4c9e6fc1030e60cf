"""`benchctl report`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from benchctl.backends.extras import require
from benchctl.cli.exit_codes import ExitCode
from benchctl.commands.report import sections_of, title_of
from benchctl.commands.show import show
from benchctl.common.errors import Skip, UsageError
from benchctl.common.notices import Notice
from benchctl.formats.folders import read_history, side_folders
from benchctl.formats.reading import read_result
from benchctl.formats.shards import read_shards
from benchctl.spec.catalog import find_catalog
from benchctl.spec.criteria import Criteria
from benchctl.spec.experiment import side_names
from benchctl.spec.stored import decode_spec
from benchctl.storage.folder import write_whole, writing_to
from benchctl.views.history import ShownHistory
from benchctl.views.progress import Terminal, say, warn
from benchctl.views.report.figure import Section
from benchctl.views.report.trend import trend_sections, trend_title


def main(flags: Namespace) -> int:
    _require_extra()
    from benchctl.views.report.page import page

    _refuse_overwriting(flags.output, flags.results)
    title, sections, notices, findings = _content(flags)
    with writing_to(flags.output):
        flags.output.parent.mkdir(parents=True, exist_ok=True)
    write_whole(flags.output, page(title, findings, [notice.message for notice in notices], sections))
    for notice in notices:
        warn(notice)
    say(f"Saved in {flags.output}")
    return ExitCode.DONE


def _content(flags: Namespace) -> tuple[str, list[Section], list[Notice], list[str]]:
    if len(flags.results) == 1 and (history := read_history(flags.results[0])):
        return trend_title(history), trend_sections(ShownHistory(history)), ShownHistory(history).notices, []
    catalog, terminal = find_catalog(flags.config_dir), Terminal()
    paths, runs = [], []
    for given in flags.results:
        if not (sides := side_folders(given)) and (sharded := read_shards(given)):
            paths += [given / name.lower() for name, _ in zip(side_names(), sharded, strict=False)]
            runs += sharded
        else:
            paths += sides or [given]
            runs += [read_result(path, catalog.formats(terminal)) for path in sides or [given]]
    labels = [run.label or path.resolve().name for run, path in zip(runs, paths, strict=True)]
    names = labels if len(set(labels)) == len(labels) else list(map(str, paths))
    shown = {name: show(run, catalog, terminal) for name, run in zip(names, runs, strict=True)}
    is_one_experiment = len(flags.results) == 1 and len(runs) > 1
    criteria = (
        decode_spec(runs[0].experiment, runs[0].overrides).criteria if is_one_experiment else Criteria()
    )
    title = title_of(dict(zip(names, runs, strict=True)))
    return title, *sections_of(shown, criteria.with_flags(vars(flags)), flags.x, flags.series)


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
