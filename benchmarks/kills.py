"""Whether `ab` loses a finished pair when it is killed at a random moment.

    python benchmarks/kills.py [--kills 30]

Each comparison is killed and resumed until it ends by itself. Exits 1 if a stored line is lost or changed, or
if a verdict is wrong.
"""

import argparse
import json
import random
import subprocess
import sys
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from command import TARGETS

COMMAND = [sys.executable, "-P", "-m", "benchctl", "ab", f"{TARGETS}/timed.py:loop", "ms=0.1,0.2,0.4,0.8"]
COMMAND += ["--a=scale=1", "--b=scale=1.5", "--format=json", "resume=true"]
# A command takes about a second to reach its first pair, so most of these kills fall among the pairs.
LIFE_S = (0.6, 2.6)


def whole_lines(out):
    journals = [out / side / "trials.ndjson" for side in "ab"]
    return [file.read_bytes().split(b"\n")[:-1] if file.exists() else [] for file in journals]


def run_for(seconds, out):
    """Returns the output, or None if the command had to be killed."""
    try:
        return subprocess.run(
            [*COMMAND, f"out={out}"], capture_output=True, timeout=seconds, check=True
        ).stdout
    except subprocess.TimeoutExpired:
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=30)
    wanted, kills, lost, verdicts = parser.parse_args().kills, 0, 0, []
    with TemporaryDirectory() as scratch:
        for out in (Path(scratch, str(number)) for number in count()):
            output = None
            while not output:
                before = whole_lines(out)
                output = run_for(random.uniform(*LIFE_S) if kills < wanted else None, out)
                kills += not output
                lost += any(new[: len(old)] != old for old, new in zip(before, whole_lines(out), strict=True))
            verdicts += [case["verdict"] for case in json.loads(output)["cases"]]
            if kills >= wanted:
                break
    print(f"{kills} kills, of which {lost} lost a line; {verdicts.count('slower')} of {len(verdicts)} slower")
    sys.exit(lost > 0 or set(verdicts) != {"slower"})


if __name__ == "__main__":
    main()
