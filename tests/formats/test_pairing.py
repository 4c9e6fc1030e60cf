"""Comparing other tools' files: under other names, across tools, and from several runs."""

import pytest
from formats import made_files as made
from formats.made_files import save


def scan(*programs, factor=1.0):
    return made.hyperfine(
        *(
            made.hyperfine_result(
                f"{program} {n}", [factor * n * t for t in (1, 1.001, 1.002)], parameters={"n": str(n)}
            )
            for program in programs
            for n in (4, 8)
        )
    )


def ratios(document):
    return {case["name"]: (round(case["ratio"], 6), case["verdict"]) for case in document["cases"]}


def test_files_without_a_name_in_common_say_how_to_pair_them(inline):
    save(inline.path / "a.json", scan("./old"))
    save(inline.path / "b.json", scan("./new", factor=2))
    assert "--ignore benchmark" in inline.refusal("compare", "a.json", "b.json")
    for flags, kind in (
        (["--ignore", "benchmark"], "paired_across"),
        (["--rename", "old", "new"], "renamed"),
    ):
        document = inline.json("compare", "a.json", "b.json", *flags)
        assert ratios(document) == {"./new 4": (2, "slower"), "./new 8": (2, "slower")}
        assert any(notice["kind"] == kind and "old" in notice["message"] for notice in document["notices"])


def test_a_rule_is_suggested_where_parameters_do_not_tell_cases_apart(inline):
    save(inline.path / "a.json", scan("v1/get", "v1/put"))
    save(inline.path / "b.json", scan("v2/get", "v2/put"))
    assert "add --rename v1 v2" in inline.refusal("compare", "a.json", "b.json")
    assert len(inline.json("compare", "a.json", "b.json", "--rename", "v1", "v2")["cases"]) == 4
    assert "changes no case" in inline.refusal("compare", "a.json", "b.json", "--rename", "v3", "v2")
    assert "told apart" in inline.refusal("compare", "a.json", "b.json", "--rename", "get", "put")


def test_two_commands_in_one_file_are_compared_with_a_baseline(inline):
    save(
        inline.path / "a.json",
        made.hyperfine(*(made.hyperfine_result(c, [t, t]) for c, t in (("a", 6), ("b", 2)))),
    )
    assert [
        case["speedup"] for case in inline.json("show", "a.json", "--baseline", "benchmark=a")["cases"]
    ] == [1, 3]


def test_two_tools_are_paired_by_name_however_its_accents_are_spelt(inline):
    save(inline.path / "a.json", made.google(made.google_row("caf\u00e9", 1, "s")))
    save(inline.path / "b.json", made.pytest_benchmark(made.pytest_row("cafe\u0301", [3.0])))
    assert list(ratios(inline.json("compare", "a.json", "b.json")).values()) == [(3, "unclear")]


def test_a_folder_of_runs_gives_the_interval_that_one_process_cannot(inline):
    for side, factor in (("a", 1), ("b", 1.5)):
        for number, time in enumerate((100, 101, 102)):
            rows = [made.google_row("sort", factor * time + offset) for offset in (-0.1, 0, 0.1)]
            save(inline.path / side / f"{number}.json", made.google(*rows))
    alone, together = inline.json("compare", "a/1.json", "b/1.json"), inline.json("compare", "a", "b")
    assert (ratios(alone), alone["cases"][0]["interval"]) == ({"sort": (1.5, "unclear")}, None)
    assert ratios(together) == {"sort": (1.5, "slower")}
    assert "one_process" in [notice["kind"] for notice in alone["notices"]]
    assert "one_process" not in [notice["kind"] for notice in together["notices"]]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (made.asv({"time_a": [[1.0]]}), "is a copy of"),
        (made.asv({"time_a": [[2.0]]}, commit="decade"), "the commit differs"),
        (made.google(made.google_row("time_a", 1)), "the tool differs"),
    ],
)
def test_files_that_are_not_repeats_are_not_pooled(inline, second, cause):
    save(inline.path / "runs/1.json", made.asv({"time_a": [[1.0]]}))
    save(inline.path / "runs/2.json", second)
    assert cause in inline.refusal("show", "runs")
