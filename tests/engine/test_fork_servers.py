"""Forked workers. A stand-in for a dear library notes the process that imported it."""

import os
import sys

import pytest

from benchctl.engine.stopping import StoppingRule
from support import BRIEF, QUICK, commit

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

LIBRARY = "import os\nIMPORTER, THREADS = os.getpid(), os.environ.get('THREADS')"
WORK = """
import os, sympy
class Work:
    def __init__(self, x=0): self.x = x
    def setup(self, backend): pass
    def run(self):
        if self.x < 0: os._exit(-self.x)
    def metrics(self, output):
        return {"pid": os.getpid(), "importer": sympy.IMPORTER, "threads": sympy.THREADS}
"""


@pytest.fixture(autouse=True)
def _library(inline, tmp_path, monkeypatch):
    inline.write(tmp_path / "site/sympy.py", LIBRARY)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))


def noted(project, name, *folders):
    return [[trial["metrics"].get(name) for trial in project.journal(f"results/a/{f}")] for f in folders]


def test_a_lone_side_has_a_parent_for_each_round_and_a_crash_keeps_its_code(inline):
    inline.write("bench.py", WORK)
    inline.benchctl("run", "bench.py:Work", "x=1,2,-7", "repeats=3", *QUICK, code=3)
    good = [trial for trial in inline.journal() if trial["status"] == "ok"]
    assert len({trial["metrics"]["pid"] for trial in good}) == 6
    parents = {(trial["round"], trial["metrics"]["importer"]) for trial in good}
    assert len(parents) == len(dict(parents).values()) == len({parent for _, parent in parents}) == 3
    assert {trial["reason"] for trial in inline.journal()} == {None, "the worker exited with code 7"}
    assert not any(os.path.exists(f"/proc/{parent}") for _, parent in parents)


def test_revisions_share_each_rounds_parent_and_keep_their_own_code(inline):
    commit(inline, "src/library.py", "import sympy\nsympy.THREADS = 'old'")
    inline.write("src/library.py", "import sympy\nsympy.THREADS = 'new'")
    inline.write("bench.py", "import library" + WORK)
    env = {"PYTHONPATH": os.pathsep.join(["src", os.environ["PYTHONPATH"]])}
    inline.benchctl("ab", "bench.py:Work", "--a-rev", "main", *BRIEF, env=env)
    in_a, in_b = noted(inline, "importer", "a", "b")
    assert in_a == in_b and len(set(in_a)) == 3
    assert noted(inline, "threads", "a", "b") == [["old"] * 3, ["new"] * 3]


def test_pairs_from_one_parent_are_one_observation(inline, monkeypatch):
    """They share its hash seed and its address layout, whose luck would otherwise pass for a change."""
    monkeypatch.setattr("benchctl.engine.tuning.ROUND_PER_SERVER_START", 1e9)
    monkeypatch.setattr(StoppingRule, "has_time_left", lambda rule, case, cases: case.rounds_done < 6)
    monkeypatch.setattr(StoppingRule, "_has_time", lambda rule, case, limit_s: case.independent_pairs < 4)
    inline.write("bench.py", WORK.replace('"pid":', '"hash": hash("text"), "pid":'))
    inline.benchctl("ab", "bench.py:Work", *BRIEF, "repeats=2", env={"PYTHONHASHSEED": "random"})

    trials = inline.journal("results/a/a")
    seeds = {(trial["pair"].partition("/")[0], trial["metrics"]["hash"]) for trial in trials}
    assert len(trials) > len(seeds) == len(dict(seeds)) == len({seed for _, seed in seeds}) == 4


@pytest.mark.parametrize("cause", ["variable", "side's variable", "own module", "switch"])
def test_nothing_is_forked_where_that_could_change_the_work(inline, cause):
    inline.write("bench.py", "import os; os.environ['THREADS'] = '1'" * (cause == "variable") + WORK)
    if cause == "own module":
        inline.write("sympy.py", LIBRARY)
    flags = ["--a-env", "THREADS=1"] * (cause == "side's variable")
    inline.benchctl("ab", "bench.py:Work", *flags, *BRIEF, env={"BENCHCTL_FORK": "01"[cause != "switch"]})
    assert noted(inline, "pid", "a", "b") == noted(inline, "importer", "a", "b")
