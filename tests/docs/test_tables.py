"""The manual's tables agree with the product."""

import re
from types import SimpleNamespace

import yaml

from benchctl.config.grid import points
from support import ROOT

PAGE = (ROOT / "docs/writing-a-suite.md").read_text(encoding="utf-8")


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
