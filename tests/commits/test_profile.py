"""`ab --profile`, and `timer=kernels` with a made-up tracer."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from benchctl.analysis.profiles import Profile, Shift
from benchctl.backends import cupti
from support import BRIEF, commit, run_trial

LIBRARY = """
    import time
    def steady(): time.sleep(0.002)
    class Parser:
        def parse(self): time.sleep(0.001)
    def work(): steady(), Parser().parse()
"""


def test_the_function_that_changed_is_named_although_its_lines_moved(inline):
    commit(inline, "library.py", LIBRARY)
    inline.write("library.py", "\n\n" + LIBRARY.replace("0.001", "0.01"))
    (case,) = inline.json("ab", "library.py:work", "--a-rev=main", "--profile", *BRIEF, "sampling=0.03")[
        "cases"
    ]
    first = case["profile"][0]
    assert (first["name"], first["file"]) == ("Parser.parse", "library.py")
    assert (
        first["interval"][0] < first["b"] - first["a"] < first["interval"][1] and first["b"] > 3 * first["a"]
    )
    assert case["pairs"] == 3 and not any(trial["profile"] for trial in inline.journal("results/a/b"))
    assert (
        "in Parser.parse (library.py)" in inline.benchctl("compare", "results/a", "--format=markdown").stdout
    )
    assert "not into a program" in inline.refusal("ab", "--cmd", "true", "--profile")


def test_kernels_are_timed_without_their_gaps_and_profiled_by_name(monkeypatch):
    monkeypatch.setattr(cupti, "_ticks_per_s", lambda _: 1e9)
    timer = cupti.CuptiTimer(SimpleNamespace(activity_flush_all=id), lambda: None)
    backend = SimpleNamespace(
        name="fake", device="cpu", synchronize=int, device_timer=lambda: nullcontext(timer)
    )
    launches = [(1000, 3000, "small"), (5000, 7000, "small"), (11_000, 21_000, "large")]
    work = SimpleNamespace(setup=id, run=lambda: cupti._spans_ns.extend(launches))
    fields = run_trial(lambda: work, backend, 0, 0, timer="kernels", profiles=True)
    assert (fields["timer"], fields["samples"][0]) == ("kernels", pytest.approx(14e-6))
    assert {
        entry["stack"][0][0]: (round(entry["seconds"] * 1e6), entry.get("count"))
        for entry in fields["profile"]
    } == {
        "small": (4, 2),
        "large": (10, 1),
        "(between kernels)": (6, None),
    }


def test_a_change_that_is_spread_over_several_functions_names_their_caller():
    main, key, parse, spell, other = ((name, "x.py") for name in ("main", "key", "parse", "spell", "other"))
    stacks = {(main, key, parse): (0, 3), (main, key, spell): (0, 2), (main, other): (4, 4.1)}
    shifts = [Shift(frame, 0, seconds, (1, 4), None) for frame, seconds in ((parse, 3), (spell, 2))]
    assert (Profile(shifts, stacks).caller, Profile(shifts[:1], stacks).caller) == (key, None)
