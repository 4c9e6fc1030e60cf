"""What `bisect` and `history` take alike."""

from argparse import Namespace

from benchctl.cli.options import experiment_options, project_catalog
from benchctl.commands.commits import Commits
from benchctl.common.errors import UsageError
from benchctl.sides.ancestry import is_range
from benchctl.spec.compose import one_sided_spec
from benchctl.views.progress import Terminal


def commits_of(flags: Namespace) -> tuple[Commits, str]:
    """Returns the experiment that each commit gets, and the range as it was typed."""
    if len(ranges := list(filter(is_range, flags.operands))) != 1:
        raise UsageError("name one range of commits, as in v1.0..main")
    flags.operands.remove(ranges[0])
    catalog, terminal = project_catalog(flags), Terminal()
    return Commits(one_sided_spec(experiment_options(flags), catalog, terminal), catalog, terminal), ranges[0]
