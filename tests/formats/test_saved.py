"""Files as people save them: each gives the clean file's result, or a message that names the cause."""

import bz2
import gzip
import io
import json
import lzma
import re
import subprocess
import zipfile
import zlib

import pytest
from formats.made_files import TEXTS, TIMES, hyperfine, hyperfine_result, notices_of, read, save, times_of
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from benchctl import Run
from benchctl.common.errors import UsageError
from benchctl.formats.reading import read_result
from benchctl.formats.text import read_text
from support import COMMAND, ROOT, made_trials, needs_posix, outside_sample, store, strict_json

LOG = '[INFO] 3 cases {fast} [1/3]\n{"level": "info", "msg": "starting"}\nsay "hi\n'


def each_line(text, template):
    return "".join(template.format(n, line) for n, line in enumerate(text.splitlines(), start=1))


def zipped(text):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr("result.json", text)
    return archive.getvalue()


WAYS = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian, unmarked": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "gzip of utf-16 in a log": lambda text: gzip.compress((LOG + text + LOG).encode("utf-16")),
    "empty lines": lambda text: "\n" + text.replace("\n", "\n \n\n"),
    "log lines": lambda text: LOG + text + "done {ok} [100%]\n" + LOG,
    "a prompt on the same line": lambda text: f"result: {text.rstrip()} (0.3 s)",
    "code fence": lambda text: f"```json\n{text}```",
    "times of a CI log": lambda text: each_line(text, "bench\tRun\t2030-01-02T03:04:05.6789012Z {1}\n"),
    "cat -n": lambda text: each_line(text, "{:6}\t{}\n"),
    "colours": lambda text: each_line(text, "\x1b[1;39m{1}\x1b[0m\n"),
    "no-break spaces": lambda text: re.sub(r"(?m)^ +", lambda found: "\u00a0" * len(found[0]), text),
    "trailing commas": lambda text: re.sub(r"\}(\s*\]|\n\Z)", r"},\1", text),
}
BY_RECORD = {
    "pasted with line numbers": lambda text: each_line(text, "{}{}") + "209",
    "as a list": lambda text: json.dumps([json.loads(line) for line in text.splitlines()], indent=1),
    "indented": lambda text: "\n".join(json.dumps(json.loads(line), indent=1) for line in text.splitlines()),
    "log lines between": lambda text: text.replace("\n", "\n" + LOG),
}


def outcome(run):
    return [
        (trial.case.name, trial.status, trial.seconds, list(trial.samples)) for trial in run.trials
    ], run.notices


def assert_survives(text, ways, folder):
    clean = outcome(read(save(folder / "clean.json", text)))
    for way, resave in ways.items():
        assert outcome(read(save(folder / "saved.TXT", resave(text)))) == clean, way


@pytest.mark.parametrize("name", TEXTS)
def test_every_format_survives_every_way_of_saving(tmp_path, name):
    assert list(times_of(read(save(tmp_path / "clean", TEXTS[name]))).values()) == TIMES
    assert_survives(TEXTS[name], WAYS | (BY_RECORD if name == "journal" else {}), tmp_path)


@pytest.mark.parametrize("name", ["cuda_graphs.json", "finance.ndjson", "reductions.json"])
def test_so_do_the_documents_of_the_example_runs(tmp_path, name):
    text = next((ROOT / "results/examples").rglob(name)).read_text(encoding="utf-8")
    is_lines = name.endswith(".ndjson")
    text = "".join(text.splitlines(keepends=True)[:30]) if is_lines else text
    assert_survives(text, WAYS | (BY_RECORD if is_lines else {}), tmp_path)
    whole, cut = (
        read(save(tmp_path / "whole", text)),
        read(save(tmp_path / "cut", text[: len(text) * 2 // 3])),
    )
    assert cut.notices[0].kind == "cut_off"
    assert len(cut.trials) < len(whole.trials) and all(trial in whole.trials for trial in cut.trials)


def test_the_finance_document_as_it_was_pasted():
    pasted, clean = (
        read(outside_sample(f"reference/{n}")) for n in ("finance-as-pasted.txt", "finance.ndjson")
    )
    assert len(pasted.trials) > 200 and outcome(pasted) == outcome(clean)


@pytest.mark.parametrize("way", [*WAYS, *BY_RECORD])
def test_a_folder_survives_too(tmp_path, way):
    folder = store(tmp_path / "a", made_trials([1.0, 2.0, 4.0]), seed=7)
    clean = outcome(read(folder))
    for name, resave in (("trials.ndjson", (WAYS | BY_RECORD)[way]), ("run.json", WAYS.get(way, str))):
        content = resave((folder / name).read_text())
        (folder / name).unlink()
        save(folder / (f"{name}.gz" if way == "gzip" else name), content)
    assert (outcome(read(folder)), read(folder).seed) == (clean, 7)


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("last_words", [b"", b"\nSegmentation fault (core dumped)\n"])
def test_a_file_cut_anywhere_keeps_whole_cases_and_says_so(tmp_path, name, last_words):
    data, counts = TEXTS[name].rstrip().encode(), set()
    for length in range(1, len(data), 7):
        if name == "journal" and b"\n" in data[length - 1 : length + 1]:
            continue  # Between two records, nothing in a lone journal tells that more was to come.
        if last_words and (length < 20 or data[length - 1] > 127):
            continue
        try:
            run = read(save(tmp_path / "cut", data[:length] + last_words))
        except UsageError as error:
            assert "cut off" in str(error) and not counts, length
            continue
        times = list(times_of(run).values())
        assert times == TIMES[: len(times)] and not run.complete, length
        assert run.notices[0].kind == "cut_off" and run.trials[-1].case.name in run.notices[0].message
        counts.add(len(times))
    assert counts >= {1, 2}


def test_a_cut_off_gzip_stream_gives_what_came_before(tmp_path):
    packed = gzip.compress(TEXTS["google"].encode(), compresslevel=0)
    run = read(save(tmp_path / "cut.gz", packed[:-60]))
    assert list(times_of(run).values()) == TIMES[:2] and run.notices[0].kind == "cut_off"


def test_a_gzip_stream_cut_anywhere_loses_no_text_that_it_holds(tmp_path):
    packed = gzip.compress(TEXTS["journal"].encode())
    for length in range(2, len(packed)):
        held = zlib.decompressobj(wbits=31).decompress(packed[:length]).decode(errors="replace")
        text = read_text(save(tmp_path / "cut", packed[:length]))
        assert text.is_cut_off, length
        # A cut inside a character leaves the encoding open, so only the ASCII is compared.
        assert text.content.encode("ascii", "ignore").rstrip() == held.encode("ascii", "ignore").rstrip()


def test_a_long_gzip_stream_keeps_every_chunk_before_its_cut(tmp_path):
    packed = gzip.compress("".join(f"{number}\n" for number in range(400_000)).encode(), compresslevel=1)[
        :-99
    ]
    held = zlib.decompressobj(wbits=31).decompress(packed).decode()
    assert len(held) > 2_000_000 and read_text(save(tmp_path / "cut", packed)).content == held


def test_the_content_tells_the_compression_and_the_name_does_not(tmp_path):
    with xopen(tmp_path / "a.zst", "wb", threads=0) as file:
        file.write(TEXTS["google"].encode())
    zstd = (tmp_path / "a.zst").rename(tmp_path / "zstd.xz")
    for path in (zstd, save(tmp_path / "plain.gz", TEXTS["google"])):
        assert list(times_of(read(path)).values()) == TIMES


def test_a_file_that_a_crash_padded_with_zeros_is_read(tmp_path):
    run = read(save(tmp_path / "a.json", TEXTS["google"].encode() + bytes(4096)))
    assert times_of(run) == times_of(read(save(tmp_path / "clean.json", TEXTS["google"])))


def test_windows_1252_is_read_with_a_warning(tmp_path):
    run = read(save(tmp_path / "a.json", TEXTS["google"].replace("排序", "x").encode("cp1252")))
    assert times_of(run)["añadir"] == TIMES[0] and run.notices[0].kind == "not_utf_8"


@given(
    st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1), st.sampled_from(["utf-8", "utf-16"])
)
def test_any_name_is_read_as_it_was_written(tmp_path_factory, name, encoding):
    text = json.dumps(hyperfine(hyperfine_result(name, [1.0, 2.0])), ensure_ascii=False)
    run = read(save(tmp_path_factory.mktemp("names") / "a.json", text.encode(encoding)))
    assert (list(times_of(run)), run.notices) == ([name], [])


def test_cases_that_differ_only_in_spelling_are_pointed_out(tmp_path):
    first = TEXTS["journal"].splitlines(keepends=True)[0]
    run = read(save(tmp_path / "a", first + first.replace("demo", "Demo ")))
    assert notices_of(run) == [("look_alikes", [trial.case.name for trial in run.trials])]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "is empty"),
        ("name,time\na,1\n", "holds no JSON.*Google Benchmark"),
        (zipped(TEXTS["asv"]), "zip.*unpack it first"),
        (lzma.compress(TEXTS["asv"].encode())[:-8] + bytes(8), "damaged compressed file"),
        (gzip.compress(TEXTS["asv"].encode())[:-8] + bytes(8), "damaged compressed file"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "holds no JSON"),
        (TEXTS["google"] * 2, "holds 2 results"),
        (
            TEXTS["google"].replace("    {\n", "printed by a benchmark\n    {\n", 1),
            "line 8 is not JSON.*'printed by",
        ),
        (TEXTS["kmeans"].replace("0.25,", "0,25,"), "damaged: line 17"),
        (TEXTS["journal"].replace('"seconds":0.25', '"seconds":'), "damaged: line 2"),
        (TEXTS["journal"].replace('"seconds":0.25', '"seconds":"n/a"'), 'line 2 .*"n/a" as its seconds'),
        (TEXTS["journal"].replace("[0.25]", "[-0.25]"), "line 2 .*samples"),
        (TEXTS["journal"][100:], "damaged: line 1"),
        ('{"format_version": 1, "cases": []}', "name the run's folder"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(UsageError, match=cause):
        read(save(tmp_path / "file", content))


def test_another_tools_file_may_be_called_run_json(tmp_path):
    assert list(times_of(read(save(tmp_path / "run.json", TEXTS["hyperfine"]))).values()) == TIMES


def test_a_plugin_that_is_not_json_gets_the_decoded_text(tmp_path):
    class Lines:
        file_name = "times.csv"

        def recognise(self, text):
            return text.startswith("time\n")

        def read(self, text):
            return Run(trials=made_trials(map(float, text.split()[1:])), warnings=["no unit"])

    path = save(tmp_path / "a", gzip.compress("time\r\n1\r\n2\r\n".encode("utf-16")))
    run = read_result(path, [Lines()])
    assert [trial.seconds for trial in run.trials] == [1, 2]
    assert [(notice.kind, notice.message) for notice in run.notices] == [("format_note", "no unit")]


@needs_posix("a path for standard input")
def test_a_pipe_is_read():
    command = [*COMMAND, "show", "/dev/stdin", "--format", "json"]
    done = subprocess.run(
        command, input=gzip.compress(TEXTS["journal"].encode()), capture_output=True, check=True
    )
    assert [case["seconds"] for case in strict_json(done.stdout)["cases"]] == TIMES
