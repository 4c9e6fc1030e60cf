"""Tables at 80 columns and in a pipe, and names that stay text."""

import csv
import html
import io

import pytest
from formats import made_files as made
from formats.made_files import save
from markdown_it import MarkdownIt
from rich.cells import cell_len

from benchctl.views import units
from benchctl.views.rendering import print_table
from benchctl.views.table import Column, Table, label
from support import made_trials, store

NARROW = {"COLUMNS": "80"}
AWKWARD_NAMES = ["<img src=x onerror=alert(1)>", "[bold red]a[/b]", "a|b *c* `d`", "=1+2", "@cmd"]
ESCAPES = "\x1b[2Ja\x1b]0;title\x07\r\nb\x9b"


def wide_run(folder, factors):
    axes = {"precision": "float32", "variant": "portable-and-tuned"}
    trials = [
        trial
        for number, factor in enumerate(factors)
        for trial in made_trials(
            [factor * time for time in (1e-3, 1.001e-3, 1.002e-3)],
            kernel=f"回归_statistics_{number // 2}",
            series=10**number,
            layout=("rows-then-columns", "columns-then-rows")[number % 2],
            threads=number + 1,
            **axes,
        )
    ]
    return store(folder, trials)


def test_a_wide_comparison_fits_80_columns_and_loses_nothing(inline):
    wide_run(inline.path / "a", [1, 1, 1, 1])
    wide_run(inline.path / "b", [1.1, 1, 3, 1.5])
    output = inline.benchctl("compare", "a", "b", env=NARROW).stdout
    assert max(map(cell_len, output.splitlines())) <= 80
    rows = [line for line in output.splitlines() if " ms " in line]
    assert [row.split("[")[0].split()[-1] for row in rows] == ["3.00", "1.500", "1.100", "1.000"]
    assert all(row.endswith(("]  slower", "]  same")) for row in rows)
    assert output.count("portable-and-tuned") == 1
    assert all(text in output for text in ("回归_statistics_<kernel>", "columns-then-rows", "1000"))


def test_in_a_pipe_each_row_is_one_whole_plain_line(capsys, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    names = [f"{'long/' * 60}{end}" for end in "ab"]
    print_table(Table([], [Column("name", names, is_label=True), Column("time", ["1 s", "10 s"], True)]))
    assert capsys.readouterr().out.splitlines()[1:] == [f"{names[0]}   1 s", f"{names[1]}  10 s"]


def test_what_long_names_share_is_stated_once(inline):
    place = "tests/performance/serialisation/test_round_trips.py::test_nested_dataclass_"
    rows = [made.pytest_row(place + end, [time]) for end, time in (("dump", 1.0), ("load", 2.0))]
    lines = inline.benchctl("show", save(inline.path / "a", made.pytest_benchmark(*rows)), env=NARROW).stdout
    assert lines.replace("\n  ", "").count(place) == 1
    assert [line.split() for line in lines.splitlines()[-2:]] == [
        ["dump", "1.00", "s"],
        ["load", "2.00", "s"],
    ]


def test_columns_that_do_not_fit_are_named(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    print_table(Table([], [Column("time", ["1 s"]), Column("note", ["x" * 60], is_optional=True)]))
    assert capsys.readouterr().out == "time\n1 s\n\ntoo wide to show: note; see --format csv\n"


def test_parameters_that_few_cases_have_share_a_column():
    labels = label([("tool", {"kind": "k", f"p{number}": number}) for number in range(8)])
    assert (labels.title, [column.cells[3] for column in labels.columns]) == ("tool  kind=k", ["p3=3"])


@pytest.mark.parametrize(
    ("value", "metric", "text"),
    [
        (0.0009996, "seconds", "1.00 ms"),
        (3e-16, "seconds", "3e-07 ns"),
        (124.2, "seconds", "124 s"),
        (20.2, "first_replay_sync_us", "20.2 us"),
        (0.5, "milliseconds", "500 us"),
        (999, "peak_extra_bytes", "999 B"),
        (3.03e12, "bytes_per_s", "3.03 TB/s"),
        (5.17e13, "flops_per_s", "51.7 TFLOP/s"),
        (None, "seconds", "-"),
    ],
)
def test_units(value, metric, text):
    assert units.figure(value, metric) == text


@pytest.fixture(params=[["show", "a"], ["compare", "a", "a"]], ids=["show", "compare"])
def view(request, inline):
    results = [made.hyperfine_result(name, [1.0, 2.0]) for name in (*AWKWARD_NAMES, ESCAPES)]
    save(inline.path / "a", made.hyperfine(*results))
    return lambda style, **env: inline.benchctl(*request.param, "--format", style, env=env)


@pytest.mark.parametrize("env", [{}, {"FORCE_COLOR": "1", "TERM": "xterm"}], ids=["pipe", "terminal"])
def test_names_stay_text_in_a_table(view, env):
    done = view("table", **env)
    assert all(name in done.stdout for name in AWKWARD_NAMES)
    assert r"\x1b[2Ja\x1b]0;title\x07\r\nb\x9b" in done.stdout
    assert not any(code in done.stdout + done.stderr for code in ("\x1b[2J", "\x1b]", "\x07", "\r", "\x9b"))


def test_names_stay_text_in_markdown(view):
    page = MarkdownIt("commonmark").enable("table").render(view("markdown").stdout)
    cells = [html.unescape(row.split(">", 2)[1].removesuffix("</td")) for row in page.split("<tr>\n<td")[1:]]
    assert [cell.replace("\u2060", "") for cell in cells[:5]] == AWKWARD_NAMES
    assert "<img" not in page and "\x1b" not in page


def test_names_stay_text_in_csv(view):
    output = view("csv").stdout
    rows = list(csv.DictReader(io.StringIO(output)))
    assert [row["name"] for row in rows][:5] == [*AWKWARD_NAMES[:3], "'=1+2", "'@cmd"]
    assert not any(cell.startswith(("=", "@")) for row in rows for cell in row.values())
    assert len(rows) == 6 and "\x1b" not in output


def test_names_stay_text_in_json(view):
    output = view("json").stdout
    assert [case["name"] for case in made.json.loads(output)["cases"]] == [*AWKWARD_NAMES, ESCAPES]
    assert output.isascii() and "\x1b" not in output


def test_a_table_of_variants_ends_with_the_winner_and_its_lead(inline):
    times = {(1, "old"): [6, 6.1], (1, "new"): [2, 2.1], (2, "old"): [9, 9.1], (2, "new"): [1, 1.01]}
    times |= {(3, "old"): [1, 2], (3, "new"): [1, 2.3], (3, "worst"): [7, 7]}
    trials = [t for (n, variant), found in times.items() for t in made_trials(found, n=n, variant=variant)]
    assert inline.benchctl("show", store(inline.path / "a", trials)).stdout.splitlines()[-2:] == [
        "new is fastest in 2 of 3 settings: 2.95x to 9.00x as fast as the runner-up (old)",
        "old may be fastest in 1 of 3 settings: 1.10x as fast as the runner-up (new), which may be noise",
    ]


def test_o5_a_lead_that_is_steady_but_tiny_is_a_tie(inline):
    trials = [*made_trials([768e-9] * 5, variant="new"), *made_trials([770e-9] * 5, variant="old")]
    shown = inline.benchctl("show", store(inline.path / "a", trials)).stdout
    assert shown.splitlines()[-1] == "new and old tie for fastest"


def test_o5_a_pipe_gets_whole_rows(capsys, monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    print_table(Table([], [Column("time", ["1 s"]), Column("bound", ["x" * 300], is_optional=True)]))
    assert capsys.readouterr().out.split() == ["time", "bound", "1", "s", "x" * 300]


def test_a_large_comparison_lists_what_changed_and_counts_the_rest(inline):
    def side(slow):
        steady = [1, 1.001, 0.999, 1, 1]
        cases = {f"same{n}": steady for n in range(40)} | {f"noisy{n}": [0.5, 1, 2] for n in range(13)}
        cases["slow"] = [slow * time for time in steady]
        return [trial for name, times in cases.items() for trial in made_trials(times, x=name)]

    folders = store(inline.path / "a", side(1)), store(inline.path / "b", side(2))
    printed = inline.benchctl("compare", *folders).stdout
    rows = printed.split("\n\n")[1].splitlines()[1:]
    assert [row.split()[0].rstrip("0123456789") for row in rows] == ["slow", *["noisy"] * 10]
    assert "40 same and 3 more unclear" in printed
    for style in ("csv", "markdown"):
        assert "same39" in inline.benchctl("compare", *folders, "--format", style).stdout
