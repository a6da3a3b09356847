"""The modules that the virtual sensor can act as. Make others with `dataclasses.replace`.

Sizes and command sets follow the manuals and public driver sources. Where those are silent, as on the answer to an
unknown command, the models differ on purpose so that the driver meets each possibility.
"""

from dataclasses import dataclass, replace
from typing import Literal

from firmware_bridge.ef01.frames import Code, Command

NEWER_COMMANDS = frozenset({Command.READ_PROD_INFO, Command.HAND_SHAKE, Command.AURA_LED, Command.GET_IMAGE_EX})


@dataclass(frozen=True)
class Model:
    """The image size, commands and quirks of one model of fingerprint module."""

    name: str
    shape: tuple[int, int]
    """Rows and columns of the window."""
    lacks: frozenset[Command] = frozenset()
    unknown_command: Code | None = Code.UNSUPPORTED
    """The answer to a command that it lacks; None is silence."""
    baud_change: Literal["at once", "at power-up", "never"] = "at once"
    boot_byte: bool = False
    product_info_bytes: int = 46
    baud: int = 57600
    packet_size: int = 128
    password: int = 0


ZFM20 = Model("ZFM-20", (288, 256), lacks=NEWER_COMMANDS, unknown_command=Code.BAD_PACKET)
R307 = Model("R307", (288, 256), lacks=NEWER_COMMANDS)
R308 = Model("R308", (288, 256), lacks=NEWER_COMMANDS | {Command.READ_SYS_PARA}, unknown_command=None)
R503 = Model("R503", (192, 192), baud_change="at power-up", boot_byte=True)
R551 = Model("R551", (192, 192), lacks=NEWER_COMMANDS)
# No such module is sold. It carries whole recorded images, of 504×480 pixels, through the real protocol.
LARGE_WINDOW = replace(R503, name="large window", shape=(480, 504), baud=115200, baud_change="at once")

MODELS = (ZFM20, R307, R308, R503, R551, LARGE_WINDOW)
