"""A mosaic as bytes, to be sealed: minutiae, and the fields at half their resolution and a byte a value."""

import zlib

import cv2
import msgpack
import numpy as np

from device.traits.finger.extract import Print

SCALES = np.array([255 / np.pi, 16, 32], np.float32)  # flow, period, clarity


def pack(finger: Print) -> bytes:
    fields = np.rint(np.dstack([finger.flow, finger.period, finger.clarity])[::2, ::2] * SCALES).astype(np.uint8)
    fields[..., :2] *= fields[..., 2:] > 0
    return msgpack.packb(
        {
            "minutiae": finger.minutiae.astype("<f4").tobytes(),
            "columns": finger.minutiae.shape[1],
            "width": fields.shape[1],
            "fields": zlib.compress(fields.tobytes()),
        }
    )


def unpack(template: bytes) -> Print:
    parts = msgpack.unpackb(template)
    minutiae = np.frombuffer(parts["minutiae"], "<f4").reshape(-1, parts["columns"]).astype(np.float64)
    fields = np.frombuffer(zlib.decompress(parts["fields"]), np.uint8).reshape(-1, parts["width"], 3) / SCALES
    flow, period, clarity = cv2.split(cv2.resize(fields, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST))
    return Print(minutiae, flow, np.maximum(period, 1), clarity)
