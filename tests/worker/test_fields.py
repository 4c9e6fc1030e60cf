import enum
from collections.abc import Sequence
from dataclasses import dataclass, make_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NewType

import pytest

from benchctl.common.errors import UsageError
from benchctl.worker.sources.arguments import of_class
from support import QUICK


def check_points(cls, points, null_axes):
    return of_class(cls).check(points, null_axes)


class Mode(enum.Enum):
    FAST = "f"
    EXACT = "e"


def taking(hint):
    return make_dataclass("Work", [("x", hint)])


@pytest.mark.parametrize(
    ("hint", "given", "received", "stored"),
    [
        (int, 1e6, 1_000_000, 1_000_000),
        ("int", 1e6, 1_000_000, 1_000_000),
        (Annotated[int, "rows"], 1e3, 1000, 1000),
        (NewType("Rows", int), 1e3, 1000, 1000),
        (float, 2, 2.0, 2.0),
        (str, 32, "32", "32"),
        (int | None, None, None, None),
        (float | int, 2, 2, 2),
        (Literal[1, 2], 2.0, 2, 2),
        (Path, "a/b", Path("a/b"), "a/b"),
        (Mode, "f", Mode.FAST, "FAST"),
        (Mode, "EXACT", Mode.EXACT, "EXACT"),
        (tuple[int, float], [1e3, 2], (1000, 2.0), [1000, 2.0]),
        (Sequence[int], [1e3], [1000], [1000]),
        (dict[str, int], {"a": 1}, {"a": 1}, {"a": 1}),
        (Any, 1e3, 1e3, 1e3),
        ("OnlyForTypeCheckers", 1e3, 1e3, 1e3),
    ],
)
def test_a_value_arrives_as_its_fields_type(hint, given, received, stored):
    checked = check_points(taking(hint), [{"x": given}], [])
    [point] = checked.points
    assert repr(point["x"]) == repr(stored)
    assert repr((of_class(taking(hint)).arguments(point) if checked.convert else point)["x"]) == repr(
        received
    )


@pytest.mark.parametrize(
    ("hint", "given", "named"),
    [
        (int, 1.5, "takes int, and 1.5"),
        (int, True, "takes int, and True"),
        (int, "ten", "takes int, and 'ten'"),
        (bool, 1, "takes bool"),
        (str, 1.1, "quote it"),
        (Literal["a", "b"] | None, "c", "unknown x 'c'; choose from: a, b"),
        (Literal[1], True, "choose from: 1"),
        (Mode, "slow", "choose from: FAST, EXACT"),
        (tuple[int, int], [1], "takes tuple"),
        (list[int], 3, "takes list"),
    ],
)
def test_a_value_of_the_wrong_type_is_refused(hint, given, named):
    with pytest.raises(UsageError, match=named):
        check_points(taking(hint), [{"x": given}], [])


def test_axes_must_match_the_fields():
    with pytest.raises(UsageError, match="'y'; choose from: x"):
        check_points(taking(int), [{"x": 1, "y": 1}], [])
    with pytest.raises(UsageError, match=r"set suite\.grid\.x"):
        check_points(taking(int), [{}], ["x"])
    assert check_points(taking(int | None), [{}], ["x"]).points == [{"x": None}]


def test_a_workload_can_refuse_a_point():
    @dataclass
    class Work:
        x: int

        def check_params(self):
            if self.x % 2:
                raise ValueError(f"x must be even, not {self.x}")

    assert check_points(Work, [{"x": 2}], []).points == [{"x": 2}]
    with pytest.raises(UsageError, match=r"^x must be even, not 3$"):
        check_points(Work, [{"x": 2}, {"x": 3.0}], [])


def test_converted_values_reach_a_real_worker(inline):
    source = """
        from __future__ import annotations

        from dataclasses import dataclass
        from pathlib import Path

        @dataclass
        class Work:
            n: int
            file: Path

            def setup(self, backend): pass
            def run(self): pass
            def metrics(self, output): return {"n": repr(self.n), "suffix": self.file.suffix}
    """
    inline.suite(source, grid={"n": 1, "file": "x"})
    inline.benchctl(
        "run", "suite=demo", "suite.grid.n=1e6,1000000", "suite.grid.file=a.b", "repeats=1", *QUICK
    )
    [trial] = inline.journal()
    assert trial["metrics"] == {"n": "1000000", "suffix": ".b"}
