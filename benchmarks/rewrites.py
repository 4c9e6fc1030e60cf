"""Whether `ab --inputs` fails every wrong rewrite of a kernel, and passes every right one.

    python benchmarks/rewrites.py --device cpu      Triton's kernels then run in its interpreter
    python benchmarks/rewrites.py --device cuda --tries 5

Further words go to `ab`. Exits 1 if a wrong rewrite does not fail, or if a right one does.
"""

import argparse
import ast
import json
import os
import sys
import time
from collections import Counter
from tempfile import TemporaryDirectory

from command import TARGETS, benchctl

PROBLEMS = ("softmax", "product", "sums")
ROWS = {"cpu": 64, "cuda": 2048}


def rewrites_in(file, device):
    """A decorator marks those that need a GPU. Reading the file spares importing torch."""
    return [
        node.name
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.FunctionDef) and node.name.startswith(("right_", "wrong_"))
        if device == "cuda" or not node.decorator_list
    ]


def one_try(problem, device, words):
    """Returns each rewrite's case, with whether it is among the best."""
    file = TARGETS / "rewrites" / f"{problem}.py"
    sides = [f"{file.name}:{name}" for name in ("reference", *rewrites_in(file, device))]
    keys = [f"--inputs={file.name}:make_inputs", f"rows={ROWS[device]}", "backend=torch", f"device={device}"]
    env = os.environ | ({"TRITON_INTERPRET": "1"} if device == "cpu" else {})
    with TemporaryDirectory() as out:
        output = benchctl(
            "ab", *sides, *keys, *words, f"out={out}", "--format=json", cwd=file.parent, env=env, codes=[3]
        )
    document = json.loads(output)
    best = document["ranking"][0]["best"]
    return {case["side"]: case | {"is_best": case["side"] in best} for case in document["cases"]}


def is_right_verdict(side, case):
    if ":right_" in side:
        return case["verdict"] != "failed" and case["outputs"] == "equal"
    return case["verdict"] == "failed" and case["outputs"] == "different" and not case["is_best"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=ROWS, required=True)
    parser.add_argument("--tries", type=int, default=5)
    parser.add_argument("--problem", action="append", choices=PROBLEMS)
    (options, words), tally = parser.parse_known_args(), Counter()
    for number in range(options.tries):
        for problem in options.problem or PROBLEMS:
            began = time.monotonic()
            for side, case in one_try(problem, options.device, words).items():
                is_met = is_right_verdict(side, case)
                tally["right" if ":right_" in side else "wrong", is_met] += 1
                if not (is_met and number):
                    detail = case["outputs_reason"] if case["outputs"] == "different" else case["reason"]
                    print("ok  " if is_met else "MISS", side, case["verdict"], detail or case["error"])
            print(f"{problem}: {time.monotonic() - began:.1f} s", flush=True)
    for kind, outcome in (("wrong", "failed"), ("right", "passed")):
        print(f"{kind} rewrites {outcome}: {tally[kind, True]}/{tally[kind, True] + tally[kind, False]}")
    sys.exit(bool(tally["wrong", False] or tally["right", False]))


if __name__ == "__main__":
    main()
