"""The source for tests that use the fixture or the mark of pytest-benchmark or pytest-codspeed."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatch
from importlib.util import find_spec
from typing import TYPE_CHECKING

from benchctl.common.errors import UsageError
from benchctl.common.protocol import Load
from benchctl.worker.sources.paths import (
    claims_of,
    files_in,
    folders_above,
    is_within,
    listed_origins,
    paths_of,
    python_files_of,
    shown_path,
)

if TYPE_CHECKING:
    from benchctl.worker.sources import Serve

_TOOL = "pytest"
_DEFAULT_FILES, _DEFAULT_FUNCTIONS = ("test_*.py", "*_test.py"), ("test",)
_CONFIG_FILES = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
_OWN_PATTERNS = re.compile(rb"python_(files|functions)")
_OWN_COLLECTOR = re.compile(rb"pytest_collect_file|pytest_pycollect_makeitem")


def find(load: Load, serve: Serve) -> None:
    """Starts pytest only if it could collect something, because it is slow and may be absent."""
    assert load.target
    words, origins = load.target.get("pytest_arguments") or (), listed_origins(load, _TOOL)
    if origins is None:
        has_own_rules = words or os.environ.get("PYTEST_ADDOPTS") or _is_mentioned(load, _OWN_PATTERNS)
        is_asked = has_own_rules or _collectable_paths(load, _DEFAULT_FILES, _DEFAULT_FUNCTIONS)
    else:
        is_asked = origins
    if not is_asked:
        serve({})
        return
    if not find_spec("pytest"):
        _do_without_pytest(load, words)
        serve({})
        return
    from benchctl.worker.sources.pytest_host import Collection, serve_tests

    # pytest would stop at a file that it cannot collect, although another source may take it.
    paths = [path for path in paths_of(load) if path.endswith(".py") or os.path.isdir(path)]
    files = None if origins is None else {os.path.abspath(file) for (file,) in origins}

    def narrow(file_patterns: Sequence[str], function_patterns: Sequence[str]) -> list[str]:
        if files is not None:
            if any(os.path.basename(file) == "conftest.py" for file in files):  # It failed, and must again.
                return paths
            return [path for path in paths if os.path.isdir(path) or os.path.abspath(path) in files]
        return _collectable_paths(load, file_patterns, function_patterns)

    serve_tests(Collection(paths, narrow, files, words, load.shared_folder, _TOOL), claims_of(load), serve)


def _collectable_paths(load: Load, files: Sequence[str], functions: Sequence[str]) -> list[str]:
    """Returns the target's paths in which pytest, with these patterns for names, may collect a test.

    pytest imports any file that is named to it. One without a test is kept from it, as it may be a script.
    """
    from benchctl.worker.sources.asv_suites import declared_suites
    from benchctl.worker.sources.outline import outline_of

    def is_test_file(file: str) -> bool:
        path, name = os.path.abspath(file), os.path.basename(file)
        return any(fnmatch(path, f"*/{one}") if "/" in one else fnmatch(name, one) for one in files)

    def has_test_file(path: str) -> bool:
        """In an asv suite, `t_test.py` is one of asv's modules unless it speaks of pytest."""
        candidates = list(filter(is_test_file, files_in(path)))
        suites = declared_suites(path) if candidates else {}
        return any(
            not any(is_within(file, suite) for suite in suites)
            or {"pytest", "benchmark", "codspeed_benchmark"}
            & {*outline_of(file).imported, *outline_of(file).mentioned}
            for file in candidates
        )

    def may_hold_tests(file: str) -> bool:
        names = outline_of(file).functions | outline_of(file).imported
        return any(
            name.startswith(pattern) or fnmatch(name, pattern) for name in names for pattern in functions
        )

    has_own_collector = _is_mentioned(load, _OWN_COLLECTOR, ["conftest.py"])
    return [
        path
        for path in paths_of(load)
        if (os.path.isdir(path) or path.endswith(".py"))
        and (has_own_collector or has_test_file(path) or (os.path.isfile(path) and may_hold_tests(path)))
    ]


def _is_mentioned(load: Load, words: re.Pattern[bytes], names: Sequence[str] = _CONFIG_FILES) -> bool:
    folders = {folder for path in (".", *paths_of(load)) for folder in folders_above(path)}
    within = (file for file in python_files_of(load) if os.path.basename(file) in names)
    for file in (*(os.path.join(folder, name) for folder in folders for name in names), *within):
        with suppress(OSError), open(file, "rb") as stream:
            if words.search(stream.read()):
                return True
    return False


def _do_without_pytest(load: Load, words: Sequence[str]) -> None:
    """Refuses a target whose tests speak of the fixture or the mark, and warns of any other tests."""
    from benchctl.common.notices import Kind
    from benchctl.worker.sources.outline import outline_of

    if words:
        raise UsageError("the words after -- need pytest, which is not installed")
    named = paths_of(load)
    tests = [
        file
        for file in python_files_of(load)
        if any(fnmatch(os.path.basename(file), pattern) for pattern in (*_DEFAULT_FILES, "conftest.py"))
        or (file in named and any(name.startswith(_DEFAULT_FUNCTIONS) for name in outline_of(file).functions))
    ]
    for file in python_files_of(load):
        is_test = file in tests or "pytest" in outline_of(file).imported
        if is_test and outline_of(file).mentioned & {"benchmark", "codspeed_benchmark"}:
            raise UsageError(Kind.TESTS_UNREAD(file=shown_path(file)).message)
    if tests:
        claims_of(load).notices.append(Kind.TESTS_UNREAD(file=shown_path(tests[0])))
