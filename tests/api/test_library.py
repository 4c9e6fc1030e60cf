"""The Python library, as a program or a notebook uses it."""

import functools
import os
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import benchctl
from support import PLAIN_WORK, commit, kinds, made_trials, store

QUICK = {"warmup": 0, "sampling": 0, "repeats": 1}
BRIEF = {**QUICK, "repeats": 5, "budget": "1ms"}
TWO_NAPS = """
import time, benchctl
def old(ms): time.sleep(ms / 1000)
def new(ms): time.sleep(ms / 50)
found = benchctl.ab(old, new, grid={"ms": [1]}, budget=0.001, warmup=0, sampling=0)
"""


@pytest.fixture(autouse=True)
def _in_the_project(inline, monkeypatch):
    monkeypatch.chdir(inline.path)
    monkeypatch.syspath_prepend(inline.path)
    yield
    inline._forget_own_modules()


def test_a_closure_is_measured_and_nothing_is_printed_or_kept(inline, capfd):
    unit_s = 0.01
    result = benchctl.run(lambda n: time.sleep(n * unit_s), grid={"n": np.array([1, 3])}, **QUICK)
    assert [(case.params["n"], case.seconds > case.params["n"] * unit_s) for case in result.cases] == [
        (1, True),
        (3, True),
    ]
    assert (capfd.readouterr(), inline.files()) == (("", ""), set())
    assert str(result).startswith("lambda  backend=cpu")


def test_what_comes_back_is_the_commands_json(inline):
    inline.suite(PLAIN_WORK, grid={"x": [1, 2]})
    result = benchctl.run(suite="demo", out="a", **QUICK)
    assert result.to_dict() == inline.json("show", "a") == benchctl.load("a").to_dict()
    inline.benchctl("run", "suite=demo", "repeats=1", "warmup=0", "sampling=0", "out=b")
    compared = benchctl.compare(result, "b", threshold=0.05)
    assert compared.to_dict() == inline.json("compare", "a", "b", "--threshold", "5%")
    assert compared.warnings == compared.to_dict()["warnings"]


def test_an_imported_function_pairs_with_the_same_one_typed(inline):
    inline.write("bench.py", "def total(n): return sum(range(n))")
    inline.benchctl("run", "bench.py:total", "n=5", "repeats=1", "warmup=0", "sampling=0")
    result = benchctl.run(__import__("bench").total, grid={"n": 5}, **QUICK)
    assert [case.name for case in benchctl.compare(benchctl.load("results/a"), result).cases] == [
        "bench.py:total[n=5,backend=cpu,device=cpu]"
    ]


def test_two_lambdas_are_two_sides_and_the_gate_is_data(inline):
    found = benchctl.ab(lambda: time.sleep(0.001), lambda: time.sleep(0.02), strict=True, out="ab", **BRIEF)
    assert [case.verdict for case in found.cases] == ["slower"]
    assert found.gate_failures == ["lambda_2[backend=cpu,device=cpu] is slower"]
    assert "same_sides" not in kinds(found.to_dict())
    assert benchctl.compare("ab").cases == found.cases


def test_values_arrive_as_they_were_given():
    class Echo:
        def __init__(self, x):
            self.x = x

        def setup(self, backend): ...
        def run(self): ...
        def metrics(self, output):
            return {"x": self.x}

    values = ["1e3", "a,b", "it's ${x}", 1e3, 2, True, [2, 3], {"k": None}]
    result = benchctl.run(Echo, grid={"x": values}, isolation="round", **QUICK)
    assert repr([case.metrics["x"] for case in result.cases]) == repr(values)


def test_a_side_has_keys_of_its_own_and_a_sweep_has_jobs(inline):
    nap = functools.partial(lambda unit_s, n: time.sleep(unit_s * n), 0.001)
    assert benchctl.ab(nap, a={"grid": {"n": 20}}, b={"grid": {"n": 1}}, **BRIEF).cases[0].verdict == "faster"
    assert len(benchctl.run(nap, grid={"n": [1, 2]}, multirun=True, out="swept", **QUICK).cases) == 2
    assert [len(inline.journal(f"swept/{job}")) for job in (0, 1)] == [1, 1]


def test_a_lambda_calls_each_revisions_code(inline):
    commit(inline, "library.py", "import time\ndef work(): time.sleep(0.001)")
    inline.write("library.py", "import time\ndef work(): time.sleep(0.02)")
    library = __import__("library")
    assert benchctl.ab(lambda: library.work(), a_rev="HEAD", **BRIEF).cases[0].verdict == "slower"


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: benchctl.run(3), "a target is a function"),
        (lambda: benchctl.run("absent.py:f"), "there is no file absent.py"),
        (lambda: benchctl.run(lambda n: n, n=3), "unknown keyword 'n'.*goes in grid="),
        (lambda: benchctl.run(lambda n: n), "needs a value for n"),
        (lambda: benchctl.run(lambda n: n, grid={"n": [object()]}), "make the object inside"),
        (lambda: benchctl.run(int, repeats=0), "repeats takes a whole number"),
        (lambda: benchctl.run(threading.Lock().locked), "cannot be handed to a worker"),
        (lambda: benchctl.ab(min, max, threshold="2%"), "0.02 for 2%"),
        (lambda: benchctl.load("nowhere"), "there is no result at nowhere"),
    ],
)
def test_bad_input_raises_value_error(inline, call, said):
    with pytest.raises(ValueError, match=said):
        call()
    assert inline.files() == set()


def test_names_stay_text_in_html(inline):
    html = benchctl.load(store(inline.path / "a", made_trials([1.0], name="<script>")))._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html and ">1.00 s</td>" in html


def test_a_script_needs_no_guard(inline):
    script = inline.write("script.py", f"print('once'){TWO_NAPS}print(found.cases[0].verdict)")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("once\nslower\n", "")


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="Hydra 1.3's own `main` does not start there")
def test_a_callers_hydra_is_left_as_it_was(inline):
    inline.write("conf/config.yaml", "mine: 7")
    source = """
        import logging, benchctl, hydra
        from hydra.core.hydra_config import HydraConfig

        @hydra.main(config_path="conf", config_name="config", version_base="1.2")
        def main(config):
            def state():
                job, base = HydraConfig.get().job.name, str(hydra.version.getbase())
                return job, hydra.compose("config").mine, base, [*logging.root.handlers]
            before = state()
            benchctl.run(lambda: None, repeats=1, warmup=0, sampling=0)
            print(state() == before, *before[:3])
        main()
    """
    done = subprocess.run([sys.executable, inline.write("app.py", source)], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "True app 7 1.2", done.stderr


def test_functions_of_a_real_notebook_kernel(tmp_path):
    from jupyter_client.manager import start_new_kernel

    shown = []
    manager, client = start_new_kernel(env={**os.environ, "IPYTHONDIR": str(tmp_path / "ipython")})
    try:
        client.execute_interactive(f"{TWO_NAPS}found", timeout=120, output_hook=shown.append)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    [data] = [message["content"]["data"] for message in shown if "data" in message["content"]]
    assert ">slower</td>" in data["text/html"] and "A is old, B is new" in data["text/plain"]
