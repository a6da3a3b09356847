"""Finds the lock's polarity, by driving its pin each way and asking what the lock did."""

from device.command_line import confirm, say, tell
from device.setup.answers import choose
from device.setup.draft import Draft
from firmware_bridge import gpio
from firmware_bridge.base import Line, Output, opened

STATES = {"locked": "The door is held shut", "released": "The door would open"}


def find_polarity(draft: Draft) -> None:
    """Saves the polarity only if the lock was seen both ways. Otherwise the settings and the pin are as before."""
    lock, chip = draft.settings.pins.lock, draft.settings.pins.chip
    assert lock
    if lock.active_low is not None:
        tell(f"The lock on GPIO {lock.gpio} is set as active {'low' if lock.active_low else 'high'}.")
        if not confirm("Find its polarity again?", False):
            return
    tell(f"GPIO {lock.gpio} will be driven low and then high, so the lock will release. Prop the door open, and")
    tell("switch the lock's supply on. A strike that is not rated to stay powered needs prompt answers.")
    question = "Try the lock now?"
    while confirm(question):
        try:
            when_low, when_high = _observe(lock.gpio, chip)
            if when_low != when_high:
                draft.set_polarity(active_low=when_low == "released")
                draft.save()
        finally:
            _rest(draft)
        if when_low != when_high:
            say(f"the lock is active {'low' if when_low == 'released' else 'high'}, and is now locked")
            return
        tell(f"The lock was {when_low} both times. Check its supply, the ground and the wire to GPIO {lock.gpio}.")
        question = "Try the lock again?"


def _observe(number: int, chip: str | None) -> tuple[str, str]:
    with opened(gpio.GpioPins({Output.LOCK: Line(number)}, {}, chip)) as pins:
        when_low = choose("The pin is low. Is the lock locked or released?", STATES)
        pins.set(Output.LOCK, True)
        return when_low, choose("The pin is high. Is the lock locked or released?", STATES)


def _rest(draft: Draft) -> None:
    pins = draft.settings.pins
    if lock := pins.usable().get("lock"):
        gpio.relock(Line(lock.gpio, lock.active_low, lock.bias), pins.chip)
    elif pins.lock:
        gpio.stop_driving(pins.lock.gpio, pins.chip)
