from pathlib import Path

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from benchctl.spec import grammar
from benchctl.spec.overrides import literal, parsed, unquoted


def translate(words, is_sweep):
    return grammar.translate(parsed(words), is_sweep)


def value_of(override):
    found = OverridesParser.create().parse_override(str(override)).value()
    return OmegaConf.to_container(OmegaConf.create({"key": found}), resolve=True)["key"]


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("1,2", [1, 2]),
        ("[1,2]", [1, 2]),
        ("[1,2],[3]", [[1, 2], [3]]),
        ("range(1,4)", [1, 2, 3]),
        ("1e6", 1e6),
        ("'a,b'", "a,b"),
        ("my data#1.npy", "my data#1.npy"),
        ("数据.npy,b=c.npy", ["数据.npy", "b=c.npy"]),
        ("données (1).npy", "données (1).npy"),
        (r"C:\data\x.npy", r"C:\data\x.npy"),
    ],
)
def test_without_m_commas_make_a_list_and_odd_text_stays_text(typed, value):
    [override] = translate([f"key={typed}"], is_sweep=False).for_hydra
    assert value_of(override) == value


def test_with_m_commas_are_left_to_the_sweeper():
    assert translate(["key=1,2"], is_sweep=True).for_hydra == parsed(["key=1,2"])


def test_hydras_own_switch_makes_a_sweep():
    assert translate(["hydra.mode=MULTIRUN"], is_sweep=False).is_sweep


@pytest.mark.parametrize(
    ("typed", "path"),
    [("a,b", "a,b"), ("x=1 #[2]", "x=1 #[2]"), ("'a b'", "a b"), ("1e3", "1e3"), ("~/r", Path.home() / "r")],
)
def test_out_never_meets_the_grammar(typed, path):
    assert translate([f"out={typed}"], is_sweep=True).out == Path(path)


@given(st.text("a '\"\\${}[],=#结", min_size=1))
def test_any_text_survives_as_a_literal(text):
    assert value_of(f"key={literal(text)}") == text == unquoted(literal(text))
