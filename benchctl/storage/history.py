"""history.json: each case's ratio at each commit that was measured, and its confirmed steps."""

import json
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from benchctl.common.notices import Notice
from benchctl.common.records import Case
from benchctl.storage.folder import HISTORY, write_whole
from benchctl.storage.manifests import FORMAT_VERSION

_Ratio = Annotated[float, Meta(gt=0)]


class Point(Struct):
    commit: str
    ratio: _Ratio
    interval: tuple[_Ratio, _Ratio]


class Step(Struct):
    before: str
    after: str
    ratio: _Ratio
    interval: tuple[_Ratio, _Ratio]
    verdict: str
    bisect: str


class Series(Struct):
    suite: str
    params: dict[str, Any]
    points: Annotated[list[Point], Meta(min_length=1)]
    """The ratios are over the first point, which is the first commit at which the case ran."""
    steps: list[Step] = []
    suspects: list[tuple[str, str]] = []
    """A step between these neighbours has been neither confirmed nor ruled out."""
    anchor: int = 0
    """New commits are measured with this point. It moves on when its commit no longer runs the case."""

    @property
    def case(self) -> Case:
        return Case(self.suite, self.params)


class Entry(Struct):
    commit: str
    date: str
    subject: str
    failure: str | None = None


class History(Struct):
    overrides: list[str]
    metric: str
    side: dict[str, Any] | None = None
    commits: list[Entry] = []
    cases: list[Series] = []
    notices: list[Notice] = []
    warnings: list[str] = []
    """Earlier releases stored their warnings as sentences alone."""


def write_history(folder: Path, history: History) -> None:
    write_whole(
        folder / HISTORY, json.dumps({"format_version": FORMAT_VERSION, **msgspec.to_builtins(history)})
    )
