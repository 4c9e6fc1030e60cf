"""The manual's commands work.

Each page is followed in an empty folder. A code block that begins with `# NAME.EXT` becomes that file, and
the benchctl commands in `sh` and `console` blocks are run, with the least of measuring. So are git and the
like, between them.

Some are only checked, by parsing them and holding their config against the workload:

- those in a block after `<!-- not run: REASON -->`;
- those that use a launcher or measure a built-in suite, which have tests of their own. The suite's stored
  example stands in for the result, as it does for any `results/NAME` that a page reads without making it.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from string import ascii_lowercase

import numpy as np
import pytest
from manual import PAGES, benchctl_calls, blocks_of, prose_of, text_of, words_of

from benchctl.cli.parsers import Parser
from benchctl.engine.grid_check import check_grids
from benchctl.sides.side import side_in_place
from benchctl.spec.catalog import find_catalog
from benchctl.spec.compose import side_spec
from benchctl.spec.experiment import SideOptions
from benchctl.spec.grammar import translate
from benchctl.spec.hydra_app import hydra_app
from benchctl.spec.keys import KEYS
from benchctl.spec.options import ExperimentOptions
from benchctl.spec.overrides import Override
from benchctl.spec.secrets import Secrets
from benchctl.spec.side_options import lone_side
from benchctl.spec.suite_axes import short_axes
from benchctl.views.progress import Terminal
from support import QUICK, ROOT, lacking

BUILT_IN = [path.stem for path in (ROOT / "conf/suite").glob("*.yaml")]
LAUNCHERS = [path.stem for path in (ROOT / "conf/hydra/launcher").glob("*.yaml")]
SLOW_TO_LOAD = ["reductions"]  # Its workload imports torch, so only its config is checked.
HARMLESS = re.compile(r"(git (init|add|commit|switch)|sed|echo|printf|seq|cat|cp|mv|mkdir|gzip) ")
GIT_SETTINGS = {
    **{f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")},
    "GIT_CONFIG_GLOBAL": os.devnull,
}


def key_of(word):
    return Override.parse(word).key


class Parsed(BaseException):
    """Stops a command once its parser has accepted the arguments."""


def parsed(project, arguments):
    def stopping(parse):
        def parse_and_stop(self, *arguments):
            raise Parsed(parse(self, *arguments))

        return parse_and_stop

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Parser, "parse_intermixed_args", stopping(Parser.parse_intermixed_args))
        try:
            project.benchctl(*arguments)  # Only --help and --version return.
        except Parsed as stop:
            return stop.args[0]


class Reader:
    """Someone who follows one page."""

    def __init__(self, project):
        self.project, self.example, self.planned = project, "kmeans", []

    def follow(self, block):
        if block.file_name:
            self.project.write(block.file_name, block.text)
        for line in block.lines:
            if re.search(r"\[-|\.\.\.\]", line):  # A synopsis.
                continue
            for arguments in benchctl_calls(line):
                self.benchctl(arguments, block.is_excused)
            if block.is_excused:
                continue
            if line.startswith("hyperfine "):
                program = shutil.which("hyperfine") or lacking("hyperfine")
                subprocess.run([program, "--runs", "2", *words_of(line)[1:]], check=True)
            elif line.startswith("python "):
                subprocess.run([sys.executable, *words_of(line)[1:]], check=True)
            elif HARMLESS.match(line) and "./" not in line:  # That would be a program of the reader's own.
                shell = shutil.which("bash") or lacking("bash")
                subprocess.run([shell, "-ec", line], env=os.environ | GIT_SETTINGS, check=True)

    def benchctl(self, arguments, is_excused):
        options = parsed(self.project, arguments)
        overrides = getattr(options, "operands", [])
        values = dict(text.partition("=")[::2] for text in overrides)
        assert values.get("hydra/launcher", LAUNCHERS[0]) in [
            *LAUNCHERS,
            "submitit_slurm",
            "submitit_local",
            "ray",
        ]
        if built_in := [name for name in values.get("suite", "").split(",") if name in BUILT_IN]:
            self.example = built_in[0]
            self.plan(overrides, options)
            unused = (f"results/{name}" for name in ascii_lowercase if not os.path.exists(f"results/{name}"))
            self.stand_in(values.get("out") or next(unused))
        if not (is_excused or built_in or "hydra/launcher" in values):
            self.run(arguments, values)

    def plan(self, overrides, options):
        for file in re.findall(r"[\w-]+\.npy", " ".join(overrides)):
            np.save(file, np.random.default_rng(0).random((1000, 2)))
        shared = [text for text in overrides if not key_of(text).startswith("hydra")]
        catalog = find_catalog(None)
        for own in (options.a, options.b) if hasattr(options, "a") else ([],):
            asked = ExperimentOptions(operands=[*map(Override.parse, [*shared, *own])])
            side = lone_side(asked, short_axes(asked, catalog), Terminal())
            with hydra_app(catalog) as app:
                typed = translate(side.overrides, getattr(options, "multirun", False))
                jobs = app.sweep_jobs(typed.for_hydra) if typed.is_sweep else [typed.for_hydra]
                specs = [
                    side_spec(SideOptions(), app.job_config(job), catalog)
                    for job in (jobs[0], *jobs[1:][-1:])
                ]
                self.planned += [side_in_place(spec, Secrets(), catalog) for spec in specs]

    def run(self, arguments, values):
        end = arguments.index("--") if "--" in arguments else len(arguments)
        command, arguments, for_pytest = arguments[0], arguments[:end], arguments[end:]
        if command in ("show", "compare", "report"):
            for word in arguments:
                self.stand_in(word)
        if command in ("run", "ab") and ("resume" not in values or len(values) > 2):
            repeats = 2 if "--fail-on-regression" in arguments else 1  # A gate needs an interval.
            arguments = [*arguments, f"repeats={repeats}", "isolation=round", *QUICK]
        if command in ("bisect", "history"):
            arguments = [*arguments, "--threshold=10%"]
        if command in ("ab", "doctor"):
            arguments = [*arguments, "--budget", "1ms"]
        done = self.project.benchctl(*arguments, *for_pytest, code=None)
        if done.returncode == 2 and f"backend {values.get('backend')} " in done.stderr:
            lacking(f"a backend: {done.stderr}")
        assert done.returncode == 0 or "\ngate: " in f"\n{done.stderr}", f"{arguments}\n{done.stderr}"

    def stand_in(self, word):
        if (found := re.match(r"results/(examples/)?([\w-]+)", word)) and not os.path.exists(found[0]):
            shutil.copytree(ROOT / "results/examples" / (found[2] if found[1] else self.example), found[0])


@pytest.mark.parametrize("page", [page for page in PAGES if any(block.lines for block in blocks_of(page))])
def test_a_page_can_be_followed(inline, monkeypatch, page):
    monkeypatch.chdir(inline.path)
    monkeypatch.setattr("benchctl.common.records.Trial.rated_work", None)  # Ceilings take seconds.
    monkeypatch.setattr("benchctl.cli.listing.survey_backends", list)  # So does opening each backend.
    if "import torch" in text_of(page):
        pytest.importorskip("torch")
    if "```go" in text_of(page) and not shutil.which("go"):
        lacking("go")
    reader = Reader(inline)
    for block in blocks_of(page):
        reader.follow(block)
    if planned := [side for side in reader.planned if side.suite.name not in SLOW_TO_LOAD]:
        check_grids(sorted(planned, key=lambda side: str(side.target)))


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_in_a_pages_prose_and_workflows_parse(inline, page):
    spans = re.findall(r"`(benchctl [a-z]+ [^`]+)`", prose_of(page).replace("\\|", "|"))
    spans += re.findall(r"run: >\n((?:.*\n)+?) *- ", text_of(page))
    for span in spans:
        for arguments in benchctl_calls(" ".join(span.split())):
            keys = [
                key_of(text) for text in getattr(parsed(inline, arguments), "operands", []) if "=" in text
            ]
            if ".py:" not in span:
                assert [
                    key for key in keys if re.split("[./]", key)[0] not in ["suite", *KEYS, "hydra", "KEY"]
                ] == []


@pytest.mark.parametrize("page", PAGES)
def test_the_scripts_and_extras_that_a_page_names_exist(page):
    text = text_of(page)
    paths = re.findall(r"(?<![\w/.-])((?:\.ci|scripts|benchmarks|tests|examples)/[\w./-]*\w)", text)
    written = [block.file_name for block in blocks_of(page)]
    assert [path for path in paths if not (ROOT / path).exists() and path not in written] == []
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    named = re.findall(r"pip install [^\n`]*?\[([\w,]+)\]", text)
    assert [extra for listed in named for extra in listed.split(",") if extra not in extras] == []


@pytest.mark.parametrize(
    ("line", "calls"),
    [
        ("A=1 .venv/bin/benchctl show 'a #2' > out.txt  # it's a comment", [["show", "a #2"]]),
        ("benchctl new x && benchctl run n=1,2 | head", [["new", "x"], ["run", "n=1,2"]]),
        ("pip install benchctl", []),
    ],
)
def test_commands_are_found_in_a_line(line, calls):
    assert benchctl_calls(line) == calls
    assert words_of("# only a comment") == []
