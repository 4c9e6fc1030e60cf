"""What differs on Windows, as far as it can be staged on any system."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from benchctl import Run
from benchctl.backends.cpu import CpuBackend
from benchctl.common import shell
from benchctl.common.clocks import Clock
from benchctl.common.protocol import Begin, Finish, Load, Ready, Sample
from benchctl.common.reaper import OWN_GROUP
from benchctl.engine.launch.pool import worker_pool
from benchctl.sides.side import WorkerEnv
from benchctl.spec.plugins import backend_targets
from benchctl.storage.writer import RunWriter
from benchctl.worker.trial import run_trial
from support import COMMAND, QUICK, made_trials, needs_posix, store, wait_until


@needs_posix("a shell script as the launcher")
def test_the_interpreter_is_paused_and_not_its_launcher(project):
    launcher = project.write("python", f'#!/bin/sh\n{shell.quote(sys.executable)} "$@"\nexit $?\n')
    launcher.chmod(0o755)
    with worker_pool() as pool, pool.start(WorkerEnv(python=str(launcher))) as worker:
        worker.ask(Load(backend=backend_targets()["cpu"], device=None, import_paths=[]), 60)
        with worker.paused():
            wait_until(lambda: psutil.Process(worker._interpreter_pid).status() == psutil.STATUS_STOPPED)
            assert psutil.Process(worker._process.pid).status() != psutil.STATUS_STOPPED


def test_a_manifest_is_written_while_something_reads_it(tmp_path, monkeypatch):
    def refuse(draft, path):
        raise PermissionError(13, "Access is denied")

    writer = RunWriter.create(tmp_path / "a", Run(trials=()))
    if sys.platform != "win32":
        monkeypatch.setattr(Path, "replace", refuse)
        monkeypatch.setattr(time, "sleep", lambda _: None)
    with (tmp_path / "a/run.json").open():
        writer.mark_complete()
    assert json.loads((tmp_path / "a/run.json").read_text())["complete"] is True


def test_a_closed_pipe_ends_the_command_quietly(project):
    trials = [trial for n in range(2000) for trial in made_trials([1.0], n=n)]
    command = [*COMMAND, "show", store(project.path / "a", trials), "--format=csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as shown:
        shown.stdout.close()
        assert (shown.stderr.read(), shown.wait()) == (b"", 141)


def test_what_a_workload_prints_arrives_whatever_its_code_page(project):
    project.write("bench.py", "def fn():\n    print('café µs 時')\n    yield lambda: None")
    done = project.benchctl("run", "bench.py:fn", "repeats=1", *QUICK)
    assert "café µs 時" in done.stderr


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        (r"results\a", r"results\a"),
        (r"my results\a", r'"my results\a"'),
        ("n=1,2", '"n=1,2"'),
        ("a&b", '"a&b"'),
        ('say "a"', '"say ""a"""'),
        ("my results\\", '"my results\\\\"'),
        ("", '""'),
    ],
)
def test_hints_are_quoted_for_the_shells_of_windows(monkeypatch, word, typed):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell.quote(word) == typed


def test_a_hint_can_be_pasted_into_this_systems_shell():
    words = [r"my results\a", "n=1,2", "a&b", "it's", "my results\\", "x[0]"]
    command = shell.join([sys.executable, "-c", "import sys; print(sys.argv[1:])", *words])
    assert subprocess.check_output(command, shell=True, text=True).strip() == str(words)


def test_ctrl_c_in_the_console_does_not_reach_a_worker(project):
    if sys.platform == "win32":
        assert OWN_GROUP == {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        return
    project.write("bench.py", "import os\ndef fn():\n    assert os.getsid(0) != int(os.environ['CONSOLE'])")
    project.benchctl("run", "bench.py:fn", "repeats=1", *QUICK, env={"CONSOLE": str(os.getsid(0))})


def test_a_coarse_cpu_clock_is_given_the_time_to_show_other_threads(monkeypatch):
    class Pooled:
        def setup(self, backend): ...

        def run(self):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(sum, range(20_000)).result()

    def answer(reply):
        replies.append(reply)
        return Sample() if isinstance(reply, Ready) else Finish()

    replies, tick_s = [], 1 / 64
    monkeypatch.setattr(Clock, "cpu_tick_s", tick_s)
    monkeypatch.setattr(Clock, "process", lambda: time.process_time() // tick_s * tick_s)
    monkeypatch.setattr(Clock, "thread", lambda: time.thread_time() // tick_s * tick_s)
    begin = Begin(point={}, warmup_s=0, sampling_s=0, in_turns=True)
    run_trial(Pooled, CpuBackend(None), begin, answer)
    assert replies[0].has_threads
