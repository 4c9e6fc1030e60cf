"""How often `ab` warns about healthy workloads, and whether it reads a DataLoader as `run` does.

python benchmarks/false_warnings.py [TRIES]
"""

import json
import sys
from collections import Counter
from tempfile import TemporaryDirectory

from command import TARGETS, benchctl, cases

# Pairs for each. One is the harder test, and all that is affordable where each process compiles.
WORKLOADS = {"loop": 5, "copy": 5, "product": 5, "drawn": 5, "jitted": 1, "compiled": 1}


def main(tries):
    with TemporaryDirectory() as scratch:
        target = f"{TARGETS}/with_torch.py:loader"
        (case,) = cases("ab", target, "--sides", "workers=0,1", cwd=scratch)
        benchctl("run", target, "workers=0,1", "out=alone", cwd=scratch)
        alone = [found["seconds"] for found in cases("show", "alone", cwd=scratch)]
        print(
            f"DataLoader, ab over run: {case['a'] / alone[0]:.2f}, with a worker {case['b'] / alone[1]:.2f}"
        )
        for name, pairs in WORKLOADS.items():
            typed = (f"{TARGETS}/ordinary.py:{name}", f"repeats={pairs}", "--budget=1ms", "--format=json")
            found = [json.loads(benchctl("ab", *typed, cwd=scratch))["warnings"][1:] for _ in range(tries)]
            kinds = Counter(
                text.removeprefix("A: ").removeprefix("B: ").partition(":")[0]
                for own in found
                for text in own
            )
            print(f"{name}: warned in {sum(map(bool, found))} of {tries}", dict(kinds) or "", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
