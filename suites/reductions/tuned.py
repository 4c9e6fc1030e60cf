"""The operation for use in a program, with the config that a run of the suite chose."""

import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import torch

from .cache import loads
from .choice import GENERAL
from .launch import KEPT_PLANS, Plan, Signature, describe_device, plan_for, shape_of, signature_of

__all__ = ["pixel"]


def pixel(x: torch.Tensor, cache: str | os.PathLike[str]) -> torch.Tensor:
    """`v * sigmoid(v)` for `v = x / sqrt(mean over C of x^2 + 1e-6)`, as a new channels-last-3d tensor.

    `x` is bfloat16 or float16, of shape (B, C, T, H, W) and any strides. `cache` is a reductions.json,
    and a shape or device that it does not hold runs config 0. Raises OSError if the file cannot be read,
    and ValueError if it is damaged.
    """
    signature, status = signature_of(x), os.stat(cache)
    if x.requires_grad and torch.is_grad_enabled():
        raise ValueError("pixel has no gradient, and x requires one: call it under torch.no_grad()")
    return _winning_plan(signature, os.fspath(cache), (status.st_ino, status.st_mtime_ns, status.st_size))(x)


@lru_cache(maxsize=KEPT_PLANS)
def _winning_plan(signature: Signature, path: str, file_version: object) -> Plan:
    key = shape_of(signature).identity, describe_device(signature[-1])
    return plan_for(signature, _winners(path, file_version).get(key, GENERAL))


@lru_cache(maxsize=16)
def _winners(path: str, _file_version: object) -> Mapping[object, int]:
    try:
        entries = loads(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(
            f"the cache {path} is damaged: {error}. `benchctl run suite=reductions` writes a new one"
        ) from error
    return {(entry.shape.identity, entry.device): entry.config for entry in entries}
