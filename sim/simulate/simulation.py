"""Sets up a simulated door on a copy of a state folder, and runs a script at it."""

import shutil
import sqlite3
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from device.backup.dump import reading
from device.errors import DoorvaultError
from device.schema.events import Event
from device.settings import read_settings
from device.store.folder import Folder
from sim.hardware import LARGE_WINDOW, Rig
from sim.hardware.models import MODELS, Model
from sim.simulate.player import Player
from sim.simulate.script import LARGEST_SENSOR, Step, read_script
from sim.simulated_door import VISIT_KINDS, SimulatedDoor

KEPT_SECTIONS = ("recognition", "door", "lockout", "log")
"""The settings that are rules. The others describe wiring, which the simulator supplies."""


def simulate(
    state: Folder, script: Path, sensor: str | None, dpi: float | None, tell: Callable[[str], None]
) -> Iterator[Event]:
    """Yields the new events as they come. If any step failed, it raises DoorvaultError after the last one.

    `tell` receives a line for each visit and each failed step, and what the script's commands print.
    """
    state.require()
    zone = read_settings(state.settings).door.time_zone
    steps, failures = read_script(script, ZoneInfo(zone) if zone else None, dpi), []
    with tempfile.TemporaryDirectory(prefix="doorvault-simulate-") as home, Rig(_model(sensor, steps)) as rig:
        _copy(state, Folder(Path(home, "state")))
        with SimulatedDoor(Path(home), rig, **_settings(state.settings.read_text("utf-8-sig"), rig)) as door:
            door.environment["DOORVAULT_RIG_STAMPS_EVENTS"] = "1"
            seen, player = door.mark(), Player(door, script.absolute().parent, tell)
            door.start()
            rig.wait_until(lambda: rig.keyboard.grabbed and rig.fob_reader.grabbed, what="the keypad to be opened")
            for step in [*steps, None]:
                try:
                    player.play(step) if step else player.finish()
                except (DoorvaultError, TimeoutError) as error:
                    failures.append(f"line {step.line}: {error}" if step else str(error))
                    tell(failures[-1])
                while events := door.events(after=seen):
                    for event in map(Event.model_validate, events):
                        if event.kind in VISIT_KINDS:
                            tell(_in_words(event))
                        yield event
                    seen = events[-1]["seq"]
    if failures:
        more = f"; {len(failures)} steps failed in all" if len(failures) > 1 else ""
        raise DoorvaultError(f"{script}, {failures[0]}{more}")


def _in_words(visit: Event) -> str:
    parts = (f"{datetime.fromisoformat(visit.time):%a %Y-%m-%d %H:%M}", visit.kind, visit.person, visit.reason)
    return "  ".join(filter(None, parts))


def _model(name: str | None, steps: Sequence[Step]) -> Model:
    if name is None:
        shapes = [step.value.shape for step in steps if step.action in ("touch", "rest")] or [LARGE_WINDOW.shape]
        rows, columns = (min(max(*sizes, 64), LARGEST_SENSOR) for sizes in zip(*shapes, strict=True))
        return replace(LARGE_WINDOW, shape=(rows, columns + columns % 2))
    models = {model.name.replace("-", "").casefold(): model for model in MODELS if model is not LARGE_WINDOW}
    if not (model := models.get(name.replace("-", "").casefold())):
        raise DoorvaultError(
            f"there is no sensor called {name[:40]}; use {', '.join(one.name for one in models.values())}"
        )
    return model


def _copy(state: Folder, copy: Folder) -> None:
    """The backup plan is left behind, so that no simulated backup can push out a real one."""
    left = shutil.ignore_patterns(f"{state.database.name}*", "*.sock", state.backup_plan.name, "links", "site")
    shutil.copytree(state.root, copy.root, ignore=left)
    with reading(state.database) as source, closing(sqlite3.connect(copy.database)) as destination:
        source.backup(destination)


def _settings(text: str, rig: Rig) -> dict[str, dict[str, Any]]:
    given = tomllib.loads(text)
    traits = {
        f"traits.{name}": {"pipe": rig.pipe} if "pipe" in one else {} for name, one in given.get("traits", {}).items()
    }
    return {name: given.get(name, {}) for name in KEPT_SECTIONS} | traits | {"keypad": {"fobs": rig.fob_reader.path}}
