"""`benchctl list`: the benchmarks, results, suites and backends within reach."""

import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from benchctl.cli.exit_codes import ExitCode
from benchctl.common.errors import UsageError
from benchctl.common.kinds import kinds_in, python_files
from benchctl.engine.survey import survey_backends
from benchctl.formats.stored import Stored, stored_in
from benchctl.spec.catalog import Catalog, find_catalog, peek
from benchctl.spec.settings import as_list
from benchctl.spec.shorthand import Benchmarks, parse_word, suite_keys
from benchctl.views.machine import backend_table
from benchctl.views.progress import Terminal
from benchctl.views.rendering import print_table, printable
from benchctl.views.table import Column, Table

_USUAL_FOLDERS, _LATEST = ("benchmarks", "benchmark", "bench", "perf", "tests", "test"), 5


def main(options: Namespace) -> int:
    catalog = find_catalog(options.config_dir)
    if options.paths and all(found := [stored_in(Path(path)) for path in options.paths]):
        print_table(_stored_table([result for results in found for result in results]))
        return ExitCode.DONE
    if options.paths:
        return _list_benchmarks(options, catalog)
    nearby = [*map(str, Path().glob("*.py")), *filter(os.path.isdir, _USUAL_FOLDERS)]
    if files := sorted({file for kind in kinds_in(list(python_files(nearby))) for file in kind}):
        print(
            printable("\n  ".join(["benchmarks, which benchctl list FILE names, are in", *files])), end="\n\n"
        )
    if results := stored_in(Path("results")):
        print_table(_stored_table(results[-_LATEST:]))
        print("benchctl list results has the earlier ones\n" * (len(results) > _LATEST))
    for name, path in catalog.suites().items():
        print(printable(_suite_entry(name, path, catalog)), end="\n\n", flush=True)
    print_table(backend_table(survey_backends()))
    return ExitCode.DONE


def _list_benchmarks(options: Namespace, catalog: Catalog) -> int:
    from benchctl.commands.listing import benchmark_names  # It loads Hydra.
    from benchctl.spec.hydra_app import hydra_app

    words = list(map(parse_word, options.paths))
    for word in (word for word in words if not isinstance(word, Benchmarks)):
        raise UsageError(f"{word} is no file or folder of benchmarks")
    with hydra_app(catalog) as app:
        print(printable("\n".join(benchmark_names(app, [*words, *suite_keys(select=options.k)], Terminal()))))
    return ExitCode.DONE


def _stored_table(results: Sequence[Stored]) -> Table:
    return Table([], [Column(name, [getattr(found, name) for found in results]) for name in Stored._fields])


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
