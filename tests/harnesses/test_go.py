"""Real Go benchmarks. Set PATH to try another Go."""

import subprocess

import pytest

from benchctl.worker.harnesses import Program, go
from projects import commit_all
from support import QUICK, commit, git, kinds

pytestmark = pytest.mark.thorough

LIBRARY = """
    package work

    var Sink uint64
    var Kept []byte

    func Spin(n int) {
        x := Sink
        for i := 0; i < n*SCALE; i++ { x = x*6364136223846793005 + 1 }
        Sink = x
    }
"""
BENCHMARKS = """
    package work

    import ("fmt"; "os"; "testing")

    func BenchmarkSpin(b *testing.B) { for i := 0; i < b.N; i++ { Spin(1000) } }
    func BenchmarkSizes(b *testing.B) {
        for _, name := range []string{"size-8", "a+b (c)"} {
            b.Run(name, func(b *testing.B) {
                if _, err := os.Stat("testdata/rows"); err != nil { b.Fatal(err) }
                fmt.Println("some words")
                b.SetBytes(64)
                for i := 0; i < b.N; i++ { Kept = make([]byte, 64) }
            })
        }
    }
"""
FEW = ("--budget=1ms", "repeats=5", *QUICK)


@pytest.fixture
def module(inline, needs, monkeypatch):
    needs("go")
    monkeypatch.setenv("GOMAXPROCS", "2")
    files = {"work/work.go": LIBRARY.replace("SCALE", "1"), "work/work_test.go": BENCHMARKS}
    commit_all(inline, {"go.mod": "module example.invalid/m\ngo 1.19\n", "work/testdata/rows": "", **files})
    return inline


def test_packages_have_the_benchmarks_and_figures_that_go_prints(module):
    printed = subprocess.check_output(["go", "test", "-bench=.", "-benchtime=1x", "./..."], cwd=module.path)
    (module.path / "go.txt").write_bytes(printed)
    names = [f"example.invalid/m/work.{case['name']}" for case in module.json("show", "go.txt")["cases"]]
    assert module.benchctl("list", "./...").stdout.splitlines() == names and len(names) == 3

    module.benchctl("run", "work", "-k=Sizes", "repeats=1", *QUICK)
    trials = module.journal()
    assert [(t["metrics"]["allocated_bytes"], t["metrics"]["allocations"]) for t in trials] == [(64, 1)] * 2
    assert all(trial["seconds"] < 1e-5 and trial["metrics"]["bytes_per_s"] > 1e6 for trial in trials)
    assert "no benchmark is selected" in module.refusal("run", "./...", "-k=absent")


def test_a_branch_that_is_four_times_as_slow_fails_the_gate(module):
    assert module.json("ab", "./...")["counts"] == {"unaffected": 3}
    module.write("work/work.go", LIBRARY.replace("SCALE", "4"))
    module.write("work/work_test.go", BENCHMARKS + "// A remark.")
    document = module.json("ab", "./...", "-k=Spin", *FEW, "--fail-on-regression", code=1)
    (case,) = document["cases"]
    assert case["verdict"] == "slower" and 2.5 < case["ratio"] < 6
    assert "compiled_benchmarks_edited" in kinds(document) and "nothing_imported" not in kinds(document)
    (case,) = module.json("compare", "results/b", "--metric=allocations")["cases"]
    assert case["verdict"] == "same"


def test_a_test_program_is_driven_and_never_timed_as_a_whole(module):
    for name, scale in (("old", "1"), ("new", "4")):
        module.write("work/work.go", LIBRARY.replace("SCALE", scale))
        subprocess.run(["go", "test", "-c", "-o", name, "./work"], cwd=module.path, check=True)
    words = [f"--cmd=./{name} -test.bench=Spin" for name in ("old", "new")]
    (case,) = module.json("ab", *words, *FEW)["cases"]
    assert case["params"]["benchmark"] == "BenchmarkSpin-2" and 2.5 < case["ratio"] < 6

    assert "benchctl ab ./..." in module.refusal("run", "--cmd=go test -bench=. ./...")
    wrapped = ["run", "--shell", "--cmd=./old -test.bench=Spin -test.benchtime=1x | cat", "repeats=1", *QUICK]
    assert "times itself" in module.benchctl(*wrapped, code=3).stderr
    module.benchctl(*wrapped, "--harness=none")


@pytest.mark.parametrize(
    ("statement", "said"),
    [('b.Fatal("it broke")', "fails only in B"), ('b.Skip("not today")', "is skipped only in B")],
)
def test_a_benchmark_that_fails_or_skips_on_the_branch_fails_the_gate(module, statement, said):
    module.write("work/work_test.go", BENCHMARKS.replace("Spin(1000)", statement))
    assert said in module.benchctl("ab", "./...", "-k=Spin", *FEW, "--fail-on-regression", code=1).stderr


def test_a_panic_a_broken_build_and_a_missing_toolchain_are_named(module, monkeypatch):
    module.write("work/work_test.go", BENCHMARKS.replace("Spin(1000)", 'panic("it broke")'))
    assert "panic: it broke" in module.benchctl("run", "./...", code=2).stderr
    module.write("work/work.go", LIBRARY)
    assert "undefined: SCALE" in module.benchctl("run", "./...", code=2).stderr
    monkeypatch.setenv("PATH", "")
    assert "no program go" in module.benchctl("run", "./...", code=2).stderr


def test_a_group_that_is_skipped_on_the_branch_fails_the_gate(module):
    module.write("work/work_test.go", BENCHMARKS.replace("for _, name", "b.Skip(); for _, name"))
    said = module.benchctl("ab", "./...", *FEW, "--fail-on-regression", code=1).stderr
    assert "BenchmarkSizes/size-8-2" in said and "is skipped only in B" in said


def test_generated_code_of_the_working_tree_reaches_no_revision(module):
    commit_all(module, {".gitignore": "results\nmade.go", "work/work.go": LIBRARY})
    module.write("work/made.go", "package work\nconst SCALE = 1")
    assert "undefined: SCALE" in module.benchctl("ab", "./...", "--a-rev=HEAD", code=2).stderr


def test_only_a_test_program_is_taken_for_one_and_its_filter_must_select_something(module):
    module.benchctl("run", "--cmd=go version", "repeats=1", *QUICK)
    subprocess.run(["go", "test", "-c", "-o", "tests", "./work"], cwd=module.path, check=True)
    assert "lists no benchmark" in module.refusal("run", "--cmd=./tests -test.bench=Absent")
    module.write("pyproject.toml", '[tool.benchctl]\ntargets = ["./..."]')
    assert "work.BenchmarkSpin-2" in module.benchctl("list", "-k=Spin").stdout


def test_a_benchmark_keeps_its_name_on_a_jobs_fewer_cores(module, monkeypatch):
    subprocess.run(["go", "test", "-c", "-o", "program", "./work"], cwd=module.path, check=True)
    program = Program([str(module.path / "program")], str(module.path / "work"))
    names = go.names(program)
    monkeypatch.setenv("GOMAXPROCS", "1")
    assert len(names) == 3 and all(0 < go.measure(program, name, True).seconds < 1e-3 for name in names)


def test_bisect_and_history_find_the_commit(module):
    for scale, remark in (("1", "// One."), ("4", ""), ("4", "// Two.")):
        commit(module, "work/work.go", LIBRARY.replace("SCALE", scale) + remark)
    culprit = git(module.path, "rev-parse", "HEAD~1").strip()
    words = ["./...", "-k=Spin", "HEAD~3..HEAD", "--threshold=50%"]
    assert module.json("bisect", *words)["commit"] == culprit
    assert [step["after"] for step in module.json("history", *words)["cases"][0]["steps"]] == [culprit]


def test_a_result_without_a_time_fails_its_case(module):
    timeless = 'func BenchmarkNone(b *testing.B) { b.ReportMetric(0, "ns/op"); b.ReportMetric(1, "x/op") }'
    module.write("work/work_test.go", BENCHMARKS + timeless)
    said = module.benchctl("run", "./...", "-k=None", "repeats=1", *QUICK, code=3).stderr
    assert "gave no result for BenchmarkNone" in said
