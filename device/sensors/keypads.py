"""The keypads and fob readers that the settings name."""

from dataclasses import dataclass

from device.settings import Settings
from firmware_bridge.base import Keypad
from firmware_bridge.keypad import UsbKeypad
from firmware_bridge.wiegand_reader import WiegandReader


@dataclass(frozen=True)
class KeypadDevice:
    """One keypad or fob reader, not yet opened."""

    name: str
    """The name of its alarm, and of its check in `doctor`."""
    place: str
    """Its path or its lines, for messages."""
    driver: Keypad
    kinds: tuple[str, ...]
    """What it takes: "code", "fob" or both."""
    tells_apart: bool
    """Whether an entry's speed says which of the two it is."""


def keypad_devices(settings: Settings) -> list[KeypadDevice]:
    usb, devices = settings.keypad, []
    if usb.codes:
        kinds = ("code", "fob") if usb.fobs == usb.codes else ("code",)
        devices.append(KeypadDevice("keypad", usb.codes, UsbKeypad(usb.codes), kinds, usb.tell_by_speed))
    if usb.fobs and usb.fobs != usb.codes:
        devices.append(KeypadDevice("fob-reader", usb.fobs, UsbKeypad(usb.fobs), ("fob",), False))
    if wiegand := settings.wiegand:
        driver = WiegandReader(
            wiegand.d0, wiegand.d1, keys=wiegand.keypad, inverted=wiegand.inverted, chip=settings.pins.chip
        )
        place = f"the reader on GPIO {wiegand.d0} and {wiegand.d1}"
        devices.append(KeypadDevice("wiegand", place, driver, ("code", "fob") if wiegand.keypad else ("fob",), True))
    return devices
