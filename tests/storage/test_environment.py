import subprocess

from benchctl.storage.environment import capture


def test_the_working_directorys_commit_is_stored_where_there_is_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert capture([])["git_commit"] is None
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "commit.gpgsign=false"]
    subprocess.run([*git, "init", "-q"], check=True)
    assert capture([])["git_commit"] is None
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "first"], check=True)
    assert (
        capture([])["git_commit"] == subprocess.check_output([*git, "log", "--format=%H"], text=True).strip()
    )
    monkeypatch.setenv("PATH", "")
    assert capture([])["git_commit"] is None
