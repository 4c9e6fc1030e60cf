"""Ordinary workloads that a worker could time wrongly, or fail to run."""

import concurrent.futures
import csv
import io
import itertools
import os
import signal
import sqlite3
import subprocess
import sys
import time

import pytest

from benchctl.common.errors import UsageError
from benchctl.worker.outputs import refuse_lazy
from support import COMMAND, QUICK, made_trials, store

ONCE = ("repeats=1", *QUICK)
on_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell or signals")


def shown(project, source, *typed):
    project.write("bench.py", source)
    project.benchctl("run", "bench.py:fn", *(typed or ONCE), "out=a")
    return project.json("show", "a")


def notice_kinds(result):
    return {notice["kind"] for notice in result["notices"]}


@pytest.mark.parametrize(
    "lazy",
    [
        map(abs, [1]),
        zip([1], strict=True),
        reversed([1]),
        itertools.count(),
        csv.reader([]),
        concurrent.futures.Future(),
    ],
)
def test_any_lazy_output_is_refused(lazy):
    with pytest.raises(UsageError, match="never be timed"):
        refuse_lazy(lazy)


def test_what_can_be_iterated_and_is_done_passes():
    done = concurrent.futures.Future()
    done.set_result(1)
    outputs = [io.StringIO("x"), sqlite3.connect(":memory:").cursor(), range(3), {}.keys(), done]
    assert list(map(refuse_lazy, outputs)) == [None] * 5


@pytest.mark.parametrize(
    ("source", "is_warned"),
    [
        ("import functools, time\nnap = functools.cache(time.sleep)\ndef fn(): nap(0.05)", True),
        ("def fn():\n    items = iter(range(10**6))\n    yield lambda: sum(items)", True),
        ("def fn(): import xml.dom.minidom", True),
        (
            "def fn():\n    items, _ = iter(range(10**6)), eval('lambda: 1')\n    yield lambda: sum(items)",
            True,
        ),
        ("import random\ndef fn(): yield random.sample(range(200_000), 200_000).sort", True),
        ("import time\nleft = [0.1]\ndef fn(): time.sleep(left.pop() if left else 0.001)", True),
        ("def fn():\n    import decimal, xml.dom.minidom\n    return sum(range(3000))", False),
        (
            "import time\nmade = []\ndef fn(): made or made.append(time.sleep(0.05) or eval('lambda: 1'))",
            False,
        ),
        ("import numba\n@numba.njit\ndef fn(): return 1", False),
    ],
)
def test_a_first_call_that_does_all_the_work_is_warned_of(inline, source, is_warned):
    if "numba" in source:
        pytest.importorskip("numba")
    result = shown(inline, source, "repeats=1", "warmup=0.02", "sampling=0.02")
    assert ("first_call_only" in notice_kinds(result)) == is_warned


@pytest.mark.parametrize("returned", ["return product(a)", "product(a)"])
def test_jax_is_waited_for_with_no_backend_named(inline, returned):
    pytest.importorskip("jax")
    source = f"""
        import jax, time
        def fn():
            a, product = jax.numpy.ones((300, 300)), jax.jit(lambda a: jax.pure_callback(slow, a, a) @ a)
            def call(): {returned}
            yield call
        def slow(a):
            time.sleep(0.03)
            return a
    """
    result = shown(inline, source)
    assert result["cases"][0]["seconds"] > 0.03
    assert "unnamed_backend" in notice_kinds(result)
    assert inline.journal("a")[0]["measured_by"][0].startswith("jax on ")


def test_a_file_that_is_edited_during_a_run_is_named(inline):
    source = "def fn():\n    yield int\n    open(__file__, 'a').write('# edited')\n"
    [notice] = [notice for notice in shown(inline, source)["notices"] if notice["kind"] == "edited"]
    assert "bench.py" in notice["message"]


def test_the_packages_that_were_imported_are_stored_and_compared(inline, tmp_path):
    for side, version in (("a", "1.0"), ("b", "2.0")):
        site = tmp_path / side / "site-packages"
        inline.write(site / "widgets/__init__.py", "")
        inline.write(site / f"Acme_Widgets-{version}.dist-info/RECORD", "widgets/__init__.py,,\n")
        inline.write("bench.py", "def fn(): import widgets")
        inline.benchctl("run", "bench.py:fn", *ONCE, f"out={side}", env={"PYTHONPATH": str(site)})
    notices = inline.json("compare", "a", "b")["notices"]
    [notice] = [notice for notice in notices if "acme-widgets" in notice["message"]]
    assert notice["kind"] == "differs" and "1.0" in notice["message"] and "2.0" in notice["message"]


def test_a_cached_function_gets_a_notice_and_a_workload_keeps_its_caveat(inline):
    result = shown(inline, "import functools\n@functools.cache\ndef fn(): return 1")
    [notice] = [notice for notice in result["notices"] if notice["kind"] == "cached"]
    assert len(notice["cases"]) == 1 and inline.journal("a")[0]["metrics"] == {}
    inline.write(
        "work.py",
        """
        class Work:
            def setup(self, backend): pass
            def run(self): pass
            def metrics(self, output): return {"caveat": "made up"}
        """,
    )
    inline.benchctl("run", "work.py:Work", *ONCE, "out=b")
    assert ("caveat", "made up") in [(n["kind"], n["message"]) for n in inline.json("show", "b")["notices"]]


def test_a_workload_sees_no_arguments(inline):
    source = "import argparse\nargparse.ArgumentParser().parse_args()\ndef fn(): pass"
    assert shown(inline, source)["cases"][0]["status"] == "ok"


@pytest.mark.parametrize(
    "source",
    [
        "import freezegun, time\ndef fn():\n    with freezegun.freeze_time(): yield lambda: time.sleep(0.01)",
        "import freezegun, time\nfreezegun.freeze_time().start()\ndef fn(): time.sleep(0.01)",
        "import asyncio\nasync def fn():\n    await asyncio.sleep(0.3)\n"
        "    assert (yield lambda: asyncio.sleep(0.01, 7)) == 7",
    ],
    ids=["frozen in set-up", "frozen on import", "async set-up"],
)
def test_the_call_is_what_is_timed(inline, source):
    assert 0.01 <= shown(inline, source)["cases"][0]["seconds"] < 0.2


@pytest.mark.parametrize(
    ("annotation", "typed", "values"),
    [
        ("int | None", ["-m", "x=null,1"], [None, 1]),
        ("int | None", ["x=null"], [None]),
        ("str", ["x=1e3,1.10,1_0,true"], ["1e3", "1.10", "1_0", "true"]),
    ],
)
def test_an_argument_gets_what_was_typed(inline, annotation, typed, values):
    result = shown(inline, f"def fn(x: {annotation} = 5): pass", *typed, "isolation=round", *ONCE)
    assert [case["params"]["x"] for case in result["cases"]] == values


def test_tuples_are_refused_with_the_way_to_type_them(inline):
    inline.write("bench.py", "def fn(x): pass")
    assert "as in [2,3],[4,5]" in inline.refusal("run", "bench.py:fn", "x=(2,3),(4,5)")


@on_posix
def test_a_trial_during_which_benchctl_was_suspended_is_taken_again(project):
    source = "import os, time\ndef fn():\n    print(os.getpid(), file=open('pids', 'a'))\n"
    source += "    yield lambda: time.sleep(0.1)"
    project.write("bench.py", source)
    with subprocess.Popen([*COMMAND, "run", "bench.py:fn", "timeout=1.5", *ONCE], cwd=project.path) as runner:
        while not (project.path / "pids").exists():
            time.sleep(0.01)
        time.sleep(0.05)
        os.kill(runner.pid, signal.SIGSTOP)
        time.sleep(2)
        os.kill(runner.pid, signal.SIGCONT)
    assert [trial["status"] for trial in project.journal()] == ["ok"]
    assert len((project.path / "pids").read_text().split()) == 2


@on_posix
@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_output_that_cannot_be_written_is_bad_usage(project, redirection):
    if redirection == ">/dev/full" and not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    folder = store(project.path / "a", made_trials([1.0]))
    done = subprocess.run(
        ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "show", folder], capture_output=True
    )
    assert done.returncode == 2 and done.stderr.count(b"\n") == 1
    assert done.stderr.startswith(b"error: cannot write to standard output")
