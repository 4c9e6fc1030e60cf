"""What counts as a change of a module, and from which functions a path leads to one."""

import textwrap
from pathlib import Path

import pytest

from benchctl.reach.difference import Difference
from benchctl.reach.modules import changed_definitions
from benchctl.reach.paths import Code, changes_ahead
from benchctl.sides.checkouts import Snapshot

OLD = "import os\nSIZE = 1\ndef f(x=1):\n    return x\nclass A:\n    def g(self):\n        return 2\n"


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("# A remark.\n\n" + OLD.replace("return x", "return (x)  # More."), set()),
        ("\ufeff" + OLD.replace("\n", "\r\n"), set()),
        (OLD.replace("return x", "return -x"), {"f"}),
        (OLD.replace("return 2", "return 3"), {"A.g"}),
        (OLD + "def new(y=2): pass", {"new"}),
        (OLD.replace("def f(x=1):\n    return x\n", ""), {"f"}),
        (OLD + "def new(y=os.nice(5)): pass", None),
        (OLD + "def __getattr__(name): pass", None),
        (OLD + "@register\ndef new(): pass", None),
        (OLD + "    def h(self): pass", None),
        (OLD.replace("x=1", "x=2"), None),
        (OLD.replace("def f", "async def f"), None),
        (OLD.replace("SIZE = 1", "SIZE = 1.0"), None),
        (OLD + "def broken(", None),
    ],
)
def test_a_change_lies_inside_functions_or_else_counts_for_the_whole_module(new, expected):
    assert changed_definitions(OLD.encode(), new.encode(), is_generated=False) == expected


def test_only_a_generated_file_has_stamps():
    old, new = b"__version__ = version = '1'\nMODE = 'a'", b"__version__ = version = '2'\nMODE = 'a'"
    assert changed_definitions(old, new, is_generated=True) == {"__version__", "version"}
    assert changed_definitions(old, new, is_generated=False) is None
    assert changed_definitions(b"CONVERSION = 1", b"CONVERSION = 2", is_generated=True) is None
    assert changed_definitions(old, old.replace(b"'a'", b"'b'"), is_generated=True) is None


def leads_to_change(folder, library, changed="slow", difference=None):
    """Tells whether a path leads from `work`, and makes sure that none leads from an idle function."""
    file = Path("source/lib.py")
    (folder / "source").mkdir(exist_ok=True)
    (folder / file).write_text(f"def slow(): pass\ndef idle(x): return len(x)\n{textwrap.dedent(library)}")
    ahead = changes_ahead(
        Code(Snapshot(folder, Path()), []), [file], difference or Difference({file: {changed}})
    )
    titles = {title for part in ahead for title in part.titles}
    assert "idle" not in titles
    return "work" in titles


@pytest.mark.parametrize(
    ("library", "changed"),
    [
        ("def work(): slow()", "slow"),
        ("def work(f=slow): f()", "slow"),
        ("alias = slow\ndef work(): alias()", "slow"),
        ("from lib import slow as other\ndef work(): other()", "slow"),
        ("TABLE = {1: slow}\ndef work(k): TABLE[k]()", "slow"),
        ("TABLE = {}\nTABLE[1] = slow\ndef work(k): TABLE[k]()", "slow"),
        ("HOOKS = []\nHOOKS.append(slow)\ndef work(): HOOKS[0]()", "slow"),
        ("T = {}\ndef add(f): T[f.__name__] = f\nadd(slow)\ndef work(k): T[k]()", "slow"),
        ("T = []\ndef add(f): T.append(f); return f\n@add\ndef late(): pass\ndef work(): T[0]()", "late"),
        ("T = {}\ndef fill(): T[1] = slow\nfill()\ndef work(k): T[k]()", "slow"),
        ("f = None\ndef choose():\n global f\n f = slow\ndef work(): f()", "slow"),
        ("def show(x): pass\n@show.register\ndef _(x): slow()\ndef work(x): show(x)", "slow"),
        ("def wrap(f): return lambda: f() or slow()\n@wrap\ndef work(): pass", "slow"),
        ("def work(name): globals()[name]()", "slow"),
        ("import lib as me\ndef work(name): getattr(me, name)()", "slow"),
        ("def work(x): getattr(x, 'slow')()", "slow"),
        ("def work():\n def inner(slow): pass\n slow()", "slow"),
        ("class A:\n def flush(self): pass\ndef work(a): a.flush()", "A.flush"),
        ("class A:\n def __eq__(self, o): pass\ndef work(): A() == A()", "A.__eq__"),
        ("class A:\n def __init__(self): pass\nclass B(A): pass\ndef work(): B()", "A.__init__"),
        ("class A:\n def __del__(self): pass\n def go(self): pass\ndef work(a): a.go()", "A.__del__"),
        ("class A(nn.Module):\n def forward(self): pass\nclass B(A): pass\ndef work(): B()()", "A.forward"),
        (
            "class A:\n def go(self, k): getattr(self, k)()\nclass B(A):\n def rare(self): pass\n"
            "def work(a): a.go(1)",
            "B.rare",
        ),
    ],
)
def test_a_path_is_found_however_the_code_comes_by_the_function(tmp_path, library, changed):
    assert leads_to_change(tmp_path, library, changed)


@pytest.mark.parametrize(
    ("library", "changed"),
    [
        ("def work(slow): slow()", "slow"),
        ("def work():\n slow = 1\n return slow", "slow"),
        ("def work(x: slow): return 'slow'", "slow"),
        ("class A:\n def go(self): pass\n def unused(self): pass\ndef work(): A().go()", "A.unused"),
        (
            "class A:\n def __init__(self): pass\nclass B:\n def __init__(self): pass\ndef work(): B()",
            "A.__init__",
        ),
    ],
)
def test_a_mere_likeness_is_no_path(tmp_path, library, changed):
    assert not leads_to_change(tmp_path, library, changed)


def test_a_path_may_import_a_changed_module_or_open_a_changed_file(tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/late.py").write_text("import later")
    difference = Difference(modules={Path("source/later.py")}, other_files={Path("source/rows.txt")})
    assert leads_to_change(tmp_path, "def work():\n import late", difference=difference)
    assert leads_to_change(tmp_path, "def work(): open('data/rows.txt')", difference=difference)
    assert not leads_to_change(tmp_path, "def work():\n import json", difference=difference)
