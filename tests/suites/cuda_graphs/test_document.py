import json
from dataclasses import replace

import pytest

from benchctl import Run
from benchctl_suites.cuda_graphs.document import CudaGraphsDocument
from support import ROOT, made_trials, outside_sample, schema_check, store, strict_json

DOCUMENT = CudaGraphsDocument()
EXAMPLE = ROOT / "results/examples/cuda_graphs"
KERNEL = {
    "registers": 30,
    "local_bytes": 0,
    "static_shared_bytes": 0,
    "dynamic_shared_bytes": 16640,
    "active_blocks_per_sm": 5,
}
METRICS = {
    "bytes": 8 * 131072,
    "first_replay_sync_us": 21.5,
    "capture_us": 9.0,
    "instantiate_us": 14.25,
    "nodes": 1,
    "kernel_nodes": 1,
    "node_types": [0],
    "cooperative": [1],
    "resources": {"cooperative": KERNEL},
    "W": 4096,
    "T": 256,
    "slab_rows": 1,
}


def trials(metrics=METRICS, **axes):
    params = {
        "rows": 1,
        "columns": 131072,
        "family": "retained",
        "launch": "graph",
        "backend": "cupy",
        **axes,
    }
    return made_trials(
        [5e-6] * 3, "cuda_graphs", {"metrics": metrics, "timer": "device"}, device="cuda:0", **params
    )


def written(*groups):
    return DOCUMENT.write(Run(trials=[trial for group in groups for trial in group]))


def test_an_entry_has_the_allocation_first_and_the_other_keys_sorted():
    text = written(trials())
    entries = strict_json(text)
    assert text == json.dumps(entries, indent=2) + "\n"
    schema_check(entries, "suites/cuda_graphs/document.schema.json")
    assert list(entries[0]) == ["allocation", *sorted(set(entries[0]) - {"allocation"})]
    assert list(entries[0]["resources"]["cooperative"]) == sorted(KERNEL)
    assert (entries[0]["label"], entries[0]["instantiate_us"]) == ("retained", 14.25)


def test_entries_go_by_allocation_rows_and_family():
    entries = strict_json(written(trials(rows=16), trials(family="cluster"), trials()))
    assert [(entry["allocation"], entry["rows"], entry["family"]) for entry in entries] == [
        (allocation, *case)
        for allocation in (1, 2, 3)
        for case in [(1, "retained"), (1, "cluster"), (16, "retained")]
    ]


def test_streams_baselines_and_hard_data_stay_out():
    others = trials({}, launch="stream"), trials({}, family="copy", backend="torch"), trials(data="zeros")
    assert written(trials(), *others) == written(trials())


def test_reading_names_only_a_tile_that_is_not_the_default():
    run = DOCUMENT.read(written(trials(), trials({**METRICS, "W": 2048}, W=2048)))
    assert [(case.params.get("W"), case.params.get("T")) for case in run.by_case()] == [
        (2048, None),
        (None, None),
    ]
    assert {trial.seconds for trial in run.trials} == {None}


def test_counts_may_be_written_with_a_point():
    text = written(trials(rows=16))
    assert text.count('"rows": 16,') == 3
    (case,) = DOCUMENT.read(text.replace('"rows": 16,', '"rows": 16.0,')).by_case()
    assert "rows=16," in case.name


def test_a_repeated_entry_is_reported_and_is_no_further_process():
    run = DOCUMENT.read(written(trials(), trials()))
    assert len({trial.process for trial in run.trials}) == 3
    assert "more than once" in run.warnings[-1]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("first_replay_sync_us", "21,5"),
        ("capture_us", float("nan")),
        ("allocation", 0),
        ("rows", True),
        ("resources", []),
    ],
)
def test_damage_is_named(key, value):
    entries = strict_json(written(trials()))
    entries[1][key] = value
    with pytest.raises(ValueError, match=f"entry 2 has .* as its {key}"):
        DOCUMENT.read(json.dumps(entries))
    del entries[0][key]
    assert DOCUMENT.recognise(json.dumps(entries))
    with pytest.raises(ValueError, match=f"entry 1 has no {key}"):
        DOCUMENT.read(json.dumps(entries))


def test_a_bare_document_is_shown_by_its_first_replay_and_says_so(project):
    shown = project.benchctl("show", project.write("bare.json", written(trials())))
    assert "21.5" in shown.stdout
    assert "goes by first_replay_sync_us" in shown.stderr


def test_a_document_is_never_held_against_a_steady_time(project):
    slower = [replace(trial, metrics={**METRICS, "first_replay_sync_us": 43.0}) for trial in trials()]
    folder = store(project.path / "later", slower)
    compared = project.json("compare", project.write("bare.json", written(trials())), folder)
    assert compared["metric"] == "first_replay_sync_us"
    assert [case["ratio"] for case in compared["cases"]] == [pytest.approx(2)]


def test_the_example_has_the_graphs_of_the_reference():
    def graphs(path):
        keys = ("W", "T", "nodes", "kernel_nodes", "node_types", "cooperative", "slab_rows")
        by_case = DOCUMENT.read(path.read_text()).by_case()
        return {case: [found[0].metrics[key] for key in keys] for case, found in by_case.items()}

    theirs, ours = graphs(outside_sample("reference/cuda_graphs.json")), graphs(EXAMPLE / "cuda_graphs.json")
    assert len(theirs) == 12
    assert {case: ours.get(case) for case in theirs} == theirs


def test_the_example_pairs_with_its_own_document_and_says_when_graphs_pay(project):
    compared = project.json("compare", EXAMPLE / "cuda_graphs.json", EXAMPLE)
    assert [case["ratio"] for case in compared["cases"]] == [pytest.approx(1)] * 16
    assert project.benchctl("show", EXAMPLE).stdout.count(" replays") == 16
