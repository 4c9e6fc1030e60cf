import shutil

import pytest

from support import lacking


@pytest.fixture
def needs():
    def check(program):
        if not shutil.which(program):
            lacking(program)

    return check
