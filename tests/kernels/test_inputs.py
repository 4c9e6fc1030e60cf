"""`--inputs`: benchctl makes each call's inputs, and a side whose output is wrong never wins."""

import re

import pytest

import benchctl
from support import by_side, commit, kinds, schema_check

SHORT = ("--budget", "1ms", "repeats=2", "warmup=0", "sampling=0")
KERNELS = """
    import itertools, os
    import numpy as np

    calls, kept = itertools.count(), {}

    def make(n=300): return (np.random.rand(n).astype("float32"),)
    def ref(x): return np.maximum(x, 0) * 2
    def right(x): return np.maximum(x + x, 0)
    def reuses(x): return np.multiply(np.maximum(x, 0), 2, out=kept.setdefault(0, np.empty_like(x)))
    def stale(x): return kept.setdefault(0, ref(x)).copy()
    def positive(x): return x * 2
    def narrow(x): return ref(x.astype("float16")).astype("float32")
    def tenth(x): return ref(x) + (next(calls) > 20 and next(calls) % 10 < 2)
    def in_place(x): return np.multiply(np.maximum(x, 0, out=x), 2, out=x)
    def crashes(x): os.abort()
"""


def ab(project, *names, words=(), code=0):
    sides = [name if ":" in name else f"k.py:{name}" for name in names]
    return project.json("ab", *sides, "--inputs", "k.py:make", *words, *SHORT, code=code)


def test_only_right_sides_are_ranked_and_each_wrong_one_says_why(inline):
    inline.write("k.py", KERNELS)
    inline.write("broken.py", "def f(:")
    wrong = ("stale", "positive", "narrow", "in_place", "crashes", "broken.py:f")
    document = ab(inline, "ref", "right", "reuses", *wrong, code=3)
    cases = by_side(document)
    for name in ("right", "reuses"):
        assert (cases[name]["outputs"], cases[name]["error"]) == ("equal", {"absolute": 0, "relative": 0})
        assert cases[name]["checked_calls"] >= 66
    for name in ("stale", "positive", "narrow", "in_place"):
        assert (cases[name]["verdict"], cases[name]["outputs"]) == ("failed", "different")
    assert re.search(r"seed \d+\) negated, output\[\d+\] is -", cases["positive"]["outputs_reason"])
    assert "argument 1" in cases["in_place"]["outputs_reason"]
    assert 2e-4 < cases["narrow"]["error"]["relative"] < 1e-3
    assert "SIGABRT" in cases["crashes"]["reason"] and "SyntaxError" in cases["f"]["reason"]
    assert set(document["ranking"][0]["best"]) <= {"k.py:ref", "k.py:right", "k.py:reuses"}
    assert "all_failed" not in kinds(document)
    assert inline.json("compare", "results/a", code=3)["cases"] == document["cases"]
    for side in "bdf":
        schema_check(inline.journal(f"results/a/{side}")[0], "benchctl/storage/schemas/trial.schema.json")


def test_a_fault_in_some_timed_calls_fails_the_gate(inline):
    inline.write(
        "k.py",
        KERNELS.replace("next(calls) > 20 and next(calls) % 10 < 2", "next(calls) in range(25, 999, 3)"),
    )
    (case,) = ab(inline, "ref", "tenth", words=["--fail-on-regression"], code=1)["cases"]
    assert case["outputs"] == "different" and case["outputs_reason"].startswith("in a timed call")


def test_the_suggested_tolerance_passes_and_so_do_inputs_as_given(inline):
    inline.write("k.py", KERNELS)
    (case,) = ab(inline, "ref", "narrow", code=3)["cases"]
    flags = re.search(r"--rtol \S+ --atol \S+", case["outputs_reason"])[0].split()
    cases = by_side(ab(inline, "ref", "narrow", "positive", words=[*flags, "--inputs-as-given"]))
    assert cases["narrow"]["outputs"] == cases["positive"]["outputs"] == "equal"


def test_sides_get_equal_inputs_and_no_call_sees_the_same_twice(inline):
    inline.write(
        "k.py",
        """
        import os
        import numpy as np

        rng, weights = np.random.default_rng(0), np.random.rand(4)

        def make(): return rng.random(4) + np.random.default_rng().random(4), weights

        def logged(x, w, side):
            with open(f"{side}.{os.getpid()}.log", "a") as log:
                print(x[0], file=log)
            x += w

        def ref(x, w): logged(x, w, "a")
        def new(x, w): logged(x, w, "b")
        def forgets(x, w): pass
        """,
    )
    cases = by_side(ab(inline, "ref", "new", "forgets", code=3))
    assert (cases["new"]["outputs"], cases["forgets"]["outputs"]) == ("equal", "different")
    in_a, in_b = ([file.read_text().split() for file in inline.path.glob(f"{s}.*.log")] for s in "ab")
    seen = [value for values in in_b for value in values]
    assert len(set(seen)) == len(seen) > 66
    assert all(any(values[:2] == other[:2] for other in in_a) for values in in_b)


@pytest.mark.thorough
def test_inputs_with_a_seed_of_their_own_still_differ_from_call_to_call(inline):
    inline.write("k.py", KERNELS.replace("np.random.rand(n)", "np.random.default_rng(0).random(n)"))
    document = ab(inline, "ref", "right", "stale", code=3)
    assert [case["outputs"] for case in document["cases"]] == ["equal", "different"]
    assert "seed_ignored" in kinds(document)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('(np.random.rand(n).astype("float32"),)', "np.random.rand(n)", "as a tuple or a list"),
        ('np.random.rand(n).astype("float32")', "np.arange(n)", "under every seed"),
        ('np.random.rand(n).astype("float32")', "np.random.rand(n) + os.getpid()", "follow from the seed"),
        ("return np.maximum(x, 0) * 2", "return x * np.nan", "only NaN"),
        ("return np.maximum(x, 0) * 2", "return None", "returns nothing"),
        ("return np.maximum(x, 0) * 2", "return object()", "cannot be compared"),
        ("return np.maximum(x, 0) * 2", "return x + os.getpid()", "does not agree with itself"),
    ],
)
def test_a_reference_that_cannot_serve_verifies_nobody(inline, old, new, cause):
    inline.write("k.py", KERNELS.replace(old, new))
    (case,) = ab(inline, "ref", "right", words=["--fail-on-regression"], code=None)["cases"]
    assert (case["verdict"], case["outputs"]) == ("failed", "unknown") and cause in case["reason"]


def test_inputs_are_refused_where_they_cannot_be_given(inline):
    inline.write("k.py", KERNELS)
    assert "--inputs takes a function" in inline.refusal("ab", "k.py:ref", "k.py:right", "--inputs", "k.py")
    assert "only a function" in inline.refusal("ab", "--cmd=a", "--cmd=b", "--inputs", "k.py:make")
    assert "goes with --inputs" in inline.refusal("ab", "k.py:ref", "k.py:right", "--inputs-as-given")
    assert "at least 0" in inline.refusal("ab", "k.py:ref", "k.py:right", "--rtol=-1")
    assert "no file matches" in inline.refusal("ab", "k.py:ref", "new_*.py:f", "--inputs", "k.py:make")


@pytest.mark.thorough
def test_making_inputs_is_not_timed_in_run_or_from_python(inline, monkeypatch):
    inline.write("k.py", f"{KERNELS}\n    def slowly(n): import time; time.sleep(0.02); return make(n)")
    inline.benchctl(
        "run", "k.py:ref", "--inputs", "k.py:slowly", "n=10", "repeats=1", "warmup=0", "sampling=0"
    )
    (trial,) = inline.journal()
    assert trial["duration_s"] > 0.1 and trial["seconds"] < 0.02 and trial["params"]["n"] == 10

    monkeypatch.chdir(inline.path)
    np = pytest.importorskip("numpy")
    verdicts = benchctl.ab(
        lambda x: x.sum(), lambda x: x[1:].sum(), inputs=lambda: (np.random.rand(9),), repeats=2, rtol=1e-3
    )
    assert verdicts.to_dict()["cases"][0]["outputs"] == "different"


@pytest.mark.thorough
def test_a_revision_is_the_reference_for_the_working_tree(project):
    commit(project, "k.py", "def double(x): return 2 * abs(x)")
    project.write("k.py", "def double(x): return 2 * x")
    project.write("data.py", "import numpy as np\ndef make(): return (np.random.rand(9),)")
    words = ["k.py:double", "--inputs", "data.py:make", "--a-rev", "main", *SHORT]
    (case,) = project.json("ab", *words, code=3)["cases"]
    assert "negated" in case["outputs_reason"]
    (case,) = project.json("ab", *words, "--inputs-as-given")["cases"]
    assert case["outputs"] == "equal"


@pytest.mark.thorough
def test_sides_that_do_not_fit_in_memory_together_are_verified_one_at_a_time(inline):
    inline.write(
        "k.py",
        f"""{KERNELS}
    import filelock

    def takes_all_memory(x, lock=filelock.FileLock("memory", blocking=False)):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise MemoryError from None
        return ref(x)

    first = second = takes_all_memory
    """,
    )
    cases = by_side(ab(inline, "ref", "first", "second", "stale", code=3))
    assert [case["outputs"] for case in cases.values()] == ["equal", "equal", "different"]
    assert cases["first"]["turns"] == "whole"


@pytest.mark.thorough
def test_jax_arrays_are_verified_against_a_wider_type(project):
    pytest.importorskip("jax")
    project.write(
        "k.py",
        """
        import jax, jax.numpy as jnp
        def make(seed): return (jax.random.normal(jax.random.key(seed), (64, 100)),)
        ref = jax.jit(lambda x: jax.nn.softmax(x))
        right = jax.jit(lambda x: jnp.exp(x - jax.nn.logsumexp(x, 1, keepdims=True)))
        narrow = jax.jit(lambda x: jax.nn.softmax(x.astype("bfloat16")).astype(x.dtype))
        """,
    )
    cases = by_side(ab(project, "ref", "right", "narrow", code=3))
    assert (cases["right"]["outputs"], cases["narrow"]["outputs"]) == ("equal", "different")


@pytest.mark.thorough
def test_torch_modules_get_the_first_files_inputs_and_equal_weights(project):
    pytest.importorskip("torch")
    module = """
        import torch

        class {name}(torch.nn.Module):
            def __init__(self, width):
                super().__init__()
                for name in {order}:
                    setattr(self, name, torch.nn.Linear(width, width))
                self.register_buffer("mask", torch.ones(4, width).{triangle}())

            def forward(self, x):
                assert not torch.is_grad_enabled()
                return self.two({between}(self.one(x))) * self.mask, self.mask
    """
    data = (
        "\n        def get_inputs(): return [torch.rand(4, 8)]\n        def get_init_inputs(): return [8]\n"
    )
    project.write(
        "1_a.py",
        module.format(name="Model", order=("one", "two"), between="torch.relu", triangle="tril") + data,
    )
    for file, order, between, triangle in [
        ("same", ("one", "two"), "torch.relu", "tril"),
        ("swapped", ("two", "one"), "torch.relu", "tril"),
        ("wrong", ("one", "two"), "", "tril"),
        ("wrong_mask", ("one", "two"), "torch.relu", "triu"),
    ]:
        project.write(
            f"new/{file}.py", module.format(name="ModelNew", order=order, between=between, triangle=triangle)
        )
    document = project.json("ab", "1_a.py:Model", "new/*.py:ModelNew", "device=cpu", *SHORT, code=3)
    assert [case["outputs"] for case in document["cases"]] == ["equal", "equal", "different", "different"]
    assert kinds(document).count("weights_adopted") == 1


@pytest.mark.thorough
def test_sides_in_other_files_build_their_extensions_apart_and_find_them_again(inline):
    for name in "abc":
        note = f"open('{name}.log', 'w').write(os.environ['TORCH_EXTENSIONS_DIR'])"
        inline.write(f"{name}.py", f"import os\n{note}\ndef f(): pass")
    folders = []
    for _ in range(2):
        inline.benchctl(
            "ab", "a.py:f", "b.py:f", "c.py:f", *SHORT, "repeats=1", env={"TORCH_EXTENSIONS_DIR": "built"}
        )
        folders.append([(inline.path / f"{name}.log").read_text() for name in "abc"])
    assert folders[0] == folders[1] and len(set(folders[0])) == 3
    assert all(folder.startswith("built") for folder in folders[0])
