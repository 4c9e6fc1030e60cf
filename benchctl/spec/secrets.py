"""Keeps passwords, tokens and other values from the environment out of whatever is stored or printed."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

HIDDEN = "<hidden"
"""The placeholder for a typed secret begins with this."""

_SECRET_NAME = re.compile(
    r"(.*_)?(\w*TOKEN|SECRETS?|\w*PASS(WORD|WD|PHRASE)?|PWD?|\w*KEY|CREDENTIALS?|AUTH|DSN)(_.*)?",
    re.IGNORECASE,
)
# These variables steer interpreters, compilers and thread pools, so a reader needs to see their values.
_SETTING_NAME = re.compile(
    r"(PYTHON|OMP_|MKL_|KMP_|OPENBLAS_|NUMBA_|CUDA_|XLA_|MALLOC_|LD_)\w*|\w*(FLAGS|PATH|_THREADS)|CC|CXX"
)
_WORKING_DIRECTORY = "PWD"
# A shorter value, such as `fast` or `float16`, is taken for a setting unless its name says otherwise.
_SHORTEST_SECRET = 8
_IN_URL = re.compile(
    r"://([^/\s:@]*:[^/\s]+)@|https?://([^/\s:@]+)@|[?&](?:\w*token|password|sig)=([^&\s'\"]+)"
)
_IN_COMMAND = re.compile(
    r"""(?:(?:token|secret|password|passwd|api[_-]?key)(?:=|:\s*)|--[\w-]*(?:token|secret|password|api-key)\s+
        |\bBearer\s+|Authorization:\s*(?:Basic|Token)\s+|\s(?:-u|--user)[\s=]+(?=\S+:))
        ['"]?([^\s'"${][^\s'"&]*)""",
    re.IGNORECASE | re.VERBOSE,
)
# Prose can hold `token: ` too, so of the forms in a command only these count in an error's message.
_IN_PROSE = re.compile(
    r"""(?:(?:token|secret|password|passwd|api[_-]?key)=|--[\w-]*(?:token|secret|password|api-key)\s+
        |Authorization:\s*(?:Basic|Token|Bearer)\s+|\s(?:-u|--user)[\s=]+(?=\S+:\S))
        ['"]?([^\s'"${<][^\s'"&]*)""",
    re.IGNORECASE | re.VERBOSE,
)
_INTERPOLATION = re.compile(r"oc\.env:\s*(\w+)")


class Secrets:
    """Each secret is found once, where it enters, and is then replaced wherever it turns up."""

    def __init__(self) -> None:
        self._placeholders: dict[str, str] = {}
        for name, value in os.environ.items():
            if _SECRET_NAME.fullmatch(name) and name != _WORKING_DIRECTORY and len(value) >= _SHORTEST_SECRET:
                self.add(value, f"${{oc.env:{name}}}")

    def add(self, value: str, placeholder: str | None = None) -> None:
        """Typed secrets are numbered, so that two cases which differ only in a secret stay apart."""
        count = sum(known.startswith(HIDDEN) for known in self._placeholders.values())
        numbered = f"{HIDDEN}-{count + 1}>" if count else f"{HIDDEN}>"
        self._placeholders.setdefault(value, numbered if placeholder is None else placeholder)

    def add_interpolated(self, names: Iterable[str]) -> None:
        """These are the variables that a config reads, and a resumed run reads them again."""
        for name in names:
            if _is_secret(name, value := os.environ.get(name, "")):
                self.add(value, f"${{oc.env:{name}}}")

    def add_variables(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            self.add_from_text(value)
            if _is_secret(name, value):
                self.add(f"{name}={value}", f"{name}={HIDDEN}>")
                if len(value) >= _SHORTEST_SECRET:
                    self.add(value)

    def add_from_text(self, text: str) -> None:
        for match in _IN_URL.finditer(text):
            self.add(match[match.lastindex or 0])

    def add_from_command(self, command: str) -> None:
        self.add_from_text(command)
        for match in _IN_COMMAND.finditer(command):
            self.add(match[1])

    def hide(self, value: Any) -> Any:
        """Returns a copy of some text, or of JSON values that hold text."""
        if isinstance(value, str):
            return self._hide_in_text(value)
        if isinstance(value, Mapping):
            return {key: self.hide(item) for key, item in value.items()}
        return [self.hide(item) for item in value] if isinstance(value, list | tuple) else value

    def scrub(self, value: Any) -> Any:
        """Hides also what merely looks like credentials, in text that a workload or a tool has written.

        Two such values become the same, so this is not for what tells cases apart.
        """
        if isinstance(value, str):
            text = self._hide_in_text(value)
            for pattern in (_IN_URL, _IN_PROSE):
                text = pattern.sub(_without_credentials, text)
            return text
        if isinstance(value, Mapping):
            return {self._hide_in_text(str(key)): self.scrub(item) for key, item in value.items()}
        return [self.scrub(item) for item in value] if isinstance(value, list | tuple) else value

    def _hide_in_text(self, text: str) -> str:
        present = sorted((secret for secret in self._placeholders if secret in text), key=len, reverse=True)
        if not present:
            return text
        # A short secret is replaced only as a whole word, since its letters may occur in others by chance.
        patterns = (
            re.escape(secret) if len(secret) >= _SHORTEST_SECRET else rf"(?<!\w){re.escape(secret)}(?!\w)"
            for secret in present
        )
        return re.sub("|".join(patterns), lambda match: self._placeholders[match[0]], text)


def secrets_in(arguments: Iterable[str]) -> Secrets:
    """Returns what can be known from a command's words alone, for an error that comes before the spec."""
    secrets = Secrets()
    secrets.add_interpolated(name for word in arguments for name in _INTERPOLATION.findall(word))
    return secrets


def _without_credentials(match: re.Match[str]) -> str:
    start, end = (position - match.start() for position in match.span(match.lastindex or 0))
    is_hidden_already = HIDDEN in match[0] or "${" in match[0]
    return match[0] if is_hidden_already else f"{match[0][:start]}{HIDDEN}>{match[0][end:]}"


def _is_secret(name: str, value: str) -> bool:
    if _SECRET_NAME.fullmatch(name):
        return bool(value)
    return len(value) >= _SHORTEST_SECRET and not _SETTING_NAME.fullmatch(name)
