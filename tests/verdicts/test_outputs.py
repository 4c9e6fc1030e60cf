"""Whether two sides compute the same thing."""

import collections
import dataclasses
import decimal
import errno
import math
import re
import textwrap
import tracemalloc

import numpy as np
import pytest

from benchctl.engine.outputs.compare import compare_saved
from benchctl.worker.snapshot import save
from support import by_side, kinds

BRIEF = ("--budget", "1ms", "repeats=1", "warmup=0", "sampling=0")
NOISE = np.random.default_rng(0).standard_normal((200, 300)).astype(np.float32)
Pair = dataclasses.make_dataclass("Pair", ["x", "y"])


@pytest.fixture
def compared(tmp_path):
    def compare(a, b):
        save(a, tmp_path / "a"), save(b, tmp_path / "b")
        there, back = (
            compare_saved(tmp_path / "a", tmp_path / "b"),
            compare_saved(tmp_path / "b", tmp_path / "a"),
        )
        assert there.outputs == back.outputs
        return there

    return compare


def altered(array, index, value):
    copy = array.copy()
    copy[index] = value
    return copy


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (0.1 + 0.2, 0.3),
        (math.nan, math.nan),
        (3, np.int32(3)),
        (10**30, 10**30),
        ([1, 2], (1.0, 2.0)),
        ([[1, 2], [3, 4]], np.array([[1, 2], [3, 4]])),
        (["a", "b"], np.array(["a", "b"])),
        ({"a": 1, 2: {3, 4}}, collections.OrderedDict([(2.0, frozenset([4, 3])), ("a", 1)])),
        (Pair(1, [b"x"]), Pair(1, [bytearray(b"x")])),
        (decimal.Decimal("1.5"), decimal.Decimal("1.5")),
        (decimal.Decimal("1.0"), decimal.Decimal("1.00")),
        ({decimal.Decimal("-0.0"): decimal.Decimal("1E+2")}, {decimal.Decimal(0): decimal.Decimal(100)}),
        (NOISE @ NOISE.T, NOISE.astype(np.float64) @ NOISE.T.astype(np.float64)),
        (float(NOISE.sum()), float(NOISE[::-1].T.copy().sum(axis=0).sum())),
        (np.empty((0, 3)), np.empty((0, 3))),
        (np.array([np.inf, np.nan]), [math.inf, math.nan]),
    ],
)
def test_equal_outputs(compared, a, b):
    assert compared(a, b).outputs == "equal"


@pytest.mark.parametrize(
    ("a", "b", "said"),
    [
        (1.0, 1.00001, "output is 1.0 against 1.00001"),
        (1e-20, 2e-20, "1e-20 against 2e-20"),
        (1e6, 1e6 + 1, "1000000.0 against 1000001.0"),
        (2**60, 2**60 + 1, "against 1152921504606846977"),
        (10**30, 10**30 + 1, "against 1000000000000000000000000000001"),
        (decimal.Decimal(10**40), decimal.Decimal(10**40 + 1), "against '1000"),
        (None, 0, "None against 0"),
        ("1", 1, "'1' against 1"),
        ({"k": [1, "a"]}, {"k": [1, "b"]}, "output['k'][1] is 'a' against 'b'"),
        ({1, 2}, {1, 3}, "only one side's output has 2"),
        (["a"], ["a", "b"], "1 items against 2"),
        (NOISE, NOISE.T, "the shape (200, 300) against (300, 200)"),
        (NOISE, altered(NOISE, (199, 7), np.nan), "output[199, 7]"),
        (altered(NOISE, 0, -1e9), altered(NOISE * 1.01, 0, -1e9), "output[1, "),
        ([object(), 1], [object(), 2], "output[1] is 1 against 2"),
        (np.ones(3), "ones", "against 'ones'"),
        (np.ones(3), {"a": 1}, "against a mapping"),
    ],
)
def test_different_outputs(compared, a, b, said):
    found = compared(a, b)
    assert found.outputs == "different" and said in found.reason


@pytest.mark.parametrize("output", [None, object(), [1, object()], (cycle := [], cycle.append(cycle))])
def test_what_cannot_be_compared_is_never_equal(compared, output):
    assert compared(output, output).outputs == "unknown"


@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
@pytest.mark.parametrize(("factor", "outputs"), [(1, "equal"), (1.2, "different")])
@pytest.mark.thorough
def test_other_libraries_arrays_get_the_tolerance_of_their_type(compared, library, factor, outputs):
    xp = pytest.importorskip(library)
    assert compared({"y": NOISE}, {"y": xp.asarray(NOISE * factor, dtype=xp.bfloat16)}).outputs == outputs


@pytest.mark.parametrize(
    ("a", "b", "outputs"),
    [
        (range(10**9), range(10**9), "unknown"),
        (range(10**9), range(1, 10**9 + 1), "different"),
        (range(10**9), range(10**9 + 1), "different"),
        (np.broadcast_to(1.0, (10**5, 10**5)), np.broadcast_to(1.0, (10**5, 10**5)), "unknown"),
        (np.broadcast_to(1.0, (10**5, 10**5)), np.broadcast_to(1.1, (10**5, 10**5)), "different"),
        ([range(10**9)] * 1000, [range(10**9)] * 1000, "unknown"),
        ([bytes(10**6)] * 1000, [bytes(10**6)] * 1000, "unknown"),
        (dict.fromkeys(range(10**5)), dict.fromkeys(range(10**5)), "unknown"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_a_huge_output_takes_little_room_and_is_never_equal(tmp_path, a, b, outputs):
    tracemalloc.start()
    save(a, tmp_path / "a", 10_000), save(b, tmp_path / "b", 10_000)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert max(peak_bytes, sum(file.stat().st_size for file in tmp_path.rglob("*"))) < 5e6
    assert compare_saved(tmp_path / "a", tmp_path / "b").outputs == outputs


@pytest.mark.parametrize("writer", ["numpy.save", "os.makedirs", "builtins.open"])
def test_a_full_disk_leaves_the_outputs_unknown(tmp_path, writer):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    save(NOISE, tmp_path / "a")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, refuse)
        save(NOISE, tmp_path / "b")
    assert compare_saved(tmp_path / "a", tmp_path / "b").outputs == "unknown"


SOURCE = """
import random
def squares(n): return [i * i for i in range(n)]
def powers(n): return tuple(i**2 for i in range(n))
def doubles(n): return [i + i for i in range(n)]
def lazy(n): return range(10**12)
def drawn(n): return random.random()
def drawn_once(n):
    data = [random.random() for _ in range(n)]
    yield lambda: sorted(data)
def never_cleared(n):
    total = [0] * n
    def call():
        for i in range(n): total[i] += i * i
        return total
    yield call
"""


@pytest.mark.parametrize(
    ("a", "b", "outputs"),
    [
        ("squares", "powers", "equal"),
        ("squares", "doubles", "different"),
        ("squares", "never_cleared", "different"),
        ("lazy", "lazy", "unknown"),
        ("drawn", "drawn", "unknown"),
        ("squares", "drawn", "unknown"),
        ("drawn_once", "drawn_once", "unknown"),
    ],
)
def test_ab_compares_the_outputs(inline, a, b, outputs):
    inline.write("bench.py", SOURCE)
    found = inline.json("ab", f"bench.py:{a}", f"bench.py:{b}", "n=10", *BRIEF)
    assert found["cases"][0]["outputs"] == outputs
    assert ("outputs_differ" in kinds(found)) == (outputs == "different")


def test_check_outputs_fails_the_case_and_keeps_the_output_out_of_the_folder(inline):
    inline.write("bench.py", SOURCE)
    typed = ("bench.py:squares", "bench.py:doubles", "n=100000", *BRIEF, "--check-outputs")
    (case,) = inline.json("ab", *typed, code=3)["cases"]
    assert case["verdict"] == "failed" and "output[1] is 1 against 2" in case["reason"]
    assert sum(file.stat().st_size for file in (inline.path / "results").rglob("*.*")) < 20_000
    inline.benchctl("compare", "results/a", "--check-outputs", "--fail-on-regression", code=1)


def test_sides_with_other_arguments_are_not_failed_for_other_outputs(inline):
    inline.write("bench.py", SOURCE)
    found = inline.json("ab", "bench.py:squares", "--a", "n=2", "--b", "n=3", *BRIEF, "--check-outputs")
    assert found["cases"][0]["outputs"] == "unknown" and "outputs_unknown" in kinds(found)


SHORTCUTS = """
    import itertools, os, random
    import numpy as np

    calls, data = itertools.count(), np.random.default_rng().random(50)

    def drawn(change):
        x = np.random.rand(50) + random.random() + data
        yield lambda: change(x)

    def ref(): yield from drawn(lambda x: 2 * x)
    def right(): yield from drawn(lambda x: x + x)
    def close(): yield from drawn(lambda x: 2.002 * x)
    def races(): yield from drawn(lambda x: 2 * x + (next(calls) == 30) * os.getpid())
    def draws(): return 2 * np.random.rand(9)
    def draws_alike(): return np.random.rand(9) * 2
    def draws_wrongly(): return 3 * np.random.rand(9)
"""


def checked(project, *names, words=(), code=0, source=SHORTCUTS):
    project.write("k.py", source)
    sides = [f"k.py:{name}" for name in names]
    return by_side(project.json("ab", *sides, "--check-outputs", *words, *BRIEF, code=code))


@pytest.mark.thorough
def test_checked_outputs_are_of_seeded_inputs_and_must_not_vary(inline):
    cases = checked(inline, "ref", "right", "close", "races", code=3)
    assert {name: case["outputs"] for name, case in cases.items()} == {
        "right": "equal",
        "close": "different",
        "races": "different",
    }
    assert cases["close"]["error"]["relative"] == pytest.approx(1e-3)
    flags = re.search(r"--rtol \S+ --atol \S+", cases["close"]["outputs_reason"])[0].split()
    assert checked(inline, "ref", "close", "right", words=flags)["close"]["outputs"] == "equal"


@pytest.mark.thorough
def test_calls_that_draw_their_own_input_are_checked_one_by_one(inline):
    lazy_import = "import numpy as np\n" + textwrap.dedent(SHORTCUTS[SHORTCUTS.index("    def draws()") :])
    cases = checked(inline, "draws", "draws_alike", "draws_wrongly", code=3, source=lazy_import)
    assert (cases["draws_alike"]["outputs"], cases["draws_wrongly"]["outputs"]) == ("equal", "different")
