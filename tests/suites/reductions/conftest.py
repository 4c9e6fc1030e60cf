import os
import shutil
from importlib.util import find_spec

import pytest

from support import lacking

# Triton reads this as it is imported, which another folder's test may bring about before ours run.
if not shutil.which("nvidia-smi"):
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture
def torch():
    if not find_spec("torch"):
        lacking("torch")
    import torch

    return torch


@pytest.fixture
def device(torch):
    """Where kernels run in this process: on the GPU if there is one, and else in the interpreter."""
    if not find_spec("triton"):
        lacking("Triton")
    return "cuda" if torch.cuda.is_available() else "cpu"
