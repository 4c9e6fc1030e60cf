"""`--cmd`."""

import sys

import pytest

from benchctl.common import shell
from support import BRIEF, QUICK, commit, needs_posix

PYTHON = shell.quote(sys.executable) + " -S"


@pytest.mark.parametrize("flags", [[], pytest.param(["--shell"], marks=needs_posix("sh"))])
def test_a_value_stays_one_word_and_prepare_comes_before_each_time(inline, flags):
    inline.write(
        "note.py", "import os, sys; os.remove('fresh'); open('words', 'w').write(repr(sys.argv[1:]))"
    )
    inline.write("touch.py", "open('fresh', 'w')")
    typed = ("--cmd", f"{PYTHON} note.py {{word}} 'x{{word}}'", "--prepare", f"{PYTHON} touch.py", *flags)
    inline.benchctl("run", *typed, "word='a b; $(c)'", "repeats=1", *QUICK)
    assert (inline.path / "words").read_text() == "['a b; $(c)', 'xa b; $(c)']"


@needs_posix("wait4")
def test_the_memory_is_the_programs_own(inline):
    program = "block = b'x' * {size}"
    inline.benchctl("run", "--cmd", f'{PYTHON} -c "{program}"', "size=100000000", "repeats=1", *QUICK)
    (trial,) = inline.journal()
    assert 100e6 < trial["host_memory"]["peak_extra_bytes"] < 120e6


@needs_posix("wait4")
def test_the_cpu_time_is_the_programs_own_without_its_sleep_or_its_cold_start(inline):
    inline.write(
        "spin.py",
        "import os, time\n"
        "until = 0.05 if os.path.exists('warm') else 0.6\n"
        "open('warm', 'w')\n"
        "while time.process_time() < until: pass\n"
        "time.sleep(0.3)",
    )
    inline.benchctl("run", "--cmd", f"{PYTHON} spin.py", "repeats=1", *QUICK)
    (trial,) = inline.journal()
    assert 0.05 <= trial["metrics"]["cpu_seconds"] < 0.3 < trial["seconds"]


@needs_posix("sh")
def test_a_program_that_fails_gives_its_code_and_last_words(inline):
    typed = ("--cmd", "true", "--cmd", "echo no such file >&2; exit 4", "--shell")
    (case,) = inline.json("ab", *typed, *BRIEF, "repeats=1", code=3)["cases"]
    assert case["reason"].startswith("in B: ") and case["reason"].endswith("exited with code 4: no such file")


def test_a_program_keeps_its_own_time_under_another_timer(inline):
    inline.benchctl("run", "--cmd", f"{PYTHON} -c pass", "timer=device", "repeats=1", *QUICK)
    (trial,) = inline.journal()
    assert (trial["timer"], trial["timer_method"]) == ("wall", "the program's start to its exit")
    assert "fallback" in [notice["kind"] for notice in inline.json("show", "results/a")["notices"]]


def test_each_revision_runs_its_own_program(inline):
    commit(inline, "program.sh", "exit 0")
    inline.write("program.sh", "exit 5")
    (case,) = inline.json("ab", "--cmd", "sh program.sh", "--a-rev", "main", *BRIEF, "repeats=1", code=3)[
        "cases"
    ]
    assert case["reason"] == "in B: sh program.sh exited with code 5"


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (["--cmd", "ls | wc"], "add --shell"),
        (["--cmd", "echo 'open"], "no closing quotation"),
        (["--cmd", "echo {n}", "m=1"], "unknown {placeholder} of the command 'm'"),
        (["--prepare", "true"], "go with --cmd"),
        (["--cmd", "true", "--read", "p99"], "NAME=REGEX"),
        (["--cmd", "true", "--read", "p99=[0-9]+"], "put brackets"),
        (["--cmd", "true", "--read", "p99=(["], "cannot read the pattern"),
        (["--cmd", "true", "--allow-exit", "some"], "takes exit codes"),
        (["--cmd", "go test -bench . ./..."], "benchctl ab ./..."),
    ],
)
def test_bad_input_is_refused(inline, typed, message):
    assert message in inline.refusal("run", *typed)


@needs_posix("pipes")
def test_the_output_goes_to_a_pipe_and_a_process_that_keeps_it_open_is_not_waited_for(inline):
    program = "import os, stat; assert stat.S_ISFIFO(os.fstat(1).st_mode); print('x' * 10**7)"
    inline.benchctl("run", "--shell", "--cmd", f'sleep 100 & {PYTHON} -c "{program}"', "repeats=1", *QUICK)
    assert inline.journal()[0]["seconds"] < 50


def test_an_exit_code_may_be_allowed_and_null_stays_null(inline):
    inline.write("exit.py", "import sys; assert sys.argv[2] == 'null'; sys.exit(int(sys.argv[1]))")
    words = ["--cmd", f"{PYTHON} exit.py {{code}} {{word}}", "code=0,3,4", "word=null", "--allow-exit=2,3"]
    inline.benchctl("run", *words, "repeats=1", *QUICK, code=3)
    statuses = {trial["params"]["code"]: trial["status"] for trial in inline.journal()}
    assert statuses == {0: "ok", 3: "ok", 4: "failed"}


def test_printed_figures_are_metrics_and_the_first_is_compared_in_its_own_direction(inline):
    inline.write(
        "load.py", "import os, sys; print('rate:', int(sys.argv[1]) + os.getpid() % 3); print('p99 1.5 ms')"
    )
    reads = ["--read", r"rps=^rate: (\d+)$", "--read", "p99_ms=p99 (.*) ms"]
    words = [*(f"--cmd={PYTHON} load.py {rate}" for rate in (2000, 1000)), *reads]
    (case,) = inline.json("ab", *words, *BRIEF, "--fail-on-regression", code=1)["cases"]
    assert (case["metric"], case["verdict"], case["ratio"]) == ("rps", "slower", pytest.approx(0.5, abs=0.01))
    assert inline.json("compare", "results/a/a", "results/a/b", "--ignore=command")["better"] == "higher"
    assert inline.json("compare", "results/a", "--metric=p99_ms")["cases"][0]["a"] == 1.5

    for pattern, said in (
        ("n=absent (.*)", "matches nothing"),
        ("n=p99 (.*)", "'1.5 ms', which is no number"),
    ):
        assert said in inline.benchctl("run", words[0], "--read", pattern, "repeats=1", code=3).stderr


def test_an_unknown_metric_is_refused_after_the_first_pair(inline):
    done = inline.benchctl(
        "ab", f"--cmd={PYTHON} -c 1", f"--cmd={PYTHON} -c 2", "--metric=typo", *QUICK, code=2
    )
    assert "no case has the metric 'typo'" in done.stderr and len(inline.journal("results/a/a")) == 1
