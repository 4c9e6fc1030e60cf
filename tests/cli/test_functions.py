"""`benchctl run FILE.py:NAME`: a function or a class, with no YAML."""

import subprocess
import sys

import pytest

from benchctl.commands.run import job_for
from benchctl.spec.catalog import find_catalog
from benchctl.spec.operands import parse_operand
from benchctl.spec.options import ExperimentOptions
from benchctl.views.progress import Terminal
from support import PLAIN_WORK, QUICK, ROOT

ONCE = ("repeats=1", "isolation=round", *QUICK)
# A function has no metrics, so these write down what they were called with.
NOTE = """
    def note(*values):
        with open("calls.txt", "a") as file:
            print(*map(repr, values), file=file)
"""


def calls(project):
    return (project.path / "calls.txt").read_text().splitlines()


def test_arguments_are_axes_and_defaults_hold(inline, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    source = """
    def fn(n, /, rate: float, kept="default", *, mode):
        note(n, rate, kept, mode)
    if __name__ == "__main__":
        raise SystemExit("run as a script")
    """
    inline.write("bench.py", NOTE + source)
    inline.benchctl("run", "bench.py:fn", "n=1,1e3", "rate=1e3", "suite.grid.mode=a b", *ONCE)
    assert set(calls(inline)) == {"1 1000.0 'default' 'a b'", "1000 1000.0 'default' 'a b'"}
    names = [case["name"] for case in inline.json("show", "results/a")["cases"]]
    assert names == [f"bench.py:fn[n={n},rate=1000.0,mode=a b,backend=cpu,device=cpu]" for n in (1, 1000)]
    assert {file for file in inline.files() if "results" not in file} == {"bench.py", "calls.txt"}


def test_an_argument_wins_over_a_run_key_and_each_can_still_be_reached(inline):
    inline.write(
        "bench.py",
        NOTE + "\n    def fn(size, seed, out, device, backend): note(size, seed, out, device, backend.name)",
    )
    typed = ("size=5", "seed=1,2", "run.seed=7", "suite.grid.out=mine", "out=here")
    said = inline.benchctl("run", "bench.py:fn", *typed, *ONCE).stderr
    assert set(calls(inline)) == {f"5 {seed} 'mine' 'cpu' 'cpu'" for seed in (1, 2)}
    assert '"seed": 7' in (inline.path / "here/run.json").read_text()
    assert "write run.seed=" not in said
    without_key = [word for word in typed if word not in ("run.seed=7", "out=here")]
    assert inline.benchctl("run", "bench.py:fn", *without_key, *ONCE).stderr.count("write run.seed=") == 1


@pytest.mark.parametrize(
    ("source", "is_argument"),
    [
        ("def Work(n): pass", False),
        ("def Work(*, seed=0): pass", True),
        ("if True:\n    async def Work(seed): pass", True),
        ("class Base:\n    seed: int\nclass Work(Base):\n    n: int", True),
        ("class Work:\n    def __init__(self, seed): pass", True),
        ("class Work:\n    seed: ClassVar[int] = 0", False),
        ("\ufeffdef Work(seed):\r\n\tpass\r\n", True),
        ("def Work(seed", False),
    ],
)
def test_the_file_is_read_to_tell_an_argument_from_a_run_key(project, source, is_argument):
    file = project.write("bench.py", source)
    expected = "++suite.grid.seed=1" if is_argument else "seed=1"
    assert for_hydra(f"{file}:Work", "seed=1") == [expected]


def for_hydra(*words):
    options = ExperimentOptions(operands=list(map(parse_operand, words)))
    return list(map(str, job_for(options, find_catalog(None), Terminal()).side.overrides))


def test_a_generator_sets_up_once_and_then_checks_the_output(inline):
    source = """
    import time
    def fn(answer):
        note("set up")
        time.sleep(0.3)
        try:
            output = yield lambda: answer
            assert output == 42, "wrong answer"
        finally:
            note("cleaned up")
    """
    inline.write("bench.py", NOTE + source)
    inline.benchctl("run", "bench.py:fn", "answer=42,41", *ONCE, code=3)
    right, wrong = sorted(inline.journal(), key=lambda trial: trial["status"] != "ok")
    assert max(right["first_call_seconds"], right["seconds"]) < 0.3
    assert wrong["reason"] == "AssertionError: wrong answer (in check)"
    assert calls(inline) == ["'set up'", "'cleaned up'"] * 2


def test_a_time_that_may_mislead_is_warned_of(inline):
    inline.write("bench.py", "import functools\n@functools.cache\ndef fn(): pass")
    assert "warning: fn is cached" in inline.benchctl("run", "bench.py:fn", *ONCE).stderr


@pytest.mark.parametrize(
    ("file", "typed", "imports"),
    [
        ("../my 结果/it's-1.0.py", "../my 结果/it's-1.0.py:Work", "import beside"),
        ("folder/time.py", "folder/time.py::Work", "import beside, time; time.sleep"),
        ("src/package/bench.py", "src/package/bench.py:Work", "from . import beside"),
        ("package/bench.py", "package.bench:Work", "from . import beside"),
    ],
)
def test_a_workload_class_is_found_wherever_it_lies(inline, monkeypatch, file, typed, imports):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    in_worker_only = "import sys; assert 'hydra' not in sys.modules"
    folder = inline.write(file, f"\n    {imports}; {in_worker_only}{PLAIN_WORK}").parent
    for name in ["beside.py", *["__init__.py"] * ("package" in file)]:
        (folder / name).touch()
    inline.benchctl("run", typed, "x=7", *ONCE)
    assert inline.journal()[0]["metrics"] == {"output": 7}
    assert not (folder / "__pycache__").exists()


def test_a_function_can_be_swept_or_be_a_suites_target(inline):
    inline.write("bench.py", "def fn(n): pass")
    inline.write("conf/suite/mine.yaml", "{_target_: bench.fn, grid: {n: [1, 2]}}")
    inline.benchctl("run", "-m", "bench.py:fn", "n=1,2", *ONCE)
    inline.benchctl("run", "suite=mine", *ONCE)
    paired = inline.json("compare", "results/a", "results/b", "--ignore", "suite")["cases"]
    assert [case["params"]["n"] for case in paired] == [1, 2]


def test_a_finished_run_resumes_until_its_function_changes(inline):
    inline.write("folder/bench.py", "def fn(n): pass")
    inline.benchctl("run", "folder/bench.py:fn", "n=1,2", *ONCE)
    inline.benchctl("run", "resume=true", "out=results/a")
    inline.benchctl("run", "folder/bench.py:fn", "n=1,2", *ONCE, "resume=true", "out=results/a")
    assert len(inline.journal()) == 2
    inline.write("folder/bench.py", "def fn(n): return n")
    assert "bench.py has changed" in inline.refusal("run", "resume=true", "out=results/a")


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("bench.py", "as in bench.py:fn, bench.py:other"),
        ("gone.py", "there is no file gone.py"),
        ("gone.py:fn", "there is no file gone.py"),
        ("bench.py:nf", "'nf'; choose from: fn, other"),
        ("bench.py:LIMIT", "neither a function nor a class"),
        ("bench.py:fn", "fn needs a value for n: set n=VALUE"),
        ("bench.py:fn n=1 m=1", "unknown argument of fn 'm'; choose from: n"),
        ("bench.py:fn n=many", "the axis n takes int"),
        ("bench.py:fn run.sed=1", "unknown key 'run.sed'"),
        ("bench.py:fn bench.py:other", "benchctl ab --a bench.py:fn --b bench.py:other"),
        ("bench.py:fn suite=kmeans", "one function or suite"),
        ("broken.py:fn", "SyntaxError"),
    ],
)
def test_a_mistake_is_named(inline, typed, said):
    inline.write("bench.py", "LIMIT = 1\ndef fn(n: int): pass\ndef other(): pass\ndef _helper(): pass")
    inline.write("broken.py", "def fn(:")
    assert said in inline.refusal("run", *typed.split())


@pytest.mark.parametrize(
    "override", ["suite.grid.file=bench.py", "suite.grid.call=bench.py:fn", "device=cuda:0"]
)
def test_a_value_that_looks_like_a_target_stays_a_value(override):
    assert for_hydra("suite=demo", override) == ["suite=demo", override]


def test_a_worker_loads_nothing_slow_for_a_plain_function(project):
    file = project.write("bench.py", "def fn(n): return n")
    code = f"""if True:
        import sys
        import benchctl.worker.serve
        from benchctl.backends.cpu import CpuBackend
        from benchctl.common.protocol import Begin, Finished, Load
        from benchctl.worker.discovery import discover
        import benchctl.worker.trial
        load = Load(target={{"kind": "callable", "reference": {f"{file}:fn"!r}}})
        measure = lambda build: Finished(fields={{"workload": build()}})
        served = []
        discover(load, served.append)
        workload = served[0].run(Begin(point={{"n": 5}}), measure).fields["workload"]
        workload.setup(CpuBackend(None))
        print(workload.run(), sorted({{"inspect", "typing", "re", "functools"}} & {{*sys.modules}}))
    """
    done = subprocess.run([sys.executable, "-SBc", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "5 []\n", done.stderr
