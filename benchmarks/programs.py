"""`--cmd` beside hyperfine: a short program's time, a large one's memory, and verdicts on gzip."""

import json
import random
import subprocess
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from command import benchctl, cases

TRIES = 20


def hyperfine(folder, *commands):
    """At its defaults, but for the shell."""
    words = ["hyperfine", "-N", "--export-json", "times.json", *commands]
    subprocess.run(words, cwd=folder, check=True, capture_output=True)
    return json.loads((folder / "times.json").read_text())["results"]


def ours(folder, command, name):
    benchctl("run", "--cmd", command, f"out={name}", cwd=folder)
    return cases("show", name, cwd=folder)[0]


def hyperfine_verdict(a, b):
    """It prints a ratio and its deviation. A change is one whose ratio is further from 1 than that."""
    ratio = b["mean"] / a["mean"]
    deviation = ratio * sum((side["stddev"] / side["mean"]) ** 2 for side in (a, b)) ** 0.5
    return "unclear" if abs(ratio - 1) < deviation else "slower" if ratio > 1 else "faster"


def main(folder):
    short = "sleep 0.0005"
    gaps_s = [
        ours(folder, short, f"short{n}")["seconds"] - hyperfine(folder, short)[0]["median"] for n in range(3)
    ]
    print(f"a 1 ms program: {1e3 * median(gaps_s):+.3f} ms from hyperfine's median")
    large = "dd if=/dev/zero of=/dev/null bs=100MB count=1"
    print(f"a 100 MB program: {ours(folder, large, 'large')['peak_extra_bytes'] / 1e6:.1f} MB", flush=True)
    text = random.Random(0).randbytes(103_000).hex()
    for name, length in (("usual", 200_000), ("more", 206_000)):
        (folder / name).write_text(text[:length])
    commands, verdicts, directions = [f"gzip -c {name}" for name in ("usual", "more")], Counter(), Counter()
    for _ in range(TRIES):
        (case,) = cases("ab", *(f"--cmd={command}" for command in commands), "--threshold=1%", cwd=folder)
        a, b = hyperfine(folder, *commands)
        verdicts.update([f"ab {case['verdict']}", f"hyperfine {hyperfine_verdict(a, b)}"])
        directions.update({"ab": case["ratio"] > 1, "hyperfine": b["mean"] > a["mean"]})
    print(f"gzip with 3% more: {dict(sorted(verdicts.items()))}; the right way round: {dict(directions)}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
