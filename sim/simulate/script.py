"""Reads a script of steps. Every step is checked before any is run."""

import difflib
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from device.access.hours import parse_time
from device.errors import DoorvaultError
from device.inputs.images import read_sample
from device.inputs.table import read_table
from device.schema.samples import Sample
from firmware_bridge.base import Image

MOST_STEPS, MOST_FILES, LONGEST_WAIT = 10_000, 500, 3600
SENSOR_DPI, LARGEST_SENSOR = 500, 1024
NEVER_END = ("run", "simulate", "demo")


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
    @cache
    def sample(name: str) -> Sample:
        if not name or sample.cache_info().currsize >= MOST_FILES:
            raise DoorvaultError(f"name a file; a script can use up to {MOST_FILES} different ones")
        return read_sample(path.parent / name.replace("\\", "/"), dpi)

    readers: dict[str, Callable[[str], object]] = {
        **dict.fromkeys(("touch", "rest"), lambda name: _print(sample(name))),
        **dict.fromkeys(("lift", "exit", "ring", "open", "shut"), _nothing),
        "show": lambda name: sample(name) if name else None,
        "fob": _fob,
        "code": _code,
        "wait": _seconds,
        "clock": lambda text: parse_time(text, datetime.now(zone)).timestamp(),
        "run": _command,
    }
    rows, steps = read_table(path, ("do", "what")), []
    if not 0 < len(rows) <= MOST_STEPS:
        raise DoorvaultError(f"{path}: a script needs 1 to {MOST_STEPS} steps, and this has {len(rows)}")
    for row in rows:
        try:
            if (action := row["do"].casefold()) not in readers:
                choices = difflib.get_close_matches(action[:40], readers, 1) or readers
                raise DoorvaultError(f"there is no step called {row['do'][:40]!r}; use {', '.join(choices)}")
            steps.append(Step(row.line, action, readers[action](row["what"])))
        except DoorvaultError as error:
            raise DoorvaultError(f"{path}, line {row.line}: {error}") from None
    return steps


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
    if not re.fullmatch(r"[0-9]{0,64}", digits := "".join(text.split())):
        raise DoorvaultError("a code has up to 64 digits")
    return digits


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d+([.,]\d+)?", text) or (seconds := float(text.replace(",", "."))) > LONGEST_WAIT:
        raise DoorvaultError(f"wait takes a number of seconds, up to {LONGEST_WAIT}; `clock` skips longer times")
    return seconds


def _command(text: str) -> Command:
    line, _, typed = text.partition("<<<")
    try:
        words = shlex.split(line.removeprefix("doorvault "))
    except ValueError as error:
        raise DoorvaultError(f"the command cannot be read: {str(error).lower()}") from None
    if not words or words[0] in NEVER_END:
        raise DoorvaultError(f"name a doorvault command other than {', '.join(NEVER_END)}")
    if any(word.startswith("--state") for word in words):
        raise DoorvaultError("a command in a script works on the simulation's copy, so leave --state out")
    return Command(words, typed.strip())
