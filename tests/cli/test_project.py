"""What a command takes from the project: its Python, its config and its benchmarks."""

import shutil
import sys
from pathlib import Path

import pytest

from projects import ONCE, Environment
from support import PLAIN_WORK, QUICK

SLEEPS = """
    import os, time
    def bench_disk(): time.sleep(float(os.environ["SECONDS"]))
    def bench_parse(): time.sleep(float(os.environ["SECONDS"]))
"""
PREFIX = PLAIN_WORK.replace("self.x", "__import__('sys').prefix")


@pytest.mark.parametrize(
    ("arguments", "variables", "expected"),
    [
        ((), {}, ".venv"),
        ((), {"VIRTUAL_ENV": "active"}, "active"),
        ((), {"CONDA_PREFIX": "active", "CONDA_DEFAULT_ENV": "mine"}, "active"),
        ((), {"CONDA_PREFIX": "active", "CONDA_DEFAULT_ENV": "base"}, ".venv"),
        (("--python", ".venv"), {"VIRTUAL_ENV": "active"}, ".venv"),
    ],
)
def test_a_projects_own_suite_runs_in_its_environment(inline, arguments, variables, expected):
    for name in (".venv", "active"):
        Environment(inline.path / name, "uv", has_tools=False)
    inline.suite(PREFIX)
    done = inline.benchctl("run", "suite=demo", "repeats=1", *QUICK, *arguments, env=variables)
    assert inline.journal()[0]["metrics"]["output"] == str(inline.path / expected)
    assert f" at {Path(expected, 'bin/python')}\n" in done.stderr


def test_an_installed_suite_runs_in_benchctls_environment(inline):
    Environment(inline.path / ".venv", "uv", has_tools=False)
    case = ("suite.grid.kernel=rolling_sumsq", "suite.grid.S=2", "suite.grid.n=300")
    done = inline.benchctl("run", "suite=finance", "backend=numpy", *case, "repeats=1", *QUICK)
    assert f" at {sys.executable}\n" in done.stderr


@pytest.mark.parametrize(
    ("python", "said"),
    [("absent", "there is no interpreter at absent"), ("true", "does not run as a Python")],
)
def test_what_is_no_interpreter_is_refused(inline, python, said):
    inline.write("bench.py", "def f(): pass")
    assert said in inline.refusal("run", "bench.py:f", "--python", shutil.which(python) or python)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, "benchmarks/b.py:bench_it"),
        ({"asv_bench/asv.conf.json": '{"benchmark_dir": "../other"}'}, "other/b.py:bench_it"),
        ({"benchctl.toml": 'targets = ["other"]', "asv.conf.json": "{}"}, "other/b.py:bench_it"),
        ({"pyproject.toml": '\ufeff[tool.benchctl]\r\ntargets = "other/b.py"'}, "other/b.py:bench_it"),
    ],
)
def test_a_command_without_a_target_takes_the_projects(inline, files, expected):
    for name in ("benchmarks/b.py", "other/b.py"):
        inline.write(name, "def bench_it(): pass")
    for name, text in files.items():
        inline.write(name, text)
    assert inline.benchctl("list", "-k", "it").stdout == f"{expected}\n"


def test_the_config_counts_from_an_inner_folder_and_a_typed_flag_wins(inline):
    inline.write("speed/b.py", "def bench_it(): pass")
    inline.write("benchctl.toml", 'targets = ["speed"]\nthreshold = "7%"\nmax-time = "1h"\nformat = "csv"')
    inline.write("docs/index.md", "")
    inner = type(inline)(inline.path / "docs")
    assert inner.json("ab", *ONCE)["threshold"] == pytest.approx(0.07)
    assert inner.json("ab", *ONCE, "--threshold=9%")["threshold"] == pytest.approx(0.09)


def test_a_case_may_have_a_threshold_of_its_own(inline):
    inline.write("benchmarks/b.py", SLEEPS)
    config = """
        [tool.benchctl]
        threshold = "50%"
        a-env = ["SECONDS=0.002"]
        b-env = "SECONDS=0.005"
        fail-on-regression = true
        [[tool.benchctl.case]]
        k = "disk"
        threshold = "5000%"
    """
    inline.write("pyproject.toml", config)
    measured = inline.json("ab", code=1)
    for document in (measured, inline.json("compare", "results/a")):
        found = {case["params"]["benchmark"][-4:]: case for case in document["cases"]}
        assert (found["arse"]["verdict"], found["arse"]["threshold"]) == ("slower", 0.5)
        assert (found["disk"]["verdict"], found["disk"]["threshold"]) == ("same", 50)
    assert inline.json("compare", "results/a", "--threshold", "50%")["counts"] == {"slower": 2}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('treshold = "5%"', "unknown key 'treshold'; choose from: threshold"),
        ("fail_on_regression = true", "choose from: fail-on-regression"),
        ("threshold = 0.05", "write a percentage such as 2%, not '0.05'"),
        ('strict = "yes"', "strict takes true or false"),
        ('targets = ["absent"]', "the target absent does not exist"),
        ('[[case]]\nk = "a"', "each case needs both k and threshold"),
        ('[case]\nk = "a"', "double brackets"),
        ('[[case]]\nk = "a and"\nthreshold = "5%"', "cannot read -k"),
        ("threshold = 5%", "line 1"),
    ],
)
def test_a_fault_in_the_config_is_named_with_its_file(inline, text, said):
    inline.write("benchctl.toml", text)
    message = inline.refusal("run", "suite=kmeans")
    assert said in message and "benchctl.toml" in message
