from support import PLAIN_WORK, QUICK, kinds, schema_check, strict_json

ODD_ONES_RAISE = """
    class Work:
        def __init__(self, x): self.x = x
        def setup(self, backend): print(f"starting {self.x}")
        def run(self):
            if self.x % 2:
                raise ValueError(f"{self.x} is odd")
"""


def sweep(project, *overrides, code=0):
    return project.benchctl("run", "-m", "repeats=1", *QUICK, *overrides, code=code)


def test_a_sweep_writes_a_folder_per_job_and_reads_as_one_run(inline):
    inline.suite(PLAIN_WORK, grid={"x": 0})
    sweep(inline, "suite=demo", "suite.grid.x=1,[2,3]")
    folder = inline.path / "results/a"
    assert sorted(path.name for path in folder.iterdir()) == ["0", "1", "sweep.json"]
    schema_check(
        strict_json((folder / "sweep.json").read_text()), "benchctl/storage/schemas/sweep.schema.json"
    )
    schema_check(strict_json((folder / "1/run.json").read_text()), "benchctl/storage/schemas/run.schema.json")
    cases = inline.json("show", "results/a")["cases"]
    assert [(case["params"]["x"], case["metrics"]["output"]) for case in cases] == [(1, 1), (2, 2), (3, 3)]
    compared = inline.json("compare", "results/a", "results/a/1")
    assert len(compared["cases"]) == 2
    assert compared["only_a"] == ["demo[x=1,backend=cpu,device=cpu]"]


def test_errors_appear_as_they_happen_and_the_other_jobs_go_on(inline):
    inline.suite(ODD_ONES_RAISE, grid={"x": 0})
    log = sweep(inline, "suite=demo", "suite.grid.x=1,2,3,4", code=3).stderr
    places = [log.index(words) for words in ("1 is odd", "starting 2", "3 is odd", "starting 4")]
    assert places == sorted(places)
    assert [log.count(f"failed: demo[x={x},backend=cpu,device=cpu]") for x in (1, 3)] == [1, 1]
    cases = inline.json("show", "results/a")["cases"]
    assert [case["status"] for case in cases] == ["failed", "ok", "failed", "ok"]
    assert [case["seconds"] is None for case in cases] == [True, False, True, False]
    assert "1 is odd" in cases[0]["reason"] and "3 is odd" in cases[2]["reason"]


def test_fail_fast_stops_the_whole_sweep(inline):
    inline.suite(ODD_ONES_RAISE, grid={"x": 0})
    assert (
        "starting 2" not in sweep(inline, "suite=demo", "suite.grid.x=1,2", "fail_fast=true", code=3).stderr
    )
    assert "sweep_incomplete" in kinds(inline.json("show", "results/a"))


def test_a_swept_run_key_becomes_a_parameter(inline):
    inline.suite(PLAIN_WORK)
    sweep(inline, "suite=demo", "isolation=trial,round")
    cases = inline.json("show", "results/a")["cases"]
    assert [case["params"] for case in cases] == [
        {"backend": "cpu", "device": "cpu", "isolation": isolation} for isolation in ("trial", "round")
    ]
    # The two would share no case, so comparing them is not suggested.
    assert "Next: benchctl show" in inline.benchctl("run", "suite=demo", "repeats=1", *QUICK).stderr


def test_suites_can_be_swept_with_an_axis_set_for_all(inline):
    for name in ("one", "two"):
        inline.suite(PLAIN_WORK, name=name, grid={"x": [1, 2]})
    sweep(inline, "suite=one,two", "suite.grid.x=7")
    names = [case["name"] for case in inline.json("show", "results/a")["cases"]]
    assert names == [f"{name}[x=7,backend=cpu,device=cpu]" for name in ("one", "two")]


def test_a_job_that_cannot_run_is_reported_and_the_rest_is_kept(inline):
    inline.suite(PLAIN_WORK)
    assert "job 1 of 2" in sweep(inline, "suite=demo", "device=mps,cpu", code=2).stderr
    assert [case["status"] for case in inline.json("show", "results/a")["cases"]] == ["ok"]
    assert "results/a/0" not in inline.files()


def test_a_sweep_in_which_nothing_runs_leaves_no_folder(inline):
    inline.suite(PLAIN_WORK)
    before = inline.files()
    assert "no job of the sweep could run" in sweep(inline, "suite=demo", "device=mps", code=2).stderr
    assert inline.files() == before
