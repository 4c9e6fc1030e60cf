"""How long `ab --all` takes on a real project's whole suite, beside one run of the project's own tool.

    cd PROJECT; python .../own_tool.py 'COMMAND OF ITS TOOL' ARGUMENTS OF AB

That tool would have to run once on each side. Exits 1 if `ab` takes longer than two such runs, or if it
decides fewer than nine cases in ten.
"""

import json
import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from command import benchctl


def main(own_command, *words):
    with TemporaryDirectory() as out:
        began = time.monotonic()
        counts = json.loads(benchctl("ab", *words, "--all", f"out={out}", "--format=json"))["counts"]
        ab_s = time.monotonic() - began
    print(f"ab: {ab_s:.0f} s, {counts}", flush=True)
    began = time.monotonic()
    done = subprocess.run(own_command, shell=True, check=True, capture_output=True, text=True)
    own_s = time.monotonic() - began
    print(f"its own tool, on one side: {own_s:.0f} s, {done.stdout.splitlines()[-1]}")
    print(f"ab takes {ab_s / (2 * own_s):.2f} of the time of two such runs")
    decided = sum(counts.get(verdict, 0) for verdict in ("same", "slower", "faster"))
    sys.exit(ab_s > 2 * own_s or decided < 0.9 * sum(counts.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
