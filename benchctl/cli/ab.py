"""`benchctl ab`."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchctl.cli.compare import deliver
from benchctl.cli.configured import parse_flags
from benchctl.cli.options import experiment_options, project_catalog
from benchctl.commands.ab import ab
from benchctl.commands.compare import compare_folder
from benchctl.commands.resume import stored_ab_command
from benchctl.common import shell
from benchctl.common.errors import UsageError
from benchctl.engine.experiment import Progress
from benchctl.spec.overrides import Override
from benchctl.views.progress import Terminal, say


def main(flags: Namespace) -> int:
    flags, progress = _with_stored_command(flags), Progress()
    try:
        folder, compared = ab(experiment_options(flags), project_catalog(flags), Terminal(), progress)
    except KeyboardInterrupt:
        if progress.folder:
            _say_what_is_known(progress.folder, flags)
        raise
    except UsageError as error:
        if flags.shards and progress.folder and progress.folder.exists():
            raise UsageError(
                f"{error}\n  The finished pairs are kept. {_finishing(progress.folder)}"
            ) from error
        raise
    say(f"Saved in {folder}")
    # A case that fails only in A is most often one that B has fixed or added, so only B's failures count.
    shows_failures = flags.format != "table" or progress.was_resumed or bool(flags.shards)
    return deliver(replace(compared, shows_failures=shows_failures), flags.format, compared.has_failure_in_b)


def _with_stored_command(flags: Namespace) -> Namespace:
    """What is typed now comes after the command that began the comparison, and so wins over it."""
    is_typed_again = (
        flags.a or flags.b or flags.case or flags.a_env or flags.b_env or flags.a_with or flags.b_with
    )
    if is_typed_again or (flags.cmd and not flags.is_cmd_configured):
        return flags
    if not (stored := stored_ab_command([Override.parse(word) for word in flags.operands])):
        return flags
    arguments, closing = stored
    return parse_flags("ab", [*arguments, *flags.arguments, *closing])


def _say_what_is_known(folder: Path, flags: Namespace) -> None:
    with suppress(UsageError):  # No pair may have ended yet.
        compared = compare_folder(folder, {}, project_catalog(flags), Terminal(), bool(flags.shard))
        deliver(replace(compared, settling=None), flags.format)
    say(_finishing(folder))


def _finishing(folder: Path) -> str:
    return f"To finish: {shell.join(['benchctl', 'ab', 'resume=true', f'out={folder}'])}"
