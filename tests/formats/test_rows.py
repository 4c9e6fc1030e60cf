import pandas
import pytest
from formats.made_files import TEXTS, TIMES, save

import benchctl
from support import made_trials, store


def test_a_run_becomes_a_row_for_each_trial(tmp_path):
    fields = {"metrics": {"name": 7}, "host_memory": benchctl.Peak(4096)}
    trials = [*made_trials([1.0, 2.0, 6.0], n=10, fields=fields), *made_trials([5.0], n=20, seconds=3)]
    frame = pandas.DataFrame(benchctl.load_rows(str(store(tmp_path / "a", trials))))
    assert frame.groupby("params.n")["seconds"].median().to_dict() == {10: 2, 20: 5}
    first = frame.iloc[0]
    assert (first["name"], first["metrics.name"]) == ("demo[backend=cpu,device=cpu,n=10]", 7)
    assert (first["peak_extra_bytes"], first["samples"]) == (4096, [1.0])


def test_another_tools_file_brings_its_warnings(tmp_path):
    with pytest.warns(UserWarning, match="only a summary"):
        rows = benchctl.load_rows(save(tmp_path / "a.json", TEXTS["nvbench"]))
    assert [(row["seconds"], row["statistic"], row["samples"]) for row in rows] == [
        (t, "mean", []) for t in TIMES
    ]


def test_what_cannot_be_read_is_a_value_error(tmp_path):
    with pytest.raises(ValueError, match="there is no result at"):
        benchctl.load_rows(tmp_path / "missing")
