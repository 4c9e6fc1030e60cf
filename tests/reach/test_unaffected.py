"""What `unaffected` means for the output, the gate, resuming, shards, `bisect` and `history`."""

import pytest

from projects import ONCE, commit_all
from support import BRIEF, git, schema_check

LIBRARY = """import time
def parse(): time.sleep(0.001)
class Lexer:
    def next(self): return 1
def idle(): return 0
"""
BENCHMARKS = """import lib
def bench_parse(): lib.parse()
def bench_lex(): lib.Lexer().next()
def bench_idle(): lib.idle()
"""
SLOWER = LIBRARY.replace("0.001", "0.004")


@pytest.fixture
def repository(inline):
    commit_all(inline, {"lib.py": LIBRARY, "b.py": BENCHMARKS})
    return inline


def verdicts(document):
    return {case["params"]["benchmark"].rpartition("_")[2]: case["verdict"] for case in document["cases"]}


def test_after_a_comment_nothing_runs_and_every_gate_passes(repository, tmp_path):
    log = tmp_path / "calls"
    commit_all(repository, {"lib.py": LIBRARY.replace("return 0", f"open({str(log)!r}, 'w')")})
    repository.write("lib.py", "# A remark.\n" + (repository.path / "lib.py").read_text())
    document = repository.json(
        "ab", "b.py", "--a-rev=HEAD", "--strict", "--memory-threshold=5%", "--check-outputs"
    )
    assert document["counts"] == {"unaffected": 3} and not log.exists()
    assert all(case["ratio"] is None and case["reason"] for case in document["cases"])
    assert repository.json("compare", "results/a", "--strict")["cases"] == document["cases"]
    assert "3 unaffected" in repository.benchctl("compare", "results/a", "--format=markdown").stdout
    assert len(repository.json("show", "results/a")["cases"]) == 6
    schema_check(repository.journal("results/a/b")[0], "benchctl/storage/schemas/trial.schema.json")

    assert "unaffected" not in repository.json("ab", "b.py", "--a-rev=HEAD", "--all", *ONCE)["counts"]
    # The proof holds between the sides of one comparison, and says nothing of another's.
    repository.benchctl("ab", "b.py", "--a-rev=HEAD", "out=again")
    assert repository.benchctl(
        "compare", "results/a/a", "again/b", "--fail-on-regression", code=None
    ).returncode


@pytest.mark.thorough
def test_the_output_says_which_changed_functions_the_measured_cases_run(repository):
    repository.write("lib.py", SLOWER.replace("return 1", "return 2"))
    done = repository.benchctl(
        "ab", "b.py", "--a-rev=HEAD", "--threshold=50%", "--fail-on-regression", code=1
    )
    assert "2 of 3 cases run `parse` or `Lexer.next`, which changed" in done.stdout
    assert "bench_idle" not in done.stdout and "1 unaffected" in done.stdout
    assert verdicts(repository.json("compare", "results/a"))["parse"] == "slower"


@pytest.mark.parametrize("flag", ["--b-env=MODE=fast", "--b=timer=device"])
def test_sides_that_differ_in_more_than_their_revision_are_measured(repository, flag):
    assert "unaffected" not in repository.json("ab", "b.py", "--a-rev=HEAD", flag, *ONCE)["counts"]


def test_a_case_that_the_change_breaks_is_not_unaffected(repository):
    commit_all(
        repository,
        {"lib.py": LIBRARY.replace("return 0", "assert __import__('os').path.exists('x' * 2)"), "xx": ""},
    )
    (repository.path / "xx").unlink()
    assert verdicts(repository.json("ab", "b.py", "--a-rev=HEAD", *ONCE, code=3))["idle"] == "failed"


def test_unaffected_cases_do_not_answer_for_one_that_has_no_interval(repository):
    repository.write("lib.py", LIBRARY.replace("0.001", "0.0011"))
    done = repository.benchctl("ab", "b.py", "--a-rev=HEAD", *ONCE, "--fail-on-regression", code=None)
    assert done.returncode and "2 unaffected" in done.stdout


def test_a_case_that_both_sides_skip_is_skipped_and_not_unaffected(repository):
    repository.write("b.py", BENCHMARKS + "def bench_absent(): raise __import__('benchctl').Skip('no data')")
    repository.write("README", "More words.")
    assert repository.json("ab", "b.py", "--a-rev=HEAD", *ONCE)["counts"] == {"unaffected": 3, "skipped": 1}


@pytest.mark.thorough
def test_shards_and_a_resumed_comparison_keep_their_unaffected_cases(repository):
    repository.write("lib.py", SLOWER)
    words = ["ab", "b.py", "--a-rev=HEAD", "--threshold=50%", *BRIEF]
    for index in (1, 2):
        repository.benchctl(*words, f"--shard={index}/2", f"out=results/all/{index}")
    found = verdicts(repository.json("compare", "results/all"))
    assert found.pop("parse") != "unaffected" and set(found.values()) == {"unaffected"}

    repository.benchctl(*words, "out=results/r")
    for side, kept in (("a", 2), ("b", 1)):  # The kill came between the lines of the second unaffected pair.
        journal, manifest = (
            repository.path / "results/r" / side / name for name in ("trials.ndjson", "run.json")
        )
        journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:kept]))
        manifest.write_text(manifest.read_text().replace('"complete": true', '"complete": false'))
    assert "--all was false" in repository.refusal("ab", "resume=true", "out=results/r", "--all")
    document = repository.json("ab", "resume=true", "out=results/r")
    assert document["counts"]["unaffected"] == 1 and len(document["cases"]) == 3


@pytest.mark.thorough
def test_bisect_and_history_measure_no_commit_that_cannot_reach_the_case(repository):
    for number in range(6):
        text = (SLOWER if number >= 4 else LIBRARY).replace("return 0", f"return {number + 1}")
        commit_all(repository, {"lib.py": text})
    commits = git(repository.path, "rev-list", "--reverse", "HEAD").split()
    words = ["b.py", "-k=parse", "--threshold=50%"]
    done = repository.benchctl("bisect", *words, "HEAD~6..HEAD")
    assert (
        f"slower since {commits[5][:12]}" in done.stdout
        and "does not differ from the first commit" in done.stderr
    )
    assert repository.json("bisect", *words, "HEAD~6..HEAD~3")["ends"]["verdict"] == "unaffected"

    cases = repository.json("history", "b.py", "-k=parse or lex", "--threshold=50%", "HEAD~6..HEAD")["cases"]
    parse, lex = ([point["ratio"] for point in case["points"]] for case in cases)
    assert lex == [1] * 7 and parse[:5] == [1] * 5 and parse[5] == parse[6] > 2
    assert [step["after"] for step in cases[0]["steps"]] == [commits[5]]
