from types import SimpleNamespace

import pytest

from benchctl.common.errors import UsageError
from benchctl.spec.grid import is_excluded, points

SIZES = {
    "small": [{"task": "a", "n": [1, 2]}, {"task": "b", "n": 2}, {"file": "*"}],
    "full": [{"task": "a", "n": 100}],
}


def expand(size="small", sizes=SIZES, **grid):
    grid = {"task": None, "file": None, "n": None, **grid}
    return [tuple(point.values()) for point in points(SimpleNamespace(grid=grid, sizes=sizes), size)]


def test_lists_are_axes_and_the_first_changes_slowest():
    assert expand(sizes={}, task=["b", "a"], n=[2, 1], flag=True) == [
        (task, n, True) for task in "ba" for n in (2, 1)
    ]


def test_a_suite_without_axes_has_one_point():
    assert expand(sizes={}) == [()]


def test_a_list_inside_an_axis_is_one_value():
    assert expand(sizes={}, n=[[2, 3], [4]]) == [([2, 3],), ([4],)]


def test_a_repeated_value_runs_once_but_true_is_not_one():
    assert len(expand(sizes={}, n=[1, 1.0, True, "1"])) == 3


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        ({}, [("a", 1), ("a", 2), ("b", 2)]),
        ({"size": "full"}, [("a", 100)]),
        ({"task": "b"}, [("b", 2)]),
        ({"n": 1}, [("a", 1)]),
        ({"n": 1e0}, [("a", 1)]),
        ({"n": 7}, [("a", 7), ("b", 7)]),
        ({"n": [1, 7]}, [("a", 1), ("a", 7), ("b", 7)]),
        ({"task": "b", "n": [1, 7]}, [("b", 1), ("b", 7)]),
        ({"task": "new"}, [("new", 1), ("new", 2)]),
        ({"file": "x.npy"}, [("x.npy",)]),
        ({"file": "x.npy", "n": 2}, [("x.npy", 2)]),
    ],
)
def test_a_size_fills_null_axes_and_a_set_axis_narrows_or_replaces(chosen, expected):
    assert expand(**chosen) == expected


@pytest.mark.parametrize(
    ("entry", "excluded"),
    [
        ({"backend": "torch", "n": 1e3}, True),
        ({"backend": "torch", "n": 5}, False),
        ({"backend": ["numpy", "torch"]}, True),
        ({"device": "cuda"}, True),
        ({"device": "cuda:0"}, False),
        ({"task": None}, True),
        ({"task": "a"}, False),
        ({}, False),
    ],
)
def test_an_exclusion_is_a_partial_point(entry, excluded):
    params = {"n": 1000, "backend": "torch", "device": "cuda:1"}
    assert is_excluded(SimpleNamespace(exclude=[entry]), params) is excluded


def test_a_grid_beyond_the_limit_is_refused(monkeypatch):
    with pytest.raises(UsageError, match="1,000,000,000 cases"):
        expand(**{axis: list(range(1000)) for axis in "xyz"})
    monkeypatch.setattr("benchctl.common.limits.CASES", 5)
    with pytest.raises(UsageError, match="6 cases"):
        expand(x=[1, 2])
