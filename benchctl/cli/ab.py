"""`benchctl ab`."""

from argparse import Namespace
from dataclasses import replace

from benchctl.cli.compare import deliver
from benchctl.cli.options import experiment_options, project_catalog
from benchctl.commands.ab import ab
from benchctl.views.progress import Terminal, say


def main(flags: Namespace) -> int:
    folder, compared = ab(experiment_options(flags), project_catalog(flags), Terminal())
    say(f"Saved in {folder}")
    # A case that fails only in A is most often one that B has fixed or added, so only B's failures count.
    return deliver(
        replace(compared, shows_failures=flags.format != "table"), flags.format, compared.has_failure_in_b
    )
