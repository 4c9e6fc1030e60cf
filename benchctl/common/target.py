"""What is to be measured, as it is named. A worker imports this too, so it is no dataclass."""

from __future__ import annotations

import os

HANDED_OVER = "<python>"
"""Stands for the module of a target that a program has handed over, as a lambda is."""
BENCHMARKS, COMMAND = "<found>:benchmarks", "<program>:command"
"""The targets that files of benchmarks and --cmd stand for. The suite's other keys say the rest."""


class Target(str):
    """`package.module.Name`, `package.module:Name` or `folder/file.py:Name`."""

    def __init__(self, text: str) -> None:
        self.place, _, self.name = text.rpartition(":" if ":" in text else ".")
        self.is_file = ":" in text and self.place.endswith(".py")
        self.is_handed_over = self.place == HANDED_OVER
        self.is_command = text == COMMAND

    @property
    def suite_name(self) -> str:
        """Without the folder, so that results pair up wherever the command was typed."""
        if self.place.startswith("<"):
            return self.name
        return f"{os.path.basename(self.place)}:{self.name}" if self.is_file else str(self)
