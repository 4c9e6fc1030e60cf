"""The rules, and the cache as a run writes it and as it is read back."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchctl import Case, Run, Trial
from benchctl_suites.reductions import cache
from benchctl_suites.reductions.choice import candidates, winner
from benchctl_suites.reductions.document import ReductionsDocument
from benchctl_suites.reductions.shapes import Shape, laid_out
from support import outside_sample, schema_check

DOCUMENT = ReductionsDocument()
GPU = "Some GPU|sm90|132|cuda13.0|torch2.11.0"
KEY = f"('pixel', ((1, 512, 3, 4, 4), (32768, 64, 16, 4, 1), 1), (0, 2, 3), '{GPU}')"
TEXT = json.dumps(
    {"version": 1, "entries": {KEY: {"config": 3, "milliseconds": {"0": 4.0, "2": 3.0, "3": 2.0}}}}, indent=1
)


def trials(config, milliseconds, status="ok", ran_on=GPU, **params):
    point = {"B": 1, "C": 512, "T": 3, "H": 4, "W": 4, "layout": "view", "dtype": "bfloat16", **params}
    case = Case("reductions", {**point, "config": config, "backend": "torch", "device": "cuda:0"})
    return [
        Trial(case=case, round=number, status=status, seconds=time / 1e3, metrics={"ran_on": ran_on})
        for number, time in enumerate(milliseconds)
    ]


def good_run(*groups):
    return Run(trials=[trial for group in groups for trial in group]).good_part()


@pytest.mark.parametrize(
    ("channels", "expected"),
    [
        *((channels, (0,)) for channels in (1, 16, 96, 2048)),
        *((channels, (0, 1, 2, 3, 4)) for channels in (32, 256)),
        (512, (0, 2, 3, 4)),
        (1024, (0, 3, 4)),
    ],
)
def test_candidates(channels, expected):
    assert candidates(channels) == expected


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ({0: 1.02, 3: 1.0}, 0),
        ({0: 1.021, 3: 1.0}, 3),
        ({0: 2.0, 1: 1.001, 4: 1.0}, 4),
        ({0: 2.0, 4: 1.0, 2: 1.0}, 2),
        ({0: 2.0}, 0),
    ],
)
def test_only_config_0_wins_from_two_percent_behind(times, expected):
    assert winner(times) == expected


def test_the_rules_give_the_choices_of_a_cache_from_elsewhere():
    text = outside_sample("reference/reductions.json").read_text()
    entries = cache.loads(text)
    assert len(entries) == 32
    assert [winner(entry.milliseconds) for entry in entries] == [entry.config for entry in entries]
    assert all(tuple(entry.milliseconds) == candidates(entry.shape.channels) for entry in entries)
    assert cache.dumps(entries) == text + "\n"


def test_the_document_holds_medians_and_no_baseline():
    run = good_run(trials(3, [2, 9, 1]), trials("copy", [1]), trials(0, [4]), trials(2, [3]))
    assert DOCUMENT.write(run) == TEXT + "\n"
    schema_check(json.loads(TEXT), "suites/reductions/document.schema.json")


def test_a_candidate_that_failed_once_is_left_out():
    sound = [trials(0, [4]), trials(2, [3]), trials(3, [2])]
    assert DOCUMENT.write(good_run(*sound, trials(4, [1, 1]), trials(4, [1], "failed"))) == TEXT + "\n"


def test_a_shape_whose_config_0_failed_has_no_entry():
    run = good_run(trials(0, [4]), trials(0, [4], "failed"), trials(2, [3]), trials(0, [4], T=2))
    assert [entry.shape.sizes[2] for entry in cache.loads(DOCUMENT.write(run))] == [2]
    assert [row["winner"] for row in DOCUMENT.summary(run)] == ["0", "-"]


def test_the_summary_gives_the_winner_its_lead_and_its_share_of_copy_speed():
    run = good_run(trials(0, [5]), trials(3, [2]), trials("copy", [1.8]), trials("compile", [1]))
    assert DOCUMENT.summary(run) == [
        {
            "B,C,T,H,W": "1,512,3,4,4",
            "layout": "view",
            "winner": "3",
            "over 0": "2.50x",
            "of config=copy": "90%",
        }
    ]


def test_the_jobs_of_a_sweep_get_a_row_each():
    run = good_run(
        *(trials(c, [t], cache=p) for p, c, t in [("warm", 0, 1), ("flushed", 0, 6), ("flushed", 3, 2)])
    )
    assert [(row["cache"], row["over 0"]) for row in DOCUMENT.summary(run)] == [
        ("warm", "1.00x"),
        ("flushed", "3.00x"),
    ]


def test_reading_gives_the_cases_that_were_written():
    run = DOCUMENT.read(TEXT)
    assert [(trial.case.params["config"], trial.seconds) for trial in run.trials] == [
        (0, 0.004),
        (2, 0.003),
        (3, 0.002),
    ]
    assert run.trials[0].case.params == {**trials(0, [1])[0].case.params, "device": None}
    assert DOCUMENT.summary(run)[0]["of config=copy"] == "-"
    assert not run.warnings


def test_two_devices_stay_apart():
    other = GPU.replace("Some", "Other")
    run = DOCUMENT.read(DOCUMENT.write(good_run(trials(0, [4]), trials(0, [8], ran_on=other))))
    assert [(trial.case.params["device"], trial.seconds) for trial in run.trials] == [
        (GPU, 0.004),
        (other, 0.008),
    ]
    assert [row["ran on"] for row in DOCUMENT.summary(run)] == ["Some GPU", "Other GPU"]


def test_a_config_pinned_by_hand_is_pointed_out():
    (warning,) = DOCUMENT.read(TEXT.replace('"config": 3', '"config": 2')).warnings
    assert "launches config 2" in warning
    assert "favour config 3" in warning


@given(st.tuples(*5 * [st.integers(1, 4)]), st.tuples(*5 * [st.integers(0, 300)]))
def test_any_strides_survive_reading_and_writing(sizes, strides):
    shape = Shape(sizes, strides, "float16")
    text = cache.dumps([cache.Entry(shape, GPU, 0, {0: 2.0})])
    assert cache.loads(DOCUMENT.write(DOCUMENT.read(text)))[0].shape.identity == shape.identity


def test_the_layouts_have_the_strides_that_torch_gives_them(torch):
    x = torch.empty(2, 8, 3, 4, 5)
    tensors = {
        "contiguous": x,
        "channels-last": x.contiguous(memory_format=torch.channels_last_3d),
        "view": torch.empty(2, 8, 4, 4, 5)[:, :, :3],
    }
    for layout, tensor in tensors.items():
        assert laid_out(tuple(x.shape), layout, "float16").strides == tensor.stride()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (TEXT[-20:], "", "not JSON"),
        ('"version": 1', '"version": 2', "version is 2"),
        ('"version": 1', '"version": true', "version is True"),
        ('"entries"', '"rows"', 'no "entries"'),
        ("'pixel', (", "'pixel', (1 / 0, ", "entry 1 has a key"),
        ("(1, 512, 3, 4, 4)", "(512, 3, 4, 4)", "entry 1 has a key"),
        ("4, 1), 1)", "4, 1), 2)", "entry 1 has a key"),
        ("4, 1), 1)", "4, -1), 1)", "entry 1 has a key"),
        ("|sm90", "", "entry 1 has a key"),
        ("(0, 2, 3)", "(2, 3)", "takes config 0"),
        ("(1, 512,", "(1, 1024,", r"no others than \(0, 3, 4\)"),
        ('"2": 3.0', '"4": 3.0', "exactly its candidates"),
        ('"2": 3.0', '"2": NaN', "nan as the time of config 2"),
        ('"2": 3.0', '"2": "3"', "'3' as the time of config 2"),
        ('"2": 3.0', '"2": 0', "0 as the time of config 2"),
        ('"config": 3', '"config": 4', "4 as its config"),
        ('"config": 3', '"config": [3]', r"\[3\] as its config"),
    ],
)
def test_damage_is_named(old, new, cause):
    damaged = TEXT.replace(old, new)
    assert DOCUMENT.recognise(damaged)
    with pytest.raises(ValueError, match=cause):
        DOCUMENT.read(damaged)
