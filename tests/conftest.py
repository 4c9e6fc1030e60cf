import functools
import gc
import subprocess

import pytest
from hypothesis import settings

from support import InlineProject, Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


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


def pytest_runtest_setup(item):
    gc.freeze()  # As in a worker: collections need not walk what importing torch and the like has made.
    if item.get_closest_marker("gpu") and not _has_gpu():
        pytest.skip("needs a CUDA GPU")
