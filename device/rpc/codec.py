"""Calls over a Unix socket: a 4-byte length, then msgpack. The daemon's socket and its worker both speak this.

    request  [version, operation, arguments, keyword arguments]
    reply    ["ok", result] or [the name of an error's class, its text]

A message crosses as a map of its fields. numpy is imported only when an image arrives, as most commands carry none.
"""

import logging
import socket
import struct
import time
from contextlib import suppress
from typing import Any

import msgpack

from device.errors import Conflict, DoorvaultError, NotFound, NotLive, Unusable, whereabouts
from device.rpc.operations import Call
from device.schema.message import VERSION, Message
from device.schema.samples import Sample

LIMIT_MB = 96
LENGTH = struct.Struct(">I")
SAMPLE = 1  # msgpack extension type
ERRORS = {error.__name__: error for error in (DoorvaultError, Unusable, NotLive, NotFound, Conflict)}

log = logging.getLogger(__name__)


class Disconnected(DoorvaultError):
    """The other end went away, fell silent or spoke nonsense. The connection is of no further use."""


class HungUp(Disconnected):
    """The other end had closed the connection before a message could be sent."""


def call(connection: socket.socket, name: str, arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
    with suppress(HungUp):  # A server that turns a client away leaves its reason to be read.
        send(connection, [VERSION, name, arguments, keywords])
    status, result = receive(connection)
    if status != "ok":
        raise ERRORS.get(status, DoorvaultError)(result)
    return result


def serve(connection: socket.socket, run: Call) -> None:
    """Answers requests until the other end leaves."""
    with suppress(DoorvaultError):
        while True:
            send(connection, _answer(receive(connection), run))


def _answer(request: object, run: Call) -> list[object]:
    match request:
        case [version, str(name), list(arguments), dict(keywords)] if version == VERSION:
            try:
                return ["ok", run(name, tuple(arguments), keywords)]
            except DoorvaultError as error:
                return [next(kind.__name__ for kind in type(error).__mro__ if kind.__name__ in ERRORS), str(error)]
            except Exception as error:
                log.error("%s failed: %s", name, whereabouts(error))
                return ["error", f"{name} failed: {whereabouts(error)}"]
    return ["error", "the running daemon does not know this request; restart it after an upgrade"]


def send(connection: socket.socket, message: object) -> None:
    try:
        body = msgpack.packb(message, default=_encode)
    except UnicodeEncodeError:
        raise DoorvaultError("the text is not valid UTF-8") from None
    if len(body) > LIMIT_MB << 20:
        raise DoorvaultError(f"the images come to more than {LIMIT_MB} MB; use fewer or smaller ones")
    try:
        connection.sendall(LENGTH.pack(len(body)))
        connection.sendall(body)
    except BrokenPipeError as error:
        raise HungUp(str(error)) from None
    except OSError as error:
        raise Disconnected(str(error)) from None


def receive(connection: socket.socket) -> Any:
    try:
        (length,) = LENGTH.unpack(read_exactly(connection, LENGTH.size))
        if length > LIMIT_MB << 20:
            raise Disconnected("the message is too large")
        return msgpack.unpackb(read_exactly(connection, length), ext_hook=_decode)
    except (OSError, ValueError, TypeError) as error:
        raise Disconnected(str(error)) from None


def read_exactly(connection: socket.socket, count: int, deadline: float | None = None) -> bytearray:
    """Raises TimeoutError at the monotonic `deadline`. Without one, the connection's own timeout applies."""
    buffer = bytearray(count)
    rest = memoryview(buffer)
    while rest:
        if deadline is not None:
            connection.settimeout(max(deadline - time.monotonic(), 0.001))
        if not (received := connection.recv_into(rest)):
            raise Disconnected("the connection closed")
        rest = rest[received:]
    return buffer


def _encode(value: Message | Sample) -> object:
    if isinstance(value, Message):
        return value.model_dump(exclude_unset=True)
    pixels = value.pixels
    fields = [pixels.shape, pixels.dtype.kind == "f", float(value.dpi), float(value.fps), value.live, pixels.tobytes()]
    return msgpack.ExtType(SAMPLE, msgpack.packb(fields))


def _decode(code: int, data: bytes) -> Sample:
    import numpy as np

    shape, joints, dpi, fps, live, pixels = msgpack.unpackb(data)
    return Sample(np.frombuffer(pixels, np.float32 if joints else np.uint8).reshape(shape).copy(), dpi, fps, live)
