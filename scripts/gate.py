"""The body of action.yml: measures, reports, and exits as benchctl did. Its argument is the job's Python."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from benchctl.cli.exit_codes import ExitCode
from benchctl.common.errors import UsageError
from benchctl.sides.git import run_git
from benchctl.sides.interpreters import find_project_python
from benchctl.spec.project_config import find_project_config


def main() -> int:
    # The code under test is a stranger's, and has no use for the token.
    token = os.environ.pop("GH_TOKEN", "")
    pull_request = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()).get("pull_request")
    try:
        code, report = measure(os.environ["BASE"] or baseline(pull_request))
    except UsageError as error:
        print(f"error: {error}", file=sys.stderr)
        code, report = ExitCode.BAD_INPUT, ""
    report = report or f"### benchctl: no verdict\n\nIt exited with code {code:d}; see the log.\n"
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as summary:
        summary.write(report)
    if token and pull_request:
        mark = f"<!-- benchctl: {quote(os.environ['NAME'])} -->\n"
        try:
            comment(str(pull_request["number"]), mark, report, token)
        except (OSError, subprocess.CalledProcessError):
            print("::notice::benchctl could not comment, as on a fork's pull request; see the job's summary")
    return code


def baseline(pull_request: dict[str, Any] | None) -> str:
    """A job may have checked out the merge commit, the pull request's head, or neither."""
    if not pull_request:
        return "HEAD~1"
    head, here = pull_request["head"]["sha"], Path.cwd()
    if run_git(here, "rev-parse", "HEAD") == head:
        return f"{pull_request['base']['sha']}..."
    # The commit's own text names its parents, even those that a shallow clone lacks.
    header = run_git(here, "cat-file", "commit", "HEAD").partition("\n\n")[0]
    if [line.split()[1] for line in header.splitlines() if line.startswith("parent ")][1:] == [head]:
        return "HEAD~1"
    raise UsageError(
        "the checkout is neither the pull request's head nor its merge commit, as by default under "
        f"pull_request_target; check out refs/pull/{pull_request['number']}/merge, or set the input base"
    )


def measure(base: str) -> tuple[int, str]:
    flags = [f"--a-rev={base}", "--fail-on-regression", "--format=markdown"]
    # A job often installs its dependencies straight into the Python that it has set up.
    if not (find_project_python() or "python" in find_project_config().settings):
        flags.append(f"--python={sys.argv[1]}")
    command = [sys.executable, "-I", "-m", "benchctl", "ab", *flags, *shlex.split(os.environ["ARGUMENTS"])]
    done = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8")
    return done.returncode, done.stdout


def comment(number: str, mark: str, report: str, token: str) -> None:
    """Other actions write as the same user, so a comment is ours only if it also begins with the mark."""
    # gh takes the token for GitHub Enterprise Server from a variable of its own.
    variables = os.environ | {
        "GH_HOST": urlsplit(os.environ["GITHUB_SERVER_URL"]).netloc,
        "GH_REPO": os.environ["GITHUB_REPOSITORY"],
        "GH_TOKEN": token,
        "GH_ENTERPRISE_TOKEN": token,
    }

    def gh(*arguments: str, given: str = "") -> str:
        return subprocess.check_output(["gh", *arguments], input=given, env=variables, encoding="utf-8")

    comments = json.loads(gh("pr", "view", number, "--json", "comments"))["comments"]
    own = [found["url"] for found in comments if found["viewerDidAuthor"] and found["body"].startswith(mark)]
    method, path = (
        ("PATCH", f"comments/{own[-1].rpartition('-')[2]}") if own else ("POST", f"{number}/comments")
    )
    body = json.dumps({"body": mark + report})
    gh("api", "--method", method, f"repos/{{owner}}/{{repo}}/issues/{path}", "--input", "-", given=body)


if __name__ == "__main__":
    sys.exit(main())
