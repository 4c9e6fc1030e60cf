"""What `bisect` and `history` take alike."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from benchctl.cli.ab import timing_of
from benchctl.cli.compare import criteria_of
from benchctl.cli.words import words_of
from benchctl.commands.commits import Commits
from benchctl.common.errors import UsageError
from benchctl.sides.ancestry import is_range
from benchctl.sides.snapshots import Making
from benchctl.spec.catalog import find_catalog
from benchctl.spec.hydra_app import hydra_app
from benchctl.views.progress import Terminal


@contextmanager
def commits_of(options: Namespace) -> Iterator[tuple[Commits, str]]:
    """And the range, as it was typed."""
    if len(ranges := list(filter(is_range, options.overrides))) != 1:
        raise UsageError("name one range of commits, as in v1.0..main")
    options.overrides.remove(ranges[0])
    words, making = words_of(options), Making(options.build, options.benchmarks_from)
    with hydra_app(find_catalog(options.config_dir)) as app:
        yield Commits(app, words, making, timing_of(options), criteria_of(options), Terminal()), ranges[0]
