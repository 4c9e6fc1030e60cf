"""Runs work on another CUDA stream, or on the CPU in another thread."""

import functools
import time
from concurrent.futures import ThreadPoolExecutor

import torch

_THREAD = ThreadPoolExecutor(1)
_stream = functools.cache(torch.cuda.Stream)


def aside(work, x, waits_before=True, waits_after=True):
    if not x.is_cuda:
        future = _THREAD.submit(work if waits_after else lambda: (time.sleep(0.002), work()))
        if waits_after:
            future.result()
        return
    if waits_before:
        _stream().wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(_stream()):
        work()
    if waits_after:
        torch.cuda.current_stream().wait_stream(_stream())


def needs_gpu(rewrite):
    """On a CPU this rewrite is right, or does not exist."""
    return rewrite
