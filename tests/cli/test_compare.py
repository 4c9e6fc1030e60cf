"""The command's JSON and exit codes, on made-up results from a steady machine."""

import pytest

from benchctl import Case, Trial
from support import made_trials, store

GATE = "--fail-on-regression"


def steady(milliseconds, **params):
    return made_trials([milliseconds * 1e-3 * wobble for wobble in (1, 1.002, 0.998, 1.001, 0.999)], **params)


def unmeasured(status, **params):
    case = Case("demo", {"backend": "cpu", "device": "cpu", **params})
    return [Trial(case=case, status=status, reason="as planned")]


@pytest.fixture
def sides(inline):
    def write(a, b, environments=({}, {})):
        for name, trials, environment in zip("ab", (a, b), environments, strict=True):
            store(inline.path / name, trials, environment=environment)
        return inline

    return write


def test_the_gate_fails_only_for_the_slower_side(sides):
    project = sides(steady(10), steady(12))
    assert "is slower" in project.benchctl("compare", "a", "b", GATE, code=1).stderr
    for pair, verdict in (("ba", "faster"), ("aa", "same")):
        assert project.json("compare", *pair, GATE)["cases"][0]["verdict"] == verdict
    assert project.json("compare", "a", "b")["cases"][0]["verdict"] == "slower"
    assert project.json("compare", "a", "b", GATE, "--threshold", "30%")["cases"][0]["verdict"] == "same"


def test_the_json_has_the_documented_fields(sides):
    found = sides(steady(10, n=1), steady(12, n=1)).json("compare", "a", "b")
    assert found.keys() >= {"metric", "cases", "only_a", "only_b", "geomean", "warnings", "notices"}
    [case] = found["cases"]
    assert (found["metric"], case["name"]) == ("seconds", "demo[backend=cpu,device=cpu,n=1]")
    assert case["params"] == {"backend": "cpu", "device": "cpu", "n": 1}
    assert case["ratio"] == found["geomean"] == pytest.approx(1.2)
    assert 1.1 < case["interval"][0] < 1.2 < case["interval"][1] < 1.3


def test_a_missing_baseline_is_an_error_that_names_both_sides(sides):
    message = sides(steady(10), steady(10, n=2)).refusal("compare", "gone", "b", GATE)
    assert "gone" in message and "n=2" in message


def test_no_common_case_is_an_error_that_names_both_sides_and_the_way_out(sides):
    project = sides(steady(10, n=1), steady(20, n=2))
    message = project.refusal("compare", "a", "b", GATE)
    assert "n=1" in message and "n=2" in message and "--ignore n" in message
    assert project.json("compare", "a", "b", "--ignore", "n")["geomean"] == pytest.approx(2)


def test_no_common_metric_is_an_error(sides):
    assert "'loss'" in sides(steady(10), steady(10)).refusal("compare", "a", "b", "--metric", "loss")


def test_a_cpus_current_clock_is_no_difference(sides):
    machines = [{"cpu": "Xeon", "cpu_mhz": clock} for clock in (2100, 3400)]
    assert sides(steady(10), steady(10), machines).json("compare", "a", "b")["notices"] == []


def test_another_gpu_gets_one_warning_and_the_comparison_all_the_same(sides):
    place = {"backend": "torch", "device": "cuda:0"}
    machines = [{"devices": [{**place, "model": model}]} for model in ("NVIDIA L4", "NVIDIA H100")]
    a, b = (steady(time, n=1, **place) + steady(time, n=2, **place) for time in (10, 5))
    found = sides(a, b, machines).json("compare", "a", "b")
    [notice] = [notice for notice in found["notices"] if notice["kind"] == "differs"]
    assert "NVIDIA L4" in notice["message"] and "NVIDIA H100" in notice["message"]
    assert notice["cases"] == [case["name"] for case in found["cases"]]
    assert [case["ratio"] for case in found["cases"]] == pytest.approx([0.5, 0.5])


def test_one_sample_a_side_gives_a_ratio_but_no_verdict(sides):
    project = sides(made_trials([0.01]), made_trials([0.02]))
    [case] = project.json("compare", "a", "b")["cases"]
    assert (case["ratio"], case["interval"], case["verdict"]) == (2.0, None, "unclear")
    assert "is unclear" in project.benchctl("compare", "a", "b", "--strict", code=1).stderr


def test_the_geometric_mean_covers_shared_cases_and_turns_over_with_the_sides(sides):
    project = sides(steady(10, case="a") + steady(99, case="b"), steady(40, case="a"))
    forth, back = project.json("compare", "a", "b"), project.json("compare", "b", "a")
    assert (forth["geomean"], back["geomean"]) == pytest.approx((4, 0.25))
    assert forth["only_a"] == back["only_b"] == ["demo[backend=cpu,device=cpu,case=b]"]
    assert forth["only_b"] == back["only_a"] == []


def test_sides_on_two_backends_are_paired_and_the_output_says_so(sides):
    a, b = (steady(time, backend=name, device="cuda:0") for name, time in (("torch", 10), ("cupy", 5)))
    project = sides(a, b)
    assert "paired across backend (torch in A, cupy in B)" in project.benchctl("compare", "a", "b").stdout
    assert project.json("compare", "a", "b")["geomean"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("in_a", "in_b", "gate_code", "strict_code"),
    [
        ("ok", "failed", 1, 1),
        ("missing", "failed", 1, 1),
        ("failed", "failed", 0, 0),
        ("failed", "ok", 0, 0),
        ("ok", "skipped", 1, 1),
        ("skipped", "skipped", 0, 0),
        ("skipped", "ok", 0, 0),
        ("skipped", "failed", 1, 1),
        ("ok", "missing", 0, 1),
        ("missing", "ok", 0, 0),
    ],
)
def test_the_gate_by_the_fate_of_a_case(sides, in_a, in_b, gate_code, strict_code):
    def side(fate):
        second = [] if fate == "missing" else steady(10, n=2) if fate == "ok" else unmeasured(fate, n=2)
        return steady(10, n=1) + second

    project = sides(side(in_a), side(in_b))
    assert project.benchctl("compare", "a", "b", GATE, code=None).returncode == gate_code
    assert project.benchctl("compare", "a", "b", "--strict", code=None).returncode == strict_code


@pytest.mark.parametrize("threshold", ["0.05", "5", "-1%", "nan%", "much"])
def test_a_threshold_must_be_a_percentage(inline, threshold):
    assert "such as 2%" in inline.refusal("compare", "a", "b", f"--threshold={threshold}")
