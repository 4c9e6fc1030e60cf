"""The examples in the docs work as they are written."""

import re
from types import SimpleNamespace

import pytest
import yaml

from benchctl.running.grid import points
from support import QUICK, ROOT

PAGE = (ROOT / "docs/writing-a-suite.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("suite", "sizes"), [("sorting", [1000, 100_000]), ("matmul", [256, 1024])])
def test_an_example_suite_runs_and_passes_its_check(inline, monkeypatch, suite, sizes):
    monkeypatch.setattr("benchctl.cli.recording.gives_rates", lambda trial: False)  # Ceilings take seconds.
    if suite == "matmul":
        pytest.importorskip("torch")
    for name, text in re.findall(r"```(?:python|yaml)\n# (\S+)\n(.*?)```", PAGE, re.DOTALL):
        inline.write(name, text)
    [command] = re.findall(rf"^benchctl (run suite={suite})$", PAGE, re.MULTILINE)
    inline.benchctl(*command.split(), "repeats=1", "isolation=round", *QUICK)
    cases = inline.json("show", "results/a")["cases"]
    assert [(case["params"]["n"], case["status"]) for case in cases] == [(n, "ok") for n in sizes]


def test_the_sizes_example_gives_the_cases_in_its_table():
    section = PAGE.partition("### Sizes")[2].partition("\n## ")[0]
    config = yaml.safe_load(re.search(r"```yaml\n(.*?)```", section, re.DOTALL)[1])
    rows = re.findall(r"^\| (?:none|`suite\.grid\.(\w+)=(\S+)`) \| (.*) \|$", section, re.MULTILINE)
    assert len(rows) == 4
    for axis, value, cases in rows:
        grid = config["grid"] | ({axis: yaml.safe_load(value)} if axis else {})
        found = points(SimpleNamespace(grid=grid, sizes=config["sizes"]), "small")
        assert ", ".join(" ".join(map(str, point.values())) for point in found) == cases


def test_every_run_key_is_documented_and_in_the_help(inline):
    page, printed = (ROOT / "docs/configuration.md").read_text(), inline.benchctl("run", "--help").stdout
    keys = yaml.safe_load((ROOT / "conf/config.yaml").read_text()).keys() - {"defaults", "hydra"}
    assert [key for key in keys if f"| `{key}` |" not in page or f"  {key}=" not in printed] == []
