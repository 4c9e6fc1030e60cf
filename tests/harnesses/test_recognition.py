"""Which harness a program uses."""

import tracemalloc

import pytest

from benchctl.worker.harnesses.known import harness_at_work, harness_in


def test_a_large_program_is_searched_whole_without_being_held_in_memory(tmp_path):
    (program := tmp_path / "program").write_bytes(bytes((1 << 24) - 5) + b"CRITERION_HOME")
    tracemalloc.start()
    try:
        assert harness_in(str(program)) == "criterion"
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("content", "arguments", "harness"),
    [
        (b"testing.(*M).Run", ["-test.bench=."], "go"),
        (b"testing.(*M).Run", ["-test.run=."], None),
        (b"CRITERION_HOME", ["--bench"], "criterion"),
        (b"CRITERION_HOME", [], None),
        (b"--benchmark_list_tests", [], "google"),
    ],
)
def test_a_program_that_only_runs_its_tests_may_be_timed_as_a_whole(tmp_path, content, arguments, harness):
    (program := tmp_path / "program").write_bytes(content)
    assert harness_at_work([(str(program), ["program", *arguments])]) == harness
