import pytest

from support import QUICK


@pytest.mark.parametrize(
    ("name", "module"), [("my-sort", "my_sort"), ("random", "bench_random"), ("library", "bench_library")]
)
def test_a_starter_suite_runs_as_it_is_and_hides_no_module(inline, name, module):
    inline.write("library/__init__.py", "")
    command = inline.benchctl("new", name).stderr.partition("Next: benchctl ")[2].split()
    assert {f"{module}.py", f"conf/suite/{name}.yaml"} <= inline.files()
    inline.benchctl(*command, "suite.grid.n=100", "repeats=1", "isolation=round", *QUICK)
    assert [(trial["suite"], trial["status"]) for trial in inline.journal()] == [(name, "ok")] * 2


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("../up", "a letter and then"),
        ("null", "read as a value"),
        ("kmeans", "a suite kmeans already"),
        ("mine", "a suite mine already"),
        ("taken", "cannot write bench_taken.py"),
    ],
)
def test_nothing_is_overwritten_or_hidden(inline, name, said):
    kept = [inline.write(file, "precious") for file in ("conf/suite/mine.yaml", "taken.py", "bench_taken.py")]
    assert said in inline.refusal("new", name)
    assert {file.read_text() for file in kept} == {"precious"}


def test_half_a_suite_is_not_left_behind(inline):
    inline.write("conf", "a file")
    assert "cannot write" in inline.refusal("new", "sorting")
