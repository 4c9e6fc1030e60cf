"""The entry point: picks the command, and turns what goes wrong into an exit code."""

import errno
import io
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from importlib import import_module
from typing import Any, TextIO

import benchctl
from benchctl.cli.exit_codes import ExitCode
from benchctl.cli.parsers import COMMANDS
from benchctl.common.errors import UsageError, unknown

# On Windows a pipe would get a code page of 256 characters, and a closed one is an "invalid argument".
_ON_WINDOWS = sys.platform == "win32"


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # A name that the locale cannot spell must not end a run.
            stream.reconfigure(encoding="utf-8" if _ON_WINDOWS else None, errors="backslashreplace")
    words = list(sys.argv[1:] if arguments is None else arguments)
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with redirect_stdout(_Output(sys.stdout)) as output:
            code = _dispatch(words)
            output.flush()
        return code
    except UsageError as error:
        _say(f"error: {error}", words)
        return ExitCode.BAD_INPUT
    except KeyboardInterrupt:
        _say("interrupted")
        return ExitCode.INTERRUPTED
    except BrokenPipeError:  # The reader has gone, as under `| head`.
        return ExitCode.OUTPUT_CLOSED
    except Exception:
        _say(f"{traceback.format_exc()}error: this is a fault in benchctl itself; please report it", words)
        return ExitCode.OWN_FAULT
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


class _Output:
    """A failure of standard output is the user's to mend. Python has None in place of a closed one."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream or io.StringIO(), name)

    def write(self, text: str) -> int:
        if self._stream is None:
            raise UsageError("cannot write to standard output: it is closed")
        return int(self._guarded(self._stream.write, text))

    def flush(self) -> None:
        if self._stream:
            self._guarded(self._stream.flush)

    def _guarded(self, action: Callable[..., Any], *arguments: str) -> Any:
        try:
            return action(*arguments)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python would complain again at its exit.
            if error.errno == errno.EPIPE or (_ON_WINDOWS and error.errno == errno.EINVAL):
                raise BrokenPipeError from error
            raise UsageError(f"cannot write to standard output: {error.strerror}") from error


def _say(message: str, words: Sequence[str] = ()) -> None:
    from benchctl.spec.secrets import secrets_in
    from benchctl.views import progress  # That module loads rich, which would double the wait after a Tab.

    progress.say(secrets_in(words).hide(message))


def _dispatch(arguments: list[str]) -> int:
    match arguments:
        case []:
            _say(_usage())
            return ExitCode.BAD_INPUT
        case ["-h" | "--help" | "help"]:
            print(_usage())
        case ["--version"]:
            print(f"benchctl {benchctl.__version__}")
        case ["--complete", shell, line, *replaced]:  # Completion scripts call this, and users save them.
            from benchctl.cli.completion import print_candidates

            print_candidates(shell, line, replaced[0] if replaced else None)
        case [name, *rest] if name in COMMANDS:
            from benchctl.cli.configured import parse_flags

            flags = parse_flags(name, rest)
            # A command is imported only when it is called: loading Hydra takes longer than `show` does.
            return int(import_module(f"benchctl.cli.{COMMANDS[name].module}").main(flags))
        case _:
            raise unknown("command", arguments[0], COMMANDS)
    return ExitCode.DONE


def _usage() -> str:
    commands = "\n".join(f"  {name:12}{command.purpose}" for name, command in COMMANDS.items())
    examples = "Try: benchctl ab bench.py:old bench.py:new\n or: benchctl run suite=kmeans"
    return f"usage: benchctl COMMAND [--help]\n\n{commands}\n\n{examples}"
