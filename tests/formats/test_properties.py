"""Any run survives the disk, and any damage gives a result or a message."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from formats.made_files import TEXTS, read, save
from hypothesis import given, settings
from hypothesis import strategies as st

from benchctl import Case, Peak, Trial
from benchctl.common.records import Rss
from support import InlineProject, store, strict_json

texts = st.text(st.characters(), max_size=8) | st.sampled_from(
    ["NaN", '{"suite"', ",]", "\u00a0", "\ud83d", "[{"]
)
finite = st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | finite | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)
mappings = st.dictionaries(texts, values, max_size=2)
times = st.floats(0, 1e6).map(lambda seconds: float(f"{seconds:.7g}"))
sizes = st.none() | st.integers(0, 2**50)
trials = st.builds(
    Trial,
    case=st.builds(Case, texts, mappings),
    round=st.integers(0, 99),
    status=st.sampled_from(["ok", "failed", "skipped"]),
    reason=st.none() | texts,
    process=st.none() | texts,
    started_s=st.none() | times,
    seconds=times,
    samples=st.lists(times, max_size=4),
    metrics=mappings,
    conditions=mappings,
    rss=st.lists(st.builds(Rss, st.integers(1, 9), sizes, sizes, sizes, sizes), max_size=2).map(tuple),
    host_memory=st.none() | st.builds(Peak, sizes, st.none() | texts, st.none() | texts),
)


@given(st.lists(trials, min_size=1, max_size=3), mappings, st.booleans())
def test_any_run_survives_being_written_and_read(written, environment, is_in_a_log):
    with tempfile.TemporaryDirectory() as scratch:
        folder = store(Path(scratch, "a"), written, environment=environment, seed=3)
        if is_in_a_log:
            save(
                folder / "trials.ndjson", f"log\n{(folder / 'trials.ndjson').read_text()}log".encode("utf-16")
            )
        run = read(folder)
    assert [replace(trial, samples=list(trial.samples)) for trial in run.trials] == written
    assert [trial.case.params for trial in run.trials] == [trial.case.params for trial in written]
    assert (run.environment, run.seed, run.complete) == (environment, 3, True)


def assert_result_or_message(clean, damaged):
    with tempfile.TemporaryDirectory() as scratch:
        project = InlineProject(Path(scratch))
        save(project.path / "clean", clean)
        save(project.path / "damaged", damaged)
        for command in (["show", "damaged", "--format", "json"], ["compare", "clean", "damaged"]):
            done = project.benchctl(*command, code=None)
            assert done.returncode in (0, 2), done.stderr
            if done.returncode:
                assert done.stderr.splitlines()[0].startswith("error: ") and "Error: " not in done.stderr
            elif "json" in command:
                assert strict_json(done.stdout)["cases"]


@pytest.mark.parametrize("name", TEXTS)
@settings(max_examples=20)
@given(
    st.randoms(use_true_random=False),
    st.binary(max_size=3) | st.sampled_from([b"{", b"]", b'"', b"\n", b"e999"]),
)
def test_damaged_bytes(name, random, inserted):
    data = TEXTS[name].encode()
    start = random.randrange(len(data))
    assert_result_or_message(data, data[:start] + inserted + data[start + random.choice([0, 1, 5, 200]) :])


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1e-320,
    1e308,
    10**400,
    float("nan"),
    float("inf"),
    "",
    "1",
    [],
    {},
    [[]],
    [None],
]


@pytest.mark.parametrize("name", TEXTS)
@settings(max_examples=30)
@given(st.randoms(use_true_random=False), st.sampled_from([*ODD_VALUES, "removed"]))
def test_damaged_values(name, random, value):
    records = [
        json.loads(text) for text in (TEXTS[name].splitlines() if name == "journal" else [TEXTS[name]])
    ]
    holder, key = random.choice(list(places_in(random.choice(records))))
    if value == "removed":
        del holder[key]
    else:
        holder[key] = value
    assert_result_or_message(TEXTS[name], "\n".join(map(json.dumps, records)))
