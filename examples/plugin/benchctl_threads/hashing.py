"""Hashes blocks of bytes: one after another on `cpu`, and side by side on `threads`."""

import hashlib
import random
from dataclasses import dataclass
from typing import Any


@dataclass
class Hashing:
    algorithm: str
    blocks: int
    block_bytes: int = 2**18

    def setup(self, backend: Any) -> None:
        chance = random.Random(0)
        self.data = [chance.randbytes(self.block_bytes) for _ in range(self.blocks)]
        self.pool = backend if backend.name == "threads" else None

    def run(self) -> list[Any]:
        if self.pool:
            return [self.pool.submit(hashlib.new, self.algorithm, block) for block in self.data]
        return [hashlib.new(self.algorithm, block) for block in self.data]

    def check(self, output: list[Any]) -> None:
        # With no time to wait, a result that `synchronize` had not waited for would raise.
        hashes = [future.result(timeout=0) for future in output] if self.pool else output
        expected = [getattr(hashlib, self.algorithm)(block).digest() for block in self.data]
        assert [found.digest() for found in hashes] == expected
