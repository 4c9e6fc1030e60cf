"""A real crate with criterion's benchmarks, built from Debian's copies of its dependencies."""

import json
import os
from pathlib import Path

import pytest

from projects import commit_all
from support import QUICK, lacking

REGISTRY = Path("/usr/share/cargo/registry")
FILES = {
    ".cargo/config.toml": f"""
        [source.crates-io]
        replace-with = "debian"
        [source.debian]
        directory = "{REGISTRY}"
    """,
    "Cargo.toml": """
        [package]
        name = "work"
        version = "0.1.0"
        edition = "2021"
        [dev-dependencies]
        criterion = "0.3"
        [[bench]]
        name = "spin"
        harness = false
        [profile.bench]
        opt-level = 0
    """,
    "src/lib.rs": "pub fn spin(n: u64) -> u64 { (0..n).fold(1, |x: u64, _| x.wrapping_mul(77) ^ 1) }",
    "benches/spin.rs": """
        use criterion::{black_box, criterion_group, criterion_main, Criterion, Throughput};

        fn all(c: &mut Criterion) {
            let scale: u64 = std::env::var("SCALE").map_or(1, |text| text.parse().unwrap());
            c.bench_function("spin", |b| b.iter(|| work::spin(black_box(10))));
            let mut group = c.benchmark_group("spin (sized)");
            group.throughput(Throughput::Bytes(1000));
            group.bench_function("1000", |b| b.iter(|| work::spin(black_box(1000 * scale))));
        }
        criterion_group!(benches, all);
        criterion_main!(benches);
    """,
}


@pytest.fixture
def crate(inline, needs):
    needs("cargo")
    if not any(REGISTRY.glob("criterion-0.3*")):
        lacking("Debian's librust-criterion-dev")
    commit_all(inline, FILES)
    return inline


@pytest.mark.thorough
def test_a_crates_benchmarks_are_built_listed_and_compared(inline, crate):
    assert inline.benchctl("list", ".").stdout.splitlines() == ["spin", "spin (sized)/1000"]

    (program,) = (file for file in inline.path.glob("target/release/deps/spin-*") if os.access(file, os.X_OK))
    words = [f"--cmd={program}", "-k=sized", "--b-env=SCALE=4", "--budget=1ms", "repeats=2", *QUICK]
    (case,) = inline.json("ab", *words)["cases"]
    assert 2.5 < case["ratio"] < 6 and case["a"] < 1e-3
    assert inline.json("compare", "results/a", "--metric=bytes_per_s")["cases"][0]["ratio"] < 0.4
    assert "the crate's folder" in inline.refusal("run", "--cmd=cargo bench")


@pytest.mark.thorough
def test_revisions_share_their_dependencies_but_not_their_own_code(crate):
    crate.write("src/lib.rs", FILES["src/lib.rs"].replace("0..n", "0..4 * n"))
    (case,) = crate.json("ab", ".", "-k=sized", "--budget=1ms", "repeats=2", *QUICK)["cases"]
    assert 2.5 < case["ratio"] < 6


@pytest.mark.thorough
def test_sides_without_revisions_do_not_share_a_program(crate):
    crate.write("src/lib.rs", FILES["src/lib.rs"].replace("0..n", '0..n * env!("BUILT_FOR").len() as u64'))
    sides = ["--a-env=BUILT_FOR=x", "--b-env=BUILT_FOR=xxxx"]
    (case,) = crate.json("ab", ".", *sides, "-k=sized", "--budget=1ms", "repeats=2", *QUICK)["cases"]
    assert 2.5 < case["ratio"] < 6


def save(folder, times_ns):
    (folder / "sort/10/new").mkdir(parents=True)
    description = {"full_id": "sort/10", "throughput": {"Elements": 10}}
    (folder / "sort/10/new/benchmark.json").write_text(json.dumps(description))
    (folder / "sort/10/new/sample.json").write_text(json.dumps({"iters": [1, 2, 4], "times": times_ns}))


def test_its_folders_are_read_and_several_runs_give_a_verdict(inline):
    for side, factor in (("old", 1), ("new", 2)):
        for run in range(4):
            save(inline.path / side / str(run), [factor * (100 + run), factor * (200 + run), factor * 800])
    (case,) = inline.json("show", "old/0")["cases"]
    assert (case["name"], case["seconds"]) == ("sort/10", pytest.approx(1e-7))
    assert case["metrics"] == {"items_per_s": pytest.approx(1e8)}
    (case,) = inline.json("compare", "old", "new")["cases"]
    assert (case["verdict"], case["ratio"]) == ("slower", pytest.approx(2))

    (inline.path / "old/0/sort/10/new/sample.json").write_text('{"iters": [1, 2')
    assert "does not hold a whole result" in inline.refusal("show", "old/0")
