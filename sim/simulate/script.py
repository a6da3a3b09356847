"""Reads a script of steps. Every step is checked before any is run."""

import difflib
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from device.access.hours import parse_time
from device.errors import DoorvaultError
from device.files import read_text
from device.inputs.images import read_sample
from device.inputs.table import LIMIT_MB, SEPARATORS, parse_table
from device.schema.samples import Sample
from firmware_bridge.base import Image

MOST_STEPS, MOST_FILES, LONGEST_WAIT = 10_000, 500, 3600
SENSOR_DPI, LARGEST_SENSOR = 500, 1024
COLUMNS = ("do", "what")
MAY_HOLD_COMMAS = ("run", "clock")
OTHER_NAMES = {"close": "shut", "time": "clock", "card": "fob", "pin": "code", "finger": "touch", "face": "show"}
"""What people write for a step. These only choose the suggestion."""
NEVER_ENDS = re.compile(r"(run|simulate|demo|site run)( .*)?|links|console( -.*)?|log( .*)? (-f|--follow)( .*)?")
CURLY_QUOTED = re.compile(r"(?<!\S)[\u2018\u201c](.*?)[\u2019\u201d](?!\S)")
ISSUE_A_CODE = "to try someone's hours, use the steps `run,code NAME` and `code,`"


@dataclass(frozen=True, repr=False)
class Step:
    """One row of a script, with its `what` read into the value that the action takes."""

    line: int
    action: str
    value: Any


@dataclass(frozen=True)
class Command:
    """A doorvault command, and what is typed on its standard input."""

    words: list[str]
    typed: str


def read_script(path: Path, zone: tzinfo | None, dpi: float | None) -> list[Step]:
    now = datetime.now(zone)

    @cache
    def sample(name: str) -> Sample:
        file = path.parent / name.replace("\\", "/")
        if not name or (re.fullmatch(r"[^./\\]{1,60}", name) and not file.exists()):  # Probably a person's name.
            raise DoorvaultError(f"this step takes an image file; {ISSUE_A_CODE}")
        if sample.cache_info().currsize >= MOST_FILES:
            raise DoorvaultError(f"a script can use up to {MOST_FILES} different files")
        return read_sample(file, dpi)

    def clock(text: str) -> float:
        """A weekday, or a time alone, is counted from the script's previous `clock`."""
        nonlocal now
        timestamp = parse_time(re.sub(r"(?i)^(on|at) | at(?= )", "", " ".join(text.split())), now).timestamp()
        now = datetime.fromtimestamp(timestamp, zone)
        return timestamp

    readers: dict[str, Callable[[str], object]] = {
        **dict.fromkeys(("touch", "rest"), lambda name: _print(sample(name))),
        **dict.fromkeys(("lift", "exit", "ring", "open", "shut"), _nothing),
        "show": lambda name: sample(name) if name else None,
        "fob": _fob,
        "code": _code,
        "wait": _seconds,
        "clock": clock,
        "run": _command,
    }
    rows, steps = list(_rows(path)), []
    if not 0 < len(rows) <= MOST_STEPS:
        raise DoorvaultError(f"{path}: a script needs 1 to {MOST_STEPS} steps, and this has {len(rows)}")
    for line, do, what in rows:
        try:
            if (action := do.casefold()) not in readers:
                raise DoorvaultError(f"there is no step called {do[:40]!r}; {_advice(action, list(readers))}")
            steps.append(Step(line, action, readers[action](what)))
        except DoorvaultError as error:
            raise DoorvaultError(f"{path}, line {line}: {error}") from None
    return steps


def _rows(path: Path) -> Iterator[tuple[int, str, str]]:
    """The line, `do` and `what` of each row that is not a comment."""
    text = read_text(path, LIMIT_MB)
    try:
        table = parse_table(text, str(path), COLUMNS)
    except DoorvaultError as error:
        advice = "; begin the file with the line do,what" if "no header line" in str(error) else ""
        raise DoorvaultError(f"{error}{advice}") from None
    lines = re.split(r"\r\n?|\n", text)
    for row in table.rows():
        if row["do"].startswith("#"):
            continue
        what = row["what"]
        if row.fault:
            do, *rest = re.split(f"[{SEPARATORS}]", lines[row.line - 1], maxsplit=1)
            if tuple(row.cells) != COLUMNS or do.strip().casefold() not in MAY_HOLD_COMMAS:
                raise DoorvaultError(f"{path}, line {row.line}: {row.fault}")
            what = rest[0].strip()
        yield row.line, row["do"], what


def _advice(unknown: str, actions: list[str]) -> str:
    if unknown and (first := unknown.split()[0]) in actions:
        return f"put {first} under `do` and the rest under `what`, with a comma between them"
    close = difflib.get_close_matches(unknown[:40], [*actions, *OTHER_NAMES], 1)
    return f"use {', '.join(OTHER_NAMES.get(name, name) for name in close or actions)}"


def _print(sample: Sample) -> Image:
    """The print in grey, at the simulated sensor's resolution."""
    if sample.fps:
        raise DoorvaultError("a touch is one picture, and this is a clip")
    grey = sample.pixels if sample.pixels.ndim == 2 else cv2.cvtColor(sample.pixels, cv2.COLOR_RGB2GRAY)
    scale = SENSOR_DPI / sample.dpi
    return np.asarray(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8)


def _nothing(text: str) -> None:
    if text:
        raise DoorvaultError(f"this step takes nothing under `what`, and has {text[:40]!r}")


def _fob(text: str) -> str:
    if not re.fullmatch(r"[;%#]?[0-9A-Za-z]([ :,./=-]?[0-9A-Za-z]){0,63}[?#]?", number := " ".join(text.split())):
        raise DoorvaultError("a fob's number has up to 64 digits and letters, as its reader types it")
    return number


def _code(text: str) -> str:
    if not re.fullmatch(r"[0-9]{0,64}", digits := re.sub(r"(?<=\d)#$", "", "".join(text.split()))):
        raise DoorvaultError(f"a code has up to 64 digits and nothing else; {ISSUE_A_CODE}")
    return digits


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d+([.,]\d+)?", text) or (seconds := float(text.replace(",", "."))) > LONGEST_WAIT:
        raise DoorvaultError(f"wait takes a number of seconds, up to {LONGEST_WAIT}; `clock` skips longer times")
    return seconds


def _command(text: str) -> Command:
    line, _, typed = text.partition("<<<")
    try:
        line = CURLY_QUOTED.sub(lambda quoted: shlex.quote(quoted[1]), line)
        words = shlex.split(re.sub(r"^(sudo +)?doorvault\b", "", line))
    except ValueError as error:
        raise DoorvaultError(f"the command cannot be read: {str(error).lower()}") from None
    if not words:
        raise DoorvaultError("name a doorvault command, such as `add p02`")
    if NEVER_ENDS.fullmatch(" ".join(words)):
        raise DoorvaultError("this command starts a daemon or never ends, so a script cannot run it")
    if any(word.startswith("--state") for word in words):
        raise DoorvaultError("a command in a script works on the simulation's copy, so leave --state out")
    return Command(words, typed.strip())
