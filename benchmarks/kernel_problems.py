"""Whether KernelBench's problems pass against their own torch.compile, and fail against a planted error.

    python benchmarks/kernel_problems.py FOLDER                    FOLDER holds level1 and level2
    python benchmarks/kernel_problems.py FOLDER --problem 1/19 --keep candidates repeats=2

Needs a GPU with 80 GB. Further words go to `ab`. Exits 1 if a verdict is wrong.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from command import benchctl

PROBLEMS = [f"1/{number}" for number in (19, 1, 12, 23, 40, 47, 50, 88, 95, 99)]
PROBLEMS += [f"2/{number}" for number in (1, 9, 12, 18, 23, 33, 40, 57, 76, 99)]
COMPILED = """
class ModelNew(Model):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.compiled = torch.compile(super().forward)

    def forward(self, *inputs):
        return self.compiled(*inputs)
"""
# The problems get these in turn.
ERRORS = {
    "positive input only": "return super().forward(inputs[0].abs(), *inputs[1:])",
    "one value off": "out = super().forward(*inputs); out[(-1,) * out.ndim] += 0.1; return out",
    "its first output": "return vars(self).setdefault('first', super().forward(*inputs))",
    "one call in ten": "import os; return super().forward(*inputs).add_(0.1 * (os.urandom(1)[0] < 26))",
}
PLANTED = "\nclass ModelNew(Model):\n    def forward(self, *inputs):\n        {}\n"


def write_candidates(folder, problem, scratch):
    """Returns the problem's file, the kind of its error, and the two candidates."""
    level, number = problem.split("/")
    (file,) = (folder / f"level{level}").glob(f"{number}_*.py")
    kind = list(ERRORS)[PROBLEMS.index(problem) % len(ERRORS)]
    candidates = [scratch / f"{name}_{level}_{number}.py" for name in ("compiled", "planted")]
    for candidate, addition in zip(candidates, (COMPILED, PLANTED.format(ERRORS[kind])), strict=True):
        candidate.write_text(f"{file.read_text()}\n{addition}")
    return file, kind, candidates


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--problem", action="append", choices=PROBLEMS)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write the candidates there")
    (options, words), is_met = parser.parse_known_args(), True
    print(
        "| problem | torch.compile | its error | planted error | verdict | seconds |",
        "|---|---|--:|---|---|--:|",
        sep="\n",
    )
    for problem in options.problem or PROBLEMS:
        with TemporaryDirectory() as scratch:
            file, kind, candidates = write_candidates(options.folder, problem, options.keep or Path(scratch))
            sides, began = [f"{file}:Model", *(f"{c}:ModelNew" for c in candidates)], time.monotonic()
            output = benchctl("ab", *sides, *words, f"out={scratch}/out", "--format=json", codes=[3])
        compiled, planted = json.loads(output)["cases"]
        is_met &= compiled["outputs"] == "equal" and planted["outputs"] == "different"
        cells = [file.stem, compiled["outputs"], compiled["error"]["relative"], kind, planted["verdict"]]
        print("|", " | ".join(map(str, cells)), f"| {time.monotonic() - began:.1f} |", flush=True)
        if compiled["outputs"] != "equal" or planted["outputs"] != "different":
            print(compiled["reason"], planted["reason"], sep="\n", file=sys.stderr)
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
