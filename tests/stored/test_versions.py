"""Results that a release wrote must open, whole, in every later one. Never write these files again."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from benchctl.formats.folders import read_folder
from benchctl.storage.manifests import FORMAT_VERSION
from support import needs_posix

HERE = Path(__file__).parent


def stored_part(read, stored):
    """Without the fields that have been added since."""
    return (
        {name: stored_part(read[name], stored[name]) for name in stored} if isinstance(stored, dict) else read
    )


def test_every_format_version_has_a_stored_run():
    assert sorted(path.name for path in HERE.glob("v*")) == [f"v{n + 1}" for n in range(FORMAT_VERSION)]


@pytest.mark.parametrize(
    "journal", sorted(HERE.glob("v1/**/trials.ndjson")), ids=lambda path: path.parent.name
)
def test_every_stored_field_is_read(journal):
    run = read_folder(journal.parent)
    assert run.complete == (not run.notices) == (journal.parent.name != "interrupted")
    for trial, line in zip(run.trials, journal.read_text().splitlines(), strict=True):
        stored, read = json.loads(line), json.loads(json.dumps(asdict(trial), default=list))
        read |= read.pop("case")
        assert stored_part(read, stored) == stored


def test_version_1_gives_the_answers_that_it_always_gave(inline):
    cases = inline.json("show", HERE / "v1/run")["cases"]
    assert [case["status"] for case in cases] == ["skipped", "failed", "ok"]
    assert (cases[2]["seconds"], cases[2]["peak_extra_bytes"]) == (pytest.approx(27.37226e-6), 28672)
    swept = [case["seconds"] for case in inline.json("show", HERE / "v1/sweep")["cases"]]
    assert swept == pytest.approx([42.01858e-6, 91.32553e-6])
    (case,) = inline.json("compare", HERE / "v1/ab/a", HERE / "v1/ab/b")["cases"]
    assert (case["verdict"], case["pairs"], case["ratio"]) == ("slower", 3, pytest.approx(2.055668))


def test_the_folder_of_ab_is_a_result(inline):
    (case,) = inline.json("compare", HERE / "v1/ab")["cases"]
    assert (case["verdict"], case["pairs"], case["ratio"]) == ("slower", 3, pytest.approx(2.055668))
    shown = inline.json("show", HERE / "v1/ab")["cases"]
    assert [(c["params"]["side"], c["seconds"]) for c in shown] == [("a", case["a"]), ("b", case["b"])]
    inline.benchctl("report", HERE / "v1/ab")
    assert "slower" in (inline.path / "report.html").read_text(encoding="utf-8").partition("<script")[0]
    assert "name a second result" in inline.refusal("compare", HERE / "v1/run")


def test_a_run_that_version_1_left_unfinished_resumes_in_its_order(inline):
    # Wine 8 lacks the call behind the default, `copy2`.
    shutil.copytree(HERE / "v1/interrupted", inline.path / "old", copy_function=shutil.copy)
    # As bytes, because the stored digest is of a file with these line ends.
    (inline.path / "bench.py").write_bytes(b"def total(n):\n    return sum(range(n))\n")
    before = inline.journal("old")
    inline.benchctl("run", "resume=true", "out=old")
    after = inline.journal("old")
    assert after[:4] == before
    assert [trial["params"]["n"] for trial in after] == [
        10,
        20,
        30,
        30,
        20,
        10,
        10,
        30,
        20,
    ]  # As that release ran it whole.
    assert read_folder(inline.path / "old").complete


@pytest.mark.parametrize(
    ("result", "job", "trials"),
    [("paths", ".", 2), pytest.param("command", ".", 2, marks=needs_posix("echo")), ("swept-paths", "1", 1)],
)
def test_a_result_that_kept_its_target_among_the_overrides_resumes(inline, result, job, trials):
    shutil.copytree(HERE / "v1" / result, inline.path / "old", copy_function=shutil.copy)
    (inline.path / "speed.py").write_bytes(b"def bench_one(): pass\n\n\ndef bench_two(): pass\n")
    whole = inline.journal(f"old/{job}")
    inline.write(f"old/{job}/trials.ndjson", "".join(json.dumps(trial) + "\n" for trial in whole[:-1]))

    assert "-k was " in inline.refusal("run", "resume=true", "out=old", "-k", "bench")
    inline.benchctl("run", "resume=true", "out=old")

    resumed = inline.journal(f"old/{job}")
    assert [(trial["params"], trial["status"]) for trial in resumed] == [(whole[0]["params"], "ok")] * trials


def test_a_folder_of_ab_without_a_stored_experiment_is_judged_at_the_threshold_it_stopped_by(inline):
    compared = inline.json("compare", HERE / "v1/ab-at-threshold")
    assert (compared["threshold"], compared["cases"][0]["verdict"]) == (100, "same")
