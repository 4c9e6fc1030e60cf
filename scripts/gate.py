"""The body of action.yml: measures, reports, and exits as benchctl did."""

import json
import os
import shlex
import subprocess
import sys
from urllib.parse import quote


def main() -> int:
    # The code under test is a stranger's, and has no use for the token.
    token = os.environ.pop("GH_TOKEN", "")
    gate = [f"--a-rev={os.environ['BASE']}", "--fail-on-regression", "--format=markdown"]
    command = [sys.executable, "-P", "-m", "benchctl", "ab", *gate, *shlex.split(os.environ["ARGUMENTS"])]
    done = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8")
    report = (
        done.stdout or f"### benchctl: no verdict\n\nIt exited with code {done.returncode}; see the log.\n"
    )
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as summary:
        summary.write(report)
    if token and (number := os.environ["NUMBER"]):
        try:
            comment(number, f"<!-- benchctl: {quote(os.environ['NAME'])} -->\n", report, token)
        except (OSError, subprocess.CalledProcessError):
            print("::notice::benchctl could not comment, as on a fork's pull request; see the job's summary")
    return done.returncode


def comment(number: str, mark: str, report: str, token: str) -> None:
    """Other actions write as the same user, so a comment is ours only if it also begins with the mark."""

    def gh(*arguments: str, given: str = "") -> str:
        variables = {**os.environ, "GH_TOKEN": token, "GH_REPO": os.environ["GITHUB_REPOSITORY"]}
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
