"""What the report's plots hold, and the page in a real browser."""

import json
import re
import shutil
import sys
from dataclasses import replace

import pytest
from formats import made_files as made
from formats.made_files import TEXTS, save

from benchctl import Peak
from benchctl.common.records import Stack
from benchctl.storage import history
from benchctl.storage.journal import trial_line
from support import ROOT, lacking, made_trials, store

AWKWARD = '</script><img src=x onerror="alert(1)"><b>&amp;%{x}\x1b[2J'


def sorting_run(folder, factor=1.0, drift=0.0, variants=("plain", "keyed")):
    """Time is n microseconds, twice that for the second variant, and memory 8 n bytes."""
    by_case = [
        made_trials(
            [factor * (1 + number) * n * 1e-6 * (1 + drift * r + 1e-3 * (r % 2)) for r in range(5)],
            fields={"host_memory": Peak(8 * n)},
            n=n,
            variant=variant,
        )
        for n in (10, 1000, 100)
        for number, variant in enumerate(variants)
    ]
    trials = [
        replace(trial, started_s=trial.round, samples=[trial.seconds * k for k in (0.9, 1, 1.1)])
        for one_round in zip(*by_case, strict=True)
        for trial in one_round
    ]
    return store(folder, trials, environment={"cpu": AWKWARD, "memory_bytes": 8 * 10**9})


def report(project, *arguments):
    """Returns the page, and the figures under each of its headings."""
    project.benchctl("report", *arguments, "-o", "out/page.html")
    page = (project.path / "out/page.html").read_text(encoding="utf-8")
    body, _, scripts = page.partition('<script id="figures" type="application/json">')
    figures = iter(json.loads(scripts.partition("</script>")[0], parse_constant=pytest.fail))
    sections = re.findall(r"<section.*?<h2>(.*?)</h2>(.*?)</section>", body, re.DOTALL)
    return body, {heading: [next(figures) for _ in range(text.count('"plot"'))] for heading, text in sections}


def test_time_and_memory_are_drawn_against_size_on_log_axes(inline):
    body, figures = report(inline, sorting_run(inline.path / "a"))
    (time,), (memory,) = figures["Time against size"], figures["Memory against size"]
    assert [(line["name"], line["x"]) for line in time["data"]] == [
        (v, [10, 100, 1000]) for v in ("plain", "keyed")
    ]
    assert time["data"][1]["y"] == pytest.approx([2e-5, 2e-4, 2e-3])
    assert memory["data"][0]["y"] == [80, 800, 8000]
    assert {figure["layout"][axis]["type"] for figure in (time, memory) for axis in ("xaxis", "yaxis")} == {
        "log"
    }
    assert "8.00 GB" in body


def test_each_case_has_its_distribution(inline):
    (figure,) = report(inline, sorting_run(inline.path / "a"))[1]["Distribution"]
    shapes = [trace["x"] for trace in figure["data"] if trace.get("type") == "violin"]
    assert len(shapes) == len(figure["layout"]["yaxis"]["ticktext"]) == 6
    assert (10 ** min(shapes[0]), 10 ** max(shapes[0])) == pytest.approx((0.9, 1.101), rel=1e-3)


def test_drift_shows_in_the_order_of_execution(inline):
    (figure,) = report(inline, sorting_run(inline.path / "a", drift=0.1))[1]["Time in order of execution"]
    dots, trend = figure["data"]
    assert len(dots["y"]) == 30 and trend["y"] == pytest.approx(sorted(trend["y"]))
    assert (trend["y"][0], trend["y"][-1]) == pytest.approx((1 / 1.2, 1.4 / 1.2), rel=1e-3)


def test_ratios_and_intervals_are_those_of_compare(inline):
    sorting_run(inline.path / "a")
    sorting_run(inline.path / "b", factor=1.5, drift=0.01)
    (figure,) = report(inline, "a", "b")[1]["b over a"]
    (trace,), case = figure["data"], inline.json("compare", "a", "b")["cases"][0]
    ratio, bars = trace["x"][0], trace["error_x"]
    drawn = [ratio, ratio - bars["arrayminus"][0], ratio + bars["array"][0]]
    assert (trace["name"], drawn) == ("slower", pytest.approx([case["ratio"], *case["interval"]]))


def test_the_size_and_the_series_can_be_chosen(inline):
    trials = [t for a in (1, 2) for b in (10, 1000) for t in made_trials([a * b], threads=a, n=b)]
    (figure,) = report(inline, store(inline.path / "a", trials), "--x", "threads", "--series", "n")[1][
        "Time against size"
    ]
    assert [(line["name"], line["y"]) for line in figure["data"]] == [
        ("n=10", [10, 20]),
        ("n=1000", [1000, 2000]),
    ]


@pytest.mark.parametrize("name", TEXTS)
def test_every_format_gives_a_page(inline, name):
    _, figures = report(inline, save(inline.path / "a", TEXTS[name]))
    assert [x for trace in figures["Time"][0]["data"] for x in trace["x"]] == made.TIMES


def test_a_bare_summary_is_not_drawn_as_a_distribution(inline):
    body, figures = report(inline, save(inline.path / "a", TEXTS["asv"]))
    assert not figures["Distribution"] and not figures["Time in order of execution"]
    assert "<li>asv saved only a summary" in body


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--x", "size"], "unknown axis 'size'; choose from: n"),
        (["--x", "variant"], "needs numbers"),
        (["--series", "kind"], "unknown axis 'kind'"),
        (["-o", "a/run.json"], "not overwritten"),
        (["-o", "a"], "is a folder"),
    ],
)
def test_mistakes_are_refused(inline, flags, cause):
    assert cause in inline.refusal("report", sorting_run(inline.path / "a"), *flags)


def test_a_missing_extra_is_named(inline, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    assert "needs the extra 'report': pip install" in inline.refusal("report", "a")


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        lacking("Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # No name resolves, so that Chromium's own services contact nobody. A request is still seen.
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
        )


def opened(browser, path, theme):
    """Returns the page once it is drawn, and a list of the errors and requests that it caused."""
    page, troubles = browser.new_page(color_scheme=theme), []
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", troubles.append)
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))
    page.goto(path.as_uri(), timeout=120_000)
    page.wait_for_selector(f"html[data-drawn={theme}]", timeout=120_000)
    return page, troubles


def points_in_each_plot(page):
    return page.eval_on_selector_all(".plot", "plots => plots.map(p => p.querySelectorAll('.point').length)")


def test_the_page_draws_offline_in_both_themes_and_names_stay_text(inline, browser):
    sorting_run(inline.path / "a", variants=("plain", AWKWARD))
    sorting_run(inline.path / "b<i>", factor=2, variants=("plain", AWKWARD))
    report(inline, "a", "b<i>")
    page, troubles = opened(browser, inline.path / "out/page.html", "dark")
    assert points_in_each_plot(page) == [6, 12, 12, 60, 30, 30]
    spelled_out = AWKWARD.replace("\x1b", r"\x1b")
    assert spelled_out in page.locator("td").all_text_contents()
    assert any(spelled_out in text for text in page.locator(".ytick text").all_text_contents())
    assert (
        page.inner_text("h1").startswith("demo: b<i> against a (")
        and page.locator("img, main b, i").count() == 0
    )

    def backgrounds():
        return page.eval_on_selector_all(
            "body, .plot .main-svg:first-child",
            "all => [...new Set(all.map(e => getComputedStyle(e).backgroundColor))]",
        )

    assert backgrounds() == ["rgb(20, 23, 28)"]
    page.click("#theme")
    page.wait_for_selector("html[data-drawn=light]", timeout=120_000)
    assert (backgrounds(), troubles) == (["rgb(255, 255, 255)"], [])


@pytest.mark.parametrize(
    ("suite", "size"), [("kmeans", "n"), ("reductions", "bytes"), ("cuda_graphs", "rows"), ("finance", "n")]
)
def test_each_example_run_is_drawn_against_its_size(inline, suite, size):
    _, figures = report(inline, ROOT / "results/examples" / suite)
    assert {figure["layout"]["xaxis"]["title"]["text"] for figure in figures["Time against size"]} == {size}
    assert figures["Distribution"] and figures["Time in order of execution"]
    assert next(iter(figures)) == ("Variants" if suite == "kmeans" else f"Findings of {suite}")


def test_the_page_draws_a_long_history_a_screen_at_a_time(inline, browser):
    commits = [history.Entry(f"{n:040x}", "2026-01-01", AWKWARD) for n in range(500)]
    points = [history.Point(entry.commit, 1 + (n >= 250), (0.9, 2.1)) for n, entry in enumerate(commits)]
    step = history.Step(
        commits[249].commit, commits[250].commit, 2, (1.9, 2.1), "slower", "benchctl bisect <i>"
    )
    cases = [history.Series("demo", {"n": n}, points, [step] * (n == 199)) for n in range(200)]
    history.write_history(inline.path, history.History([], "seconds", commits=commits, cases=cases))
    inline.benchctl("report", ".", "-o", "page.html")
    page, troubles = opened(browser, inline.path / "page.html", "light")
    assert (page.locator("h2").first.inner_text(), page.locator("figcaption").first.inner_text()) == (
        "Steps",
        "n=199",
    )
    assert page.locator(".js-plotly-plot").count() < 50
    page.locator(".plot").last.scroll_into_view_if_needed()
    page.locator(".plot").last.locator(".nsewdrag").hover()
    assert AWKWARD.replace("\x1b", r"\x1b") in page.locator(".hovertext").text_content()
    assert (page.locator("img, main b, i").count(), troubles) == (0, [])


def test_the_page_draws_a_flame_graph_whose_names_stay_text(inline, browser):
    for side, slow_s in (("a", 1.0), ("b", 3.0)):
        stacks = [
            Stack((("outer", "x.py"), (name, "x.py")), s) for name, s in (("steady", 1.0), (AWKWARD, slow_s))
        ]
        made = made_trials([1 + slow_s] * 3, fields={"wall_seconds": 1 + slow_s})
        trials = [replace(trial, pair=str(trial.round)) for trial in made]
        lines = [trial_line(replace(trial, profile=stacks)) for trial in trials]
        (store(inline.path / "ab" / side, trials) / "profiles.ndjson").write_text("".join(lines))
    report(inline, "ab")
    page, troubles = opened(browser, inline.path / "out/page.html", "dark")
    boxes = page.locator(".iciclelayer .slice")
    assert set(boxes.all_text_contents()) == {"the call", "outer", "steady", AWKWARD.replace("\x1b", r"\x1b")}
    assert boxes.locator("path[style*='rgb(225, 60, 45)']").count() == 1
    assert (page.locator("img, main b, i").count(), troubles) == (0, [])


def test_o1_a_variant_has_one_colour_and_no_unmeasurable_peak_is_drawn(inline):
    peaks = {"lean": Peak(1000, resolution_bytes=250_000), "fat": Peak(10**6, resolution_bytes=250_000)}
    trials = [
        trial
        for n in (10, 100)
        for number, (variant, peak) in enumerate(peaks.items())
        for trial in made_trials([n / (1 + number)] * 2, fields={"host_memory": peak}, n=n, variant=variant)
    ]
    _, figures = report(inline, store(inline.path / "a", trials))
    in_time, in_memory = (
        {line["name"]: line["line"]["color"] for line in figures[f"{what} against size"][0]["data"]}
        for what in ("Time", "Memory")
    )
    assert in_memory == {"fat": in_time["fat"]} and in_time["fat"] != in_time["lean"]
    assert figures["Variants"][0]["data"][0]["marker"]["color"] == [in_time["fat"], in_time["lean"]]
    assert figures["Distribution"][0]["data"][-1]["marker"]["color"][::2][:2] == list(in_time.values())


def test_o1_a_variant_keeps_its_colour_on_another_backend(inline):
    _, figures = report(inline, ROOT / "results/examples/kmeans")
    marks = {line["name"]: line["marker"] for line in figures["Time against size"][0]["data"]}
    on_torch, on_cupy = marks["fused torch"], marks["fused cupy"]
    assert on_torch["color"] == on_cupy["color"] != marks["current torch"]["color"]
    assert on_torch["symbol"] != on_cupy["symbol"]


def test_o2_the_page_has_a_title_error_bars_exponents_and_one_scale(inline):
    folder = sorting_run(inline.path / "a", drift=2)
    body, figures = report(inline, folder)
    date = json.loads((folder / "run.json").read_text())["started"][:10]
    assert f"<h1>demo ({date})</h1>" in body
    line = figures["Time against size"][0]["data"][0]
    assert (line["error_y"]["arrayminus"][0], line["error_y"]["array"][0]) == pytest.approx((4e-5, 4e-5))
    assert '<td class="number">1.00</td>' in body.partition("<h2>Growth</h2>")[2].partition("</section>")[0]
    ticks = figures["Time in order of execution"][0]["layout"]["yaxis"]["ticktext"]
    assert "1x" in ticks and all(tick.endswith("x") for tick in ticks)


def test_o7_the_report_and_the_profile_leave_out_what_all_names_share(inline):
    file = "tests/benchmarks/test_parsing.py"
    for side, slow_s in (("a", 1.0), ("b", 3.0)):
        trials = [
            replace(trial, pair=f"{name}{trial.round}", wall_seconds=slow_s)
            for name in ("dump", "load")
            for trial in made_trials([slow_s] * 3, benchmark=f"{file}::test_{name}")
        ]
        lines = [trial_line(replace(t, profile=[Stack((("f", "x.py"),), slow_s)])) for t in trials]
        (store(inline.path / "ab" / side, trials) / "profiles.ndjson").write_text("".join(lines))
    assert "profile of dump: " in inline.benchctl("compare", "ab").stdout
    body, _ = report(inline, "ab")
    assert "<td>dump</td>" in body and "<figcaption>dump<" in body and f"{file}::test_dump" not in body


def test_the_page_draws_hundreds_of_ratios_that_can_be_sorted_and_filtered(inline, browser):
    for side, factor in (("a", 1), ("b", 3)):
        times = {n: 1e-6 * 1.05**n * (factor if n % 100 == 7 else 1) for n in range(300)}
        trials = [t for n, s in times.items() for t in made_trials([s, 1.001 * s, s], x=f"case{n}")]
        store(inline.path / side, trials)
    report(inline, "a", "b")
    page, troubles = opened(browser, inline.path / "out/page.html", "light")
    section = page.locator("section").first
    names = section.locator("tbody tr:visible td:first-child")
    assert section.locator(".table, .plot").first.get_attribute("class") == "table"
    for expected in (0, 299):  # The times run from microseconds to seconds.
        section.locator("th button").nth(1).click()
        assert names.first.inner_text() == f"case{expected}"
    section.get_by_role("searchbox").fill("slower")
    assert (names.all_inner_texts(), troubles) == (["case207", "case107", "case7"], [])
