"""Redraws a print's ridges cleanly, with a small convolutional network.

The network closes the gaps of a dry finger, parts the ridges of a wet one, and bridges creases. Its output is a wave
from -1 in a valley to 1 on a ridge, which fades to 0 where it cannot tell. `sim/ridge_network/` fits it.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from device.traits.common.convolution import Convolution, Tensor
from device.traits.finger.ridges import Plane

WEIGHTS = Path(__file__).with_name("enhancement.npz")
COARSEST = 8  # pixels to a cell of the network's coarsest maps


class Layer(NamedTuple):
    """The shape of one layer."""

    side: int
    stride: int
    inputs: int
    outputs: int
    enlargement: int = 1
    """Each window gives a square of this many cells a side. A layer that does not enlarge is rectified."""

    @property
    def margin(self) -> int:
        return (self.side - self.stride) // 2


CONTEXT = ("context1", "context2", "context3", "context4")
LAYERS = {
    "filters": Layer(12, 4, 1, 32),
    "down": Layer(2, 2, 32, 48),
    **dict.fromkeys(CONTEXT, Layer(3, 1, 48, 48)),
    "up": Layer(1, 1, 48, 32, enlargement=2),
    "detail": Layer(3, 1, 32, 32),
    "ridges": Layer(3, 1, 32, 1, enlargement=4),
}


def enhance(signal: Plane) -> Plane:
    """`signal` is the image, band-passed and normalised."""
    rows, columns = signal.shape
    padded = np.pad(signal, ((0, -rows % COARSEST), (0, -columns % COARSEST)))[..., None]
    return np.ascontiguousarray(network(_apply, padded)[:rows, :columns, 0])


def network(apply: Callable[[str, Any], Any], signal: Any) -> Any:
    """How the layers are joined. `apply` runs a layer by its name: in numpy at the door, and in PyTorch for fitting."""
    fine = apply("filters", signal)
    coarse = apply("down", fine)
    for name in CONTEXT:
        coarse = coarse + apply(name, coarse)
    fine = fine + apply("up", coarse)
    return apply("ridges", fine + apply("detail", fine))


@cache
def convolutions() -> dict[str, Convolution]:
    with np.load(WEIGHTS) as stored:
        values = {name: array.astype(np.float32) for name, array in stored.items()}
    return {name: Convolution(layer.side, values[name], values[f"{name}_bias"]) for name, layer in LAYERS.items()}


def _apply(name: str, maps: Tensor) -> Tensor:
    layer = LAYERS[name]
    out = convolutions()[name](maps, layer.stride, layer.margin)
    if (factor := layer.enlargement) == 1:
        return np.maximum(out, 0, out=out)
    rows, columns, _ = out.shape
    squares = out.reshape(rows, columns, factor, factor, layer.outputs).swapaxes(1, 2)
    return squares.reshape(rows * factor, columns * factor, layer.outputs)
