"""A change is planted in each place that a trace could overlook, and must still be found."""

import os
import shutil
import sqlite3
import sys
import textwrap
from contextlib import closing

import pytest

from projects import ONCE, commit_all, pyproject
from support import lacking, needs_posix

SLOW = "sum(range(10))"
"""This is too little to show in a time, so only following the change can find it."""
BENCHMARKS = "import lib\ndef bench_target(): {}\ndef bench_other(): lib.other()\n"
OTHER = "\ndef other(): return 1\n"


def plant(project, library, call="lib.work()", more=None):
    """`CHANGE` is 0 in A and something slower in B."""
    files = {"lib.py": textwrap.dedent(library) + OTHER, "b.py": BENCHMARKS.format(call), **(more or {})}
    commit_all(project, {name: text.replace("CHANGE", "0") for name, text in files.items()})
    for name, text in files.items():
        project.write(name, text.replace("CHANGE", SLOW))


def reaches(project, *words, target="b.py"):
    """Returns how the change reaches each case, and holds the verdict against that."""
    cases = project.json("ab", target, "--a-rev=HEAD", *ONCE, *words)["cases"]
    for case in cases:
        assert (case["verdict"] == "unaffected") == (case["reach"]["kind"] == "none"), case
        assert case["verdict"] != "failed", case["reason"]
    return {case["params"]["benchmark"].rpartition("_")[2]: case["reach"]["kind"] for case in cases}


ONE_CASE = {
    "a call": ("call", "def work(): return CHANGE"),
    "a nested function": ("call", "def work(): return (lambda: CHANGE)()"),
    "a method": ("call", "class A:\n def go(self): return CHANGE\ndef work(): return A().go()"),
    "a generator": ("call", "def items(): yield CHANGE\ndef work(): return list(items())"),
    "a rare call": (
        "path",
        """
        import itertools
        counter = itertools.count(1)
        def flush(): return CHANGE
        def rotate(): return flush()
        def work(): return next(counter) % 10**9 or rotate()
        """,
    ),
    "a rare call at the end of a long path": (
        "call",
        """
        import itertools
        counter = itertools.count(1)
        def flush(): return CHANGE
        def close(): return flush()
        def rotate(): return close()
        def work(): return sum(range(5000)) and (next(counter) % 900 or rotate())
        """,
    ),
    "a call after a slow first one": (
        "call",
        """
        import time
        loaded = []
        def kernel(): return CHANGE
        def step(): return kernel()
        def replay(): return step()
        def work(): return replay() if loaded else loaded.append(time.sleep(1.1))
        """,
    ),
    "a docstring that is data": (
        "path",
        """
        def rule(): "CHANGE"
        TEXT = rule.__doc__
        WORDS = TEXT.split()
        SIZE = len(WORDS)
        def work(): return SIZE
        """,
    ),
    "a thread": (
        "unknown",
        """
        import threading
        def task(): return CHANGE
        def work(): (thread := threading.Thread(target=globals()["ta" + "sk"])).start(); thread.join()
        """,
    ),
    "a child process": (
        "unknown",
        """
        import subprocess, sys
        def task(): return CHANGE
        def work(): subprocess.run([sys.executable, "-c", "import lib; lib.task()"], check=True)
        """,
    ),
    "a function that is read and never entered": (
        "call",
        """
        import inspect
        def kernel(): return CHANGE
        def work(): return len(inspect.getsource(kernel))
        """,
    ),
}
EVERY_CASE = {
    "code that runs on import": (
        "import",
        "def size(): return CHANGE\nSIZE = size()\ndef work(): return SIZE",
    ),
    "a constant": ("module", "SIZE = CHANGE\ndef work(): return SIZE"),
    "a default": ("module", "def work(size=CHANGE): return size"),
    "a decorator": ("module", "import functools\n@functools.lru_cache(CHANGE)\ndef work(): return 1"),
    "a decorator's code": ("import", "def wrap(f): CHANGE; return f\n@wrap\ndef work(): return 1"),
    "a class body": ("module", "class A: size = CHANGE\ndef work(): return A.size"),
}


@pytest.mark.parametrize("hole", ONE_CASE)
def test_a_change_reaches_the_case_that_can_meet_it_and_no_other(inline, hole):
    kind, library = ONE_CASE[hole]
    plant(inline, library)
    found = reaches(inline)
    assert found["other"] == "none" and found["target"] in (kind, "file" if "child" in hole else kind)


@pytest.mark.parametrize("hole", EVERY_CASE)
def test_a_change_that_acts_on_import_reaches_every_case(inline, hole):
    kind, library = EVERY_CASE[hole]
    plant(inline, library)
    assert reaches(inline) == {"target": kind, "other": kind}


@pytest.mark.parametrize("is_added", [True, False])
def test_a_method_that_is_added_or_removed_reaches_the_case(inline, is_added):
    library = "class A:\n x = 1\n{}def work(): return A() == A()" + OTHER
    texts = [library.format(""), library.format(" def __eq__(self, other): return False\n")]
    plant(inline, texts[not is_added])
    inline.write("lib.py", texts[is_added] + OTHER)
    assert reaches(inline)["target"] == "module"


@pytest.mark.thorough
def test_a_set_up_counts_also_for_the_cases_that_only_find_its_result(inline):
    tests = """
        import lib, pytest
        @pytest.fixture(scope="session")
        def table(): return getattr(lib, "bu" + "ild")()
        def test_first(benchmark, table): benchmark(len, table)
        def test_second(benchmark, table): benchmark(len, table)
        def test_other(benchmark): benchmark(lib.other)
    """
    plant(inline, "def build(): return [CHANGE]", more={"test_it.py": tests})
    assert reaches(inline, target="test_it.py") == {"first": "call", "second": "call", "other": "none"}


def test_asvs_setup_cache_counts_for_all_its_benchmarks(inline):
    suite = """
        import lib
        class Cached:
            def setup_cache(self): return lib.build()
            def time_first(self, table): len(table)
            def time_second(self, table): len(table)
        def time_other(): lib.other()
    """
    plant(inline, "def build(): return [CHANGE]", more={"benchmarks/suite.py": suite})
    assert reaches(inline, target="benchmarks") == {"first": "call", "second": "call", "other": "none"}


FAR = "def kernel(): return CHANGE\ndef step(): return kernel()\ndef slow(): return step()\n"


@pytest.mark.parametrize("can_fork", [True, False])
def test_what_an_earlier_case_has_chosen_does_not_hide_the_change(inline, can_fork):
    library = FAR + "engine = slow\ndef use(own):\n global engine\n engine = own\ndef work(): return engine()"
    benchmarks = "import lib\ndef bench_first(): lib.use(int)\ndef bench_target(): lib.work()"
    device = "" if can_fork else "import benchctl.worker.forking as f; f.is_fork_safe = lambda: False\n"
    plant(inline, library, more={"b.py": device + benchmarks})
    assert reaches(inline)["target"] == "call"


def test_a_file_that_changed_code_has_written_carries_the_change(inline):
    library = FAR + textwrap.dedent("""
        from pathlib import Path
        ROWS = Path("rows")
        def work(): return ROWS.read_text() if ROWS.exists() else ROWS.write_text(str(slow()))
    """)
    plant(inline, library, more={"b.py": BENCHMARKS.format("lib.work()") + "def bench_again(): lib.work()"})
    assert reaches(inline) == {"target": "call", "other": "none", "again": "call"}


def test_a_tracked_file_that_the_build_stamps_is_no_change(inline):
    plant(inline, "import stamp\ndef work(): return 1", more={"stamp.py": "version_json = ''"})
    commit_all(inline, {"README": ""})
    build = "--build=echo version_json = \\'$(git rev-parse HEAD)\\' > stamp.py"
    assert reaches(inline, "--a-rev=HEAD~1", build) == {"target": "none", "other": "none"}


def test_a_data_file_reaches_the_case_that_reads_it(inline):
    plant(
        inline, "def work(): return open('data/' + 'rows' + '.txt').read()", more={"data/rows.txt": "CHANGE"}
    )
    assert reaches(inline)["target"] == "file"


def test_a_data_file_counts_also_if_native_code_reads_it(inline):
    library = "import sqlite3\ndef work(): sqlite3.connect('rows' + '.db').execute('select * from t')"
    with closing(sqlite3.connect(inline.path / "rows.db", isolation_level=None)) as database:
        database.execute("create table t (x)")
        plant(inline, library)
        database.execute("insert into t values (1)")
    assert reaches(inline)["target"] == "file"


def test_every_data_file_counts_where_the_file_system_keeps_no_times_of_access(inline, monkeypatch):
    plant(inline, "def work(): return 1", more={"notes.txt": "CHANGE"})
    monkeypatch.setattr("benchctl.reach.reads.ReadWatch.take", lambda self: set())
    assert reaches(inline) == {"target": "file", "other": "file"}


def test_a_file_whose_presence_chooses_the_code_reaches_the_case(inline):
    plant(
        inline, "import os\ndef slow(): return 2\ndef work(): return os.path.exists('fl' + 'ag') and slow()"
    )
    inline.write("flag", "")
    assert reaches(inline)["target"] != "none"


def test_a_change_that_no_trace_can_see_is_caught_by_its_time(inline):
    plant(
        inline,
        "import os, time\ndef work(): time.sleep(0.002 * len(os.listdir('parts')))",
        more={"parts/1": ""},
    )
    for name in "234":
        inline.write(f"parts/{name}", "")
    assert reaches(inline)["target"] == "unknown"


@pytest.mark.parametrize(
    ("module", "library", "call"),
    [
        (
            "numba",
            "from numba import njit\n@njit\ndef inner(): return CHANGE\n@njit\ndef kernel(): return inner()",
            "getattr(lib, 'ker' + 'nel')()",
        ),
        (
            "torch",
            "import torch\ndef inner(x): return x + CHANGE\ndef outer(x): return inner(x)\n"
            "kernel = torch.compile(outer, backend='eager')",
            "getattr(lib, 'ker' + 'nel')(lib.torch.ones(1))",
        ),
        (
            "triton",
            "import triton\n@triton.jit\ndef kernel(x): return CHANGE",
            "len(getattr(lib, 'ker' + 'nel').src)",
        ),
    ],
)
def test_a_function_that_a_compiler_reads_reaches_the_case(inline, monkeypatch, module, library, call):
    pytest.importorskip(module)
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)  # The suites' tests set this for the whole run.
    plant(inline, library, call)
    assert reaches(inline, "-k=target")["target"] in ("call", "import")


NATIVE = """
    #include <stdio.h>
    const char *built(void) { return __FILE__ " " __DATE__ " " __TIME__; }
    int work(void) { return VALUE; }
"""


@needs_posix("a C compiler")
@pytest.mark.parametrize(
    ("source", "kind"), [("// A remark.\n" + NATIVE, "none"), (NATIVE.replace("VALUE", "2"), "file")]
)
def test_native_code_counts_by_its_instructions_and_not_by_where_or_when_it_was_built(inline, source, kind):
    if not shutil.which("cc"):
        lacking("a C compiler")
    library = "import ctypes\ndef work(): return ctypes.CDLL('./native.so').work()"
    plant(inline, library, more={"native.c": NATIVE})
    inline.write("native.c", source)
    build = '--build=sleep 1; cc -g -O1 -shared -fPIC -DVALUE=1 "$PWD/native.c" -o native.so'
    assert reaches(inline, build) == {"target": kind, "other": "none"}


@pytest.mark.parametrize(("call", "kind"), [("pkg.work()", "none"), ("pkg.agent()", "path")])
def test_a_generated_version_matters_only_to_the_code_that_uses_it(inline, monkeypatch, call, kind):
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    project = pyproject(more='[tool.setuptools_scm]\nversion_file = "src/pkg/_version.py"')
    library = "from ._version import __version__\ndef work(): return 1\ndef agent(): return __version__\n"
    files = {
        "pyproject.toml": project.replace('version = "1"', 'dynamic = ["version"]').replace(
            '["setuptools"]', '["setuptools", "setuptools-scm"]'
        ),
        "src/pkg/__init__.py": library,
        "b.py": f"import pkg\ndef bench_target(): return {call}",
    }
    commit_all(inline, files)
    commit_all(inline, {"README.md": "More words."})
    assert reaches(inline, "--a-rev=HEAD~1") == {"target": kind}
