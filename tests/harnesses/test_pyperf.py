"""Scripts for pyperf's Runner, unedited."""

import venv

import pytest

from support import QUICK, needs_posix

SCRIPT = """
    import asyncio, os, sys, tempfile, time
    import pyperf

    def bench_own_clock(loops, seconds): return loops * seconds
    def read(path): time.sleep(0.004); return open(path).read()
    async def wait(): await asyncio.sleep(0.002)

    if __name__ == "__main__":
        runner = pyperf.Runner()
        runner.argparser.add_argument("--seconds", type=float, default=1e-5)
        runner.bench_time_func("clock", bench_own_clock, runner.parse_args().seconds, inner_loops=10)
        with tempfile.TemporaryDirectory() as folder:
            open(path := os.path.join(folder, "rows"), "w").close()
            runner.bench_func("read", read, path, inner_loops=4, metadata={"unit": "second"})
        runner.timeit("sleep", "sleep(0.002)", setup="from time import sleep", duplicate=2)
        runner.bench_async_func("wait", wait)
        runner.bench_command("start", [sys.executable, "-S", "-c", "pass"])
"""


@pytest.mark.thorough
def test_each_kind_of_benchmark_has_pyperfs_name_and_time(inline):
    pytest.importorskip("pyperf")
    inline.write("bench/script.py", SCRIPT)
    inline.benchctl("run", "bench", "repeats=1", *QUICK)
    seconds = {trial["params"]["benchmark"]: trial["seconds"] for trial in inline.journal()}
    assert sorted(seconds) == ["clock", "read", "sleep", "start", "wait"]
    assert seconds["clock"] == pytest.approx(1e-6)
    assert 0.001 <= seconds["read"] < 0.004 and min(seconds["sleep"], seconds["wait"]) >= 0.002


def test_a_name_that_two_scripts_have_gets_its_files(inline):
    pytest.importorskip("pyperf")
    for name in ("one", "two"):
        inline.write(f"bench/{name}.py", "from pyperf import Runner\nRunner().bench_func('same', int)")
    names = ["bench/one.py::same", "bench/two.py::same"]
    assert inline.benchctl("list", "bench").stdout.split() == names
    inline.benchctl("run", "bench", "-k=two", "repeats=1", *QUICK)
    assert [(trial["params"]["benchmark"], trial["status"]) for trial in inline.journal()] == [
        (names[1], "ok")
    ]


@needs_posix("symbolic links")
def test_an_editors_lock_file_is_no_script(inline):
    inline.write("bench/plain.py", "def bench_it(): pass")
    (inline.path / "bench/.#plain.py").symlink_to("nowhere")
    assert inline.benchctl("list", "bench").stdout.split() == ["bench/plain.py:bench_it"]


@pytest.mark.thorough
def test_without_pyperf_a_script_fails_and_a_file_of_functions_still_runs(inline, tmp_path):
    venv.create(tmp_path / "bare")
    inline.write("bench/script.py", "import pyperf\npyperf.Runner().bench_func('it', int)")
    inline.write("bench/both.py", "def bench_it(): pass\ndef main():\n    import pyperf\n    pyperf.Runner()")
    done = inline.benchctl("run", "bench", f"--python={tmp_path / 'bare'}", "repeats=1", *QUICK, code=3)
    statuses = {trial["params"]["benchmark"]: trial["status"] for trial in inline.journal()}
    assert statuses == {"bench/both.py:bench_it": "ok", "bench/script.py": "failed"}
    assert "No module named 'pyperf'" in done.stderr
