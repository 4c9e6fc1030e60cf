"""`benchctl list`: the benchmarks, results, suites and backends within reach."""

import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from benchctl.cli.configured import default_targets
from benchctl.cli.exit_codes import ExitCode
from benchctl.common.errors import UsageError
from benchctl.common.notices import Kind
from benchctl.engine.survey import survey_backends
from benchctl.formats.stored import Stored, stored_in
from benchctl.spec.catalog import Catalog, find_catalog, peek
from benchctl.spec.keys import as_list
from benchctl.spec.operands import parse_operand
from benchctl.spec.options import ExperimentOptions
from benchctl.spec.targets import PathsTarget
from benchctl.views.machine import backend_table
from benchctl.views.progress import Terminal
from benchctl.views.rendering import print_table, printable
from benchctl.views.table import Column, Table

_USUAL_FOLDERS, _LATEST = ("benchmarks", "benchmark", "bench", "perf", "tests", "test"), 5


def main(flags: Namespace) -> int:
    catalog = find_catalog(flags.config_dir)
    if flags.paths and all(by_path := [stored_in(Path(path)) for path in flags.paths]):
        print_table(_stored_table([result for results in by_path for result in results]))
        return ExitCode.DONE
    if flags.is_cmd_configured:
        flags.cmd, flags.harness = [], None
    if flags.paths or flags.k or flags.cmd:
        return _list_benchmarks(flags)
    if default_targets(flags):
        try:
            _list_benchmarks(flags)
            print()
        except UsageError as error:  # The results, suites and backends are worth listing all the same.
            Terminal().warn(Kind.UNLOADABLE(what="the benchmarks", reason=error))
    elif folders := list(filter(os.path.isdir, _USUAL_FOLDERS)):
        # Finding benchmarks means importing them, which is not done on a guess.
        commands = (f"benchctl list {folder}" for folder in folders)
        print("\n  ".join(["for the benchmarks in a file or folder, name it:", *commands]), end="\n\n")
    if results := stored_in(Path("results")):
        print_table(_stored_table(results[-_LATEST:]))
        print("benchctl list results has the earlier ones\n" * (len(results) > _LATEST))
    for name, path in catalog.suites().items():
        print(printable(_suite_entry(name, path, catalog)), end="\n\n", flush=True)
    print_table(backend_table(survey_backends()))
    return ExitCode.DONE


def _list_benchmarks(flags: Namespace) -> int:
    # Only this form of the command needs the engine's planning.
    from benchctl.cli.options import project_catalog
    from benchctl.commands.listing import benchmark_names

    operands = [parse_operand(path) for path in flags.paths or ([] if flags.cmd else default_targets(flags))]
    for operand in operands:
        if not isinstance(operand, PathsTarget):
            raise UsageError(f"{operand} is no file or folder of benchmarks")
    if not (operands or flags.cmd):
        raise UsageError("name a file or folder of benchmarks, or set targets in [tool.benchctl]")
    options = ExperimentOptions.from_flags({**vars(flags), "operands": operands})
    print(printable("\n".join(benchmark_names(options, project_catalog(flags), Terminal()))))
    return ExitCode.DONE


def _stored_table(results: Sequence[Stored]) -> Table:
    return Table([], [Column(name, [getattr(result, name) for result in results]) for name in Stored._fields])


def _suite_entry(name: str, path: Path, catalog: Catalog) -> str:
    suite = peek(path)
    grid = suite.get("grid")
    details = {
        "": suite.get("description"),
        "axes: ": ", ".join(map(str, grid)) if isinstance(grid, dict) else None,
        "backends: ": ", ".join(map(str, as_list(suite.get("backends") or "any"))),
        "file: ": path if any(map(path.is_relative_to, catalog.user_folders)) else None,
    }
    return "\n".join([f"suite={name}", *(f"  {label}{text}" for label, text in details.items() if text)])
