"""The process that owns one camera. It has no device key, no database and no wire to the door.

It answers once when the camera has opened, and then once for each byte that it is sent. An answer is a HEADER and then
a frame's pixels, or a fault's text. After a fault the process ends. To stay small, it does not import `device.rpc`.
"""

import os
import socket
import struct
import sys
from contextlib import suppress

from device.hardening import harden_child, unmap_freed_images

HEADER = struct.Struct("=III")
"""The rows and columns of an RGB frame, and the length of a fault's text."""


def serve(door: socket.socket, kind: str, place: str, size: tuple[int, int]) -> None:
    from firmware_bridge import cameras  # only now, as numpy sizes its thread pool when it is imported

    try:
        capture = cameras.open_webcam(place, size) if kind == "usb" else cameras.open_pi_camera(int(place), size)
        door.sendall(HEADER.pack(0, 0, 0))
        while door.recv(1):
            frame = capture()
            door.sendall(HEADER.pack(frame.shape[0], frame.shape[1], 0))
            door.sendall(frame.ravel().data)
            del frame  # It is a picture of someone.
    except Exception as error:
        fault = cameras.explain(error).encode(errors="replace")
        with suppress(OSError):
            door.sendall(HEADER.pack(0, 0, len(fault)) + fault)


def main() -> None:
    harden_child()
    unmap_freed_images()
    descriptor, kind, place, width, height = sys.argv[1:]
    serve(socket.socket(fileno=int(descriptor)), kind, place, (int(width), int(height)))
    os._exit(0)  # picamera2 stops its camera at a normal exit, which can hang.


if __name__ == "__main__":
    main()
