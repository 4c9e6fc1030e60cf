"""flash-kmeans as a peer: its skips and its check, and on a GPU the real thing."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from benchctl import Skip
from benchctl_suites.kmeans import flash, reference
from benchctl_suites.kmeans.data import generate, initial_centres
from benchctl_suites.kmeans.fit import Fit
from benchctl_suites.kmeans.workload import KMeans

POINTS = generate("k3000-d2", 4000)


def as_tf32(values):
    return (values.astype(np.float32).view(np.uint32) & 0xFFFFE000).view(np.float32)


def step_in_tf32(centres):
    labels = ((centres**2).sum(axis=1) - 2 * as_tf32(POINTS) @ as_tf32(centres).T).argmin(axis=1)
    after = reference.moved(POINTS, labels, centres)
    return Fit(labels, after, after, np.nan, 1)


@pytest.fixture
def steps():
    last = step_in_tf32(initial_centres(POINTS, 1000))
    return last, step_in_tf32(last.centres)


def test_its_check_allows_tf32_which_ours_refuses(steps):
    last, following = steps
    flash.check(POINTS, last, following)
    with pytest.raises(AssertionError, match="nearest centre"):
        reference.check_labels(POINTS, replace(following, centres_before=last.centres))


def test_its_check_refuses_wrong_labels_and_wrong_means(steps):
    last, following = steps
    with pytest.raises(AssertionError, match="nearest centre"):
        flash.check(POINTS, last, replace(following, labels=np.roll(following.labels, 1)))
    with pytest.raises(AssertionError, match="not the mean"):
        flash.check(POINTS, replace(last, centres=last.centres + 0.01), following)


@pytest.mark.parametrize(
    ("device", "reason"), [("cpu", "CUDA device"), ("cuda:0", "pip install flash-kmeans")]
)
def test_it_skips_with_what_it_lacks(monkeypatch, device, reason):
    monkeypatch.setitem(sys.modules, "flash_kmeans", None)
    monkeypatch.delitem(sys.modules, "flash_kmeans.kmeans_triton_impl", raising=False)
    with pytest.raises(Skip, match=reason):
        flash.FlashFit(device)


@pytest.mark.gpu
def test_it_reaches_nearly_our_inertia_from_the_same_start():
    pytest.importorskip("flash_kmeans")
    from benchctl.backends.torch import TorchBackend

    workload = KMeans("flash-kmeans", task="k100-d32", n=20_000)
    workload.setup(TorchBackend("cuda:0"))
    workload.check(output := workload.run())
    assert workload.metrics(output) == {
        "inertia": pytest.approx(504_515.94, rel=1e-3),
        "n_iter": 12,
        "flops": 2 * 20_000 * 32 * 100 * 12,
    }
