"""Puts the plots and tables together as one page that loads nothing."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

import benchctl
from benchctl.views.rendering import printable
from benchctl.views.report.figure import MOST_ROWS, Section


def page(title: str, findings: Sequence[str], warnings: Sequence[str], sections: Sequence[Section]) -> str:
    templates = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
    )
    figures = [figure for section in sections for figure in section.figures]
    return templates.from_string(_asset("page.html")).render(
        title=title,
        findings=findings,
        warnings=warnings,
        sections=[replace(s, tables=[table.with_short_labels() for table in s.tables]) for s in sections],
        most_rows=MOST_ROWS,
        version=benchctl.__version__,
        figures=[{"data": figure.traces, "layout": figure.layout} for figure in figures],
        shared_text=[text for section in sections for text in section.shared_text],
        style=Markup(_asset("page.css")),
        scripts=[Markup(get_plotlyjs()), Markup(_asset("page.js")), Markup(_asset("tables.js"))],
    )


def _asset(name: str) -> str:
    return files("benchctl.views.report").joinpath(name).read_text(encoding="utf-8")


def _as_text(value: object) -> object:
    return printable(value) if type(value) is str else value
