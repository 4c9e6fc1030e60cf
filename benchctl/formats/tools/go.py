"""Reads the text that `go test -bench` prints."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from benchctl.common.notices import Kind
from benchctl.common.records import Run, Trial
from benchctl.formats.salvage import undecorated
from benchctl.formats.tools import importer
from benchctl.formats.tools.importer import Document

_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"
# The name is matched apart from the figures, because a benchmark's output can come between them.
_NAME = re.compile(r"\s*(Benchmark[^\sa-z]\S*)")
# The count of iterations is optional, because at the start of a line it is removed as a line number.
_FIGURES = re.compile(rf"(?:^\s*|\d\s+)({_NUMBER}\s+ns/op\b.*)")
_SETTING = re.compile(r"\s*(goos|goarch|pkg|cpu):\s+(.*\S)")
_FAILURE = re.compile(r"--- FAIL: (Benchmark\S+)")
_METRICS = {"B/op": ("allocated_bytes", 1), "allocs/op": ("allocations", 1), "MB/s": ("bytes_per_s", 1e6)}


class GoBenchmarks:
    tool, file_name = "go test -bench", "go.txt"

    def write(self, run: Run) -> str:
        raise ValueError("Go's format is read, and never written")

    def recognise(self, text: str) -> bool:
        return not text.lstrip().startswith(("{", '["', "[{")) and "ns/op" in text and "Benchmark" in text

    def read(self, text: str) -> Run:
        settings: dict[str, str] = {}
        rows = list(_rows(text := undecorated(text), settings))
        if not rows:
            raise ValueError("no line has a benchmark's name, its iterations and its ns/op")
        has_packages = len({package for package, *_ in rows}) > 1
        titles = [f"{package}.{name}" if has_packages else name for package, name, *_ in rows]
        distinct = list(dict.fromkeys(titles))
        cases = dict(zip(distinct, importer.cases_named("go", map(_entry, distinct)), strict=True))
        trials = [
            Trial(case=cases[title], process=str(process), **fields)
            for title, (_, _, process, fields) in zip(titles, rows, strict=True)
        ]
        system = " ".join(settings[key] for key in ("goos", "goarch") if key in settings)
        run = importer.completed(
            Run(trials=trials, environment={"os": system, "cpu": settings.get("cpu")}), "go"
        )
        # Go's output ends with a line such as PASS, so a last line of figures may have been cut off.
        if _FIGURES.search(last := text.rpartition("\n")[2]) and not last.rstrip().endswith(("/op", "/s")):
            cut = Kind.CUT_OFF(path="the file", line=text.count("\n") + 1, case=trials[-1].case.name)
            return replace(run, notices=[cut, *run.notices], complete=False)
        return run


def _rows(text: str, settings: dict[str, str]) -> Iterator[tuple[str, str, int, Document]]:
    """Yields each result with its package, name and process, and records the header's values in `settings`.

    The lines of -count share one process, and each new header begins another.
    """
    name, starts = None, Counter[str]()
    for line in text.splitlines():
        if setting := _SETTING.match(line):
            settings[setting[1]] = setting[2]
            starts[setting[1]] += 1
        if named := _NAME.match(line):
            name = named[1]
        package, process = settings.get("pkg", ""), starts["goos"]
        if failed := _FAILURE.search(line):
            yield package, failed[1], process, {"status": "failed", "reason": "go test reported a failure"}
        elif name and (figures := _FIGURES.search(line)):
            yield package, name, process, _fields(figures[1])
            name = None


def _fields(figures: str) -> Document:
    values = {unit: float(number) for number, unit in re.findall(rf"({_NUMBER})\s+(\S+/\S+)", figures)}
    seconds = values.pop("ns/op") / 1e9
    known = ((*_METRICS.get(unit, (unit, 1)), value) for unit, value in values.items())
    metrics = {name: scale * value for name, scale, value in known}
    return {
        "seconds": seconds,
        "samples": [seconds],
        "statistic": "mean",
        "timer": "wall",
        "metrics": metrics,
    }


def _entry(title: str) -> tuple[str, str, Document]:
    """`BenchmarkSort/n=10-8` has the parameters n=10 and procs=8."""
    name, procs = title, {}
    if match := re.fullmatch(r"(.*)-(\d+)", title):
        name, procs = match[1], {"procs": int(match[2])}
    pairs = [part.partition("=") for part in name.split("/")]
    params = {axis: importer.number_or_text(value) for axis, equals, value in pairs if equals}
    return title, "/".join(part for part, equals, _ in pairs if not equals), {**params, **procs}


GO = GoBenchmarks()
