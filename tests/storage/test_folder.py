from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchctl import Run
from benchctl.common.errors import UsageError
from benchctl.formats.folders import read_folder
from benchctl.storage import folder as storage
from benchctl.storage.writer import RunWriter, sweep_folder
from support import made_trials


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_simultaneous_claims_get_the_next_unused_names():
    Path("results/b").mkdir(parents=True)
    with ThreadPoolExecutor(8) as pool:
        names = [path.name for path in pool.map(storage.claim, [None] * 27, [storage.JOURNAL] * 27)]
    assert sorted(names) == sorted([*"acdefghijklmnopqrstuvwxyz", "aa", "ab"])


@pytest.mark.parametrize("second", [storage.JOURNAL, storage.SWEEP_MANIFEST])
def test_a_named_folder_is_claimed_once(second):
    storage.claim(Path("out"), storage.JOURNAL)
    with pytest.raises(UsageError, match="already holds results"):
        storage.claim(Path("out"), second)


def test_a_run_is_readable_after_every_trial_and_complete_only_at_the_end():
    writer, trials = RunWriter.create(None, Run(trials=(), seed=7)), made_trials([0.25, 0.5])
    for count, trial in enumerate(trials, start=1):
        writer.append(trial)
        run = read_folder(writer.folder)
        assert ([read.seconds for read in run.trials], run.complete) == ([0.25, 0.5][:count], False)
    writer.mark_complete()
    run = read_folder(writer.folder)
    assert (run.complete, run.seed) == (True, 7)


def test_a_failed_write_leaves_the_old_file_and_no_draft(monkeypatch):
    def disk_full(*_):
        raise OSError(28, "No space left on device")

    storage.write_whole(Path("file"), "old")
    monkeypatch.setattr(Path, "replace", disk_full)
    with pytest.raises(UsageError, match="cannot write to file: No space left"):
        storage.write_whole(Path("file"), "new")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"file": "old"}


def test_a_sweep_without_jobs_removes_what_it_made_and_nothing_else():
    Path("mine").mkdir()
    with sweep_folder(Path("mine/new/deeper"), {"jobs": 2}) as folder:
        (folder / "0").mkdir()
    with sweep_folder(Path("mine"), {"jobs": 2}):
        pass
    assert list(Path().rglob("*")) == [Path("mine")]
