"""Each tool's format, and the ways in which it invites a wrong number."""

import math
import struct

import pytest
from formats import made_files as made
from formats.made_files import (
    cases_of,
    google_row,
    notices_of,
    nvbench_state,
    read,
    samples_of,
    save,
    times_of,
)

from benchctl.analysis.comparison import compare
from benchctl.common.errors import UsageError
from benchctl.spec.criteria import Criteria

GPU_MEAN = "nv/cold/time/gpu/mean"


@pytest.fixture
def load(tmp_path):
    return lambda document, name="machine/result.json": read(save(tmp_path / name, document))


def aggregate(name, kind, time, **fields):
    return google_row(
        f"{name}_{kind}", time, run_name=name, run_type="aggregate", aggregate_name=kind, **fields
    )


def test_google_repetitions_are_samples_of_one_process_each_in_its_own_unit(load):
    rows = [
        google_row("a", 1),
        google_row("b", 5, "s"),
        google_row("a", 3000, "ns"),
        google_row("a", 0.002, "ms"),
    ]
    run = load(made.google(*rows, aggregate("a", "mean", 50), aggregate("a", "stddev", 60)))
    assert times_of(run) == pytest.approx({"a": 2e-6, "b": 5})
    assert samples_of(cases_of(run)["a"]) == pytest.approx([1e-6, 3e-6, 2e-6])
    assert [(o.verdict, o.estimate.interval) for o in compare(run, run).outcomes] == [("unclear", None)] * 2
    assert notices_of(run) == [("one_process", ["a", "b"])]


def test_google_aggregates_alone_are_a_summary(load):
    cv = aggregate("a", "cv", 0.01, aggregate_unit="percentage")
    run = load(
        made.google(aggregate("a", "mean", 5), aggregate("a", "median", 4), cv, aggregate("b", "mean", 7))
    )
    assert times_of(run) == pytest.approx({"a": 4e-6, "b": 7e-6})
    assert [(trial.statistic, list(trial.samples)) for trial in run.trials] == [("median", []), ("mean", [])]
    assert notices_of(run) == [("only_summary", ["a", "b"])]


def test_old_google_files_mark_aggregates_by_suffix_and_may_not_be_json(load):
    times = [("a", 1), ("a", 3), ("a_mean", 50), ("a_median", 50), ("a_stddev", 50), ("running_mean", 9)]
    rows = [{"name": name, "real_time": time, "time_unit": "s"} for name, time in times]
    fits = [{"name": "a_BigO", "real_coefficient": 2, "big_o": "N"}, {"name": "a_RMS", "rms": 12}]
    text = made.json.dumps(made.google(*rows, *fits)).replace('"rms": 12', '"rms": 12%')
    assert times_of(load(text)) == {"a": 2, "running_mean": 9}


def test_google_errors_and_skips_are_not_fast(load):
    broken = google_row("some", 0, error_occurred=True, error_message="no disk")
    skipped = google_row("skip", 0, skipped=True, skip_message="no AVX")
    cases = cases_of(
        load(made.google(google_row("some", 2, "s"), broken, skipped, google_row("nan", math.nan)))
    )
    assert [(case.status, case.reason, case.value("seconds")) for case in cases.values()] == [
        ("failed", "no disk", 2),
        ("skipped", "no AVX", None),
        ("failed", "its time is not a finite number", None),
    ]


def test_google_names_give_parameters_and_only_finite_counters_are_kept(load):
    name = "copy/64/threads:2/min_time:0.100/manual_time"
    (trial,) = load(
        made.google(google_row(name, 2, "s", hits=4, a=math.nan, b=-math.inf, repetitions=0))
    ).trials
    assert trial.case.params == {"benchmark": "copy/min_time:0.100/manual_time", "arg1": 64, "threads": 2}
    assert (trial.case.name, trial.seconds, trial.timer) == (name, 2, "manual")
    assert trial.metrics == {"cpu_seconds": 6, "hits": 4}


def test_pytest_benchmark_is_keyed_by_full_name_and_distrusts_damaged_data(load):
    trimmed = made.pytest_row("b.py::test", [5.0, 6.0, 7.0], params=None)
    trimmed["stats"]["data"] = [5.0, "..."]
    short = made.pytest_row("c.py::test", [5.0, 6.0, 7.0])
    short["stats"]["data"] = [5.0]
    run = load(made.pytest_benchmark(made.pytest_row("a.py::test", [1.0, 2.0, 4.0]), trimmed, short))
    assert times_of(run) == {"a.py::test": 2, "b.py::test": 6, "c.py::test": 6}
    assert [len(trial.samples) for trial in run.trials] == [3, 0, 0]
    assert notices_of(run) == [
        ("damaged_samples", ["b.py::test"]),
        ("damaged_samples", ["c.py::test"]),
        ("only_summary", ["b.py::test", "c.py::test"]),
        ("one_process", ["a.py::test"]),
    ]


def test_pytest_benchmark_pairs_whatever_the_clock_and_the_addresses_of_objects(load):
    def side(address, clock_hz):
        row = made.pytest_row(
            "a.py::t[f0]", [1.0], param="f0", params={"f": f"UNSERIALIZABLE[<f at {address}>]"}
        )
        return load(made.pytest_benchmark(row, clock_hz=clock_hz))

    comparison = compare(side("0x10", 3e9), side("0x20", 4e9))
    assert comparison.outcomes[0].b.case.params == {"benchmark": "a.py::t", "id": "f0"}
    assert not comparison.across and "differs" not in [notice.kind for notice in comparison.notices]


@pytest.mark.parametrize(("version", "key"), [("1.0", "values"), (6, "values"), (5, "samples")])
def test_pyperf_gives_the_median_of_all_values_and_counts_processes(load, version, key):
    benchmark = made.pyperf_benchmark("inner", [1.0, 2.0, 3.0], [4.0, 8.0, 9.5], key=key)
    if version == 5:
        benchmark["common_metadata"] = benchmark.pop("metadata")
    run = load(made.pyperf(benchmark, name="outer") | {"version": version})
    assert times_of(run) == {"inner": 3.5}
    assert cases_of(run)["inner"].process_figures("seconds") == [2, 8]
    assert not run.notices


def test_pyperf_bytes_are_never_seconds_even_if_the_unit_is_cut_off(load):
    document = made.pyperf({"runs": [{"values": [7000]}, {"values": [9000]}]}, name="heap", unit="byte")
    run = load(document)
    assert (times_of(run), run.metric, cases_of(run)["heap"].value(run.metric)) == (
        {"heap": None},
        "memory_bytes",
        8000,
    )
    with pytest.raises(UsageError, match=r"unit .* is lost.*cut off"):
        load(made.json.dumps(document).partition('"metadata"')[0])


def test_hyperfine_times_are_processes_and_failed_runs_are_not_times(load):
    good = made.hyperfine_result("good", [1.0, 2.0, 4.0], memory_usage_byte=[9, 9, 9])
    del good["exit_codes"]
    results = [
        made.hyperfine_result(str(code), [0.001, 3.0], exit_codes=[code, 0]) for code in (2, 137, None)
    ]
    cases = cases_of(load(made.hyperfine(good, *results)))
    assert cases["good"].process_figures("seconds") == [1, 2, 4]
    assert cases["good"].value("peak_extra_bytes") is None
    assert [(case.status, case.reason, case.value("seconds")) for case in list(cases.values())[1:]] == [
        ("failed", reason, 3) for reason in ("exit code 2", "exit code 137 (signal 9)", "killed by a signal")
    ]


def test_a_time_of_zero_gives_no_ratio(load):
    zero = load(made.hyperfine(made.hyperfine_result("true", [0.0, 0.0, 0.001])))
    some = load(made.hyperfine(made.hyperfine_result("true", [0.001, 0.002, 0.001])))
    assert notices_of(zero) == [("zero_time", ["true"])]
    for a, b in ((zero, some), (some, zero)):
        assert [(o.verdict, o.estimate.ratio) for o in compare(a, b).outcomes] == [("unclear", None)]


def test_hyperfine_commands_stay_distinct_and_give_their_template(load):
    scan = [made.hyperfine_result(f"v1 -n {n}", [1.0], parameters={"n": n}) for n in ("1", "2", "1.10")]
    unused = [made.hyperfine_result("make", [1.0], parameter=commit) for commit in ("old", "new")]
    run = load(made.hyperfine(*scan, *unused, *[made.hyperfine_result("ls", [1.0])] * 3))
    assert [dict(case.params) for case in run.by_case()][:3] == [
        {"benchmark": "v1 -n {n}", "n": n} for n in ("1", "2", "1.10")
    ]
    assert list(times_of(run))[3:] == ["make (parameter=old)", "make (parameter=new)", "ls", "ls #2", "ls #3"]


def test_asv_results_follow_the_product_of_parameters_which_are_never_evaluated(load):
    axes = [["10", "20"], ["'warm'", "exit(1)"]]
    rows = {"m.time_a": [[1.0, None, math.nan, 4.0], axes, "v", 0, 99.0], "m.time_b": [None, axes[:1]]}
    cases = cases_of(load(made.asv(rows | {"m.time_c": [[2.0], [], "v", 0, 99.0, [1.0], [[1.0, 2.0, 3.0]]]})))
    assert {name: (case.status, case.value("seconds")) for name, case in cases.items()} == {
        "m.time_a(10, 'warm')": ("ok", 1),
        "m.time_a(10, exit(1))": ("failed", None),
        "m.time_a(20, 'warm')": ("skipped", None),
        "m.time_a(20, exit(1))": ("ok", 4),
        "m.time_b(10)": ("failed", None),
        "m.time_b(20)": ("failed", None),
        "m.time_c": ("ok", 2),
    }
    assert cases["m.time_a(10, 'warm')"].case.params == {
        "benchmark": "m.time_a",
        "param1": 10,
        "param2": "warm",
    }
    assert samples_of(cases["m.time_c"]) == [1, 2, 3]


def test_asv_units_come_from_the_name_unless_benchmarks_json_is_there(load, tmp_path):
    names = ("time_x.mem_a", "S.peakmem_b", "S.PeakMemC", "S.timeraw_d", "S.TimeE", "S.track_f")
    document = made.asv({name: [[5], [["1"]]] for name in names})
    figures = [(trial.seconds, dict(trial.metrics)) for trial in load(document).trials]
    assert figures == [*[(None, {"memory_bytes": 5})] * 3, (5, {}), (5, {}), (None, {"value": 5})]
    save(tmp_path / "benchmarks.json", {"S.track_f": {"unit": "seconds", "param_names": ["n"]}, "version": 2})
    last = load(document).trials[-1]
    assert (last.seconds, last.case.params) == (5, {"benchmark": "S.track_f", "n": 1})


def test_asv_version_1_has_bare_numbers_and_dicts(load):
    results = {"time_a": 0.5, "time_b": {"params": [["1", "2"]], "result": [1.0, 2.0]}, "time_c": None}
    run = load({"commit_hash": "c0ffee", "results": results, "version": 1})
    assert times_of(run) == {"time_a": 0.5, "time_b(1)": 1, "time_b(2)": 2, "time_c": None}


def test_asv_benchmarks_whose_code_changed_are_paired_only_on_request(load):
    a, b = (load(made.asv({"time_a": [[1.0], [], "same"], "time_b": [[1.0], [], v]})) for v in ("old", "new"))
    comparison = compare(a, b)
    assert [outcome.b.case.name for outcome in comparison.outcomes] == ["time_a"]
    assert ("benchmark_changed", ["time_b"]) in notices_of(comparison)
    assert len(compare(a, b, Criteria(ignore=("version",))).outcomes) == 2


def test_nvbench_prefers_the_cold_gpu_median_and_names_what_it_took(load):
    others = {"nv/cold/walltime": 9.0, "nv/cold/time/cpu/mean": 3.0, "nv/batch/time/gpu/mean": 0.5}
    states = [
        nvbench_state("Device=0 N=2^4", {**others, GPU_MEAN: 2.0}, {"N": 16}),
        nvbench_state("Device=0 N=2^5", {GPU_MEAN: 2.0, "nv/cold/time/gpu/median": 1.5}, {"N": 32}),
        nvbench_state("N=2^6", {"nv/cpu_only/time/cpu/mean": 4.0}, {"N": 64}, device=None),
    ]
    trials = load(made.nvbench(copy=states)).trials
    assert [(t.seconds, t.statistic, t.timer) for t in trials] == [
        (2, "mean", "device"),
        (1.5, "median", "device"),
        (4, "mean", "wall"),
    ]
    assert trials[0].case.name == "copy [Device=0 N=2^4]"
    assert trials[0].case.params == {"benchmark": "copy", "N": 16, "device": "cuda:0"}
    assert trials[0].metrics == {"cpu_seconds": 3, "batch_seconds": 0.5}


def test_nvbench_exceptions_are_failures_and_repeated_names_stay_apart(load):
    def skip(reason, scale):
        return nvbench_state("S=0.1", {}, {"S": scale}, is_skipped=True, skip_reason=reason, summaries=None)

    run = load(
        made.nvbench(copy=[skip("Unexpected error: no memory", 0.100001), skip("too small", 0.100002)])
    )
    assert [(case.status, case.case.params["S"]) for case in cases_of(run).values()] == [
        ("failed", 0.100001),
        ("skipped", 0.100002),
    ]


def test_old_nvbench_files_are_keyed_by_display_text(load):
    times = {"Average CPU Time (Cold)": "3e-06", "Average GPU Time (Cold)": "2e-06"}
    state = {
        "device": 0,
        "axis_values": {"N": {"type": "int64", "value": "16"}},
        "summaries": {name: {"value": {"type": "float64", "value": text}} for name, text in times.items()},
    }
    run = load({"devices": [], "benchmarks": [{"name": "copy", "states": {"Device=0 N=16": state}}]})
    assert times_of(run) == {"copy [Device=0 N=16]": 2e-6}


@pytest.mark.parametrize(
    ("named", "size", "expected"),
    [("/elsewhere/r.json-bin/0.bin", 2, [1, 3]), ("r.json-bin/0.bin", 3, []), ("../0.bin", 2, [])],
)
def test_nvbench_samples_come_only_from_a_whole_sidecar_beside_the_file(
    load, tmp_path, named, size, expected
):
    for place in ("machine/r.json-bin/0.bin", "0.bin"):
        save(tmp_path / place, struct.pack("<2f", 1, 3))
    state = nvbench_state("Device=0", {GPU_MEAN: 2.0})
    data = [made.nvbench_value("filename", named), made.nvbench_value("size", size)]
    state["summaries"].append({"tag": "nv/json/bin:nv/cold/sample_times", "data": data})
    assert list(load(made.nvbench(copy=[state])).trials[0].samples) == expected


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (made.google(google_row("a", 1, "days")), 'Google Benchmark: a has "days" as its time_unit.* ns, us'),
        (made.google(google_row("a", -1)), "a has -1 as its real_time, which is not a time"),
        (made.hyperfine(made.hyperfine_result("a", [1.0], exit_codes=[0, 0])), "1 times and 2 exit_codes"),
        (made.pyperf(made.pyperf_benchmark("a", [1.0])) | {"version": "2.0"}, '"2.0" as its version'),
        (made.asv({"time_a": [[1.0], [["1", "2"]]]}), "1 results for 2 combinations"),
        (made.asv({"time_a": [None, [["1"] * 1000] * 3]}), "1,000,000,000 cases, and the limit is 100,000"),
        (made.pytest_benchmark({"fullname": "a", "stats": {}}), "a has no median"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(load, document, cause):
    with pytest.raises(UsageError, match=cause):
        load(document)
