"""The source for tests that use the fixture or the mark of pytest-benchmark or pytest-codspeed."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from benchctl.common.errors import UsageError
from benchctl.common.protocol import Load
from benchctl.worker.sources.paths import paths_of, python_kinds

if TYPE_CHECKING:
    from benchctl.worker.sources import Serve


def find(load: Load, serve: Serve) -> None:
    """Imports pytest only for a target that has such tests, because it is slow and may be absent."""
    files = python_kinds(load).pytest
    if not files:
        serve({})
        return
    try:
        from benchctl.worker.sources.pytest_host import serve_tests
    except ModuleNotFoundError as error:
        raise UsageError(f"the benchmarks in {files[0]} need pytest, which is not installed") from error
    # pytest would stop at a file that it cannot collect, although another source may take it.
    paths = [path for path in paths_of(load) if path.endswith(".py") or os.path.isdir(path)]
    serve_tests(paths, files, load.shared_folder, serve)
