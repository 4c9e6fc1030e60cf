import re

import pytest
from manual import PAGES, prose_of

from support import ROOT


def links_of(page):
    """Each link within the project, as a path from its root and an anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "code", prose_of(page))):
        path, _, anchor = link.partition("#")
        if ":" not in path:
            yield ((ROOT / page).parent / path if path else ROOT / page).resolve(), anchor


def anchors_of(file):
    headings = re.findall(r"^#+ (.+)$", prose_of(file), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in anchors_of(file))
    ]
    assert broken == []


def test_the_readme_links_every_page():
    linked = {file for file, _ in links_of("README.md")}
    assert [
        page for page in PAGES if page.startswith("docs/") and (ROOT / page).resolve() not in linked
    ] == []


def test_the_pages_that_the_code_names_exist():
    files = [path for folder in ("benchctl", "conf") for path in (ROOT / folder).rglob("*.*")]
    texts = [path.read_text(encoding="utf-8") for path in files if path.suffix in (".py", ".json", ".yaml")]
    named = {page for text in texts for page in re.findall(r"docs/[\w/-]+\.md", text)}
    assert named and named <= set(PAGES)
