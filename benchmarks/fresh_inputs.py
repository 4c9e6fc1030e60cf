"""Whether new inputs for every call leave a kernel's device time as `run` has it.

    python benchmarks/fresh_inputs.py [warm] [flushed]

Needs a GPU. Exits 1 if a time under --inputs is more than 3% from that of `run`.
"""

import sys
from tempfile import TemporaryDirectory

from command import TARGETS, benchctl, cases

FILE = TARGETS / "fresh.py"
# With its output, a softmax of these takes 4, 34 and 537 MB, against a cache of 50 MB.
GRIDS = (["kernel=softmax", "rows=256,2048,32768"], ["kernel=product", "rows=2048"])


def main():
    is_met = True
    print("| kernel | rows | cache | run, us | ab --inputs, us | ratio |\n|---|--:|---|--:|--:|--:|")
    for cache in sys.argv[1:] or ("warm", "flushed"):
        for grid in GRIDS:
            keys = [*grid, "backend=torch", "timer=device", f"cache={cache}", "repeats=2"]
            with TemporaryDirectory() as scratch:
                sides = [f"{FILE}:reference", f"{FILE}:candidate", f"--inputs={FILE}:make_inputs"]
                fresh = cases("ab", *sides, *keys, "--max-time=1ms", f"out={scratch}/ab")
                benchctl("run", f"{FILE}:unchanging", *keys, f"out={scratch}/run")
                plain = {case["params"]["rows"]: case["seconds"] for case in cases("show", f"{scratch}/run")}
            for case in fresh:
                kernel, rows = case["params"]["kernel"], case["params"]["rows"]
                ratio = case["b"] / plain[rows]
                is_met &= abs(ratio - 1) <= 0.03
                times = f"{1e6 * plain[rows]:.2f} | {1e6 * case['b']:.2f}"
                print(f"| {kernel} | {rows} | {cache} | {times} | {ratio:.3f} |", flush=True)
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
