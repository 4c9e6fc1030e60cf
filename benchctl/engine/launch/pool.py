"""Starts the workers of one experiment, and makes sure that none outlives it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count
from tempfile import TemporaryDirectory

from benchctl.common.reaper import guarding
from benchctl.engine.launch.fork_servers import ForkServers
from benchctl.engine.launch.worker import Worker, marked, new_process
from benchctl.sides.side import Side, WorkerEnv


class WorkerPool:
    def __init__(self, mark: str, folder: str, sides: Sequence[Side]) -> None:
        self._mark, self._serials, self.folder, self.sides = mark, count(), folder, sides
        self.fork_servers = ForkServers(sides, self.new_name)

    def start(self, env: WorkerEnv, has_listing_seed: bool = False, server: int = 0) -> Worker:
        """The worker that lists benchmarks has a fixed hash seed, so that their names are always the same."""
        name = self.new_name()
        if has_listing_seed:
            seed = env.variables.get("PYTHONHASHSEED", os.environ.get("PYTHONHASHSEED", ""))
            env = replace(env, variables={**env.variables, "PYTHONHASHSEED": seed if seed.isdigit() else "0"})
        forked = None if has_listing_seed else self.fork_servers.fork(env, marked(name), server)
        return Worker(forked or new_process(env, name, "worker.serve", "serve"), name, env.secrets)

    def new_name(self) -> str:
        return f"{self._mark}-{next(self._serials)}"


@contextmanager
def worker_pool(sides: Sequence[Side] = (), within: str | None = None) -> Iterator[WorkerPool]:
    """Only the workers of `sides` can be forked."""
    with (
        TemporaryDirectory(prefix="benchctl-", dir=within, ignore_cleanup_errors=True) as folder,
        guarding() as mark,
    ):
        pool = WorkerPool(mark, folder, sides)
        with closing(pool.fork_servers):
            yield pool
