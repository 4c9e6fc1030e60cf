"""Dependencies follow the revision, and the project's environment is only read."""

import pytest

from projects import ONCE, Environment, commit_all, message_of, pyproject, returned, wheel
from support import git, kinds

FILES = {
    "src/pkg/__init__.py": "from dep import VERSION",
    "benchmarks/b.py": "import pkg\ndef bench_it(): return pkg.VERSION",
    "pyproject.toml": pyproject(dependencies=["dep"]),
}
PYPI = 'source = { registry = "https://pypi.org/simple" }'
PINNING = {
    "pyproject.toml": pyproject(dependencies=["dep==VERSION"]),
    "requirements.txt": "dep==VERSION  # Pinned.",
    "requirements-dev.txt": "Dep == VERSION ; python_version >= '3'",
    "uv.lock": f'version = 1\n[[package]]\nname = "dep"\nversion = "VERSION"\n{PYPI}',
    "poetry.lock": '[[package]]\nname = "dep"\nversion = "VERSION"',
    "pylock.toml": 'lock-version = "1.0"\n[[packages]]\nname = "dep"\nversion = "VERSION"',
}


@pytest.mark.parametrize(("file", "tool"), [*((file, "pip") for file in PINNING), ("uv.lock", "uv")])
def test_each_side_gets_the_version_that_it_pins(inline, tmp_path, file, tool):
    wheel(tmp_path / "wheels", "inner", 1, "ONE = 1")
    wheel(tmp_path / "wheels", "dep", 1, "from inner import ONE as VERSION", requires=["inner"])
    newer = wheel(tmp_path / "wheels", "dep", 2, "VERSION = 2")
    commit_all(inline, {**FILES, file: PINNING[file].replace("VERSION", "1")})
    inline.write(file, PINNING[file].replace("VERSION", "2"))
    environment = Environment(inline.path / ".venv", tool).install(newer)
    before = environment.contents()
    by_name, document = returned(inline)
    assert by_name == {"bench_it": "output is 1 against 2"}
    assert "dep is 1 in A and 2 in B" in message_of(document, "own_dependency")
    assert environment.contents() == before


def test_a_pin_that_the_revisions_share_installs_nothing(inline, tmp_path):
    commit_all(inline, {**FILES, "requirements.txt": "dep==1"})
    Environment(inline.path / ".venv").install(wheel(tmp_path / "elsewhere", "dep", 2, "VERSION = 2"))
    assert "installing" not in inline.benchctl("ab", *ONCE).stderr


def test_a_version_that_cannot_be_installed_gives_no_verdict(inline, tmp_path):
    commit_all(inline, {**FILES, "requirements.txt": "dep==1"})
    inline.write("requirements.txt", "dep==2")
    Environment(inline.path / ".venv").install(wheel(tmp_path / "wheels", "dep", 2, "VERSION = 2"))
    done = inline.benchctl("ab", *ONCE, code=2)
    assert "installing dep==1 failed for A" in done.stderr and not done.stdout


@pytest.mark.parametrize(
    ("files", "lacking"),
    [
        (FILES, "dep"),
        ({"pyproject.toml": pyproject(), "benchmarks/test_b.py": "def test_b(benchmark): pass"}, "pytest"),
    ],
)
def test_what_the_environment_lacks_is_named_before_any_build(inline, files, lacking):
    commit_all(inline, files)
    Environment(inline.path / ".venv", "uv", has_tools=False)
    said = inline.benchctl("ab", code=2).stderr
    assert said.startswith("error: ") and said.endswith(
        f"uv pip install --python .venv/bin/python {lacking}\n"
    )


@pytest.mark.parametrize("spelling", ["{path}", "{url}", "git+{url}@main"])
def test_a_package_that_may_change_is_installed_as_it_is_now(inline, tmp_path, monkeypatch, spelling):
    monkeypatch.setenv("PIP_NO_BUILD_ISOLATION", "0")
    other = type(inline)(tmp_path / "other")
    commit_all(other, {"pyproject.toml": pyproject("dep"), "dep.py": "VERSION = 1"})
    inline.write("b.py", "import dep\ndef bench_it(): return dep.VERSION")
    requirement = spelling.format(path=other.path, url=other.path.as_uri())
    sides = ("b.py", "--a-with", requirement, "--b-with", wheel(tmp_path / "wheels", "dep", 9, "VERSION = 9"))
    assert returned(inline, *sides)[0] == {"bench_it": "output is 1 against 9"}
    commit_all(other, {"dep.py": "VERSION = 22"})
    assert returned(inline, *sides)[0] == {"bench_it": "output is 22 against 9"}


def test_gits_settings_in_the_environment_reach_the_installer(inline, tmp_path, monkeypatch):
    other = type(inline)(tmp_path / "other")
    commit_all(other, {"pyproject.toml": pyproject("dep"), "dep.py": "VERSION = 1"})
    variables = {
        "PIP_NO_BUILD_ISOLATION": "0",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{tmp_path.as_uri()}/.insteadOf",
        "GIT_CONFIG_VALUE_0": f"{tmp_path.as_uri()}/alias/",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    inline.write(
        "b.py", "def bench_it():\n    try: import dep\n    except ImportError: return 0\n    return 1"
    )
    by_name, _ = returned(inline, "b.py", "--a-with", f"git+{tmp_path.as_uri()}/alias/other")
    assert by_name == {"bench_it": "output is 1 against 0"}


def test_a_build_may_update_its_submodules(inline, tmp_path):
    inner = type(inline)(tmp_path / "inner")
    commit_all(inner, {"__init__.py": "VERSION = 1"})
    commit_all(inline, {"benchmarks/b.py": "import dep\ndef bench_it(): return dep.VERSION"})
    git(inline.path, "submodule", "add", "-q", inner.path, "dep")
    commit_all(inline, {})
    build = "git -c protocol.file.allow=always submodule update --init --recursive"
    assert returned(inline, "--all", "--build", build)[0] == {"bench_it": "equal"}


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("requirements.txt", "dep{}"),
        ("dev-requirements.txt", "dep{}"),
        ("benchmarks/requirements.txt", "dep{}"),
        ("pyproject.toml", '[project]\nname = "app"\ndependencies = ["dep{}"]\n[tool.uv]\npackage = false'),
        ("pyproject.toml", '[dependency-groups]\nbench = ["dep{}"]'),
    ],
)
def test_a_range_is_followed_without_a_package_and_a_stale_pin_is_not(inline, tmp_path, file, text):
    wheel(tmp_path / "wheels", "dep", 1, "VERSION = 1")
    files = {"pkg.py": "from dep import VERSION", "benchmarks/b.py": FILES["benchmarks/b.py"]}
    stale = {"requirements-docs.txt": "dep==1"} if "[project]" in text else {}
    commit_all(inline, {**files, **stale, file: text.format("<2")})
    inline.write(file, text.format(">=2"))
    Environment(inline.path / ".venv").install(wheel(tmp_path / "wheels", "dep", 2, "VERSION = 2"))
    assert returned(inline)[0] == {"bench_it": "output is 1 against 2"}


def test_a_requirement_that_the_branch_has_removed_is_installed_for_the_baseline(inline, tmp_path):
    wheel(tmp_path / "wheels", "dep", 1, "VERSION = 1")
    files = {"pkg.py": "from dep import VERSION", "benchmarks/b.py": FILES["benchmarks/b.py"]}
    commit_all(inline, {**files, "requirements.txt": "dep==1"})
    inline.write("requirements.txt", "")
    inline.write("pkg.py", "VERSION = 2")
    assert returned(inline)[0] == {"bench_it": "output is 1 against 2"}


@pytest.mark.parametrize(
    ("file", "kind"),
    [("requirements.txt", "undeclared_dependency"), ("environment.yml", "unread_dependencies")],
)
def test_a_change_of_dependencies_that_was_not_followed_is_never_the_same(inline, tmp_path, file, kind):
    commit_all(
        inline,
        {"pkg.py": "from dep import VERSION", "benchmarks/b.py": FILES["benchmarks/b.py"], file: "dep"},
    )
    inline.write(file, "")
    Environment(inline.path / ".venv").install(wheel(tmp_path / "wheels", "dep", 1, "VERSION = 1"))
    document = inline.json("ab", "--threshold", "1000%")
    assert kind in kinds(document) and document["counts"] == {"unclear": 1}


def test_a_package_that_does_not_go_with_a_sides_own_gives_no_verdict(inline, tmp_path):
    wheel(tmp_path / "wheels", "low", 1, "")
    commit_all(inline, {**FILES, "requirements.txt": "dep\nlow<2"})
    inline.write("requirements.txt", "dep\nlow>=2")
    newer = [
        wheel(tmp_path / "wheels", "low", 2, ""),
        wheel(tmp_path / "wheels", "dep", 1, "VERSION = 1", ["low>=2"]),
    ]
    Environment(inline.path / ".venv").install(*newer)
    assert "your environment's dep 1 needs low>=2" in inline.benchctl("ab", *ONCE, code=2).stderr
