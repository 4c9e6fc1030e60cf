"""A case is one workload in every process, and has the same name in every run."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from benchctl.worker.identity import listing_of, recognise, steady_names
from benchctl.worker.sources import Benchmark
from support import QUICK, kinds

TESTS = """
    import os, random, uuid
    import numpy as np
    import pytest

    class Job:
        def __init__(self, size): self.size = size

    def case(values, **options):
        @pytest.mark.parametrize("value", values, **options)
        def test(benchmark, value):
            benchmark.extra_info.update(value=str(getattr(value, "size", value)), seed=hash("seed"))
            benchmark(int)
        return test

    test_set = case(list({(word, 1) for word in "abcde"}))
    test_objects = case(list({Job(size) for size in range(5)}))
    test_address = case([Job(1), Job(2)], ids=repr)
    test_random = case([random.random(), np.random.randint(1e9), random.Random().random()])
    test_entropy = case([str(uuid.uuid4()), int(np.random.default_rng().integers(1e9))])
    test_order = case([list(set("abcdefghijklmnop"))])
    test_process = case([os.getpid()], ids=["pid"])
"""

ASV = """
    def track_it(words): return len(words)
    track_it.params = list({frozenset("ab"), frozenset("cde"), frozenset("fghi")})
    def track_partial(call): return call()
    track_partial.params = [__import__("functools").partial(lambda n: n, n) for n in (1, 2)]
"""


def by_case(trials, field):
    values = {}
    for trial in trials:
        assert trial["status"] == "ok", trial
        values.setdefault(trial["params"]["benchmark"], set()).add(trial["metrics"].get(field))
    return values


@pytest.mark.thorough
def test_each_name_has_one_value_in_all_processes_of_both_sides_and_in_the_next_run(inline, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    inline.write("pytest.ini", "[pytest]\naddopts = -p no:hypothesispytest -p no:benchmark -p no:codspeed")
    inline.write("bench/test_it.py", TESTS)
    selection = ("bench", "-k", "not test_process and not test_order")
    inline.benchctl("ab", *selection, "--a-env", "X=1", "--budget", "1ms", "repeats=2", *QUICK)
    trials = [*inline.journal("results/a/a"), *inline.journal("results/a/b")]
    values = by_case(trials, "value")
    assert len(values) == 17 and all(len(one) == 1 for one in values.values())
    assert len({value for name, one in values.items() if "test_set" in name for value in one}) == 5
    assert all(len(seeds) == 4 for seeds in by_case(trials, "seed").values())
    assert not any(re.search("0x[0-9a-f]{6}", name) for name in values)
    assert set(inline.benchctl("list", *selection).stdout.splitlines()) == values.keys()


def test_only_a_parameter_that_no_other_process_has_gets_a_fixed_hash_seed(inline, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    inline.write("pytest.ini", "[pytest]\naddopts = -p no:hypothesispytest -p no:benchmark -p no:codspeed")
    inline.write("bench/test_it.py", TESTS)
    inline.benchctl("run", "bench", "-k", "test_process or test_order or test_set", "repeats=2", *QUICK)
    values, seeds = (by_case(inline.journal(), field) for field in ("value", "seed"))
    order, ordinary = "bench/test_it.py::test_order[value0]", "bench/test_it.py::test_set[value0]"
    assert [len(values[order]), len(seeds[order]), len(values[ordinary]), len(seeds[ordinary])] == [
        1,
        1,
        1,
        2,
    ]
    assert {"hash_seed_fixed", "parameter_varies"} <= set(kinds(inline.json("show", "results/a")))


@pytest.mark.thorough
def test_asvs_parameters_are_recognised_too(inline, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    inline.write("sets.py", ASV)
    inline.benchctl("run", "sets.py", "repeats=2", *QUICK)
    values = by_case(inline.journal(), "value")
    assert sorted(map(list, values.values())) == [[1], [2], [2], [3], [4]]
    assert all({name.count("'") // 2} == one for name, one in values.items() if "frozenset" in name)
    assert not any("0x" in name for name in values)


@dataclass(slots=True)
class Slotted:
    size: int


class Unreadable:
    __slots__ = ()

    def __repr__(self):
        raise RuntimeError


def closure(n):
    return lambda: n


def looped(n):
    items = [n]
    items.append(items)
    return items


@pytest.mark.parametrize(
    "make",
    [
        *(Slotted, closure, looped, np.arange),
        *(lambda n: partial(abs, n), lambda n: {"key": {n}}, lambda n: Path(str(n)), lambda n: 10**5000 * n),
        lambda n: [Unreadable(), n],
    ],
)
def test_a_value_is_recognised_wherever_it_stands(make):
    def family(*sizes):
        benchmarks = (Benchmark(size, [], family="f", parameters=[make(size)]) for size in sizes)
        return steady_names((f"f[x{at}]", benchmark) for at, benchmark in enumerate(benchmarks))

    recognised, unmatched = recognise(family(2, 9, 1), listing_of(family(1, 2, 3)))
    assert [recognised[name].run for name in ("f[x0]", "f[x1]")] == [1, 2] and unmatched == ["f[x2]"]
