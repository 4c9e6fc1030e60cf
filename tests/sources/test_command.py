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
    ],
)
def test_bad_input_is_refused(inline, typed, message):
    assert message in inline.refusal("run", *typed)
