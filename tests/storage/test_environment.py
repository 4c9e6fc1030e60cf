from benchctl.storage.environment import capture
from support import git


def test_the_working_directorys_commit_is_stored_where_there_is_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert capture([])["git_commit"] is None
    git(tmp_path, "init", "-q")
    assert capture([])["git_commit"] is None
    git(tmp_path, "commit", "-q", "--no-gpg-sign", "--allow-empty", "-m", "first")
    assert capture([])["git_commit"] == git(tmp_path, "log", "--format=%H").strip()
    monkeypatch.setenv("PATH", "")
    assert capture([])["git_commit"] is None
