"""Every link in the manual, and every page of it that the source names, leads somewhere."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
SOURCE_FOLDERS = ("device", "firmware_bridge", "sim", "deploy", "tests")
SOURCE_SUFFIXES = {"", ".py", ".toml", ".html", ".sh", ".service", ".timer", ".rules"}


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text("utf-8"))


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if not re.match(r"[a-z]+:", link)]


def anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, folder, page=None):
    path, _, anchor = link.partition("#")
    target = folder / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_and_anchor_resolves():
    found = [(page, link) for page in PAGES for link in links(page)]
    assert found
    assert [f"{page.relative_to(ROOT)}: {link}" for page, link in found if not resolves(link, page.parent, page)] == []


def test_every_page_that_the_source_names_exists():
    found = [
        (file, link)
        for folder in SOURCE_FOLDERS
        for file in (ROOT / folder).rglob("*")
        if file.suffix in SOURCE_SUFFIXES and file.is_file() and "fixtures" not in file.parts
        for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text("utf-8", "replace"))
    ]
    assert found
    assert [f"{file.relative_to(ROOT)}: {link}" for file, link in found if not resolves(link, ROOT)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / link for link in links(index)}
    assert set(index.parent.rglob("*.md")) - listed == {index}
