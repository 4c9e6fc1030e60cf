"""One measurement at a time on each device."""

import os
import queue
import shutil
import stat
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import pairwise
from types import SimpleNamespace

import psutil
import pytest

from benchctl.engine.launch.locks import DeviceLocks
from support import COMMAND, PLAIN_WORK, QUICK

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and permissions")

CPU = {"device": "cpu"}
LOGGING = """
    import os, time

    class Work:
        def __init__(self, x): self.x = x
        def setup(self, backend):
            open("busy", "w").close()
            while not os.path.exists("go"):
                time.sleep(0.01)
        def run(self):
            began = time.monotonic()
            time.sleep(0.02)
            with open(f"calls-{self.x}", "a") as log:
                print(began, time.monotonic(), file=log)
"""


@contextmanager
def device_locks(devices, purpose, observer):
    with DeviceLocks(purpose, observer) as locks:
        locks.hold(devices)
        yield


def card(index, uuid):
    return {"device": f"cuda:{index}", "uuid": uuid, "model": "Card"}


def first_word_to_a_second_taker(held, wanted):
    """What it is told while `held` is locked: why it waits, or that it has what it `wanted`."""
    said = queue.SimpleQueue()

    def take():
        with device_locks(wanted, "second", SimpleNamespace(say=said.put)):
            said.put("taken")

    with device_locks(held, "first", SimpleNamespace(say=pytest.fail)):
        (taker := threading.Thread(target=take)).start()
        first = said.get(timeout=30)
    taker.join(30)
    assert not taker.is_alive()
    return first


@pytest.mark.parametrize(
    ("held", "wanted", "said"),
    [
        ([CPU], [CPU], "waiting for the CPU, in use by first (user "),
        ([card(0, "GPU-a")], [card(1, "GPU-a")], "waiting for cuda:1 (Card), in use by first"),
        ([card(0, "GPU-a")], [card(0, "GPU-b")], "taken"),
        ([card(0, "GPU-a")], [CPU], "taken"),
        ([CPU, CPU, card(0, "GPU-a")], [card(0, "GPU-a")], "waiting for cuda:0"),
        ([CPU], [{"device": "vulkan:0", "is_software": True}], "waiting for the CPU"),
        ([{"device": "mps"}], [{"device": "mps", "model": "M"}], "waiting for mps (M)"),
    ],
)
def test_a_device_is_known_by_what_it_is_and_not_by_its_index(held, wanted, said):
    assert first_word_to_a_second_taker(held, wanted).startswith(said)


def test_two_commands_that_each_come_to_need_the_others_device_both_finish():
    both_hold, finished = threading.Barrier(2), []

    def measure(first, later):
        with DeviceLocks("measuring", SimpleNamespace(say=lambda _: None)) as locks:
            locks.hold([first])
            both_hold.wait(30)
            locks.hold([later])
            finished.append(first)

    devices = [CPU, card(0, "GPU-a")]
    threads = [
        threading.Thread(target=measure, args=order, daemon=True) for order in (devices, devices[::-1])
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(30)
    assert len(finished) == 2


@posix_only
def test_vulkan_and_cuda_wait_for_each_other_on_one_card(project, monkeypatch):
    listing = "GPU 0: NVIDIA X (UUID: GPU-a)\\nGPU 1: NVIDIA X Pro (UUID: GPU-b)\\n"
    project.write("nvidia-smi", f"#!/bin/sh\nprintf '{listing}'").chmod(0o755)
    monkeypatch.setenv("PATH", str(project.path))
    vulkan = {"device": "vulkan:0", "model": "NVIDIA X"}
    assert first_word_to_a_second_taker([card(0, "GPU-a")], [vulkan]).startswith("waiting for vulkan:0")
    assert first_word_to_a_second_taker([card(0, "GPU-b")], [vulkan]) == "taken"


@posix_only
def test_other_users_can_use_the_locks_whatever_the_umask(lock_folder):
    previous = os.umask(0o077)
    try:
        with device_locks([CPU], "first", SimpleNamespace(say=pytest.fail)):
            modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in lock_folder.iterdir()}
    finally:
        os.umask(previous)
    assert modes == {"cpu.lock": 0o666, "cpu.json": 0o644}
    assert stat.S_IMODE(lock_folder.stat().st_mode) == 0o777


@pytest.mark.parametrize("note", [b"", b"[1]", b"\xff", b'{"pid": "x"}'])
def test_a_damaged_note_is_passed_over(lock_folder, note):
    lock_folder.mkdir(parents=True)
    (lock_folder / "cpu.json").write_bytes(note)
    assert "in use by first" in first_word_to_a_second_taker([CPU], [CPU])


def test_a_lock_folder_that_cannot_be_used_is_named_with_the_remedy(inline, monkeypatch):
    inline.suite(PLAIN_WORK)
    monkeypatch.setenv("BENCHCTL_LOCK_DIR", str(inline.path / "demo.py" / "locks"))
    message = inline.refusal("run", "suite=demo")
    assert "cannot lock the CPU" in message and "set BENCHCTL_LOCK_DIR" in message


@contextmanager
def running(project, *arguments, **variables):
    command = [*COMMAND, "run", "suite=demo", "repeats=2", *QUICK, *arguments]
    env = {**os.environ, **variables}
    with subprocess.Popen(command, cwd=project.path, env=env, stderr=subprocess.PIPE, text=True) as run:
        try:
            yield run
        finally:
            run.kill()


def wait_for(path):
    deadline = time.monotonic() + 60
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_run_and_a_sweep_that_start_together_never_overlap_a_call(project):
    project.suite(LOGGING, grid={"x": 0})
    said = queue.SimpleQueue()
    with running(project, "suite.grid.x=1") as one, running(project, "-m", "suite.grid.x=2,3") as other:
        for run in (one, other):
            threading.Thread(target=lambda run=run: said.put(run.stderr.readline())).start()
        (message,) = (line for line in (said.get(timeout=60), said.get(timeout=60)) if "waiting" in line)
        project.write("go", "")  # Without the lock, both would now be in their first trial.
        assert (one.wait(60), other.wait(60)) == (0, 0)
    assert message.startswith("waiting for the CPU, in use by demo")
    assert f"process {one.pid}," in message or f"process {other.pid}," in message
    logs = [(project.path / f"calls-{x}").read_text().splitlines() for x in (1, 2, 3)]
    calls = sorted(tuple(map(float, line.split())) for log in logs for line in log)
    assert len(calls) >= 18
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(calls))


@posix_only
def test_a_killed_holder_frees_the_device_once_its_worker_is_gone(project):
    project.suite(LOGGING, grid={"x": 0})
    with running(project) as holder:
        wait_for(project.path / "busy")
        helpers = psutil.Process(holder.pid).children()
        holder.kill()
    with device_locks([CPU], "next", SimpleNamespace(say=pytest.fail)):
        assert len(helpers) == 2
        assert not [p for p in helpers if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def test_a_resumed_run_waits_for_one_that_is_alive_on_another_machine(project, tmp_path):
    project.suite(LOGGING, grid={"x": 0})
    with running(project, "out=run") as alive:
        wait_for(project.path / "run/run.json")
        with running(project, "out=run", "resume=true", BENCHCTL_LOCK_DIR=str(tmp_path / "other")) as second:
            assert second.stderr.readline() == "waiting for run, which another run is writing\n"
            project.write("go", "")
            assert (alive.wait(60), second.wait(60)) == (0, 0)
    assert [trial["round"] for trial in project.journal("run")] == [0, 1]


def test_a_workload_that_runs_benchctl_does_not_wait_for_itself(inline):
    inline.suite(PLAIN_WORK, name="inner")
    outer = f"""
        import os, subprocess

        class Work:
            def setup(self, backend):
                env = {{k: v for k, v in os.environ.items() if k != "BENCHCTL_WORKER"}}
                subprocess.run({[*COMMAND, "run", "suite=inner", "repeats=1", "out=inner", *QUICK]}, env=env)
            def run(self): pass
    """
    inline.suite(outer)
    log = inline.benchctl("run", "suite=demo", "repeats=1", "timeout=60", *QUICK).stderr
    assert "in use" not in log
    assert [trial["status"] for trial in inline.journal("inner")] == ["ok"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has names that no file stands for")
def test_runs_still_take_turns_after_the_lock_files_are_deleted(lock_folder):
    said, observer = queue.Queue(), SimpleNamespace(say=pytest.fail)

    def second():
        with device_locks([CPU], "second", SimpleNamespace(say=said.put)):
            said.put("measuring")

    with device_locks([CPU], "first", observer):
        shutil.rmtree(lock_folder)
        threading.Thread(target=second, daemon=True).start()
        assert said.get(timeout=30).startswith("waiting for the CPU")
    assert [said.get(timeout=30) for _ in range(2)][1] == "measuring"
