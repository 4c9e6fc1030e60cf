import os
import sys

import pytest


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    """Each test has an empty cache, and its installers know only the wheels that it makes."""
    (tmp_path / "wheels").mkdir()
    variables = {
        "BENCHCTL_CACHE_DIR": tmp_path / "cache",
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
        "PIP_NO_INDEX": 1,
        "PIP_FIND_LINKS": tmp_path / "wheels",
        "UV_OFFLINE": 1,
        "UV_FIND_LINKS": tmp_path / "wheels",
        "UV_CACHE_DIR": tmp_path / "uv",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    return tmp_path / "cache"
