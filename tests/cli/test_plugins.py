"""A user's suite, backend and format are on equal terms with the built-in ones."""

import pytest

from benchctl.spec import plugins
from support import PLAIN_WORK, QUICK, Project

ONCE = ("repeats=1", *QUICK)
DOCUMENT = """
    from benchctl import Case, Run, Trial

    class Document:
        file_name = "times.txt"

        def write(self, run):
            return "times\\n" + "".join(f"{t.case.params['x']} {t.seconds!r}\\n" for t in run.trials)

        def recognise(self, text):
            return text.startswith("times\\n")

        def read(self, text):
            rows = map(str.split, text.splitlines()[1:])
            return Run(trials=[Trial(case=Case("demo", {"x": int(x)}), seconds=float(s)) for x, s in rows])

        def summary(self, run):
            return [{"good trials": str(len(run.trials))}]
"""
BACKEND = """
    class Abacus:
        name, device, xp = "abacus", "cpu", None

        def __init__(self, device): pass
        def synchronize(self): pass
"""


@pytest.fixture(autouse=True)
def _bytecode_is_written(monkeypatch):
    """Or a stray __pycache__ in the user's folder could never show."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setattr("sys.dont_write_bytecode", False)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder on the import path, laid out as pip would leave a package."""
    site = Project(tmp_path / "site")
    site.write("acme-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(site.path)
    monkeypatch.setenv("PYTHONPATH", str(site.path))
    plugins._targets.cache_clear()
    yield site
    plugins._targets.cache_clear()


def test_a_suite_under_config_dir_imports_from_beside_that_folder(inline, tmp_path):
    elsewhere = Project(tmp_path / "else where")
    elsewhere.suite(PLAIN_WORK, grid={"x": 5})
    inline.suite("raise ImportError('the one in ./conf')", name="loser")
    (inline.path / "conf/suite/loser.yaml").rename(inline.path / "conf/suite/demo.yaml")
    before = elsewhere.files()
    inline.benchctl("run", "--config-dir", elsewhere.path / "conf", "suite=demo", *ONCE)
    assert inline.journal()[0]["metrics"] == {"output": 5}
    assert elsewhere.files() == before


def test_a_users_suite_wins_over_a_built_in_one_and_their_own_hydra_config_is_left_alone(inline):
    inline.suite(PLAIN_WORK, name="kmeans", grid={"x": 9})
    inline.write("conf/config.yaml", "learning_rate: ???")
    inline.benchctl("run", "suite=kmeans", *ONCE)
    assert inline.journal()[0]["metrics"] == {"output": 9}


def test_a_suite_without_a_name_has_its_files_and_can_extend_another(inline):
    inline.write("work.py", PLAIN_WORK)
    inline.write("conf/suite/base.yaml", "{_target_: work.Work, grid: {x: 1}}")
    inline.write("conf/suite/larger.yaml", "{defaults: [base], grid: {x: 2}}")
    inline.benchctl("run", "suite=larger", *ONCE)
    assert (inline.journal()[0]["suite"], inline.journal()[0]["metrics"]) == ("larger", {"output": 2})


def test_an_installed_package_brings_a_suite_a_backend_and_a_format(inline, site):
    site.write("acme/__init__.py", "import sys; assert 'hydra' not in sys.modules, 'in the coordinator'")
    site.write("acme/work.py", PLAIN_WORK)
    site.write("acme/backend.py", BACKEND)
    site.write("acme/conf/suite/beads.yaml", "{_target_: acme.work.Work, backends: [abacus], grid: {x: 4}}")
    site.write("acme_format.py", DOCUMENT)
    entry_points = """
        [benchctl.suites]
        beads = acme.conf
        [benchctl.backends]
        abacus = acme.backend:Abacus
        [benchctl.formats]
        times = acme_format:Document
    """
    site.write("acme-1.0.dist-info/entry_points.txt", entry_points)
    inline.benchctl("run", "suite=beads", *ONCE)
    assert inline.json("show", "results/a")["cases"][0]["name"] == "beads[x=4,backend=abacus,device=cpu]"
    assert inline.json("show", inline.write("t.txt", "times\n1 0.25\n"))["cases"][0]["seconds"] == 0.25


def test_a_broken_format_plugin_does_not_hide_the_others(inline, site):
    site.write("acme-1.0.dist-info/entry_points.txt", "[benchctl.formats]\naaa = gone:Format\n")
    inline.suite(PLAIN_WORK, document="times.Document")
    inline.write("times.py", DOCUMENT)
    done = inline.benchctl("show", inline.write("t.txt", "times\n1 0.25\n"))
    assert "250 ms" in done.stdout
    assert "warning: cannot load the format gone:Format" in done.stderr


def test_a_suites_document_is_written_read_back_and_summarised(inline):
    inline.suite(PLAIN_WORK, grid={"x": 3}, document="times.Document")
    inline.write("times.py", DOCUMENT)
    assert "good trials" in inline.benchctl("run", "suite=demo", *ONCE).stdout
    [case] = inline.json("show", "results/a/times.txt")["cases"]
    assert case["seconds"] == inline.journal()[0]["seconds"]
    assert "__pycache__" not in inline.files()


def test_a_document_that_cannot_be_written_does_not_cost_the_run(inline):
    inline.suite(PLAIN_WORK, document="times.Document")  # It has no axis x.
    inline.write("times.py", DOCUMENT)
    assert "document was not written: KeyError" in inline.benchctl("run", "suite=demo", *ONCE).stderr
    assert inline.journal()[0]["status"] == "ok"


def test_list_shows_suites_and_says_why_a_backend_cannot_run(inline, monkeypatch):
    inline.suite(PLAIN_WORK, grid={"x": 1}, description="Counts to x")
    inline.write("conf/suite/broken.yaml", "grid: [")
    backends = {"cpu": plugins.backend_targets()["cpu"], "ghost": "absent:Backend"}
    monkeypatch.setattr("benchctl.engine.survey.backend_targets", lambda: backends)
    listed = inline.benchctl("list").stdout
    assert "suite=demo\n  Counts to x\n  axes: x\n" in listed
    assert "suite=kmeans" in listed and "suite=broken" in listed
    rows = [line.split() for line in listed.splitlines()]
    assert ["cpu", "cpu"] in rows and ["ghost", "none"] in rows
    assert "backend ghost" in listed and "No module named 'absent'" in listed
