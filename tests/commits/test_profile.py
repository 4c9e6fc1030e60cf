"""`ab --profile`, and `timer=kernels` with a made-up tracer."""

import shutil
import subprocess
import sys
import sysconfig
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from benchctl.analysis.profiles import Profile, Shift
from benchctl.backends import cupti
from support import BRIEF, commit, lacking, needs_posix, run_trial

LIBRARY = """
    import time
    def steady(): time.sleep(0.002)
    class Parser:
        def parse(self): time.sleep(0.001)
    def work(): steady(), Parser().parse()
"""


@pytest.mark.thorough
def test_the_function_that_changed_is_named_although_its_lines_moved(inline):
    commit(inline, "library.py", LIBRARY)
    inline.write("library.py", "\n\n" + LIBRARY.replace("0.001", "0.01"))
    (case,) = inline.json("ab", "library.py:work", "--a-rev=main", "--profile", *BRIEF, "sampling=0.03")[
        "cases"
    ]
    first = case["profile"][0]
    assert (first["name"], first["file"]) == ("Parser.parse", "library.py")
    assert (
        first["interval"][0] < first["b"] - first["a"] < first["interval"][1] and first["b"] > 3 * first["a"]
    )
    assert case["pairs"] == 3 and not any(trial["profile"] for trial in inline.journal("results/a/b"))
    assert (
        "in Parser.parse (library.py)" in inline.benchctl("compare", "results/a", "--format=markdown").stdout
    )
    assert "not into a program" in inline.refusal("ab", "--cmd", "true", "--profile")


def test_kernels_are_timed_without_their_gaps_and_profiled_by_name(monkeypatch):
    monkeypatch.setattr(cupti, "_ticks_per_s", lambda _: 1e9)
    timer = cupti.CuptiTimer(SimpleNamespace(activity_flush_all=id), lambda: None)
    backend = SimpleNamespace(
        name="fake", device="cpu", synchronize=int, device_timer=lambda: nullcontext(timer)
    )
    launches = [(1000, 3000, "small"), (5000, 7000, "small"), (11_000, 21_000, "large")]
    work = SimpleNamespace(setup=id, run=lambda: cupti._spans_ns.extend(launches))
    fields = run_trial(lambda: work, backend, 0, 0, timer="kernels", profiles=True)
    assert (fields["timer"], fields["samples"][0]) == ("kernels", pytest.approx(14e-6))
    assert {
        entry["stack"][0][0]: (round(entry["seconds"] * 1e6), entry.get("count"))
        for entry in fields["profile"]
    } == {
        "small": (4, 2),
        "large": (10, 1),
        "(between kernels)": (6, None),
    }


def test_a_change_that_is_spread_over_several_functions_names_their_caller():
    main, key, parse, spell, other = ((name, "x.py") for name in ("main", "key", "parse", "spell", "other"))
    stacks = {(main, key, parse): (0, 3), (main, key, spell): (0, 2), (main, other): (4, 4.1)}
    shifts = [Shift(frame, 0, seconds, (1, 4), None) for frame, seconds in ((parse, 3), (spell, 2))]
    assert (Profile(shifts, stacks).caller, Profile(shifts[:1], stacks).caller) == (key, None)


BLOCKING = """
    import ctypes
    libc = ctypes.CDLL(None, use_errno=True)
    def pause(ms):
        if libc.poll(None, 0, ms) < 0:
            raise OSError(ctypes.get_errno(), "poll was cut short")
    def work(ms): pause(ms), sum(range(1000))
"""


@needs_posix("poll")
def test_a_blocking_call_in_compiled_code_is_not_cut_short(inline):
    inline.write("library.py", BLOCKING)
    words = ["library.py:work", "--a", "ms=2", "--b", "ms=10", "--profile", *BRIEF, "sampling=0.03"]
    first = inline.json("ab", *words)["cases"][0]["profile"][0]
    assert first["name"] == "pause" and first["b"] > 3 * first["a"]


@pytest.mark.thorough
def test_a_case_that_fails_only_under_the_profiler_gets_a_warning(inline):
    source = """
        import sys, time
        def work():
            time.sleep(0.001)
            assert sys.getswitchinterval() > 0.001, "it is being watched"
    """
    inline.write("library.py", source)
    said = inline.benchctl("ab", "library.py:work", "--profile", *BRIEF).stderr
    assert "no profile" in said and "it is being watched" in said


EXTENSION = """
    #include <Python.h>
    __attribute__((noinline)) long churn(long n) { volatile long sum = 0; while (n--) sum += n; return sum; }
    static PyObject *call(PyObject *module, PyObject *n) { return PyLong_FromLong(churn(PyLong_AsLong(n))); }
    static PyMethodDef methods[] = {{"call", call, METH_O, NULL}, {NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native", NULL, -1, methods};
    PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&definition); }
"""


@pytest.mark.thorough
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_the_function_inside_an_extension_module_is_named(inline):
    if not (shutil.which("cc") and shutil.which("py-spy", path=sysconfig.get_path("scripts"))):
        lacking("cc and py-spy")
    inline.write("native.c", EXTENSION)
    inline.write("library.py", "import native\ndef work(n): native.call(n)")
    include = f"-I{sysconfig.get_path('include')}"
    subprocess.run(
        ["cc", "-O1", "-shared", "-fPIC", include, "native.c", "-o", "native.so"], cwd=inline.path, check=True
    )
    words = ["library.py:work", "--a", "n=100000", "--b", "n=400000", "--profile", *BRIEF, "sampling=0.03"]
    (case,) = inline.json("ab", *words)["cases"]
    assert [case[key][0]["name"] for key in ("profile", "native_profile")] == ["work", "churn"]
    assert "in churn (native.so)" in inline.benchctl("compare", "results/a").stdout
