"""Rust's criterion."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from benchctl.common.errors import ReportedFailure, UsageError
from benchctl.common.harness_output.criterion import DESCRIPTION, SAMPLES, figures_of
from benchctl.worker.failures import MAX_TRACEBACK_CHARS
from benchctl.worker.harnesses import BRIEF_S, LONGEST_PIECE_S, Program, Reading, wait_beyond

TITLE = "criterion"
MARKS: tuple[bytes, ...] = (b"CRITERION_HOME",)
ESTIMATES_WAITS = True
# These are the fewest that criterion takes without complaint. Its own statistics go unused.
_LEAST_ANALYSIS = ("--sample-size", "10", "--nresamples", "1001", "--noplot")


def build(path: str, out: str) -> list[Program]:
    if not os.path.isfile(os.path.join(path, "Cargo.toml")):
        return []
    if not shutil.which("cargo"):
        raise UsageError("these benchmarks need Rust, and there is no program cargo on the PATH")
    words = ["bench", "--no-run", "--message-format=json-render-diagnostics"]
    if (ended := Program(["cargo"], path).run(*words)).code:
        raise UsageError(
            f"cargo bench failed:\n{ended.errors.decode(errors='replace')[-MAX_TRACEBACK_CHARS:]}"
        )
    messages = [json.loads(line) for line in ended.output.splitlines() if line.startswith(b"{")]
    return [
        Program([message["executable"]], os.path.dirname(message.get("manifest_path", "")) or path)
        for message in messages
        if message.get("executable") and MARKS[0] in Path(message["executable"]).read_bytes()
        if "bench" in message["target"]["kind"]
    ]


def names(program: Program) -> list[str]:
    (ended := program.run("--bench", "--list")).require_success()
    return re.findall(r"^(.+): bench(?:mark)?$", ended.printed, re.MULTILINE)


def can_be_brief(program: Program) -> bool:
    """Up to version 0.4, criterion takes only whole seconds."""
    return not program.run("--bench", "--list", "--warm-up-time", str(BRIEF_S)).code


def measure(program: Program, name: str, is_brief: bool) -> Reading:
    time_s, pattern = str(BRIEF_S if is_brief else 1), re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", name)
    with tempfile.TemporaryDirectory() as home:
        words = (
            "--bench",
            "--warm-up-time",
            time_s,
            "--measurement-time",
            time_s,
            *_LEAST_ANALYSIS,
            f"^{pattern}$",
        )
        (ended := program.run(*words, variables={"CRITERION_HOME": home})).require_success()
        if not (file := next(Path(home).rglob(f"new/{SAMPLES}"), None)):
            raise ReportedFailure(f"the program gave no result for {name}", None)
        samples = json.loads(file.read_bytes())
        pieces_s, metrics = figures_of(json.loads(file.with_name(DESCRIPTION).read_bytes()), samples)
    iterations = int(sum(samples["iters"]))
    return Reading(sum(samples["times"]) / iterations / 1e9, iterations, metrics, ended, pieces_s)


def wait_s(program: Program, name: str, reading: Reading) -> float | None:
    if not reading.ended.has_waited:
        return None if reading.ended.has_threads else 0
    piece_s = min(reading.pieces_s) * reading.iterations / len(reading.pieces_s)
    return wait_beyond(reading.pieces_s, reading) if piece_s < LONGEST_PIECE_S else None
