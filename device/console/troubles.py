"""What is wrong with a door, and what its owner can do about it."""

from collections.abc import Mapping
from dataclasses import dataclass

from device.console.plain_words import plainly
from device.schema.alarms import ADVICE, GUESSING


@dataclass(frozen=True)
class Trouble:
    """An alarm, as a page shows it."""

    title: str
    advice: str


def troubles(alarms: Mapping[str, str]) -> list[Trouble]:
    """A lockdown is left out: someone chose it, and the door's state shows it."""
    others = [
        Trouble(
            plainly(cause).rstrip("."),
            GUESSING
            if name.endswith("-guessing")
            else f"This is the {name.replace('-', ' ')}. Check its cable and power.",
        )
        for name, cause in alarms.items()
        if name not in (*ADVICE, "lockdown")
    ]
    return [Trouble(*words) for name, words in ADVICE.items() if name in alarms] + others
