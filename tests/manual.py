"""Reads the manual: its pages, their code blocks, and the commands in those."""

import re
import shlex
import textwrap
from dataclasses import dataclass
from itertools import groupby

from support import ROOT

PAGES = [
    path.relative_to(ROOT).as_posix() for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
]
_BLOCK = re.compile(r"(<!-- not run: .+ -->\s*)?^ *```(\w*)\n((?s:.*?))^ *```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    is_excused: bool

    @property
    def file_name(self):
        named = re.match(r"(?:#|//) ([\w./-]+\.\w+)\n", self.text)
        return named[1] if named and self.language != "sh" else None

    @property
    def lines(self):
        """The shell's lines. In a `console` block, those after a prompt."""
        lines = self.text.replace("\\\n", " ").splitlines()
        if self.language == "console":
            return [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
        is_shell = self.language in ("sh", "bash") or (
            not self.language and self.text.startswith("benchctl ")
        )
        return [line for line in lines if words_of(line)] if is_shell else []


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks_of(page):
    found = _BLOCK.findall(text_of(page))
    return [Block(language, textwrap.dedent(text), bool(mark)) for mark, language, text in found]


def prose_of(page):
    return _BLOCK.sub("", text_of(page))


def words_of(line):
    lexer = shlex.shlex(re.sub(r"(^|\s)#[^'\"]*$|\s\s#.*", "", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    return list(lexer)


def benchctl_calls(line):
    """The arguments of each benchctl in a line, which may have pipes, redirections and variables."""
    parts = [list(part) for _, part in groupby(words_of(line), lambda word: word[:1] in "|&;<>")]
    commands = [[*_after_variables(part)] for part in parts]
    return [words[1:] for words in commands if words and words[0].split("/bin/")[-1] == "benchctl"]


def _after_variables(words):
    return words[next((at for at, word in enumerate(words) if not re.match(r"[A-Z_]+=", word)), len(words)) :]
