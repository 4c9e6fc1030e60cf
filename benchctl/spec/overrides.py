"""An override, parsed once. Reading stored ones needs no Hydra."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

LAUNCHER_KEY = "hydra/launcher"
_GRID = "suite.grid."


@dataclass(frozen=True)
class Override:
    key: str
    value: str | None
    """The value is in Hydra's grammar, and is None without an equals sign, as in `~key`."""
    prefix: str = ""
    """The prefix is Hydra's `+`, `++` or `~`."""

    @classmethod
    def parse(cls, word: str) -> Self:
        head, equals, value = word.partition("=")
        key = head.lstrip("+~")
        return cls(key, value if equals else None, head[: len(head) - len(key)])

    @classmethod
    def of_text(cls, key: str, text: str, prefix: str = "") -> Self:
        return cls(key, literal(text), prefix)

    def __str__(self) -> str:
        return f"{self.prefix}{self.key}{'' if self.value is None else f'={self.value}'}"

    @property
    def text(self) -> str:
        return unquoted(self.value or "")

    @property
    def axis(self) -> str | None:
        return self.key.removeprefix(_GRID) if self.key.startswith(_GRID) else None

    @property
    def is_of_launcher(self) -> bool:
        return self.key.startswith((LAUNCHER_KEY, "hydra.launcher."))


def parsed(words: Iterable[str]) -> list[Override]:
    return list(map(Override.parse, words))


def last_value(overrides: Iterable[Override], key: str) -> str | None:
    return {override.key: override.value for override in overrides}.get(key)


def literal(text: str) -> str:
    """Returns `text` as an override's value, safe from both the grammar and interpolation."""
    escaped = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return "'" + re.sub(r"(\\*)('|\Z)", lambda match: 2 * match[1] + "\\'" * len(match[2]), escaped) + "'"


def unquoted(value: str) -> str:
    """Undoes `literal`. A value without quotes is returned as it is."""
    if not (len(value) > 2 and value[0] == value[-1] and value[0] in "'\""):
        return value
    text = re.sub(r"(\\*)\1(?:\\(')|\Z)", lambda match: match[1] + (match[2] or ""), value[1:-1])
    return re.sub(r"(\\*)\1\\\$\{", r"\1${", text)
