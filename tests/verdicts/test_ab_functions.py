"""`ab` on FILE.py:NAME: two functions, and one function at two revisions."""

import shlex

import pytest

from support import QUICK, commit, kinds, made_trials, store

BRIEF = ("--budget", "1ms", "repeats=1", *QUICK)


def noting(what, signature=""):
    """A function that leaves a file named after what it was, and with what it was called."""
    return f"""
import os
def fn({signature}):
    open(os.path.join(os.environ["NOTES"], "-".join(map(str, [{what}, *locals().values()]))), "w").close()
"""


@pytest.fixture
def notes(tmp_path, monkeypatch):
    (folder := tmp_path / "notes").mkdir()
    monkeypatch.setenv("NOTES", str(folder))
    return lambda: {file.name for file in folder.iterdir()}


def test_two_functions_get_a_verdict(inline):
    inline.write(
        "bench.py", "import time\ndef old(ms): time.sleep(ms / 50)\ndef new(ms): time.sleep(ms / 1000)"
    )
    [case] = inline.json("ab", "--a", "bench.py:old", "--b", "bench.py:new", "ms=1", *BRIEF, "repeats=5")[
        "cases"
    ]
    assert (case["params"]["ms"], case["verdict"]) == (1, "faster")


def test_a_side_has_arguments_of_its_own_and_unlike_defaults_are_warned_of(inline, notes):
    inline.write("old.py", noting("'old'", "seed, n=10"))
    inline.write("new.py", noting("'new'", "seed, n=20, chunk=1"))
    found = inline.json("ab", "old.py:fn", "new.py:fn", "seed=3", "--b", "chunk=4", "--a", "seed=5", *BRIEF)
    assert notes() == {"old-5-10", "new-3-20-4"}
    assert "unlike_defaults" in kinds(found)


@pytest.mark.parametrize("path", ["{}/folder/bench.py", "../project/folder/bench.py"])
def test_a_functions_file_comes_from_each_revision(inline, notes, path):
    commit(inline, "folder/bench.py", noting("'committed'"))
    inline.write("folder/bench.py", noting("'edited'"))
    found = inline.json("ab", f"{path.format(inline.path)}:fn", "--a-rev", "HEAD", *BRIEF)
    assert notes() == {"committed", "edited"}
    assert not {"nothing_imported", "same_trees"} & {*kinds(found)}


def test_a_classes_file_comes_from_the_working_tree(inline, notes):
    driver = "\nclass Work:\n    def setup(self, backend): pass\n    def run(self): fn()"
    commit(inline, "bench.py", noting("'committed'") + driver)
    inline.write("bench.py", noting("'edited'") + driver)
    found = inline.json("ab", "bench.py:Work", "--a-rev", "HEAD", *BRIEF)
    assert notes() == {"edited"}
    assert kinds(found)[0] == "nothing_imported"


def test_a_new_file_can_measure_an_old_library(inline, notes):
    commit(inline, "library.py", noting("'committed'"))
    inline.write("library.py", noting("'edited'"))
    inline.write("bench.py", "import library\ndef fn(): yield library.fn")
    found = inline.json("ab", "bench.py:fn", "--a-rev", "HEAD", *BRIEF)
    assert notes() == {"committed", "edited"}
    assert "nothing_imported" not in kinds(found)


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("tracked.py", "no tracked file differs"),
        ("new.py", "commit it first"),
        ("../far.py", "outside the repository"),
    ],
)
def test_a_function_compared_with_itself_is_warned_of(inline, file, said):
    commit(inline, "tracked.py", "def fn(): pass")
    inline.write(file, "def fn(): pass")
    index = (inline.path / ".git/index").read_bytes()
    assert said in inline.json("ab", f"{file}:fn", "--a-rev", "HEAD", *BRIEF)["warnings"][0]
    assert (inline.path / ".git/index").read_bytes() == index


@pytest.mark.thorough
def test_the_command_that_compare_suggests_runs_both_versions(inline, notes, tmp_path):
    typed = ("run", "my bench.py:fn", "size=1,2", "timeout=3", "run.timeout=99", "repeats=1", *QUICK)
    commit(inline, "my bench.py", noting("'committed'", "size, timeout"))
    inline.benchctl(*typed)
    inline.write("my bench.py", noting("'edited'", "size, timeout"))
    inline.benchctl(*typed)
    for note in (tmp_path / "notes").iterdir():
        note.unlink()
    _, *suggested = shlex.split(inline.json("compare", "results/a", "results/b")["next"])
    assert suggested[:2] == ["ab", "my bench.py:fn"]
    inline.benchctl(*suggested, *BRIEF)
    assert notes() == {f"{version}-{size}-3" for version in ("committed", "edited") for size in (1, 2)}


def test_no_command_is_suggested_that_would_compare_an_edited_function_with_itself(inline):
    for name in "ab":
        store(inline.path / name, made_trials([1.0]), overrides=["++suite._target_='bench.py:fn'"])
    found = inline.json("compare", "a", "b")
    assert (found["cases"][0]["verdict"], found["next"]) == ("unclear", None)


def test_the_command_suggested_for_two_functions_runs_both(inline, notes):
    for name in ("old", "new"):
        inline.write(f"{name}.py", noting(repr(name)))
        inline.benchctl("run", f"{name}.py:fn", "repeats=1", *QUICK)
    _, *suggested = shlex.split(inline.json("compare", "results/a", "results/b", "--ignore", "suite")["next"])
    inline.benchctl(*suggested, *BRIEF)
    assert [inline.journal(f"results/c/{side}")[0]["suite"] for side in "ab"] == ["old.py:fn", "new.py:fn"]
