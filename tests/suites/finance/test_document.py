"""finance.ndjson, written and read, and the sizes from which a GPU wins."""

import json
import re
from dataclasses import replace

import pytest

from benchctl import Case, Run, Trial
from benchctl.common.records import Rss
from benchctl_suites.finance.document import FinanceDocument
from support import outside_sample, schema_check

DOCUMENT = FinanceDocument()
LIBRARY = {"seconds": 0.25, "wall_first_call": 0.5, "convert_s": 1e-6, "t": 2.0, "software": False}


def made(threads, seconds, device_s=None, kernel="realized_fused", S=10, n=9000, cores=8, **params):
    metrics = {"kernel_wall_seconds": seconds * 0.75}
    if threads == 0:
        metrics |= {"device_seconds": device_s, "convert_seconds": 57e-6, "buffer_allocations": 0}
        metrics["library"] = LIBRARY
    else:
        metrics["cpu"] = {"threads": cores if threads == "all" else 1}
    place = {"backend": "cpu", "device": "cpu"} if threads else {"backend": "metal", "device": "mps"}
    point = {"kernel": kernel, "S": S, "n": n, "threads": threads, "window": 22, "k": 4, **place, **params}
    rss = [Rss(2, 1, 1, 10, 20), Rss(1, 1, 1, 20, 30)]
    times = {"seconds": seconds, "call_seconds": seconds, "timer": "wall"}
    return Trial(case=Case("finance", point), metrics=metrics, rss=rss, **times)


def written(*trials):
    return DOCUMENT.write(Run(trials=trials))


def records(*trials):
    return [json.loads(line) for line in written(*trials).splitlines()]


def test_a_gpu_run_opens_with_the_library_and_keeps_the_order_of_execution():
    lines = written(made("all", 8.0), replace(made(0, 4.0, 1.0), seconds=99.0, round=2)).splitlines()
    assert lines[0] == (
        '{"backend":"metal","compiled_now":true,"kernel":"shader_library_load",'
        '"note":"runtime chunks=1 convert_s=0.000001","seconds":0.25,"t":2.0,"wall_first_call":0.5}'
    )
    assert lines[2] == (
        '{"P":1,"S":10,"backend":"metal","buffer_allocations":0,"bytes_in":720000,"device_seconds":1.0,'
        '"elements":90000,"k":4,"kernel":"realized_fused","kernel_wall_seconds":3.0,"n":9000,'
        '"note":"runtime chunks=30 convert_s=0.000057","peak_rss_after":30,"peak_rss_before":20,'
        '"precision":"fp32","rep":2,"threads":0,"wall_seconds":4.0,"window":22}'
    )
    on_cpu = {"threads": 8, "precision": "fp64", "device_seconds": 0.0, "note": ""}
    assert on_cpu.items() <= json.loads(lines[1]).items()
    for line in lines:
        schema_check(json.loads(line), "suites/finance/document.schema.json")


@pytest.mark.parametrize(
    ("kernel", "bytes_in", "note"),
    [
        ("rolling_sumsq", 720_000, "runtime"),
        ("regression_stats", 3_600_000, "runtime chunks=30"),
        ("garch_nll_P1", 720_320, "runtime jobs=10"),
        ("garch_nll_P64", 740_480, "runtime jobs=640"),
    ],
)
def test_sizes_and_notes(kernel, bytes_in, note):
    record = records(made(0, 4.0, 1.0, kernel))[1]
    assert (record["bytes_in"], record["note"]) == (bytes_in, note)


def test_an_unknown_device_time_is_said_so_and_not_read_as_zero():
    trial = made(0, 4.0, None, "rolling_sumsq")
    assert [records(trial)[1][key] for key in ("device_seconds", "note")] == [
        0.0,
        "runtime device_time_unknown",
    ]
    assert DOCUMENT.read(written(trial)).trials[0].metrics["device_seconds"] is None


def test_device_time_is_never_written_as_wall_time():
    trial = replace(made(0, 4.0, 1.0), timer="device", seconds=1.0, call_seconds=1.0)
    assert records(trial)[1]["wall_seconds"] == 3.0


@pytest.mark.parametrize("cores", [8, 1])
@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n\r\n"),
        lambda text: "".join(f"{i}{line}" for i, line in enumerate(text.split("\n"), start=1)),
    ],
)
def test_reading_gives_back_the_cases_and_times(cores, retype):
    second_gpu = made(0, 2.0, 1.0, backend="vulkan", device="vulkan:1")
    trials = [made(1, 9.0), made("all", 8.0, cores=cores), made(0, 4.0, 1.0), second_gpu]
    text = retype(written(*trials))
    assert DOCUMENT.recognise(text)
    assert [(t.case, t.seconds) for t in DOCUMENT.read(text).trials] == [(t.case, t.seconds) for t in trials]


def test_a_software_device_stays_labelled():
    trial = made(0, 4.0, 1.0)
    assert not DOCUMENT.read(written(trial)).warnings
    trial = replace(trial, metrics={**trial.metrics, "library": {**LIBRARY, "software": True}})
    assert "software device" in DOCUMENT.read(written(trial)).warnings[0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-30], "record 3 is cut off"),
        (lambda text: text + "[]", "record 4 is not an object"),
        (lambda text: text + text, "is there twice"),
        (lambda text: text.replace('"S":10,', ""), "record 2 has no S"),
        (lambda text: text.replace('"n":9000', '"n":"9000"'), "'9000' as its n"),
        (lambda text: text.replace('"wall_seconds":4.0', '"wall_seconds":NaN'), "nan as its wall_seconds"),
        (lambda text: text.replace("realized_fused", "other"), "'other' as its kernel"),
    ],
)
def test_damage_is_named(damage, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        DOCUMENT.read(damage(written(made("all", 8.0), made(0, 4.0, 1.0))))


def verdicts(trials, **run):
    return [list(row.values())[2:] for row in DOCUMENT.summary(Run(trials=trials, **run))]


def race(cells):
    """From (S, n) to the seconds of one thread, of all, of the GPU with transfers and of the GPU without."""
    return [
        trial
        for (series, n), (one, every, wall, device) in cells.items()
        for trial in (
            made(1, one, S=series, n=n),
            made("all", every, S=series, n=n),
            made(0, wall, device, S=series, n=n),
        )
    ]


def test_the_four_crossovers():
    trials = race({(1, 10): (2, 1, 9, 1.5), (1, 100): (20, 5, 10, 2), (10, 100): (200, 50, 60, 3)})
    assert verdicts(trials) == [
        ["with", "from 100", "not by 1,000"],
        ["without", "by 10 already", "from 100"],
    ]


def test_a_win_counts_only_if_every_cell_from_there_on_is_won():
    won, lost = (2, 2, 1, 1), (2, 2, 3, 3)
    trials = race({(1, 10): won, (1, 100): won, (10, 10): lost, (10, 100): won})
    assert verdicts(trials)[0] == ["with", "from 1,000", "from 1,000"]


def test_no_verdict_without_figures():
    trials = [made(1, 2.0), made(0, 1.0, None)]
    assert verdicts(trials) == [
        ["with", "by 90,000 already", "not measured"],
        ["without", "unknown", "not measured"],
    ]
    assert verdicts(trials, failed_cases={trials[1].case}) == verdicts(trials[:1]) == []


def test_numpy_is_no_rival_and_windows_are_not_mixed():
    trials = [made(1, 2.0), made(1, 9.0, backend="numpy"), made(0, 3.0, 1.0)]
    trials += [made(1, 9.0, window=50), made(0, 3.0, 1.0, window=50)]
    rows = DOCUMENT.summary(Run(trials=trials))[::2]
    assert [(row["kernel"], row["beats 1 thread (S*n)"]) for row in rows] == [
        ("realized_fused window=22", "not by 90,000"),
        ("realized_fused window=50", "by 90,000 already"),
    ]


def test_the_device_timer_still_gives_both_rows():
    on_device = replace(made(0, 1.0, 1.0), timer="device", wall_seconds=3.0)
    assert [row[1] for row in verdicts([made(1, 2.0), on_device])] == ["not by 90,000", "by 90,000 already"]


@pytest.mark.parametrize("name", ["finance.ndjson", "finance-as-pasted.txt"])
def test_a_document_from_a_mac(inline, name):
    path = outside_sample(f"reference/{name}")
    assert len(inline.json("show", path)["cases"]) == 207
    shown = inline.benchctl("show", path).stdout
    assert re.search(r"regression_stats +metal +with +from 390,000 +from 3,900,000", shown)
