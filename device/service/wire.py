"""Calls over a Unix socket: a 4-byte length, then msgpack. The daemon's socket and its worker both speak this.

    request  [version, name, arguments, keyword arguments]
    reply    ["ok", result] or ["error" | "unusable", text]

Images and verdicts are the only objects that cross. Their modules are imported on use, to keep numpy out of commands
that carry no image.
"""

from __future__ import annotations

import dataclasses
import logging
import socket
import struct
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import msgpack

from device.errors import DoorvaultError
from device.recognition.verdict import Outcome, Verdict

VERSION = 1
LIMIT_MB = 96
LENGTH = struct.Struct(">I")
SAMPLE, VERDICT = 1, 2

log = logging.getLogger(__name__)


class Disconnected(DoorvaultError):
    """The other end went away, fell silent or spoke nonsense. The connection is of no further use."""


class HungUp(Disconnected):
    """The other end had closed the connection before a message could be sent."""


def call(connection: socket.socket, act: str, /, *arguments: object, **keywords: object) -> Any:
    with suppress(HungUp):  # A server that turns a client away leaves its reason to be read.
        send(connection, [VERSION, act, arguments, keywords])
    status, result = receive(connection)
    if status == "unusable":
        from device.traits.base import Unusable

        raise Unusable(result)
    if status != "ok":
        raise DoorvaultError(result)
    return result


def serve(connection: socket.socket, acts: Mapping[str, Callable[..., object]]) -> None:
    """Answers until the other end leaves."""
    try:
        while True:
            send(connection, _answer(receive(connection), acts))
    except DoorvaultError:
        return


def _answer(request: object, acts: Mapping[str, Callable[..., object]]) -> list[object]:
    from device.traits.base import Unusable

    match request:
        case [version, str(act), list(arguments), dict(keywords)] if version == VERSION and act in acts:
            try:
                return ["ok", acts[act](*arguments, **keywords)]
            except DoorvaultError as error:
                return ["unusable" if isinstance(error, Unusable) else "error", str(error)]
            except Exception as error:
                log.error("%s failed: %s", act, whereabouts(error))
                return ["error", f"{act} failed: {whereabouts(error)}"]
    return ["error", "the running daemon does not know this request; restart it after an upgrade"]


def whereabouts(error: BaseException) -> str:
    """An unforeseen error's type and place. Its message is left out, since it might quote a name or an image."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {'/'.join(frame.filename.split('/')[-2:])}:{frame.lineno}"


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
        (length,) = LENGTH.unpack(_read(connection, LENGTH.size))
        if length > LIMIT_MB << 20:
            raise Disconnected("the message is too large")
        return msgpack.unpackb(_read(connection, length), ext_hook=_decode)
    except (OSError, ValueError, TypeError) as error:
        raise Disconnected(str(error)) from None


def _read(connection: socket.socket, count: int) -> bytearray:
    buffer = bytearray(count)
    rest = memoryview(buffer)
    while rest:
        if not (received := connection.recv_into(rest)):
            raise Disconnected("the connection closed")
        rest = rest[received:]
    return buffer


def _encode(value: Any) -> msgpack.ExtType:
    if isinstance(value, Verdict):
        # The person's secret leaves the worker only when it is asked for by name.
        return msgpack.ExtType(VERDICT, msgpack.packb(dataclasses.asdict(value) | {"secret": None}))
    pixels = value.pixels
    fields = [pixels.shape, pixels.dtype.kind == "f", float(value.dpi), float(value.fps), pixels.tobytes()]
    return msgpack.ExtType(SAMPLE, msgpack.packb(fields))


def _decode(code: int, data: bytes) -> object:
    if code == VERDICT:
        fields = msgpack.unpackb(data, use_list=False)
        return Verdict(**fields | {"outcome": Outcome(fields["outcome"])})
    import numpy as np

    from device.traits.base import Sample

    shape, joints, dpi, fps, pixels = msgpack.unpackb(data)
    return Sample(np.frombuffer(pixels, np.float32 if joints else np.uint8).reshape(shape).copy(), dpi, fps)
