"""However the repository's code is installed, a side and its children reach only their own."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from benchctl.sides.environments import Layers
from benchctl.sides.interpreters import interpreter_at
from benchctl.sides.project_environment import ProjectEnvironment
from projects import ONCE, UV, Environment, commit_all, pyproject, returned
from support import git, outputs

BY_EVERY_WAY = """
    import subprocess, sys
    from {package} import VERSION

    def printed(*command): return int(subprocess.check_output(command))
    def bench_worker(): return VERSION
    def bench_child(): return printed(sys.executable, "-I", "-c", "import {package} as p; print(p.VERSION)")
    def bench_script(): return printed("show-version")
"""
SCRIPT = '[project.scripts]\nshow-version = "{package}:main"\n'
LIBRARY = "VERSION = {}\ndef main(): print(VERSION)"
ALL_DIFFER = dict.fromkeys(["bench_worker", "bench_child", "bench_script"], "output is 1 against 2")


def test_a_member_of_a_uv_workspace(inline):
    root = '[project]\nname = "root"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["core"]\n'
    root += '[tool.uv.workspace]\nmembers = ["packages/*"]\n[tool.uv.sources]\ncore = { workspace = true }'
    files = {
        "pyproject.toml": root,
        "packages/core/pyproject.toml": pyproject("core", "hatchling", more=SCRIPT.format(package="core")),
        "packages/core/src/core/__init__.py": LIBRARY.format(1),
        "benchmarks/b.py": BY_EVERY_WAY.format(package="core"),
    }
    commit_all(inline, files)
    environment = Environment(inline.path / ".venv", "uv")
    subprocess.run([UV, "sync", "-q", "--inexact", "--no-build-isolation"], cwd=inline.path, check=True)
    commit_all(inline, {})
    inline.write("packages/core/src/core/__init__.py", LIBRARY.format(2))
    before = environment.contents()
    assert returned(inline)[0] == ALL_DIFFER
    assert environment.contents() == before


@pytest.mark.parametrize("how", [("--editable",), ()])
def test_a_namespace_package_that_another_distribution_shares(inline, tmp_path, how):
    other = type(inline)(tmp_path / "other")
    other.write("pyproject.toml", pyproject("other"))
    other.write("src/space/other/__init__.py", "")
    files = {
        "pyproject.toml": pyproject(more=SCRIPT.format(package="space.own")),
        "src/space/own/__init__.py": "import space.other\n" + LIBRARY.format(1),
        "benchmarks/b.py": BY_EVERY_WAY.format(package="space.own"),
    }
    commit_all(inline, files)
    inline.write("src/space/own/__init__.py", "import space.other\n" + LIBRARY.format(2))
    Environment(inline.path / ".venv").install(other.path).install(*how, inline.path)
    assert returned(inline)[0] == ALL_DIFFER


def test_an_editable_install_by_meson_python(inline):
    files = {
        "pyproject.toml": pyproject(backend="meson-python", more=SCRIPT.format(package="pkg")),
        "meson.build": "project('pkg')\nimport('python').find_installation()"
        ".install_sources('src/pkg/__init__.py', subdir: 'pkg')",
        "src/pkg/__init__.py": LIBRARY.format(1),
        "benchmarks/b.py": BY_EVERY_WAY.format(package="pkg"),
    }
    commit_all(inline, files)
    inline.write("src/pkg/__init__.py", LIBRARY.format(2))
    environment = Environment(inline.path / ".venv", "uv").install("--editable", inline.path)
    assert list(environment.site_packages.glob("*editable_loader.py"))
    assert returned(inline)[0] == ALL_DIFFER


def test_asvs_config_names_the_benchmarks_and_the_project_and_asv_runner_is_lent(inline):
    config = {"benchmark_dir": "suite", "repo_subdir": "inner"}
    benchmark = """
        import pkg
        from asv_runner.benchmarks.mark import skip_benchmark
        def time_it(): return pkg.VERSION
    """
    files = {
        "asv_bench/asv.conf.json": "// As asv allows.\n" + json.dumps(config),
        "asv_bench/suite/__init__.py": "",
        "asv_bench/suite/b.py": benchmark,
        "inner/pyproject.toml": pyproject(),
        "inner/src/pkg/__init__.py": LIBRARY.format(1),
    }
    commit_all(inline, files)
    inline.write("inner/src/pkg/__init__.py", LIBRARY.format(2))
    Environment(inline.path / ".venv", has_tools=False)
    assert list(returned(inline)[0].values()) == ["output is 1 against 2"]


def test_a_forked_worker_is_in_its_sides_environment(inline):
    pytest.importorskip("torch")
    workload = """
        import torch, os, subprocess, sys, sysconfig, pkg

        class Work:
            def setup(self, backend): pass
            def run(self): pass
            def metrics(self, output):
                child = subprocess.check_output([sys.executable, "-c", "import pkg; pkg.main()"], text=True)
                is_forked = b"serve_forks" in open("/proc/self/cmdline", "rb").read()
                is_inside = sysconfig.get_path("purelib").startswith(os.environ["VIRTUAL_ENV"])
                return {"output": f"{pkg.VERSION} {child.strip()} {is_forked} {is_inside}"}
    """
    commit_all(inline, {"pyproject.toml": pyproject(), "src/pkg/__init__.py": LIBRARY.format(1)})
    inline.write("src/pkg/__init__.py", LIBRARY.format(2))
    inline.suite(workload)
    inline.benchctl("ab", "suite=demo", "--a-rev", "main", *ONCE)
    assert outputs(inline) == [{"1 1 True True"}, {"2 2 True True"}]


def test_other_copies_of_the_project_in_its_tree_are_not_built(inline):
    files = {"pyproject.toml": pyproject(), "src/pkg/__init__.py": LIBRARY.format(1)}
    faulty = {"tests/samples/pyproject.toml": "project = 1\ntool = 1"}
    benchmark = {"benchmarks/b.py": "import pkg\ndef bench_it(): return pkg.VERSION"}
    commit_all(
        inline, {**files, **{f"legacy/{name}": text for name, text in files.items()}, **faulty, **benchmark}
    )
    git(inline.path, "worktree", "add", "-q", "--detach", "other")
    inline.write("src/pkg/__init__.py", LIBRARY.format(2))
    Environment(inline.path / ".venv").install("--editable", inline.path)
    assert returned(inline)[0] == {"bench_it": "output is 1 against 2"}


def test_a_member_that_was_installed_from_another_checkout_is_built(inline, tmp_path):
    files = {
        "pyproject.toml": pyproject(),
        "src/pkg/__init__.py": "from core import VERSION",
        "libs/core/setup.py": "from setuptools import setup\nsetup(name='core', py_modules=['core'])",
        "libs/core/core.py": "VERSION = 1",
        "benchmarks/b.py": "import pkg\ndef bench_it(): return pkg.VERSION",
    }
    commit_all(inline, files)
    git(inline.path, "worktree", "add", "-q", "--detach", tmp_path / "other")
    inline.write("libs/core/core.py", "VERSION = 2")
    Environment(inline.path / ".venv").install("--editable", tmp_path / "other/libs/core")
    assert returned(inline)[0] == {"bench_it": "output is 1 against 2"}


def test_a_namespace_in_two_site_folders_is_joined_without_writing_to_either(tmp_path):
    sites = [tmp_path / "inner", tmp_path / "outer"]
    for site in sites:
        (site / "space").mkdir(parents=True)
        (site / "space" / f"{site.name}.py").touch()
    interpreter = replace(interpreter_at(sys.executable), site_folders=tuple(sites))
    layer = Layers(tmp_path).without((), ProjectEnvironment(interpreter, None))
    found = [sorted(os.listdir(folder / "space")) for folder in (layer.site_packages, *sites)]
    assert found == [["inner.py", "outer.py"], ["inner.py"], ["outer.py"]]
