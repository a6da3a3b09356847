"""The firmware of a 0xEF01 module, without I/O: a command in, the packets to send out."""

import struct
from collections import Counter
from enum import Enum, auto

from firmware_bridge.ef01.frames import BAUD_STEP, Code, Command, Frame, Kind, Register
from sim.hardware.models import Model

LANDING_SECONDS = 0.15


class Fault(Enum):
    """A fault that can be injected into the module. It happens once for each injection."""

    BAD_CHECKSUM = auto()  # the next five strike a packet of an upload, a different one each time
    LOST_BYTES = auto()
    LOST_PACKET = auto()
    STRAY_BYTES = auto()
    CUT_SHORT = auto()
    UPLOAD_REFUSED = auto()
    CAPTURE_FAILED = auto()
    POOR_IMAGE = auto()  # only GetImageEx notices
    SENSOR_FAULT = auto()
    GARBLED_COMMAND = auto()
    GARBLED_REPLY = auto()


class Module:
    """The state of a simulated module, and its answers to commands."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.baud = model.baud
        self.packet_size = model.packet_size
        self.flash_writes = 0
        self.faults: Counter[Fault] = Counter()
        self.commands: Counter[int] = Counter()
        self.ring: bytes | None = None
        self.finger: bytes | None = None
        self.first_contact: bytes | None = None
        """What the window sees of a finger that is still landing.

        To show the worst case, the landing begins at the first capture, and takes LANDING_SECONDS.
        """
        self._landed_at = 0.0
        self.finger_read = False
        """The finger now on the window has been captured."""
        self.lift_unseen = False
        """Makes the next poll find no finger.

        A simulated lift, unlike a real one, could otherwise fall between two polls.
        """
        self._stored_baud = model.baud
        self._verified = False
        self.image: bytes | None = None
        self._uploads = 0

    def power_up(self) -> None:
        self.baud, self._verified, self.image, self.ring = self._stored_baud, False, None, None

    def answer(self, payload: bytes, now: float) -> list[bytes]:
        """The acknowledgement, if any, and then the data packets, if any."""
        command, arguments = payload[0], payload[1:]
        self.commands[command] += 1
        reply = self._execute(command, arguments, now)
        if reply is None:
            return []
        ack = Frame(Kind.ACK, reply).encode()
        upload = self._upload() if (command, reply[0]) == (Command.UP_IMAGE, Code.OK) else []
        return [_flip(ack) if self._strikes(Fault.GARBLED_REPLY) else ack, *upload]

    def _execute(self, command: int, arguments: bytes, now: float) -> bytes | None:
        model = self.model
        if self._strikes(Fault.GARBLED_COMMAND):
            return bytes([Code.BAD_PACKET])
        if command in model.lacks or command not in tuple(Command):
            return None if model.unknown_command is None else bytes([model.unknown_command])
        if command == Command.VFY_PWD:
            self._verified = arguments == model.password.to_bytes(4)
            return bytes([Code.OK if self._verified else Code.WRONG_PASSWORD])
        if model.password and not self._verified:
            return bytes([Code.PASSWORD_NEEDED])
        match command:
            case Command.GEN_IMG | Command.GET_IMAGE_EX:
                return bytes([self._capture(now, judged=command == Command.GET_IMAGE_EX)])
            case Command.UP_IMAGE if self.image is None or self._strikes(Fault.UPLOAD_REFUSED):
                return bytes([Code.UPLOAD_FAILED])
            case Command.SET_SYS_PARA:
                return bytes([self._set(arguments)])
            case Command.READ_SYS_PARA:
                packet_code, baud_code = (self.packet_size // 32).bit_length() - 1, self._stored_baud // BAUD_STEP
                return struct.pack(">BHHHHIHH", Code.OK, 0, 9, 200, 3, 0xFFFFFFFF, packet_code, baud_code)
            case Command.READ_PROD_INFO:
                info = struct.pack(">16s22xHHHH", model.name.encode(), model.shape[1], model.shape[0], 1536, 200)
                return bytes([Code.OK]) + info.ljust(model.product_info_bytes, b"\0")
            case Command.AURA_LED:
                self.ring = arguments
        return bytes([Code.OK])

    def _capture(self, now: float, judged: bool) -> Code:
        self.image = None
        if self._strikes(Fault.SENSOR_FAULT):
            return Code.SENSOR_FAULT
        lifted, self.lift_unseen = self.lift_unseen, False
        if lifted or self.finger is None:
            return Code.NO_FINGER
        if self._strikes(Fault.CAPTURE_FAILED):
            return Code.CAPTURE_FAILED
        if not self.finger_read:
            self.finger_read, self._landed_at = True, now + LANDING_SECONDS
        patch = self.first_contact if now < self._landed_at else None
        if judged and (patch or self._strikes(Fault.POOR_IMAGE)):
            return Code.POOR_IMAGE
        self.image = patch or self.finger
        return Code.OK

    def _set(self, arguments: bytes) -> Code:
        match tuple(arguments):
            case (Register.BAUD, steps) if 1 <= steps <= 12:
                if self.model.baud_change != "never":
                    self._stored_baud = steps * BAUD_STEP
                if self.model.baud_change == "at once":
                    self.baud = self._stored_baud
            case (Register.PACKET_SIZE, code) if code <= 3:
                self.packet_size = 32 << code
            case _:
                return Code.BAD_REGISTER
        self.flash_writes += 1
        return Code.OK

    def _upload(self) -> list[bytes]:
        image, size = self.image or b"", self.packet_size
        packets = [
            Frame(Kind.DATA if at + size < len(image) else Kind.LAST_DATA, image[at : at + size]).encode()
            for at in range(0, len(image), size)
        ]
        self._uploads += 1
        victim = len(packets) // 3 + self._uploads * 7 % (len(packets) // 3 + 1)
        if self._strikes(Fault.BAD_CHECKSUM):
            packets[victim] = _flip(packets[victim])
        elif self._strikes(Fault.LOST_BYTES):
            packets[victim] = packets[victim][:12] + packets[victim][17:]
        elif self._strikes(Fault.LOST_PACKET):
            del packets[victim]
        elif self._strikes(Fault.STRAY_BYTES):
            packets[victim] = b"\x00\xef\x01" + packets[victim]
        elif self._strikes(Fault.CUT_SHORT):
            del packets[victim:]
        return packets

    def _strikes(self, fault: Fault) -> bool:
        due = self.faults[fault] > 0
        self.faults[fault] -= due
        return due


def _flip(packet: bytes) -> bytes:
    """Spoil the last byte of the payload."""
    return packet[:-3] + bytes([packet[-3] ^ 0x90]) + packet[-2:]
