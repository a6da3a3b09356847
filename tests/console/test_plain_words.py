"""The words of the pages, and the weekly grid, without a browser."""

import ast
import re
from pathlib import Path

import pytest

import device
from device.access.hours import parse_hours
from device.console import hours_grid
from device.console.plain_words import plainly
from device.console.wording import SHOWN
from device.errors import DoorvaultError
from device.schema.events import Kind

SOURCE = Path(device.__file__).parent
COMMAND = re.compile(r"`(sudo |doorvault |systemctl |lockdown )|sudo doorvault|[ (]--[a-z]")


def messages():
    """Each string of the packages that can speak to a page, docstrings aside. A formatted part becomes X."""
    for path in SOURCE.rglob("*.py"):
        if path.relative_to(SOURCE).parts[0] not in ("cli", "doctor", "links") and path.name != "plain_words.py":
            nodes = list(ast.walk(ast.parse(path.read_text())))
            skipped = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
            skipped |= {id(part) for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
            for node in nodes:
                if id(node) not in skipped and isinstance(node, ast.JoinedStr | ast.Constant):
                    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
                    yield "".join(str(part.value) if isinstance(part, ast.Constant) else "X" for part in parts)


def test_no_message_or_template_shows_a_command():
    naming = list(filter(COMMAND.search, messages()))
    assert len(naming) > 30 and not [words for words in map(plainly, naming) if COMMAND.search(words) or "`" in words]
    templates = (SOURCE / "console/templates").glob("*.html")
    assert not [path.name for path in templates if re.search("sudo |<code>doorvault", path.read_text())]


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("end that first, with `doorvault lockdown --end`", "End that first."),
        (
            "the plan is damaged; run `doorvault backup setup` again",
            "The plan is damaged; ask whoever looks after the device.",
        ),
        ("finger2: touch 2 does not match the others", "The second finger: touch 2 does not match the others."),
    ],
)
def test_a_message_keeps_its_cause(message, words):
    assert plainly(message) == words


def test_every_kind_of_event_has_a_filter():
    assert {kind for _, kinds in SHOWN.values() for kind in kinds} == set(Kind)


@pytest.mark.parametrize("text", ["always", "never", "mon 09:00-12:00, 14:00-24:00; fri 22:00-02:00; hol 00:00-06:00"])
def test_the_grid_gives_back_the_hours_that_it_shows(text):
    assert parse_hours(hours_grid.as_text(hours_grid.rows(text), "", "never")) == parse_hours(text)


@pytest.mark.parametrize(
    ("start", "end", "typed"), [("09:00", "", ""), ("09:00", "09:00", ""), ("09:00", "10:00", "always")]
)
def test_a_doubtful_grid_is_refused(start, end, typed):
    with pytest.raises(DoorvaultError, match="weekly grid"):
        hours_grid.as_text([hours_grid.Row("monday", start, end)], typed, "never")
