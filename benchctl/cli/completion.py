"""`benchctl completion`: scripts for the shells, and the reply to a script's question."""

import re
import shlex
from argparse import Namespace
from contextlib import suppress

from benchctl.cli.candidates import candidates
from benchctl.cli.exit_codes import ExitCode
from benchctl.common.errors import UsageError

# Each hands the line up to the cursor to benchctl, so that a saved script never goes out of date.
_SCRIPTS = {
    "bash": r"""
_benchctl() {
    local reply
    COMPREPLY=()
    while IFS= read -r reply; do
        COMPREPLY+=("${reply%$'\r'}")
    done < <("${1/#\~/$HOME}" --complete bash "${COMP_LINE:0:COMP_POINT}" "$2" 2> /dev/null)
}
complete -o nospace -F _benchctl benchctl
""",
    "zsh": r"""
#compdef benchctl
_benchctl() {
    local line="${words[1,CURRENT-1]} $QIPREFIX$PREFIX"
    local -a replies=(${(f)"$(${(Q)~words[1]} --complete zsh "$line" 2> /dev/null)"})
    (( $#replies )) || return 1
    compadd -U -Q -S '' -- ${(M)replies:#*[=/:]}
    compadd -U -Q -- ${replies:#*[=/:]}
    return 0
}
if [[ $funcstack[1] == _benchctl ]]; then
    _benchctl "$@"
else
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
    compdef _benchctl benchctl
fi
""",
    "fish": r"""
function __benchctl_complete
    set -l program (string replace -r '^~' $HOME -- (commandline -opc)[1])
    $program --complete fish (commandline -pc | string collect) 2> /dev/null
end
complete -c benchctl -f -a '(__benchctl_complete)'
""",
}
_UNFINISHED = ("=", "/", ":")
_CURSOR = "\0"


def main(flags: Namespace) -> int:
    print(_SCRIPTS[flags.shell].strip())
    return ExitCode.DONE


def print_candidates(shell: str, line: str, replaced: str | None) -> None:
    """`replaced` is the end of the word that bash will replace: it breaks words at = and :."""
    (*earlier, word), open_quote = _words(line)
    while earlier and re.match(r"\w+=", earlier[0]):  # Variables may be set before the program's name.
        del earlier[0]
    offered: list[str] = []
    with suppress(UsageError):
        offered = candidates(earlier[1:], word)
    kept = 0 if replaced is None else len(word) - len(replaced if open_quote else _words(replaced)[0][-1])
    for candidate in filter(str.isprintable, offered):
        text = candidate[kept:] if open_quote or shell == "fish" else _escaped(candidate[kept:])
        needs_space = shell == "bash" and not open_quote and not candidate.endswith(_UNFINISHED)
        if not (open_quote and set(candidate) & set("\"'$`\\!")):  # These could end the quote, or act in it.
            print(text + " " * needs_space)


def _words(line: str) -> tuple[list[str], str]:
    """Returns the words, of which the last is under the cursor and may be empty, and any open quote."""
    for quote in ("", "'", '"'):
        with suppress(ValueError):
            *earlier, last = shlex.split(line + _CURSOR + quote)
            return [*earlier, last.removesuffix(_CURSOR)], quote
    return [""], ""


def _escaped(text: str) -> str:
    home = "~/" if text.startswith("~/") else ""
    return home + re.sub(r"[^\w@%+=:,./-]", r"\\\g<0>", text.removeprefix(home))
