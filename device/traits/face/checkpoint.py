"""Reads the weights in a PyTorch file of the format before version 1.6, without PyTorch.

The file is five pickles: a magic number, a version, the machine's byte order, the tensors by name, and the keys of
their storages. Each storage then follows, in that order, as a count of its elements and the elements themselves.
"""

import io
import pickle
from collections import OrderedDict
from typing import Any

import numpy as np
from numpy.typing import NDArray

COUNT = np.dtype("<i8")


class _Unpickler(pickle.Unpickler):
    """Builds nothing but a dictionary of (storage key, element type, offset, shape), so the file cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        known = {
            "collections.OrderedDict": OrderedDict,
            "torch.FloatStorage": np.dtype("<f4"),
            "torch.LongStorage": np.dtype("<i8"),
            "torch._utils._rebuild_tensor_v2": lambda storage, offset, shape, *_: (*storage, offset, shape),
        }
        if f"{module}.{name}" not in known:
            raise pickle.UnpicklingError(f"a file of weights has no use for {module}.{name}")
        return known[f"{module}.{name}"]

    def persistent_load(self, reference: Any) -> Any:
        _, element, key, *_ = reference
        return key, element


def read_tensors(content: bytes) -> dict[str, NDArray[Any]]:
    """The tensors by name. Each must be stored in row order, as the tensors of a saved network are."""
    stream = io.BytesIO(content)
    *_, tensors, keys = (_Unpickler(stream).load() for _ in range(5))
    elements = {key: element for key, element, _, _ in tensors.values()}
    storages = {}
    for key in keys:
        (count,) = np.frombuffer(stream.read(COUNT.itemsize), COUNT)
        storages[key] = np.frombuffer(stream.read(count * elements[key].itemsize), elements[key])
    return {
        name: storages[key][offset : offset + int(np.prod(shape))].reshape(shape)
        for name, (key, _, offset, shape) in tensors.items()
    }
