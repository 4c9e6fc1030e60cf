"""`benchctl list`: the suites and backends within reach."""

from argparse import Namespace
from pathlib import Path

from benchctl.cli.exit_codes import ExitCode
from benchctl.config.catalog import Catalog, find_catalog, peek
from benchctl.config.settings import as_list
from benchctl.config.shorthand import Benchmarks, parse_word, suite_keys
from benchctl.engine.survey import survey_backends
from benchctl.errors import UsageError
from benchctl.views.machine import backend_table
from benchctl.views.progress import Terminal
from benchctl.views.rendering import print_table, printable


def main(options: Namespace) -> int:
    catalog = find_catalog(options.config_dir)
    if options.paths:
        return _list_benchmarks(options, catalog)
    for name, path in catalog.suites().items():
        print(printable(_suite_entry(name, path, catalog)), end="\n\n", flush=True)
    print_table(backend_table(survey_backends()))
    return ExitCode.DONE


def _list_benchmarks(options: Namespace, catalog: Catalog) -> int:
    from benchctl.commands.listing import benchmark_names  # It loads Hydra.
    from benchctl.config.app import hydra_app

    words = list(map(parse_word, options.paths))
    for word in (word for word in words if not isinstance(word, Benchmarks)):
        raise UsageError(f"{word} is no file or folder of benchmarks")
    with hydra_app(catalog) as app:
        print(printable("\n".join(benchmark_names(app, [*words, *suite_keys(select=options.k)], Terminal()))))
    return ExitCode.DONE


def _suite_entry(name: str, path: Path, catalog: Catalog) -> str:
    suite = peek(path)
    grid = suite.get("grid")
    details = {
        "": suite.get("description"),
        "axes: ": ", ".join(map(str, grid)) if isinstance(grid, dict) else None,
        "backends: ": ", ".join(map(str, as_list(suite.get("backends") or "any"))),
        "file: ": path if any(map(path.is_relative_to, catalog.own_folders)) else None,
    }
    return "\n".join([f"suite={name}", *(f"  {label}{text}" for label, text in details.items() if text)])
