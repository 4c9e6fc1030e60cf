"""How long `ab` takes to verify and rank twenty small Triton kernels, once those have been compiled.

    python benchmarks/candidates.py

Needs a GPU. Further words go to `ab`. Exits 1 if a candidate takes more than 2 s, or is not verified.
"""

import itertools
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from command import cases

PROBLEM = """
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x.softmax(1)

def get_inputs():
    return [torch.rand(1024, 1024)]
"""
CANDIDATE = """
import torch
import triton
import triton.language as tl

@triton.jit
def kernel(x, out):
    rows = tl.program_id(0) * {rows} + tl.arange(0, {rows})
    offsets = rows[:, None] * 1024 + tl.arange(0, 1024)[None, :]
    values = tl.load(x + offsets)
    powers = tl.exp(values - tl.max(values, 1)[:, None])
    tl.store(out + offsets, powers / tl.sum(powers, 1)[:, None])

class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        kernel[(len(x) // {rows},)](x, out, num_warps={warps})
        return out
"""
COMPILE_ALL = """
import glob, importlib, torch
for file in glob.glob("new_*.py"):
    importlib.import_module(file[:-3]).ModelNew()(torch.rand(1024, 1024, device="cuda"))
"""
SHAPES = list(itertools.product((1, 2, 4, 8), (1, 2, 4, 8, 16)))
MOST_S_EACH = 2


def main():
    with TemporaryDirectory() as scratch:
        Path(scratch, "problem.py").write_text(PROBLEM)
        for rows, warps in SHAPES:
            Path(scratch, f"new_{rows}_{warps}.py").write_text(CANDIDATE.format(rows=rows, warps=warps))
        sides = ["problem.py:Model", "new_*.py:ModelNew"]
        subprocess.run([sys.executable, "-c", COMPILE_ALL], cwd=scratch, check=True)
        began = time.monotonic()
        found = cases("ab", *sides, *sys.argv[1:], cwd=scratch)
        took_s = time.monotonic() - began
    verified = sum(case["outputs"] == "equal" for case in found)
    pairs = max(case["pairs"] for case in found)
    print(f"{verified} verified in {took_s:.1f} s, which is {took_s / len(SHAPES):.2f} s each; {pairs} pairs")
    sys.exit(verified < len(SHAPES) or took_s > MOST_S_EACH * len(SHAPES))


if __name__ == "__main__":
    main()
