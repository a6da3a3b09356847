"""dlib's face ResNet, run as matrix products: the same result as dlib's own code, whose wheels use no BLAS.

Feature maps are (rows, columns, channels). The network is a 7×7 stem, 14 residual blocks and a linear projection.
"""

import re

import numpy as np
from numpy.typing import NDArray

from device.traits.common.convolution import Convolution, Tensor

CHIP = 150
DIMENSIONS = 128
MEAN_COLOUR = np.array([122.782, 117.001, 104.298], np.float32)
HALVING_BLOCKS = (3, 7, 10, 13)


class Network:
    """The neural network that turns an aligned face into an embedding."""

    def __init__(self, model: bytes) -> None:
        """`model` must have been verified: layers are found by their tags, which is sound only for the known file."""
        self._stem, *rest = _convolutions(model)
        self._blocks = list(zip(rest[::2], rest[1::2], strict=True))
        # A fully connected layer stores its two sizes before its parameters.
        (projection,) = _parameters(model, b"fc_2", skip=2)
        self._projection = projection.reshape(-1, DIMENSIONS).copy()

    def embed(self, chip: NDArray[np.uint8]) -> Tensor:
        """The 128 numbers for an aligned RGB face of CHIP × CHIP pixels."""
        maps = (chip.astype(np.float32) - MEAN_COLOUR) / np.float32(256)
        maps = np.maximum(_windows(self._stem(maps, stride=2, margin=0), 3).max(axis=0), 0)
        for index, (first, second) in enumerate(self._blocks):
            halves = index in HALVING_BLOCKS
            stride, margin = (2, 0) if halves else (1, 1)  # dlib pads only convolutions that do not stride
            residual = second(np.maximum(first(maps, stride, margin), 0), stride=1, margin=1)
            if halves:
                maps = _windows(maps, 2).mean(axis=0)
                shape = tuple(np.maximum(maps.shape, residual.shape))
                maps, residual = _place(maps, shape), _place(residual, shape)
            maps = np.maximum(maps + residual, 0)
        return np.asarray(maps.mean(axis=(0, 1)) @ self._projection, np.float32)


def _windows(maps: Tensor, side: int) -> Tensor:
    """Pooling windows at a stride of 2, with each window's cells along the first axis."""
    rows, columns = maps.shape[0] - side + 1, maps.shape[1] - side + 1
    return np.stack([maps[i : i + rows : 2, j : j + columns : 2] for i in range(side) for j in range(side)])


def _place(maps: Tensor, shape: tuple[int, ...]) -> Tensor:
    """`maps` in the top left corner of a larger block of zeros."""
    rows, columns, channels = maps.shape
    block = np.zeros(shape, np.float32)
    block[:rows, :columns, :channels] = maps
    return block


def _convolutions(model: bytes) -> list[Convolution]:
    """Each has the batch normalisation that follows it folded in."""
    layers: list[Convolution] = []
    for parameters, affine in zip(_parameters(model, b"con_4"), _parameters(model, b"affine_"), strict=True):
        scale, shift = affine.reshape(2, -1)
        side, outputs = 3 if layers else 7, len(scale)
        filters, bias = parameters[:-outputs].reshape(outputs, -1, side, side), parameters[-outputs:]
        weights = np.ascontiguousarray(filters.transpose(2, 3, 1, 0).reshape(-1, outputs) * scale)
        layers.append(Convolution(side, weights, bias * scale + shift))
    return layers


def _parameters(model: bytes, tag: bytes, skip: int = 0) -> list[Tensor]:
    """The tensor after each occurrence of `tag`: a version, four sizes, then little-endian floats.

    dlib writes an integer as a count of bytes and then those bytes, least significant first.
    """
    tensors = []
    for match in re.finditer(tag, model):
        at, integers = match.end(), []
        for _ in range(skip + 5):
            start, at = at + 1, at + 1 + model[at]
            integers.append(int.from_bytes(model[start:at], "little"))
        tensors.append(np.frombuffer(model, "<f4", int(np.prod(integers[-4:])), at))
    return tensors
