"""One harness drives all sides, and never replaces the code under test."""

import subprocess

import pytest

from projects import ONCE, commit_all, message_of, returned
from support import BRIEF, git, kinds

SLEEPS = "from time import sleep\ndef parse(): sleep({})\n"
ONE = "from lib import parse\ndef bench_parse(): parse()\n"
TWO = "from lib import parse, many\ndef bench_parse(): parse()\ndef bench_many(): many()\n"


def test_a_library_that_looks_like_a_benchmark_is_each_revisions_own(inline):
    library = "def time_ago(): pass\ndef work(): return {}"
    commit_all(
        inline, {"lib.py": library.format(1), "speed.py": "import lib\ndef bench_it(): return lib.work()"}
    )
    inline.write("lib.py", library.format(5))
    assert returned(inline, ".", "-k", "bench_it")[0] == {"bench_it": "output is 1 against 5"}


def test_an_added_import_hides_no_old_benchmark(inline):
    commit_all(inline, {"lib.py": SLEEPS.format(0.001), "benchmarks/b.py": ONE})
    commit_all(inline, {"lib.py": SLEEPS.format(0.02) + "def many(): pass", "benchmarks/b.py": TWO})
    document = inline.json("ab", "--a-rev", "HEAD~", "--threshold", "100%", "--strict", code=1)
    assert document["counts"] == {"slower": 1, "new": 1}
    assert "cannot import name 'many'" in message_of(document, "own_benchmark_file")


def test_bisect_finds_a_change_behind_an_added_import_and_names_the_case_it_dropped(inline):
    commit_all(inline, {"lib.py": SLEEPS.format(0.001), "benchmarks/b.py": ONE})
    commit_all(inline, {"lib.py": SLEEPS.format(0.02) + "def many(): pass", "benchmarks/b.py": TWO})
    done = inline.benchctl("bisect", "HEAD~..HEAD", "--threshold", "100%")
    assert f"slower since {git(inline.path, 'rev-parse', 'HEAD')[:12]}" in done.stdout
    assert "bench_many,backend=cpu,device=cpu] was left out at" in done.stderr


def test_an_edited_benchmark_that_the_old_revision_cannot_load_fails_the_gate(inline):
    commit_all(inline, {"lib.py": SLEEPS.format(0), "benchmarks/b.py": ONE})
    inline.write("lib.py", SLEEPS.format(0) + "def many(): pass")
    inline.write("benchmarks/b.py", TWO.replace("parse(): parse()", "parse(): parse(); parse()"))
    done = inline.benchctl("ab", *ONCE, "--fail-on-regression", code=None)
    assert (
        done.returncode in (1, 2)
        and "bench_parse,backend=cpu,device=cpu] could not be compared" in done.stderr
    )


def test_a_helper_that_was_deleted_is_gone_from_every_side_and_from_the_cache(inline):
    benchmark = (
        "import lib\ntry: from sizes import N\nexcept ImportError: N = 0\ndef bench_it(): return N + lib.ONE"
    )
    commit_all(inline, {"lib.py": "ONE = 1", "benchmarks/b.py": benchmark, "benchmarks/sizes.py": "N = 10"})
    inline.write("lib.py", "ONE = 2")
    inline.write("benchmarks/sizes.py", "N = 20")
    by_name, document = returned(inline, "--build", "touch made")
    assert by_name == {"bench_it": "output is 21 against 22"}
    assert "benchmarks/sizes.py" in message_of(document, "harness_from_tree")
    (inline.path / "benchmarks/sizes.py").unlink()
    assert returned(inline, "--build", "touch made")[0] == {"bench_it": "output is 1 against 2"}


def test_a_conftest_above_the_benchmarks_is_the_working_trees(inline):
    fixture = "import pytest\n@pytest.fixture\ndef size(): return {}"
    test = "import lib\ndef test_it(benchmark, size): benchmark(lambda: size + lib.ONE)"
    commit_all(inline, {"lib.py": "ONE = 1", "conftest.py": fixture.format(10), "benchmarks/test_b.py": test})
    inline.write("lib.py", "ONE = 2")
    inline.write("conftest.py", fixture.format(20))
    assert returned(inline)[0] == {"test_it": "output is 21 against 22"}


def test_ignored_data_is_visible_to_all_sides_and_safe_from_them(inline):
    reading = """
        import lib
        def bench_it():
            open("data/log", "w").close()
            return int(open("data/n").read()) + lib.ONE
    """
    commit_all(inline, {".gitignore": "data\nresults", "lib.py": "ONE = 1", "benchmarks/b.py": reading})
    for name, text in {"lib.py": "ONE = 2", "data/n": "40", "data/log": "precious"}.items():
        inline.write(name, text)
    assert returned(inline)[0] == {"bench_it": "output is 41 against 42"}
    assert (inline.path / "data/log").read_text() == "precious"


def test_an_ignored_library_that_no_build_makes_is_refused(inline):
    library = """
        import ctypes
        try: work = ctypes.CDLL(__file__.replace("lib.py", "fast.so")).work
        except OSError: work = int
    """
    files = {".gitignore": "*.so\nresults", "fast.c": "int work(void) { return 1; }", "lib.py": library}
    commit_all(inline, {**files, "benchmarks/b.py": "import lib\ndef bench_it(): return lib.work()"})
    inline.write("fast.c", "int work(void) { return 5; }")
    subprocess.run(build := "cc -shared -fPIC -o fast.so fast.c", shell=True, cwd=inline.path, check=True)
    said = inline.benchctl("ab", *ONCE, code=2).stderr
    assert "fast.so" in said and "--build CMD" in said
    assert returned(inline, "--build", build)[0] == {"bench_it": "output is 1 against 5"}


def test_a_sparse_checkout_equals_its_own_head(inline):
    counting = "import os\ndef work(): return len(os.listdir('data'))"
    benchmark = "from pkg import work\ndef bench_it(): return work()"
    commit_all(inline, {"data/n": "", "pkg/__init__.py": counting, "benchmarks/b.py": benchmark})
    git(inline.path, "sparse-checkout", "set", "pkg", "benchmarks")
    by_name, document = returned(inline, "--all")
    assert by_name == {"bench_it": "equal"} and "same_trees" in kinds(document)


@pytest.mark.parametrize("base", [None, "release"])
def test_with_no_arguments_the_branch_is_compared_with_its_merge_base(inline, base):
    benchmark = "import lib\ndef bench_it(): return lib.VERSION"
    config = {"benchctl.toml": f'base = "{base}"'} if base else {}
    commit_all(inline, {"lib.py": "VERSION = 1", "benchmarks/b.py": benchmark, **config})
    git(inline.path, "branch", "release")
    commit_all(inline, {"lib.py": "VERSION = 2"})
    git(inline.path, "branch", "feature")
    commit_all(inline, {"lib.py": "VERSION = 3"})
    git(inline.path, "checkout", "-q", "feature")
    commit_all(inline, {"lib.py": "VERSION = 4"})
    assert returned(inline)[0] == {"bench_it": f"output is {1 if base else 2} against 4"}


def test_a_helper_that_has_only_grown_may_import_something_new(inline):
    test = "import lib\ndef test_it(benchmark): benchmark(lambda: lib.ONE)"
    commit_all(inline, {"lib.py": "ONE = 1", "conftest.py": "import pytest", "benchmarks/test_b.py": test})
    inline.write("lib.py", "ONE = NEW = 2")
    inline.write("conftest.py", "import pytest\nfrom lib import NEW\n@pytest.fixture\ndef new(): return NEW")
    assert returned(inline)[0] == {"test_it": "output is 1 against 2"}


def test_pytests_settings_are_the_working_trees_wherever_they_stand(inline):
    settings = '[tool.pytest.ini_options]\naddopts = "--size={}"'
    files = {
        "pyproject.toml": settings.format(10),
        "conftest.py": "def pytest_addoption(parser): parser.addoption('--size', type=int)",
        "tests/samples/setup.py": "",
        "tests/extra.py": "MORE = 100",
        "tests/test_b.py": """
            import extra, lib
            def test_it(benchmark, pytestconfig):
                benchmark(lambda: extra.MORE + pytestconfig.option.size + lib.ONE)
        """,
    }
    commit_all(inline, {**files, "lib.py": "ONE = 1"})
    for name, text in {
        "lib.py": "ONE = 2",
        "pyproject.toml": settings.format(20),
        "tests/extra.py": "MORE = 200",
    }.items():
        inline.write(name, text)
    assert returned(inline, "tests")[0] == {"test_it": "output is 221 against 222"}


def test_a_librarys_own_package_named_perf_is_code_under_test(inline):
    files = {
        "pkg/__init__.py": "from .perf.core import ONE",
        "pkg/perf/__init__.py": "",
        "pkg/perf/core.py": "ONE = 1",
        "pkg/perf/bench_a.py": "import pkg\ndef bench_it(): return pkg.ONE",
    }
    commit_all(inline, files)
    inline.write("pkg/perf/core.py", "ONE = 2")
    assert returned(inline, "pkg/perf")[0] == {"bench_it": "output is 1 against 2"}


def test_a_benchmark_that_was_removed_or_has_moved_out_of_reach_is_counted(inline):
    other = "import lib\ndef bench_other(): pass"
    commit_all(inline, {"lib.py": SLEEPS.format(0), "benchmarks/b.py": ONE, "benchmarks/other.py": other})
    (inline.path / "benchmarks/b.py").unlink()
    done = inline.benchctl("ab", *BRIEF, "--strict", code=1)
    assert "gate: benchmarks/b.py:bench_parse is missing in B" in done.stderr and "1 removed" in done.stdout
    inline.write("lib.py", SLEEPS.format(0) + "def many(): pass")
    inline.write("benchmarks/moved.py", TWO)
    said = inline.benchctl("ab", *BRIEF, "--fail-on-regression", "--threshold=1000%", code=1).stderr
    assert "bench_parse,backend=cpu,device=cpu] could not be compared" in said


@pytest.mark.parametrize(("edited", "code"), [("unused.py", 0), ("limits.py", 1)])
def test_a_skip_on_both_sides_fails_the_gate_only_if_an_edited_helper_may_cause_it(inline, edited, code):
    skipped = "import limits\ndef setup(): raise NotImplementedError\ndef time_skipped(): pass"
    files = {"b.py": ONE, "c.py": skipped, "limits.py": "N = 1", "unused.py": "N = 1"}
    commit_all(
        inline, {"lib.py": SLEEPS.format(0), **{f"benchmarks/{name}": text for name, text in files.items()}}
    )
    inline.write(f"benchmarks/{edited}", "N = 2")
    inline.benchctl("ab", *BRIEF, "--fail-on-regression", "--threshold=1000%", code=code)
