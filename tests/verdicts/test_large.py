"""A comparison in shards, and one that is interrupted and resumed."""

import os
import shutil
import signal
import subprocess

import pytest

from support import BRIEF, COMMAND, commit, needs_posix, strict_json, wait_until

WORK = """
    import time
    def old(n): time.sleep(0.001)
    def new(n): time.sleep(0.004 if n == 2 else 0.001)
"""
SIDES = ("w.py:old", "w.py:new", "n=1,2,3", "--threshold=50%")


def verdicts(document):
    return {case["params"]["n"]: case["verdict"] for case in document["cases"]}


def lines(folder):
    return [file.read_text().splitlines() if file.exists() else [] for file in journals(folder)]


def journals(folder):
    return [folder / side / "trials.ndjson" for side in "ab"]


def test_shards_are_judged_together_and_only_if_all_are_of_one_experiment(inline):
    inline.write("w.py", WORK)
    parts = [inline.json("ab", *SIDES, *BRIEF, f"--shard={i}/2", f"out=all/job{i}/out") for i in (1, 2)]
    assert [sorted(verdicts(part)) for part in parts] == [[1, 3], [2]]
    whole = inline.json("compare", "all")
    assert {case["name"]: case["ratio"] for case in whole["cases"]} == {
        case["name"]: case["ratio"] for part in parts for case in part["cases"]
    }
    assert len(inline.json("show", "all")["cases"]) == 6
    assert "lacks shard 2 of 2" in inline.refusal("compare", "all/job1/out")

    shutil.copytree(inline.path / "all/job1", inline.path / "all/again")
    assert "are both shard 1 of 2" in inline.refusal("compare", "all")
    shutil.rmtree(inline.path / "all/again"), shutil.rmtree(inline.path / "all/job2")
    assert "lacks shard 2 of 2" in inline.refusal("compare", "all")
    inline.write("w.py", WORK.replace("0.004", "0.001"))
    inline.benchctl("ab", *SIDES, *BRIEF, "--shard=2/2", "out=all/job2")
    assert "different experiments" in inline.refusal("compare", "all")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--shard=0/2"], "I from 1 to N"),
        (["--shard=3/2"], "I from 1 to N"),
        (["--shards=0"], "at least 1"),
        (["--shard=1/2", "--shards=2"], "choose one"),
        (["hydra/launcher=slurm"], "add --shards"),
        (["--shards=2", "typo=1"], "unknown argument"),
    ],
)
def test_bad_shards_are_refused(inline, words, said):
    inline.write("w.py", WORK)
    assert said in inline.refusal("ab", *SIDES, *words, "out=x")


@pytest.mark.thorough
def test_a_launcher_measures_all_shards_of_two_revisions_and_resumes_one(project):
    commit(project, "w.py", WORK.replace("0.004", "0.001"))
    project.write("w.py", WORK)
    words = ["w.py:new", "n=1,2,3", "--a-rev=main", "--threshold=50%", "--fail-on-regression"]
    first = project.json("ab", *words, "--shards=4", "out=all", code=1)
    assert verdicts(first) == {1: "same", 2: "slower", 3: "same"}

    kept = lines(project.path / "all/shard-1")
    shutil.rmtree(project.path / "all/shard-2")
    assert verdicts(project.json("ab", "resume=true", "out=all", code=1)) == verdicts(first)
    assert lines(project.path / "all/shard-1") == kept


@pytest.mark.thorough
def test_a_hidden_variable_cannot_change_between_shards_or_before_resuming(inline):
    inline.write("w.py", WORK)
    for index, value in ((1, "first-secret"), (2, "other-secret")):
        inline.benchctl(
            "ab", *SIDES, *BRIEF, f"--b-env=MODE={value}", f"--shard={index}/2", f"out=all/{index}"
        )
    assert "different experiments" in inline.refusal("compare", "all")
    again = ["ab", *SIDES, *BRIEF, "out=whole", "resume=true"]
    for _ in range(2):
        inline.benchctl(*again, "--b-env=MODE=first-secret")
    assert "the variable MODE has changed" in inline.refusal(*again, "--b-env=MODE=other-secret")


def started(project, *words):
    options = {"cwd": project.path, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, "ab", *words, "out=r", "--format=json"], **options)


@pytest.mark.thorough
@needs_posix("Ctrl-C")
def test_an_interrupted_comparison_says_what_it_knows_and_is_finished_later(project):
    project.write("w.py", WORK)
    with started(project, *SIDES) as process:
        wait_until(lambda: len(lines(project.path / "r")[1]) >= 7)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert process.returncode == 130 and "benchctl ab resume=true out=r" in err
    assert sorted(verdicts(strict_json(out))) == [1, 2, 3]

    # A kill between a pair's two lines, and in the middle of the second.
    in_a, in_b = lines(project.path / "r")
    in_a, in_b = in_a[:7], in_b[:6]
    for file, text in zip(
        journals(project.path / "r"), ("\n".join([*in_a, ""]), "\n".join([*in_b, '{"suite'])), strict=True
    ):
        file.write_text(text)
    assert "threshold was 0.5 and is now 0.1" in project.refusal(
        "ab", "resume=true", "out=r", "--threshold=10%"
    )
    project.write("w.py", WORK.replace("0.004", "0.005"))
    assert "w.py has changed" in project.refusal("ab", "resume=true", "out=r")
    project.write("w.py", WORK)

    done = project.benchctl("ab", "resume=true", "out=r")
    assert verdicts(document := strict_json(done.stdout)) == {1: "same", 2: "slower", 3: "same"}
    after_a, after_b = lines(project.path / "r")
    assert (after_a[:7], after_b[:6]) == (in_a, in_b) and len(after_a) == len(after_b) + 1
    rounds = [trial["round"] for trial in project.journal("r/b") if trial["params"]["n"] == 2]
    assert rounds == list(range(len(rounds)))

    assert project.json("ab", *SIDES, "resume=true", "out=r")["cases"] == document["cases"]
    assert lines(project.path / "r") == [after_a, after_b]


@pytest.mark.thorough
@needs_posix("SIGKILL")
def test_a_verdict_is_shown_once_it_is_known_and_its_case_is_not_measured_again(project):
    project.write("w.py", f"{WORK}\n    def noisy(n): time.sleep(0.004 if n == 2 else 0.001)")
    with started(project, "w.py:old", "w.py:noisy", "n=1,2", "--threshold=0", "--max-time=4s") as process:
        assert any(line.startswith("slower: w.py:noisy[n=2") for line in process.stderr)
        os.kill(process.pid, signal.SIGKILL)
    decided = [trial for trial in project.journal("r/b") if trial["params"]["n"] == 2]
    assert verdicts(project.json("ab", "resume=true", "out=r"))[2] == "slower"
    assert [trial for trial in project.journal("r/b") if trial["params"]["n"] == 2] == decided
