"""An override, parsed once. Reading stored ones needs no Hydra."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

TARGET_KEY = "suite._target_"
LAUNCHER_KEY = "hydra/launcher"
_GRID = "suite.grid."


@dataclass(frozen=True)
class Override:
    key: str
    value: str | None
    """In Hydra's grammar. None without an equals sign, as in `~key`."""
    prefix: str = ""
    """Hydra's `+`, `++` or `~`."""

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
        """The value, without the quotes that `literal` gave it."""
        value = self.value or ""
        is_quoted = len(value) > 2 and value[0] == value[-1] and value[0] in "'\""
        return value[1:-1].replace("\\'", "'") if is_quoted else value

    @property
    def axis(self) -> str | None:
        return self.key.removeprefix(_GRID) if self.key.startswith(_GRID) else None

    @property
    def subject(self) -> str:
        """A target and a suite take each other's place."""
        return "suite" if self.key == TARGET_KEY else self.key

    @property
    def is_of_launcher(self) -> bool:
        return self.key.startswith((LAUNCHER_KEY, "hydra.launcher."))


def parsed(words: Iterable[str]) -> list[Override]:
    return list(map(Override.parse, words))


def last_value(overrides: Iterable[Override], key: str) -> str | None:
    return {override.key: override.value for override in overrides}.get(key)


def literal(text: str) -> str:
    """`text` as an override's value, safe from both the grammar and interpolation."""
    escaped = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return "'" + re.sub(r"(\\*)('|\Z)", lambda found: 2 * found[1] + "\\'" * len(found[2]), escaped) + "'"
