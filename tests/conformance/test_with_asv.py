"""Runs the same suite under asv and under benchctl."""

import json
import math
import sys
from itertools import product

import pytest
from native import NOTES, events_in, pattern_of, python_with, run_in

from support import QUICK, Project, commit, git, needs_posix

pytestmark = [pytest.mark.thorough, needs_posix("asv's fork server")]

KINDS = """
    import abc, os, sys, time
    from asv_runner.benchmarks.mark import (
        SkipNotImplemented, benchmark, parameterize, skip_benchmark, skip_benchmark_if, skip_for_params,
        skip_params_if, timeout_at,
    )
    from .helpers import bench_rows, time_imported
    from .notes import note

    def time_plain(): note("plain", "call")
    def TimeCamel(): pass
    def _time_private(): pass
    def time_wrong(): 1 / 0

    def renamed(): pass
    renamed.benchmark_name = "other.time_name"

    @benchmark(pretty_name="Pretty", version="2", rounds=1, sample_time=0.001, min_run_count=1)
    def time_attributes(): pass

    @skip_benchmark
    def time_never(): pass

    @skip_benchmark_if(False)
    def time_not_skipped(): pass

    @skip_for_params([(1, "b")])
    @parameterize({"n": [1, 2], "letter": ["a", "b"]})
    def time_grid(n, letter): note(f"grid {n}{letter}", n, letter)

    @skip_params_if([(2,)], True)
    @parameterize({"n": [1, 2]})
    def track_some(n): return n

    def time_skips_itself(): raise SkipNotImplemented("not here")
    def time_not_implemented(): raise NotImplementedError

    @timeout_at(0.5)
    def time_too_long(): time.sleep(30)

    class Thing:
        def __init__(self, size): self.size = size

    def track_objects(thing): return thing.size
    track_objects.params = [Thing(1), Thing(2)]

    class Skipping:
        params, param_names = [1, 2], ["n"]
        def setup(self, n):
            note(f"skipping {n}", "setup")
            if n == 2:
                raise NotImplementedError
        def teardown(self, n): note(f"skipping {n}", "teardown")
        def time_it(self, n): note(f"skipping {n}", "call")

    class BadSetUp:
        def setUp(self): raise KeyError
        def tearDown(self): note("bad set-up", "teardown")
        def time_it(self): pass

    class Abstract(abc.ABC):
        @abc.abstractmethod
        def size(self): ...
        def track_size(self): return self.size()

    class Concrete(Abstract):
        def size(self): return 3
        @staticmethod
        def track_static(): return 4
        @classmethod
        def track_class(cls): return 5

    class Once:
        number, repeat, warmup_time, rounds = 1, 1, 0, 1
        items = [1]
        def time_it(self): self.items.pop()

    calls = []
    def track_calls(): calls.append(1); return len(calls)
    def track_calls_too(): calls.append(1); return len(calls)
    def track_samples(): return {"samples": [1.0, 2.0, 6.0], "number": 1}
    def track_nan(): return math_nan
    math_nan = float("nan")
    def track_nothing(): pass
    def track_typed(): return 42.0
    track_typed.type, track_typed.unit = "time", "seconds"
    def track_empty_folder(): open("left", "a").close(); return len(os.listdir())
    def mem_list(): return [0] * 10_000
    def peakmem_block(): note("peak", "call"); calls.append(b"x" * 80_000_000)

    def timeraw_code(): return "assert 'benchmarks' not in sys.modules", "import sys"
    def timeraw_wrong(): return "1 / 0"
    @benchmark(env={"WORD": "set"})
    def timeraw_variable(): return "import os; assert os.environ['WORD'] == 'set'"
"""

LEVELS = """
    from ..notes import note

    def setup(n): note("levels", "module setup", n)
    def teardown(n): note("levels", "module teardown", n)

    class Levels:
        params = [7]
        def setup(self, n): note("levels", "class setup", n)
        def teardown(self, n): note("levels", "class teardown", n)
        def time_it(self, n): note("levels", "call", n)
        time_it.setup = lambda n: note("levels", "own setup", n)
        time_it.teardown = lambda n: note("levels", "own teardown", n)
"""

CACHES = """
    import sys
    from .notes import note

    class _Shared:
        params = [1, 2]
        def setup_cache(self):
            note("cache", type(self).__name__)
            sys.left_by_the_cache = 1
            with open("rows", "w") as file: file.write("r" * self.rows)
            return self.rows
        def setup(self, rows, n): self.total = rows * n
        def track_total(self, rows, n): return self.total
        def track_file(self, rows, n): return len(open("rows").read())
        def track_traces(self, rows, n): return getattr(sys, "left_by_the_cache", 0)

    class Few(_Shared): rows = 10
    class Many(_Shared): rows = 1000

    class NoValue:
        def setup_cache(self): pass
        def time_it(self): pass

    class Failing:
        def setup_cache(self): raise KeyError
        def track_it(self, cache): return 1

    class Slow:
        def setup_cache(self): __import__("time").sleep(30)
        setup_cache.timeout = 0.5
        def time_it(self): pass
"""


def write_suite(project):
    config = """{
        "version": 1, "project": "p", "repo": ".", "branches": ["main"], "environment_type": "existing",
        "benchmark_dir": "speed", // Comments are allowed.
    }"""
    commit(project, "asv.conf.json", config)
    project.write("speed/__init__.py", "def time_in_init(): pass")
    project.write("speed/notes.py", NOTES)
    project.write("speed/helpers.py", "def bench_rows(n): return n\ndef time_imported(): pass")
    project.write("speed/kinds.py", KINDS)
    project.write("speed/caches.py", CACHES)
    project.write("speed/build/__init__.py", "")
    project.write("speed/build/levels.py", LEVELS)
    project.write("speed/rank_test.py", "def time_rank(): pass")
    project.write(
        "speed/made.py", "class Made: pass\nfor n in 'ab': setattr(Made, f'time_{n}', lambda self: 1)"
    )
    project.write("speed/no_package/unseen.py", "def time_unseen(): pass")


def results_of_asv(project, python, tmp_path):
    variables = {"events": tmp_path / "asv's events", "HOME": str(tmp_path)}
    variables["events"].touch()
    run_in(project, sys.executable, "asv", "machine", "--yes", **variables)
    head = git(project.path, "rev-parse", "HEAD").strip()
    run_in(
        project,
        sys.executable,
        "asv",
        "run",
        f"--environment=existing:{python}",
        "--quick",
        "--set-commit-hash",
        head,
        **variables,
    )
    (file,) = project.path.glob(f"results/*/{head[:8]}*.json")
    document, values = json.loads(file.read_text()), {}
    for name, row in document["results"].items():
        columns = dict(zip(document["result_columns"], row, strict=False))
        points = list(product(*columns.get("params", ())))
        for point, value in zip(points, columns.get("result") or [None] * len(points), strict=True):
            values[f"{name}({', '.join(point)})" if point else name] = value
    return values, events_in(variables["events"])


def test_a_suite_does_what_it_does_under_asv(tmp_path):
    write_suite(project := Project(tmp_path / "project"))
    python = python_with(tmp_path / "env", "asv_runner", "pympler")  # A small environment starts quickly.
    wanted, wanted_events = results_of_asv(project, python, tmp_path)

    command = ("benchctl", "run", ".", "--python", python, "repeats=1", *QUICK, "out=own")
    run_in(project, sys.executable, *command, events=tmp_path / "events")

    trials = {trial["params"]["benchmark"]: trial for trial in project.journal("own")}
    assert {name: trial["status"] for name, trial in trials.items()} == {
        name: "failed" if value is None else "skipped" if math.isnan(value) else "ok"
        for name, value in wanted.items()
    }
    assert len(trials) > 50
    values = {
        name: trial["metrics"][trial["metric"]] for name, trial in trials.items() if trial.get("metric")
    }
    peak = values.pop("kinds.peakmem_block")
    assert peak == pytest.approx(wanted["kinds.peakmem_block"], abs=40e6)
    assert values == {name: wanted[name] for name in values}
    assert values.keys() == {
        n for n, t in trials.items() if t["status"] == "ok" and (".track_" in n or ".mem_" in n)
    }
    events = events_in(tmp_path / "events")
    assert {owner: pattern_of(listed) for owner, listed in events.items()} == {
        owner: pattern_of(listed) for owner, listed in wanted_events.items()
    }
    assert [len(events[owner]) for owner in ("cache", "peak")] == [1, 1]
