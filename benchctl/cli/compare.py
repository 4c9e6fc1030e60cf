"""`benchctl compare`."""

from argparse import Namespace
from dataclasses import fields

from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.output import emit, preface
from benchctl.commands.compare import NOTHING_COMPARED, Compared, Criteria, compare, read_sides, sides_in
from benchctl.common.errors import UsageError
from benchctl.spec.catalog import find_catalog
from benchctl.views.comment import pull_request_comment
from benchctl.views.progress import Terminal, say


def main(options: Namespace) -> int:
    paths = [options.a, options.b] if options.b else sides_in(options.a)
    runs = read_sides(paths, find_catalog(options.config_dir), Terminal())
    return deliver(compare(runs, list(map(str, paths)), criteria_of(options)), options.format)


def criteria_of(options: Namespace) -> Criteria:
    given = {field.name: getattr(options, field.name, None) for field in fields(Criteria)}
    return Criteria(**{name: value for name, value in given.items() if value is not None})


def deliver(found: Compared, style: str, fails_in_b: bool = False) -> int:
    hint = found.settling and f"To settle what is unclear: {found.settling}"
    if style == "markdown":
        preface(found.notices, hint)
        comment = pull_request_comment(
            found.comparison, found.tables()[0], found.settling, found.gate_failures
        )
        print(comment, flush=True)
    else:
        emit(found, style, hint)
    for failure in found.gate_failures:
        say(f"gate: {failure}")
    if found.gate_failures:
        return ExitCode.GATE_FAILED
    outcomes = found.comparison.outcomes
    if fails_in_b or any(o.verdict == "failed" and o.a.status == o.b.status == "ok" for o in outcomes):
        return ExitCode.TRIAL_FAILED
    if found.comparison.is_empty:
        raise UsageError(NOTHING_COMPARED)
    return ExitCode.DONE
