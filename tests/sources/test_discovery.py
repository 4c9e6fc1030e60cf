"""What a real worker says of a target: its benchmarks, their harness, or why it has none."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import msgspec
import pytest
from manual import blocks_of

from benchctl.common import protocol
from benchctl.common.protocol import Begin, ListHarness, Load, Loaded, TrialFailure
from benchctl.common.reaper import python_command
from benchctl.spec.targets import CommandTarget
from benchctl.worker.discovery import discover
from benchctl.worker.sources import SOURCES, Benchmark
from benchctl.worker.sources.paths import files_of, shown_path
from support import QUICK, ROOT


@contextmanager
def loaded_worker(project, target):
    """Gives the reply to Load, and a function that sends the worker a further request."""
    command = python_command(sys.executable, "worker.serve", "serve")
    with subprocess.Popen(command, cwd=project.path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:

        def ask(request):
            protocol.send(worker.stdin, request)
            return protocol.receive(worker.stdout)

        load = Load(
            backend="benchctl.backends.cpu:CpuBackend",
            device=None,
            import_paths=[str(project.path)],
            target=target,
            shared_folder=str(project.path / ".shared"),
        )
        protocol.send(worker.stdin, load)  # The greeting comes only with the first reply.
        assert worker.stdout.readline() == protocol.GREETING
        worker.stdout.readline()
        yield protocol.receive(worker.stdout), ask


def harness_of(project, **target):
    with loaded_worker(project, target) as (reply, ask):
        assert isinstance(reply, Loaded), vars(reply)
        harness = ask(ListHarness())
    root = project.path.resolve()
    files = {
        name: [Path(file).relative_to(root).as_posix() for file in files]
        for name, files in harness.files.items()
    }
    return files, harness.failures


def test_a_class_is_its_own_harness_and_a_function_or_a_command_has_none(project):
    project.write("bench.py", "def fn(): pass\nclass Work:\n    setup = run = fn")
    assert harness_of(project, kind="callable", reference="bench.py:Work") == ({"": ["bench.py"]}, {})
    assert harness_of(project, kind="callable", reference="bench.Work") == ({"": ["bench.py"]}, {})
    assert harness_of(project, kind="callable", reference="bench:fn") == ({"": []}, {})
    assert harness_of(project, **msgspec.to_builtins(CommandTarget(("true",)))) == ({"": []}, {})


@pytest.mark.parametrize(
    ("config", "text", "is_harness"),
    [("pytest.ini", "[pytest]", True), ("pyproject.toml", "[tool.pytest.ini_options]", False)],
)
def test_a_tests_harness_has_its_bases_its_conftests_and_its_config(project, config, text, is_harness):
    project.write(config, text)
    for folder in (".", "bench", "bench/other"):
        project.write(f"{folder}/conftest.py", "")
    project.write("library.py", "class Parser: pass")
    project.write("bench/base.py", "class Base:\n    def test_it(self, benchmark): benchmark(int)")
    project.write("bench/test_a.py", "import base, library\nclass TestA(library.Parser, base.Base): pass")
    project.write("bench/other/test_b.py", "def test_it(benchmark): benchmark(int)")
    project.write("bench/test_broken.py", "import absent\ndef test_it(benchmark): pass")
    files, failures = harness_of(project, kind="paths", paths=["bench"])
    conftests, configs = ["conftest.py", "bench/conftest.py"], [config] if is_harness else []
    assert files == {
        "bench/test_a.py::TestA::test_it": ["bench/test_a.py", "bench/base.py", *conftests, *configs],
        "bench/other/test_b.py::test_it": [
            *("bench/other/test_b.py", *conftests, "bench/other/conftest.py"),
            *configs,
        ],
        "bench/test_broken.py": ["bench/test_broken.py"],
    }
    assert failures == {"bench/test_broken.py": "ModuleNotFoundError: No module named 'absent'"}


def test_the_harness_of_asv_benchmarks_and_of_bench_functions(project):
    project.write("bench/__init__.py", "")
    project.write("bench/base.py", "class _Base:\n    def time_it(self): pass")
    project.write("bench/lists.py", "from .base import _Base\nclass Lists(_Base): pass")
    project.write("speed.py", "def bench_it(): pass")
    project.write("library.py", "def time_ago(then): pass")
    project.write("setup.py", "raise SystemExit")
    project.write("bench/broken.py", "1 / 0")
    files, failures = harness_of(project, kind="paths", paths=["."])
    assert files == {
        "lists.Lists.time_it": ["bench/lists.py", "bench/base.py"],
        "speed.py:bench_it": ["speed.py"],
        "bench/broken.py": ["bench/broken.py"],
    }
    assert failures == {"bench/broken.py": "ZeroDivisionError: division by zero"}


@pytest.mark.parametrize(
    ("paths", "reason"),
    [
        (["bench.py"], "name the function or class to time, as in bench.py:fn, bench.py:other"),
        (["empty.py"], "name the function or class to time, as in empty.py:NAME"),
        (["run.sh"], "run.sh is no Python file; to time a program, write --cmd run.sh"),
        (["test_it.py", "run.sh"], "run.sh is no Python file; to time a program, write --cmd run.sh"),
    ],
)
def test_a_file_that_no_source_takes_is_refused_with_advice(project, paths, reason):
    project.write("bench.py", "def fn(): pass\nif True:\n    def other(): pass\ndef _helper(): pass\n1 / 0")
    project.write("empty.py", "")
    project.write("run.sh", "echo benchmark_name")
    project.write("test_it.py", "def test_it(benchmark): pass")
    with loaded_worker(project, {"kind": "paths", "paths": paths}) as (reply, _):
        assert isinstance(reply, TrialFailure) and reply.reason == reason


def find_queries(load, serve):
    files = [file for file in files_of(load) if file.endswith(".sql")]
    serve({shown_path(file): Benchmark(lambda *_, file=file: f"ran {file}", [file]) for file in files})


@pytest.mark.parametrize("path", ["query.sql", "."])
def test_a_new_source_needs_only_its_line_in_the_table(project, monkeypatch, path):
    file = project.write("query.sql", "select 1")
    monkeypatch.chdir(project.path)
    monkeypatch.setitem(SOURCES, "paths", [*SOURCES["paths"], f"{__name__}:find_queries"])
    served = []
    discover(Load(target={"kind": "paths", "paths": [path]}), served.append)
    assert served[0].harness().files == {"query.sql": [str(file.resolve())]}
    assert served[0].run(Begin(point={"benchmark": "query.sql"}), None).endswith("query.sql")


def test_the_source_and_the_timer_in_the_contributors_guide_each_take_a_module_and_a_line(project, tmp_path):
    shutil.copytree(ROOT / "benchctl", tmp_path / "copy/benchctl")
    worker = tmp_path / "copy/benchctl/worker"
    source, timer = (
        block.text for block in blocks_of("docs/explanation/architecture.md") if block.language == "python"
    )
    (worker / "sources/expressions.py").write_text(source)
    (worker / "timers/cpu.py").write_text(timer)
    with (worker / "sources/__init__.py").open("a") as table:
        table.write('SOURCES["paths"].append("benchctl.worker.sources.expressions:find")')
    with (worker / "timers/__init__.py").open("a") as table:
        table.write('TIMERS["cpu"] = "benchctl.worker.timers.cpu:cpu_timer"')
    project.write("nap.expr", "__import__('time').sleep(0.02)")

    project.benchctl(
        "run", "nap.expr", "timer=cpu", "repeats=1", *QUICK, env={"PYTHONPATH": str(tmp_path / "copy")}
    )

    (trial,) = project.journal()
    assert (trial["params"]["benchmark"], trial["timer"]) == ("nap.expr", "cpu")
    assert trial["seconds"] < 0.02 <= trial["wall_seconds"]
