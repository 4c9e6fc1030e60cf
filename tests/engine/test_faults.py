"""Real processes that crash, hang or are killed."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from support import COMMAND, PLAIN_WORK, QUICK, kinds, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")

FATES = """
    import os, signal, subprocess, sys, time
    from pathlib import Path

    import benchctl

    class Work:
        def __init__(self, fate): self.fate = fate
        def setup(self, backend): pass
        def run(self): getattr(self, self.fate)()
        def fine(self): pass
        def quit(self): sys.exit(0)
        def skip(self): raise benchctl.Skip("needs a quantum computer")
        def overflow(self): raise MemoryError

        def segfault(self):
            print("last words before the fault", file=sys.stderr)
            os.kill(os.getpid(), signal.SIGSEGV)

        def vanish(self):
            print("last words before the exit", file=sys.stderr)
            os._exit(22)

        def hang(self):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            child = subprocess.Popen(["sleep", "100"], env={})
            daemon = "sleep 100 >/dev/null & echo $!"
            orphan = subprocess.check_output(daemon, shell=True, start_new_session=True)
            Path("pids.part").write_text(f"{os.getpid()} {child.pid} {int(orphan)}")
            Path("pids.part").rename("pids")
            time.sleep(100)

        def hang_in_the_third_trial(self):
            journal = Path("results/a/trials.ndjson")
            if len(journal.read_text().splitlines()) == 2:
                self.hang()

        def raise_in_the_first_trial(self):
            if not Path("results/a/trials.ndjson").read_text():
                raise RuntimeError("only once")
            time.sleep(0.01)
"""


def survivors(project):
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [pid for pid in map(int, (project.path / "pids").read_text().split()) if is_running(pid)]


def by_fate(project):
    return {case["params"]["fate"]: case for case in project.json("show", "results/a")["cases"]}


@contextmanager
def hanging_in_the_third_trial(project):
    project.suite(FATES, grid={"fate": "hang_in_the_third_trial"})
    command = [*COMMAND, "run", "suite=demo", *QUICK]
    with subprocess.Popen(
        command,
        cwd=project.path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background shell ignores it.
    ) as runner:
        try:
            wait_until((project.path / "pids").exists)
            yield runner
        finally:
            runner.kill()


def test_a_killed_runner_leaves_its_finished_trials_and_no_worker(inline):
    with hanging_in_the_third_trial(inline) as runner:
        assert len(survivors(inline)) == 3
        runner.kill()
    wait_until(lambda: not survivors(inline))
    journal = inline.path / "results/a/trials.ndjson"
    whole = journal.read_text()
    journal.write_text(whole + whole[:100])
    shown = inline.json("show", "results/a")
    assert shown["cases"][0]["trials"] == 2
    assert "cases_incomplete" in kinds(shown)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_exits_130_and_keeps_the_finished_trials(inline, stop):
    with hanging_in_the_third_trial(inline) as runner:
        runner.send_signal(stop)
        log = runner.communicate(timeout=60)[1]
    assert runner.returncode == 130
    assert "To finish: benchctl run resume=true out=results/a" in log and "Traceback" not in log
    assert len(inline.journal()) == 2
    wait_until(lambda: not survivors(inline))


def test_a_hang_costs_one_trial_and_no_descendant_survives(inline):
    inline.suite(FATES, grid={"fate": ["fine", "hang"]})
    inline.benchctl(
        "run", "suite=demo", "repeats=1", "timeout=1", "isolation=round", "seed=0", *QUICK, code=3
    )
    hung, following = inline.journal()
    assert (hung["status"], following["status"]) == ("failed", "ok")
    assert "timed out after 1 s" in hung["reason"]
    assert hung["duration_s"] < 5
    wait_until(lambda: not survivors(inline))


def test_a_crash_costs_one_trial_even_where_a_round_shares_a_process(inline):
    inline.suite(FATES, grid={"fate": ["segfault", "vanish", "quit", "fine"]})
    inline.benchctl("run", "suite=demo", "repeats=1", "isolation=round", "seed=1", *QUICK, code=3)
    assert inline.journal()[-1]["params"]["fate"] == "fine", "the seed should put the crashes first"
    cases = by_fate(inline)
    assert [case["status"] for case in cases.values()] == ["failed", "failed", "failed", "ok"]
    assert "SIGSEGV" in cases["segfault"]["reason"] and "before the fault" in cases["segfault"]["reason"]
    assert "code 22" in cases["vanish"]["reason"] and "before the exit" in cases["vanish"]["reason"]
    assert "SystemExit" in cases["quit"]["reason"]


def test_a_case_that_failed_once_is_failed_and_keeps_its_good_trials(inline):
    inline.suite(FATES, grid={"fate": "raise_in_the_first_trial"})
    inline.benchctl("run", "suite=demo", "repeats=3", *QUICK, code=3)
    [case] = by_fate(inline).values()
    failed, *good = inline.journal()
    assert (case["status"], case["trials"]) == ("failed", 2)
    assert (failed["seconds"], failed["samples"]) == (None, [])
    assert "demo.py" in failed["traceback"] and "only once" in case["reason"]
    assert min(sample for trial in good for sample in trial["samples"]) >= 0.01
    assert case["seconds"] == pytest.approx((good[0]["seconds"] + good[1]["seconds"]) / 2)


def test_fail_fast_stops_at_the_first_failure(inline):
    inline.suite(FATES, grid={"fate": "quit"})
    inline.benchctl("run", "suite=demo", "fail_fast=true", *QUICK, code=3)
    assert len(inline.journal()) == 1


def test_a_skipped_case_has_its_reason_and_is_not_retried(inline):
    inline.suite(FATES, grid={"fate": ["skip", "overflow", "fine"]}, skip_on_oom=True, isolation="round")
    inline.benchctl("run", "suite=demo", "repeats=2", *QUICK)
    assert sorted(trial["params"]["fate"] for trial in inline.journal()) == [
        "fine",
        "fine",
        "overflow",
        "skip",
    ]
    cases = by_fate(inline)
    assert (cases["skip"]["status"], cases["skip"]["reason"]) == ("skipped", "needs a quantum computer")
    assert cases["overflow"]["status"] == "skipped" and "out of memory" in cases["overflow"]["reason"]


def test_a_run_of_nothing_but_skips_exits_2(inline):
    inline.suite(FATES, grid={"fate": "skip"})
    assert "nothing can run here: needs a quantum" in inline.benchctl("run", "suite=demo", code=2).stderr


def test_a_device_that_is_absent_skips_its_cases_and_the_rest_runs(inline):
    inline.suite(PLAIN_WORK)
    inline.benchctl("run", "suite=demo", "device=cpu,cuda", "repeats=1", *QUICK)
    cases = inline.json("show", "results/a")["cases"]
    assert [(case["params"]["device"], case["status"]) for case in cases] == [
        ("cpu", "ok"),
        ("cuda", "skipped"),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the mark that such a child inherits")
def test_a_server_with_its_own_session_and_environment_ends_with_a_worker_that_crashes(inline):
    source = """
        import os, pathlib, subprocess, sys
        def serve_and_crash():
            server = subprocess.Popen(["/bin/sleep", "60"], env={}, start_new_session=True)
            pathlib.Path("pid").write_text(str(server.pid))
            os._exit(1)
    """
    inline.write("bench.py", source)
    inline.benchctl("run", "bench.py:serve_and_crash", "repeats=1", code=3)
    with suppress(psutil.NoSuchProcess):
        server, deadline = psutil.Process(int((inline.path / "pid").read_text())), time.monotonic() + 20
        while server.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)
