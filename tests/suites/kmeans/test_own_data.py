import io

import numpy as np
import pytest

from benchctl_suites.kmeans.data import load
from benchctl_suites.kmeans.workload import KMeans
from support import QUICK

POINTS = np.arange(12).reshape(6, 2)


def saved(array, save=np.save):
    save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "x.npy"


@pytest.mark.parametrize(
    "array",
    [POINTS, *map(POINTS.astype, ["u1", "f2", ">f8"]), np.asfortranarray(POINTS)],
    ids=["int", "uint8", "float16", "big-endian", "column-major"],
)
def test_any_real_array_becomes_float32_rows(file, array):
    np.save(file, array)
    points = load(file, None)
    assert (points.tolist(), points.dtype, points.flags.c_contiguous) == (POINTS.tolist(), np.float32, True)


def test_a_vector_is_one_feature_and_n_takes_the_first_rows(file):
    np.save(file, [5.0, 6.0, np.nan])
    assert load(file, 2).tolist() == [[5], [6]]


BAD_FILES = {
    "empty": (b"", "not a .npy file"),
    "text": (b"1,2\n3,4\n", "not a .npy file"),
    "npz": (saved(POINTS, np.savez), "not a .npy file"),
    "cut in the data": (saved(POINTS)[:-8], "damaged"),
    "cut in the header": (saved(POINTS)[:20], "damaged"),
    "garbled header": (saved(POINTS).replace(b"}", b"("), "damaged"),
    "negative shape": (saved(POINTS).replace(b"(6, 2)", b"(-6,2)"), "damaged"),
    "objects": (saved(np.array([{}], object)), "Python objects"),
    "images": (saved(np.zeros((6, 2, 2))), r"a row per point.*\(6, 2, 2\)"),
    "no rows": (saved(np.zeros((0, 2))), "a row per point"),
    "complex": (saved(POINTS * 1j), "real numbers"),
    "words": (saved(POINTS.astype(str)), "real numbers"),
    "NaN": (saved(np.where(POINTS == 7, np.nan, POINTS)), "row 3 .* NaN"),
    "huge": (saved(POINTS * 1e30), "too large for float32"),
}


@pytest.mark.parametrize(("content", "named"), BAD_FILES.values(), ids=BAD_FILES)
def test_an_unusable_file_is_refused_with_its_name_and_the_cause(file, content, named):
    file.write_bytes(content)
    with pytest.raises(ValueError, match=named) as refusal:
        KMeans("current", data=file, k=2).check_params()
    assert "x.npy" in str(refusal.value)


@pytest.mark.parametrize(
    ("point", "named"),
    [
        ({}, r"set suite\.grid\.k"),
        ({"k": 7}, "k = 7 centres need as many points, and n is 6"),
        ({"k": 0}, "k must be at least 1"),
        ({"k": 2, "n": 9}, "only 6 rows"),
        ({"k": 2, "task": "k550-d6"}, "either"),
        ({"data": None, "task": "k550-d6", "n": 500}, "k = 550"),
    ],
)
def test_axes_that_cannot_work_are_refused(file, point, named):
    np.save(file, POINTS)
    with pytest.raises(ValueError, match=named):
        KMeans("current", **{"data": file, **point}).check_params()


def test_a_missing_file_is_bad_input_and_not_a_run_of_failures(inline):
    typed = ["suite=kmeans", "backend=numpy", "suite.grid.data=typo.npy", "suite.grid.k=2"]
    assert "cannot read typo.npy: No such file" in inline.refusal("run", *typed)


def test_own_data_runs_in_place_of_the_tasks_and_pairs_with_its_document(inline):
    np.save(inline.path / "my 数据-k3.npy", [[0, 0], [0, 2], [10, 0], [10, 2], [10, 1]])
    typed = ["suite=kmeans", "backend=numpy", "suite.grid.data=my 数据-k3.npy", "suite.grid.k=1"]
    inline.benchctl("run", *typed, "suite.grid.variant=current,portable-tuned", "repeats=1", *QUICK)
    assert [trial["metrics"] for trial in inline.journal()] == [{"inertia": 124, "n_iter": 2}] * 2
    cases = inline.json("compare", "results/a", "results/a/kmeans.json")["cases"]
    assert [case["ratio"] for case in cases] == [1, 1]
