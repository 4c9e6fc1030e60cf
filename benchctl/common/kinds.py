"""Tells by their text which files hold benchmarks, and for which tool. Nothing is imported to find out."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_PYTEST = re.compile(rb"def \w+\([^)]*\b(codspeed_)?benchmark\s*[,:)]|mark\.(codspeed_)?benchmark\b")
_ASV = re.compile(
    rb"def ((time|timeraw|mem|peakmem|track)_\w|(Time|Timeraw|Mem|PeakMem|Track)[A-Z_])|benchmark_name"
)
_PLAIN = re.compile(rb"^(async )?def bench_\w+\((?![^)]*\bbenchmark\s*[,:)])", re.MULTILINE)
_TEST_FILE = re.compile(r"test_.*|.*_test\.py|conftest\.py")


class Kinds(NamedTuple):
    pytest: list[str]
    asv: list[str]
    plain: list[str]


def all_files(paths: Iterable[str]) -> Iterator[str]:
    """Yields the paths that are files, and the files in those that are folders, in a fixed order."""
    for path in paths:
        if os.path.isfile(path):
            yield path
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = sorted(name for name in subfolders if _holds_sources(os.path.join(folder, name)))
            yield from (os.path.join(folder, name) for name in sorted(names))


def python_files(paths: Iterable[str]) -> Iterator[str]:
    return (file for file in all_files(paths) if file.endswith(".py"))


def _holds_sources(folder: str) -> bool:
    name = os.path.basename(folder)
    is_foreign = name in ("build", "dist", "node_modules", "site-packages") or name.startswith((".", "__"))
    return not is_foreign and not os.path.exists(os.path.join(folder, "pyvenv.cfg"))


def kinds_in(files: Sequence[str]) -> Kinds:
    texts = {file: _read(file) for file in dict.fromkeys(files)}
    tests = [file for file, text in texts.items() if _PYTEST.search(text)]
    # Among tests, a helper called time_travel is no benchmark.
    test_folders = {os.path.dirname(file) for file in texts if _TEST_FILE.fullmatch(os.path.basename(file))}
    asv_candidates = {
        file: text
        for file, text in texts.items()
        if not _TEST_FILE.fullmatch(os.path.basename(file))
        and (os.path.dirname(file) not in test_folders or "bench" in "".join(file.split(os.sep)[-2:]))
    }
    asv = {file for file, text in asv_candidates.items() if _ASV.search(text)}
    # A class may inherit its benchmarks from a neighbouring module.
    packages = {
        os.path.dirname(file)
        for file in asv
        if os.path.exists(os.path.join(os.path.dirname(file), "__init__.py"))
    }
    asv.update(
        file
        for file, text in asv_candidates.items()
        if os.path.dirname(file) in packages and b"\nclass " in text
    )
    return Kinds(tests, sorted(asv), [file for file, text in texts.items() if _PLAIN.search(text)])


def _read(file: str) -> bytes:
    try:
        with open(file, "rb") as stream:
            return stream.read().removeprefix(b"\xef\xbb\xbf")
    except OSError:  # The file may be a link that leads nowhere.
        return b""
