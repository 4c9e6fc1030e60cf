"""Results that a release wrote must open, whole, in every later one. Never write these files again."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

from benchctl.formats.folders import read_folder
from benchctl.storage.folder import FORMAT_VERSION

HERE = Path(__file__).parent


def test_every_format_version_has_a_stored_run():
    assert sorted(path.name for path in HERE.glob("v*")) == [f"v{n + 1}" for n in range(FORMAT_VERSION)]


@pytest.mark.parametrize(
    "journal", sorted(HERE.glob("v1/**/trials.ndjson")), ids=lambda path: path.parent.name
)
def test_every_stored_field_is_read(journal):
    run = read_folder(journal.parent)
    assert run.complete and not run.warnings
    for trial, line in zip(run.trials, journal.read_text().splitlines(), strict=True):
        stored, read = json.loads(line), json.loads(json.dumps(asdict(trial), default=list))
        read |= read.pop("case")
        assert {name: read[name] for name in stored} == stored


def test_version_1_gives_the_answers_that_it_always_gave(inline):
    cases = inline.json("show", HERE / "v1/run")["cases"]
    assert [case["status"] for case in cases] == ["skipped", "failed", "ok"]
    assert (cases[2]["seconds"], cases[2]["peak_extra_bytes"]) == (pytest.approx(27.37226e-6), 28672)
    swept = [case["seconds"] for case in inline.json("show", HERE / "v1/sweep")["cases"]]
    assert swept == pytest.approx([42.01858e-6, 91.32553e-6])
    (case,) = inline.json("compare", HERE / "v1/ab/a", HERE / "v1/ab/b")["cases"]
    assert (case["verdict"], case["pairs"], case["ratio"]) == ("slower", 3, pytest.approx(2.055668))
