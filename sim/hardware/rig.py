"""A whole door's simulated hardware, controlled from one process and used by a daemon in another."""

import json
import os
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from device.waiting import poll
from firmware_bridge.base import Cue, Image, Input, Line, Output
from firmware_bridge.discovery import Attached
from sim.hardware.boards import READER_SECONDS_A_KEY, Chip, Clocks, Handle, Keyboard, Machine, Scene
from sim.hardware.models import LARGE_WINDOW, Model
from sim.hardware.sensor import VirtualSensor
from sim.hardware.wiegand import WiegandDevice

STANDINS = Path(__file__).with_name("standins")
PRESS_SECONDS = 0.1

T = TypeVar("T")


class Rig:
    """A simulated sensor, camera, lock and keypad for a real daemon to run on.

    Start the daemon with `env=rig.environment()`, and with `port`, `outputs`, `inputs` and `keypad_path` in its
    settings. Its picamera2, gpiod and evdev are then the stand-ins, which call this object over a private socket. Use
    `rig.sensor` to inject faults, `rig.keyboard` to unplug the keypad, and `rig.clocks` to set the time.
    """

    def __init__(
        self, model: Model = LARGE_WINDOW, *, paced: bool = False, lock_active_low: bool = False, seed: int = 0
    ) -> None:
        self.outputs = {Output.LOCK: Line(17, lock_active_low), Output.BUZZER: Line(27), Output.LIGHT: Line(22)}
        self.inputs = {
            Input.EXIT: Line(23, active_low=True, bias="pull-up"),
            Input.DOOR: Line(24, bias="pull-up"),  # this and the next two are normally closed
            Input.TAMPER: Line(25, bias="pull-up"),
            Input.FIRE: Line(5, bias="pull-up"),
            Input.TOUCH: Line(6, active_low=True, bias="pull-up"),
            Input.DOORBELL: Line(16, active_low=True, bias="pull-up"),
        }
        self.touch_pin_works = True
        self._folder = tempfile.TemporaryDirectory(prefix="rig-")  # private, as the socket carries pickles
        self.port = f"{self._folder.name}/sensor"
        self.pipe = f"{self._folder.name}/joints"
        os.mkfifo(self.pipe)
        self.sensor = VirtualSensor(Path(self.port), model, paced=paced, seed=seed)
        self.chip, self.camera, self.keyboard, self.clocks = Chip(), Scene(), Keyboard("keypad"), Clocks()
        self.wiegand = WiegandDevice(self.chip, d0=20, d1=21)
        self.keypad_path, self.fob_reader = self.keyboard.path, Keyboard("fob-reader")
        keyboards = (self.keypad_path, self.fob_reader.path)
        self.machine = Machine(Attached(is_pi=False, serial_ports=(self.port,), keyboards=keyboards))
        for name in self.inputs:
            self.set(name, False)
        self._address = f"{self._folder.name}/socket"
        self._listener = Listener(self._address, "AF_UNIX", backlog=16)
        self._closed = False
        self._acceptor = threading.Thread(target=self._accept, name="rig", daemon=True)
        self._acceptor.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            Client(self._address).close()  # wakes the acceptor
            self._acceptor.join()
            self._listener.close()
            self.sensor.unplug()
            self._folder.cleanup()

    def environment(self) -> dict[str, str]:
        """This process's environment, plus what puts a child on the rig."""
        path = os.pathsep.join(filter(None, [str(STANDINS), os.environ.get("PYTHONPATH")]))
        return {**os.environ, "PYTHONPATH": path, "DOORVAULT_RIG": self._address}

    def touch(self, image: Image, *, roughen: bool = True) -> Image:
        """Put a finger down until `lift()`. Returns what the sensor sees, which without `roughen` never varies."""
        seen = self.sensor.touch(image, roughen=roughen)
        self.set(Input.TOUCH, self.touch_pin_works)
        return seen

    def cover(self, image: Image | None) -> None:
        """Leave a film or smear on the glass, which the sensor takes for a finger. None wipes it off."""
        self.sensor.cover(image)

    def lift(self) -> None:
        self.sensor.lift()
        self.set(Input.TOUCH, False)

    def show(self, picture: Image | None) -> None:
        """Hold an RGB or grey picture before the camera; None leaves the scene empty."""
        self.camera.picture, self.camera.clip = picture, None

    def play(self, frames: Image, fps: float) -> None:
        """Play a clip before the camera, and return when it is over."""
        self.camera.clip = frames, fps, time.monotonic()
        time.sleep(len(frames) / fps)

    def track(self, joints: NDArray[np.float32], fps: float) -> None:
        """Be the depth camera's tracker at `pipe`, for the length of a movement."""
        with Path(self.pipe).open("w") as pipe:
            for frame in joints:
                print(json.dumps(frame.tolist()), file=pipe, flush=True)
                time.sleep(1 / fps)

    def hang_camera(self) -> None:
        """No more frames until the camera is reopened."""
        self.camera.state = "hung"

    def freeze_camera(self) -> None:
        """The next capture blocks for good while it holds the global interpreter lock, as libcamera can."""
        self.camera.state = "frozen"

    def kill_camera(self) -> None:
        """No more frames, and no camera to reopen, until `mend_camera()`."""
        self.camera.state = "dead"

    def mend_camera(self) -> None:
        self.camera.state = "working"

    def set(self, name: Input, value: bool) -> None:
        """Work any input: `set(Input.FIRE, True)` is a fire, and `set(Input.TOUCH, True)` with no finger is rain."""
        line = self.inputs[name]
        self.chip.switch(line.number, closed=value == line.active_low)

    def press(self, button: Input) -> None:
        self.set(button, True)
        time.sleep(PRESS_SECONDS)
        self.set(button, False)

    def press_exit(self) -> None:
        self.press(Input.EXIT)

    def open_door(self) -> None:
        self.set(Input.DOOR, True)

    def close_door(self) -> None:
        self.set(Input.DOOR, False)

    def type(self, code: str) -> None:
        """Type a code at a person's speed, and press Enter."""
        self.keyboard.type(code + "\n")

    def present(self, fob: str) -> None:
        """Hold a fob to the reader, which types its number at a machine's speed."""
        self.keyboard.type(fob + "\n", READER_SECONDS_A_KEY)

    def history(self, output: Output) -> list[tuple[float, bool]]:
        """The monotonic time and logical value of each change, beginning with the first value driven."""
        line = self.outputs[output]
        return [(at, level != line.active_low) for at, number, level in self.chip.history if number == line.number]

    def active(self, output: Output) -> bool:
        line = self.outputs[output]
        return self.chip.levels.get(line.number, line.active_low) != line.active_low

    @property
    def unlocked(self) -> bool:
        return self.active(Output.LOCK)

    @property
    def lock_history(self) -> list[tuple[float, bool]]:
        return self.history(Output.LOCK)

    @property
    def unlocks(self) -> int:
        """How often the lock has been released. Unlike `unlocked`, a slow observer cannot miss it."""
        return sum(released for _, released in self.lock_history)

    @property
    def cue(self) -> Cue | None:
        """What the sensor's ring shows; `sensor.cues` has all that it has shown."""
        return self.sensor.cue

    @staticmethod
    def wait_until(
        condition: Callable[[], T], timeout: float = 60.0, what: str = "the condition", pause: float = 0.005
    ) -> T:
        """Return the first true value of `condition()`, or raise `TimeoutError`."""
        if value := poll(condition, timeout, pause):
            return value
        raise TimeoutError(f"Waited {timeout:g} s for {what}")

    def _accept(self) -> None:
        while not self._closed:
            threading.Thread(target=self._serve, args=(self._listener.accept(),), daemon=True).start()

    def _serve(self, connection: Connection) -> None:
        """Answer one call. A device that was opened keeps the connection as its handle."""
        with suppress(EOFError, OSError):  # the caller may be killed at any moment
            name, method, opening, arguments = connection.recv()
            board = getattr(self, name)
            # Held until the reply is out, so that no event can overtake it.
            with board.mutex:
                try:
                    reply = getattr(board, method)(*([Handle(connection)] if opening else []), *arguments)
                except OSError as error:
                    reply = error
                connection.send(reply)
