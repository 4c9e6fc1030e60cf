"""Tells a folder of Go's or Rust's benchmarks from one of Python's, before any toolchain is asked."""

from collections.abc import Iterator, Sequence
from pathlib import Path

_PYTHON_PROJECT_FILES = ("pyproject.toml", "setup.py")


def is_compiled(path: str) -> bool:
    """A Python project may hold a crate, and its folder still means its own benchmarks."""
    folder = Path(path)
    if folder.name == "...":
        return folder.parent.is_dir()
    is_python = any((folder / name).exists() for name in _PYTHON_PROJECT_FILES) or any(folder.glob("*.py"))
    return not is_python and (
        (folder / "Cargo.toml").is_file() or any(_go_benchmarks(folder.glob("*_test.go")))
    )


def benchmark_sources(paths: Sequence[str], home: Path) -> dict[str, bytes]:
    """Returns the content of each file that defines some of the benchmarks, by its path from `home`."""
    files: list[Path] = []
    for folder in (home / path for path in paths):
        files += _go_benchmarks(
            folder.parent.rglob("*_test.go") if folder.name == "..." else folder.glob("*_test.go")
        )
        files += folder.glob("**/benches/**/*.rs")
    return {file.relative_to(home).as_posix(): file.read_bytes() for file in sorted(files)}


def _go_benchmarks(files: Iterator[Path]) -> Iterator[Path]:
    return (file for file in files if b"func Benchmark" in file.read_bytes())
