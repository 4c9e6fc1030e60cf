"""How long `benchctl list` takes for 2,000 pytest benchmarks, beside pytest's own collection of them.

The two take turns, and both have their bytecode caches as a user would. Exits 1 if the ratio exceeds 2.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

FILES, TESTS, VALUES, ROUNDS = 20, 10, 10, 5
TEST = """
@pytest.mark.parametrize("n", range({values}))
def test_{number}(benchmark, n):
    assert benchmark(sum, range(n)) >= 0
"""
COMMANDS = {
    "pytest": ["pytest", "benchmarks", "--collect-only", "-q"],
    "benchctl": ["benchctl", "list", "benchmarks"],
}


def listing_s(arguments, folder):
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", *arguments],
        cwd=folder,
        env=variables,
        capture_output=True,
        text=True,
        check=True,
    )
    took_s = time.perf_counter() - began
    assert sum("::" in line for line in done.stdout.splitlines()) == FILES * TESTS * VALUES
    return took_s


def main():
    with TemporaryDirectory() as scratch:
        (folder := Path(scratch, "benchmarks")).mkdir()
        tests = "".join(TEST.format(number=number, values=VALUES) for number in range(TESTS))
        for number in range(FILES):
            (folder / f"test_{number}.py").write_text(f"import pytest\n{tests}")
        rounds = [
            {name: listing_s(words, scratch) for name, words in COMMANDS.items()} for _ in range(ROUNDS + 1)
        ]
    del rounds[0]  # The first round fills the caches.
    for name in COMMANDS:
        print(f"{name}: {median(times[name] for times in rounds):.2f} s")
    ratio = median(times["benchctl"] / times["pytest"] for times in rounds)
    print(f"ratio: {ratio:.2f}")
    return int(ratio > 2)


if __name__ == "__main__":
    sys.exit(main())
