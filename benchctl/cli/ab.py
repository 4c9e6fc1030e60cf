"""`benchctl ab`: measure two sides in turns, and give a verdict on each case."""

import argparse
import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from benchctl.analysis.comparison import Comparison
from benchctl.analysis.pairing import pair_cases
from benchctl.analysis.summary import Summary
from benchctl.cli.app import App
from benchctl.cli.catalog import Catalog, find_catalog
from benchctl.cli.compare import add_verdict_options, comparison_of, deliver
from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.options import Parser
from benchctl.cli.overrides import key_of, translate, without_shorthand
from benchctl.cli.recording import Recording
from benchctl.cli.shorthand import TARGET_KEY, arguments_of, target_in
from benchctl.errors import UsageError
from benchctl.formats.folders import read_folder
from benchctl.plugins import load_format
from benchctl.records import Run
from benchctl.running.interleave import run_interleaved
from benchctl.running.locks import device_locks
from benchctl.running.pairs import Match
from benchctl.running.settings import parse_settings, seconds
from benchctl.running.sides import Side, Wish, opened_sides
from benchctl.storage import environment
from benchctl.storage import folder as storage
from benchctl.views.progress import BudgetProgress, say, warn

_SHARED_KEYS = ("out", "seed", "repeats", "resume")


@dataclass(frozen=True)
class _Request:
    """One side, as typed."""

    wish: Wish
    config: Mapping[str, Any]
    overrides: Sequence[str]
    own_overrides: Sequence[str]
    label: str
    out: Path | None


def _parser() -> Parser:
    parser = Parser("ab", "Measure two sides in turns, so that the machine's drift cannot pass for a change.")
    add = parser.add_argument
    add(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="as for `benchctl run`, for both sides; two FILE.py:NAME are A and B",
    )
    for side, role in (("a", "the baseline"), ("b", "the candidate")):
        add(
            f"--{side}",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help=f"a key or FILE.py:NAME for {role} alone",
        )
        add(f"--{side}-rev", metavar="REV", help=f"{role}'s git revision (default: the working tree)")
        add(f"--{side}-python", metavar="EXE", help=f"{role}'s interpreter (default: this one)")
    add("--build", metavar="CMD", help="a shell command, run once in a scratch copy of each side")
    add("--budget", default="5s", metavar="TIME", help="for each case; more buys a narrower interval (5s)")
    add_verdict_options(parser)
    return parser


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    budget_s, catalog = seconds("--budget", options.budget), find_catalog(options.config_dir)
    requests = _requests(options, App(catalog))
    out = requests[0].out
    storage.refuse_unusable(out)
    wishes = [request.wish for request in requests]
    with opened_sides(wishes, catalog.import_paths, options.build, say) as sides:
        matches = _matches(sides, requests, options.ignore)
        sameness = _sameness(sides, requests)
        folder = _measure(sides, requests, matches, budget_s, out, catalog)
        warnings = [side.origins.warning for side in sides if side.origins and side.origins.warning]
        warnings = [*(warnings or sameness), *_unlike_defaults(*sides)]
    say(f"Saved in {folder / 'a'} and {folder / 'b'}\n")
    comparison = comparison_of(read_folder(folder / "a"), read_folder(folder / "b"), options)
    comparison = replace(comparison, warnings=[*warnings, *comparison.warnings])
    names = [_name(request, other) for request, other in (requests, requests[::-1])]
    code = deliver(comparison, names, _with_more_budget(arguments, budget_s, comparison), options)
    # A case that fails only in A is most often one that B has fixed or added.
    in_b = chain((outcome.b for outcome in comparison.outcomes), comparison.only_b)
    return code or (ExitCode.TRIAL_FAILED if any(case.status == "failed" for case in in_b) else ExitCode.DONE)


def _requests(options: argparse.Namespace, app: App) -> list[_Request]:
    shared, own = list(options.overrides), {name: list(getattr(options, name)) for name in "ab"}
    if len(targets := list(filter(target_in, shared))) > 2:
        raise UsageError(f"ab compares two functions, not {len(targets)}")
    if len(targets) == 2:
        shared = [word for word in shared if word not in targets]
        own = {name: [target, *own[name]] for name, target in zip("ab", targets, strict=True)}
    # Of both sides, so that a word means the same on each.
    arguments = arguments_of([*shared, *own["a"], *own["b"]])
    shared = without_shorthand(shared, arguments)
    compose = cache(app.job_config)  # Two revisions have the same overrides.
    return [
        _request(name, shared, without_shorthand(typed, arguments), typed, options, compose)
        for name, typed in own.items()
    ]


def _subject(override: str) -> str:
    return "suite" if key_of(override) == TARGET_KEY else key_of(override)


def _request(
    name: str,
    shared: list[str],
    own: list[str],
    typed: list[str],
    options: argparse.Namespace,
    compose: Callable[[tuple[str, ...]], dict[str, Any]],
) -> _Request:
    revision, python = getattr(options, f"{name}_rev"), getattr(options, f"{name}_python")
    for text, as_typed in zip(own, typed, strict=True):
        if key_of(text) in _SHARED_KEYS:
            raise UsageError(f"{key_of(text)} holds for both sides; give {as_typed} without --{name}")
    shared = [text for text in shared if _subject(text) not in map(_subject, own)]
    translated = translate([*shared, *own], is_sweep=False)
    if translated.is_sweep:
        raise UsageError("ab makes no sweep; list an axis' values, as in suite.grid.n=1,2")
    config = compose(tuple(translated.for_hydra))
    if config.get("resume"):
        raise UsageError("ab cannot resume, since its sides must be measured together; run it again")
    chosen_keys = (
        {*config["suite"], *map(key_of, translated.for_hydra)} if isinstance(config["suite"], dict) else ()
    )
    settings = replace(parse_settings(config), chosen_keys=chosen_keys)
    wish, label = (
        Wish(name.upper(), settings, revision, python),
        " ".join(filter(None, [revision, python, *typed])),
    )
    return _Request(wish, config, translated.for_hydra, own, label, translated.out)


def _name(request: _Request, other: _Request) -> str:
    if other.wish.revision and not request.wish.revision:
        return f"the working tree {request.label}".strip()
    return request.label or "the default"


def _matches(sides: Sequence[Side], requests: Sequence[_Request], ignore: Sequence[str]) -> list[Match]:
    """Cases are paired across whatever --a and --b set, and so never with themselves."""
    in_a, in_b = ([Summary(case, "ok", None, ()) for case in side.plan.cases] for side in sides)
    keys = [_subject(text) for request in requests for text in request.own_overrides]
    axes = {key.removeprefix("suite.grid.") for key in keys if key.startswith("suite.grid.")}
    axes |= {"suite", "backend", "device"} & {*keys, *(["device"] if "backend" in keys else [])}
    known = {"suite", *(axis for s in (*in_a, *in_b) for axis, v in s.case.params.items() if v is not None)}
    try:
        pairing = pair_cases(in_a, in_b, [*dict.fromkeys([*ignore, *sorted(axes & known)])])
    except UsageError as error:
        hint = "; give each side one value" if "told apart" in str(error) else ""
        raise UsageError(f"{error}{hint}") from error
    return [
        *({0: a.case, 1: b.case} for a, b in pairing.pairs),
        *({at: only.case} for at, side in enumerate((pairing.only_a, pairing.only_b)) for only in side),
    ]


def _sameness(sides: Sequence[Side], requests: Sequence[_Request]) -> list[str]:
    a, b = ((r.config, s.crew.home.python) for r, s in zip(requests, sides, strict=True))
    if a != b or sides[0].has_own_code:
        return []
    if any(request.wish.revision for request in requests):
        return ["no tracked file differs between A and B, so this may show only the machine's noise"]
    return ["A and B are the same, so this shows the machine's noise; set --a, --a-rev or --a-python"]


def _unlike_defaults(a: Side, b: Side) -> list[str]:
    return [
        f"{name} defaults to {default} in A and to {b.defaults[name]} in B; "
        f"if that changes the amount of work, set suite.grid.{name}="
        for name, default in a.defaults.items()
        if b.defaults.get(name, default) != default
    ]


def _measure(
    sides: Sequence[Side],
    requests: Sequence[_Request],
    matches: Sequence[Match],
    budget_s: float,
    out: Path | None,
    catalog: Catalog,
) -> Path:
    settings = sides[0].settings
    seed = secrets.randbelow(2**32) if settings.seed is None else settings.seed
    targets = [side.settings.suite.document for side in sides]
    documents = [load_format(target, catalog.import_paths) if target else None for target in targets]
    for message in dict.fromkeys(message for side in sides for message in side.plan.warnings):
        warn(message)
    with ExitStack() as stack:
        devices = [device for side in sides for device in side.plan.devices]
        stack.enter_context(device_locks(devices, f"ab {settings.suite.name}", say))
        progress = stack.enter_context(BudgetProgress(settings.suite.name, budget_s, len(matches)))
        measured = stack.enter_context(closing(run_interleaved(sides, matches, budget_s, seed)))
        # The first trials show whether each side imports its own code. If not, no folder is left.
        first = next(measured)
        folder, recordings = storage.claim_for_sides(out), []
        for side, request, document in zip(sides, requests, documents, strict=True):
            facts = {**environment.capture(side.plan.devices), **side.facts}
            run = Run(
                trials=(),
                cases=side.plan.cases,
                config=request.config,
                overrides=request.overrides,
                environment=facts,
                seed=seed,
            )
            recordings.append(stack.enter_context(Recording(folder / side.name.lower(), run, document)))
        for trials in chain([first], measured):
            for at, trial in trials.items():
                recordings[at].append(trial)
                progress.record(trial, sides[at].name)
        both = list(zip(sides, recordings, strict=True))
        if not any(side.settings.fail_fast and recording.has_failure for side, recording in both):
            for side, recording in both:
                recording.complete(side.crew)
    return folder


def _with_more_budget(arguments: Sequence[str], budget_s: float, comparison: Comparison) -> list[str] | None:
    """Four times the budget halves the interval."""
    if not any(outcome.verdict == "unclear" and outcome.pair_count for outcome in comparison.outcomes):
        return None
    pairs = zip(arguments, ["", *arguments], strict=False)
    kept = [
        word
        for word, before in pairs
        if before != "--budget" and key_of(word) not in ("--budget", "out", "run.out")
    ]
    return ["benchctl", "ab", *kept, "--budget", f"{math.ceil(4 * budget_s)}s"]
