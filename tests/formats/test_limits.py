import gzip
import subprocess
import sys

import pytest
from formats.made_files import TEXTS, read, save

from benchctl.common import limits
from benchctl.common.errors import UsageError
from benchctl.formats import files
from support import COMMAND, PLAIN_WORK, ROOT

TOO_DEEP = "nested deeper than the limit of 100"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: gzip.compress(b" " * 10_000_000) * 1000, "unpacks to more than the limit of 256 MB"),
        (lambda: b'{"context":' * 1_000_000, TOO_DEEP),
    ],
    ids=["10 GB of gzip", "nesting"],
)
def test_refusals_need_less_than_a_gigabyte(tmp_path, make, cause):
    resource = pytest.importorskip("resource")
    done = subprocess.run(
        [*COMMAND, "show", save(tmp_path / "result.json", make())],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1) and cause in done.stderr


@pytest.mark.parametrize("name", ["result.json", "trials.ndjson"])
def test_nesting_is_counted_exactly_and_not_inside_text(tmp_path, name):
    def nested(depth):
        value = "[" * (depth - 2) + '"[[{\\"["' + "]" * (depth - 2)
        return save(tmp_path / name, TEXTS["journal"].replace('"metrics":{}', f'"metrics":{{"a":{value}}}'))

    assert len(read(nested(limits.NESTING)).trials) == 3
    for depth in (limits.NESTING + 1, 100_000):
        with pytest.raises(UsageError, match=TOO_DEEP):
            read(nested(depth))


def test_only_a_plain_journal_may_pass_the_limit_on_files(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 600)
    assert len(read(save(tmp_path / "trials.ndjson", TEXTS["journal"])).trials) == 3
    with pytest.raises(UsageError, match="larger than the limit"):
        read(save(tmp_path / "other.ndjson", TEXTS["journal"]))
    monkeypatch.setattr(limits, "JOURNAL_BYTES", 600)
    with pytest.raises(UsageError, match="larger than the limit"):
        read(tmp_path / "trials.ndjson")


def test_a_large_journal_keeps_its_samples_on_disk_until_they_are_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGE_JOURNAL_BYTES", 0)
    text = (
        TEXTS["journal"].replace("[0.25]", "[0.5,0.25]").replace("[0.375]", '["x"]').replace("\n", "\r\n\n")
    )
    first, second, third = (trial.samples for trial in read(save(tmp_path / "trials.ndjson", text)).trials)
    assert (list(first), len(second), second[-1], list(second[:1])) == ([0.125], 2, 0.25, [0.5])
    with pytest.raises(UsageError, match=r"damaged in line 5 .*samples"):
        list(third)


def test_a_grid_past_the_limit_is_refused(inline, monkeypatch):
    inline.suite(PLAIN_WORK, grid={"x": [1, 2, 3]})
    monkeypatch.setattr(limits, "CASES", 2)
    assert "has 3 cases, and the limit is 2" in inline.refusal("run", "suite=demo")


def test_the_manual_states_the_limits():
    manual = (ROOT / "docs/reference/results.md").read_text(encoding="utf-8")
    sizes = (f"{limits.FILE_BYTES / 1e6:g} MB", f"{limits.JOURNAL_BYTES / 1e9:g} GB")
    for stated in (*sizes, f"{limits.NESTING} levels", f"{limits.CASES:,}"):
        assert f"| {stated} |" in manual
