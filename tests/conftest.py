import functools
import gc
import secrets
import subprocess

import pytest
from hypothesis import settings

from support import InlineProject, Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _folders_of_the_session(tmp_path_factory):
    """For the fixtures that outlive a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BENCHCTL_LOCK_DIR", str(tmp_path_factory.mktemp("locks")))
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Users do not set it.
        # A test that wants a project's environment makes one.
        for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
            patch.delenv(name, raising=False)
        patch.setenv("BENCHCTL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def lock_folder(tmp_path_factory, monkeypatch):
    """A test waits neither for another test nor for a real run on this machine."""
    folder = tmp_path_factory.getbasetemp() / "locks" / secrets.token_hex(6)
    monkeypatch.setenv("BENCHCTL_LOCK_DIR", str(folder))
    return folder


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return Project(tmp_path / "project")


@pytest.fixture
def inline(project):
    return InlineProject(project.path)


@functools.cache
def _has_gpu():
    try:
        return subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout.startswith(b"GPU")
    except OSError:
        return False


_THOROUGH = (
    "cli/test_completion.py::test_tab_completes",
    "cli/test_example_plugin.py",
    "cli/test_project.py::test_a_case_may_have",
    "commits/test_bisect.py",
    "commits/test_history.py",
    "docs/test_action.py::test_the_action_leaves",
    "docs/test_action.py::test_the_gate_fails",
    "docs/test_commands.py",
    "engine/test_locks.py",
    "engine/test_resume.py",
    "reach/test_holes.py",
    "sides/test_builds.py",
    "sides/test_dependencies.py",
    "sides/test_harness.py",
    "sides/test_installs.py",
    "sides/test_random_repositories.py",
    "sides/test_revisions.py",
    "sources/test_identity.py::test_only_a_parameter",
    "suites/cuda_graphs/test_compiling.py",
    "suites/finance/test_suite.py",
    "suites/kmeans/test_cpu.py::test_a_run_has_fused_alone",
    "suites/kmeans/test_cpu.py::test_the_small_tasks",
    "suites/reductions/test_suite.py",
    "verdicts/test_ab.py::test_doctor_reports",
    "verdicts/test_interference.py",
    "verdicts/test_sides.py::test_the_settling_command",
    "verdicts/test_stopping.py::test_a_hundred_cases",
    "views/test_report.py::test_the_page_draws",
    "worker/test_hazards.py::test_jax",
)


# One test from each of those files runs with the quick ones, so that these cover every part.
_QUICK = (
    "engine/test_locks.py::test_two_commands_that_each_come_to_need",
    "engine/test_locks.py::test_a_run_and_a_sweep_that_start_together",
    "engine/test_resume.py::test_a_run_is_finished_in_its_stored_order",
    "reach/test_holes.py::test_a_set_up_counts",
    "sides/test_builds.py::test_a_project_deep_in_a_repository",
    "sides/test_harness.py::test_an_added_import",
    "sides/test_revisions.py::test_revisions_give_the_code",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        name = item.nodeid.removeprefix("tests/")
        if name.startswith(_THOROUGH) and not (name.startswith(_QUICK) or item.get_closest_marker("slow")):
            item.add_marker(pytest.mark.thorough)


def pytest_runtest_setup(item):
    gc.freeze()  # As in a worker: collections need not walk what importing torch and the like has made.
    if item.get_closest_marker("gpu") and not _has_gpu():
        pytest.skip("needs a CUDA GPU")


def pytest_sessionfinish():
    gc.unfreeze()  # Or Triton reports the frozen objects as leaks.
