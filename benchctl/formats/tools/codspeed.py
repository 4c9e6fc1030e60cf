"""Reads pytest-codspeed's .codspeed/results_*.json, from its wall-time mode."""

from pathlib import Path

from msgspec import Struct

from benchctl.common.records import Run, Trial
from benchctl.formats.tools import importer
from benchctl.formats.tools.importer import ONE_PROCESS, Document, Importer, mapping, text_of
from benchctl.spec.validation import Time, validated

_TOOL = "pytest-codspeed"


class _Stats(Struct):
    median_ns: Time


class _Row(Struct):
    uri: str
    stats: _Stats


def _has_shape(document: Document) -> bool:
    has_uri = "uri" in importer.first_of(document.get("benchmarks"))
    return has_uri or mapping(document.get("creator")).get("name") == _TOOL


def _convert(document: Document, _folder: Path | None) -> Run:
    if mapping(document.get("instrument")).get("type", "walltime") != "walltime":
        raise ValueError("it holds no times; run pytest with --codspeed-mode=walltime")
    listed = enumerate(document.get("benchmarks") or (), start=1)
    rows = [validated(row, _Row, f"benchmark {number}") for number, row in listed]
    parts = (row.uri.removesuffix("]").partition("[") for row in rows)
    entries = (
        (row.uri, name, {"id": id_} if id_ else {}) for row, (name, _, id_) in zip(rows, parts, strict=True)
    )
    trials = [
        Trial(
            case=case,
            process=ONE_PROCESS,
            seconds=row.stats.median_ns / 1e9,
            statistic="median",
            timer="wall",
        )
        for case, row in zip(importer.cases_named(_TOOL, entries), rows, strict=True)
    ]
    return Run(
        trials=trials, environment={"tool_version": text_of(mapping(document.get("creator")).get("version"))}
    )


CODSPEED = Importer(_TOOL, _has_shape, _convert)
