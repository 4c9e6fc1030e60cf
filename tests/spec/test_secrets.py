"""A secret reaches the workload, and neither the result nor the output."""

import json

import pytest

from benchctl.spec.secrets import Secrets
from support import BRIEF, QUICK, commit, needs_posix

SECRET = "made-up-secret"
CHECKING = """
import os
def f(dsn="", fails=False):
    given = dsn + os.environ.get("API_TOKEN", "")
    assert "-".join(["made", "up", "secret"]) in given
    if fails: raise ValueError(given)
"""


def everything_from(project, *commands):
    files = [path.read_text() for path in (project.path / "results").rglob("*.*json")]
    return "".join([*files, *(done.stdout + done.stderr for done in commands)])


def test_a_sides_variable_is_hidden_and_a_thread_count_is_not(inline):
    inline.write("bench.py", CHECKING)
    sides = [f"--{side}-env=API_TOKEN={SECRET}" for side in "ab"]
    typed = ("bench.py:f", "fails=false,true", *sides, "--b-env", "OMP_NUM_THREADS=3", *BRIEF, "repeats=2")
    done = inline.benchctl("ab", *typed, "--threshold=0%", "--format", "markdown", code=3)

    assert {trial["status"] for trial in inline.journal("results/a/b")} == {"ok", "failed"}
    assert SECRET not in everything_from(inline, done) and "THREADS=3" in done.stdout
    assert "type the value" in inline.refusal("ab", "bench.py:f", "--a-env", "API_TOKEN=<hidden>")


@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_a_value_from_the_environment_is_hidden_and_read_again_on_resuming(inline, flags):
    inline.write("bench.py", CHECKING)
    env, folder = {"DATABASE": f"db/{SECRET}"}, "results/a/0" if flags else "results/a"
    first = inline.benchctl(
        "run", *flags, "bench.py:f", "dsn=${oc.env:DATABASE}", "repeats=2", *QUICK, env=env
    )
    inline.write(f"{folder}/trials.ndjson", json.dumps(inline.journal(folder)[0]) + "\n")
    inline.write(
        f"{folder}/run.json", (inline.path / folder / "run.json").read_text().replace("true", "false", 1)
    )
    second = inline.benchctl("run", "resume=true", "out=results/a", env=env)

    trials = [(trial["params"]["dsn"], trial["status"]) for trial in inline.journal(folder)]
    assert trials == [("${oc.env:DATABASE}", "ok")] * 2
    assert SECRET not in everything_from(inline, first, second)


@needs_posix("test")
def test_credentials_in_a_command_are_hidden_and_must_be_typed_again_to_resume(inline):
    commands = [f"--cmd=test https://me:{SECRET}-{n}@host != --token={SECRET}" for n in (1, 2)]
    done = inline.benchctl("run", *commands, "repeats=1", *QUICK)

    assert len({trial["params"]["command"] for trial in inline.journal()}) == 2
    assert SECRET not in everything_from(inline, done)
    assert "type the whole command again" in inline.refusal("run", "resume=true", "out=results/a")
    inline.benchctl("run", *commands, "resume=true", "out=results/a")


def test_the_place_of_the_cache_is_not_in_a_traceback(inline, tmp_path):
    commit(inline, "bench.py", "def f(): 1 / 0")
    env = {"BENCHCTL_CACHE_DIR": str(tmp_path / "private-cache")}
    done = inline.benchctl("run", "bench.py:f", "--rev", "main", "repeats=1", *QUICK, env=env, code=3)

    assert '"bench.py"' in inline.journal()[0]["traceback"]
    assert "private-cache" not in everything_from(inline, done)


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("curl -H 'Authorization: Bearer abc.def' x", "curl -H 'Authorization: Bearer <hidden>' x"),
        ("curl -u me:pw x", "curl -u <hidden> x"),
        ("PGPASSWORD=pw psql", "PGPASSWORD=<hidden> psql"),
        ("get --api-key abc", "get --api-key <hidden>"),
        ("pip install git+https://abc123@host/x", "pip install git+https://<hidden>@host/x"),
        ("get 'https://host/x?access_token=abc&n=1'", "get 'https://host/x?access_token=<hidden>&n=1'"),
        ("infer --max-tokens=100 --tokenizer bpe", None),
        ("git clone ssh://git@host/x && sort -u words", None),
        ("get --token $TOKEN --password {word}", None),
    ],
)
def test_only_credentials_are_hidden_in_a_command(command, shown):
    secrets = Secrets()
    secrets.add_from_command(command)
    assert secrets.hide(command) == (shown or command)


LEAKING = """
import os
class Work:
    def __init__(self, fails): self.fails = fails
    def setup(self, backend): print(os.environ["API_TOKEN"], os.environ["SERVER"])
    def run(self):
        if self.fails: raise ConnectionError(os.environ["SERVER"])
    def metrics(self, output): return {os.environ["API_TOKEN"]: 1, "server": os.environ["SERVER"]}
"""


def test_what_a_workload_prints_raises_or_reports_is_scrubbed(inline):
    inline.write("bench.py", LEAKING)
    env = {"API_TOKEN": f"{SECRET}-1", "SERVER": f"db://me:{SECRET}-2@host/table"}
    done = inline.benchctl("run", "bench.py:Work", "fails=false,true", "repeats=1", *QUICK, env=env, code=3)
    inline.benchctl("report", "results/a", "-o", "report.html")

    everything = everything_from(inline, done) + (inline.path / "report.html").read_text(encoding="utf-8")
    assert SECRET not in everything and "@host/table" in everything


@pytest.mark.parametrize(
    ("typed", "code"),
    [
        (["run", "bench.py:f", "repeats=${oc.env:DATABASE}"], 2),
        (["run", "bench.py:f", "dsn=${oc.env:DATABASE}", "--cfg", "job", "--resolve"], 0),
        (["ab", "bench.py:f", "--unknown", f"https://me:{SECRET}@host"], 2),
        (["ab", "bench.py:f", "--a-env", f"API_KEY {SECRET}"], 2),
        (["ab", "bench.py:f", "--a-rev", "main", "--build", f"exit 1 --token={SECRET}"], 2),
    ],
)
def test_a_message_holds_no_secret(inline, typed, code):
    commit(inline, "bench.py", CHECKING)
    done = inline.benchctl(*typed, env={"DATABASE": f"db/{SECRET}"}, code=code)
    assert SECRET not in done.stdout + done.stderr


@needs_posix("test")
@pytest.mark.thorough
def test_a_history_keeps_no_secret_of_a_build_that_failed(inline):
    inline.write("benchmarks.py", "import library\ndef track_cost(): return 1")
    for text in ("pass", "", "pass"):
        commit(inline, "library.py", text)
    build = f"echo $API_TOKEN --password={SECRET}-1; test -s library.py"
    typed = ("benchmarks.py", "main~2..main", "--build", build, "repeats=2", *QUICK)
    done = inline.benchctl("history", *typed, env={"API_TOKEN": f"{SECRET}-2"})

    (path,) = inline.path.rglob("history.json")
    assert any(entry["failure"] for entry in json.loads(path.read_text())["commits"])
    assert SECRET not in everything_from(inline, done)


@pytest.mark.parametrize(
    "text", ["unexpected token: )", "--max-tokens=100", "https://host/a:b@c", "sort -u words"]
)
def test_ordinary_messages_are_left_as_they_are(text):
    assert Secrets().scrub(text) == text


@pytest.mark.parametrize(
    "words", [("list",), ("run", "repeats=1", *QUICK), ("run", "-m", "repeats=1", *QUICK)]
)
def test_what_a_file_prints_while_it_is_listed_is_scrubbed(inline, words):
    inline.write("bench.py", "import os\nprint('got', os.environ['API_TOKEN'])\ndef bench_it(): pass")
    done = inline.benchctl(*words, "bench.py", env={"API_TOKEN": SECRET})
    assert "got " in done.stderr and SECRET not in done.stderr
