"""The manual's tables agree with the product."""

import re
from types import SimpleNamespace

import yaml

from benchctl.cli.parsers import COMMANDS, Parser
from benchctl.spec.grid import points
from benchctl.spec.keys import KEYS
from support import ROOT

PAGE = (ROOT / "docs/guides/suite.md").read_text(encoding="utf-8")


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
    page, printed = (ROOT / "docs/reference/commands.md").read_text(), inline.benchctl("run", "--help").stdout
    assert [key for key in KEYS if f"| `{key}` |" not in page or f"  {key}=" not in printed] == []


def test_the_reference_has_every_command_and_each_flag_once():
    section = (ROOT / "docs/reference/commands.md").read_text().partition("## Commands and flags")[2]
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", section.partition("\n## ")[0], re.MULTILINE))
    flags = {flag for command in COMMANDS for flag in Parser(command).flags}
    assert sorted(re.findall(r"`([-a-z]+)", first_cells.replace(" or `lower`", ""))) == sorted(
        [*COMMANDS, *flags]
    )


def test_each_commands_help_has_an_example_that_parses():
    for command in COMMANDS:
        example = Parser(command).format_help().partition(f"example: benchctl {command} ")[2]
        assert example and Parser(command).parse_intermixed_args(example.split())
