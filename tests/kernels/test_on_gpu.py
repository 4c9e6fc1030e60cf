"""Verified speed-ups on a GPU, with each library, and with candidates that bring the GPU down."""

import pytest

from support import BRIEF, by_side

pytestmark = pytest.mark.gpu

LIBRARIES = {
    "torch": ("import torch as xp", "xp.rand(n, device='cuda')"),
    "cupy": ("import cupy as xp", "xp.random.rand(n, dtype='float32')"),
    "jax": ("import jax, jax.numpy as xp", "jax.random.uniform(jax.random.key(seed), (n,))"),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_librarys_outputs_are_verified_on_the_gpu(project, library):
    pytest.importorskip(library)
    imports, draw = LIBRARIES[library]
    project.write(
        "k.py",
        f"""
        {imports}
        def make(n, seed): return ({draw},)
        def ref(x): return xp.cumsum(x.clip(0, None), 0)
        def right(x): return xp.cumsum((x + abs(x)) / 3, 0) * 1.5
        def positive(x): return xp.cumsum(x, 0)
        """,
    )
    sides = [f"k.py:{name}" for name in ("ref", "right", "positive")]
    cases = by_side(project.json("ab", *sides, "--inputs", "k.py:make", "n=10000", *BRIEF, code=3))
    assert (cases["right"]["outputs"], cases["positive"]["outputs"]) == ("equal", "different")
    assert 0 < cases["right"]["error"]["relative"] < 1e-5
    assert "negated" in cases["positive"]["outputs_reason"]


def test_a_candidate_that_breaks_the_context_or_hangs_on_the_gpu_costs_only_itself(project):
    project.write(
        "k.py",
        """
        import torch
        def make(): return (torch.rand(1000, device="cuda"),)
        def ref(x): return x + x
        def right(x): return 2 * x
        def breaks(x): return x[torch.full((1000,), 10**9, device="cuda")]
        def hangs(x):
            torch.cuda._sleep(10**12)
            return 2 * x
        """,
    )
    sides = [f"k.py:{name}" for name in ("ref", "breaks", "hangs", "right")]
    document = project.json("ab", *sides, "--inputs", "k.py:make", *BRIEF, "timeout=6", code=3)
    cases = by_side(document)
    assert cases["breaks"]["verdict"] == cases["hangs"]["verdict"] == "failed"
    assert "timed out" in cases["hangs"]["reason"]
    assert cases["right"]["outputs"] == "equal"
    assert set(document["ranking"][0]["best"]) <= {"k.py:ref", "k.py:right"}


def test_a_reference_that_asserts_on_negated_inputs_is_checked_on_the_others(project):
    project.write(
        "k.py",
        """
        import torch
        def make(): return torch.rand(1000, device="cuda"), torch.rand(1000, device="cuda")
        def ref(p, y): return torch.nn.functional.binary_cross_entropy(p, y)
        def right(p, y): return -(y * p.log().clip(-100) + (1 - y) * (-p).log1p().clip(-100)).mean()
        """,
    )
    (case,) = project.json("ab", "k.py:ref", "k.py:right", "--inputs", "k.py:make", *BRIEF)["cases"]
    assert case["outputs"] == "equal"


def test_work_on_a_side_stream_is_timed(project):
    project.write(
        "k.py",
        """
        import functools, torch
        stream = functools.cache(torch.cuda.Stream)
        def make(): return (torch.rand(1000, device="cuda"),)
        def ref(x): return x + x
        def aside(x):
            with torch.cuda.stream(stream()):
                torch.cuda._sleep(4_000_000)
            return x + x
        """,
    )
    for timer in ("wall", "device"):
        (case,) = project.json(
            "ab", "k.py:ref", "k.py:aside", "--inputs=k.py:make", f"timer={timer}", *BRIEF
        )["cases"]
        assert case["b"] > 1e-3 > case["a"]


def test_a_convolution_may_use_tf32_only_where_the_reference_allows_it(project):
    source = """
        import torch
        from torch.nn.functional import conv2d
        {setting}
        def make(): return torch.rand(2, 3, 32, 32, device="cuda"), torch.randn(4, 3, 3, 3, device="cuda")
        def ref(x, w): return conv2d(x, w)
        def rounded(x, w): return conv2d(x.half().double(), w.half().double()).float()
    """
    for setting, code in (("", 0), ("torch.backends.cudnn.allow_tf32 = False", 3)):
        project.write("k.py", source.format(setting=setting))
        words = ["k.py:ref", "k.py:rounded", "--inputs=k.py:make", "--inputs-as-given", *BRIEF]
        (case,) = project.json("ab", *words, code=code)["cases"]
        assert case["outputs"] == ("different" if code else "equal")
