"""A card reader on an access panel's OSDP bus, through libosdp.

Outside pairing, the link speaks only in a Secure Channel under its own key, and without a key it does not answer.
"""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

import osdp
import serial
from osdp import commands, events

from firmware_bridge.base import Cue, HardwareError
from firmware_bridge.wiegand import Card

PAIRING_SECONDS = 120.0
DELIVERY_SECONDS = 2.0
"""A card that the panel has not taken by then is dropped, or it would open the door after its owner had gone."""
TICK_SECONDS, RETRY_SECONDS = 0.05, 1.0
REFRESH_SECONDS = 0.02
WRITE_SECONDS = 10.0  # pyserial also counts any time for which this thread is held up, even if the bytes have gone
SHORTEST_PACKET = 7  # bytes
COUNT_SECONDS = 0.1  # OSDP's unit of time
UNUSABLE_KEYS = (bytes(16), bytes(range(0x30, 0x40)))  # the second is the standard's published default
CAPABILITIES = [
    (osdp.Capability.CardDataFormat, 1, 0),  # raw bits
    (osdp.Capability.LEDControl, 4, 1),  # timed, in three colours
    (osdp.Capability.AudibleControl, 2, 1),  # timed
]
# Early rings have no green or amber, so a colour is shown as the cue that it stands for.
CUES = {osdp.LEDColor.Green: Cue.GRANTED, osdp.LEDColor.Red: Cue.REFUSED, osdp.LEDColor.Amber: Cue.WAIT}


class Host(Protocol):
    """What the panel link needs from the door."""

    def keep_key(self, key: bytes) -> bool:
        """Store the Secure Channel key, and return whether that succeeded."""

    def lamp_changed(self) -> None: ...

    def beep(self, on: float, off: float, count: int) -> None:
        """Sound the buzzer `count` times, with `on` and `off` in seconds. A count of 0 lasts until the next call."""

    def tampered(self) -> bool: ...

    def report(self, fault: str | None) -> None: ...


class _Wire(osdp.Channel):
    """The serial port as libosdp uses it. libosdp calls it from C, where an exception would be lost."""

    def __init__(self, port: serial.Serial) -> None:
        self._port = port
        self.broken = False
        self.heard = False
        """Set by each read that gives something."""

    def read(self, max_bytes: int) -> bytes:
        """libosdp handles one packet at each refresh, so it is never given more than one at a time."""
        data = self._attempt(lambda: self._port.read(min(max_bytes, SHORTEST_PACKET))) or b""
        self.heard |= bool(data)
        return data  # type: ignore[return-value]

    def write(self, buf: bytes) -> int:
        return len(buf) if self._attempt(lambda: self._port.write(buf)) else -1

    def flush(self) -> None:
        self._attempt(self._port.reset_input_buffer)

    def _attempt(self, action: Callable[[], object]) -> object:
        try:
            return action()
        except Exception:  # pyserial lets termios.error through, besides its own
            self.broken = True
            return None


def open_port(port: str, baud: int) -> serial.Serial:
    return serial.Serial(port, baud, timeout=0, write_timeout=WRITE_SECONDS)


def drain(device: osdp.PeripheralDevice, wire: _Wire) -> None:
    """Handles every packet that has arrived, which on a shared bus are mostly for and from other readers."""
    wire.heard = True
    while wire.heard:
        wire.heard = False
        with device.lock:
            device.ctx.refresh()


@contextmanager
def _refreshing(device: osdp.PeripheralDevice, wire: _Wire) -> Iterator[None]:
    """Takes the place of libosdp's own thread, which handles one packet in 20 ms and so falls behind a busy bus."""
    stop = threading.Event()

    def refresh() -> None:
        while not stop.wait(REFRESH_SECONDS):
            drain(device, wire)

    thread = threading.Thread(target=refresh, name="osdp", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@dataclass
class Lamp:
    """The reader's light as the panel sets it: a permanent state, and a temporary one that overrides it."""

    lasting: Cue = Cue.IDLE
    timed: Cue = Cue.IDLE
    until: float = 0.0

    def obey(self, command: commands.LED, now: float) -> None:
        if lasting := command.permanent:
            self.lasting = CUES.get(lasting.on_color if lasting.on_count else lasting.off_color, Cue.IDLE)
        if timed := command.temporary:
            cancelled = timed.control_code is commands.TemporaryLEDControlCode.Cancel
            self.timed = CUES.get(timed.on_color if timed.on_count else timed.off_color, Cue.IDLE)
            self.until = now if cancelled else now + timed.timer_count * COUNT_SECONDS

    def cue(self, now: float) -> Cue:
        return self.timed if now < self.until else self.lasting


class PanelLink:
    """Acts as a card reader on an OSDP bus.

    `run` needs a thread of its own, and any thread may call the other methods.
    """

    def __init__(self, port: str, baud: int, address: int, key: bytes | None, host: Host) -> None:
        self._port, self._baud, self._address, self._key, self._host = port, baud, address, key, host
        self._pairing_ends = 0.0
        self._stale = threading.Event()
        self._secured: osdp.PeripheralDevice | None = None
        self._sending = threading.Lock()
        self._delivered: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._lamp = Lamp()

    @property
    def secure(self) -> bool:
        return (device := self._secured) is not None and not self._stale.is_set() and device.is_sc_active()

    @property
    def pairing(self) -> bool:
        return time.monotonic() < self._pairing_ends

    @property
    def cue(self) -> Cue:
        return self._lamp.cue(time.monotonic()) if self.secure else Cue.FAULT

    def pair(self, key: bytes | None) -> None:
        """Use this key. With None, answer to the default key for a while, so that the panel can set a new one."""
        if key is None:
            self._pairing_ends = time.monotonic() + PAIRING_SECONDS
        elif len(key) != 16 or key in UNUSABLE_KEYS:
            raise HardwareError("A Secure Channel key has 16 bytes, and is neither zeros nor the default key")
        elif not self._take_key(key):
            raise HardwareError("The key could not be stored")
        self._stale.set()

    def end_pairing(self) -> None:
        self._pairing_ends = 0.0

    def send(self, card: Card) -> bool:
        """Offer a card to the panel, and return whether it was sent."""
        with self._sending:
            if not ((device := self._secured) and self.secure):
                return False
            self._delivered = queue.SimpleQueue()
            device.submit_event(events.CardRead(format=osdp.CardFormat.Wiegand, data=card.frame(), bits=card.bits))
            with suppress(queue.Empty):
                return self._delivered.get(timeout=DELIVERY_SECONDS)
            device.flush_events()
            return False

    def run(self) -> None:
        while True:
            with suppress(OSError, ValueError), open_port(self._port, self._baud) as port:
                wire = _Wire(port)
                while not wire.broken:
                    self._stale.clear()
                    self._serve(wire, self._key, self.pairing)
            self._host.report(f"the panel's port {self._port} cannot be used: plug it in, or correct the settings")
            time.sleep(RETRY_SECONDS)

    def _serve(self, wire: _Wire, key: bytes | None, pairing: bool) -> None:
        """Serve the panel until the wire breaks, or pairing begins or ends.

        libosdp can change mode only by restarting.
        """
        if not (key or pairing):
            self._host.report("the panel is not paired: run `doorvault pair`")
            wire.flush()
            time.sleep(TICK_SECONDS)
            return
        flag = osdp.LibFlag.InstallMode if pairing else osdp.LibFlag.EnforceSecure
        info = osdp.PDInfo(self._address, wire, None if pairing else key, flags=[flag], baud_rate=self._baud)
        capabilities = osdp.PDCapabilities([*CAPABILITIES])
        device = osdp.PeripheralDevice(info, capabilities, osdp.LogLevel.Emergency, self._answer, self._settled)
        self._secured, tampered, shown = None if pairing else device, False, None
        with _refreshing(device, wire):
            try:
                while pairing == self.pairing and not (wire.broken or self._stale.is_set()):
                    if (command := device.get_command(TICK_SECONDS)) and self.secure:
                        self._obey(command)
                    if self.secure and tampered != self._host.tampered():
                        tampered = not tampered
                        device.submit_event(
                            events.Status(type=osdp.StatusReportType.Local, report=bytes([tampered, 0]))
                        )
                    if self.cue is not shown:
                        shown = self.cue
                        self._host.lamp_changed()
                    self._host.report(None if self.secure else "there is no secure channel to the panel")
            finally:
                with self._sending:
                    self._secured = None

    def _answer(self, command: commands.Command) -> commands.Command | None:
        """Handle a command from the panel. This runs on the thread that refreshes, while the panel waits."""
        match command:
            case commands.Keyset(data=key) if self._take_key(key):
                return None
            case commands.Status(type=osdp.StatusReportType.Local):
                return commands.Status(type=command.type, report=bytes([self._host.tampered(), 0]))
            case commands.LED() | commands.Buzzer() | commands.TDSet():
                return None
        raise osdp.NakError(osdp.NakCode.Record)

    def _obey(self, command: commands.Command) -> None:
        match command:
            case commands.LED():
                self._lamp.obey(command, time.monotonic())
            case commands.Buzzer(control_code=commands.BuzzerControlCode.DefaultTone):
                self._host.beep(command.on_count * COUNT_SECONDS, command.off_count * COUNT_SECONDS, command.rep_count)
            case commands.Buzzer():
                self._host.beep(0, 0, 1)

    def _take_key(self, key: bytes) -> bool:
        if kept := self._host.keep_key(key):
            self._key, self._pairing_ends = key, 0.0
        return kept

    def _settled(self, event: events.Event, status: osdp.CompletionStatus) -> None:
        if isinstance(event, events.CardRead):
            self._delivered.put(status is osdp.CompletionStatus.Ok)
