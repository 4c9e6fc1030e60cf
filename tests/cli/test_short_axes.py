"""A suite's axes, typed by their names alone."""

import pytest

from support import BRIEF, QUICK

WORK = """
    class Work:
        def __init__(self, n, variant, seed): pass
        def setup(self, backend): pass
        def run(self): pass
"""


@pytest.fixture
def suite(inline):
    inline.suite(WORK, grid={"n": [1], "variant": ["a"], "seed": [9]})
    return inline


def test_o8_a_run_takes_an_axis_by_its_name_unless_that_is_a_run_key(suite):
    suite.benchctl("run", "suite=demo", "n=4,32", "seed=1", "repeats=1", "isolation=round", *QUICK)
    assert sorted((t["params"]["n"], t["params"]["seed"]) for t in suite.journal()) == [(4, 9), (32, 9)]
    assert "variant" in suite.refusal("run", "suite=demo", "varient=b")


def test_o8_the_sides_take_it_too(suite):
    (case,) = suite.json("ab", "suite=demo", "n=4", "--sides", "variant=a,b", *BRIEF, "repeats=1")["cases"]
    assert (case["params"]["n"], case["params"]["variant"]) == (4, "b")
