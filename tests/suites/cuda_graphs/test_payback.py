from dataclasses import replace

import pytest

from benchctl import Run
from benchctl_suites.cuda_graphs.payback import payback_table
from support import made_trials


def both_launches(graph_us, stream_us, timer="device", **params):
    """Their device times are equal, so only the wall times can show a saving."""
    trials = []
    for launch, times_us in (("graph", graph_us), ("stream", stream_us)):
        metrics = {"capture_us": 12.0, "instantiate_us": 30.0} if launch == "graph" else {}
        fields = {"timer": timer, "metrics": metrics}
        made = made_trials(
            [us / 1e6 for us in times_us], fields=fields, family="retained", launch=launch, **params
        )
        trials += (
            [replace(t, seconds=5e-6, wall_seconds=t.seconds) for t in made] if timer == "device" else made
        )
    return trials


@pytest.mark.parametrize("timer", ["device", "wall"])
def test_it_says_what_a_graph_saves_and_when_it_has_paid(timer):
    trials = both_launches([10] * 5, [13, 14, 14, 15, 40], timer, rows=1)
    trials += both_launches([10] * 5, [60] * 5, timer, rows=16)
    assert [list(row.values()) for row in payback_table(Run(trials=trials))] == [
        ["retained", "1", "4.0 us", "42.0 us", "11 replays"],
        ["retained", "16", "50.0 us", "42.0 us", "1 replay"],
    ]


@pytest.mark.parametrize(
    ("stream_us", "verdict"),
    [([14, 14, 14, 14, 9], "unclear"), ([9] * 5, "never"), ([14] * 4, "needs repeats=5")],
)
def test_it_gives_no_count_unless_every_round_saved_time(stream_us, verdict):
    (row,) = payback_table(Run(trials=both_launches([10] * 5, stream_us)))
    assert row["repaid after"] == verdict


def test_there_is_no_table_without_both_launches():
    assert payback_table(Run(trials=both_launches([10] * 5, []) + both_launches([], [10] * 5, rows=2))) == []
