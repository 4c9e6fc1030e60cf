"""Runs the same suite under asv and under benchctl."""

import json
import math
import re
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

ATTRIBUTES = """
    import sys, time
    from asv_runner.benchmarks.mark import SkipNotImplemented
    from asv_runner.benchmarks.mark import skip_benchmark_if, skip_for_params, skip_params_if
    from .notes import note

    def TrackCamel(): return 1
    def MemCamel(): return [0] * 100
    def TimerawCamel(): return "pass"

    def track_grouped(): return 2
    track_grouped.benchmark_name = "Two words.track_grouped"
    def time_loses_its_prefix(): pass
    time_loses_its_prefix.benchmark_name = "other.unprefixed"

    def time_dressed(): pass
    time_dressed.pretty_source, time_dressed.timer = "shown", time.process_time
    time_dressed.repeat = (1, 2, 0.01)

    def track_pairs(n, kind): return len(kind(range(n)))
    track_pairs.params = ([1, 2], [list, tuple])
    track_pairs.setup = lambda n, kind: note(f"pair {n} {kind}", "setup")
    track_pairs.teardown = lambda n, kind: note(f"pair {n} {kind}", "teardown")

    def track_twins(n): return n
    track_twins.params = [3, 3]

    @skip_benchmark_if(True)
    def time_left_out(): pass

    @skip_params_if([(1,)], False)
    def track_kept(n): return n
    track_kept.params = [1]

    class Skipped:
        params = [1]
        def setup_cache(self): note("skipped", "cache")
        def setup(self, n): note("skipped", "setup")
        @skip_for_params([(1,)])
        def time_it(self, n): note("skipped", "call")

    class SkipsInSetUp:
        def setup(self): raise SkipNotImplemented("no")
        def time_it(self): pass

    def track_skips_itself(): raise SkipNotImplemented("no")

    class BadTeardown:
        def teardown(self): raise KeyError
        def time_it(self): pass

    class Wrong:
        def teardown(self): note("wrong", "teardown")
        def time_it(self): 1 / 0

    class Limited:
        timeout, params = 0.5, [1]
        def time_too_long(self, n): time.sleep(30)
        def track_own_parameters(self, n): return n
        track_own_parameters.params, track_own_parameters.timeout = [8, 9], 60

    class Batched:
        number = 3
        def setup(self): self.items, self.repeat = [1], 2
        def time_it(self): self.items.pop()

    class Raw:
        params = [4]
        def setup_cache(self): return 2
        def setup(self, cache, n): sys.set_up = True; note("raw", "setup", cache, n)
        def teardown(self, cache, n): note("raw", "teardown", cache, n)
        def timeraw_it(self, cache, n):
            return f"  import sys\\n  assert {cache * n} == 8 and not hasattr(sys, 'set_up')"

    def rows_of_a_plugin(): return 6
"""

MODULE_WIDE = """
    params, param_names = [1, 2], ["n"]
    def setup_cache(): return {"rows": 10}
    def track_function(cache, n): return cache["rows"] * n

    class Inside:
        def track_method(self, cache, n): return cache["rows"] + n
"""

PLUGIN = """
import re
from asv_runner.benchmarks.track import TrackBenchmark

class Rows(TrackBenchmark):
    name_regex = re.compile("^rows_.+$")

export_as_benchmark = [Rows]
"""

PATIENT = """
    import time

    class Cached:
        def setup_cache(self): time.sleep(1); return 1
        def track_brief(self, cache): return cache
        def track_patient(self, cache): return cache
        track_brief.timeout, track_patient.timeout = 0.5, 60
"""

TRACES = """
    made = []

    class Cached:
        def setup_cache(self): made.append(1)
        def time_it(self): assert not made
"""

VARIABLES = """
    import os, shutil, sys

    def time_it():
        assert [os.environ[n] for n in ("ASV", "ASV_PROJECT", "ASV_ENV_TYPE")] == ["true", "p", "existing"]
        assert os.environ["ASV_ENV_NAME"] and os.environ["ASV_ENV_DIR"] == sys.prefix
        assert os.path.exists(os.path.join(os.environ["ASV_BUILD_DIR"], "asv.conf.json"))
        assert os.path.dirname(shutil.which("python")) == os.path.dirname(sys.executable)
"""


def declare_suite(project):
    config = """{
        "version": 1, "project": "p", "repo": ".", "branches": ["main"], "environment_type": "existing",
        "benchmark_dir": "speed", // Comments are allowed.
    }"""
    commit(project, "asv.conf.json", config)
    project.write("speed/__init__.py", "def time_in_init(): pass")


def install_plugin(environment):
    (packages,) = environment.glob("lib/*/site-packages")
    site = Project(packages)
    site.write("asv_bench_rows-1.dist-info/METADATA", "Name: asv_bench_rows\nVersion: 1\n")
    site.write("asv_bench_rows/__init__.py", "")
    site.write("asv_bench_rows/benchmarks/rows.py", PLUGIN)


def write_suite(project):
    declare_suite(project)
    project.write("speed/notes.py", NOTES)
    project.write("speed/helpers.py", "def bench_rows(n): return n\ndef time_imported(): pass")
    project.write("speed/kinds.py", KINDS)
    project.write("speed/caches.py", CACHES)
    project.write("speed/attributes.py", ATTRIBUTES)
    project.write("speed/module_wide.py", MODULE_WIDE)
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
    install_plugin(tmp_path / "env")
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
        n for n, t in trials.items() if t["status"] == "ok" and re.search(r"\.(track|mem|rows)", n, re.I)
    }
    events = events_in(tmp_path / "events")
    assert {owner: pattern_of(listed) for owner, listed in events.items()} == {
        owner: pattern_of(listed) for owner, listed in wanted_events.items()
    }
    assert [len(events[owner]) for owner in ("cache", "peak")] == [1, 1]


def statuses_under_benchctl(project, *words):
    arguments = ("benchctl", "run", ".", "repeats=1", *QUICK, "out=own", *words)
    (events := project.path.parent / "events").touch()
    run_in(project, sys.executable, *arguments, events=events)
    return {trial["params"]["benchmark"]: trial["status"] for trial in project.journal("own")}


@pytest.mark.parametrize("suite", [PATIENT, TRACES], ids=["has the longest timeout", "leaves no trace"])
def test_setup_cache(tmp_path, suite):
    declare_suite(project := Project(tmp_path / "project"))
    project.write("speed/__init__.py", "")
    project.write("speed/b.py", suite)
    python = python_with(tmp_path / "env", "asv_runner")
    wanted, _ = results_of_asv(project, python, tmp_path)
    if not wanted or None in wanted.values():
        pytest.fail(f"asv itself gave {wanted}")

    found = statuses_under_benchctl(project, "--python", python, "seed=1")  # track_brief comes first.

    assert found == dict.fromkeys(wanted, "ok")


def test_the_variables_are_those_that_asv_documents(tmp_path):
    """asv is no measure here: in an existing environment, benchmarks see none of them."""
    declare_suite(project := Project(tmp_path / "project"))
    project.write("speed/b.py", VARIABLES)
    python = python_with(tmp_path / "env", "asv_runner")

    assert set(statuses_under_benchctl(project, "--python", python).values()) == {"ok"}
