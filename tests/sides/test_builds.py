"""Real builds, by pip and setuptools, and their cache."""

import errno
import os
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from benchctl.sides import cache
from projects import Environment, commit_all
from support import BRIEF, COMMAND, PLAIN_WORK, commit, git, outputs, wait_until

ONCE = ("suite=demo", *BRIEF, "repeats=1")
USES_PACKAGE = PLAIN_WORK.replace("return self.x", "import pkg; return pkg.work()")
PROJECT = """
    [build-system]
    requires = ["setuptools"]
    build-backend = "setuptools.build_meta"
    [project]
    name = "pkg"
    version = "1"
"""
EXTENSION = """
    #include <Python.h>
    static PyObject *work(PyObject *self, PyObject *none) { return PyUnicode_FromString("old"); }
    static PyMethodDef methods[] = {{"work", work, METH_NOARGS, 0}, {0}};
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_c", 0, -1, methods};
    PyMODINIT_FUNC PyInit__c(void) { return PyModule_Create(&module); }
"""


def test_an_editable_install_needs_no_flag_and_child_processes_get_the_sides_code(inline, tmp_path):
    commit(inline, "pyproject.toml", PROJECT)
    commit(inline, "src/pkg/__init__.py", "def work(): return 'old'")
    both = ("--python", Environment(tmp_path / "env").install("--editable", inline.path).folder)
    inline.write("src/pkg/__init__.py", "def work(): return 'new'")
    child = "__import__('subprocess').getoutput(__import__('sys').executable + ' -m child')"
    commit(inline, "child.py", "import pkg; print(pkg.work())")
    inline.suite(USES_PACKAGE.replace("pkg.work()", f"pkg.work() + {child}"))
    first = inline.benchctl("ab", *ONCE, "--a-rev", "main", *both)
    assert outputs(inline) == [{"oldold"}, {"newnew"}]
    second = inline.benchctl("ab", *ONCE, "--a-rev", "main", *both)
    assert outputs(inline, "results/b") == [{"oldold"}, {"newnew"}]
    assert (first.stderr.count("building "), second.stderr.count("building ")) == (2, 0)


def test_a_project_deep_in_a_repository_wins_over_its_installed_copy(inline, tmp_path):
    commit(inline, "libs/one/pyproject.toml", PROJECT)
    commit(inline, "libs/one/src/pkg/__init__.py", "def work(): return 'old'")
    inner = type(inline)(inline.path / "libs/one")
    inner.write("src/pkg/__init__.py", "def work(): return 'new'")
    both = ("--python", Environment(tmp_path / "env").install(inner.path).python)
    inner.suite(USES_PACKAGE)
    inner.benchctl("ab", *ONCE, "--a-rev", "main", *both)
    assert outputs(inner) == [{"old"}, {"new"}]


def test_a_version_file_is_generated_for_each_side(inline):
    generated = 'dynamic = ["version"]\n[tool.setuptools_scm]\nversion_file = "src/pkg/_version.py"'
    commit(inline, ".gitignore", "_version.py\nresults")
    commit(
        inline,
        "pyproject.toml",
        PROJECT.replace('version = "1"', generated).replace('s"]', 's", "setuptools-scm"]'),
    )
    commit(inline, "src/pkg/__init__.py", "from ._version import version\ndef work(): return version[:3]")
    git(inline.path, "tag", "v1.0")
    commit(inline, "README", "")
    git(inline.path, "tag", "v2.0")
    inline.write("src/pkg/_version.py", "version = 'stale'")
    inline.suite(USES_PACKAGE)
    inline.benchctl("ab", *ONCE, "--a-rev", "v1.0")
    assert outputs(inline) == [{"1.0"}, {"2.0"}]


def test_an_extension_is_compiled_for_each_side_and_a_failure_shows_the_log(inline):
    setup = (
        "from setuptools import *; setup(packages=['pkg'], ext_modules=[Extension('pkg._c', ['pkg/_c.c'])])"
    )
    commit(inline, "setup.py", setup)
    commit(inline, "pkg/__init__.py", "try: from ._c import work\nexcept ImportError: work = lambda: 'pure'")
    commit(inline, "pkg/_c.c", EXTENSION)
    inline.write("pkg/_c.c", EXTENSION.replace("old", "new"))
    inline.suite(USES_PACKAGE)
    inline.benchctl("ab", *ONCE, "--a-rev", "main")
    assert outputs(inline) == [{"old"}, {"new"}]
    inline.write("pkg/_c.c", "#error a slip of the pen")
    said = inline.benchctl("ab", *ONCE, "--a-rev", "main", code=2).stderr
    assert "failed for B" in said and "a slip of the pen" in said and "--build CMD" in said


def test_pure_python_whose_build_tools_are_out_of_reach_is_used_as_it_is(inline):
    commit(inline, "pyproject.toml", PROJECT.replace("setuptools", "absent_tool"))
    commit(inline, "examples/unrelated.c", "")
    commit(inline, "src/pkg/__init__.py", "def work(): return 'old'")
    inline.write("src/pkg/__init__.py", "def work(): return 'new'")
    inline.suite(USES_PACKAGE)
    assert "used as they are" in inline.benchctl("ab", *ONCE, "--a-rev", "main").stderr
    assert outputs(inline) == [{"old"}, {"new"}]


def test_a_package_and_a_variable_are_one_sides_alone(inline, tmp_path):
    with zipfile.ZipFile(wheel := tmp_path / "pkg-2-py3-none-any.whl", "w") as archive:
        archive.writestr("pkg.py", "import os\ndef work(): return 'two ' + os.environ['MODE']")
        archive.writestr("pkg-2.dist-info/METADATA", "Metadata-Version: 2.1\nName: pkg\nVersion: 2")
        archive.writestr("pkg-2.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("pkg-2.dist-info/RECORD", "pkg.py,,")
    inline.write(tmp_path / "site/pkg.py", "import os\ndef work(): return 'one ' + os.environ['MODE']")
    inline.suite(USES_PACKAGE)
    usual = ("--b-env", f"PYTHONPATH={tmp_path / 'site'}", "--b-env", "MODE=usual")
    inline.benchctl("ab", *ONCE, "--a-with", wheel, "--a-env", "MODE=a b", *usual)
    assert outputs(inline) == [{"two a b"}, {"one usual"}]
    assert '"pkg": "2"' in (inline.path / "results/a/a/run.json").read_text()
    assert subprocess.run([sys.executable, "-c", "import pkg"], capture_output=True).returncode
    assert (
        "installing absent==1 failed" in inline.benchctl("ab", *ONCE, "--a-with", "absent==1", code=2).stderr
    )


def test_a_requirement_keeps_its_git_revision(inline, tmp_path):
    other = type(inline)(tmp_path / "other")
    commit(other, "pyproject.toml", PROJECT)
    for version in ("old", "new"):
        commit(other, "src/pkg/__init__.py", f"def work(): return {version!r}")
    git(other.path, "tag", "v1", "main~")
    inline.suite(USES_PACKAGE)
    sides = ("--a-with", f"git+{other.path.as_uri()}@v1", "--b-env", f"PYTHONPATH={other.path / 'src'}")
    inline.benchctl("ab", *ONCE, *sides, env={"PIP_NO_BUILD_ISOLATION": "0"})
    assert outputs(inline) == [{"old"}, {"new"}]


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_build_ends_with_its_command_and_the_next_clears_up(inline, tmp_path, cache_folder, name):
    commit(inline, "README", "")
    inline.suite(PLAIN_WORK)
    noted = tmp_path / "pid"
    build = f"sleep 60 & echo $! > {noted}.draft; mv {noted}.draft {noted}; wait"
    with subprocess.Popen(
        [*COMMAND, "ab", *ONCE, "--a-rev", "main", "--build", build], cwd=inline.path
    ) as ab:
        wait_until(noted.exists)
        sleeper = psutil.Process(int(noted.read_text()))
        ab.send_signal(getattr(signal, name))
    wait_until(lambda: not sleeper.is_running() or sleeper.status() == "zombie")
    inline.benchctl("ab", *ONCE, "--a-rev", "main", "--build", "true")
    assert not os.listdir(cache_folder / "running")
    assert all((entry / "size").exists() for entry in cache_folder.glob("builds/*/"))


def test_the_cache_makes_a_thing_once_and_drops_what_was_used_longest_ago(monkeypatch):
    monkeypatch.setenv("BENCHCTL_CACHE_GB", "0.0025")
    made = []

    def use(key):
        def make(folder):
            made.append(key)
            (folder / "file").write_bytes(bytes(1_000_000))

        with cache.cached(key, make) as folder:
            assert (folder / "file").stat().st_size == 1_000_000

    with ThreadPoolExecutor() as threads:
        list(threads.map(use, "aaaa"))
    for key in "bacab":
        use(key)
    assert made == list("abcb")


def test_a_suites_own_build_runs_for_each_side(inline):
    commit(inline, "source.txt", "old")
    inline.write("source.txt", "new")
    inline.suite(PLAIN_WORK.replace("self.x", "open('built.txt').read()"), build="cp source.txt built.txt")
    inline.benchctl("ab", *ONCE, "--a-rev", "main")
    assert outputs(inline) == [{"old"}, {"new"}]


def test_a_selection_of_nothing_is_refused_before_a_build_and_other_variables_make_none(inline):
    benchmark = "import pkg\ndef bench_it(): pkg.work()"
    files = {
        "pyproject.toml": PROJECT,
        "src/pkg/__init__.py": "def work(): 'PKG_FAST'",
        "bench/b.py": benchmark,
    }
    commit_all(inline, files)
    inline.write("src/pkg/__init__.py", "def work(): 'PKG_FAST!'")
    assert "no benchmark is selected" in inline.refusal("ab", "-k", "absent")
    variables = ({}, {"UNRELATED": "1"}, {"PKG_FAST": "1"})
    said = [inline.benchctl("ab", *ONCE[1:], env=env).stderr for env in variables]
    assert [text.count("building ") for text in said] == [2, 0, 2]


def test_the_cache_is_private(inline, cache_folder):
    cache_folder.mkdir(mode=0o755)
    commit(inline, "README", "")
    inline.suite(PLAIN_WORK)
    inline.benchctl("ab", *ONCE, "--a-rev", "main", "--build", "touch made")
    assert {folder.name: folder.stat().st_mode & 0o777 for folder in cache_folder.iterdir()} == {
        "builds": 0o700,
        "running": 0o700,
    }


def test_a_full_cache_is_named_in_one_line(inline, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    commit(inline, "README", "")
    inline.suite(PLAIN_WORK)
    monkeypatch.setattr("shutil.copyfile", fail)
    said = inline.refusal("ab", *ONCE, "--a-rev", "main", "--build", "touch made")
    assert "No space left on device; BENCHCTL_CACHE_DIR" in said


def test_a_build_holds_the_lock_that_measurements_wait_for(inline, lock_folder):
    commit(inline, "README", "")
    inline.suite(PLAIN_WORK.replace("self.x", "open('state').read().strip()"))
    probe = f"for lock in {lock_folder}/*.lock; do flock -n $lock true || echo held; done > state"
    inline.benchctl("ab", *ONCE, "--a-rev", "main", "--all", "--build", probe)
    assert outputs(inline) == [{"held"}, {"held"}]
