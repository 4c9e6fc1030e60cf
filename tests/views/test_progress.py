"""What a command says while it works."""

import pytest

from benchctl.common import heartbeat
from benchctl.common.observer import Standing
from benchctl.common.records import Metric
from benchctl.engine.stopping import CaseProgress, WhenKnown
from benchctl.spec.criteria import Criteria
from benchctl.views import progress
from support import QUICK, made_trials

RULE = WhenKnown(5, metric=Metric("seconds"), criteria=Criteria(), verdict_count=2)


def measured(b_factors, took_s):
    case = CaseProgress({side: made_trials([1])[0].case for side in (0, 1)})
    for number, factor in enumerate(b_factors):
        fields = {"pair": str(number), "long_lived": True}
        trials = {side: made_trials([time_s], fields=fields)[0] for side, time_s in enumerate([1, factor])}
        case.independent_pairs += 1
        case.count(trials, took_s)
        RULE.review(case, trials, may_stop=True)
    return case


def test_o3_a_case_whose_time_is_up_counts_as_unclear_and_not_as_decided(capsys, monkeypatch):
    cases = [measured([2, 2.01, 1.99, 2, 2.01], 1), measured([0.8, 1.25, 0.9, 1.1, 1], 20)]
    standing = RULE.standing(cases)
    assert (standing.cases_done, standing.unclear_count) == (2, 1)
    monkeypatch.setattr(progress, "_LOG_INTERVAL_S", 0)
    progress.TimedProgress("ab", lambda: standing).record(made_trials([1])[0], "A")
    progress.TimedProgress("ab", lambda: Standing(0, 2, 75, True)).record(made_trials([1])[0], "A")
    assert capsys.readouterr().err.splitlines() == [
        "ab: 1 of 2 cases decided, 1 unclear",
        "ab: 0 of 2 cases decided, about 1:15 left",
    ]


def test_o3_the_time_left_goes_by_what_pairs_have_taken_and_not_by_the_limit():
    quick, slow = (RULE.standing([measured([1], took_s)]).left_s for took_s in (0.1, 10))
    assert (quick, slow) == pytest.approx((0.9, 40))


def test_o3_a_long_wait_says_what_it_is_for(inline, monkeypatch):
    monkeypatch.setattr(heartbeat, "QUIET_S", 0.1)
    inline.write("bench.py", "import time\ndef f(n):\n    time.sleep(0.4)\n    yield int")
    said = inline.benchctl("run", "bench.py:f", "n=7", "repeats=1", *QUICK).stderr
    assert "Still setting up or timing bench.py:f[n=7," in said
