"""Each side runs its own revision's code. Most workloads return which that is, so no test hangs on a time."""

import os
import subprocess

import pytest

from support import BRIEF, PLAIN_WORK, commit, git, outputs

ONCE = (*BRIEF, "repeats=1")
USES_LIBRARY = """
    import library

    class Work:
        def setup(self, backend): pass
        def run(self): return library.work()
        def metrics(self, output): return {"output": output}
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_revisions_give_the_code_and_the_working_tree_gives_the_workload(inline, tmp_path):
    commit(inline, "demo.py", "raise SystemExit('an old workload')")
    for version in ("first", "second"):
        commit(inline, "library.py", f"def work(): return {version!r}")
    inline.write("library.py", "def work(): return 'uncommitted'")
    inline.suite(USES_LIBRARY)
    before = contents(inline.path)
    brief = (*BRIEF, "repeats=1")
    found = inline.json("ab", "suite=demo", "--a-rev", "HEAD~", f"out={tmp_path}/one", *brief)
    inline.benchctl("ab", "suite=demo", "--a-rev", "HEAD~", "--b-rev", "main", f"out={tmp_path}/two", *brief)
    assert outputs(inline, tmp_path / "one") == [{"first"}, {"uncommitted"}]
    assert outputs(inline, tmp_path / "two") == [{"first"}, {"second"}]
    assert contents(inline.path) == before
    assert not any("same code" in warning for warning in found["warnings"])


def test_each_side_is_built_in_a_copy_and_runs_there(inline):
    commit(inline, "source.txt", "old")
    inline.write("source.txt", "new")
    inline.suite(PLAIN_WORK.replace("return self.x", "return open('built.txt').read()"))
    build = "git rev-parse HEAD && cp source.txt built.txt"
    inline.benchctl("ab", "suite=demo", "--a-rev", "HEAD", "--build", build, *BRIEF, "repeats=1")
    assert outputs(inline) == [{"old"}, {"new"}]
    assert not (inline.path / "built.txt").exists()
    failed = inline.benchctl("ab", "suite=demo", "--a-rev", "HEAD", "--build", "exit 7", code=2)
    assert "--build failed for A with exit code 7" in failed.stderr


def test_a_submodule_is_at_the_commit_that_the_revision_names(inline, tmp_path):
    inner = type(inline)(tmp_path / "inner")
    commit(inner, "__init__.py", "def work(): return 'old'")
    commit(inline, "README", "")
    git(inline.path, "submodule", "add", "-q", inner.path, "library")
    git(inline.path, "commit", "-qm", "add the library")
    commit(type(inline)(inline.path / "library"), "__init__.py", "def work(): return 'new'")
    inline.suite(USES_LIBRARY)
    inline.benchctl("ab", "suite=demo", "--a-rev", "HEAD", "--build", "true", *BRIEF, "repeats=1")
    assert outputs(inline) == [{"old"}, {"new"}]


@pytest.mark.parametrize(
    ("place", "said"), [("project/src", "from the working tree"), ("site-packages", "an installed copy")]
)
def test_a_side_that_imports_the_other_sides_code_is_refused(inline, tmp_path, place, said):
    commit(inline, "src/library.py", "def work(): return 'old'")
    inline.write("src/library.py", "def work(): return 'new'")
    inline.write(tmp_path / "site-packages/library.py", "def work(): return 'new'")
    # As an editable install's .pth file does. The import is a late one, which planning cannot see.
    inline.write(
        tmp_path / "site/sitecustomize.py", f"import sys; sys.path.append({str(tmp_path / place)!r})"
    )
    inline.suite(
        USES_LIBRARY.replace("import library", "").replace("library.work", "__import__('library').work")
    )
    arguments = ("ab", "suite=demo", "--a-rev", "HEAD", *BRIEF, "repeats=1")
    refused = inline.benchctl(*arguments, env={"PYTHONPATH": str(tmp_path / "site")}, code=2)
    assert said in refused.stderr and "compare that code with itself" in refused.stderr
    assert not (inline.path / "results").exists()
    inline.benchctl(*arguments, env={"PYTHONPATH": os.pathsep.join(["src", str(tmp_path / "site")])})
    assert outputs(inline) == [{"old"}, {"new"}]


def test_code_under_test_inside_the_workloads_file_is_warned_of(inline):
    commit(inline, "demo.py", PLAIN_WORK)
    inline.suite(PLAIN_WORK)
    found = inline.json("ab", "suite=demo", "--a-rev", "HEAD", *BRIEF, "repeats=1")
    assert found["warnings"][0].startswith("A imported nothing from its revision")


def test_a_workload_that_the_old_revision_cannot_import_compares_nothing(inline):
    commit(inline, "README", "")
    inline.write("library.py", "def work(): return 1")
    inline.suite(USES_LIBRARY)
    found = inline.json(
        "ab", "suite=demo", "--a-rev", "HEAD", "--fail-on-regression", *BRIEF, "repeats=1", code=2
    )
    assert "No module named 'library'" in found["cases"][0]["reason"]
    assert "every case failed on a side, so nothing was compared" in found["warnings"]


@pytest.mark.parametrize("revision", ["origin/old", "old", "HEAD~1", "full hash", "short hash"])
def test_a_shallow_clone_gets_a_command_that_fetches_the_revision(inline, tmp_path, revision):
    origin = type(inline)(tmp_path / "origin")
    commit(origin, "library.py", "def work(): return 'old'")
    git(origin.path, "branch", "old")
    commit(origin, "library.py", "def work(): return 'new'")
    old = git(origin.path, "rev-parse", "old").strip()
    revision = {"full hash": old, "short hash": old[:8]}.get(revision, revision)
    git(tmp_path, "clone", "-q", "--depth=1", origin.path.as_uri(), inline.path)
    inline.suite(USES_LIBRARY)
    arguments = ("ab", "suite=demo", "--a-rev", revision, *BRIEF, "repeats=1")
    command = inline.refusal(*arguments).partition("fetch it with: ")[2]
    subprocess.run(command, shell=True, cwd=inline.path, check=True, capture_output=True)
    inline.benchctl(*arguments)
    assert outputs(inline) == [{"old"}, {"new"}]


def test_a_benchmark_that_was_edited_too_is_warned_of_or_taken_from_the_tree(inline):
    commit(inline, "library.py", "def work(): return 1")
    commit(inline, "bench.py", "import library\ndef f(): return 40 * library.work()")
    inline.write("library.py", "def work(): return 2")
    inline.write("bench.py", "import library\ndef f(): return 10 * library.work()")
    typed = ("ab", "bench.py:f", "--a-rev", "main", *ONCE)
    found = inline.json(*typed)
    assert any(warning.startswith("bench.py was edited as well") for warning in found["warnings"])
    assert found["cases"][0]["outputs_reason"] == "output is 40 against 20"
    found = inline.json(*typed, "--benchmarks-from", "tree")
    assert found["cases"][0]["outputs_reason"] == "output is 10 against 20"
    assert not any("was edited" in warning for warning in found["warnings"])


def test_the_sides_lie_side_by_side_and_alike_wherever_the_temporary_folder_is(inline):
    commit(inline, "library.py", "import os\ndef work(): return [os.getcwd(), sorted(os.listdir())]")
    inline.suite(USES_LIBRARY.replace(": output}", ": str(output)}"))
    inline.write("__pycache__/library.cpython-311.pyc", "")
    (inline.path / "tmp").mkdir()
    inline.benchctl(
        "ab", "suite=demo", "--a-rev", "main", "--all", *ONCE, env={"TMPDIR": str(inline.path / "tmp")}
    )
    (folder_a, files_a), (folder_b, files_b) = (eval(*side) for side in outputs(inline))
    assert len(folder_a) == len(folder_b) and str(inline.path) not in folder_a
    assert set(files_b) - set(files_a) == {"conf"}


def test_the_working_tree_may_change_while_it_is_measured(inline):
    commit(inline, "library.py", "def work(): return 'old'")
    undo = f"open({str(inline.path / 'library.py')!r}, 'w').write(\"def work(): return 'old'\\n\"[:-1])"
    inline.write("library.py", "def work(): return 'new'")
    inline.suite(USES_LIBRARY.replace("backend): pass", f"backend): {undo}"))
    found = inline.json("ab", "suite=demo", "--a-rev", "main", *BRIEF, "repeats=2")
    assert outputs(inline) == [{"old"}, {"new"}]
    assert not any("no tracked file differs" in warning for warning in found["warnings"])


def test_a_snapshot_has_the_tags(inline):
    commit(inline, "library.py", "def work(): return open('described').read()[:8]")
    git(inline.path, "tag", "-a", "v2.0.0", "-m", "two")
    commit(inline, "README", "")
    inline.suite(USES_LIBRARY)
    inline.benchctl("ab", "suite=demo", "--a-rev", "v2.0.0", "--build", "git describe > described", *ONCE)
    assert outputs(inline) == [{"v2.0.0\n"}, {"v2.0.0-1"}]


def test_a_folder_may_have_become_a_file_beside_an_inner_repository(inline):
    commit(inline, "data/x", "")
    commit(inline, "library.py", "import os\ndef work(): return os.path.isdir('data')")
    git(inline.path, "rm", "-qr", "data")
    inline.write("data", "")
    git(inline.path, "init", "-q", "scratch")
    inline.suite(USES_LIBRARY)
    inline.benchctl("ab", "suite=demo", "--a-rev", "main", *ONCE)
    assert outputs(inline) == [{True}, {False}]


def test_a_submodule_that_has_been_moved_is_found(inline, tmp_path):
    commit(inner := type(inline)(tmp_path / "inner"), "__init__.py", "def work(): return __name__")
    commit(inline, "library.py", "from before import work")
    git(inline.path, "submodule", "add", "-q", inner.path, "before")
    git(inline.path, "commit", "-qm", "add it")
    git(inline.path, "mv", "before", "after")
    inline.write("library.py", "from after import work")
    inline.suite(USES_LIBRARY)
    inline.benchctl("ab", "suite=demo", "--a-rev", "main", *ONCE)
    assert outputs(inline) == [{"before"}, {"after"}]


def test_sides_that_ran_nothing_of_their_own_are_never_the_same(inline):
    commit(inline, "library.py", "")
    inline.write("bench.py", "import time\ndef f(): time.sleep(0.001)")
    (case,) = inline.json("ab", "bench.py:f", "--a-rev", "main", *BRIEF, "--threshold", "100000%")["cases"]
    assert case["verdict"] == "unclear" and "may have run the same code" in case["reason"]


def test_run_measures_one_revision(inline):
    commit(inline, "library.py", "def work(): return 'old'")
    inline.write("library.py", "def work(): return 'new'")
    inline.suite(USES_LIBRARY)
    inline.benchctl("run", "suite=demo", "--rev", "main", *ONCE[2:])
    assert [trial["metrics"]["output"] for trial in inline.journal()] == ["old"]
    assert git(inline.path, "rev-parse", "main").strip() in (inline.path / "results/a/run.json").read_text()


def test_code_that_lies_beside_its_benchmarks_is_each_revisions_own(inline):
    commit(inline, "pkg/algo/core.py", "def work(): return 1")
    inline.write("pkg/algo/core.py", "def work(): return 3")
    inline.write("pkg/algo/bench_core.py", "import core\ndef bench_it(): return core.work()")
    (case,) = inline.json("ab", "pkg/algo", "--a-rev", "main", *ONCE)["cases"]
    assert case["outputs_reason"] == "output is 1 against 3"


def test_the_working_directory_does_not_hide_the_code_that_a_side_asked_for(inline, tmp_path):
    inline.write(tmp_path / "released/library.py", "def work(): return 'released'")
    inline.write("library.py", "def work(): return 'here'")
    inline.suite(USES_LIBRARY)
    inline.benchctl("ab", "suite=demo", "--a-env", f"PYTHONPATH={tmp_path / 'released'}", *ONCE)
    assert outputs(inline) == [{"released"}, {"here"}]


def test_sides_whose_variables_differ_are_each_built(inline):
    commit(inline, "library.py", "def work(): return open('built').read().strip()")
    inline.suite(USES_LIBRARY)
    sides = ("--a-env", "CI_TOKEN=a", "--b-env", "CI_TOKEN=b")
    inline.benchctl("ab", "suite=demo", "--build", "echo $CI_TOKEN > built", *sides, *ONCE)
    assert outputs(inline) == [{"a"}, {"b"}]


@pytest.mark.parametrize(
    ("command", "verdict"), [("cat program.sh", "unclear"), ("sh -e program.sh", "unaffected")]
)
def test_a_commands_input_is_no_proof_that_it_ran_the_revisions_code(inline, command, verdict):
    commit(inline, "program.sh", "")
    (case,) = inline.json("ab", "--cmd", command, "--a-rev", "main", "--threshold=100000%")["cases"]
    assert case["verdict"] == verdict
