"""The suite as the command runs it."""

from importlib.resources import files

import pytest
import yaml

from benchctl import Skip
from benchctl.spec import grid
from benchctl.spec.suite import parse_suite
from benchctl_suites.reductions import cache
from benchctl_suites.reductions.choice import candidates, winner
from benchctl_suites.reductions.shapes import SIZE_AXES, laid_out
from support import QUICK, ROOT, outside_sample

EXAMPLE = ROOT / "results/examples/reductions"


def planned_at_full_size():
    """Each shape's configs."""
    keys = yaml.safe_load(files("benchctl_conf").joinpath("suite/reductions.yaml").read_text())
    suite, planned = parse_suite(keys), {}
    for point in grid.points(suite, "full"):
        if not grid.is_excluded(suite, point):
            shape = laid_out(tuple(point[axis] for axis in SIZE_AXES), point["layout"], point["dtype"])
            planned.setdefault(shape, []).append(point["config"])
    return planned


def test_full_is_32_shapes_each_with_its_candidates_and_a_copy():
    planned = planned_at_full_size()
    assert len(planned) == 32
    assert all(configs == [*candidates(shape.channels), "copy"] for shape, configs in planned.items())


def test_the_kept_run_has_a_winner_for_every_shape():
    entries = cache.loads((EXAMPLE / "reductions.json").read_text())
    assert {e.shape: [*e.milliseconds, "copy"] for e in entries} == planned_at_full_size()
    assert all(entry.config == winner(entry.milliseconds) for entry in entries)


def test_the_kept_run_pairs_with_a_cache_from_elsewhere(project):
    other = outside_sample("reference/reductions.json")
    assert {entry.shape for entry in cache.loads(other.read_text())} == set(planned_at_full_size())
    comparison = project.json("compare", other, EXAMPLE)
    assert (len(comparison["cases"]), comparison["only_a"]) == (141, [])


def test_small_runs_in_the_interpreter_and_says_so(project, device, monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    done = project.benchctl("run", "suite=reductions", "device=cpu", "repeats=1", *QUICK)
    assert [trial["status"] for trial in project.journal()] == 18 * ["ok"]
    assert done.stdout.count("Triton interpreter") == 3
    assert "mean nothing" in done.stderr
    document = project.path / "results/a/reductions.json"
    assert [(e.shape.layout, list(e.milliseconds)) for e in cache.loads(document.read_text())] == [
        (layout, [0, 1, 2, 3, 4]) for layout in ("contiguous", "channels-last", "view")
    ]
    assert "mean nothing" in "".join(project.json("show", document)["warnings"])


@pytest.fixture
def set_up(device):
    from types import SimpleNamespace

    from benchctl_suites.reductions.workload import Pixel

    def set_up(config, device=device, **axes):
        own_shape = {"B": 2, "C": 24, "T": 1, "H": 2, "W": 3, "layout": "view", "dtype": "float16"}
        workload = Pixel(config=config, **own_shape | axes)
        workload.check_params()
        workload.setup(SimpleNamespace(device=device))
        return workload

    return set_up


@pytest.mark.parametrize("config", [0, "copy", "eager", pytest.param("compile", marks=pytest.mark.gpu)])
def test_a_shape_of_ones_own_is_run_and_checked(set_up, config):
    workload = set_up(config)
    output = workload.run()
    workload.check(output)
    assert workload.metrics(output)["bytes"] == 2 * 2 * 288
    output[1, 5, 0, 1, 1] += 1
    with pytest.raises(AssertionError):
        workload.check(output)


def test_what_cannot_run_says_why(set_up, monkeypatch):
    with pytest.raises(Skip, match="power of two from 32 to 512"):
        set_up(2)
    with pytest.raises(Skip, match="does not run on mps"):
        set_up(0, device="mps")
    with pytest.raises(ValueError, match="T must be at least 1"):
        set_up(0, T=0)
    monkeypatch.setattr("benchctl_suites.reductions.workload.find_spec", lambda name: None)
    with pytest.raises(Skip, match="the extra 'torch'"):
        set_up(0)
