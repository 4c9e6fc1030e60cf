"""What is offered, and what Tab then does in the real shells."""

import os
import select
import shutil
import subprocess
import sys
import sysconfig
import time

import pytest

from support import PLAIN_WORK, commit, lacking


@pytest.fixture
def folder(inline):
    inline.suite(
        PLAIN_WORK,
        grid={"x": [10, 20], "shape": None},
        sizes={"small": {"shape": "wide"}},
        backends=["cpu", "numpy"],
    )
    inline.write("bench.py", "open('imported', 'w')\ndef older(count): pass\ndef _helper(): pass")
    inline.write("other/suite/elsewhere.yaml", "grid: [")
    inline.write("my results/a $b/run.json", "")
    return inline


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("co", ["compare", "completion"]),
        ("TOKEN=1 benchctl ne", ["new"]),
        ("run suite=d", ["suite=demo"]),
        ("run --config-dir other suite=e", ["suite=elsewhere"]),
        ("run --config-dir other suite=elsewhere suite.", []),
        ("run --config-dir nowhere suite=", []),
        ("run suite=demo suite.", ["suite.grid.shape=", "suite.grid.x="]),
        ("run suite=demo suite.grid.x=10,", ["suite.grid.x=10,20"]),
        ("run suite=demo suite.grid.shape=", ["suite.grid.shape=wide"]),
        ("run suite=demo backend=", ["backend=cpu", "backend=numpy"]),
        ("run suite=demo rep", ["repeats="]),
        ("run be", ["bench.py:"]),
        ("run bench.py:", ["bench.py:older"]),
        ("run bench.py:older co", ["count="]),
        ("ab bench.py:older be", ["bench.py:"]),
        ("ab suite=demo --a timer=d", ["timer=device"]),
        ("ab --a-", ["--a-env", "--a-python", "--a-rev", "--a-with"]),
        ("compare --strict my", ["my results/"]),
        ("compare --threshold ", []),
        ("show --format=j", ["--format=json"]),
        ("show 'my res", ["my results/"]),
        ("completion ", ["bash", "fish", "zsh"]),
        ("nonsense --", []),
    ],
)
def test_what_is_offered(folder, line, offered):
    done = folder.benchctl("--complete", "fish", line if "benchctl" in line else f"benchctl {line}")
    assert (done.stdout.splitlines(), done.stderr) == (offered, "")
    assert "imported" not in folder.files()


def test_revisions_are_offered(folder):
    commit(folder, "README", "")
    assert folder.benchctl("--complete", "fish", "benchctl ab --a-rev ").stdout == "HEAD\nmain\n"


# Each turns completion on as the manual says, and makes Ctrl-T append the line being edited to a file.
SHELLS = {
    "bash": (
        ["--norc", "--noprofile"],
        """eval "$(benchctl completion bash)"; bind -x '"\\C-t": echo "$READLINE_LINE" >> ~/lines'""",
    ),
    "zsh": (
        ["-f"],
        """eval "$(benchctl completion zsh)"; keep() { print -r -- $BUFFER >> ~/lines }; """
        "zle -N keep; bindkey -e; bindkey '^T' keep",
    ),
    "fish": (
        ["--no-config"],
        "benchctl completion fish | source; set fish_autosuggestion_enabled 0; "
        "bind \\ct 'commandline >> ~/lines'",
    ),
}
TYPED = {
    "run suite=de\tsuite.grid.sh\t": "run suite=demo suite.grid.shape=",
    "ab bench.py:o\t": "ab bench.py:older ",
    "show ~/project/my\t\t": "show ~/project/my\\ results/a\\ \\$b/",
}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(folder, tmp_path, shell):
    if not shutil.which(shell):
        lacking(shell)
    if shell == "bash" and subprocess.run(["bash", "-c", "((BASH_VERSINFO > 3))"]).returncode:
        pytest.skip("bash 3 does not tell a key binding the line")
    flags, start_up = SHELLS[shell]
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    env = {"PATH": path, "HOME": str(tmp_path), "TERM": "dumb", "LANG": "C.UTF-8"}
    (tmp_path / ".local/share/fish/generated_completions").mkdir(
        parents=True
    )  # Or fish reads every man page.
    ours, theirs = os.openpty()
    in_terminal = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", in_terminal, shell, *flags, "-i"]
    with subprocess.Popen(command, cwd=folder.path, env=env, stdin=theirs) as process:
        try:
            _type(ours, f"{start_up}; echo on > ~/lines\n", tmp_path / "lines", 1)
            for count, keys in enumerate(TYPED, start=2):
                lines = _type(ours, f"\x15benchctl {keys}\x14", tmp_path / "lines", count)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    assert lines[1:] == [f"benchctl {line}" for line in TYPED.values()]


def _type(terminal, keys, file, line_count):
    """Types once the shell is editing a line, and waits until the file has that many lines."""
    import termios

    screen, deadline = b"", time.monotonic() + 60
    while len(lines := file.read_text().splitlines() if file.exists() else []) < line_count:
        assert time.monotonic() < deadline, screen.decode(errors="replace")
        if select.select([terminal], [], [], 0.05)[0]:
            screen += os.read(terminal, 4096)
        elif keys and not termios.tcgetattr(terminal)[3] & termios.ICANON:
            keys = keys[os.write(terminal, keys.encode()) :]
    return lines
