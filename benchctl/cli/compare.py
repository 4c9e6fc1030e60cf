"""`benchctl compare`."""

from argparse import Namespace

from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.output import emit, preface
from benchctl.commands.compare import Compared, compare, compare_folder, read_sides
from benchctl.common.errors import UsageError
from benchctl.spec.catalog import find_catalog
from benchctl.spec.criteria import Criteria
from benchctl.views.comment import pull_request_comment
from benchctl.views.progress import Terminal, say


def main(flags: Namespace) -> int:
    catalog = find_catalog(flags.config_dir)
    if not flags.b:
        return deliver(compare_folder(flags.a, vars(flags), catalog, Terminal()), flags.format)
    runs, criteria = read_sides([flags.a, flags.b], catalog, Terminal()), Criteria().with_flags(vars(flags))
    return deliver(compare(runs, [str(flags.a), str(flags.b)], criteria, catalog.arguments()), flags.format)


def deliver(compared: Compared, style: str, has_failed_trial: bool = False) -> int:
    hint = compared.settling and f"To settle what is unclear: {compared.settling}"
    if style == "markdown":
        preface(compared.notices, hint)
        comment = pull_request_comment(
            compared.comparison, compared.whole_table(), compared.settling, compared.gate_failures
        )
        print(comment, flush=True)
    else:
        emit(compared, style, hint)
    for failure in compared.gate_failures:
        say(f"gate: {failure}")
    if compared.gate_failures:
        return ExitCode.GATE_FAILED
    if compared.no_answer and compared.is_gated:
        raise UsageError(compared.no_answer)
    outcomes = compared.comparison.outcomes
    if has_failed_trial or any(o.verdict == "failed" and o.outputs[0] == "different" for o in outcomes):
        return ExitCode.TRIAL_FAILED
    if compared.no_answer:
        raise UsageError(compared.no_answer)
    return ExitCode.DONE
