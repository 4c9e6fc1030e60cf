"""Reads the text that `go test -bench` prints."""

import re
from dataclasses import replace

from benchctl.common.harness_output.go import FIGURES, rows_in
from benchctl.common.notices import Kind
from benchctl.common.records import Run, Trial
from benchctl.formats.salvage import undecorated
from benchctl.formats.tools import importer
from benchctl.formats.tools.importer import Document


class GoBenchmarks:
    tool, file_name = "go test -bench", "go.txt"

    def write(self, run: Run) -> str:
        raise ValueError("Go's format is read, and never written")

    def recognise(self, text: str) -> bool:
        return not text.lstrip().startswith(("{", '["', "[{")) and "ns/op" in text and "Benchmark" in text

    def read(self, text: str) -> Run:
        settings: dict[str, str] = {}
        rows = list(rows_in(text := undecorated(text), settings))
        if not rows:
            raise ValueError("no line has a benchmark's name, its iterations and its ns/op")
        has_packages = len({package for package, *_ in rows}) > 1
        titles = [f"{package}.{name}" if has_packages else name for package, name, *_ in rows]
        distinct = list(dict.fromkeys(titles))
        cases = dict(zip(distinct, importer.cases_named("go", map(_entry, distinct)), strict=True))
        trials = [
            Trial(case=cases[title], process=str(process), conditions=_full_name(package, name), **fields)
            for title, (package, name, process, fields) in zip(titles, rows, strict=True)
        ]
        system = " ".join(settings[key] for key in ("goos", "goarch") if key in settings)
        run = importer.completed(
            Run(trials=trials, environment={"os": system, "cpu": settings.get("cpu")}), "go"
        )
        # Go's output ends with a line such as PASS, so a last line of figures may have been cut off.
        if FIGURES.search(last := text.rpartition("\n")[2]) and not last.rstrip().endswith(("/op", "/s")):
            cut = Kind.CUT_OFF(path="the file", line=text.count("\n") + 1, case=trials[-1].case.name)
            return replace(run, notices=[cut, *run.notices], complete=False)
        return run


def _full_name(package: str, name: str) -> Document:
    """A title holds its package only among several, so two files may spell one benchmark differently."""
    return {"full_name": f"{package}.{name}"} if package else {}


def _entry(title: str) -> tuple[str, str, Document]:
    """`BenchmarkSort/n=10-8` has the parameters n=10 and procs=8."""
    name, procs = title, {}
    if match := re.fullmatch(r"(.*)-(\d+)", title):
        name, procs = match[1], {"procs": int(match[2])}
    pairs = [part.partition("=") for part in name.split("/")]
    params = {axis: importer.number_or_text(value) for axis, equals, value in pairs if equals}
    return title, "/".join(part for part, equals, _ in pairs if not equals), {**params, **procs}


GO = GoBenchmarks()
